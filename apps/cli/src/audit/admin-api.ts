/** The admin API's lists and downloads. */
import { stat } from 'node:fs/promises';
import { withQuery } from '#client/rest';
import { connect } from '#local/connect';
import { errorText, Failure } from '#local/failure';
import { writeAtomically } from './atomic-file.js';

/** Work on a long log can take minutes before the first byte, so there is no time limit. */
const asAdmin = () => connect({ as: 'admin', timeoutMs: 0 });

/** Calls a route under `/v1/admin`. */
export async function admin<T>(method: string, path: string, body?: object): Promise<T> {
  return (await asAdmin()).json(method, `/admin${path}`, body);
}

export const userPath = (user: string) => `/users/${encodeURIComponent(user)}`;

/** Every item of a route that gives pages of a list with its own name. */
export async function* each<T>(list: string, query: object = {}): AsyncGenerator<T> {
  let cursor: string | undefined;
  do {
    const page = await admin<Record<string, unknown>>(
      'GET',
      withQuery(`/${list}`, { limit: 1000, ...query, cursor }),
    );
    yield* page[list] as T[];
    cursor = (page.cursor as string | null) ?? undefined;
  } while (cursor);
}

export async function all<T>(list: string, query?: object): Promise<T[]> {
  const items: T[] = [];
  for await (const item of each<T>(list, query)) items.push(item);
  return items;
}

/** Saves an answer as a private file, which gets its name only once it is whole and on disk. */
export async function download(
  route: string,
  json: object,
  file: string,
  seen: (chunk: Buffer) => void,
): Promise<void> {
  const existing = await stat(file).catch(() => undefined);
  if (existing && !existing.isFile())
    throw new Failure(`${file} is not a regular file.`, { code: 'invalid' });
  const response = await (await asAdmin()).open('POST', `/admin${route}`, json);
  async function* chunks() {
    for await (const chunk of response as AsyncIterable<Buffer>) {
      seen(chunk);
      yield chunk;
    }
  }
  try {
    await writeAtomically(file, chunks());
  } catch (error) {
    const cause = response.errored === error ? 'the server broke off; its log says why' : errorText(error);
    response.destroy();
    throw new Failure(`${file} was not written: ${cause.replace(`.${process.pid}.partial`, '')}.`);
  }
}
