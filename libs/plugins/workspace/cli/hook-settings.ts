import { join } from 'node:path';
import { printResult, printMessage } from 'turnback/cli-kit/output';
import { errorText } from 'turnback/local/failure';
import { homePath } from 'turnback/local/home';
import { inheritedFile, install, setSubfolderHooks, uninstall, type Edited } from '../host/hooks/install.js';
import { HOOK_PROTOCOLS, type AgentName, type HookProtocol } from '../host/hooks/protocols.js';
import { hasHooks } from '../host/hooks/subfolders.js';
import { readConfigs, rootAround } from '../host/storage/config.js';

/** `turnback hook install` and `uninstall`: at the root of the workspace, or else here. */
export function changeSettings(verb: 'install' | 'uninstall', agent: AgentName): void {
  const { title, trust, settings }: HookProtocol = HOOK_PROTOCOLS[agent];
  const configs = readConfigs(homePath());
  const roots = configs.map(({ root }) => root);
  const attached = rootAround(configs, process.cwd());
  const root = attached ?? process.cwd();
  const [main, ...others] = (verb === 'install' ? install : uninstall)(root, agent);

  // The hooks in the user's own settings serve every project that needs them.
  const needsThem = (each: string) =>
    hasHooks(join(each, settings.file), agent) && !inheritedFile(each, agent);
  try {
    if (verb === 'install' ? needsThem(root) : !roots.some(needsThem))
      others.push(...setSubfolderHooks(agent, verb === 'install'));
  } catch (error) {
    const effect =
      verb === 'install' ? ` ${title} is recorded only when it is started in ${root} itself.` : '';
    printMessage(`${errorText(error)}${effect}`);
  }

  const also = others.filter(({ changed }) => changed);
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
  if (trust) printMessage(trust);
  if (!attached)
    printMessage('Nothing is recorded until you attach this folder with `turnback workspace init`.');
}
