import type { Command } from 'commander';
import { daemonStatus, stopDaemon } from '#local/daemon';
import { homePath } from '#local/home';
import { printJson, printMessage, wantsJson } from '#cli-kit/output';

/** The commands' daemons, in the order to stop them. */
export const DAEMONS = ['host', 'server'];

export function define(command: Command): void {
  command.option('--all', 'also end a server or host that someone started by hand').action(stop);
}

async function stop({ all }: { all?: boolean }): Promise<void> {
  const home = homePath();
  const stopped: string[] = [];
  const left: string[] = [];
  for (const name of DAEMONS) {
    const status = await daemonStatus(home, name);
    if (!status) continue;
    if (status.background || all) {
      await stopDaemon(home, name);
      stopped.push(name);
      printMessage(`Stopped the ${name}.`);
    } else {
      left.push(name);
      printMessage(
        `Left the ${name} that was started by hand (pid ${status.pid}). \`turnback stop --all\` ends it too.`,
      );
    }
  }
  if (stopped.length + left.length === 0) printMessage('Nothing was running.');
  if (wantsJson()) printJson({ stopped, left });
}
