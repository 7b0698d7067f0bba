/**
 * A stream's confirmed state in storage: a checkpoint, and the events since.
 *
 * Tabs write the same keys without coordination. Each event is stored with the hash that it
 * follows, so any mix of their writes reads back as a valid position in the log; or, rarely, as shards that
 * don't fit together, and then the stream is fetched again.
 */
import type { Event, HistorySummary, RawState } from '#engine';
import type { Membership, Summaries } from '#protocol';
import type { Checkpoint, Replica } from './replica.js';
import type { Rest } from './rest.js';
import { Shards, type Shard } from './shards.js';
import { keyOf, type JsonStore } from './storage.js';

interface CachedEvent {
  readonly after: string;
  readonly event: Event;
  readonly summary: HistorySummary;
  readonly summaries?: Summaries;
}

/** With `shards`, its collections are empty, and the records are in those. */
type StoredCheckpoint = Checkpoint & { readonly shards?: Shards['written'] };

/** How a shard's key starts, after the stream's. */
const SHARD = '#';

/** The events may grow to half the checkpoint's size, and always to 100,000 characters. */
const roomAfter = (checkpoint: number) => Math.max(100_000, checkpoint / 2);

/** The prefix of all that is cached. */
export const CACHE = keyOf('cache');

/** Drops the caches of the streams that were erased, or lost this member, while they were not open. */
export async function dropErased(
  store: JsonStore,
  rest: Pick<Rest, 'streams'>,
  user: string,
  isOpen: (stream: string) => boolean,
): Promise<void> {
  const prefix = CACHE + keyOf(user);
  let streams: Promise<Membership[] | void> | undefined;
  for (const [key, { model }] of await store.read<Partial<Checkpoint>>(prefix)) {
    const stream = key.slice(prefix.length).split('\n')[0]!;
    if (!model || isOpen(stream)) continue;
    const joined = await (streams ??= rest.streams().catch(() => {}));
    if (!joined) return;
    const { baseline = 0 } = joined.find((each) => each.stream === stream) ?? { baseline: Infinity };
    const keys = model.seq < baseline ? [...(await store.read(prefix + keyOf(stream))).keys()] : [];
    if (!isOpen(stream)) for (const each of keys) store.set(each);
  }
}

export class Cache {
  private readonly key: string;
  private tail: string[] = [];
  /** How much more may be appended before a new checkpoint is due. */
  private room = 0;
  /** That of the last checkpoint that was written whole. */
  private size = 0;
  /** Only under read rules. Without them, the checkpoint holds the records itself. */
  private shards?: Shards;
  /** Set if the checkpoint that is due need write only the shards that have changed. */
  private partly?: boolean;

  constructor(
    private readonly store: JsonStore,
    user: string,
    stream: string,
  ) {
    this.key = CACHE + keyOf(user, stream);
  }

  /** Fills an empty replica. */
  async load(replica: Replica): Promise<void> {
    let used = 0;
    const found = await this.store.read<StoredCheckpoint | CachedEvent>(this.key, (key, size) => {
      if (Number(key.slice(this.key.length))) used += size;
      else this.size += size;
    });
    const checkpoint = found.get(this.key) as StoredCheckpoint | undefined;
    found.delete(this.key);
    const shards = (this.shards = checkpoint?.shards && new Shards(this.key + SHARD, checkpoint.shards));
    const isWhole = shards?.load(found, checkpoint!.model) ?? checkpoint;
    this.tail = [...found.keys()];
    if (!isWhole) return;
    replica.restore(checkpoint!);
    for (;;) {
      const cached = found.get(this.key + (replica.cursor.seq + 1)) as CachedEvent | undefined;
      if (cached?.after !== replica.cursor.hash) break;
      replica.confirm(cached.event);
      replica.describe(cached.summary, cached.summaries);
      shards?.note(cached.event.writes);
    }
    this.room = roomAfter(this.size) - used;
  }

  append(cached: CachedEvent): void {
    this.shards?.note(cached.event.writes);
    if (this.room <= 0) return;
    const key = this.key + cached.event.seq;
    this.tail.push(key);
    this.room -= this.store.set(key, cached);
  }

  /** Writes a checkpoint if one is due. The replica must hold no predictions. */
  compact(replica: Replica): void {
    const { store, key, partly, shards: kept } = this;
    if (this.room > 0 || !store.storage || !replica.cursor.seq) return;
    let checkpoint: StoredCheckpoint = replica.checkpoint();
    const { model } = checkpoint;
    this.clear(partly);
    let size = 0;
    if (model.declarations?.restricted) {
      const shards = (this.shards = partly ? kept! : new Shards(key + SHARD));
      const state: Record<string, RawState[string]> = {};
      for (const collection in model.state) {
        state[collection] = {};
        if (!partly) for (const id in model.state[collection]) shards.touch(collection, id);
      }
      size = shards.save(store, model);
      checkpoint = { ...checkpoint, model: { ...model, state }, shards: shards.written };
    }
    size += store.set(key, checkpoint);
    if (!partly) this.size = size;
    this.room = roomAfter(this.size);
  }

  /** Has the next `compact` take the place of the events up to `seq`, which may show what is now hidden. */
  dropEvents(seq: number): void {
    this.partly ||= this.room > 0 && !!this.shards;
    this.room = 0;
    // An event's key starts with a digit, so no shard is read.
    for (const digit of '123456789') void this.dropUpTo(seq, digit);
  }

  /** Drops what other tabs stored before a snapshot's `seq`, since it may have been erased or hidden. */
  async dropUpTo(seq: number, prefix = ''): Promise<void> {
    for (const [key, stored] of await this.store.read<Partial<CachedEvent & Shard>>(this.key + prefix))
      if (stored.event ? stored.event.seq <= seq : stored.seq! < seq) this.store.set(key);
  }

  clear(keepShards?: boolean): void {
    for (const key of [this.key, ...this.tail]) this.store.set(key);
    if (!keepShards) for (const name in this.shards?.written) this.store.set(this.key + SHARD + name);
    [this.tail, this.room, this.shards, this.partly] = [[], 0, undefined, false];
  }
}
