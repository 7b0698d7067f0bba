/**
 * Talking to a home's daemons, from a command. Each speaks HTTP on a Unix socket in a private folder, so
 * whoever answers there is this user's own process. `claim.ts` is the daemon's side.
 */
import type { IncomingMessage } from 'node:http';
import { connect, type Socket } from 'node:net';
import { poll } from '#protocol/retry';
import { daemonFiles, daemonSocket, type DaemonStatus } from './daemon-files.js';
import { errorCode, Failure } from './failure.js';
import { readJson, type RequestOptions, send } from './http.js';
import { tryLock } from './lock.js';

const STOP_TIMEOUT_MS = 60_000;

/** Whether a socket's error says that its daemon isn't there, or went away. */
export const isNotRunning = (error: unknown): boolean =>
  ['ENOENT', 'ECONNREFUSED', 'ECONNRESET', 'EPIPE'].includes(errorCode(error) ?? '');

/**
 * Posts to a daemon without `node:http`, whose first request takes 5 ms. It is HTTP/1.0, so the answer is simply all
 * that follows the headers until the socket closes. Returns nothing if the daemon has no socket.
 */
export function postToDaemon(home: string, name: string, path: string, body: Buffer): Socket | undefined {
  const socketPath = daemonSocket(home, name);
  if (!socketPath) return undefined;
  const head = Buffer.from(`POST ${path} HTTP/1.0\r\ncontent-length: ${body.length}\r\n\r\n`);
  const socket = connect(socketPath);
  socket.write(Buffer.concat([head, body]));
  return socket;
}

/** One request to a daemon. Returns nothing if it isn't running, or went away without answering. */
export async function askDaemon(
  home: string,
  name: string,
  method: string,
  path: string,
  options?: RequestOptions,
): Promise<IncomingMessage | undefined> {
  const socketPath = daemonSocket(home, name);
  if (!socketPath) return undefined;
  try {
    return await send({ url: 'http://127.0.0.1', socketPath }, method, path, options);
  } catch (error) {
    if (isNotRunning(error)) return undefined;
    throw error;
  }
}

/** The daemon's status, even while it is starting; or nothing if it isn't running. */
export async function daemonStatus(home: string, name: string): Promise<DaemonStatus | undefined> {
  const response = await askDaemon(home, name, 'GET', '/daemon');
  return response && readJson<DaemonStatus>(response);
}

/** Returns once the daemon is serving, having started it in the background if need be. */
export async function ensureDaemon(
  home: string,
  name: string,
  env: NodeJS.ProcessEnv = process.env,
): Promise<void> {
  const ready = async () => (await askDaemon(home, name, 'GET', '/daemon/ready'))?.resume() !== undefined;
  if (await ready()) return;
  const { startDaemon } = await import('./start.js');
  await startDaemon(home, name, env, ready);
}

/** Asks a daemon to drain and end, and waits until it has. */
export async function stopDaemon(home: string, name: string): Promise<void> {
  const response = await askDaemon(home, name, 'POST', '/daemon/stop');
  if (!response) return;
  const { pid } = await readJson<DaemonStatus>(response);
  const hasStopped = async () => {
    const lock = tryLock(daemonFiles(home, name).lock);
    lock?.release();
    // Another command may have started a new one already.
    return lock ?? ((await daemonStatus(home, name))?.pid ?? pid) !== pid;
  };
  if (await poll(hasStopped, STOP_TIMEOUT_MS)) return;
  throw new Failure(`The ${name} has not stopped after a minute.`, {
    hint: `End it with \`kill -9 ${pid}\`: nothing that it acknowledged is lost.`,
  });
}
