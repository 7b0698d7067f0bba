/**
 * Passes an agent's tool calls to the recorder, so that they become the same cards as a hook's.
 *
 * An agent waits for the answer to a permission request, so a tool that asks is recorded exactly as a hook would
 * record it. It doesn't wait after a notification, so by then the file may be written. Such a tool is recorded from
 * the folder's known state, which is why the folder is captured before each prompt.
 */
import { resolve } from 'node:path';
import type { ToolCallUpdate } from '@agentclientprotocol/sdk';
import { isObject } from 'turnback/engine';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import type { RunSource } from '../recording/conversations.js';
import type { DescribedEdit } from '../recording/described-edit.js';
import type { Tool } from '../recording/open-tool.js';
import type { RecordingParts } from '../recording/recorder.js';
import { editOfCall } from '../recording/tool-edits.js';
import { logFault } from '../storage/common.js';

interface Call {
  fields: ToolCallUpdate;
  /** The tool's own response, which Claude Code's adapter passes on in one of its updates. */
  response?: unknown;
  /** A time at which it had not begun, unless the agent told of it only afterwards. */
  notBefore?: number;
  asked?: true;
  state: 'noticed' | 'asking' | 'allowed' | 'over';
  /** What the recorder has open for it, by key. */
  open: Map<string, TrackedFolder>;
}

const EDITS = new Set(['edit', 'delete', 'move']);

export const diffsOf = ({ content }: ToolCallUpdate) =>
  (content ?? []).filter((item) => item.type === 'diff');

/** Claude Code's adapter gives a notebook's edit neither a kind nor a location. */
function notebookOf({ name, rawInput }: ToolCallUpdate): string | undefined {
  const { notebook_path: path } = (rawInput ?? {}) as { notebook_path?: unknown };
  return name === 'NotebookEdit' && typeof path === 'string' ? path : undefined;
}

function filesOf(fields: ToolCallUpdate): string[] {
  const named = [...(fields.locations ?? []), ...diffsOf(fields)].map(({ path }) => path);
  return [...new Set(named.concat(notebookOf(fields) ?? []))];
}

/** What a call did to one file. A diff may hold the whole file, or only the text that was replaced. */
function describe(
  { fields, response, asked }: Call,
  isFile: (file: string) => boolean,
): DescribedEdit | undefined {
  const diffs = diffsOf(fields).filter(({ path }) => isFile(path));
  const reported = response ? editOfCall(fields.rawInput, response) : undefined;
  if (reported || !diffs[0]) return reported;
  if (!diffs[0].oldText) return { written: diffs[0].newText };
  const { replace_all: all } = (fields.rawInput ?? {}) as { replace_all?: boolean };
  return {
    stale: asked,
    replacements: diffs.map(({ oldText, newText }) => ({ old: oldText ?? '', new: newText, all })),
  };
}

function commandOf({ rawInput, title }: ToolCallUpdate): string {
  const { command } = (rawInput ?? {}) as { command?: unknown };
  if (typeof command === 'string') return command;
  return Array.isArray(command) ? command.join(' ') : (title ?? 'A tool');
}

/** What a user must see in order to permit a call. */
export const detailOf = (fields: ToolCallUpdate): string =>
  fields.kind === 'execute'
    ? commandOf(fields)
    : filesOf(fields).join('\n') || (fields.rawInput ? JSON.stringify(fields.rawInput) : '');

export class Tools {
  readonly #calls = new Map<string, Call>();

  constructor(
    private readonly parts: Pick<RecordingParts, 'storage' | 'folders' | 'recorder'>,
    private readonly tracked: TrackedFolder,
    private readonly source: RunSource,
    private readonly run: string,
  ) {}

  /** Whether a call is running or waits for permission. */
  get areOpen(): boolean {
    return [...this.#calls.values()].some(({ state }) => state !== 'over');
  }

  /** Whether a call has started a command or a subagent in the background. */
  get leftTask(): boolean {
    return [...this.#calls.values()].some(
      ({ response }) => isObject(response) && Boolean(response.backgroundTaskId ?? response.isAsync),
    );
  }

  /** Handles a notification about a call or its progress. */
  notice(update: ToolCallUpdate, notBefore: number): void {
    const call = this.#merge(update);
    const { status } = call.fields;
    if (status !== 'completed' && status !== 'failed') call.notBefore ??= notBefore;
    if (call.state === 'noticed' && status !== 'failed') this.#openLate(call);
    if (status === 'completed' || status === 'failed')
      this.#close(call, status === 'completed' || call.state === 'allowed');
  }

  /** Handles a permission request, which means that the call hasn't started. Returns the call's merged fields. */
  asking(update: ToolCallUpdate): ToolCallUpdate {
    const call = this.#merge(update);
    this.#close(call, false);
    call.state = 'asking';
    call.asked = true;
    return call.fields;
  }

  /** The user has permitted a call. Resolves once it may run, or to false if it may not after all. */
  async allow(id: string, signal: AbortSignal): Promise<boolean> {
    const { recorder } = this.parts;
    const call = this.#calls.get(id)!;
    for (const { tracked, tool } of this.#toolsOf(call.fields, true)) {
      if (await recorder.beforeTool(tracked, this.source, tool, signal)) return false;
      call.open.set(tool.key, tracked);
    }
    call.state = 'allowed';
    return true;
  }

  /** The turn is over. A call that was cut short gets the card for what it had done. */
  finish(): void {
    for (const call of this.#calls.values())
      this.#close(call, call.state === 'allowed' || call.fields.status === 'in_progress', true);
  }

  #merge(update: ToolCallUpdate): Call {
    const known = this.#calls.get(update.toolCallId);
    const begins = (update as { sessionUpdate?: string }).sessionUpdate === 'tool_call';
    const call: Call =
      known && !(begins && known.state === 'over')
        ? known
        : { fields: update, state: 'noticed', open: new Map() };
    const given = Object.entries(update).filter(([, value]) => value !== null && value !== undefined);
    call.fields = { ...call.fields, ...Object.fromEntries(given) };
    call.response ??= (update._meta?.claudeCode as { toolResponse?: unknown } | undefined)?.toolResponse;
    this.#calls.set(update.toolCallId, call);
    return call;
  }

  #openLate(call: Call): void {
    const { recorder } = this.parts;
    const { fields, open } = call;
    const owner = { conversation: this.source.conversation, run: this.run };
    const final = fields.status === 'completed' && !open.size;
    for (const { tracked, tool } of this.#toolsOf(fields, final)) {
      if (open.has(tool.key)) recorder.calls.rename(owner.conversation, tool);
      else this.#record(recorder.calls.beginLate(tracked, owner, tool, call.notBefore));
      open.set(tool.key, tracked);
    }
  }

  #close(call: Call, ran: boolean, unfinished?: true): void {
    const { recorder } = this.parts;
    const { conversation } = this.source;
    for (const [key, tracked] of call.open) {
      // A command that failed has run all the same.
      const done = ran || (call.fields.kind === 'execute' && call.fields.status === 'failed');
      const isAt = (path: string) => (file: string) => this.#pathIn(tracked, file) === path;
      const editOf = (path: string) => describe(call, isAt(path));
      const end = { unfinished, failed: call.fields.status !== 'completed', editOf };
      if (done) this.#record(recorder.calls.end(tracked, conversation, key, end));
      else this.#record(recorder.calls.cancel(tracked, conversation, key));
    }
    call.open.clear();
    call.state = 'over';
  }

  /** An edit is one tool for each file, in whichever folder has it. One that will never name a file is a command. */
  #toolsOf(fields: ToolCallUpdate, final: boolean): { tracked: TrackedFolder; tool: Tool }[] {
    const { toolCallId: key, kind } = fields;
    const name = fields.name ?? kind ?? 'tool';
    const files = EDITS.has(kind ?? '') || notebookOf(fields) ? filesOf(fields) : undefined;
    if (kind === 'execute' || (final && files?.length === 0))
      return [{ tracked: this.tracked, tool: { key, name, command: commandOf(fields) } }];
    return (files ?? []).flatMap((file) =>
      [...this.parts.folders.values()].flatMap((tracked) => {
        const path = this.#pathIn(tracked, file);
        if (path === undefined || !tracked.folder.allows(path)) return [];
        return [{ tracked, tool: { key: JSON.stringify([key, tracked.id, path]), name, path } }];
      }),
    );
  }

  #pathIn({ folder }: TrackedFolder, file: string): string | undefined {
    return folder.pathOf(resolve(this.tracked.folder.root, file));
  }

  #record(work: Promise<void>): void {
    work.catch((error: unknown) => logFault('A tool was not recorded', error));
  }
}
