/**
 * Where a command waits for its worker. The mailbox is a table, so the sender and the worker may be on
 * different nodes.
 *
 *     post ─▶ waiting ─(claim)─▶ claimed ─(answer)─▶ answered
 *
 * Listing a command doesn't claim it. A worker that was frozen or cut off finds, when it wakes, that the
 * claim fails, so nothing that was refused as offline is ever carried out later. The worker renews its
 * claim while it works.
 */
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { Inject, Injectable } from '@nestjs/common';
import { sql } from 'kysely';
import { refuse, type Refusal } from '#engine';
import { Log } from '#log';
import { RowLease, fromNow } from '#log/lease';
import type { RemoteCommand } from '#protocol/remote';
import { Scheduler } from '../scheduler.js';
import type { Sender } from '../dispatch/queued-command.js';
import { OPTIONS, type Options } from '../options.js';

const UNCLAIMED_MS = 3_000;
/** A worker that is connected, but on a busy machine, gets longer. */
const SEEN_MS = 8_000;
const CLAIM = { table: 'turnback.mailbox', deadline: 'expires_at', ms: 12_000 };
const LONG_POLL_MS = 25_000;
const OTHER_NODES_MS = 50;

const SILENT = refuse(
  'unavailable',
  'The machine that was doing this stopped answering. If it had begun, it finishes when it is back: send the same command again',
);

@Injectable()
export class Mailbox {
  /** Emits a stream's name when it has a command, and a ticket when that has an answer. */
  private readonly signals = new EventEmitter().setMaxListeners(0);

  constructor(
    private readonly log: Log,
    private readonly scheduler: Scheduler,
    @Inject(OPTIONS) { database, plugins }: Options,
  ) {
    if (!database.embedded && plugins.some(({ remote }) => remote))
      scheduler.every('Polling the mailbox', OTHER_NODES_MS, () => this.poll());
    scheduler.signal.addEventListener('abort', () =>
      this.listened().forEach((name) => this.signals.emit(name)),
    );
  }

  /** Leaves a command for the worker, and waits for its answer. That is `null` if no worker claimed it. */
  async post(
    stream: string,
    sender: Sender,
    request: Omit<RemoteCommand, 'ticket'>,
  ): Promise<object | Refusal | null> {
    const { db } = this.log;
    const ticket = randomUUID();
    const { actor, device, credential } = sender;
    await this.remove.where('stream', '=', stream).where('expires_at', '<', fromNow(-86_400_000)).execute();
    await db
      .insertInto('turnback.mailbox')
      .values({
        ticket,
        stream,
        status: 'waiting',
        errand: JSON.stringify({ ...request, ticket }),
        sender: JSON.stringify({ actor, device, credential }),
        expires_at: fromNow(UNCLAIMED_MS),
      })
      .execute();
    this.signals.emit(stream);

    for (;;) {
      const outcome = await this.watch(ticket, UNCLAIMED_MS / 6, () => this.outcomeOf(ticket));
      if (outcome) return outcome.answer;
    }
  }

  /** The commands that wait for a stream's worker, oldest first. If there are none, it waits a while for one. */
  async waiting(stream: string, isListening: () => boolean): Promise<RemoteCommand[]> {
    const look = async () => {
      if (!isListening()) return [];
      const waiting = this.select.where('stream', '=', stream).where('status', '=', 'waiting');
      const rows = await waiting.where('expires_at', '>', fromNow(0)).orderBy('expires_at').execute();
      for (const { ticket } of rows) {
        await this.update(stream, ticket)
          .set({ expires_at: fromNow(SEEN_MS) })
          .where('status', '=', 'waiting')
          .execute();
      }
      return rows.length ? rows.map(({ errand }) => JSON.parse(errand) as RemoteCommand) : undefined;
    };
    return (await this.watch(stream, LONG_POLL_MS, look)) ?? (this.closing ? undefined : await look()) ?? [];
  }

  /** Ends the worker's wait on this node, so that it looks at the log. */
  wake(stream: string): void {
    this.signals.emit(stream);
  }

  /** Claims a command, or renews the claim. False if it has been withdrawn. */
  async claim(stream: string, ticket: string): Promise<boolean> {
    const claimable = sql<boolean>`(status = 'claimed' or status = 'waiting' and expires_at > clock_timestamp())`;
    return !!(await new RowLease(this.log.db, CLAIM, { stream, ticket }).renew(
      { status: 'claimed' },
      claimable,
    ));
  }

  /** A command that the worker has claimed, and who sent it. */
  async claimed(
    stream: string,
    ticket: string,
  ): Promise<{ command: RemoteCommand; sender: Sender } | undefined> {
    const row = await this.select
      .where('stream', '=', stream)
      .where('ticket', '=', ticket)
      .executeTakeFirst();
    if (!row || row.status === 'waiting') return undefined;
    return { command: JSON.parse(row.errand) as RemoteCommand, sender: JSON.parse(row.sender) as Sender };
  }

  async answer(stream: string, ticket: string, answer: object | Refusal): Promise<void> {
    await this.update(stream, ticket)
      .set({ status: 'answered', answer: JSON.stringify(answer), expires_at: fromNow(CLAIM.ms) })
      .execute();
    this.signals.emit(ticket);
  }

  private async outcomeOf(ticket: string): Promise<{ answer: object | Refusal | null } | undefined> {
    const { status, answer, expired } = await this.select
      .select((eb) => eb('expires_at', '<=', fromNow(0)).as('expired'))
      .where('ticket', '=', ticket)
      .executeTakeFirstOrThrow();
    if (status !== 'answered' && !expired && !this.closing) return undefined;
    if (status === 'claimed') return { answer: SILENT };
    const unchanged = this.remove.where('ticket', '=', ticket).where('status', '=', status);
    if (!(await unchanged.executeTakeFirstOrThrow()).numDeletedRows) return undefined;
    return { answer: answer === null ? null : (JSON.parse(answer) as object) };
  }

  /** Calls `look`, and if that finds nothing, waits for a signal. It listens first, so that none is missed. */
  private async watch<T>(
    name: string,
    ms: number,
    look: () => Promise<T | undefined>,
  ): Promise<T | undefined> {
    const done = new AbortController();
    const timer = setTimeout(() => done.abort(), ms);
    const signalled = once(this.signals, name, { signal: done.signal }).catch(() => {});
    try {
      const found = await look();
      if (!found && !this.closing) await signalled;
      return found;
    } finally {
      clearTimeout(timer);
      done.abort();
    }
  }

  /** Signals what other nodes have written. */
  private async poll(): Promise<void> {
    if (!this.listened().length) return;
    const rows = await this.log.db
      .selectFrom('turnback.mailbox')
      .select(['stream', 'ticket', 'status'])
      .where('status', '!=', 'claimed')
      .where('expires_at', '>', fromNow(0))
      .execute();
    for (const { stream, ticket, status } of rows) this.signals.emit(status === 'waiting' ? stream : ticket);
  }

  private listened(): (string | symbol)[] {
    return this.signals.eventNames().filter((name) => name !== 'error');
  }

  private get closing(): boolean {
    return this.scheduler.signal.aborted;
  }

  private get select() {
    return this.log.db.selectFrom('turnback.mailbox').selectAll();
  }

  private get remove() {
    return this.log.db.deleteFrom('turnback.mailbox');
  }

  private update(stream: string, ticket: string) {
    const row = this.log.db.updateTable('turnback.mailbox').where('ticket', '=', ticket);
    return row.where('stream', '=', stream).where('status', '!=', 'answered');
  }
}
