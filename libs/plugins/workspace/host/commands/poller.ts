/** Polls the server for a workspace's remote commands, and executes them one at a time. */
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { isRefusal, refuse, type Refusal } from 'turnback/engine';
import { FilesError } from 'turnback/files';
import { GitError } from 'turnback/files/git';
import { errorCode, errorText } from 'turnback/local/failure';
import { pause } from 'turnback/protocol/retry';
import { notTrusted, type Card, type HostCommand } from '../../kind/index.js';
import { logFault, now } from '../storage/common.js';
import { cardIn, idOf } from '../storage/outbox-item.js';
import type { WorkspaceStorage } from '../storage/storage.js';
import type { Outcome } from './handler.js';

const RETRY_MS = 500;
const REFUSED_RETRY_MS = 10_000;
const RENEW_CLAIM_MS = 3_000;

type Work = () => Promise<Outcome>;

const refusalFor = (command: HostCommand) => (error: unknown) => {
  if (error instanceof GitError || error instanceof FilesError)
    return refuse(errorCode(error) === 'full' ? 'too_large' : 'conflict', error.message);
  logFault(`${command.type} failed`, error);
  const code = errorCode(error) === 'unavailable' ? 'unavailable' : 'internal';
  return refuse(code, `The host failed: ${errorText(error)}`);
};

export class CommandPoller {
  readonly #queue = pLimit(1);
  /** The ids of the latest commands that this host has started, to detect duplicates. */
  readonly #answered = new LRUCache<string, true>({ max: 1000 });
  #polling = new AbortController();
  #closed = false;

  /** `first` runs before any command. */
  constructor(
    private readonly storage: WorkspaceStorage,
    first: () => Promise<void>,
    private readonly handle: (command: HostCommand) => Promise<Outcome> | Refusal,
  ) {
    for (const item of storage.outbox.items) if ('errand' in item) this.#answered.set(item.errand.id, true);
    this.#queue(first).catch(() => {});
    void this.#poll();
  }

  /** Polls again at once, skipping any backoff. */
  wake(): void {
    this.#polling.abort();
  }

  /** Resolves once every command claimed so far is done. */
  idle(): Promise<void> {
    return this.#queue(() => {});
  }

  /**
   * Executes a command that came from this machine and not from the mailbox, in its turn. Its result is
   * recorded like any other's, and has reached the server unless that went away meanwhile.
   * Gives null, having done nothing, if the server can't be asked.
   *
   * `begin` starts the part of the work that needn't wait for the server, and returns what replaces the handler.
   */
  execute(
    command: Omit<HostCommand, 'actor'>,
    begin?: () => Work,
  ): Promise<Card | Refusal | undefined | null> {
    const { api, outbox, uploads } = this.storage;
    const run = async () => {
      const work = begin?.();
      const me = await outbox
        .check()
        .then(() => api.me())
        .catch(() => undefined);
      if (!me) return null;
      const outcome = await this.#carryOut(
        { ...command, actor: me.user, began: now() },
        Promise.resolve(),
        work,
      );
      const queued = outbox.items.find((item) => idOf(item) === command.id);
      await outbox.flush().catch(() => {});
      if (outcome) return isRefusal(outcome) ? outcome : outcome.card;
      return queued ? cardIn(queued) : api.card(command.id);
    };
    return this.#queue(() => uploads.pauseFor(run));
  }

  close(): Promise<void> {
    this.#closed = true;
    this.wake();
    return this.idle();
  }

  async #poll(): Promise<void> {
    const { api, outbox } = this.storage;
    // A long poll may not return for a while, so after an outage check the log first.
    let wasOffline = true;
    while (!this.#closed) {
      const { signal } = (this.#polling = new AbortController());
      try {
        if (wasOffline) await outbox.check();
        wasOffline = false;
        const { errands: commands, ...head } = await api.poll(signal);
        // Not awaited: it queues behind the outbox's current send, which could outlast the deadline to claim.
        const checked = outbox.check(head);
        checked.catch(() => {});
        for (const command of commands)
          if (!this.#closed && (await this.#claim(command)).claimed) this.#take(command, checked);
      } catch (error) {
        wasOffline ||= !signal.aborted;
        await pause(errorCode(error) === 'unavailable' ? RETRY_MS : REFUSED_RETRY_MS, signal);
      }
    }
  }

  #claim({ ticket }: HostCommand): Promise<{ claimed: boolean }> {
    return this.storage.api.request('POST', 'mailbox/claim', { ticket });
  }

  #take(command: HostCommand, checked: Promise<void>): void {
    const renewal = setInterval(() => void this.#claim(command).catch(() => {}), RENEW_CLAIM_MS);
    void this.#queue(() => this.#answer({ ...command, began: now() }, checked))
      .catch((error: unknown) => logFault(`${command.type} was not answered`, error))
      .finally(() => clearInterval(renewal));
  }

  async #answer(command: HostCommand, checked: Promise<void>): Promise<void> {
    const { api, outbox } = this.storage;
    const outcome = await this.#carryOut(command, checked);
    if (outcome && (command.dryRun || isRefusal(outcome))) await api.answer(command, outcome);
    else await outbox.flush();
  }

  /** Executes a command, and durably queues its result, unless that is a refusal or a dry run's. */
  async #carryOut(command: HostCommand, checked: Promise<void>, work?: Work): Promise<Outcome> {
    const { storage } = this;
    const outcome = await checked.then(() => this.#execute(command, work)).catch(refusalFor(command));
    // A command's card has the command's id.
    if (outcome && !isRefusal(outcome) && outcome.card) outcome.card = { ...outcome.card, id: command.id };
    if (outcome && (command.dryRun || isRefusal(outcome))) return outcome;
    if (outcome) storage.outbox.add({ errand: command, findings: outcome });
    storage.commit();
    return outcome;
  }

  async #execute(command: HostCommand, work?: Work): Promise<Outcome> {
    const { api, outbox, config } = this.storage;
    const untrusted = notTrusted({ user: (await api.me()).user, allowed: config.allowed }, command.actor);
    if (untrusted) return untrusted;
    await outbox.flush();
    // The client retried while the first copy was being executed.
    if (this.#answered.has(command.id) && (await api.card(command.id))) return {};
    if (!command.dryRun) this.#answered.set(command.id, true);
    return work ? work() : this.handle(command);
  }
}
