/**
 * Runs one projection on this node.
 *
 * Each stream has its own position, which moves in the transaction that applies the events. Any node may do
 * that at any time, with no lease: a compare-and-swap lets only one node commit.
 */
import { sql } from 'kysely';
import { LRUCache } from 'lru-cache';
import type { Kind } from '#engine';
import type { Log } from '#log';
import { erasedUpTo } from '#log/erased-ranges';
import { TurnbackError, kindNameOf } from '#protocol';
import { KeyedQueue } from '#protocol/keyed-queue';
import { asKind } from '../dispatch/admit-kind.js';
import { Records, applyEvents, nextPage, pageSizeOf } from './changes.js';
import { movePosition, progressOf, tablesWritten, type Position, type Progress } from './positions.js';
import type { Projection } from './projection.js';

const CACHE_BYTES = 64 * 1024 * 1024;
/** The estimated size of a cached stream without its records. */
const EMPTY_STREAM_BYTES = 2048;

export class Projector {
  readonly kinds: readonly Kind[];
  /** How many of its transactions have failed. */
  failures = 0;
  /** A stream's steps run one at a time. */
  private readonly steps = new KeyedQueue();
  /** After a failure a stream's page size starts again at 1, so that it stops just before a bad event. */
  private readonly pageSizes = new Map<string, number>();
  /** A stream too large for the cache is cached anyway, to avoid reloading it for each event. */
  private readonly cache = new LRUCache<string, { hash: string; records: Records }>({
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ records }) =>
      Math.min(EMPTY_STREAM_BYTES + Math.max(0, records.bytes), CACHE_BYTES / 4),
  });
  private closed = false;

  constructor(
    readonly name: string,
    readonly projection: Projection,
    private readonly log: Log,
  ) {
    this.kinds = projection.kinds.map(asKind);
  }

  follows(stream: string): boolean {
    return this.kindOf(stream) !== undefined;
  }

  kindOf(stream: string): Kind | undefined {
    const name = kindNameOf(stream);
    return this.kinds.find((kind) => kind.name === name);
  }

  progressOf(stream: string, db = this.log.db): Promise<Progress | undefined> {
    return progressOf(db, this.name, stream, this.kindOf(stream)?.version ?? 1);
  }

  /** Brings a stream up to `seq`, or to its head if that comes first. Resolves to the `seq` reached. */
  async catchUp(stream: string, seq = Infinity, limit = <T>(step: () => Promise<T>) => step()) {
    for (;;) {
      const { reached, head } = await limit(() => this.exclusively(stream, () => this.step(stream, seq)));
      seq = Math.min(seq, head);
      if (reached >= seq) return reached;
    }
  }

  /** Removes a stream's data from before an erasure, even if the projection no longer follows that kind. */
  resetIfStale(stream: string): Promise<void> {
    return this.exclusively(stream, async () => {
      for (;;) {
        const progress = await this.progressOf(stream);
        if (!progress || progress.valid || !(progress.position || this.follows(stream))) return;
        await this.reset(stream, progress);
      }
    });
  }

  /** Runs `work` when this node is doing nothing else for the stream. */
  exclusively<T>(stream: string, work: () => Promise<T>): Promise<T> {
    return this.steps.run(stream, async () => {
      if (this.closed) throw new TurnbackError('unavailable', 'The server is shutting down');
      return work();
    });
  }

  /** Waits for the running steps, and starts no new ones. */
  async close(): Promise<void> {
    this.closed = true;
    await this.steps.settled();
  }

  /** Resets a stream or applies one page of it. `reached` is 0 if the position must be read again. */
  private async step(stream: string, wanted: number): Promise<{ reached: number; head: number }> {
    const progress = await this.progressOf(stream);
    if (!progress) return { reached: 0, head: 0 };
    const head = progress.head.seq;
    const from = progress.valid ? progress.position : await this.reset(stream, progress);
    if (!from) return { reached: 0, head };
    if (from.seq >= Math.max(from.baseline, Math.min(wanted, head))) return { reached: from.seq, head };

    const most = pageSizeOf(this.projection);
    const size = this.pageSizes.get(stream) ?? most;
    const until = Math.min(head, from.seq + size);
    try {
      const reached = await this.advance(stream, from, until);
      if (size * 2 < most && reached < head) this.pageSizes.set(stream, size * 2);
      else this.pageSizes.delete(stream);
      return { reached, head };
    } catch (error) {
      this.failures++;
      this.pageSizes.set(stream, 1);
      if (until > from.seq + 1) return { reached: 0, head };
      throw error;
    }
  }

  private async advance(stream: string, from: Position, until: number): Promise<number> {
    const { log, name, projection } = this;
    if (from.version > this.kindOf(stream)!.version)
      throw new Error('A node with a newer kind has taken it over');
    const records = await this.recordsAt(stream, from);
    const { events, seq } = await nextPage(log.reader, projection, stream, from, until);
    if (events.some(({ erased }) => erased)) throw new Error(`${stream} has erased events after ${from.seq}`);
    const hash = events.at(-1)?.seq === seq ? events.at(-1)!.hash : (await log.reader.hashAt(stream, seq))!;
    const moved = await log.db.transaction().execute(async (tx) => {
      if (!(await movePosition(tx, name, stream, from, { ...from, seq, hash }))) return false;
      await applyEvents(tx, projection, this.kindOf(stream)!, records, events, from.baseline);
      // If `apply` has swallowed an SQL error, this fails, where a commit would silently roll back.
      await sql`select`.execute(tx);
      return true;
    });
    if (!projection.eventTypes) this.cache.set(stream, { hash: moved ? hash : from.hash, records });
    return moved ? seq : 0;
  }

  /** Removes the records from the cache as it returns them, because a failed step leaves them half changed. */
  private async recordsAt(stream: string, position: Position): Promise<Records> {
    if (this.projection.eventTypes || position.seq < Math.max(1, position.baseline)) return new Records();
    const cached = this.cache.peek(stream);
    this.cache.delete(stream);
    if (cached?.hash === position.hash) return cached.records;
    const { model, stateBytes } = await this.log.load(stream, position, position.seq);
    return new Records(model.state, stateBytes);
  }

  /**
   * Runs in its own transaction, so that erased data is deleted even if `apply` then throws. Resolves to
   * the new position, unless another node moved it first.
   */
  private async reset(stream: string, { head: { baseline }, position }: Progress) {
    const { log, name, projection } = this;
    const seq = erasedUpTo(await log.reader.erasedAsOf(stream, baseline));
    const start = {
      seq,
      hash: (await log.reader.hashAt(stream, seq))!,
      baseline,
      version: this.kindOf(stream)?.version ?? 1,
    };
    this.cache.delete(stream);
    try {
      return await log.db.transaction().execute(async (tx) => {
        if (!(await movePosition(tx, name, stream, position, start))) return undefined;
        await projection.reset(tx, stream);
        const erased = position && position.baseline < baseline ? await tablesWritten(tx) : [];
        await sql`
          insert into turnback.purges select ${stream}, ${baseline}, unnest(${erased}::text[])
          on conflict do nothing`.execute(tx);
        return start;
      });
    } catch (error) {
      this.failures++;
      throw error;
    }
  }
}
