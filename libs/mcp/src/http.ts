import type { IncomingMessage, ServerResponse } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { SUPPORTED_PROTOCOL_VERSIONS, createMcpHandler, type AuthInfo } from '@modelcontextprotocol/server';
import { z } from 'zod';
import type { Backend } from './backend.js';
import { Toolbox, type Explain } from './toolbox.js';
import type { Tool } from './tool.js';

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

const Id = z.union([z.string(), z.int()]);

/** A call in a 2025 protocol. The later ones describe themselves under the reserved keys of `_meta`. */
const PlainCall = z.strictObject({
  jsonrpc: z.literal('2.0'),
  id: Id,
  method: z.literal('tools/call'),
  params: z.strictObject({
    name: z.string(),
    arguments: z.record(z.string(), z.unknown()).optional(),
    _meta: z
      .looseObject({ progressToken: Id.optional() })
      .refine((meta) => !Object.keys(meta).some((key) => key.startsWith('io.modelcontextprotocol/')))
      .optional(),
  }),
});

function plainCallIn({ headers }: IncomingMessage, message: unknown): z.infer<typeof PlainCall> | undefined {
  const { accept = '', 'mcp-protocol-version': version } = headers;
  if (!accept.includes('application/json') || !accept.includes('text/event-stream')) return undefined;
  if (version !== undefined && !SUPPORTED_PROTOCOL_VERSIONS.includes(String(version))) return undefined;
  return PlainCall.safeParse(message).data;
}

export function httpEndpoint(tools: readonly Tool[], explain: Explain): HttpEndpoint {
  const toolbox = new Toolbox(tools, explain);
  // The tools that wait on nothing outside need no stream with keep-alives.
  const quickTools = new Set(tools.filter((tool) => !tool.openWorld).map((tool) => tool.name));
  const handler = createMcpHandler(({ authInfo }: { authInfo?: AuthInfo }) =>
    toolbox.serverFor(authInfo!.extra!.backend as Backend),
  );

  const handle = toNodeHandler({
    async fetch(request, options) {
      const response = await handler.fetch(request, options);
      // The SDK says keep-alive even to a client that asked to close, which then reuses a dead socket.
      response.headers.delete('connection');
      return response;
    },
  });

  return {
    async serve(request, response, message, backend) {
      // The SDK builds a server and web streams for each request, which takes longer than a quick tool does.
      const call = plainCallIn(request, message);
      if (call && quickTools.has(call.params.name)) {
        const result = await toolbox.call(call.params.name, call.params.arguments ?? {}, backend);
        response.setHeader('content-type', 'application/json');
        response.end(JSON.stringify({ result, jsonrpc: '2.0', id: call.id }));
        return;
      }
      const auth = { token: '', clientId: backend.device, scopes: [], extra: { backend } };
      await handle(Object.assign(request, { auth }), response, message);
    },
    close: () => handler.close(),
  };
}
