/** Adding Turnback's hooks to an agent's settings, and taking them out. */
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, dirname, join } from 'node:path';
import { resolved } from '../storage/config.js';
import { HOOK_PROTOCOLS, type AgentName, type HookPhase, type HookProtocol } from './protocols.js';
import { SUBFOLDERS_FLAG } from './run.js';
import { Settings, type Hooks } from './settings-file.js';
import { hasHooks } from './subfolders.js';

/** Longer than a hook ever takes: it waits 45 seconds for the lease, and gives up on the host at 55. */
const TIMEOUT_SECONDS = 60;

export interface Edited {
  file: string;
  changed: boolean;
}

/** Where Turnback's own hook is among an event's groups: the group, and the hook in it. */
function findOurs(groups: Hooks[string], name: AgentName): [group: number, hook: number] | undefined {
  const ours = new RegExp(`(turnback|main\\.js)['"]? hook ${name}( |$)`);
  for (const [at, group] of groups.entries()) {
    const hooks = Array.isArray(group?.hooks) ? group.hooks : [];
    const found = hooks.findIndex((hook) => typeof hook?.command === 'string' && ours.test(hook.command));
    if (found >= 0) return [at, found];
  }
  return undefined;
}

/** The command for this Turnback: its bare name if it is on the PATH, so that a team can share the settings. */
function program(bin: string): string {
  const installed = (process.env.PATH ?? '')
    .split(delimiter)
    .filter((folder) => basename(dirname(folder)) !== 'node_modules');
  if (installed.some((folder) => resolved(join(folder, 'turnback')) === resolved(bin))) return 'turnback';
  const quoted = (word: string) => (/^[\w/.@+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  return `${quoted(process.execPath)} ${quoted(bin)}`;
}

function ourHook(groups: Hooks[string], name: AgentName) {
  const found = findOurs(groups, name);
  return found && groups[found[0]]!.hooks![found[1]];
}

/** Whether an installed command is the wanted one, whatever options the user has added. */
const isCurrent = (installed: string, wanted: string) =>
  installed.startsWith(wanted.replace(` ${SUBFOLDERS_FLAG}`, '')) &&
  installed.includes(SUBFOLDERS_FLAG) === wanted.includes(SUBFOLDERS_FLAG);

function addHooks(settings: Settings, name: AgentName, command: string, main = settings): void {
  const {
    settings: where,
    events,
    editors,
    patcher,
    shells,
    launcher,
    closer,
  }: HookProtocol = HOOK_PROTOCOLS[name];
  const anyOf = (...names: (string | undefined)[]) => names.filter(Boolean).join('|');
  const writers = anyOf(...Object.keys(editors), patcher, ...shells);
  const matchers: Partial<Record<HookPhase, string>> = {
    before: writers,
    ask: writers,
    after: anyOf(writers, launcher, closer),
  };
  for (const [event, phase] of Object.entries(events)) {
    const groups = settings.groupsOf(event);
    const [group, hook] = findOurs(groups, name) ?? [];
    // An agent that finds the very same command in two files runs it once, so the main file's options are copied.
    const inMain = main === settings ? undefined : ourHook(main.groupsOf(event), name);
    if (group === undefined) {
      const timeout = (where.timeouts?.[event] ?? TIMEOUT_SECONDS) * where.second;
      settings.set([event, -1], {
        matcher: matchers[phase],
        hooks: [inMain ?? { type: 'command', command, timeout }],
      });
      continue;
    }
    // A matcher that the user has changed, or that their own hooks share, stays.
    const { matcher, hooks } = groups[group]!;
    if (matcher === writers && matchers[phase] !== writers && hooks!.length === 1)
      settings.set([event, group, 'matcher'], matchers[phase]);
    if (inMain) {
      if (inMain.command !== ourHook(groups, name)!.command)
        settings.set([event, group, 'hooks', hook!], inMain);
    } else if (!isCurrent(hooks![hook!]!.command as string, command)) {
      settings.set([event, group, 'hooks', hook!, 'command'], command);
    }
  }
}

/** Takes the hooks out, and with them any list that held nothing else. */
function removeHooks(settings: Settings, name: AgentName): void {
  for (const event of Object.keys(HOOK_PROTOCOLS[name].events)) {
    for (let found; (found = findOurs(settings.groupsOf(event), name));) {
      const [group, hook] = found;
      const groups = settings.groupsOf(event);
      const sizes = [Object.keys(settings.hooks).length, groups.length, groups[group]!.hooks!.length];
      const depth = [0, 1, 2, 4][sizes.findLastIndex((size) => size > 1) + 1];
      settings.set([event, group, 'hooks', hook].slice(0, depth), undefined);
    }
  }
}

/** Changes files, or none of them if one is refused. */
function edit(
  files: (string | undefined)[],
  name: AgentName,
  change: (settings: Settings, main: Settings) => void,
): Edited[] {
  const all = [...new Set(files)].flatMap((file) =>
    file ? new Settings(file, HOOK_PROTOCOLS[name].settings) : [],
  );
  for (const settings of all) change(settings, all[0]!);
  return all.map((settings) => ({ file: settings.file, changed: settings.save() }));
}

/** The file in a project that an agent reads when it is started in a subfolder, if there is one. */
function inheritedFile(root: string, name: AgentName): string | undefined {
  const { inherited }: HookProtocol['settings'] = HOOK_PROTOCOLS[name].settings;
  return inherited && existsSync(join(root, '.git')) ? join(root, inherited) : undefined;
}

/** Whether a project has the hooks, and folders from which the agent would not find them. */
export function needsSubfolderHooks(root: string, name: AgentName): boolean {
  const isCovered = inheritedFile(root, name) && !existsSync(join(root, '.gitmodules'));
  return !isCovered && hasHooks(join(root, HOOK_PROTOCOLS[name].settings.file), name);
}

/** Adds the hooks to a project's settings, or brings them up to date. The main file is first. */
export function install(root: string, name: AgentName, bin = process.argv[1]!): Edited[] {
  const files = [join(root, HOOK_PROTOCOLS[name].settings.file), inheritedFile(root, name)];
  return edit(files, name, (settings, main) =>
    addHooks(settings, name, `${program(bin)} hook ${name}`, main),
  );
}

export function uninstall(root: string, name: AgentName): Edited[] {
  const { file, inherited }: HookProtocol['settings'] = HOOK_PROTOCOLS[name].settings;
  const files = [join(root, file), inherited && join(root, inherited)];
  return edit(files, name, (settings) => removeHooks(settings, name));
}

/** Adds to the user's own settings, or takes out, the hooks for an agent that is started in a subfolder. */
export function setSubfolderHooks(name: AgentName, wanted: boolean, bin = process.argv[1]!): Edited[] {
  const { file, userHome } = HOOK_PROTOCOLS[name].settings;
  const moved = process.env[userHome[0]];
  const own = moved ? join(moved, userHome[1]) : join(homedir(), file);
  // Hooks that the user put there for all folders are theirs, and cover subfolders already.
  if (hasHooks(own, name)) return [];
  const command = `${program(bin)} hook ${name} ${SUBFOLDERS_FLAG}`;
  return edit([own], name, (settings) =>
    wanted ? addHooks(settings, name, command) : removeHooks(settings, name),
  );
}
