/** The values in records and events, as an erasure looks at them. */
import {
  BLANK,
  EVENT_FIELDS,
  isObject,
  keysOf,
  pathOf,
  type Fact,
  type Json,
  type Patch,
  type RawState,
} from '#engine';

/** A text or a number, at any depth of a value. */
export type Leaf = string | number;

/** The value that a patch or a state has for one field. A record that goes has one with no `field`. */
export interface FieldValue {
  readonly collection: string;
  readonly id: string;
  /** The record's path. */
  readonly record: string;
  readonly field: string;
  readonly value: Json | undefined;
}

/** Those of a value's leaves that say anything. With `keys`, also the keys of its objects. */
export function leavesOf(value: unknown, keys = false, found: Leaf[] = []): Leaf[] {
  if (typeof value === 'string' || typeof value === 'number') {
    if (value && value !== BLANK) found.push(value);
  } else if (typeof value === 'object' && value) {
    if (keys && !Array.isArray(value)) for (const key in value) found.push(key);
    for (const inner of Object.values(value)) leavesOf(inner, keys, found);
  }
  return found;
}

export const textsOf = (value: unknown) => leavesOf(value).filter((leaf) => typeof leaf === 'string');

/** A value with its leaves replaced, and its keys too if `key` is given. It is the same value if nothing changes. */
export function mapLeaves(value: Json, leaf: (leaf: Leaf) => Leaf, key = (key: string) => key): Json {
  if (typeof value === 'string' || typeof value === 'number') return leaf(value);
  if (typeof value !== 'object' || !value) return value;
  const before = Object.entries(value) as [string, Json][];
  const after = before.map(
    ([name, inner]) => [isObject(value) ? key(name) : name, mapLeaves(inner, leaf, key)] as const,
  );
  if (after.every(([name, inner], at) => name === before[at]![0] && inner === before[at]![1])) return value;
  return isObject(value) ? Object.fromEntries(after) : after.map(([, inner]) => inner);
}

/** Each field that a patch sets or removes. A whole record gives all of its own, and one whose `field` is empty. */
export function fieldsIn(patch: Patch, found: FieldValue[] = []): FieldValue[] {
  for (const { path, value } of patch) {
    const [collection = '', id, field] = keysOf(path);
    if (id === undefined) continue;
    const record = field === undefined ? path : pathOf(collection, id);
    found.push({
      collection,
      id,
      record,
      field: field ?? '',
      value: field === undefined ? undefined : value,
    });
    if (field !== undefined || !isObject(value)) continue;
    for (const field in value) found.push({ collection, id, record, field, value: value[field] });
  }
  return found;
}

/** The same for all of an event's patches. */
export function fieldsOf({ writes, inverse, migratedTarget }: Fact): FieldValue[] {
  const found = fieldsIn(inverse, fieldsIn(writes));
  return migratedTarget ? fieldsIn(migratedTarget.inverse, fieldsIn(migratedTarget.writes, found)) : found;
}

/** The same for a state. */
export function* fieldsOfState(state: RawState): Generator<FieldValue> {
  for (const [collection, records] of Object.entries(state))
    for (const id in records)
      yield* fieldsIn([{ op: 'add', path: pathOf(collection, id), value: records[id]! }]);
}

/** The values of the fields that an action's `data` added to an event. */
export function extrasOf(event: Fact): unknown[] {
  const extras = [];
  for (const field in event) if (!(field in EVENT_FIELDS)) extras.push(event[field as keyof Fact]);
  return extras;
}

/** Whether an event is an action's own work, and doesn't restore or reshape older values. */
export const isOriginal = ({ kind, type, target, targets }: Fact) =>
  kind === 'do' && (target ?? targets) === undefined && type !== 'stream.migrate';
