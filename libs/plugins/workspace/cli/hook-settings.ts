import { printResult, printMessage } from 'turnback/cli-kit/output';
import { errorText } from 'turnback/local/failure';
import { homePath } from 'turnback/local/home';
import {
  install,
  needsSubfolderHooks,
  setSubfolderHooks,
  uninstall,
  type Edited,
} from '../host/hooks/install.js';
import { HOOK_PROTOCOLS, type AgentName, type HookProtocol } from '../host/hooks/protocols.js';
import { readConfigs, rootAround } from '../host/storage/config.js';

/** `turnback hook install` and `uninstall`: at the root of the workspace, or else here. */
export function changeSettings(verb: 'install' | 'uninstall', agent: AgentName, projectOnly = false): void {
  const { title, trust }: HookProtocol = HOOK_PROTOCOLS[agent];
  const configs = readConfigs(homePath());
  const roots = configs.map(({ root }) => root);
  const attached = rootAround(configs, process.cwd());
  const root = attached ?? process.cwd();
  const [main, ...others] = (verb === 'install' ? install : uninstall)(root, agent);

  // The hooks in the user's own settings serve every project that needs them.
  const needsThem = (each: string) => needsSubfolderHooks(each, agent);
  const missed = `${title} may not be recorded when it is started below ${root}.`;
  let inHome: Edited[] = [];
  try {
    if (verb === 'install' ? needsThem(root) : !roots.some(needsThem)) {
      if (projectOnly) printMessage(missed);
      else inHome = setSubfolderHooks(agent, verb === 'install');
    }
  } catch (error) {
    printMessage(verb === 'install' ? `${errorText(error)} ${missed}` : errorText(error));
  }

  const also = [...others, ...inHome].filter(({ changed }) => changed);
  const describe = ({ file, changed }: Edited, hooks: string) =>
    ({
      install: changed ? `Added the ${hooks} to ${file}.` : `${file} already has the ${hooks}.`,
      uninstall: changed ? `Took the ${hooks} out of ${file}.` : `${file} has no ${hooks}.`,
    })[verb];
  printResult({ ...main, also: also.map(({ file }) => file) }, () => [
    describe(main!, `hooks for ${title}`),
    ...also.map((edited) => describe(edited, 'hooks for a start in a subfolder')),
  ]);
  if (verb === 'uninstall') return;
  if (inHome[0]?.changed) {
    const undo = `\`turnback hook uninstall ${agent}\` takes them out, and \`--project-only\` installs without them.`;
    printMessage(`The hooks in your own settings record nothing in other projects. ${undo}`);
  }
  if (trust) printMessage(trust);
  if (!attached)
    printMessage('Nothing is recorded until you attach this folder with `turnback workspace init`.');
}
