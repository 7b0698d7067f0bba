/** One agent's process, spoken to over the Agent Client Protocol. */
import { once } from 'node:events';
import { Readable, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import * as acp from '@agentclientprotocol/sdk';
import { errorText, Failure } from 'turnback/local/failure';
import { inheritedEnv, ProcessTree } from '../background/process-tree.js';
import { HOSTED_VARIABLE } from '../hooks/run.js';
import type { AgentSetup } from '../storage/config.js';
import type { WorkspaceStorage } from '../storage/storage.js';
import { Inbox } from './inbox.js';

const STDERR_LINE_CHARACTERS = 600;
/** A loaded session's history may follow the answer. It is over after this much silence. */
const REPLAY_QUIET_MS = 250;

export class AgentConnection {
  readonly inbox = new Inbox();
  /** Resolves to the reason once the agent's process or connection has ended. */
  readonly gone: Promise<string>;
  capabilities: acp.AgentCapabilities = {};
  sessionId = '';
  readonly #agent: acp.ClientContext;
  #lastUpdateAt = 0;

  private constructor(
    { name }: AgentSetup,
    private readonly process: Awaited<ReturnType<typeof ProcessTree.start>>,
  ) {
    const { child } = process;
    let stderr = '';
    child.stderr
      .setEncoding('utf8')
      .on('data', (text: string) => (stderr = (stderr + text).slice(-20 * STDERR_LINE_CHARACTERS)));
    const input = Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>;
    const connection = acp
      .client({ name: 'turnback' })
      .onNotification(acp.methods.client.session.update, ({ params }) => {
        this.#lastUpdateAt = performance.now();
        this.inbox.update(params.update);
      })
      .onRequest(acp.methods.client.session.requestPermission, ({ params }) => this.inbox.ask(params))
      .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), input));
    this.#agent = connection.agent;
    const closed = once(child, 'close').catch(() => {});
    this.gone = Promise.race([once(child, 'exit'), connection.closed])
      .catch(() => {})
      // Wait briefly for the rest of stderr. A descendant can hold the pipe open.
      .then(() => Promise.race([closed, sleep(500, undefined, { ref: false })]))
      .then(() => {
        connection.close();
        this.inbox.close();
        const { exitCode, signalCode } = child;
        const exited = exitCode === null ? 'hung up' : `exited with code ${exitCode}`;
        const how = signalCode ? `was killed by ${signalCode}` : exited;
        const lines = stderr
          .split('\n')
          .filter((line) => line.trim() && !/^\s+at /.test(line) && line.length < STDERR_LINE_CHARACTERS);
        return `${name} ${how}${lines.length ? `: ${lines.slice(-4).join('\n')}` : '.'}`;
      });
  }

  static async start(storage: WorkspaceStorage, setup: AgentSetup, cwd: string): Promise<AgentConnection> {
    const env = { ...inheritedEnv(storage), ...setup.env, PWD: cwd, [HOSTED_VARIABLE]: '1' };
    return new AgentConnection(setup, await ProcessTree.start(storage, { argv: setup.argv, cwd, env }));
  }

  /** Opens a session, the `earlier` one if the agent still has it. Says whether it did. */
  async open(where: acp.NewSessionRequest, earlier?: string): Promise<{ resumed: boolean }> {
    const { initialize, session } = acp.methods.agent;
    const hello = this.#agent.request(initialize, { protocolVersion: acp.PROTOCOL_VERSION });
    const { protocolVersion, agentCapabilities } = await this.#answer(hello);
    if (protocolVersion !== acp.PROTOCOL_VERSION)
      throw new Failure(`The agent speaks version ${protocolVersion} of the Agent Client Protocol, not 1.`);
    this.capabilities = agentCapabilities ?? {};
    const resumed =
      earlier !== undefined && (await this.#resume({ ...where, sessionId: earlier }).catch(() => false));
    this.sessionId = resumed
      ? earlier
      : (await this.#answer(this.#agent.request(session.new, where))).sessionId;
    return { resumed };
  }

  async prompt(prompt: acp.ContentBlock[]): Promise<acp.StopReason> {
    const { sessionId } = this;
    this.inbox.cancelled = false;
    const answer = this.#agent.request(acp.methods.agent.session.prompt, { sessionId, prompt });
    return (await this.#answer(answer)).stopReason;
  }

  cancel(): void {
    this.inbox.cancelled = true;
    this.#agent.notify(acp.methods.agent.session.cancel, { sessionId: this.sessionId }).catch(() => {});
  }

  /** Ends the agent and all that it started. */
  end(): Promise<void> {
    return this.process.tree.end();
  }

  async #resume(request: acp.LoadSessionRequest): Promise<boolean> {
    const { resume, load } = acp.methods.agent.session;
    if (this.capabilities.sessionCapabilities?.resume)
      return this.#agent.request(resume, request).then(() => true);
    if (!this.capabilities.loadSession) return false;
    await this.#agent.request(load, request);
    do await sleep(REPLAY_QUIET_MS);
    while (performance.now() - this.#lastUpdateAt < REPLAY_QUIET_MS);
    return true;
  }

  /** An answer, or a `Failure` with the agent's own error or the way it ended. */
  async #answer<T>(request: Promise<T>): Promise<T> {
    try {
      return await request;
    } catch (error) {
      if (!(error instanceof acp.RequestError)) throw new Failure(await this.gone);
      const { details } = (error.data ?? {}) as { details?: unknown };
      const more = typeof details === 'string' ? `: ${details}` : '';
      throw new Failure(`The agent failed: ${errorText(error)}${more}`);
    }
  }
}
