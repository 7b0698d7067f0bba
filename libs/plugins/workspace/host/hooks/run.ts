/**
 * The hook process. It runs before and after every file edit, so it imports as little as possible and leaves the
 * work to the host. It never blocks the agent on a failure.
 */
import { postToDaemon } from 'turnback/local/daemon';
import { homePath } from 'turnback/local/home';
import type { AgentName } from './protocols.js';

/** How long a tool waits for another conversation's lease, unless told otherwise. */
export const LEASE_WAIT_SECONDS = 45;
const WORK_SECONDS = 10;
/** The host sends a heartbeat each second. */
const SILENCE_MS = 8_000;

/** Marks the hooks in the user's own settings. */
export const SUBFOLDERS_FLAG = '--subfolders';

/** Set for an agent whose turns the host records itself, so that its hooks don't record them again. */
export const HOSTED_VARIABLE = 'TURNBACK_HOSTED';

/** Sends the hook's input to the host, and gives what to print. Rejects if the host isn't there or hangs. */
function ask(home: string, route: string, input: Buffer, seconds: number): Promise<string> {
  return new Promise((resolve, reject) => {
    const socket = postToDaemon(home, 'host', route, input);
    if (!socket) throw new Error('The host is not running.');
    const chunks: Buffer[] = [];
    const giveUp = () =>
      socket.destroy(Object.assign(new Error('The host did not answer.'), { code: 'ETIMEDOUT' }));
    const deadline = setTimeout(giveUp, seconds * 1000);
    socket.setTimeout(SILENCE_MS, giveUp).on('error', reject);
    socket.on('data', (chunk) => chunks.push(chunk));
    socket.on('close', () => {
      clearTimeout(deadline);
      const answer = Buffer.concat(chunks).toString();
      if (answer) resolve(answer.slice(answer.indexOf('\r\n\r\n')).trimStart());
      else reject(new Error('The host stopped.'));
    });
  });
}

async function readInput(): Promise<Buffer> {
  const chunks: Buffer[] = [];
  const { readSync } = process.getBuiltinModule('node:fs');
  try {
    for (let chunk, size; (size = readSync(0, (chunk = Buffer.allocUnsafe(1 << 16))));)
      chunks.push(chunk.subarray(0, size));
  } catch {
    // The pipe doesn't block, and has nothing yet.
    for await (const chunk of process.stdin) chunks.push(chunk as Buffer);
  }
  return Buffer.concat(chunks);
}

/** Reads the hook event on stdin. If the hook `applies`, records it and prints the agent's answer. Never throws. */
export async function runHook(
  agent: AgentName,
  applies: boolean,
  waitSeconds = LEASE_WAIT_SECONDS,
): Promise<void> {
  const input = await readInput().catch(() => Buffer.of());
  if (process.env[HOSTED_VARIABLE] || !applies) return;
  const home = homePath();
  const until = Date.now() + (waitSeconds + WORK_SECONDS) * 1000;
  const started = Date.now() - process.uptime() * 1000;
  const send = () => {
    const left = (until - Date.now()) / 1000;
    return ask(
      home,
      `/hook/${agent}?wait=${Math.max(0, left - WORK_SECONDS)}&started=${started}`,
      input,
      left,
    );
  };
  const output = await send().catch(async (error: unknown) => {
    const { withoutHost } = await import('./without-host.js');
    return withoutHost(home, agent, input, error, send);
  });
  if (output) process.stdout.write(output);
}
