import { keysOf, pathOf, type Event } from '#engine';
import type { LoadedStream, Log } from '#log';

/** One write of an event. Without a `field`, it made, replaced or removed the record. */
export interface RecentWrite {
  readonly seq: number;
  readonly command: string;
  readonly field?: string;
}

/** The stream's commands wait while the log is read, so only this much of it is. */
const MOST = { events: 50_000, writes: 200_000 };

/** Long enough for one outbox, or for the devices that come back after one outage. */
const KEPT_MS = 30_000;

const kept = new WeakMap<LoadedStream, { writes?: RecentWrites }>();

/** Which of a stream's latest events wrote each record. It is read from the log when needed, and holds no values. */
export class RecentWrites {
  /** The last event that has been read. */
  last: number;
  /** Writes up to this event are not known: they came before the first event read, were erased, or were too many. */
  knownAfter: number;
  private readonly byPath = new Map<string, RecentWrite[]>();
  private size = 0;

  private constructor(readonly after: number) {
    this.last = this.knownAfter = after;
  }

  /** What was read lately of the events after `seq`, if anything. If they are too many, nothing is known of them. */
  static cached(loaded: LoadedStream, seq: number): RecentWrites | undefined {
    const [writes, head] = [kept.get(loaded)?.writes, loaded.model.seq];
    if (writes && writes.after <= seq && seq <= head && head - writes.last <= MOST.events) return writes;
    return seq > head || head - seq > MOST.events ? new RecentWrites(Infinity) : undefined;
  }

  /** The writes from the event after `seq` to the head. Call it in the stream's queue, between commits. */
  static async read(log: Log, loaded: LoadedStream, seq: number): Promise<RecentWrites> {
    const cached = RecentWrites.cached(loaded, seq);
    const writes = cached ?? new RecentWrites(seq);
    for await (const { event } of log.reader.scan(loaded.stream, writes.last, loaded.model.seq))
      writes.add(event);
    if (!cached) keep(loaded, writes);
    return writes;
  }

  /** A record's writes after an event, oldest first. */
  of(path: string, after: number): RecentWrite[] {
    const writes = this.byPath.get(path) ?? [];
    return writes.slice(writes.findLastIndex(({ seq }) => seq <= after) + 1);
  }

  add({ seq, command, type, erased, baseline, writes }: Event): void {
    this.last = seq;
    // A migration changes a record's shape, and nobody's value.
    if (type === 'stream.migrate') return;
    if (erased || baseline || (this.size += writes.length) > MOST.writes) {
      this.byPath.clear();
      [this.size, this.knownAfter] = [0, seq];
      return;
    }
    for (const op of writes) {
      const [collection = '', id = '', field] = keysOf(op.path);
      const path = pathOf(collection, id);
      if (!this.byPath.has(path)) this.byPath.set(path, []);
      this.byPath.get(path)!.push({ seq, command, field });
    }
  }
}

/** The timer holds only the slot, so that it doesn't keep an evicted stream in memory. */
function keep(loaded: LoadedStream, writes: RecentWrites): void {
  const slot: { writes?: RecentWrites } = { writes };
  kept.set(loaded, slot);
  setTimeout(() => delete slot.writes, KEPT_MS).unref();
}
