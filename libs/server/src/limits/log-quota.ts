import { Inject, Injectable, type BeforeApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { sql } from 'kysely';
import { refuse, type JsonObject, type Refusal } from '#engine';
import { Log } from '#log';
import { Scheduler, logFault } from '../scheduler.js';
import type { QueuedCommand } from '../dispatch/queued-command.js';
import type { Step } from '../dispatch/commit-batch.js';
import { OPTIONS, type Options } from '../options.js';

const QUOTA = 100 * 1024 ** 3;
/** What the stored answer of a command without events counts for. */
const ANSWER_BYTES = 100;
const SAVE_EVERY_MS = 1000;

/**
 * Caps how much of the log one user may write. A node counts what it commits, and adds that to the
 * shared totals once a second, so a commit pays nothing and a user can overshoot by a second's writing.
 */
@Injectable()
export class LogQuota implements OnModuleInit, BeforeApplicationShutdown {
  private readonly quota: number;
  private readonly unsaved = new Map<string, number>();
  /** The users who are over it. */
  private readonly overQuota = new Set<string>();

  constructor(
    private readonly log: Log,
    scheduler: Scheduler,
    @Inject(OPTIONS) private readonly options: Options,
  ) {
    this.quota = options.logQuota ?? QUOTA;
    scheduler.every('Counting written bytes', SAVE_EVERY_MS, () => this.save());
  }

  async onModuleInit(): Promise<void> {
    const { rows } = await sql<{ name: string }>`
      select name from turnback.written join turnback.names on id = actor where bytes > ${this.quota}`.execute(
      this.log.db,
    );
    for (const { name } of rows) this.overQuota.add(name);
  }

  async beforeApplicationShutdown(): Promise<void> {
    await this.save().catch((error) => logFault(this.options.logger, 'Counting written bytes failed', error));
  }

  /** Counts a commit's events against their senders. */
  charge(steps: readonly Step[]): void {
    for (const { queued, made } of steps) {
      const { actor, privileged } = queued.sender;
      if (privileged || !(made.length || queued.checked.key)) continue;
      let bytes = made.length ? Buffer.byteLength(queued.checked.request) : ANSWER_BYTES;
      for (const { json } of made) bytes += Buffer.byteLength(json);
      this.unsaved.set(actor, (this.unsaved.get(actor) ?? 0) + bytes);
    }
  }

  /** The refusal that a command gets if it would make events, when its sender is over the quota. */
  refusalFor({
    sender: { actor, privileged },
    checked: { command },
    fromRelay,
  }: QueuedCommand): Refusal | undefined {
    if (!this.overQuota.size || privileged || !this.overQuota.has(actor)) return undefined;
    // What a relay has carried out must be recorded, and access can always be taken away.
    if (fromRelay || (command.type === 'member.set' && (command.args as JsonObject).role === null))
      return undefined;
    return refuse(
      'too_large',
      `This user has filled their quota of the log (${this.quota} bytes); the operator can raise TURNBACK_LOG_QUOTA`,
    );
  }

  /** Never retried: after an unknown outcome, counting too little is better than counting twice. */
  private async save(): Promise<void> {
    if (!this.unsaved.size) return;
    const actors = [...this.unsaved.keys()];
    const amounts = [...this.unsaved.values()];
    this.unsaved.clear();
    // In id order, so that two nodes can't deadlock.
    const { rows } = await sql<{ name: string; full: boolean }>`
      insert into turnback.written as w select id, bytes
      from unnest(${actors}::text[], ${amounts}::bigint[]) as sent (name, bytes) join turnback.names using (name) order by 1
      on conflict (actor) do update set bytes = w.bytes + excluded.bytes
      returning (select name from turnback.names where id = actor), bytes > ${this.quota} as full`.execute(
      this.log.db,
    );
    for (const { name, full } of rows) if (full) this.overQuota.add(name);
  }
}
