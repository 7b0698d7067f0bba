/** The host's endpoint for hooks. */
import { hash } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { isAbsolute, resolve } from 'node:path';
import { isId, isObject } from 'turnback/engine';
import { errorText } from 'turnback/local/failure';
import { readBytes } from 'turnback/local/http';
import { answerCursor } from './hook-cursor.js';
import { dropRemovedWorktrees, folderOfAgent, placesOf } from './hook-folder.js';
import { filesOfPatch, type PatchedFile } from './hooks/patch.js';
import {
  HOOK_PROTOCOLS,
  cursorRoots,
  notRecording,
  outputOf,
  parseInput,
  type AgentName,
  type HookProtocol,
  type HookReply,
} from './hooks/protocols.js';
import type { Host, Located } from './host.js';
import { pathOf, type Tool } from './recording/open-tool.js';
import type { Tasks } from './recording/recorder.js';
import { editOfCall } from './recording/tool-edits.js';
import { logFault } from './storage/common.js';
import { resolved } from './storage/config.js';

/** A space is sent this often, so that a hook can tell a host that waits from one that hangs. */
const HEARTBEAT_MS = 1_000;
/** How long after a tool's end its hook's process may start. */
const HOOK_DELAY_MS = 1_000;

type Input = Record<string, unknown>;

const textOf = (value: unknown) => (typeof value === 'string' ? value : '');
const digest = (text: string) => hash('sha256', text).slice(0, 32);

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

async function record(
  host: Host,
  name: AgentName,
  input: Input,
  started: number,
  signal: AbortSignal,
): Promise<HookReply> {
  const protocol: HookProtocol = HOOK_PROTOCOLS[name];
  const [event, session, cwd] = [textOf(input.hook_event_name), textOf(input.session_id), textOf(input.cwd)];
  if (!Object.hasOwn(protocol.events, event) || !session || !isAbsolute(cwd) || cwd.includes('\0')) return {};
  const conversation = isId(session) ? session : digest(session);
  const [turn, subagent] = [input.prompt_id ?? input.turn_id, input.agent_id].map((id) =>
    isId(id) ? id : undefined,
  );
  const source = { conversation, agent: name, observed: true, turn, subagent };
  const phase = protocol.events[event];

  // Codex reports a subagent's task as a prompt. It belongs to the run that is under way.
  if (phase === 'prompt' && input.agent_id) return {};
  await dropRemovedWorktrees(host);
  // An agent can edit files in other workspaces than the one that it was started in.
  const visited = host.workspaces.filter(({ conversations }) => conversations.get(conversation));
  if (phase === 'stop') {
    for (const { recorder } of visited)
      await recorder.stop(source, textOf(input[protocol.replyField]), tasksOf(input));
    return {};
  }
  if (phase === 'ask' || phase === 'subagent') {
    const { command } = isObject(input.tool_input) ? input.tool_input : {};
    for (const { recorder, conversations } of visited) {
      if (phase === 'ask') recorder.asking(conversation, textOf(command));
      else conversations.trace(conversation, [subagent], conversations.runOf(source));
    }
    return {};
  }
  const here = await folderOfAgent(host, conversation, cwd);
  if (phase === 'prompt') {
    if (!here) return {};
    const { recorder, storage } = here.workspace;
    const text = textOf(input.prompt);
    const woken = input.source === 'system' || text.trimStart().startsWith('<task-notification>');
    const task = /<task-id>([^<]*)/.exec(text)?.[1];
    const notices = await (woken
      ? recorder.wake(here.tracked, source, task)
      : recorder.prompt(here.tracked, source, text));
    for (const other of visited.filter((workspace) => workspace !== here.workspace)) {
      const { root } = other.storage.config;
      for (const notice of other.notices.take(conversation)) notices.push(`In ${root}: ${notice}`);
      if (woken)
        other.conversations.trace(
          conversation,
          [turn],
          other.conversations.runOf({ ...source, subagent: task }),
        );
      else await other.recorder.stop(source);
    }
    const { context, warning = storage.quotaWarning } = troubleIn(here);
    return { warning, context: [...notices, ...(context ? [context] : [])].join('\n') };
  }

  const calls = await callsOf(host, protocol, input, here);
  if (phase === 'before') {
    // Codex turns a shell call of `apply_patch` into a call of that tool, and never ends the shell call.
    const wrapper = textOf(input.parent_tool_use_id);
    if (here && wrapper && input.tool_name === protocol.patcher)
      await here.workspace.recorder.cancelTool(here.tracked, conversation, `${digest(wrapper)}//0`);
    for (const { workspace, tracked, tool } of calls) {
      const busy = await workspace.recorder.beforeTool(tracked, source, tool, signal);
      if (busy)
        return { denial: `${busy}. Nothing was run. Try again later, or ask the user to stop that run.` };
    }
  } else {
    const { duration_ms: duration } = input;
    const notBefore = typeof duration === 'number' ? started - duration - HOOK_DELAY_MS : undefined;
    for (const { workspace, tracked, tool } of new Map(calls.map((call) => [call.tracked, call])).values()) {
      const { recorder } = workspace;
      const editOf = (path: string) => {
        // A tool that failed may have done any part of what it was asked to.
        if (failureOf(input)) return undefined;
        const { apply } = calls.find((call) => call.tracked === tracked && pathOf(call) === path) ?? {};
        return apply ? { apply } : editOfCall(input.tool_input, input.tool_response);
      };
      for (const key of startsOf(tool.key, recorder.tools.openKeys(conversation))) {
        if ('path' in tool && wroteNothing(input)) await recorder.cancelTool(tracked, conversation, key);
        else await recorder.afterTool(tracked, conversation, key, { editOf, notBefore });
      }
    }
  }
  return calls[0] ? troubleIn(calls[0]) : {};
}

/**
 * The open tools that an end belongs to. A key is `call/input/part`. The user may have amended the input before
 * allowing the call, and a file that was a link at the start, and so had two parts, may no longer be one.
 */
function startsOf(key: string, open: readonly string[]): string[] {
  const [call, given] = key.split('/');
  const alike = open.filter((each) => each.startsWith(`${call}/`));
  const inputs = alike.map((each) => each.split('/')[1]);
  const input = inputs.includes(given) ? given : inputs.at(-1);
  return alike.filter((_, at) => inputs[at] === input);
}

/** What Claude Code still has running when its turn ends. A command, such as a server, may never end. */
function tasksOf({ background_tasks: listed }: Input): Tasks {
  const tasks = (Array.isArray(listed) ? listed : []).filter(isObject);
  const ids = tasks.map(({ id }) => id).filter(isId);
  return { ids, working: tasks.some(({ type }) => type === 'subagent' || type === 'workflow') };
}

const failureOf = ({ error, tool_response: response }: Input) =>
  error ?? (isObject(response) ? response.error : undefined);

/** Whether an edit failed without writing, as when the user changed the file during its permission prompt. */
const wroteNothing = (input: Input) =>
  /modified|not found|could not find|occurrence|matches/i.test(JSON.stringify(failureOf(input) ?? ''));

function troubleIn({ tracked }: Located): HookReply {
  const cause = tracked.trouble ?? tracked.storage.saveError;
  return cause ? notRecording(cause) : {};
}

/** The tool that an event is about, with each folder that it can change files in. */
async function callsOf(
  host: Host,
  protocol: HookProtocol,
  input: Input,
  here: Located | undefined,
): Promise<(Located & { tool: Tool; apply?: PatchedFile['apply'] })[]> {
  const name = textOf(input.tool_name);
  const given = isObject(input.tool_input) ? input.tool_input : {};
  // Gemini's calls have no id, so two on one file differ only in their input.
  const id = textOf(input.tool_use_id);
  const keyOf = (target: string, part = 0) =>
    `${digest(id || JSON.stringify([name, target]))}/${id ? '' : digest(JSON.stringify(given))}/${part}`;
  if (protocol.shells.includes(name)) {
    const command = textOf(given.command);
    return here
      ? [{ ...here, tool: { key: keyOf(command), name, command, cwd: resolved(textOf(input.cwd)) } }]
      : [];
  }
  const field = Object.hasOwn(protocol.editors, name) ? protocol.editors[name]! : '';
  const named: PatchedFile[] =
    name === protocol.patcher ? filesOfPatch(textOf(given.command)) : [{ path: textOf(given[field]) }];
  const calls = [];
  for (const [at, { path: each, apply }] of named.entries()) {
    if (!each || each.includes('\0')) continue;
    const file = resolve(textOf(input.cwd), each.toWellFormed());
    for (const { path, part, ...found } of await placesOf(host, file))
      calls.push({ ...found, apply, tool: { key: keyOf(file, 2 * at + part), name, path } });
  }
  return calls;
}
