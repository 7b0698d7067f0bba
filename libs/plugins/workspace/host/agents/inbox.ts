/**
 * What an agent sends: updates and permission requests. They go to the turn that is under way. An agent may also start
 * a turn of its own, as Claude Code does when a background command ends. Those messages are kept until one listens.
 */
import type * as acp from '@agentclientprotocol/sdk';

export const CANCELLED: acp.RequestPermissionResponse = { outcome: { outcome: 'cancelled' } };

const TICK_MS = 100;
/** How long an agent may take to pass an update on. */
const RELAY_MS = 250;

export interface AgentListener {
  /** What the update announces did not begin before `notBefore`, in milliseconds. */
  update(update: acp.SessionUpdate, notBefore: number): void;
  ask(request: acp.RequestPermissionRequest): Promise<acp.RequestPermissionResponse>;
}

export class Inbox {
  /** Called when the agent starts a turn of its own. Until it is set, as while a session loads, there are none. */
  onOwnTurn: (() => void) | undefined;
  /** After a cancel, words are the last of the old turn and not the first of a new one. */
  cancelled = false;
  #listener: AgentListener | undefined;
  readonly #kept: ((listener: AgentListener) => void)[] = [];
  /** The last two ticks. The agent's output was read between them, however busy this process was. */
  #ticks = [Date.now(), Date.now()] as const;
  readonly #timer = setInterval(() => (this.#ticks = [this.#ticks[1], Date.now()]), TICK_MS).unref();

  get hasOwnTurn(): boolean {
    return this.#kept.length > 0;
  }

  /** Sets the listener, which first gets what was kept. */
  listen(listener: AgentListener | undefined): void {
    this.#listener = listener;
    if (listener) for (const deliver of this.#kept.splice(0)) deliver(listener);
  }

  update(update: acp.SessionUpdate): void {
    const notBefore = this.#ticks[0] - RELAY_MS;
    const { sessionUpdate: type } = update;
    const startsTurn = type === 'tool_call' || (type === 'agent_message_chunk' && !this.cancelled);
    this.#receive((listener) => listener.update(update, notBefore), startsTurn);
  }

  ask(request: acp.RequestPermissionRequest): Promise<acp.RequestPermissionResponse> {
    return new Promise((resolve) => {
      if (!this.#receive((listener) => resolve(listener.ask(request)), true)) resolve(CANCELLED);
    });
  }

  close(): void {
    clearInterval(this.#timer);
  }

  /** Says whether the message was delivered or kept. */
  #receive(deliver: (listener: AgentListener) => void, startsTurn: boolean): boolean {
    if (this.#listener) deliver(this.#listener);
    else if (this.onOwnTurn && (startsTurn || this.hasOwnTurn)) {
      this.#kept.push(deliver);
      this.onOwnTurn();
    } else return false;
    return true;
  }
}
