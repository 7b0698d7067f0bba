/** One turn of an agent that the host started: from a prompt, or from when it goes on by itself, until it stops. */
import { setTimeout as sleep } from 'node:timers/promises';
import type * as acp from '@agentclientprotocol/sdk';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import type { RunSource } from '../recording/conversations.js';
import type { AgentConnection } from './connection.js';
import { CANCELLED, type AgentListener } from './inbox.js';
import { allows } from './permissions.js';
import type { AgentParts } from './prepare.js';
import { Reply } from './reply.js';
import { Tools } from './tools.js';

/** The protocol has no end for an unprompted turn, so it is over after a silence. A model is slow after a tool. */
const QUIET_MS = { afterWords: 2_000, afterTools: 15_000 };
const CHECK_MS = 50;

const CUT_SHORT: Partial<Record<acp.StopReason, string>> = {
  max_tokens: 'The agent reached its limit of tokens.',
  max_turn_requests: 'The agent reached its limit of requests for one turn.',
  refusal: 'The agent refused to go on.',
};

export class Turn implements AgentListener {
  readonly #reply: Reply;
  readonly #tools: Tools;
  readonly #over = new AbortController();
  #quietFrom = 0;
  #patience = QUIET_MS.afterWords;

  constructor(
    private readonly parts: AgentParts,
    private readonly tracked: TrackedFolder,
    private readonly source: RunSource,
    run: string,
  ) {
    const header = () => ({ ...parts.conversations.cardHeader(source.conversation), run });
    this.#reply = new Reply(parts.storage, header);
    this.#tools = new Tools(parts, tracked, source, run);
  }

  /** Whether it left something running that will wake the agent when it ends. */
  get leftTask(): boolean {
    return this.#tools.leftTask;
  }

  /** Prompts the agent and records what it does. Resolves to a warning if it stopped short. `signal` cancels. */
  take(agent: AgentConnection, prompt: acp.ContentBlock[], signal: AbortSignal): Promise<string | undefined> {
    return this.#record(agent, signal, async () => CUT_SHORT[await agent.prompt(prompt)]);
  }

  /** Records a turn that the agent has started itself. */
  follow(agent: AgentConnection, signal: AbortSignal): Promise<void> {
    return this.#record(agent, signal, async () => {
      this.#quietFrom = performance.now();
      // After a cancel, it may still report the end of a tool.
      const patience = () =>
        signal.aborted ? Math.min(this.#patience, QUIET_MS.afterWords) : this.#patience;
      const isBusy = () => this.#patience > 0 && !signal.aborted && this.#tools.areOpen;
      while (isBusy() || performance.now() - this.#quietFrom < patience()) await sleep(CHECK_MS);
    });
  }

  async #record<T>(agent: AgentConnection, signal: AbortSignal, untilOver: () => Promise<T>): Promise<T> {
    const cancel = () => {
      agent.cancel();
      this.#over.abort();
    };
    signal.addEventListener('abort', cancel);
    agent.inbox.listen(this);
    try {
      return await untilOver();
    } finally {
      // Notifications sent just before the response may still be queued in the SDK.
      await new Promise(setImmediate);
      agent.inbox.listen(undefined);
      signal.removeEventListener('abort', cancel);
      this.#over.abort();
      this.#tools.finish();
      this.#reply.finish();
    }
  }

  update(update: acp.SessionUpdate, notBefore: number): void {
    this.#quietFrom = performance.now();
    if (update.sessionUpdate === 'tool_call') this.#patience = QUIET_MS.afterTools;
    // Claude Code's adapter does mark the end: it says what the turn cost, and where it came from.
    if (update.sessionUpdate === 'usage_update' && update.cost && update._meta?.['_claude/origin'])
      this.#patience = 0;
    if (update.sessionUpdate === 'agent_message_chunk' && update.content.type === 'text')
      this.#reply.add(update.content.text);
    if (update.sessionUpdate === 'tool_call') this.#reply.finish();
    if (update.sessionUpdate === 'tool_call' || update.sessionUpdate === 'tool_call_update')
      this.#tools.notice(update, notBefore);
  }

  async ask({ toolCall, options }: acp.RequestPermissionRequest): Promise<acp.RequestPermissionResponse> {
    const { signal } = this.#over;
    await new Promise(setImmediate);
    this.#reply.finish();
    const call = this.#tools.asking(toolCall);
    const chosen = await this.parts.permissions.ask(
      this.source.conversation,
      this.tracked.folder,
      call,
      options,
      signal,
    );
    if (!chosen || (allows(chosen) && !(await this.#tools.allow(call.toolCallId, signal)))) return CANCELLED;
    return signal.aborted ? CANCELLED : { outcome: { outcome: 'selected', optionId: chosen.id } };
  }
}
