/** How every command finds its server and its credential. */
import type { IncomingMessage } from 'node:http';
import { connect as connectSocket, type Socket } from 'node:net';
import { askDaemon, ensureDaemon } from './daemon.js';
import { daemonSocket } from './daemon-files.js';
import { errorText, Failure, usageFailure } from './failure.js';
import { homePath } from './home.js';
import { readJson, type RequestOptions, send } from './http.js';

/** Who to be on the local server. `TURNBACK_TOKEN` overrides it. */
export type Identity = 'user' | 'admin';

/** What the local server tells those who can reach its private socket. */
export interface LocalCredential {
  url: string;
  token: string;
}

/** The route, on the private socket only, that hands out a `LocalCredential`. */
export const CREDENTIAL_ROUTE = '/daemon/credential/';

const HINTS: Record<string, string> = {
  unauthorized: 'Check TURNBACK_TOKEN; an admin makes a new one with `turnback token <user>`.',
  host_offline: 'Start `turnback host` on the machine that has the folder.',
  rate_limited: 'Try again in a moment.',
  unavailable: 'Try again in a moment.',
};

/** A server, and the credential to use on it. */
export class ServerLink {
  constructor(
    /** The address for people and links. Never send a local credential to it: use the methods. */
    readonly url: string,
    readonly token: string,
    /** The home whose server this is, unless it came from `TURNBACK_URL`. */
    readonly localHome?: string,
  ) {}

  /** Sends JSON, if any, and returns the JSON answer. A refusal is thrown as a `Failure` with its `code`. */
  async json<T>(method: string, path: string, json?: unknown, options?: RequestOptions): Promise<T> {
    return readJson<T>(await this.request(method, path, { ...options, json }));
  }

  /** Like `json`, for bytes and streams in either direction. The caller reads the response. */
  async request(method: string, path: string, options: RequestOptions = {}): Promise<IncomingMessage> {
    const headers = { authorization: `Bearer ${this.token}`, ...options.headers };
    const address = { url: this.url, socketPath: this.#socketPath() };
    const response = await send(address, method, path, { ...options, headers }).catch((error: unknown) => {
      throw options.signal?.aborted ? error : this.#unreachable(errorText(error));
    });
    const status = response.statusCode ?? 0;
    if (status < 300) return response;
    const problem = await readJson<{ code?: string; detail?: string }>(response).catch(() => undefined);
    const code = problem?.code ?? (status >= 500 ? 'unavailable' : 'failed');
    const detail = problem?.detail ?? `${this.url} answered ${status} ${response.statusMessage}.`;
    throw new Failure(detail, { code, hint: HINTS[code], details: { ...problem, status } });
  }

  /**
   * What `ws` needs: `new WebSocket(url, options)`, then `hello` with `token`. It stays good when the
   * local server restarts; while that is away, connecting fails as it would for a remote one.
   */
  get sync(): { url: string; options: { createConnection?: () => Socket } } {
    const url = `${this.url.replace(/^http/, 'ws')}/v1/sync`;
    const home = this.localHome;
    if (!home) return { url, options: {} };
    return { url, options: { createConnection: () => connectSocket(daemonSocket(home, 'server') ?? home) } };
  }

  #socketPath(): string | undefined {
    if (!this.localHome) return undefined;
    const path = daemonSocket(this.localHome, 'server');
    if (!path) throw this.#unreachable('it has stopped');
    return path;
  }

  #unreachable(reason: string): Failure {
    const [server, hint] = this.localHome
      ? ['the local server', 'Run the command again.']
      : [`the server at ${this.url}`, 'Check TURNBACK_URL, or unset it to use the local server.'];
    return new Failure(`Cannot reach ${server}: ${reason}.`, { code: 'unavailable', hint });
  }
}

/** How to connect. */
export interface ConnectOptions {
  /** Default `user`. */
  as?: Identity;
  /** Whether to start the local server if it isn't running. Default true; false fails as `unavailable`. */
  start?: boolean;
  env?: NodeJS.ProcessEnv;
}

/** The server at `TURNBACK_URL`, or else this home's own, started in the background if need be. */
export async function connect({
  as = 'user',
  start = true,
  env = process.env,
}: ConnectOptions = {}): Promise<ServerLink> {
  const token = tokenIn(env, 'TURNBACK_TOKEN');
  if (env.TURNBACK_URL?.trim()) {
    const url = serverUrl(env.TURNBACK_URL);
    const credential = token ?? (as === 'admin' ? tokenIn(env, 'TURNBACK_ADMIN_TOKEN') : undefined);
    if (credential) return new ServerLink(url, credential);
    throw usageFailure(
      'TURNBACK_URL is set but TURNBACK_TOKEN is not.',
      'Set both, or neither for the local server.',
    );
  }

  const home = homePath(env);
  // With a token of the caller's own, only the address is wanted, and asking as admin makes no user.
  const ask = () => askDaemon(home, 'server', 'GET', CREDENTIAL_ROUTE + (token ? 'admin' : as));
  let response = await ask();
  if (!response && start) {
    await ensureDaemon(home, 'server', env);
    response = await ask();
  }
  if (!response) throw new Failure('The local server is not running.', { code: 'unavailable' });
  const answer = await readJson<LocalCredential & { detail?: string }>(response);
  if (response.statusCode !== 200) throw new Failure(`${answer.detail}`, { code: 'unavailable' });
  return new ServerLink(answer.url, token ?? answer.token, home);
}

function serverUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const scheme = url?.protocol.replace(/^ws/, 'http');
  if (!url || (scheme !== 'http:' && scheme !== 'https:') || url.username || url.search || url.hash) {
    throw usageFailure('TURNBACK_URL must be an address like https://undo.example.com.');
  }
  return `${scheme}//${url.host}${url.pathname.replace(/\/+$/, '')}`;
}

/** The token in a variable, which has to fit in a header. */
export function tokenIn(env: NodeJS.ProcessEnv, variable: string): string | undefined {
  const token = env[variable]?.trim();
  if (token && !/^[!-~]+$/.test(token)) {
    throw usageFailure(`${variable} must be printable ASCII without spaces.`);
  }
  return token || undefined;
}
