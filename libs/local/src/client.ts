/** Points the client library at a `ServerLink`, so that local traffic goes through the private socket. */
import { createRequire } from 'node:module';
import type { Fetch, ServerOptions } from '#client/options';
import type { ServerLink } from './connect.js';
import { Failure } from './failure.js';
import { readBytes, readJson } from './http.js';

/**
 * Options for `new Rest` (`#client/rest`, light enough for one-shot commands), `new Connection`
 * (`#client/connection`) or `createClient` (`#client`, which loads RxJS and the engine).
 */
export function clientOptions(server: ServerLink, device?: string): ServerOptions {
  const fetch: Fetch = async (url, { method, headers, body }) => {
    try {
      const response = await server.request(method, url.slice(server.url.length), { headers, body });
      return {
        status: response.statusCode!,
        json: () => readJson(response),
        arrayBuffer: async () => new Uint8Array(await readBytes(response)).buffer,
      };
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      const { status = 503 } = error.details as { status?: number };
      const code = error.code === 'failed' ? undefined : error.code;
      const problem = { ...error.details, code, detail: error.message };
      return { status, json: async () => problem, arrayBuffer: async () => new ArrayBuffer(0) };
    }
  };
  const socket = () => {
    const { WebSocket } = createRequire(import.meta.url)('ws') as typeof import('ws');
    // The snapshot of a large stream is one message.
    return new WebSocket(server.sync.url, { ...server.sync.options, maxPayload: 0 });
  };
  return { url: server.url, getToken: () => server.token, device, fetch, socket };
}
