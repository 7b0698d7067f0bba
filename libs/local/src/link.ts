/** The client's transports for a command or a daemon: Node's own HTTP and `ws`, to a URL or a Unix socket. */
import type { IncomingMessage } from 'node:http';
import { createRequire } from 'node:module';
import { connect } from 'node:net';
import type { Fetch, FetchResponse } from '#client/options';
import { Rest } from '#client/rest';
import { TurnbackError, type Problem } from '#protocol/problem';
import { daemonSocket } from './daemon-files.js';
import { errorText, Failure } from './failure.js';
import { readBytes, readJson, send, type RequestOptions } from './http.js';

/** What applies to every request of a link. */
export interface LinkSettings extends Pick<RequestOptions, 'signal' | 'timeoutMs'> {
  /** Recorded on the events that it makes. */
  device?: string;
}

type HttpResponse = FetchResponse & { message: IncomingMessage };

const HINTS: Record<string, string> = {
  unauthorized: 'Check TURNBACK_TOKEN; an admin makes a new one with `turnback token <user>`.',
  rate_limited: 'Try again in a moment.',
  unavailable: 'Try again in a moment.',
};

/** A `Rest` whose errors have a `hint` for a person at a terminal. Its `options` suit `createClient`. */
export class ServerLink extends Rest {
  constructor(
    /** The address for people and links. Never send a local credential to it: use the methods. */
    readonly url: string,
    readonly token: string,
    /** The home whose server this is, unless it came from `TURNBACK_URL`. Requests go through its socket. */
    readonly localHome?: string,
    { device, ...limits }: LinkSettings = {},
  ) {
    const fetch = httpTransport(localHome, url, limits);
    super({ url, device, getToken: () => token, fetch, socket: (to) => openSocket(localHome, to) });
  }

  /** The same server and credential, with these settings. */
  with(settings: LinkSettings): ServerLink {
    return new ServerLink(this.url, this.token, this.localHome, settings);
  }

  /** Like `json`, but gives the response as a stream. */
  async open(method: string, path: string, body?: object): Promise<IncomingMessage> {
    return ((await this.request(method, `/v1${path}`, body)) as HttpResponse).message;
  }

  protected override responseError({ status, message }: HttpResponse, problem?: Problem): Error {
    // This program builds its own requests, so a server that doesn't know one of their fields is older.
    if (problem?.code === 'invalid' && /^(The \w+|A command) has no field/.test(problem.detail ?? '')) {
      const hint = this.localHome ? 'Run `turnback stop`, then the command again.' : `Upgrade ${this.url}.`;
      return new Failure(`The server is older than this command. ${problem.detail}.`, {
        code: 'invalid',
        hint,
      });
    }
    if (problem?.code) return Object.assign(TurnbackError.from(problem), { hint: HINTS[problem.code] });
    const code = status >= 500 ? 'unavailable' : 'failed';
    const detail = problem?.detail ?? `${this.url} answered ${status} ${message.statusMessage}.`;
    return new Failure(detail, { code, hint: HINTS[code] });
  }

  protected override transportError(cause: unknown): unknown {
    const hint = this.localHome
      ? 'Run the command again.'
      : 'Check TURNBACK_URL, or unset it to use the local server.';
    return cause instanceof TurnbackError ? Object.assign(cause, { hint }) : cause;
  }
}

function httpTransport(home: string | undefined, origin: string, limits: RequestOptions): Fetch {
  return async (url, { method, headers, body }): Promise<HttpResponse> => {
    try {
      // Looked up each time, since the local server may have restarted on another socket.
      const socketPath = home && daemonSocket(home, 'server');
      if (home && !socketPath) throw new Error('it has stopped');
      const message = await send({ url, socketPath }, method, '', { ...limits, headers, body });
      const arrayBuffer = async () => new Uint8Array(await readBytes(message)).buffer;
      return { status: message.statusCode!, message, json: () => readJson(message), arrayBuffer };
    } catch (error) {
      if (limits.signal?.aborted) throw error;
      const server = home ? 'the local server' : `the server at ${origin}`;
      throw new TurnbackError('unavailable', `Cannot reach ${server}: ${errorText(error)}.`);
    }
  };
}

/** While the local server is down, connecting fails as it would for a remote one. */
function openSocket(home: string | undefined, url: string) {
  const { WebSocket } = createRequire(import.meta.url)('ws') as typeof import('ws');
  const local = home && { createConnection: () => connect(daemonSocket(home, 'server') ?? home) };
  // The snapshot of a large stream is one message.
  return new WebSocket(url, { ...local, maxPayload: 0 });
}
