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
import { KeyedQueue } from '#protocol/keyed-queue';
import type { Backend } from './backend.js';
import { IMAGE, refused, type Image, type Tool } from './tool.js';

const { version } = createRequire(import.meta.url)('#package') as { version: string };

/** Refusals that describe the state, and so are answers. Any other marks the call as an error. */
const ANSWERS = new Set(['not_found', 'conflict', 'nothing_to_undo', 'nothing_to_redo']);

type Args = Record<string, unknown>;
type Entry = { tool: Tool; input: z.ZodType<Args> };
type Result = { [field: string]: unknown; [IMAGE]?: Image };

/** Turns an error that a tool threw into what the caller is told. Each transport has its own. */
export type Explain = (error: unknown) => { code: string; detail: string };

export class Toolbox {
  private readonly tools: Map<string, Entry>;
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
    const queues = new KeyedQueue();
    mcp.server.setRequestHandler('tools/call', async ({ params: { name, arguments: args = {} } }) => {
      const found = this.tools.get(name);
      if (!found) throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool named ${name}`);
      const subject = subjectOf(found.tool, args);
      const call = () => this.call(name, args, backend);
      if (!subject) return call();

      // One queue for each subject, or an undo could overtake the action that it is meant for.
      const { result } = await queues.run(JSON.stringify(subject), async () => {
        const result = call();
        if (!found.tool.openWorld) await result;
        return { result };
      });
      return result;
    });
    return mcp;
  }

  /** Runs one of its tools. It doesn't reject. */
  async call(name: string, args: Args, backend: Backend): Promise<CallToolResult> {
    const { tool, input } = this.tools.get(name)!;
    const subject = subjectOf(tool, args);
    const parsed = input.safeParse(args);
    if (!parsed.success) return present(refused(describeIssues(parsed.error)), subject, true);
    try {
      return present(await tool.run(parsed.data, backend), subject, false);
    } catch (error) {
      const { code, detail } = this.explain(error);
      return present(refused(detail), subject, !ANSWERS.has(code));
    }
  }
}

const subjectOf = ({ subject: field }: Tool, args: Args) =>
  field && typeof args[field] === 'string' ? { [field]: args[field] } : undefined;

function present(result: Result, subject: object | undefined, isError: boolean): CallToolResult {
  const { [IMAGE]: image, success = true, error, ...fields } = result;
  const text = JSON.stringify({ success, error, ...subject, ...fields });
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
    ...(tool.subject && { [tool.subject]: z.string().optional() }),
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
