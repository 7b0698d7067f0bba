import { randomUUID } from 'node:crypto';
import { sql, type Expression, type Kysely, type SqlBool } from 'kysely';
import type { Tables } from './tables.js';

type Columns = Record<string, unknown>;

/** Where leases of one sort are stored. */
export interface LeaseTable {
  readonly table: string;
  /** The `timestamptz` column that says when a lease expires. */
  readonly deadline: string;
  /** The column that names the holder. Without one, the lease belongs to whoever created the row. */
  readonly holder?: string;
  /** How long a lease lasts unless it is renewed. */
  readonly ms: number;
}

/** A time by the database's clock, which all nodes share. */
export const fromNow = (ms: number) => sql<Date>`statement_timestamp() + ${ms} * interval '1 millisecond'`;

/**
 * One node's exclusive right to what a row stands for, until a deadline. Unlike a lock, it holds no
 * connection, works through a pooler, and outlives a crashed node by `ms` at most.
 */
export class RowLease<Row = Columns> {
  private readonly db: Kysely<Record<string, Columns>>;
  private heldUntil = -Infinity;

  /** `key` is the row's primary key, by column. */
  constructor(
    db: Kysely<Tables>,
    private readonly spec: LeaseTable,
    private readonly key: Readonly<Record<string, string>>,
    private readonly holderId: string = randomUUID(),
  ) {
    this.db = db as unknown as typeof this.db;
  }

  /** True only while no other node can have taken it. */
  get held(): boolean {
    return performance.now() < this.heldUntil;
  }

  /** Takes the lease by inserting its row, with these other columns. Gives `undefined` if the row exists. */
  create(columns: Columns = {}): Promise<Row | undefined> {
    const insert = this.db.insertInto(this.spec.table).values({ ...this.key, ...columns, ...this.term() });
    return this.acquire(insert.onConflict((conflict) => conflict.doNothing()).returningAll());
  }

  /** Takes the lease on an existing row, if it is free, expired or already ours. */
  take(): Promise<Row | undefined> {
    const { holder, deadline } = this.spec;
    const available = holder
      ? sql<SqlBool>`(${sql.ref(holder)} is null or ${this.isOurs()} or ${this.isPast(deadline)})`
      : this.isPast(deadline);
    return this.renew({}, available);
  }

  /** Extends the lease and sets these other columns, if `condition` holds: by default, that it is still ours. */
  renew(columns: Columns = {}, condition: Expression<SqlBool> = this.isOurs()): Promise<Row | undefined> {
    const update = this.update({ ...columns, ...this.term() });
    return this.acquire(update.where(condition).returningAll());
  }

  /** Whether the row exists and its deadline has passed. */
  async isExpired(): Promise<boolean> {
    const { table, deadline } = this.spec;
    const row = this.db.selectFrom(table).where((eb) => eb.and(this.key));
    return !!(await row.where(this.isPast(deadline)).select(deadline).executeTakeFirst());
  }

  /** Ends the lease now, and keeps its row. */
  async release(): Promise<void> {
    const { holder, deadline } = this.spec;
    this.heldUntil = -Infinity;
    const ended = holder ? { [holder]: null, [deadline]: null } : { [deadline]: sql`'-infinity'` };
    await this.update(ended).where(this.isOurs()).execute();
  }

  /** Ends the lease by deleting its row. */
  async delete(): Promise<void> {
    this.heldUntil = -Infinity;
    const row = this.db.deleteFrom(this.spec.table).where((eb) => eb.and(this.key));
    await row.where(this.isOurs()).execute();
  }

  private async acquire(query: { executeTakeFirst(): Promise<unknown> }): Promise<Row | undefined> {
    // Counted from before the query, so that it ends no later than the stored deadline.
    const until = performance.now() + this.spec.ms;
    const row = await query.executeTakeFirst();
    this.heldUntil = row ? until : -Infinity;
    return row as Row | undefined;
  }

  private update(columns: Columns) {
    const update = this.db.updateTable(this.spec.table).set(columns);
    return update.where((eb) => eb.and(this.key));
  }

  private term(): Columns {
    const { holder, deadline, ms } = this.spec;
    return { [deadline]: fromNow(ms), ...(holder && { [holder]: this.holderId }) };
  }

  private isOurs(): Expression<SqlBool> {
    const { holder } = this.spec;
    return holder ? sql`${sql.ref(holder)} = ${this.holderId}` : sql`true`;
  }

  private isPast(column: string): Expression<SqlBool> {
    return sql`${sql.ref(column)} <= statement_timestamp()`;
  }
}
