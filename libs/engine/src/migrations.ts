/**
 * Changing a record's shape. A stream is brought up to its kind's version by `stream.migrate` events, so replay
 * needs none of the kind's code. Commands and history entries of an older version are migrated when they are used.
 */
import { stored } from './changes.js';
import type { Command, CommandContext, MissingEvents } from './command.js';
import type { Fact, Patches } from './event.js';
import { deepFreeze, isObject, type JsonObject } from './json.js';
import { misfitOf } from './fields/schema.js';
import type { Kind } from './kind.js';
import type { Model } from './model.js';
import {
  byRecord,
  diff,
  isTextEdit,
  keysOf,
  patched,
  pathOf,
  reversed,
  type Edit,
  type Op,
  type Patch,
} from './patch.js';
import { dangling } from './references.js';
import { refuse, type Refusal } from './refusal.js';
import type { Seen } from './seen.js';

/** About how much JSON of migrated records makes one event. */
const SLICE = 128 * 1024;

/** The migration functions of one collection, for the versions after `from`, oldest first. */
function stepsOf(kind: Kind, from: number, collection: string) {
  return Object.entries(kind.migrations).flatMap(([version, { records = {} }]) =>
    Number(version) > from && Object.hasOwn(records, collection) ? records[collection]! : [],
  );
}

/** A record of the version `from`, in the kind's shape. Throws, naming the record, if a migration fails. */
export function migratedRecord<R extends JsonObject | undefined>(
  kind: Kind,
  from: number,
  { collection, id }: Pick<Edit, 'collection' | 'id'>,
  record: R,
): R {
  try {
    for (const step of record ? stepsOf(kind, from, collection) : []) {
      const next: unknown = step(deepFreeze(record));
      if (!isObject(next) || next instanceof Promise) throw new TypeError('it must return the record');
      record = stored(next, id) as R;
    }
    return record;
  } catch (error) {
    throw new Error(`${pathOf(collection, id)}: ${error instanceof Error ? error.message : String(error)}`);
  }
}

/**
 * The events that bring a model up to its kind's version, a slice of the work at a time. Apply each slice's events
 * before taking the next, and commit all of them or none. Throws, naming the record, if a migration fails.
 */
export function* migrate(
  kind: Kind,
  model: Model,
  command: string,
  { stream, now }: Pick<CommandContext, 'stream' | 'now'>,
): Generator<Fact[]> {
  const from = model.schema.version;
  if (!model.seq || from >= kind.version) return;
  // The log keeps the old values, and nothing takes a migration back, so it has no inverse.
  const event = (writes: Op[], declarations?: Fact['declarations']): Fact => ({
    stream,
    seq: model.seq + 1,
    command,
    kind: 'do',
    type: 'stream.migrate',
    label: `Migrated to version ${kind.version}`,
    actor: 'system',
    device: null,
    at: now,
    writes,
    inverse: [],
    exact: false,
    kindVersion: kind.version,
    ...(declarations && { declarations }),
  });
  const eventsOf = (edits: Edit[]) => {
    const misfit = edits.map((edit) => misfitOf(model.schema, edit)).find(Boolean);
    const fault = misfit ?? dangling(model, edits)[0]?.reason;
    if (fault) throw new Error(fault);
    const writes = edits.flatMap(diff);
    return writes.length ? [event(writes)] : [];
  };

  const gained = kind.collections.filter((name) => !model.state[name]);
  yield [
    event(
      gained.map((name) => ({ op: 'add', path: `/${name}`, value: {} })),
      kind.declarations,
    ),
  ];
  for (const collection of kind.collections.filter((name) => stepsOf(kind, from, name).length)) {
    let [edits, size] = [[] as Edit[], 0];
    const records = model.state[collection]!;
    for (const id of model.hooks?.idsOf(records) ?? Object.keys(records)) {
      const before = model.get(collection, id);
      const after = migratedRecord(kind, from, { collection, id }, before);
      edits.push({ collection, id, before, after });
      if ((size += JSON.stringify([id, after]).length) < SLICE) continue;
      yield eventsOf(edits);
      [edits, size] = [[], 0];
    }
    yield eventsOf(edits);
  }
}

/** The refusal of a node whose kind is older than a stream or a command. A newer node will answer. */
export function tooOld(kind: Kind, version: number): Refusal {
  return refuse(
    'unavailable',
    `This server has version ${kind.version} of the kind ${kind.name}, and needs ${version}`,
  );
}

/** A command of an older version, as the kind takes it now. Throws if a migration does. */
export function migratedCommand<C extends Command>(kind: Kind, command: C): C {
  const { version: from = kind.version } = command;
  for (const [version, { commands = {} }] of Object.entries(kind.migrations)) {
    if (Number(version) <= from || !Object.hasOwn(commands, command.type)) continue;
    const { type, args = {} } = commands[command.type]!(command.args);
    if (typeof type !== 'string' || !isObject(args)) throw new TypeError('it must return { type, args }');
    command = { ...command, type, args: stored(args, 'args') };
  }
  return command;
}

/** A command with the records of its `seen` in the kind's shape. */
export function migratedSeen<C extends Command>(kind: Kind, command: C): C {
  const { version = kind.version, seenVersion = version, seen } = command;
  if (!isObject(seen) || seenVersion >= kind.version) return command;
  const records = Object.entries(seen as Seen).map(([path, versions]) => {
    const [collection = '', id = ''] = keysOf(path);
    const migrated = versions.flatMap((each) => {
      try {
        return each && migratedRecord(kind, seenVersion, { collection, id }, each);
      } catch {
        // A long value is abridged, which a migration may not expect. At worst this is a false conflict.
        return [];
      }
    });
    // What the device's own commands have written since is in the new shape already.
    return [path, [...migrated, ...versions]] as const;
  });
  return { ...command, seen: Object.fromEntries(records) };
}

/** An edit needs no migrating: its text is still the same one, or else it is gone. */
const withoutTextEdits = (patch: Patch) => patch.filter((op) => !isTextEdit(op));

/** Whether an event wrote records in a shape that a migration has changed since. */
export function hasOldShape(kind: Kind, { kindVersion = 1, inverse }: Fact): boolean {
  return (
    kindVersion < kind.version &&
    byRecord(withoutTextEdits(inverse)).some(
      ({ collection }) => stepsOf(kind, kindVersion, collection).length,
    )
  );
}

/**
 * The writes and inverse of such an event in the kind's shape: each record is migrated whole, as it was before
 * the event and after it. Throws if a migration does.
 */
export function migratedPatches(
  kind: Kind,
  event: Fact,
  { fetched }: Pick<CommandContext, 'fetched'>,
): Patches | MissingEvents {
  const { seq, kindVersion: from = 1 } = event;
  const written = new Map(
    byRecord(withoutTextEdits(event.writes)).map((each) => [pathOf(each.collection, each.id), each]),
  );
  const records = byRecord(withoutTextEdits(event.inverse));
  // An event holds only the fields that it changed.
  const partial = records.filter(
    ({ collection, ops }) => ops[0]!.field !== undefined && stepsOf(kind, from, collection).length,
  );
  const past = fetched?.records.get(seq);
  if (partial.length && !past)
    return { missing: { records: partial.map(({ collection, id }) => pathOf(collection, id)), at: seq } };
  if (partial.some(({ collection, id }) => !past!.get(pathOf(collection, id))))
    throw new Error('The state as it was then has been erased');

  const edits = records.map((record) => {
    const path = pathOf(record.collection, record.id);
    const after = patched(past?.get(path), written.get(path)!);
    const before = patched(after, record);
    return {
      ...record,
      before: migratedRecord(kind, from, record, before),
      after: migratedRecord(kind, from, record, after),
    };
  });
  return {
    writes: [...edits.flatMap(diff), ...event.writes.filter(isTextEdit)],
    inverse: [...edits.map(reversed).flatMap(diff), ...event.inverse.filter(isTextEdit)],
  };
}
