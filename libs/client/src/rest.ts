/** The REST routes. This file loads neither RxJS nor the engine, so a short-lived command starts quickly with it. */
import { sha256Of } from '#client/platform';
import type { Direction, Event, RawState } from '#engine';
import type { CommandRequest, CommandResult, HistoryEntry, Identity, Membership, Snapshot } from '#protocol';
import { deviceHeader } from '#protocol/device';
import { TurnbackError, type Problem } from '#protocol/problem';
import { newId } from './ids.js';
import { messageOf, routeOf, type FetchResponse, type ServerOptions } from './options.js';

type Query = Record<string, string | number | undefined>;
type Bytes = Uint8Array<ArrayBuffer>;

/** A path with those of the query's parameters that have a value. */
export function withQuery(path: string, query: object = {}): string {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${encodeURIComponent(value as string)}`,
  );
  return pairs.length ? `${path}?${pairs.join('&')}` : path;
}

/** The path, under `/v1`, of one of a stream's routes. */
export function streamPath(stream: string, route: string, query?: object): string {
  return withQuery(`/streams/${encodeURIComponent(stream)}/${route}`, query);
}

/**
 * Requests to one server, over the transport in `options.fetch`. A refusal is thrown as a `TurnbackError`; no
 * answer is `unavailable`.
 */
export class Rest {
  constructor(readonly options: ServerOptions) {}

  me(): Promise<Identity> {
    return this.json('GET', '/me');
  }

  async streams(): Promise<Membership[]> {
    return (await this.json<{ streams: Membership[] }>('GET', '/streams')).streams;
  }

  /** Sends a command now. To retry one safely, give it an `id`. */
  command(stream: string, command: Partial<CommandRequest> & { type: string }): Promise<CommandResult> {
    const { id = newId(), args = {} } = command;
    return this.json('POST', streamPath(stream, 'commands'), { ...command, id, args });
  }

  /** The state now, or as of a `seq` or an ISO time. */
  state<S = RawState>(stream: string, at?: number | string): Promise<Snapshot<S>> {
    return this.json('GET', streamPath(stream, 'state', { at }));
  }

  /** One page of events, oldest first. */
  async events(stream: string, query: { after?: number; limit?: number } & Query = {}): Promise<Event[]> {
    return (await this.json<{ events: Event[] }>('GET', streamPath(stream, 'events', query))).events;
  }

  /** One page of the caller's history, newest first. `before` is the `seq` of the last entry seen. */
  history(
    stream: string,
    query: { before?: number; limit?: number } & Query = {},
  ): Promise<Record<Direction, HistoryEntry[]>> {
    return this.json('GET', streamPath(stream, 'history', query));
  }

  /** Stores bytes in a stream, and returns the SHA-256 by which commands name them. */
  async upload(stream: string, bytes: Bytes, sha256?: string): Promise<string> {
    sha256 ??= await hashOf(bytes);
    const response = await this.request('PUT', `/v1${streamPath(stream, `blobs/${sha256}`)}`, bytes);
    await this.attempt(() => response.arrayBuffer());
    return sha256;
  }

  async download(stream: string, sha256: string): Promise<Bytes> {
    const response = await this.request(
      'GET',
      `/v1${streamPath(stream, `blobs/${encodeURIComponent(sha256)}`)}`,
    );
    return new Uint8Array(await this.attempt(() => response.arrayBuffer()));
  }

  /** Any other route under `/v1` that answers with JSON. */
  async json<T>(method: string, path: string, body?: object): Promise<T> {
    const response = await this.request(method, `/v1${path}`, body);
    return (await this.attempt(() => response.json())) as T;
  }

  /** Any route, by its whole path. A body is sent as JSON unless it is bytes. The caller reads the response. */
  async request(method: string, path: string, content?: object): Promise<FetchResponse> {
    const { getToken, device, fetch = globalThis.fetch } = this.options;
    const isBytes = ArrayBuffer.isView(content);
    const body = isBytes ? (content as Bytes) : content && JSON.stringify(content);
    // After a 401, `getToken` has one chance to give a new token.
    for (let refused = false; ; refused = true) {
      const token = await this.attempt(async () => getToken({ refused }));
      if (!token) throw new TurnbackError('unauthorized', 'You are not signed in');
      const headers: Record<string, string> = { authorization: `Bearer ${token}` };
      if (device) Object.assign(headers, deviceHeader(device));
      if (body) headers['content-type'] = `application/${isBytes ? 'octet-stream' : 'json'}`;

      const response = await this.attempt(() =>
        fetch(routeOf(this.options, path), { method, headers, body }),
      );
      if (response.status < 300) return response;
      const problem = (await response.json().catch(() => undefined)) as Problem | undefined;
      if (refused || response.status !== 401) throw this.responseError(response, problem);
    }
  }

  /** The error for an unsuccessful response. With no `code`, it came from something in between, such as a proxy. */
  protected responseError({ status }: FetchResponse, problem?: Problem): Error {
    if (problem?.code) return TurnbackError.from(problem);
    return new TurnbackError(
      status === 413 ? 'too_large' : 'unavailable',
      `${this.options.url} answered ${status}`,
    );
  }

  /** The error for a request that got no whole response. */
  protected transportError(cause: unknown): unknown {
    if (cause instanceof TurnbackError) return cause;
    return new TurnbackError('unavailable', `Can't reach ${this.options.url}: ${messageOf(cause)}`);
  }

  private attempt<T>(step: () => Promise<T>): Promise<T> {
    return step().catch((cause: unknown) => Promise.reject(this.transportError(cause)));
  }
}

async function hashOf(bytes: Bytes): Promise<string> {
  return Array.from(await sha256Of(bytes), (byte) => byte.toString(16).padStart(2, '0')).join('');
}
