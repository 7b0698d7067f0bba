/**
 * Turns a table of tools into MCP servers.
 *
 * Over HTTP the SDK wants a new server for each request, so all that is costly (the schemas and the listing)
 * is prepared here once, and a server is only two handlers. Every answer, bad input included, has one shape:
 * JSON with `success`, as text and again as `structuredContent`.
 */
import { createRequire } from 'node:module';
import {
  McpServer,
  ProtocolError,
  ProtocolErrorCode,
  type CallToolResult,
  type Tool as Listing,
} from '@modelcontextprotocol/server';
import { z } from 'zod';
import type { Backend } from './backend.js';
import { IMAGE, refused, type Image, type Tool } from './tool.js';

const { version } = createRequire(import.meta.url)('#package') as { version: string };

/** Refusals that describe the state, and so are answers. Any other marks the call as an error. */
const ANSWERS = new Set(['not_found', 'conflict', 'nothing_to_undo', 'nothing_to_redo']);

type Result = { [field: string]: unknown; [IMAGE]?: Image };

/** Says what to tell the caller of an error that a tool threw. It is the host that knows a fault from a refusal. */
export type Explain = (error: unknown) => { code: string; detail: string };

export class Toolbox {
  private readonly tools: Map<string, { tool: Tool; input: z.ZodType<Record<string, unknown>> }>;
  private listing?: Listing[];

  constructor(
    tools: readonly Tool[],
    private readonly explain: Explain,
  ) {
    this.tools = new Map(tools.map((tool) => [tool.name, { tool, input: z.strictObject(tool.input) }]));
    if (this.tools.size < tools.length) throw new TypeError('Two tools have the same name');
  }

  /** A server whose tools act through this backend. */
  serverFor(backend: Backend): McpServer {
    const mcp = new McpServer({ name: 'turnback', title: 'Turnback', version });
    mcp.server.registerCapabilities({ tools: {} });
    mcp.server.setRequestHandler('tools/list', () => ({
      tools: (this.listing ??= [...this.tools.values()].map(({ tool, input }) => listingOf(tool, input))),
    }));
    // Calls on one studio session take effect in the order sent, or an undo could overtake the action that
    // it is meant for. An image service may take minutes, so nothing waits for one.
    const latest = new Map<unknown, Promise<unknown>>();
    mcp.server.setRequestHandler('tools/call', ({ params: { name, arguments: args = {} } }) => {
      const { sessionId } = args;
      const call = () => this.call(name, args, backend);
      const result = latest.get(sessionId)?.then(call) ?? call();
      if (sessionId !== undefined && !this.tools.get(name)?.tool.openWorld) {
        const forget = () => latest.get(sessionId) === done && latest.delete(sessionId);
        const done: Promise<unknown> = result.then(forget, forget);
        latest.set(sessionId, done);
      }
      return result;
    });
    return mcp;
  }

  private async call(name: string, args: Record<string, unknown>, backend: Backend): Promise<CallToolResult> {
    const found = this.tools.get(name);
    if (!found) throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool named ${name}`);
    const { tool, input } = found;
    const sessionId =
      'sessionId' in tool.input && typeof args.sessionId === 'string' ? args.sessionId : undefined;
    const parsed = input.safeParse(args);
    if (!parsed.success) return present(refused(describeIssues(parsed.error)), sessionId, true);
    try {
      return present(await tool.run(parsed.data, backend), sessionId, false);
    } catch (error) {
      const { code, detail } = this.explain(error);
      return present(refused(detail), sessionId, !ANSWERS.has(code));
    }
  }
}

function present(result: Result, sessionId: string | undefined, isError: boolean): CallToolResult {
  const { [IMAGE]: image, success = true, error, ...fields } = result;
  const text = JSON.stringify({ success, error, sessionId, ...fields });
  const content: CallToolResult['content'] = [{ type: 'text', text }];
  if (image) {
    content.push({
      type: 'image',
      data: Buffer.from(image.bytes).toString('base64'),
      mimeType: image.mimeType,
    });
  }
  return { content, structuredContent: JSON.parse(text) as Result, ...(isError && { isError }) };
}

function describeIssues({ issues }: z.ZodError): string {
  return issues
    .map(({ path, message }) => (path.length ? `${path.join('.')}: ${message}` : message))
    .join('; ');
}

function listingOf(tool: Tool, input: z.ZodType): Listing {
  const { name, title, description, effect, openWorld = false } = tool;
  // A refusal has only some of the fields, and clients check it against this schema too.
  const output = z.looseObject({
    success: z.boolean(),
    error: z.string().optional().describe('Why it was refused, when success is false'),
    ...('sessionId' in tool.input && { sessionId: z.string().optional() }),
    ...z.object(tool.output).partial().shape,
  });
  return {
    name,
    title,
    description,
    inputSchema: jsonSchemaOf(input),
    outputSchema: jsonSchemaOf(output),
    annotations: {
      title,
      readOnlyHint: effect === 'reads',
      destructiveHint: effect === 'sets' || effect === 'changes',
      idempotentHint: effect === 'reads' || effect === 'sets',
      openWorldHint: openWorld,
    },
  };
}

/** With no `$schema`: clients differ in the dialects that they know by name, and these schemas fit them all. */
function jsonSchemaOf(schema: z.ZodType): Listing['inputSchema'] {
  const { $schema: _, ...json } = z.toJSONSchema(schema, { io: 'input' });
  return json as Listing['inputSchema'];
}
