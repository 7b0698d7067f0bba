import { randomUUID } from 'node:crypto';
import { sql, type Kysely } from 'kysely';
import { Subject } from 'rxjs';
import type { Role } from '#engine';
import type { Cursor } from '#protocol';
import { Batcher } from './batcher.js';
import { envelopeFields, type Row } from './chain.js';
import type { Names } from './names.js';
import type { Tables } from './tables.js';

/** One stream's share of a commit. */
export interface Append {
  readonly stream: string;
  /** The head that the events were decided on. */
  readonly from: Cursor;
  readonly rows: readonly Row[];
  /** The rows' size, roughly. */
  readonly bytes: number;
  /** When the kind's timer is next due. */
  readonly wakeAt: string | null;
  /** The roles that the events change; `null` removes a member. */
  readonly members?: Readonly<Record<string, Role | null>>;
  /** The blobs that the events declare. */
  readonly blobs?: readonly string[];
}

const BATCH_BYTES = 8 * 1024 * 1024;
const UNIQUE_VIOLATION = '23505';
const [FIELD, RECORD] = ['\x1f', '\x1e'];

/** Writes the events of many streams in one statement, and so with one flush to disk. */
export class GroupCommit {
  /** Each commit: how many events it wrote, and how long it took. */
  readonly committed = new Subject<{ events: number; ms: number }>();
  private readonly node = randomUUID();
  private readonly batcher = new Batcher(
    (batch: Append[]) => this.commit(batch),
    ({ bytes }) => bytes / BATCH_BYTES,
  );

  constructor(
    private readonly db: Kysely<Tables>,
    private readonly names: Names,
  ) {}

  /**
   * Resolves to true once the events are durable. False means that nothing was written: the head
   * has moved, another node has claimed it, a blob is gone, or a command id is already in the log.
   * After a rejection the outcome is unknown.
   */
  append(append: Append): Promise<boolean> {
    return this.batcher.add(append);
  }

  /** Reserves a stream's next commit for this node, briefly, unless another node has. */
  async claim(stream: string): Promise<boolean> {
    const { numUpdatedRows } = await this.db
      .updateTable('turnback.streams')
      .set({ claim: this.node, claim_until: sql`clock_timestamp() + interval '500 ms'` })
      .where('stream', '=', stream)
      .where(sql<boolean>`(claim is null or claim = ${this.node} or claim_until < clock_timestamp())`)
      .executeTakeFirstOrThrow();
    return numUpdatedRows > 0n;
  }

  /** Gives up a claim that no commit has used. */
  async release(stream: string): Promise<void> {
    await this.db
      .updateTable('turnback.streams')
      .set({ claim: null, claim_until: null })
      .where('stream', '=', stream)
      .where('claim', '=', this.node)
      .execute();
  }

  private async commit(batch: Append[]): Promise<boolean[]> {
    if (!this.names.allSaved) await this.names.save();
    const losers = new Set<string>();
    const started = performance.now();
    for (let rest = batch; rest.length; rest = rest.filter(({ stream }) => !losers.has(stream))) {
      try {
        for (const stream of await this.send(rest)) losers.add(stream);
        break;
      } catch (error) {
        // A resent command fails the whole statement. Its stream steps aside and the rest go again.
        const resent = (error as { code?: string }).code === UNIQUE_VIOLATION ? await this.resent(rest) : [];
        if (!resent.length) throw error;
        for (const stream of resent) losers.add(stream);
      }
    }
    const events = batch.reduce((sum, { stream, rows }) => sum + (losers.has(stream) ? 0 : rows.length), 0);
    this.committed.next({ events, ms: performance.now() - started });
    return batch.map(({ stream }) => !losers.has(stream));
  }

  private async send(batch: Append[]): Promise<string[]> {
    const heads: string[] = [];
    const events: string[] = [];
    for (const { stream, from, rows, wakeAt, members, blobs } of batch.toSorted((a, b) =>
      a.stream < b.stream ? -1 : 1,
    )) {
      const { seq, hash } = rows.at(-1)!;
      heads.push(
        [stream, from.seq, from.hash, seq, hash, wakeAt, members && JSON.stringify(members), blobs].join(
          FIELD,
        ),
      );
      for (const row of rows) {
        events.push([...envelopeFields(row), row.hash, row.salt, row.body, row.request].join(FIELD));
      }
    }
    const { rows } = await sql<{ losers: string[] }>`
      select turnback.append(${heads.join(RECORD)}, ${events.join(RECORD)}, ${this.node}) as losers`.execute(
      this.db,
    );
    return rows[0]!.losers;
  }

  /** The streams whose log already holds one of the batch's command ids. */
  private async resent(batch: Append[]): Promise<string[]> {
    const firsts = batch.flatMap(({ rows }) => rows.filter(({ part }) => part === 0));
    const { rows } = await sql<{ stream: string }>`
      select distinct stream
      from unnest(${firsts.map((row) => row.stream)}::text[], ${firsts.map((row) => row.command)}::text[])
        as sent (stream, command)
      where (select true from turnback.events e
             where e.stream = sent.stream and e.command = sent.command and part = 0)`.execute(this.db);
    return rows.map(({ stream }) => stream);
  }
}
