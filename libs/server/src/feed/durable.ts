/**
 * A durable subscription: each event goes to a handler at least once, in each stream's order.
 *
 * Every node may start it; the one with the lease runs it. The position is stored only after the
 * handler has finished with the events before it, so a crash repeats events and never skips one.
 */
import { sql } from 'kysely';
import type { Logger } from 'pino';
import type { Event } from '#engine';
import type { Log } from '#log';
import { RowLease } from '#log/lease';
import { backoffMs } from '#protocol/retry';
import { logFault, type Scheduler } from '../scheduler.js';
import { FeedPositions, OTHER_KINDS, type Positions } from './positions.js';
import type { FeedReader } from './feed-reader.js';

const LEASES = { table: 'turnback.subscriptions', holder: 'holder', deadline: 'held_until' };
const BACKOFF = { firstMs: 100, maxMs: 30_000 };
/** How often a node without the lease tries to take it. */
const STANDBY_MS = 1000;
/** About how much of a slow handler's work a crash repeats. */
const SAVE_EVERY_MS = 1000;

interface Definition {
  readonly name: string;
  readonly kinds: readonly string[] | undefined;
  readonly leaseMs: number;
  readonly handle: (event: Event) => unknown;
}

export class DurableSubscription {
  private readonly lease: RowLease<{ positions: Positions }>;
  private failures = 0;

  constructor(
    private readonly definition: Definition,
    private readonly log: Log,
    private readonly logger: Logger,
  ) {
    this.lease = new RowLease(log.db, { ...LEASES, ms: definition.leaseMs }, { name: definition.name });
  }

  /** Creates the subscription's row unless it exists. Kinds that are new to it start at `cursor`. */
  async register(cursor: string): Promise<void> {
    const { name, kinds = [OTHER_KINDS] } = this.definition;
    const positions = Object.fromEntries(kinds.map((kind) => [kind, cursor]));
    await sql`
      insert into turnback.subscriptions as old (name, positions)
      values (${name}, ${JSON.stringify(positions)}::jsonb)
      on conflict (name) do update set positions = excluded.positions || old.positions
      where old.positions -> ${OTHER_KINDS}::text is null`.execute(this.log.db);
  }

  /** Runs until `reader` is stopped. Then it finishes the current event, stores the position, and releases the lease. */
  async run(reader: FeedReader, scheduler: Scheduler): Promise<void> {
    const { lease, logger } = this;
    const { name, kinds, leaseMs } = this.definition;
    const renew = () => lease.held && lease.renew();
    await scheduler.during(`Keeping the subscription ${name}`, leaseMs / 4, renew, async () => {
      while (!reader.stopped) {
        try {
          const row = await lease.take();
          if (row) await this.deliver(reader, new FeedPositions(row.positions, kinds));
          else await reader.pause(STANDBY_MS);
        } catch (error) {
          logFault(logger, `The subscription ${name} failed, and will try again`, Object(error));
          await reader.pause(backoffMs(BACKOFF, this.failures++));
        }
      }
    });
    await lease
      .release()
      .catch((error) => logFault(logger, `The subscription ${name} was not released`, error));
  }

  /** Returns when it is stopped or has lost the lease. */
  private async deliver(reader: FeedReader, positions: FeedPositions): Promise<void> {
    const { lease } = this;
    let position = positions.earliest;
    let saved = { position, at: performance.now() };
    const save = async () => {
      if (position !== saved.position)
        await lease.renew({
          positions: sql`positions || ${JSON.stringify(positions.movedTo(position))}::jsonb`,
        });
      saved = { position, at: performance.now() };
    };
    while (lease.held && !reader.stopped) {
      const page = await reader.next(position);
      try {
        for (const entry of page) {
          if (!lease.held || reader.stopped) break;
          if (positions.isDue(entry)) await this.definition.handle(entry.event);
          [position, this.failures] = [entry.cursor, 0];
          if (performance.now() - saved.at > SAVE_EVERY_MS) await save();
        }
      } finally {
        await save();
      }
    }
  }
}
