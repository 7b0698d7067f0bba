import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import type { Log } from '#log';

/**
 * One node's right to run a durable subscription. It is a row with a deadline and not a lock, so it
 * holds no connection, works through a pooler, and outlives a crashed node by `ms` at most.
 */
export class Lease {
  private readonly holder = randomUUID();
  private sureUntil = -Infinity;

  constructor(
    private readonly log: Log,
    private readonly name: string,
    readonly ms: number,
  ) {}

  /** True only while no other node can have taken it. */
  get held(): boolean {
    return performance.now() < this.sureUntil;
  }

  /** Makes the subscription, at this position, unless it exists. */
  async register(position: string | null): Promise<void> {
    await this.log.db
      .insertInto('turnback.subscriptions')
      .values({ name: this.name, position })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  /** Takes the lease if it is free or already this node's, and gives the stored position. */
  take(): Promise<{ position: string | null } | undefined> {
    return this.extend(sql`holder is null or holder = ${this.holder} or held_until < clock_timestamp()`);
  }

  /** Extends the lease, and stores a position if given one, unless another node has taken over. */
  async keep(position?: string): Promise<void> {
    await this.extend(sql`holder = ${this.holder}`, position);
  }

  async release(): Promise<void> {
    this.sureUntil = -Infinity;
    await this.log.db
      .updateTable('turnback.subscriptions')
      .set({ holder: null, held_until: null })
      .where('name', '=', this.name)
      .where('holder', '=', this.holder)
      .execute();
  }

  private async extend(allowed: ReturnType<typeof sql>, position: string | null = null) {
    const asked = performance.now();
    const { rows } = await sql<{ position: string | null }>`
      update turnback.subscriptions
      set holder = ${this.holder}, position = coalesce(${position}, position),
        held_until = clock_timestamp() + ${this.ms} * interval '1 millisecond'
      where name = ${this.name} and (${allowed}) returning position`.execute(this.log.db);
    this.sureUntil = rows.length ? asked + this.ms : -Infinity;
    return rows[0];
  }
}
