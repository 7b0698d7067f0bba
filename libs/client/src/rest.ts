/** The REST routes. This file loads neither RxJS nor the engine, so a one-shot command can afford it. */
import type { Direction, Event, RawState } from '#engine';
import type { CommandRequest, CommandResult, HistoryEntry, Identity, Membership, Snapshot } from '#protocol';
import { deviceHeader } from '#protocol/device';
import { TurnbackError, type Problem } from '#protocol/problem';
import { newId } from './ids.js';
import { messageOf, routeOf, type FetchResponse, type ServerOptions } from './options.js';

type Query = Record<string, string | number | undefined>;
type Bytes = Uint8Array<ArrayBuffer>;

function pathOf(stream: string, route: string, query: Query = {}): string {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${encodeURIComponent(value)}`,
  );
  return `/streams/${encodeURIComponent(stream)}/${route}${pairs.length ? '?' : ''}${pairs.join('&')}`;
}

/** Requests to one server. A refusal is thrown as a `TurnbackError`; no answer is `unavailable`. */
export class Rest {
  constructor(private readonly options: ServerOptions) {}

  me(): Promise<Identity> {
    return this.json('GET', '/me');
  }

  async streams(): Promise<Membership[]> {
    return (await this.json<{ streams: Membership[] }>('GET', '/streams')).streams;
  }

  /** Sends a command now. To retry one safely, give it an `id`. */
  command(stream: string, command: Partial<CommandRequest> & { type: string }): Promise<CommandResult> {
    const { id = newId(), args = {} } = command;
    return this.json('POST', pathOf(stream, 'commands'), { ...command, id, args });
  }

  /** The state now, or as of a `seq` or an ISO time. */
  state<S = RawState>(stream: string, at?: number | string): Promise<Snapshot<S>> {
    return this.json('GET', pathOf(stream, 'state', { at }));
  }

  /** One page of events, oldest first. */
  async events(stream: string, query: { after?: number; limit?: number } & Query = {}): Promise<Event[]> {
    return (await this.json<{ events: Event[] }>('GET', pathOf(stream, 'events', query))).events;
  }

  /** One page of the caller's history, newest first. `before` is the `seq` of the last entry seen. */
  history(
    stream: string,
    query: { before?: number; limit?: number } & Query = {},
  ): Promise<Record<Direction, HistoryEntry[]>> {
    return this.json('GET', pathOf(stream, 'history', query));
  }

  /** Stores bytes in a stream, and returns the SHA-256 by which commands name them. */
  async upload(stream: string, bytes: Bytes, sha256?: string): Promise<string> {
    sha256 ??= await hashOf(bytes);
    const response = await this.request('PUT', pathOf(stream, `blobs/${sha256}`), bytes);
    await this.reaching(() => response.arrayBuffer());
    return sha256;
  }

  async download(stream: string, sha256: string): Promise<Bytes> {
    const response = await this.request('GET', pathOf(stream, `blobs/${encodeURIComponent(sha256)}`));
    return new Uint8Array(await this.reaching(() => response.arrayBuffer()));
  }

  /** Any other route under `/v1`, with JSON in both directions. */
  async json<T>(method: string, path: string, body?: object): Promise<T> {
    const response = await this.request(method, path, body && JSON.stringify(body));
    return (await this.reaching(() => response.json())) as T;
  }

  private async request(
    method: string,
    path: string,
    body?: string | Bytes,
    refused = false,
  ): Promise<FetchResponse> {
    const { getToken, device, fetch = globalThis.fetch } = this.options;
    const token = await this.reaching(async () => getToken({ refused }));
    if (!token) throw new TurnbackError('unauthorized', 'You are not signed in');
    const headers: Record<string, string> = { authorization: `Bearer ${token}` };
    // A header holds only ASCII safely.
    if (device) Object.assign(headers, deviceHeader(device));
    if (body) headers['content-type'] = `application/${typeof body === 'string' ? 'json' : 'octet-stream'}`;

    const response = await this.reaching(() => fetch(routeOf(this.options, path), { method, headers, body }));
    const { status } = response;
    if (status < 300) return response;
    const problem = (await response.json().catch(() => undefined)) as Problem | undefined;
    if (status === 401 && !refused) return this.request(method, path, body, true);
    if (problem?.code) throw TurnbackError.from(problem);
    // Something in between answered, such as a proxy.
    throw new TurnbackError(
      status === 413 ? 'too_large' : 'unavailable',
      `${this.options.url} answered ${status}`,
    );
  }

  private reaching<T>(step: () => Promise<T>): Promise<T> {
    return step().catch((error: unknown) => {
      if (error instanceof TurnbackError) throw error;
      throw new TurnbackError('unavailable', `Can't reach ${this.options.url}: ${messageOf(error)}`);
    });
  }
}

async function hashOf(bytes: Bytes): Promise<string> {
  const digest = new Uint8Array(await crypto.subtle.digest('SHA-256', bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, '0')).join('');
}
