import {
  type Model,
  byRecord,
  keysOf,
  loadHistory,
  patched,
  saveHistory,
  valueAt,
  type AccessTracker,
  type TracedEvent,
  type Edit,
  type Event,
  type Fact,
  type Journal,
  type Patch,
  type SavedModel,
} from '#engine';
import {
  LargeState,
  STEP,
  adoptState,
  listState,
  listedCount,
  partsOf,
  visitAll,
  type Steps,
} from '#engine/large/index';
import { DeferredTexts } from '#engine/text/deferred';
import { modelWithTexts } from '#engine/text/model';
import { GENESIS, type Cursor } from '#protocol';
import type { Row } from './chain.js';
import { evenPieces, objectParts, stateParts } from './json-pieces.js';
import { fieldSize, growthOfText, sizeInSteps, sizeOf } from './size.js';
import { inSlices } from './slices.js';

/** A snapshot is due after this many events or bytes, once the tail is also at least this ratio of its size. */
const SNAPSHOT_AFTER = { events: 500, bytes: 1024 * 1024, ratio: 0.5 };

/** The size of an event besides its body. */
const ENVELOPE_BYTES = 400;

/** A history holds a larger entry without its patches, and with no more of its label than this. */
const ENTRY_IN_MEMORY = { bytes: 64 * 1024, label: 1000 };

/** An event with more writes is larger than that, whatever they hold. */
const MOST_WRITES_IN_MEMORY = ENTRY_IN_MEMORY.bytes / 32;

/** One write to a text may take back very many edits. */
const TEXTS_IN_A_STEP = 8;

const MAX_CLOCK_JUMPS = 100;

/** From this size on, work on a whole state is done in steps. */
const LARGE_STATE = 512 * 1024;

/** What a stream takes of the heap: for each byte of its size, and for each entry of a large collection or an index. */
const MEMORY = { perByte: 1.5, perEntry: 100 };

/** Roughly what a row takes, in the table and in memory. */
export function bytesOf({ body, request }: Row): number {
  return ENVELOPE_BYTES + (body?.length ?? 0) + (request?.length ?? 0);
}

const isMany = (items?: readonly unknown[]) => (items?.length ?? 0) > MOST_WRITES_IN_MEMORY;

/** Whether an event is so long that it is measured, serialised and applied in steps. */
export function isLong({ baseline, writes, targets, skipped, marks }: Fact): boolean {
  return (
    !!baseline ||
    isMany(writes) ||
    isMany(targets) ||
    isMany(skipped) ||
    (!!marks && isMany(Object.keys(marks)))
  );
}

/** An event as a history holds it in memory. The engine asks for an `unloaded` one again when it needs it. */
export function asEntry(event: Fact): Fact {
  // The entry of a group is made from all its events, so no one of them could stand in for it.
  if (event.group !== undefined) return event;
  return event.writes.length <= MOST_WRITES_IN_MEMORY && sizeOf(event) <= ENTRY_IN_MEMORY.bytes
    ? event
    : withoutPatches(event);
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
  readonly model: Model = modelWithTexts();
  /** Set once its state has been large, or it has had a long event to take back. */
  large?: LargeState;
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
  /** The size of the baseline that `prepareFor` was last given. */
  private baselineBytes?: number;
  /** Set during `replay`. */
  private deferredTexts?: DeferredTexts;
  private tail = { events: 0, bytes: 0 };

  constructor(readonly stream: string) {}

  /** The stream that a snapshot holds. It takes over the listed collections of `saved`. */
  static *from(
    stream: string,
    { hash, at, clockJumps = [], model: saved }: SavedStream,
  ): Steps<LoadedStream> {
    const { state, histories, texts } = saved;
    const model = modelWithTexts({
      ...saved,
      state: {},
      histories: [],
      texts: texts && { ...texts, byPath: [] },
    });
    const loaded = Object.assign(new LoadedStream(stream), { model, hash, at, clockJumps });
    adoptState(model, state);
    for (const [scope, history] of histories) {
      // A format 1 snapshot holds large entries in full.
      for (const stack of Object.values(history)) stack.recent = stack.recent.map(asEntry);
      model.histories.set(scope, loadHistory(history));
      yield;
    }
    for (const path of texts?.byPath ?? []) {
      model.texts!.load(path);
      yield;
    }
    loaded.stateBytes = yield* sizeInSteps(state);
    // A list is true only for as long as the model notes its changes.
    if (loaded.stateBytes > LARGE_STATE || Object.values(state).some(listedCount))
      loaded.large = new LargeState(model);
    yield* loaded.startTail(saved);
    return loaded;
  }

  get cursor(): Cursor {
    return { seq: this.model.seq, hash: this.hash };
  }

  /** Its size, in the measure of the limits. */
  get bytes(): number {
    return this.snapshotBytes + this.tail.bytes + (this.access?.bytes ?? 0);
  }

  /** About how much of the heap it takes. */
  get memory(): number {
    return Math.ceil(this.bytes * MEMORY.perByte) + (this.large?.entries ?? 0) * MEMORY.perEntry;
  }

  /** Snapshots then cost a constant fraction of the writing, and a load reads a bounded tail. */
  get snapshotDue(): boolean {
    const { events, bytes } = this.tail;
    const long = events >= SNAPSHOT_AFTER.events || bytes >= SNAPSHOT_AFTER.bytes;
    return long && bytes >= this.snapshotBytes * SNAPSHOT_AFTER.ratio;
  }

  /** How much larger an event's writes would make the state. */
  growthBy({ writes }: Pick<Fact, 'writes'>): number {
    let growth = 0;
    for (const op of writes) {
      const [key, old] = [keysOf(op.path).at(-1)!, valueAt(this.model.state, op.path)];
      growth +=
        op.op === 'edit' ? growthOfText(key, old, op.edits) : fieldSize(key, op.value) - fieldSize(key, old);
    }
    return growth;
  }

  /** Does in steps what would make it slow to apply this event next. */
  private *prepareFor({ baseline, declarations }: Fact): Steps {
    if (baseline ?? declarations) yield* this.endReplay();
    if (!baseline) return;
    const bytes = yield* sizeInSteps(baseline);
    if (bytes > LARGE_STATE) yield* (this.large ??= new LargeState(this.model)).copyAhead(baseline);
    this.baselineBytes = bytes;
  }

  /** Folds in the next event, whose row takes `bytes`. */
  apply(event: Event, bytes: number, journal?: Journal): TracedEvent | undefined {
    const edits = this.fold(event, bytes, journal);
    return this.access?.note(event, edits, journal);
  }

  /** The same in steps. Nothing else may use the stream until they end. */
  *applyInSteps(event: Event, bytes: number, journal?: Journal): Steps<TracedEvent | undefined> {
    yield* this.prepareFor(event);
    if (event.baseline) return this.apply(event, bytes, journal);
    yield* this.endReplay();
    const { model } = this;
    const edits = this.fold(event, bytes, journal, true);
    const { marks = {} } = event;
    yield* visitAll(Object.keys(marks), (key) => model.marks.move({ [key]: marks[key]! }, journal));
    // Texts ask only which paths the inverse has.
    const undoable = new Set<string>();
    if (model.schema.texts.size) yield* visitAll(event.inverse, ({ path }) => undoable.add(path));
    for (const writes of partsOf(event.writes, model.schema.texts.size ? TEXTS_IN_A_STEP : STEP)) {
      this.growBy(writes);
      edits.push(
        ...model.write(
          { ...event, writes, inverse: writes.filter(({ path }) => undoable.has(path)) },
          journal,
        ),
      );
      yield;
    }
    this.large?.dropUnreadIndexes();
    return this.access?.note(event, edits, journal);
  }

  private growBy(writes: Patch): void {
    this.stateBytes += this.growthBy({ writes });
    if (this.stateBytes > LARGE_STATE) this.large ??= new LargeState(this.model);
  }

  private fold(event: Event, bytes: number, journal?: Journal, inParts = false): Edit[] {
    const { hash, at, clockJumps, stateBytes, historyBytes, tail } = this;
    journal?.push(() => Object.assign(this, { hash, at, clockJumps, stateBytes, historyBytes, tail }));
    const folded = this.deferredTexts?.deferred(event) ?? event;
    if (!inParts) this.growBy(folded.writes);
    const mayBeLarge = bytes > ENTRY_IN_MEMORY.bytes / 16 && event.entry !== undefined;
    const edits = this.model.apply(folded, journal, mayBeLarge ? asEntry(event) : event, inParts);
    if (event.baseline || event.collections)
      [this.stateBytes, this.historyBytes] = [
        this.baselineBytes ?? sizeOf(this.model.state),
        event.survivors ? sizeOf(event.survivors) : 0,
      ];
    this.baselineBytes = undefined;
    this.large?.dropUnreadIndexes();
    this.large?.makeGrowable();
    if (event.at < at) this.clockJumps = [...clockJumps, event.seq].slice(-MAX_CLOCK_JUMPS);
    this.hash = event.hash;
    this.at = event.at;
    this.tail = { events: tail.events + 1, bytes: tail.bytes + bytes };
    return edits;
  }

  /**
   * Like `apply`, and faster, but texts are out of date until `endReplay`. An event that has declarations
   * or a baseline needs `applyInSteps`.
   */
  replay(event: Event, bytes: number): TracedEvent | undefined {
    if (!this.access && this.model.schema.texts.size) this.deferredTexts ??= new DeferredTexts(this.model);
    return this.apply(event, bytes);
  }

  *endReplay(): Steps {
    const { model } = this;
    for (const write of this.deferredTexts?.takeWrites() ?? []) {
      const [record] = byRecord([write]);
      const before = model.get(record!.collection, record!.id);
      this.stateBytes += this.growthBy({ writes: [write] });
      model.suppose([{ ...record!, before, after: patched(before, record!) }], []);
      yield;
    }
    this.deferredTexts = undefined;
  }

  /** The JSON of a snapshot taken here, in pieces. Later events don't affect it. */
  async snapshot(): Promise<Iterable<string>> {
    const { hash, at, clockJumps, model } = this;
    const state = listState(model.state);
    const [scopes, stacks] = [[...model.histories.keys()], [...model.histories.values()]];
    function* histories() {
      for (const [place, scope] of scopes.entries()) yield [scope, saveHistory(stacks[place]!)];
    }
    const saved = {
      ...model.saveSmallParts(),
      histories: { [Symbol.iterator]: histories },
      texts: model.texts?.saveLazily(),
    };
    await inSlices(this.startTail(saved));
    return evenPieces(
      objectParts({ hash, at, clockJumps }, 'model', objectParts(saved, 'state', stateParts(state))),
    );
  }

  private *startTail({ histories, marks, texts }: Partial<Record<keyof SavedModel, unknown>>): Steps {
    const { stateBytes } = this;
    this.snapshotBytes += this.tail.bytes;
    this.tail = { events: 0, bytes: 0 };
    this.historyBytes = yield* sizeInSteps(histories);
    this.snapshotBytes = stateBytes + this.historyBytes + (yield* sizeInSteps([marks, texts]));
  }
}
