import {
  type Model,
  keysOf,
  valueAt,
  type AccessTracker,
  type TracedEvent,
  type Event,
  type Fact,
  type Journal,
  type SavedModel,
} from '#engine';
import { modelWithTexts } from '#engine/text/model';
import { GENESIS, type Cursor } from '#protocol';
import type { Row } from './chain.js';
import { evenPieces, objectParts, stateParts } from './json-pieces.js';
import { fieldSize, growthOfText, sizeOf } from './size.js';

/** A snapshot is due after this many events or bytes, once the tail is also at least this ratio of its size. */
const SNAPSHOT_AFTER = { events: 500, bytes: 1024 * 1024, ratio: 0.5 };

/** The size of an event besides its body. */
const ENVELOPE_BYTES = 400;

/** A history holds a larger entry without its patches, and with no more of its label than this. */
const ENTRY_IN_MEMORY = { bytes: 64 * 1024, label: 1000 };

const MAX_CLOCK_JUMPS = 100;

/** Roughly what a row takes, in the table and in memory. */
export function bytesOf({ body, request }: Row): number {
  return ENVELOPE_BYTES + (body?.length ?? 0) + (request?.length ?? 0);
}

/** An event as a history holds it in memory. The engine asks for an `unloaded` one again when it needs it. */
export function asEntry(event: Fact): Fact {
  // The entry of a group is made from all its events, so no one of them could stand in for it.
  return event.group !== undefined || sizeOf(event) <= ENTRY_IN_MEMORY.bytes ? event : withoutPatches(event);
}

/** An `unloaded` entry: enough of an event to list it, and to move it between the stacks. */
export function withoutPatches(event: Fact): Fact {
  const { stream, seq, command, kind, type, actor, device, at, madeAt } = event;
  const { entry, scope, depth, tag, target, outcome, redoable } = event;
  const label = event.label.slice(0, ENTRY_IN_MEMORY.label).toWellFormed();
  const description = { stream, seq, command, kind, type, label, actor, device, at, madeAt };
  const history = { entry, scope, depth, tag, target, outcome, redoable };
  return { ...description, ...history, writes: [], inverse: [], unloaded: true };
}

/** What a snapshot holds. */
export interface SavedStream {
  readonly hash: string;
  readonly at: string;
  readonly clockJumps?: readonly number[];
  readonly model: SavedModel;
}

/** A stream folded up to some event, with that event's hash. */
export class LoadedStream {
  readonly model: Model;
  /** Set by whoever serves a stream whose kind has read rules. It is told of each event. */
  access?: AccessTracker;
  hash = GENESIS;
  /** The time of the last event. */
  at = '';
  /** The `seq` of the latest events that are stamped earlier than the one before them. */
  clockJumps: readonly number[] = [];
  stateBytes = 0;
  /** The size of all its histories, as of the last snapshot. */
  historyBytes = 0;
  private snapshotBytes = 0;
  private tail = { events: 0, bytes: 0 };

  constructor(
    readonly stream: string,
    saved?: SavedStream,
  ) {
    // A format 1 snapshot holds large entries in full.
    for (const [, history] of saved?.model.histories ?? []) {
      for (const stack of Object.values(history)) stack.recent = stack.recent.map(asEntry);
    }
    this.model = modelWithTexts(saved?.model);
    if (!saved) return;
    [this.hash, this.at, this.clockJumps] = [saved.hash, saved.at, saved.clockJumps ?? []];
    this.stateBytes = sizeOf(saved.model.state);
    this.startTail(saved.model);
  }

  get cursor(): Cursor {
    return { seq: this.model.seq, hash: this.hash };
  }

  /** Its size, for the cache's budget. */
  get bytes(): number {
    return this.snapshotBytes + this.tail.bytes + (this.access?.bytes ?? 0);
  }

  /** Snapshots then cost a constant fraction of the writing, and a load reads a bounded tail. */
  get snapshotDue(): boolean {
    const { events, bytes } = this.tail;
    const long = events >= SNAPSHOT_AFTER.events || bytes >= SNAPSHOT_AFTER.bytes;
    return long && bytes >= this.snapshotBytes * SNAPSHOT_AFTER.ratio;
  }

  /** How much larger an event's writes would make the state. */
  growthBy({ writes }: Fact): number {
    let growth = 0;
    for (const op of writes) {
      const [key, old] = [keysOf(op.path).at(-1)!, valueAt(this.model.state, op.path)];
      growth +=
        op.op === 'edit' ? growthOfText(key, old, op.edits) : fieldSize(key, op.value) - fieldSize(key, old);
    }
    return growth;
  }

  /** Folds in the next event, whose row takes `bytes`. */
  apply(event: Event, bytes: number, journal?: Journal): TracedEvent | undefined {
    const { hash, at, clockJumps, stateBytes, historyBytes, tail } = this;
    journal?.push(() => Object.assign(this, { hash, at, clockJumps, stateBytes, historyBytes, tail }));
    this.stateBytes += this.growthBy(event);
    const mayBeLarge = bytes > ENTRY_IN_MEMORY.bytes / 16 && event.entry !== undefined;
    const edits = this.model.apply(event, journal, mayBeLarge ? asEntry(event) : event);
    if (event.baseline || event.collections)
      [this.stateBytes, this.historyBytes] = [
        sizeOf(this.model.state),
        event.survivors ? sizeOf(event.survivors) : 0,
      ];
    if (event.at < at) this.clockJumps = [...clockJumps, event.seq].slice(-MAX_CLOCK_JUMPS);
    this.hash = event.hash;
    this.at = event.at;
    this.tail = { events: tail.events + 1, bytes: tail.bytes + bytes };
    return this.access?.note(event, edits, journal);
  }

  /** The JSON of a snapshot taken here, in pieces. Later events don't affect it. */
  snapshot(): Iterable<string> {
    const { hash, at, clockJumps } = this;
    const saved = this.model.save();
    this.startTail(saved);
    const { state: records, histories, ...rest } = saved;
    const state = stateParts(records);
    function* model() {
      yield `${JSON.stringify(rest).slice(0, -1)},"state":`;
      yield* state;
      yield ',"histories":[';
      for (const [index, history] of histories.entries()) yield (index ? ',' : '') + JSON.stringify(history);
      yield ']}';
    }
    return evenPieces(objectParts({ hash, at, clockJumps }, 'model', model()));
  }

  private startTail({ histories, marks, texts }: SavedModel): void {
    this.historyBytes = sizeOf(histories);
    this.snapshotBytes = this.stateBytes + this.historyBytes + sizeOf(marks) + sizeOf(texts);
    this.tail = { events: 0, bytes: 0 };
  }
}
