import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import { Failure } from './failure.js';

/** Where a request goes: to `url`, or, if there is a `socketPath`, through that socket. */
export interface Address {
  url: string;
  socketPath?: string;
}

/** The optional parts of a request. */
export interface RequestOptions {
  headers?: OutgoingHttpHeaders;
  /** Sent as JSON. */
  json?: unknown;
  /** Sent as it is. */
  body?: Uint8Array | string | Readable;
  signal?: AbortSignal;
  /** How long the other side may stay silent. Default two minutes; 0 is for ever. */
  timeoutMs?: number;
}

/** One HTTP request, whatever its status. `fetch` would add tens of milliseconds to every command. */
export function send(
  { url, socketPath }: Address,
  method: string,
  path: string,
  { headers, json, body, signal, timeoutMs = 120_000 }: RequestOptions = {},
): Promise<IncomingMessage> {
  // `import` would read every export of node:http, and on newer Nodes one of them loads all of `fetch`.
  const { request } = process.getBuiltinModule(url.startsWith('https:') ? 'node:https' : 'node:http');
  return new Promise((resolve, reject) => {
    const type = json === undefined ? body && 'application/octet-stream' : 'application/json';
    const outgoing = request(url + path, {
      method,
      socketPath,
      // Only TLS needs a server name, and working one out takes Node 4 ms the first time.
      ...(url.startsWith('http:') && { servername: '' }),
      signal,
      timeout: timeoutMs,
      headers: { ...(type && { 'content-type': type }), ...headers },
    });
    outgoing.on('response', resolve).on('error', reject);
    outgoing.on('timeout', () => outgoing.destroy(new Error(`no answer in ${timeoutMs / 1000} s`)));
    const payload = json === undefined ? body : JSON.stringify(json);
    if (typeof payload === 'object' && 'pipe' in payload) {
      payload.on('error', (error) => outgoing.destroy(error)).pipe(outgoing);
    } else {
      outgoing.end(payload);
    }
  });
}

/** The whole body of a request or a response. */
export function readBytes(message: IncomingMessage): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    message.on('data', (chunk: Buffer) => chunks.push(chunk));
    message.on('end', () => resolve(Buffer.concat(chunks))).on('error', reject);
  });
}

/** The body of a request or a response as JSON. An empty one is `{}`. */
export async function readJson<T>(message: IncomingMessage): Promise<T> {
  const text = (await readBytes(message)).toString();
  try {
    return JSON.parse(text || '{}') as T;
  } catch {
    throw new Failure(`The answer (HTTP ${message.statusCode}) is not JSON.`, {
      hint: 'Check that TURNBACK_URL names a Turnback server.',
    });
  }
}
