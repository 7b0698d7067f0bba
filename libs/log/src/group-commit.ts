import { randomUUID } from 'node:crypto';
import { CompiledQuery, sql, type Kysely } from 'kysely';
import { Subject } from 'rxjs';
import type { RefusalCode, Role } from '#engine';
import type { Cursor } from '#protocol';
import { envelopeFields, type Row } from './chain.js';
import type { Shards } from './cluster/shards.js';
import { SYSTEM_STREAM, noteSystemHead } from './cluster/system-head.js';
import { PREPARED } from './database/client.js';
import { RowLease } from './lease.js';
import { withLongText } from './long-values.js';
import type { NameRow, Names } from './names.js';
import { packContent } from './pack.js';
import type { Tables } from './tables.js';

/** One stream's part of a commit. */
export interface Append {
  readonly stream: string;
  /** The head that the commands were decided on. */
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
  /** The names in the rows that may not be stored yet, with the ids proposed for them. */
  readonly names: ReadonlyMap<string, NameRow>;
  /** The keys of the commands that made the rows. None may have been answered before. */
  readonly keys: readonly string[];
  /** The commands that made no events, by key: a refusal's code, or `null` if it changed nothing. */
  readonly answers?: Readonly<Record<string, RefusalCode | null>>;
}

/** An error that PostgreSQL itself sent. */
interface DatabaseError extends Error {
  readonly code?: string;
  readonly severity?: string;
}

/** The database rejected an append's data. Nothing of it was written, and trying it again won't help. */
export class RejectedData extends Error {}

export const CLAIM = { table: 'turnback.streams', holder: 'claim', deadline: 'claim_until', ms: 500 };
const BATCH_BYTES = 8 * 1024 * 1024;
/** Larger appends, such as an import's, are batched apart, so that an ordinary command doesn't wait for them. */
const LARGE_APPEND = 256 * 1024;
const UNIQUE_VIOLATION = '23505';
/** The SQLSTATE classes of bad values, broken constraints, exceeded limits and triggers that raise. */
const ABOUT_THE_DATA = /^(22|23|44|54|P0)/;
/** Those of a lost connection, a statement that was cut short, and a failing disk. */
const OUTAGE = /^(08|57|58)/;
const COMMIT = `${PREPARED}select turnback.commit($1, $2, $3, $4) as losers`;
const [FIELD, RECORD] = ['\x1f', '\x1e'];

/** An append with its records for `turnback.commit`. */
interface Encoded extends Pick<Append, 'stream' | 'rows' | 'bytes' | 'names' | 'keys'> {
  readonly head: string;
  /** Absent if they would fill a batch. */
  readonly events?: Buffer;
}

/** This is done as each append arrives, while its rows are still in the processor's cache. */
function encode({
  stream,
  from,
  rows,
  bytes,
  wakeAt,
  members,
  blobs,
  names,
  keys,
  answers,
}: Append): Encoded {
  const { seq, hash } = rows.at(-1) ?? from;
  const [roles, codes] = [members && JSON.stringify(members), answers && JSON.stringify(answers)];
  const head = [stream, from.seq, from.hash, seq, hash, wakeAt, roles, blobs, keys, codes].join(FIELD);
  const events =
    bytes > BATCH_BYTES
      ? undefined
      : Buffer.from(
          rows.reduce((text, row) => text + RECORD + startOf(row) + packContent(row).join(FIELD), ''),
        );
  return { stream, rows, bytes, names, keys, head, events };
}

/** A row's record, up to its body. */
const startOf = (row: Row) =>
  envelopeFields(row).join(FIELD) + FIELD + row.hash + FIELD + (row.salt ?? '') + FIELD;

/** Writes the events of a shard's streams in one statement, and so with one flush to disk. */
export class GroupCommit {
  /** Each commit: how many events it wrote, and how long it took. */
  readonly committed = new Subject<{ events: number; ms: number }>();
  private readonly node = randomUUID();
  private readonly batches;

  constructor(
    private readonly db: Kysely<Tables>,
    private readonly names: Names,
    private readonly shards: Shards,
  ) {
    const batching = () =>
      shards.batching(
        (batch: Encoded[], shard) => this.commit(batch, shard),
        ({ bytes }) => bytes / BATCH_BYTES,
      );
    this.batches = { small: batching(), large: batching() };
  }

  /**
   * Resolves to true once the events and answers are durable. False means that nothing was written: the head
   * has moved, another node has the lease on it, a blob is gone, a name has another id, or a command has been
   * answered before. After any rejection but `RejectedData`, the outcome is unknown.
   */
  async append(append: Append): Promise<boolean> {
    const encoded = encode(append);
    // One that would fill a batch goes on a connection of its own, so that other streams don't wait for it.
    const outcome = encoded.events
      ? await this.batches[append.bytes > LARGE_APPEND ? 'large' : 'small'](append.stream, encoded)
      : (await this.shards.on(append.stream, (shard) => this.commit([encoded], shard)))[0]!;
    if (typeof outcome !== 'boolean') throw outcome;
    if (outcome && append.stream === SYSTEM_STREAM && this.shards.isCluster)
      await noteSystemHead(this.db, (append.rows.at(-1) ?? append.from).seq);
    return outcome;
  }

  /** The lease that reserves a stream's next commit for this node. A commit releases it. */
  leaseOn(stream: string): RowLease {
    return new RowLease(this.db, CLAIM, { stream }, this.node);
  }

  /** One stream's error fails the whole statement, so a failed batch is halved until that stream is alone. */
  private async commit(batch: Encoded[], shard: string): Promise<(boolean | Error)[]> {
    try {
      const started = performance.now();
      const losers = new Set(await this.send(batch, shard));
      const events = batch.reduce((sum, { stream, rows }) => sum + (losers.has(stream) ? 0 : rows.length), 0);
      this.committed.next({ events, ms: performance.now() - started });
      return batch.map(({ stream }) => !losers.has(stream));
    } catch (caught) {
      const error = caught as DatabaseError;
      const { code = '', severity } = error;
      if (!severity || OUTAGE.test(code)) return batch.map(() => error);
      const resent = code === UNIQUE_VIOLATION ? await this.resent(batch) : new Set();
      if (resent.size) {
        const rest = batch.filter(({ stream }) => !resent.has(stream));
        const outcomes = rest.length ? await this.commit(rest, shard) : [];
        return batch.map(({ stream }) => !resent.has(stream) && outcomes.shift()!);
      }
      if (batch.length === 1) return [ABOUT_THE_DATA.test(code) ? new RejectedData(error.message) : error];
      const half = Math.ceil(batch.length / 2);
      return [
        ...(await this.commit(batch.slice(0, half), shard)),
        ...(await this.commit(batch.slice(half), shard)),
      ];
    }
  }

  private async send(batch: Encoded[], shard: string): Promise<string[]> {
    const misnamed = batch.some(({ names }) => names.size) ? await this.saveNames(batch) : [];
    const sorted = batch
      .filter(({ stream }) => !misnamed.includes(stream))
      .sort((a, b) => (a.stream < b.stream ? -1 : 1));
    const [first] = sorted;
    if (first && !first.events) return this.sendLong(first.head, first.rows, shard);
    const heads = sorted.map(({ head }) => head).join(RECORD);
    // Each record starts with its separator, which the first doesn't need.
    const events = Buffer.concat(sorted.map(({ events }) => events!)).subarray(RECORD.length);
    const { rows } = await this.db.executeQuery<{ losers: string }>(
      CompiledQuery.raw(COMMIT, [heads, events, this.node, shard]),
    );
    return misnamed.concat(rows[0]!.losers.split(RECORD));
  }

  /** Commits an append that is alone because of its size. */
  private async sendLong(head: string, rows: readonly Row[], shard: string): Promise<string[]> {
    const bodyOf = (row: Row) => row.pieces ?? [row.body!];
    const endOf = (row: Row) => FIELD + (row.request ?? '');
    const records = rows.flatMap((row, at) => [
      (at ? RECORD : '') + startOf(row),
      ...bodyOf(row),
      endOf(row),
    ]);
    const lone = rows.length === 1 ? rows[0] : undefined;
    const losers = await withLongText<string>(this.db, lone ? bodyOf(lone) : records, (text) =>
      lone
        ? sql`turnback.commit(${head}, ${startOf(lone) + endOf(lone)}, ${this.node}, ${shard}, ${text})`
        : sql`turnback.commit(${head}, ${text}, ${this.node}, ${shard})`,
    );
    return losers.split(RECORD);
  }

  /** Resolves to the streams whose rows hold an id that turns out not to be their name's. */
  private async saveNames(batch: Encoded[]): Promise<string[]> {
    const ids = await this.names.save(batch.flatMap(({ names }) => [...names.values()]));
    const isWrong = ({ id, name }: NameRow) => ids.get(name) !== id;
    return batch.filter(({ names }) => [...names.values()].some(isWrong)).map(({ stream }) => stream);
  }

  /** The streams that have already answered one of the batch's commands, with events or without. */
  private async resent(batch: Encoded[]): Promise<Set<string>> {
    const firsts = batch.flatMap(({ rows }) => rows.filter(({ part }) => part === 0));
    const keys = batch.flatMap(({ stream, keys }) => keys.map((key) => ({ stream, key })));
    const { rows } = await sql<{ stream: string }>`
      select turnback.resent(
        ${firsts.map((row) => row.stream)}, ${firsts.map((row) => row.command)},
        ${keys.map(({ stream }) => stream)}, ${keys.map(({ key }) => key)}) as stream`.execute(this.db);
    return new Set(rows.map(({ stream }) => stream));
  }
}
