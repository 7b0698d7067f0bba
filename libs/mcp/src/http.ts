import type { IncomingMessage, ServerResponse } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler } from '@modelcontextprotocol/server';
import type { Backend } from './backend.js';
import { Toolbox, type Explain } from './toolbox.js';
import { TOOLS } from './tools/index.js';

/** The tools over Streamable HTTP. Whoever mounts it checks credentials and origins, and reads the body. */
export interface HttpEndpoint {
  serve(
    request: IncomingMessage,
    response: ServerResponse,
    message: unknown,
    backend: Backend,
  ): Promise<void>;
  close(): Promise<void>;
}

export function httpEndpoint(explain: Explain): HttpEndpoint {
  const toolbox = new Toolbox(TOOLS, explain);
  const handler = createMcpHandler(({ authInfo }) => toolbox.serverFor(authInfo!.extra!.backend as Backend));
  const handle = toNodeHandler({
    async fetch(request, options) {
      const response = await handler.fetch(request, options);
      // The SDK says keep-alive even to a client that asked to close, which then reuses a dead socket.
      response.headers.delete('connection');
      return response;
    },
  });
  return {
    serve(request, response, message, backend) {
      const auth = { token: '', clientId: backend.device, scopes: [], extra: { backend } };
      return handle(Object.assign(request, { auth }), response, message);
    },
    close: () => handler.close(),
  };
}
