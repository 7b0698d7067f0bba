import { keysOf, pathOf, type Event } from '#engine';
import { sizeOf, type LoadedStream, type Log } from '#log';
import { PAGE } from '#protocol';

/** One write of an event. Without a `field`, it made or removed the record. */
export interface RecentWrite {
  readonly seq: number;
  readonly actor: string;
  readonly command: string;
  readonly field?: string;
}

/** The stream's commands wait while the log is read, so only this much of it is. */
const MOST = { events: 50_000, writes: 200_000 };

/** A large event counts as one write for each this many bytes. */
const BYTES_PER_WRITE = 400;

/** How long they are kept after their last use. No event is read twice meanwhile, whatever commands ask for. */
const KEPT_MS = 60_000;

const kept = new WeakMap<LoadedStream, { writes?: RecentWrites; readonly timer: NodeJS.Timeout }>();

/**
 * Which of a stream's latest events wrote each record. It is read from the log when needed, newest first, and holds
 * no values.
 */
export class RecentWrites {
  /** It has the writes of the events after this one, up to `last`. */
  after: number;
  /** Set once it can't go further back: earlier events were erased, or are too much. */
  isAtLimit = false;
  private readonly byPath = new Map<string, RecentWrite[]>();
  private size = 0;

  private constructor(public last: number) {
    this.after = last;
  }

  /** What has been read of a stream lately, if anything. */
  static cached(loaded: LoadedStream): RecentWrites | undefined {
    const slot = kept.get(loaded);
    if (slot?.writes) slot.timer.refresh();
    return slot?.writes;
  }

  /** Whether it is known, without reading, that the log can't give the writes after `seq`. */
  static isOutOfReach(loaded: LoadedStream, seq: number): boolean {
    const [writes, head] = [RecentWrites.cached(loaded), loaded.model.seq];
    return seq > head || head - seq > MOST.events || (!!writes?.isAtLimit && seq < writes.after);
  }

  /** The writes after `seq`, unless the log can't give them. Call it in the stream's queue, between commits. */
  static async read(log: Log, loaded: LoadedStream, seq: number): Promise<RecentWrites | undefined> {
    if (RecentWrites.isOutOfReach(loaded, seq)) return undefined;
    const { stream, model } = loaded;
    const cached = RecentWrites.cached(loaded);
    const isCurrent = await cached?.catchUp(log, stream, model.seq);
    const writes = isCurrent ? cached! : keep(loaded, new RecentWrites(model.seq));
    if (seq < writes.after) {
      writes.after = await writes.readBack(log, stream, writes.after, seq, MOST.writes);
      writes.isAtLimit = seq < writes.after;
    }
    return seq < writes.after ? undefined : writes;
  }

  /** A record's writes, in no order. */
  of(path: string): readonly RecentWrite[] {
    return this.byPath.get(path) ?? [];
  }

  /** Reads the events since `last`, and returns whether it could. It has spare room, so that it seldom starts again. */
  async catchUp(log: Log, stream: string, head: number): Promise<boolean> {
    if (head - this.last > MOST.events) return false;
    if ((await this.readBack(log, stream, head, this.last, 2 * MOST.writes)) > this.last) return false;
    this.last = head;
    return true;
  }

  /** Adds the events from `newest` back to the one after `after`. Returns `after`, or the event that stopped it. */
  private async readBack(log: Log, stream: string, newest: number, after: number, room: number) {
    for (let [seq, count] = [newest, PAGE.most as number]; seq > after;) {
      count = Math.min(count, seq - after);
      const page = await log.reader.page(stream, seq - count, count);
      if (!page.length) throw new Error(`The log of ${stream} has a gap before event ${seq}`);
      // A page of large events ends early, and lacks the newest.
      if (page.length < count) {
        count = Math.ceil(page.length / 2);
        continue;
      }
      for (const { event } of page.reverse()) if (!this.add(event, room)) return event.seq;
      [seq, count] = [seq - count, Math.min(2 * count, PAGE.most)];
    }
    return after;
  }

  private add(event: Event, room: number): boolean {
    const { seq, actor, command, type, erased, baseline, writes } = event;
    if (erased || baseline) return false;
    // A migration changes a record's shape, and nobody's value.
    if (type === 'stream.migrate') return true;
    const size = this.size + Math.max(writes.length, sizeOf(event) / BYTES_PER_WRITE);
    if (size > room) return false;
    this.size = size;
    for (const op of writes) {
      const [collection = '', id = '', field] = keysOf(op.path);
      const path = pathOf(collection, id);
      if (!this.byPath.has(path)) this.byPath.set(path, []);
      this.byPath.get(path)!.push({ seq, actor, command, field });
    }
    return true;
  }
}

/** The timer holds only the slot, so that it doesn't keep an evicted stream in memory. */
function keep(loaded: LoadedStream, writes: RecentWrites): RecentWrites {
  delete kept.get(loaded)?.writes;
  const slot: { writes?: RecentWrites; timer: NodeJS.Timeout } = {
    writes,
    timer: setTimeout(() => delete slot.writes, KEPT_MS).unref(),
  };
  kept.set(loaded, slot);
  return writes;
}
