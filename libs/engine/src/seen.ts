/** The records as a device saw them when it issued a command. `overwrites.ts` detects conflicts from them. */
import type { Fact, RawState } from './event.js';
import type { Value } from './fields/field.js';
import { equal, isObject, own, type JsonObject } from './json.js';
import type { Model } from './model.js';
import { byRecord, pathOf } from './patch.js';
import { edited } from './text/edits.js';

/**
 * By a record's path, the versions of it that the device knew, abridged; `null` is absent. The first is
 * the one that it displayed. If that included optimistic updates, other versions follow, such as the confirmed one.
 */
export type Seen = Readonly<Record<string, readonly (JsonObject | null)[]>>;

/** In place of `Seen`, when the device had not loaded the stream, so that any value in it may be newer. */
export const UNSEEN = 'unseen';

/** Text and lists whose JSON is longer than this are abridged. */
const LONG = 1024;

const byKey = ([a]: [string, unknown], [b]: [string, unknown]) => (a < b ? -1 : 1);
const sortKeys = (_key: string, value: unknown) =>
  isObject(value) ? Object.fromEntries(Object.entries(value).sort(byKey)) : value;

/** Two multiplicative hashes of 32 bits. Not cryptographic, because it must be synchronous in a browser. */
function hashes(text: string): string[] {
  let [a, b] = [1, text.length];
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    a = Math.imul(a ^ code, 0x01000193);
    b = Math.imul(b + code, 0x5bd1e995) ^ (b >>> 15);
  }
  return [a, b].map((hash) => (hash >>> 0).toString(36));
}

const digest = (text: string) => `#${hashes(text).join('.')}`;

/** Ten characters that stand for a value's JSON, by which a client tells the server what it holds. */
export function fingerprint(value: unknown): string {
  return hashes(JSON.stringify(value))
    .map((hash) => hash.padStart(5, '0').slice(-5))
    .join('');
}

/** A value with each long text replaced by its digest, and each long list by a list of its digest. */
export function abridged(value: Value): Value {
  if (typeof value === 'string') return value.length > LONG ? digest(value) : value;
  if (isObject(value)) {
    let short = value;
    for (const key in value) {
      const inner = abridged(value[key]);
      if (inner === value[key]) continue;
      if (short === value) short = { ...value };
      (short as Record<string, Value>)[key] = inner;
    }
    return short;
  }
  if (!Array.isArray(value)) return value;
  const text = JSON.stringify(value, sortKeys);
  return text.length > LONG ? [digest(text)] : value;
}

/** Whether a value is one of these abridged ones. */
export function isAmong(value: Value, versions: readonly Value[]): boolean {
  const short = abridged(value);
  return versions.some((version) => equal(version, short));
}

/** A state for an action, whose records come from `get`. Listing ids uses `peek` instead. */
export function viewThrough(state: RawState, get: Model['get'], peek = get): RawState {
  const recordsOf = (name: string) =>
    new Proxy(state[name]!, {
      get: (_, id) => (typeof id === 'string' ? get(name, id) : undefined),
      has: (_, id) => get(name, String(id)) !== undefined,
      ownKeys: (records) => Object.keys(records).filter((id) => peek(name, id)),
    });
  return new Proxy(state, { get: (_, name) => recordsOf(name as string) });
}

/** Past this many characters, `OwnWrites` is cleared. The server then reads such values from the log. */
const REMEMBERED = 512 * 1024;

/**
 * What one device's queued commands wrote on the server. A timestamp or a position may differ from the
 * prediction, and the device's later commands must not mistake that for another device's edit.
 */
export class OwnWrites {
  private readonly fields = new Map<string, JsonObject>();
  private size = 0;

  /** Notes an event of a command that had this `seen`, before the model applies it. */
  note(model: Pick<Model, 'get'>, seen: Seen | typeof UNSEEN, { stream, writes }: Fact): void {
    if (this.size > REMEMBERED) this.clear();
    for (const { collection, id, ops } of byRecord(writes)) {
      const path = pathOf(collection, id);
      // A device that loads only queries doesn't know a new record as absent, so `seen` leaves it out.
      const isWhole = ops[0]!.field === undefined;
      const known = seen === UNSEEN ? [null] : (seen[path] ?? (isWhole && [null]));
      const versions = known && this.versionsOf(stream, path, known);
      if (!versions) continue;
      let fields = this.fields.get(stream + path);
      let copy: Record<string, Value> | undefined;
      const before = model.get(collection, id) ?? {};
      for (const { field, op } of ops) {
        const value = abridged(op.op === 'edit' ? edited(before[field!], op.edits) : op.value);
        this.size += path.length + (JSON.stringify(value)?.length ?? 0);
        if (field === undefined) fields = value as JsonObject | undefined;
        // Skip a field whose old value the device never saw: the new value may include another device's edit.
        else if (
          isAmong(
            own(before, field),
            versions.map((version) => own(version ?? {}, field)),
          )
        )
          (fields = copy ??= { ...fields })[field] = value;
      }
      if (fields) this.fields.set(stream + path, fields);
    }
  }

  /** The same `seen`, with the device's own writes as one more version of each record that has any. */
  addTo(stream: string, seen: Seen): Seen {
    return Object.fromEntries(
      Object.entries(seen).map(([path, versions]) => [path, this.versionsOf(stream, path, versions)]),
    );
  }

  clear(): void {
    this.fields.clear();
    this.size = 0;
  }

  /** These versions of a record, and one more if the device has written to it. */
  versionsOf(stream: string, path: string, versions: Seen[string]): Seen[string] {
    const fields = this.fields.get(stream + path);
    return fields ? [...versions, { ...versions[0], ...fields }] : versions;
  }
}
