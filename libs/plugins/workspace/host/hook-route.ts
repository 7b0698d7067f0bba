/** The host's endpoint for hooks. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import { isAbsolute } from 'node:path';
import { isId, isObject } from 'turnback/engine';
import { errorText } from 'turnback/local/failure';
import { readBytes } from 'turnback/local/http';
import { callsOf, digest, keyOf, startsOf, textOf, type Call, type Input } from './hook-calls.js';
import { answerCursor } from './hook-cursor.js';
import { dropRemovedWorktrees, folderOfAgent } from './hook-folder.js';
import {
  HOOK_PROTOCOLS,
  cursorRoots,
  notRecording,
  outputOf,
  parseInput,
  type AgentName,
  type HookPhase,
  type HookProtocol,
  type HookReply,
} from './hooks/protocols.js';
import type { Host, Located } from './host.js';
import type { RunSource } from './recording/conversations.js';
import { pathOf } from './recording/open-tool.js';
import type { Tasks } from './recording/recorder.js';
import { editOfCall, fieldsOf } from './recording/tool-edits.js';
import { logFault } from './storage/common.js';

/** A space is sent this often, so that a hook can tell a host that waits from one that hangs. */
const HEARTBEAT_MS = 1_000;
/** How long after a tool's end its hook's process may start. */
const HOOK_DELAY_MS = 1_000;
/** The errors of an edit that wrote nothing, as when the user changed the file during its permission prompt. */
const REFUSED_EDIT = /modified|not found|could not find|occurrence|matches/i;

const idOf = (value: unknown) => (isId(value) ? value : undefined);

/**
 * Records one hook event and answers with what the hook should print. The query has the seconds that a tool may `wait`
 * for the lease, and when the hook `started`.
 */
export async function answerHook(
  host: Host,
  name: string,
  query: URLSearchParams,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const started = Number(query.get('started')) || Date.now();
  const waiting = new AbortController();
  const heartbeat = setInterval(() => response.write(' '), HEARTBEAT_MS);
  const timeout = setTimeout(() => waiting.abort(), Number(query.get('wait')) * 1000);
  response.once('close', () => waiting.abort());

  const input = await readBytes(request).then(parseInput, () => undefined);
  let output = '';
  const roots = input && cursorRoots(input);
  if (roots) output = answerCursor(host, roots, textOf(input.hook_event_name));
  else if (input && Object.hasOwn(HOOK_PROTOCOLS, name)) {
    const reply = await record(host, name as AgentName, input, started, waiting.signal).catch(
      (error: unknown) => {
        logFault('A hook was not recorded', error);
        return notRecording(errorText(error));
      },
    );
    output = outputOf(HOOK_PROTOCOLS[name as AgentName], textOf(input.hook_event_name), reply);
  }
  clearInterval(heartbeat);
  clearTimeout(timeout);
  response.end(output);
}

type Workspace = Located['workspace'];

/** One event of an agent's conversation. */
interface HookEvent {
  host: Host;
  protocol: HookProtocol;
  input: Input;
  source: RunSource;
  /** The workspaces that know the conversation. An agent can edit files in others than the one that it started in. */
  visited: Workspace[];
}

async function record(
  host: Host,
  name: AgentName,
  input: Input,
  started: number,
  signal: AbortSignal,
): Promise<HookReply> {
  const protocol: HookProtocol = HOOK_PROTOCOLS[name];
  const [title, session, cwd] = [textOf(input.hook_event_name), textOf(input.session_id), textOf(input.cwd)];
  if (!Object.hasOwn(protocol.events, title) || !session || !isAbsolute(cwd) || cwd.includes('\0')) return {};
  const conversation = isId(session) ? session : digest(session);
  const [turn, subagent] = [input.prompt_id ?? input.turn_id, input.agent_id].map(idOf);
  const source = { conversation, agent: name, observed: true, turn, subagent };
  const phase = protocol.events[title]!;

  // Codex reports a subagent's task as a prompt. It belongs to the run that is under way.
  if (phase === 'prompt' && input.agent_id) return {};
  await dropRemovedWorktrees(host);
  const visited = host.workspaces.filter(({ conversations }) => conversations.get(conversation));
  const event = { host, protocol, input, source, visited };
  for (const workspace of visited) await recordProgress(event, phase, workspace);
  if (phase !== 'prompt' && phase !== 'before' && phase !== 'after') return {};

  const here = await folderOfAgent(host, conversation, cwd);
  if (phase === 'prompt') return here ? recordPrompt(event, here) : {};
  // A command may end in another folder than the one where it began.
  const elsewhere =
    phase === 'after' ? host.folders.filter(({ workspace }) => visited.includes(workspace)) : [];
  const calls = await callsOf(host, protocol, input, here ? [here, ...elsewhere] : elsewhere);
  if (phase === 'after') await recordEnd(event, calls, started);
  else {
    const busy = await recordStart(event, calls, here, signal);
    if (busy)
      return { denial: `${busy}. Nothing was run. Try again later, or ask the user to stop that run.` };
  }
  return calls[0] ? troubleIn(calls[0]) : {};
}

/** Records what an event says of the conversation itself: a stop, a permission prompt, or a subagent's start or end. */
async function recordProgress(
  { protocol, input, source }: HookEvent,
  phase: HookPhase,
  { recorder, conversations }: Workspace,
): Promise<void> {
  const { conversation, subagent } = source;
  const [given, response] = [fieldsOf(input.tool_input), fieldsOf(input.tool_response)];
  const isEndOf = (tool?: string) => phase === 'after' && tool !== undefined && input.tool_name === tool;
  if (phase === 'stop') await recorder.stop(source, textOf(input[protocol.replyField]), tasksOf(input));
  else if (phase === 'ask') recorder.calls.asking(conversation, textOf(given.command));
  else if (phase === 'subagentStart' && subagent) {
    conversations.trace(conversation, [subagent], conversations.runOf(source));
    if (!protocol.launcher) conversations.addToBackground(conversation, subagent);
  } else if (phase === 'subagentStop' && subagent) await recorder.endSubagent(conversation, subagent);
  else if (isEndOf(protocol.closer)) await recorder.endSubagent(conversation, textOf(given.target));
  else if (isEndOf(protocol.launcher) && response.isAsync && isId(response.agentId))
    conversations.addToBackground(conversation, response.agentId);
}

/** Starts a run for the user's message, or goes on with the run whose background task has woken the agent. */
async function recordPrompt({ input, source, visited }: HookEvent, here: Located): Promise<HookReply> {
  const { recorder, storage } = here.workspace;
  const { conversation, turn } = source;
  const text = textOf(input.prompt);
  const woken = input.source === 'system' || text.trimStart().startsWith('<task-notification>');
  const task = /<task-id>([^<]*)/.exec(text)?.[1];
  const notices = await (woken
    ? recorder.wake(here.tracked, source, task)
    : recorder.prompt(here.tracked, source, text));
  for (const other of visited.filter((workspace) => workspace !== here.workspace)) {
    const { conversations } = other;
    const { root } = other.storage.config;
    for (const notice of other.notices.take(conversation)) notices.push(`In ${root}: ${notice}`);
    if (woken) conversations.trace(conversation, [turn], conversations.runOf({ ...source, subagent: task }));
    else await other.recorder.stop(source);
  }
  const { context, warning = storage.quotaWarning } = troubleIn(here);
  return { warning, context: [...notices, ...(context ? [context] : [])].join('\n') };
}

/** Opens a tool. Resolves to a reason if it may not run. */
async function recordStart(
  { protocol, input, source }: HookEvent,
  calls: Call[],
  here: Located | undefined,
  signal: AbortSignal,
): Promise<string | undefined> {
  // Codex turns a shell call of `apply_patch` into a call of that tool, and never ends the shell call.
  const wrapper = textOf(input.parent_tool_use_id);
  if (here && wrapper && input.tool_name === protocol.patcher)
    await here.workspace.recorder.calls.cancel(here.tracked, source.conversation, keyOf(wrapper));
  for (const { workspace, tracked, tool } of calls) {
    const busy = await workspace.recorder.beforeTool(tracked, source, tool, signal);
    if (busy) return busy;
  }
  return undefined;
}

/** Closes a tool. Its hook's process `started` at that time. */
async function recordEnd(
  { protocol, input, source }: HookEvent,
  calls: Call[],
  started: number,
): Promise<void> {
  const { conversation } = source;
  // A patch takes no time to speak of.
  const { duration_ms: duration = input.tool_name === protocol.patcher ? 0 : undefined } = input;
  const notBefore = typeof duration === 'number' ? started - duration - HOOK_DELAY_MS : undefined;
  const failure = input.error ?? fieldsOf(input.tool_response).error;
  const wroteNothing = REFUSED_EDIT.test(JSON.stringify(failure ?? ''));
  for (const { workspace, tracked, tool } of new Map(calls.map((call) => [call.tracked, call])).values()) {
    const { recorder } = workspace;
    const editOf = (path: string) => {
      const { apply } = calls.find((call) => call.tracked === tracked && pathOf(call) === path) ?? {};
      return apply ? { apply } : editOfCall(input.tool_input, input.tool_response);
    };
    const end = { editOf, notBefore, failed: Boolean(failure) };
    for (const key of startsOf(tool.key, recorder.tools.openKeys(conversation))) {
      if ('path' in tool && wroteNothing) await recorder.calls.cancel(tracked, conversation, key);
      else await recorder.calls.end(tracked, conversation, key, end);
    }
  }
}

/** What an agent still has running when its turn ends, if it says. A command, such as a server, may never end. */
function tasksOf({ background_tasks: listed, hook_event_name: event }: Input): Tasks | undefined {
  if (event === 'SessionEnd') return { ids: [], working: false };
  if (!Array.isArray(listed)) return undefined;
  const tasks = listed.filter(isObject);
  const ids = tasks.map(({ id }) => id).filter(isId);
  return { ids, working: tasks.some(({ type }) => type === 'subagent' || type === 'workflow') };
}

function troubleIn({ tracked }: Located): HookReply {
  const cause = tracked.trouble ?? tracked.storage.saveError;
  return cause ? notRecording(cause) : {};
}
