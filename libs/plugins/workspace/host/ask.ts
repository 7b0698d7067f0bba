/** The client for `routes.ts`, used by CLI commands. */
import type { Progress } from 'turnback/files';
import { ensureDaemon, isNotRunning, postToDaemon } from 'turnback/local/daemon';
import { Failure } from 'turnback/local/failure';
import type { Routes } from './routes.js';

type Ending<T> = { result: T } | { failure: { message: string; code?: string; hint?: string } };

/** The routes that do no harm if they run twice. */
const REPEATABLE: readonly (keyof Routes)[] = [
  'status',
  'settle',
  'log',
  'turns',
  'diff',
  'background',
  'branches',
];

const UNANSWERED = {
  message: 'The host stopped before it answered, and may have carried out the command.',
  code: 'unavailable',
  hint: 'See `turnback workspace log` before you run it again.',
};

/** Asks a home's host, which is started if need be. A refusal is thrown as a `Failure`. */
export async function askHost<R extends keyof Routes>(
  home: string,
  route: R,
  json: Parameters<Routes[R]>[1],
  onProgress?: (progress: Progress) => void,
): Promise<Awaited<ReturnType<Routes[R]>>> {
  const body = Buffer.from(JSON.stringify(json));
  const ask = () => post<Awaited<ReturnType<Routes[R]>>>(home, route, body, onProgress);
  const last = (await ask()) ?? (await ensureDaemon(home, 'host').then(ask));
  if (last && 'result' in last) return last.result;
  if (last) throw new Failure(last.failure.message, last.failure);
  throw new Failure('The host stopped before it answered.', {
    code: 'unavailable',
    hint: 'Run the command again.',
  });
}

/**
 * Gives the answer's last line, or nothing if the request is safe to send again, as one that no host has read is. If
 * the host goes away, the socket fails when the request was unread, and just ends when it was read.
 */
function post<T>(home: string, route: keyof Routes, body: Buffer, onProgress?: (progress: Progress) => void) {
  return new Promise<Ending<T> | undefined>((resolve, reject) => {
    const socket = postToDaemon(home, 'host', `/${route}`, body);
    if (!socket) return resolve(undefined);
    let rest = '';
    socket.setEncoding('utf8').on('data', (chunk: string) => {
      const lines = chunk.split('\n');
      lines[0] = rest + lines[0];
      rest = lines.pop()!;
      // No header begins with a brace.
      for (const text of lines.filter((each) => each.startsWith('{'))) {
        const line = JSON.parse(text) as Ending<T> | { progress: Progress };
        if ('progress' in line) onProgress?.(line.progress);
        else {
          resolve(line);
          socket.destroy();
        }
      }
    });
    socket.on('error', (error) => (isNotRunning(error) ? resolve(undefined) : reject(error)));
    socket.on('close', () => resolve(REPEATABLE.includes(route) ? undefined : { failure: UNANSWERED }));
  });
}
