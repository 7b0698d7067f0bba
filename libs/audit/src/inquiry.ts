/** An auditor's queries on events and states, whether those came from the database or from an export. */
import {
  byRecord,
  diff,
  isObject,
  keysOf,
  own,
  pathOf,
  valueAt,
  type Fact,
  type Json,
  type Outcome,
  type RawState,
  type TextEdit,
  type TextEdits,
} from '#engine';

/** One record or field that differs between two states. A side that is left out was absent. */
export interface Difference {
  readonly op: 'add' | 'replace' | 'remove';
  readonly path: string;
  readonly before?: Json;
  readonly after?: Json;
}

/** What changed from one state to another, by collection and id. */
export function differences(from: RawState, to: RawState): Difference[] {
  const keys = (a: object, b: object) => [...new Set([...Object.keys(a), ...Object.keys(b)])].sort();
  return keys(from, to).flatMap((collection) => {
    const [old, now] = [from[collection] ?? {}, to[collection] ?? {}];
    return keys(old, now).flatMap((id) => {
      const [before, after] = [own(old, id), own(now, id)] as RawState[string][string][];
      return diff({ collection, id, before, after }).map(({ op, path, value }) => ({
        op: op as Difference['op'],
        path,
        before: valueAt(from, path),
        after: value,
      }));
    });
  });
}

/** An event that wrote a path, and what it left there. `value` is left out if it removed it, or has `edits`. */
export interface Touch extends Pick<
  Fact,
  'seq' | 'at' | 'actor' | 'device' | 'kind' | 'type' | 'label' | 'target' | 'outcome'
> {
  readonly path: string;
  readonly value?: Json;
  readonly edits?: TextEdits;
}

/** The writes of one event to a record or field, to what holds it, or to what it holds. */
export function touches(event: Fact, path: string): Touch[] {
  const { seq, at, actor, device, kind, type, label, target, outcome } = event;
  const about = { seq, at, actor, device, kind, type, label, target, outcome };
  const touch = (path: string, value: Json | undefined) => ({ ...about, path, value });
  if (event.baseline) {
    const value = valueAt(event.baseline, path);
    return value === undefined ? [] : [touch(path, value)];
  }
  return event.writes.flatMap((op): Touch[] => {
    if (`${op.path}/`.startsWith(`${path}/`))
      return [op.op === 'edit' ? { ...about, path: op.path, edits: op.edits } : touch(op.path, op.value)];
    if (!path.startsWith(`${op.path}/`)) return [];
    const within = (whole: Json | undefined) => valueAt({ whole }, `/whole${path.slice(op.path.length)}`);
    const value = within(op.value);
    const old = within(event.inverse.find((back) => back.path === op.path)?.value);
    return value === undefined && old === undefined && event.exact !== false ? [] : [touch(path, value)];
  });
}

/** A text's edits in words: `at 4, removed 3, inserted "big"`. */
export function describeEdits(edits: TextEdits): string {
  const parts = ([at, remove, insert]: TextEdit) =>
    [`at ${at}`, remove && `removed ${remove}`, insert && `inserted ${JSON.stringify(insert)}`].filter(
      Boolean,
    );
  return edits.map((edit) => parts(edit).join(', ')).join('; ');
}

/** How much of `target` an undo, redo or revert reversed. Of a bulk revert's targets, each has its own outcome. */
export function outcomeFor(target: Fact, by: Fact): Outcome {
  if (by.target === target.seq) return by.outcome!;
  if (!by.targets?.includes(target.seq) || by.failed?.includes(target.seq)) return 'failed';
  const skipped = by.skipped?.filter((skip) => skip.target === target.seq).length;
  if (!skipped) return 'applied';
  return skipped < [...byRecord(target.inverse)].length ? 'partial' : 'failed';
}

const VERBS = { do: 'Revert', undo: 'Undo', redo: 'Redo' };

/** What an undo, a redo or a revert did to a target: `Undo`, `Partial redo`. */
export function verbOf({ kind }: Pick<Fact, 'kind'>, outcome: Outcome = 'applied'): string {
  if (outcome === 'applied') return VERBS[kind];
  return `${outcome === 'partial' ? 'Partial' : 'Failed'} ${VERBS[kind].toLowerCase()}`;
}

/** One line for an event. An undo or a redo has the label of the action that it moved, which alone would mislead. */
export function titleOf(event: Pick<Fact, 'kind' | 'outcome' | 'label'>): string {
  return event.kind === 'do' ? event.label : `${verbOf(event, event.outcome)}: ${event.label}`;
}

/** A record that an event wrote or skipped. `title` is the `title` or `name` that it gave it, if it did. */
export interface Mention {
  readonly path: string;
  readonly id: string;
  readonly title?: string;
}

const TITLE_FIELDS = ['title', 'name'];

const titleIn = (record: unknown) =>
  isObject(record)
    ? TITLE_FIELDS.map((field) => record[field]).find((text) => typeof text === 'string')
    : undefined;

/** The records of an event, each once. An erasure has all that it kept. */
export function mentionsOf(event: Partial<Pick<Fact, 'writes' | 'skipped' | 'baseline'>>): Mention[] {
  const found = new Map<string, Mention>();
  function add(collection: string, id: string, title?: string) {
    const path = pathOf(collection, id);
    if (title !== undefined || !found.has(path)) found.set(path, { path, id, title });
  }
  for (const { path, value } of [...(event.writes ?? []), ...(event.skipped ?? [])] as {
    path: string;
    value?: Json;
  }[]) {
    const [collection, id, field] = keysOf(path);
    if (id !== undefined) add(collection!, id, titleIn(field === undefined ? value : { [field]: value }));
  }
  for (const [collection, records] of Object.entries(event.baseline ?? {})) {
    for (const [id, record] of Object.entries(records)) add(collection, id, titleIn(record));
  }
  return [...found.values()];
}

/** Whether an event wrote or skipped anything at, within or around a path. */
export function concerns(event: Fact, path: string): boolean {
  const overlaps = (other: string) => `${other}/`.startsWith(`${path}/`) || path.startsWith(`${other}/`);
  if (event.baseline) return valueAt(event.baseline, path) !== undefined;
  return [...event.writes, ...(event.skipped ?? [])].some((each) => overlaps(each.path));
}

/** Whether a JSON Pointer names a record, or something in one. */
export function isWithinRecord(path: string): boolean {
  return path.startsWith('/') && keysOf(path).length > 1;
}

/** Which events are wanted. Times are in UTC, and both ends are included. */
export interface EventFilter {
  readonly stream?: string;
  readonly actor?: string;
  readonly device?: string;
  readonly type?: string;
  readonly kind?: Fact['kind'];
  readonly outcome?: Outcome;
  readonly since?: string;
  readonly until?: string;
}

/** The fields of a filter that an event must equal. */
export const EXACT_FILTERS = ['stream', 'actor', 'device', 'type', 'kind', 'outcome'] as const;

/** A stamp later than this was made by a wrong clock. */
export function latestCredible(present: string): string {
  return new Date(Date.parse(present) + 60_000).toISOString();
}

export function isInRange(at: string, { since = at, until = at }: EventFilter): boolean {
  return at >= since && at <= until;
}

/** The events that match, in order. One stamped after `present` is dated by its stream's next credible event, or else the last. */
export function* matching<E extends Fact>(
  events: Iterable<E>,
  filter: EventFilter,
  present: string,
): Generator<E> {
  const latest = latestCredible(present);
  let [stream, undated, lastAt]: [string?, E[]?, string?] = [];
  const dated = (at: string | undefined) =>
    undated?.splice(0).filter((event) => isInRange(at ?? event.at, filter)) ?? [];
  for (const event of events) {
    if (event.stream !== stream) {
      yield* dated(lastAt);
      [stream, undated, lastAt] = [event.stream, [], undefined];
    }
    if (EXACT_FILTERS.every((field) => (filter[field] ?? event[field]) === event[field]))
      undated!.push(event);
    if (event.at <= latest) yield* dated((lastAt = event.at));
    else if (!lastAt || !(filter.since ?? filter.until)) yield* dated(undefined);
  }
  yield* dated(lastAt);
}
