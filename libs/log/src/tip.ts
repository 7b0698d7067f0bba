import { Model, type Event, type Journal } from '#engine';
import { GENESIS, type Cursor } from '#protocol';
import type { Row } from './chain.js';

/** A snapshot is due after this many events or bytes, once the tail is also a fair share of its size. */
const SNAPSHOT_AFTER = { events: 500, bytes: 1024 * 1024, share: 0.5 };

/** What an event weighs besides its body. */
const ENVELOPE_BYTES = 400;

/** Roughly what a row takes, in the table and in memory. */
export function bytesOf({ body, request }: Row): number {
  return ENVELOPE_BYTES + (body?.length ?? 0) + (request?.length ?? 0);
}

/** A stream folded up to some event, with its place in the chain. */
export class Tip {
  private tail = { events: 0, bytes: 0 };

  constructor(
    readonly stream: string,
    readonly model = new Model(),
    public hash = GENESIS,
    /** The time of the last event. */
    public at = '',
    private snapshotBytes = 0,
  ) {}

  get cursor(): Cursor {
    return { seq: this.model.seq, hash: this.hash };
  }

  /** Its size, for the cache's budget. */
  get bytes(): number {
    return this.snapshotBytes + this.tail.bytes;
  }

  /** Snapshots then cost a constant share of the writing, and a load reads a bounded tail. */
  get snapshotDue(): boolean {
    const { events, bytes } = this.tail;
    const long = events >= SNAPSHOT_AFTER.events || bytes >= SNAPSHOT_AFTER.bytes;
    return long && bytes >= this.snapshotBytes * SNAPSHOT_AFTER.share;
  }

  apply(event: Event, bytes: number, journal?: Journal): void {
    const { hash, at, tail } = this;
    journal?.push(() => Object.assign(this, { hash, at, tail }));
    this.model.apply(event, journal);
    this.hash = event.hash;
    this.at = event.at;
    this.tail = { events: tail.events + 1, bytes: tail.bytes + bytes };
  }

  /** The text of a snapshot taken here. The tail starts again. */
  snapshot(): string {
    const text = JSON.stringify({ hash: this.hash, at: this.at, model: this.model.save() });
    this.snapshotBytes = text.length;
    this.tail = { events: 0, bytes: 0 };
    return text;
  }
}
