/** One turn of an agent that the host started: from a prompt until the agent stops. */
import type * as acp from '@agentclientprotocol/sdk';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import type { RunSource } from '../recording/conversations.js';
import type { AgentConnection, AgentListener } from './connection.js';
import { allows } from './permissions.js';
import type { AgentParts } from './prepare.js';
import { Reply } from './reply.js';
import { Tools } from './tools.js';

const CANCELLED: acp.RequestPermissionResponse = { outcome: { outcome: 'cancelled' } };

const CUT_SHORT: Partial<Record<acp.StopReason, string>> = {
  max_tokens: 'The agent reached its limit of tokens.',
  max_turn_requests: 'The agent reached its limit of requests for one turn.',
  refusal: 'The agent refused to go on.',
};

export class Turn implements AgentListener {
  readonly #reply: Reply;
  readonly #tools: Tools;
  readonly #over = new AbortController();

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

  /** Prompts the agent and records what it does. Resolves to a warning if it stopped short. `signal` cancels. */
  async take(
    agent: AgentConnection,
    prompt: acp.ContentBlock[],
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const cancel = () => {
      agent.cancel();
      this.#over.abort();
    };
    signal.addEventListener('abort', cancel);
    agent.listener = this;
    try {
      return CUT_SHORT[await agent.prompt(prompt)];
    } finally {
      // Notifications sent just before the response may still be queued in the SDK.
      await new Promise(setImmediate);
      agent.listener = undefined;
      signal.removeEventListener('abort', cancel);
      this.#over.abort();
      this.#tools.finish();
      this.#reply.finish();
    }
  }

  update(update: acp.SessionUpdate): void {
    if (update.sessionUpdate === 'agent_message_chunk' && update.content.type === 'text')
      this.#reply.add(update.content.text);
    if (update.sessionUpdate === 'tool_call') this.#reply.finish();
    if (update.sessionUpdate === 'tool_call' || update.sessionUpdate === 'tool_call_update')
      this.#tools.notice(update);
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
