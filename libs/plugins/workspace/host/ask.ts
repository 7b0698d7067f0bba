/** The client for `routes.ts`, used by CLI commands. */
import type { Progress } from 'turnback/files';
import { ensureDaemon, isNotRunning, postToDaemon } from 'turnback/local/daemon';
import { Failure } from 'turnback/local/failure';
import type { Routes } from './routes.js';

type Line<T> =
  { progress: Progress } | { result: T } | { failure: { message: string; code?: string; hint?: string } };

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
  if (last && 'failure' in last) throw new Failure(last.failure.message, last.failure);
  throw new Failure('The host stopped before it answered.', {
    code: 'unavailable',
    hint: 'Run the command again.',
  });
}

/** Gives the last whole line of the answer, or nothing if the host isn't running or went away before the first. */
function post<T>(home: string, route: string, body: Buffer, onProgress?: (progress: Progress) => void) {
  return new Promise<Line<T> | undefined>((resolve, reject) => {
    const socket = postToDaemon(home, 'host', `/${route}`, body);
    if (!socket) return resolve(undefined);
    let last: Line<T> | undefined;
    let rest = '';
    socket.setEncoding('utf8').on('data', (chunk: string) => {
      const lines = chunk.split('\n');
      lines[0] = rest + lines[0];
      rest = lines.pop()!;
      // No header begins with a brace.
      for (const line of lines.filter((each) => each.startsWith('{'))) {
        last = JSON.parse(line) as Line<T>;
        if ('progress' in last) onProgress?.(last.progress);
        else socket.destroy();
      }
    });
    socket.on('error', (error) => isNotRunning(error) || reject(error)).on('close', () => resolve(last));
  });
}
