import type { Command } from 'commander';
import type { AgentName } from '../host/hooks/protocols.js';
import { LEASE_WAIT_SECONDS, runHook, SUBFOLDERS_FLAG } from '../host/hooks/run.js';

const NAMES: AgentName[] = ['claude-code', 'codex', 'gemini'];

/** A hook must end when it has answered, whatever it started and still waits for. */
async function hook(agent: AgentName, subfolders?: boolean, wait?: number): Promise<never> {
  const applies = !subfolders || (await import('../host/hooks/subfolders.js')).missesProjectHooks(agent);
  await runHook(agent, applies, wait);
  return new Promise(() => process.stdout.write('', () => process.exit(0)));
}

export async function shortcut([agent, ...rest]: string[]): Promise<boolean> {
  const name = NAMES.find((each) => each === agent);
  const others = rest.filter((word) => word !== SUBFOLDERS_FLAG);
  const wait = /^--wait[ =](\d{1,3})$/.exec(others.join(' '))?.[1];
  if (!name || (others.length && !wait)) return false;
  return hook(name, others.length < rest.length, wait ? Number(wait) : undefined);
}

export function define(command: Command): void {
  for (const name of NAMES) {
    command
      .command(name)
      .description('Record the hook event on stdin. The agent runs this')
      .option('--wait <seconds>', `how long a tool waits for the lease (default: ${LEASE_WAIT_SECONDS})`)
      .option(SUBFOLDERS_FLAG, 'record only an agent that was started below a folder that has the hooks')
      .action(async ({ wait, subfolders }: { wait?: string; subfolders?: boolean }) => {
        const { integer } = await import('turnback/cli-kit/arguments');
        let seconds: number | undefined;
        try {
          seconds = wait === undefined ? undefined : integer('--wait', 0, 3600)(wait);
        } catch (error) {
          // Wrong usage exits with 2, which an agent takes as an order to block the prompt or the tool.
          process.stderr.write(`turnback: ${(error as Error).message}\n`);
        }
        await hook(name, subfolders, seconds);
      });
  }
  for (const verb of ['install', 'uninstall'] as const) {
    const sub = command.command(verb);
    if (verb === 'install')
      sub.option('--project-only', 'leave the agent’s settings in your home folder alone');
    sub
      .description(`${verb === 'install' ? 'Add the hooks to' : 'Take the hooks out of'} an agent’s settings`)
      .addArgument(sub.createArgument('<agent>').choices(NAMES))
      .action(async (agent: AgentName, { projectOnly }: { projectOnly?: boolean }) =>
        (await import('./hook-settings.js')).changeSettings(verb, agent, projectOnly),
      );
  }
}
