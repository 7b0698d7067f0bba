/** The client for `routes.ts`, used by CLI commands. */
import type { Progress } from 'turnback/files';
import { askDaemon, ensureDaemon } from 'turnback/local/daemon';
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
  const ask = () => askDaemon(home, 'host', 'POST', `/${route}`, { json, timeoutMs: 0 });
  const response = (await ask()) ?? (await ensureDaemon(home, 'host').then(ask));
  let text = '';
  for await (const chunk of response?.setEncoding('utf8') ?? []) {
    text += chunk as string;
    if (!(chunk as string).includes('\n')) continue;
    const lines = text.split('\n');
    text = lines.pop()!;
    for (const line of lines.map((each) => JSON.parse(each) as Line<Awaited<ReturnType<Routes[R]>>>)) {
      if ('result' in line) return line.result;
      if ('failure' in line) throw new Failure(line.failure.message, line.failure);
      onProgress?.(line.progress);
    }
  }
  throw new Failure('The host stopped before it answered.', {
    code: 'unavailable',
    hint: 'Run the command again.',
  });
}
