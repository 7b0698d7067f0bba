import { Kysely, PostgresDialect } from 'kysely';
import type { Pool } from 'pg';
import { recordsOf, missingEntries, recallEntries, type Fact, type TracedEvent } from '#engine';
import { PAGE, TurnbackError } from '#protocol';
import { BlobRepository } from './blobs/store.js';
import { Shards } from './cluster/shards.js';
import { GroupCommit } from './group-commit.js';
import { migrate, type Migrated } from './migrate.js';
import { Names } from './names.js';
import { Reader, type Head, type Stored } from './reader.js';
import { Slice, inSlices } from './slices.js';
import { Snapshots } from './snapshots.js';
import type { Tables } from './tables.js';
import { LoadedStream, asEntry, bytesOf, isLong } from './loaded-stream.js';

/** The event log in one database or cluster. The caller closes the pool. */
export class Log {
  readonly names: Names;
  readonly reader: Reader;
  readonly writer: GroupCommit;
  readonly snapshots: Snapshots;
  readonly blobs: BlobRepository;

  private constructor(
    readonly db: Kysely<Tables>,
    readonly shards: Shards,
    readonly pool: Pool,
  ) {
    this.names = new Names(db);
    this.reader = new Reader(db, this.names, shards);
    this.writer = new GroupCommit(db, this.names, shards);
    this.snapshots = new Snapshots(db);
    this.blobs = new BlobRepository(db, pool);
  }

  /** Opens the log, and makes or migrates its schema first if need be. */
  static async open(pool: Pool, plugins?: readonly Migrated[]): Promise<Log> {
    const db = new Kysely<Tables>({ dialect: new PostgresDialect({ pool }) });
    await migrate(db, plugins);
    const log = new Log(db, await Shards.open(db, pool), pool);
    // A restore cuts every connection, the idle ones too.
    pool.on('error', () => log.names.forget());
    return log;
  }

  /** A reader that uses only this transaction. The embedded database has no second connection. */
  readerIn(tx: Kysely<Tables>): Reader {
    return new Reader(tx, new Names(tx), this.shards.through(tx));
  }

  /** A stream as it was at `seq`, which lies between its baseline and its head: the nearest snapshot and a tail. */
  async load(stream: string, { baseline }: Pick<Head, 'baseline'>, seq: number): Promise<LoadedStream> {
    let loaded = seq > 1 ? await this.snapshots.nearest(stream, seq) : undefined;
    if (!loaded || loaded.model.seq < baseline) {
      loaded = new LoadedStream(stream);
      loaded.model.seq = Math.max(0, baseline - 1);
    }
    await this.advance(loaded, seq);
    return loaded;
  }

  /**
   * These records as they were at `seq`. If an erasure lies between, they are as of its baseline, or absent if
   * that has another version's shape.
   */
  async recordsAt(stream: string, seq: number, paths: readonly string[]) {
    const head = await this.reader.head(stream);
    const { model } = await this.load(stream, head, Math.max(seq, head.baseline));
    const then = seq < head.baseline ? (await this.reader.pick(stream, [seq])).get(seq) : undefined;
    return recordsOf(then && (then.kindVersion ?? 1) !== model.schema.version ? { state: {} } : model, paths);
  }

  /**
   * Applies a stream's events up to `seq`, and passes each page to `seen` after applying it. Rejects if an erasure
   * empties them meanwhile, since the state would then lack their writes.
   */
  async advance(
    loaded: LoadedStream,
    seq: number,
    seen?: (page: readonly Stored[], traces: readonly (TracedEvent | undefined)[]) => void,
  ): Promise<void> {
    const { stream, model } = loaded;
    const slice = new Slice();
    do {
      const limit = Math.min(PAGE.most, seq - model.seq);
      const page = limit > 0 ? await this.reader.page(stream, model.seq, limit) : [];
      if (limit > 0 && (!page.length || page.some(({ row }, i) => row.seq !== model.seq + 1 + i))) {
        throw new Error(`The log of ${stream} has a gap after event ${model.seq}`);
      }
      const emptied = page.find(({ event }) => event.erased);
      if (emptied && emptied.row.seq < (await this.reader.head(stream)).baseline)
        throw new TurnbackError('unavailable', `${stream} was erased while it was being read; ask again`);
      const traces: (TracedEvent | undefined)[] = [];
      for (const { event, row } of page) {
        const bytes = bytesOf(row);
        if (isLong(event) || event.declarations)
          traces.push(await inSlices(loaded.applyInSteps(event, bytes)));
        else traces.push(seen ? loaded.apply(event, bytes) : loaded.replay(event, bytes));
        if (slice.over) await slice.next();
      }
      const entries = new Map<number, Fact>();
      for await (const event of this.reader.eventsAt(stream, missingEntries(model)))
        entries.set(event.seq, asEntry(event));
      recallEntries(model, entries);
      if (page.length) seen?.(page, traces);
    } while (model.seq < seq);
    if (!seen) await inSlices(loaded.endReplay());
  }
}
