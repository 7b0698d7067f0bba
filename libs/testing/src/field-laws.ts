/** The laws of declared fields. They are worked out from the log, not from the engine's marks and indexes. */
import assert from 'node:assert/strict';
import {
  idsIn,
  keysOf,
  pathOf,
  restoreAll,
  valueAt,
  type Fact,
  type Json,
  type Model,
  type RawState,
  type Schema,
} from '#engine';
import { MemoryLog, stateWith, throughJson } from './memory-log.js';

/** A copy of a state without its stamps, and with its sets sorted. */
export function comparable(schema: Schema, state: RawState): RawState {
  const copy = throughJson(state);
  for (const [collection, fields] of Object.entries(schema.declarations?.fields ?? {})) {
    for (const record of Object.values(copy[collection] ?? {}) as Record<string, Json>[]) {
      for (const field in fields) {
        const [type, value] = [schema.typeOf(collection, field), record[field]];
        if (type.stamp) delete record[field];
        else if (type.merges && Array.isArray(value))
          record[field] = value.map((item) => JSON.stringify(item)).sort();
      }
    }
  }
  return copy;
}

/** The events of the entry that an event made or joined, up to that event. */
export function groupOf(events: readonly Fact[], event: Fact): readonly Fact[] {
  const { seq, joins, entry } = event;
  return joins ? events.slice(joins - 1, seq).filter((each) => each.entry === entry) : [event];
}

export function danglingIn(schema: Schema, state: RawState): string[] {
  return schema.references.flatMap(({ collection, field, target }) =>
    Object.entries(state[collection] ?? {}).flatMap(([id, record]) =>
      idsIn(record[field])
        .filter((other) => !state[target]?.[other])
        .map((other) => `${pathOf(collection, id)}/${field} points at ${pathOf(target, other)}`),
    ),
  );
}

/** The events that an undo, a redo or a revert took back in one record. */
function takenBack(events: readonly Fact[], event: Fact, record: string): Fact[] {
  const { kind, target, targets = target ? [target] : [], outcome, failed, skipped } = event;
  const isSkipped = (seq: number) =>
    failed?.includes(seq) || skipped?.some((skip) => skip.path === record && (skip.target ?? seq) === seq);
  return (outcome === 'failed' ? [] : targets)
    .filter((seq) => !isSkipped(seq))
    .flatMap((seq) => (kind === 'undo' ? groupOf(events, events[seq - 1]!) : events[seq - 1]!));
}

/** What an event added to a counter, by what its inverse says. */
function added({ writes, inverse }: Fact, path: string): number {
  const [after, before] = [writes, inverse].map((patch) => patch.find((op) => op.path === path));
  return before ? Number(after?.value ?? 0) - Number(before.value ?? 0) : 0;
}

/** The counter at `path` holds its first value, and what each action that stands has added since. */
function checkCounter(events: readonly Fact[], path: string, model: Model): void {
  const [collection, id] = keysOf(path);
  const record = pathOf(collection!, id!);
  const touches = ({ writes }: Fact, at: string) => writes.some((op) => op.path === at);
  // Here the counter was last declared, added with its record, or changed by more than its inverse says.
  const isStart = (event: Fact) =>
    event.declarations ??
    (event.type === 'stream.migrate' ||
      touches(event, record) ||
      (event.exact === false && touches(event, path)));
  const start = events.findLast(isStart)!;
  const since = events.slice(start.seq);
  const times = new Map<Fact, number>();
  const count = (event: Fact, sign: number): void => {
    if (event.outcome && event.seq > start.seq && !event.migratedTarget)
      for (const each of takenBack(events, event, record)) count(each, -sign);
    else times.set(event, (times.get(event) ?? 0) + sign);
  };
  for (const event of since) count(event, 1);
  // What was undone of a record that came and went is not a sum.
  if ([...times.keys()].some((event) => touches(event, record))) return;

  let sum = Number(valueAt(new MemoryLog(events.slice(0, start.seq)).model.state, path) ?? 0);
  let scale = Math.abs(sum);
  for (const [event, stands] of times) {
    const amount = added(event, path);
    const isOnce = stands === 0 || stands === (event.seq > start.seq ? 1 : -1) || event.outcome;
    assert.ok(!amount || isOnce, `What event ${event.seq} added to ${path} is counted ${stands} times`);
    sum += amount * stands;
    scale += Math.abs(amount);
  }
  const value = Number(valueAt(model.state, path) ?? 0);
  assert.ok(
    !(Math.abs(value - sum) > scale * 1e-9),
    `${path} is ${value}, but what stands adds up to ${sum}`,
  );
}

/** Takes back, newest first, all since the last change that can't be undone exactly. */
function checkUndoingAll(events: readonly Fact[], model: Model): void {
  const isFinal = ({ entry, exact, writes, declarations }: Fact) =>
    declarations ??
    (exact === false || (entry === undefined && writes.some(({ path }) => !path.startsWith('/members/'))));
  const { seq } = events.findLast(isFinal)!;
  const start = new MemoryLog(events.slice(0, seq)).model.state;
  if (danglingIn(model.schema, start).length) return;
  const undoable = events.slice(seq).filter(({ entry }) => entry !== undefined);
  const last = events.at(-1)!;
  const { writes, skipped } = restoreAll(model, undoable.reverse(), last, () => ({}));
  assert.deepEqual(skipped, [], 'Undoing everything skips records');
  const end = stateWith(model, writes);
  const [got, wanted] = [end, start].map((state) => comparable(model.schema, { ...state, members: {} }));
  assert.deepEqual(got, wanted, 'Undoing everything does not give the start');
}

/** Throws unless a log whose last command made `made` obeys the laws of its declared fields. */
export function checkFieldLaws({ events, model }: MemoryLog, made: readonly Fact[]): void {
  const { schema, state } = model;
  if (!schema.declarations || !made.length) return;
  // One that is older than its declaration is not this command's fault.
  const old = danglingIn(schema, new MemoryLog(events.slice(0, -made.length)).model.state);
  assert.deepEqual(
    danglingIn(schema, state).filter((link) => !old.includes(link)),
    [],
    'A reference dangles',
  );
  for (const { path } of made.flatMap(({ writes }) => writes)) {
    const [collection = '', id = '', field = ''] = keysOf(path);
    if (schema.declarations.fields[collection]?.[field] === 'counter' && model.get(collection, id))
      checkCounter(events, path, model);
  }
  checkUndoingAll(events, model);
}
