/** What one member can see of a stream's state and histories. `filter-event.ts` does the same for its events. */
import type { Context } from '../action.js';
import type { Fact, RawState, Skip } from '../event.js';
import { summarize, type History, type HistorySummary } from '../history.js';
import { deepFreeze, type JsonObject } from '../json.js';
import type { Kind } from '../kind.js';
import { hasOldShape } from '../migrations.js';
import type { Model } from '../model.js';
import { byRecord, keysOf, patched, pathOf, type Edit } from '../patch.js';
import { READ_ONLY, stateViewOf } from '../read-only.js';
import { indexesOf } from '../rules.js';
import { audienceOf, includes, isAlwaysOpen, type Audience } from './audience.js';
import type { CallerView, MayRestore } from './caller-view.js';
import { EarlierState } from './earlier-state.js';
import { readableRows } from './readable-rows.js';
import { canRead, type Who } from './rules.js';
import { targetsOf, type AccessTracker, type Mention } from './tracker.js';

/** `undefined` if the tracker doesn't reach back far enough to tell. */
type Verdict = boolean | undefined;

/** False if any item's verdict is, and otherwise unknown if any is. */
function every<T>(items: readonly T[], judge: (item: T) => Verdict): Verdict {
  let verdict: Verdict = true;
  for (const item of items) {
    const each = judge(item);
    if (each === false) return false;
    verdict &&= each;
  }
  return verdict;
}

/** An entry with more writes than this is not judged afresh for every answer. */
const SMALL_ENTRY = 16;

const filters = new WeakMap<AccessTracker, WeakMap<Who, ReadFilter>>();

/** A member's filter for a tracked stream. */
export function filterFor(tracker: AccessTracker, who: Who): ReadFilter {
  let byWho = filters.get(tracker);
  if (!byWho) filters.set(tracker, (byWho = new WeakMap()));
  let filter = byWho.get(who);
  if (!filter) byWho.set(who, (filter = new ReadFilter(tracker, who)));
  return filter;
}

export class ReadFilter implements CallerView {
  private readonly kind: Kind;
  private readonly model: Model;
  private shownView?: RawState;
  /** Whether each large entry of a history is wholly visible, as of one revision of the tracker. */
  private large?: { readonly revision: number; readonly seen: WeakMap<Fact, boolean> };

  constructor(
    readonly tracker: AccessTracker,
    readonly who: Who,
  ) {
    [this.kind, this.model] = [tracker.kind, tracker.model];
  }

  /** Whether a record exists and the member can read it. */
  canRead(collection: string, id: string): boolean {
    return canRead(this.kind, this.who, this.model, collection, id);
  }

  readonly hides = (collection: string, id: string): boolean =>
    this.kind.readRules!.has(collection) &&
    this.model.get(collection, id) !== undefined &&
    !this.canRead(collection, id);

  mayRestore(event?: Fact): MayRestore {
    const hiddenThen = event ? this.hiddenIn(event) : [];
    const hidden = hiddenThen && new Set(hiddenThen.map(({ collection, id }) => pathOf(collection, id)));
    return ({ collection, id, before, after }, restored) => {
      const rule = this.kind.readRules!.get(collection);
      if (!rule) return true;
      if (!hidden || hidden.has(pathOf(collection, id)) || this.hides(collection, id)) return false;
      const arrives =
        after && (!before || (typeof rule === 'object' && before[rule.field] !== after[rule.field]));
      return !arrives || canRead(this.kind, this.who, restored, collection, id);
    };
  }

  /** Whether the member can read a record as it is now, or as it was when it was removed. */
  seesLatest(collection: string, id: string): Verdict {
    if (this.model.get(collection, id)) return this.canRead(collection, id);
    const removal = this.tracker.removalOf(collection, id);
    if (!removal) return isAlwaysOpen(this.kind, collection, id) || undefined;
    const { was, followed } = removal;
    if (was === undefined) return undefined;
    return includes(was, this.who) && (!followed || this.seesLatest(followed.collection, followed.id));
  }

  /** Whether the member may see a record, which they can read now, as it was just before its first change after an event. */
  seesAsOf(collection: string, id: string, seq: number): Verdict {
    if (isAlwaysOpen(this.kind, collection, id)) return true;
    for (let next = seq + 1; next <= this.model.seq; next++) {
      const trace = this.tracker.traceOf(next);
      if (!trace) return undefined;
      const change = trace.mentions.find((each) => each.collection === collection && each.id === id);
      if (change) return this.sees(change.was ?? change.is);
    }
    return true;
  }

  get schema(): Model['schema'] {
    return this.model.schema;
  }

  get view(): RawState {
    if (this.shownView) return this.shownView;
    const view = stateViewOf(this.model);
    const ruled = new Map([...this.kind.readRules!.keys()].map((name) => [name, this.recordsView(name)]));
    const get = (name: string) => ruled.get(name) ?? view[name];
    return (this.shownView = lookupView(
      get,
      () => Object.keys(view),
      (name) => name in view,
    ));
  }

  readonly index: Context['index'] = (name, group) => {
    const rows = indexesOf(this.kind, this.model)(name, group);
    const { of } = this.kind.indexes[name]!;
    return this.kind.readRules!.has(of) ? readableRows(rows, ({ id }) => this.canRead(of, id)) : rows;
  };

  readonly get: Model['get'] = (collection, id) =>
    this.canRead(collection, id) ? this.model.get(collection, id) : undefined;

  /** The readable part of the state. It is the state itself if nothing is hidden. */
  state(): RawState {
    return this.narrowed(this.model.state, (collection, id) => this.canRead(collection, id));
  }

  /** The same for a past state, whose shape is that of `version`. */
  pastState(state: RawState, version: number): RawState {
    return this.narrowed(state, this.seesIn(state, version));
  }

  /** Tells whether the member sees a record of such a past state. */
  seesIn(state: RawState, version: number): (collection: string, id: string) => boolean {
    const records = { get: (collection: string, id: string) => state[collection]?.[id] };
    return (collection, id) =>
      this.sees(audienceOf(this.kind, records, version, collection, id)) &&
      this.seesLatest(collection, id) === true;
  }

  /** Whether the member is in an audience. Nobody sees an absent record. */
  sees(audience: Audience | undefined): boolean {
    return audience !== undefined && includes(audience, this.who);
  }

  /** Whether the member sees the whole of each of these events. */
  seesEvents(seqs: readonly number[]): Verdict {
    return every(seqs, (seq) => {
      const trace = this.tracker.traceOf(seq);
      return (
        trace && every(trace.mentions, (each) => this.seesValues(each)) && this.seesEvents(trace.sources)
      );
    });
  }

  /** Whether an event's label is one that the member's own action made, from what they could read. */
  hasOwnLabel(event: Fact): boolean {
    const isOwn = event.actor === this.who.user && event.type !== 'history.revert';
    return isOwn && (event.kind === 'do' ? !targetsOf(event).length : this.kind.history.scope === 'actor');
  }

  /** Whether the member sees the whole of a history's entry. */
  seesEntry(entry: Fact): Verdict {
    const { tracker } = this;
    const verdict = tracker.traceFor(entry) && this.seesEvents(this.eventsOf(entry));
    if (verdict !== undefined || !this.hasOwnLabel(entry) || hasOldShape(this.kind, entry)) return verdict;
    // That fails also where a record's leader has been removed since, which only the log can judge.
    return this.seesOwn(entry) || undefined;
  }

  /** An entry itself, or else its place in the history without its label and patches. */
  entry(entry: Fact): Fact {
    const isLarge = entry.writes.length > SMALL_ENTRY || entry.unloaded || entry.joins;
    if (isLarge ? this.seesLarge(entry) : this.seesEntry(entry)) return entry;
    const { stream, seq, command, kind, type, actor, device, at, madeAt, scope, depth, redoable } = entry;
    const tag = actor === this.who.user ? entry.tag : undefined;
    const place = { entry: entry.entry, scope, depth, tag, redoable, madeAt };
    const emptied = { label: '', writes: [], inverse: [], unloaded: true } as const;
    return { stream, seq, command, kind, type, actor, device, at, ...place, ...emptied };
  }

  /** Each stack is filtered when it is read, as few actions look at their history. */
  history(history: History): History {
    return new FilteredHistory(history, this);
  }

  summary(history: History): HistorySummary {
    return summarize(history, (entry) => this.entry(entry).label);
  }

  skips(skipped: readonly Skip[]): readonly Skip[] {
    const isHidden = ({ path }: Skip) => this.seesLatest(...(keysOf(path) as [string, string])) === false;
    return skipped.some(isHidden)
      ? skipped.map((skip) => (isHidden(skip) ? ({ reason: 'forbidden' } as Skip) : skip))
      : skipped;
  }

  hiddenIn(event: Fact): ReturnType<CallerView['hiddenIn']> {
    const { tracker } = this;
    if (!tracker.traceFor(event))
      return event.erased || tracker.unknowable.has(event.seq) ? tracker.ruledIn(event) : undefined;
    const mentions = this.eventsOf(event).flatMap((seq) => this.tracker.traceOf(seq)!.mentions);
    return mentions.filter(({ was = true, is = true }) => !this.sees(was) || !this.sees(is));
  }

  /** The `seq` of an entry's event, and of the others that are known to be in its group. */
  eventsOf({ seq, joins = seq }: Pick<Fact, 'seq' | 'joins'>): number[] {
    const seqs = [seq];
    for (let each = joins; each < seq; each++)
      if (this.tracker.traceOf(each)?.group === joins) seqs.push(each);
    return seqs;
  }

  private seesLarge(entry: Fact): boolean {
    const { revision } = this.tracker;
    if (this.large?.revision !== revision) this.large = { revision, seen: new WeakMap() };
    const { seen } = this.large;
    return seen.get(entry) ?? seen.set(entry, this.seesEntry(entry) === true).get(entry)!;
  }

  private seesValues({ collection, id, was = true, is = true }: Mention): Verdict {
    return this.sees(was) && this.sees(is) && this.seesLatest(collection, id);
  }

  /** Judges the member's own entry without the tracker: by its patches, laid over the records as they are now. */
  private seesOwn({ writes, inverse, skipped = [] }: Fact): boolean {
    const seesSide = (patch: Fact['writes']) => {
      const edits = byRecord(patch).flatMap((ops): Edit[] => {
        const { collection, id } = ops;
        const before = this.model.get(collection, id);
        const isKnown = before || ops.ops[0]!.field === undefined;
        return [{ collection, id, before, after: isKnown ? patched(before, ops) : undefined }];
      });
      const state = new EarlierState(this.model).set(edits, 'after');
      return edits.every(
        ({ collection, id, after }) =>
          this.seesLatest(collection, id) !== false &&
          (!after || canRead(this.kind, this.who, state, collection, id)),
      );
    };
    return seesSide(writes) && seesSide(inverse) && this.skips(skipped) === skipped;
  }

  private recordsView(collection: string): RawState[string] {
    const has = (id: string) => this.canRead(collection, id);
    return lookupView(
      (id) => deepFreeze(this.get(collection, id)),
      () => Object.keys(this.model.state[collection] ?? {}).filter(has),
      has,
    );
  }

  private narrowed(state: RawState, keeps: (collection: string, id: string) => boolean): RawState {
    let narrowed = state;
    for (const collection of this.kind.readRules!.keys()) {
      const records = state[collection] ?? {};
      const ids = Object.keys(records);
      const kept = ids.filter((id) => keeps(collection, id));
      if (kept.length === ids.length) continue;
      const copy = Object.create(null) as Record<string, JsonObject>;
      for (const id of kept) copy[id] = records[id]!;
      narrowed = { ...narrowed, [collection]: copy };
    }
    return narrowed;
  }
}

class FilteredHistory implements History {
  readonly #history: History;
  readonly #filter: ReadFilter;

  constructor(history: History, filter: ReadFilter) {
    this.#history = history;
    this.#filter = filter;
  }

  get undo() {
    return this.#filtered(this.#history.undo);
  }

  get redo() {
    return this.#filtered(this.#history.redo);
  }

  #filtered({ recent, older, ...rest }: History['undo']): History['undo'] {
    const entry = (each: Fact) => this.#filter.entry(each);
    return { ...rest, recent: recent.map(entry), older: withEntries(older, entry) };
  }
}

type Range = History['undo']['older'];

/** The ranges of an unlimited stack hold the entries of groups. Each is filtered when it is reached. */
function withEntries(range: Range, entry: (each: Fact) => Fact): Range {
  return (
    range && {
      ...range,
      group: range.group && entry(range.group),
      get below() {
        return withEntries(range.below, entry);
      },
    }
  );
}

/** A read-only object whose fields are looked up on demand. */
function lookupView<T>(
  get: (key: string) => T | undefined,
  keys: () => string[],
  has: (key: string) => boolean,
): Record<string, T> {
  const isThere = (key: string | symbol): key is string => typeof key === 'string' && has(key);
  return new Proxy(Object.create(null) as Record<string, T>, {
    ...READ_ONLY,
    get: (_, key) => (typeof key === 'string' ? get(key) : undefined),
    has: (_, key) => isThere(key),
    ownKeys: keys,
    getOwnPropertyDescriptor: (_, key) =>
      isThere(key) ? { value: get(key), enumerable: true, configurable: true } : undefined,
  });
}
