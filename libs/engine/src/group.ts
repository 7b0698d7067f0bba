/**
 * One gesture, one step. Each command of a group is its own event, and its history holds them as one entry: the
 * last event, with the group's net change as its writes and inverse. For a text it holds only the group's first
 * edit, which is enough to name it: the text's characters show what the whole group did.
 */
import { actionsOf, type Fact, type Patches } from './event.js';
import { undone, type Value } from './fields/field.js';
import type { Schema } from './fields/schema.js';
import { own, type JsonObject } from './json.js';
import { movesOf } from './marks.js';
import {
  byRecord,
  diff,
  isTextEdit,
  keysOf,
  pathOf,
  reversed,
  type Edit,
  type Op,
  type Patch,
} from './patch.js';
import { edited } from './text/edits.js';

/** A group ends before its writes and inverse pass this many bytes of JSON. An event may take twice as many. */
const GROUP_BYTES = 16 * 1024 * 1024;

interface GroupEntry extends Fact {
  readonly bytes: number;
}

const encoder = new TextEncoder();
const bytesOf = ({ writes, inverse }: Patches) =>
  encoder.encode([...writes, ...inverse].map((op) => JSON.stringify(op)).join('')).length;
const bytesOfEntry = (entry: Fact) => (entry.joins ? (entry as GroupEntry).bytes : bytesOf(entry));

/** Whether this is the entry of several events, and not the last of those events. */
export const isGroup = (entry: Fact) =>
  entry.joins !== undefined && (entry as GroupEntry).bytes !== undefined;

/** Whether one event could still undo an entry, with this change added to it. */
export function hasRoom(entry: Fact, change: Patches): boolean {
  return bytesOfEntry(entry) + bytesOf(change) <= GROUP_BYTES;
}

/** What can be undone of a change to one record. Unless `whole`, it holds only the fields that changed. */
interface Step extends Edit {
  readonly whole: boolean;
}

function stepsOf({ writes, inverse }: Patches): Map<string, Step> {
  const left = new Map(writes.map(({ path, value }) => [path, value]));
  const steps = byRecord(inverse).map(({ collection, id, ops }) => {
    const whole = ops[0]!.field === undefined;
    const side = (valueOf: (op: Op) => Value) =>
      whole
        ? (valueOf(ops[0]!.op) as JsonObject | undefined)
        : recordOf(ops.map(({ field, op }) => [field!, valueOf(op)]));
    const step = {
      collection,
      id,
      whole,
      before: side((op) => op.value),
      after: side((op) => left.get(op.path)),
    };
    return [pathOf(collection, id), step] as const;
  });
  return new Map(steps);
}

const recordOf = (fields: Iterable<readonly [string, Value]>): JsonObject =>
  Object.fromEntries([...fields].filter(([, value]) => value !== undefined));

const fieldsOf = ({ before, after }: Edit) => Object.keys({ ...before, ...after });

/** A record with a step taken back. What someone else has written since stays. */
function without(schema: Schema, step: Edit, record: JsonObject): JsonObject {
  const fields = new Map(Object.entries(record));
  for (const field of fieldsOf(step)) {
    const values = [own(step.before!, field), own(step.after!, field), own(record, field)] as const;
    fields.set(field, undone(schema.typeOf(step.collection, field, ...values), ...values));
  }
  return recordOf(fields);
}

/** Two steps on one record as one. Someone else may have changed the record between them. */
function combined(schema: Schema, first: Step, next: Step): Edit {
  if (!first.after) return next.before ? next : { ...next, before: first.before };
  if (!next.before) return next;
  if (!first.before) {
    // The group made the record, and may remove it only if it holds nothing but the group's own work.
    if (next.after) return { ...first, after: without(schema, reversed(next), first.after) };
    return schema.same(first.collection, first.after, next.before) ? { ...next, before: undefined } : next;
  }
  if (next.whole) return { ...next, before: without(schema, first, next.before) };
  const rewritten = new Set(fieldsOf(next));
  const rest = recordOf(Object.entries(first.after).filter(([field]) => !rewritten.has(field)));
  return {
    ...next,
    before: without(schema, first, { ...rest, ...next.before }),
    after: { ...rest, ...next.after },
  };
}

/** A history's entry, once the next event of its group has joined it. */
export function joined(schema: Schema, entry: Fact, event: Fact): GroupEntry {
  const records = new Set(event.writes.map(({ path }) => recordPath(path)));
  // Most events change one record, and its path rules out nearly all of a large entry's at a glance.
  const [prefix = ''] = records.size === 1 ? records : [];
  const [touched, untouched] = split(
    entry,
    ({ path }) => path.startsWith(prefix) && records.has(recordPath(path)),
  );
  const [[oldEdits, oldValues], [edits, values]] = [split(touched, isTextEdit), split(event, isTextEdit)];
  const net = netOf(schema, oldValues, values);

  const writes = new Map(net.writes.map((op) => [op.path, op]));
  for (const op of edits.writes.filter(isTextEdit)) {
    const write = writes.get(op.path) ?? writes.get(recordPath(op.path));
    if (write) writes.set(write.path, withEdits(write, op));
  }
  // A text that the group wrote whole is undone whole.
  const firstEdits = new Map([...oldEdits.writes, ...edits.writes].reverse().map((op) => [op.path, op]));
  const textInverse = [...oldEdits.inverse, ...edits.inverse].filter(
    ({ path }) =>
      !writes.has(recordPath(path)) && !writes.has(path) && writes.set(path, firstEdits.get(path)!),
  );

  const actions = [...new Set([...actionsOf(entry), ...actionsOf(event)])];
  const merges = (entry.joins ? entry.marks : movesOf(schema, entry)) ?? movesOf(schema, event);
  return {
    ...event,
    writes: untouched.writes.concat([...writes.values()]),
    inverse: untouched.inverse.concat(net.inverse, textInverse),
    actions: actions.length > 1 ? actions : event.actions,
    tag: event.tag ?? entry.tag,
    redoable: event.redoable ?? entry.redoable,
    marks: merges && { [event.joins!]: [null, 0] },
    textCauses: undefined,
    bytes: bytesOfEntry(entry) - bytesOf(oldValues) + bytesOf(net) + bytesOf(edits),
  };
}

/** The operations that `picks` picks, and the others. */
function split({ writes, inverse }: Patches, picks: (op: Op) => boolean): [Patches, Patches] {
  const parts = (patch: Patch) => {
    const picked = patch.filter(picks);
    return [picked, picked.length ? patch.filter((op) => !picks(op)) : patch] as const;
  };
  const [[pickedWrites, otherWrites], [pickedInverse, otherInverse]] = [parts(writes), parts(inverse)];
  return [
    { writes: pickedWrites, inverse: pickedInverse },
    { writes: otherWrites, inverse: otherInverse },
  ];
}

/** A write of a whole record or field, with a later edit of a text in it. */
function withEdits(write: Op, { path, edits }: Op & { op: 'edit' }): Op {
  if (write.value === undefined) return write;
  if (write.path === path) return { ...write, value: edited(write.value, edits) };
  const [record, field] = [write.value as JsonObject, keysOf(path)[2]!];
  return { ...write, value: { ...record, [field]: edited(own(record, field), edits) } };
}

/** Two changes of values as one. Only the first one's steps on the second one's records are combined. */
function netOf(schema: Schema, first: Patches, next: Patches): Patches {
  const steps = stepsOf(next);
  const [old, kept] = split(first, ({ path }) => steps.has(recordPath(path)));
  const earlier = stepsOf(old);
  const edits = [...steps]
    .map(([path, step]) => (earlier.has(path) ? combined(schema, earlier.get(path)!, step) : step))
    .filter(({ collection, before, after }) => !schema.same(collection, before, after));
  return {
    writes: kept.writes.concat(edits.flatMap(diff)),
    inverse: kept.inverse.concat(edits.map(reversed).flatMap(diff)),
  };
}

/** The path of the record that a path is in. */
function recordPath(path: string): string {
  const end = path.indexOf('/', path.indexOf('/', 1) + 1);
  return end < 0 ? path : path.slice(0, end);
}
