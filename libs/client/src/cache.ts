/**
 * A stream's confirmed state in storage: a checkpoint, and the events since.
 *
 * Tabs write the same keys without coordination. Each event is stored with the hash that it
 * follows, so any mix of their writes reads back as a valid position in the log.
 */
import type { Event, HistorySummary } from '#engine';
import type { Membership, Summaries } from '#protocol';
import type { Checkpoint, Replica } from './replica.js';
import type { Rest } from './rest.js';
import { keyOf, type JsonStore } from './storage.js';

interface CachedEvent {
  readonly after: string;
  readonly event: Event;
  readonly summary: HistorySummary;
  readonly summaries?: Summaries;
}

/** The events may grow to half the checkpoint's size, and always to 100,000 characters. */
const roomAfter = (checkpoint: number) => Math.max(100_000, checkpoint / 2);

/** The prefix of all that is cached. */
export const CACHE = keyOf('cache');

/** Drops the caches of a user's streams that were erased while they were not open. An open one gets a snapshot. */
export async function dropErased(
  store: JsonStore,
  rest: Pick<Rest, 'streams'>,
  user: string,
  isOpen: (stream: string) => boolean,
): Promise<void> {
  const prefix = CACHE + keyOf(user);
  let streams: Promise<Membership[]> | undefined;
  for (const [key, { model }] of await store.read<Partial<Checkpoint>>(prefix)) {
    const stream = key.slice(prefix.length).split('\n')[0]!;
    if (!model || isOpen(stream)) continue;
    streams ??= rest.streams().catch(() => []);
    const { baseline = 0 } = (await streams).find((each) => each.stream === stream) ?? {};
    const keys = model.seq < baseline ? [...(await store.read(prefix + keyOf(stream))).keys()] : [];
    if (!isOpen(stream)) for (const each of keys) store.set(each);
  }
}

export class Cache {
  private readonly key: string;
  private tail: string[] = [];
  /** How much more may be appended before a new checkpoint is due. */
  private room = 0;

  constructor(
    private readonly store: JsonStore,
    user: string,
    stream: string,
  ) {
    this.key = CACHE + keyOf(user, stream);
  }

  /** Fills an empty replica. */
  async load(replica: Replica): Promise<void> {
    let room = 0;
    const found = await this.store.read<Checkpoint | CachedEvent>(this.key, (key, size) => {
      room += key === this.key ? roomAfter(size) : -size;
    });
    const checkpoint = found.get(this.key) as Checkpoint | undefined;
    found.delete(this.key);
    this.tail = [...found.keys()];
    if (!checkpoint) return;
    replica.restore(checkpoint);
    for (;;) {
      const cached = found.get(this.key + (replica.cursor.seq + 1)) as CachedEvent | undefined;
      if (cached?.after !== replica.cursor.hash) break;
      replica.confirm(cached.event);
      replica.describe(cached.summary, cached.summaries);
    }
    this.room = room;
  }

  append(cached: CachedEvent): void {
    if (this.room <= 0) return;
    const key = this.key + cached.event.seq;
    this.tail.push(key);
    this.room -= this.store.set(key, cached);
  }

  /** Writes a checkpoint if one is due. The replica must hold no predictions. */
  compact(replica: Replica): void {
    if (this.room > 0 || !this.store.storage || !replica.cursor.seq) return;
    this.clear();
    this.room = roomAfter(this.store.set(this.key, replica.checkpoint()));
  }

  /** Drops the events that other tabs stored up to a snapshot's `seq`, since they may have been erased. */
  async dropUpTo(seq: number): Promise<void> {
    for (const [key, { event }] of await this.store.read<Partial<CachedEvent>>(this.key))
      if (event && event.seq <= seq) this.store.set(key);
  }

  clear(): void {
    for (const key of [this.key, ...this.tail]) this.store.set(key);
    [this.tail, this.room] = [[], 0];
  }
}
