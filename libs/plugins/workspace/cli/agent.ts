import { accessSync, constants } from 'node:fs';
import { basename, delimiter, resolve } from 'node:path';
import type { Command } from 'commander';
import { DEFAULT_SETTINGS, type Settings } from '../kind/records.js';
import { Failure, usageFailure } from 'turnback/local/failure';
import { repeated } from 'turnback/cli-kit/arguments';
import { printResult, table } from 'turnback/cli-kit/output';
import { variables } from './background.js';
import { completeId } from '../kind/ids.js';
import { callHost, CurrentWorkspace } from './current-workspace.js';

/** The agents that can be named instead of spelled out. */
const KNOWN = new Map([
  ['gemini', { argv: ['gemini', '--acp'], from: '@google/gemini-cli' }],
  ['claude-code', { argv: ['claude-agent-acp'], from: '@agentclientprotocol/claude-agent-acp' }],
]);

const SWITCHES: Record<keyof Settings, [flag: string, name: string]> = {
  worktrees: ['worktrees', 'Git worktrees'],
  worktreePerChat: ['worktree-per-chat', 'Worktree per chat'],
  helpers: ['helpers', 'Helpers'],
  repositoryMap: ['repository-map', 'Repository map'],
};

export function defineAgent(workspace: Command): void {
  workspace
    .command('agent')
    .description('Show or set the agent that a message starts in this workspace')
    .argument(
      '[command...]',
      'gemini, claude-code, or after -- any program that speaks the Agent Client Protocol',
    )
    .option('--env <name>', 'keep this variable, such as an API key, on this machine for the agent', repeated)
    .option('--remove', 'start no agent here')
    .action(setAgent);
  workspace
    .command('chat')
    .description('Send the agent a message, and show what it does')
    .argument('<message>')
    .option('--to <conversation>', 'its id or title (default: start a new one)')
    .option('--detach', 'return at once')
    .action(async (message: string, options: { to?: string; detach?: boolean }) => {
      const { chat } = await import('./chat.js');
      await chat(await CurrentWorkspace.find(), message, options);
    });
  workspace
    .command('approve')
    .description('Answer an agent’s permission request, or list those that wait')
    .argument('[request]')
    .option('--deny', 'answer no')
    .action(approve);
  const settings = workspace
    .command('settings')
    .description('Show or change the settings for branches')
    .action(configure);
  for (const [flag, name] of Object.values(SWITCHES)) settings.option(`--${flag} <on|off>`, name, onOrOff);
}

function onOrOff(text: string): boolean {
  if (text !== 'on' && text !== 'off') throw usageFailure(`A setting is on or off, not '${text}'.`);
  return text === 'on';
}

/** A program's whole path, so that no folder that the agent works in can put another in its place. */
function findProgram(program: string): string | undefined {
  const folders = program.includes('/') ? ['.'] : (process.env.PATH ?? '').split(delimiter);
  return folders
    .map((folder) => resolve(folder, program))
    .find((file) => {
      try {
        accessSync(file, constants.X_OK);
        return true;
      } catch {
        return false;
      }
    });
}

function setupOf([first = '', ...rest]: string[], env: Record<string, string>) {
  const known = KNOWN.get(first);
  const [program = '', ...args] = [...(known?.argv ?? [first]), ...rest];
  const path = findProgram(program);
  if (path)
    return { name: basename(first), argv: [path, ...args], env: { PATH: process.env.PATH ?? '', ...env } };
  const hint = known && `Install it with \`npm install -g ${known.from}\`.`;
  throw new Failure(`There is no program “${program}” on this machine.`, { code: 'not_found', hint });
}

async function setAgent(
  command: string[],
  { env = [], remove }: { env?: string[]; remove?: boolean },
): Promise<void> {
  if (command.length ? remove : env.length)
    throw usageFailure('Give a command, with any --env, or else --remove.');
  const kept = variables(env, '--env');
  const setup = remove ? null : command.length ? setupOf(command, kept) : undefined;
  const secrets = Object.entries(kept).flatMap(([name, value]) =>
    /KEY|TOKEN|SECRET|PASS/i.test(name) ? value : [],
  );
  const shown = await callHost('agent', { setup, secrets });
  printResult(shown, () => [
    shown.agent ? `A message starts ${shown.agent.command.join(' ')}` : 'No agent is set up here.',
  ]);
}

async function approve(typed: string | undefined, { deny }: { deny?: boolean }): Promise<void> {
  const current = await CurrentWorkspace.find();
  const { permissions, conversations } = await current.state();
  const requests = Object.entries(permissions).map(([request, asked]) => ({ id: request, ...asked }));
  if (typed === undefined) {
    const rows = requests.map((asked) => [
      asked.id,
      conversations[asked.conversation]?.title ?? '',
      asked.title,
      asked.detail,
    ]);
    return printResult({ requests }, () =>
      rows.length ? table(rows, ['Request', 'Conversation', 'Tool', '']) : 'No agent is waiting.',
    );
  }
  const id = completeId(typed, Object.keys(permissions));
  const options = requests.find((asked) => asked.id === id)?.options ?? [];
  const { events } = await current.answer(id, options, !deny);
  printResult({ id, allowed: !deny }, () => [`${events[0]!.label}`]);
}

async function configure(options: Partial<Settings>): Promise<void> {
  const current = await CurrentWorkspace.find();
  const keys = Object.keys(SWITCHES) as (keyof Settings)[];
  const given = keys.filter((key) => options[key] !== undefined).map((key) => [key, options[key]] as const);
  if (given.length) await current.run('settings', 'workspace.configure', Object.fromEntries(given));
  const settings = (await current.state()).settings.current ?? DEFAULT_SETTINGS;
  const idle = (key: keyof Settings) =>
    !settings.worktrees && (key === 'worktreePerChat' || key === 'helpers');
  const rows = keys.map((key) => [
    SWITCHES[key][1],
    settings[key] ? `on${idle(key) ? ', once Git worktrees is' : ''}` : 'off',
  ]);
  printResult(settings, () => table(rows));
}
