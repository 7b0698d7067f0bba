import type { Change } from './action.js';
import { asStored, isObject, type Json, type JsonObject } from './json.js';
import type { Model } from './model.js';
import { ID_RULE, diff, isId, reversed, type Draft, type Edit, type Op } from './patch.js';
import { refuse, type Refusal } from './refusal.js';

/** What a list of changes comes to. */
export interface Derived {
  /** The records that really change. */
  readonly edits: Edit[];
  readonly writes: Op[];
  readonly inverse: Op[];
  readonly exact: boolean;
}

/** Throws at what JSON would turn into `null` or `{}` without a word. */
function checkKept(value: unknown, field: string): void {
  if (typeof value === 'number' && !Number.isFinite(value))
    throw new TypeError(`the field ${field} is ${value}, which JSON can't hold`);
  if (typeof value !== 'object' || value === null || 'toJSON' in value) return;
  if (Symbol.toStringTag in value)
    throw new TypeError(
      `the field ${field} is a ${String(value[Symbol.toStringTag])}, which JSON can't hold`,
    );
  if (Array.isArray(value)) for (const item of value) checkKept(item, field);
  else for (const inner in value) checkKept((value as JsonObject)[inner], inner);
}

/** A value as it will read back from the log. Throws at what would be lost. */
export function stored(value: unknown, field: string): Json {
  const json = asStored(value);
  checkKept(value, field);
  return json;
}

/** Plain JavaScript has no compiler to catch a change of the wrong shape. */
function collectionOf(change: Change): string {
  if (isObject(change as unknown)) {
    if ('remove' in change) return change.remove;
    if ('put' in change && isObject(change.record)) return change.put;
    if ('update' in change && isObject(change.fields)) return change.update;
  }
  throw new TypeError('a change must be {put, id, record}, {update, id, fields} or {remove, id}');
}

function withFields(record: JsonObject | undefined, fields: Partial<JsonObject>): JsonObject {
  const copy: Record<string, Json | undefined> = { ...record };
  for (const [field, value] of Object.entries(fields)) {
    if (field === '__proto__') throw new TypeError('a field cannot be named __proto__');
    if (value === undefined) delete copy[field];
    else copy[field] = stored(value, field);
  }
  return copy;
}

/** The records that an action changes, as it has left them so far. */
export class Drafts {
  private readonly drafts = new Map<string, Draft>();

  constructor(private readonly model: Pick<Model, 'get'>) {}

  readonly get: Model['get'] = (collection, id) => {
    const draft = this.drafts.get(`${collection}/${id}`);
    return draft ? draft.after : this.model.get(collection, id);
  };

  all(): Draft[] {
    return [...this.drafts.values()];
  }

  /** Checks an action's changes, and makes them. A hidden record counts as missing, and can't be replaced. */
  add(
    changes: readonly Change[],
    writable: (collection: string) => boolean,
    hides?: (collection: string, id: string) => boolean,
  ): Refusal | undefined {
    for (const change of changes) {
      const collection = collectionOf(change);
      const { id } = change;
      if (!writable(collection)) throw new TypeError(`it writes outside its collections, to ${collection}`);
      if (!isId(id)) return refuse('invalid', `An id in ${collection} must be ${ID_RULE}`);
      const hidden = hides?.(collection, id);
      if (hidden && 'remove' in change) continue;
      if (hidden || ('update' in change && !this.get(collection, id)))
        return refuse('not_found', `There is no “${id}” in ${collection}`);
      this.change(collection, change);
    }
  }

  change(collection: string, change: Change): Draft {
    const { id, permanent } = change;
    const key = `${collection}/${id}`;
    let draft = this.drafts.get(key);
    if (!draft) {
      const before = this.model.get(collection, id);
      this.drafts.set(key, (draft = { collection, id, before, after: before, restored: before }));
    }
    if ('update' in change) {
      draft.after = withFields(draft.after, change.fields);
      const kept = permanent ? change.fields : change.undoTo;
      if (kept && draft.restored) draft.restored = withFields(draft.restored, kept);
    } else {
      const record = 'put' in change ? stored(change.record, id) : undefined;
      if (record !== undefined && !isObject(record)) throw new TypeError('a record must be an object');
      draft.after = record;
      if (permanent) draft.restored = record;
    }
    return draft;
  }
}

/** The net patch of an action's changes, and the inverse, from what they overwrite. */
export function derive(drafts: readonly Draft[]): Derived {
  const derived = { edits: [] as Edit[], writes: [] as Op[], inverse: [] as Op[], exact: true };
  for (const draft of drafts) {
    const writes = diff(draft);
    if (!writes.length) continue;
    let inverse = diff(reversed(draft));
    if (draft.restored !== draft.before) {
      const exact = JSON.stringify(inverse);
      inverse = chosenInverse(draft, writes);
      derived.exact &&= JSON.stringify(inverse) === exact;
    }
    // An edit of an absent text is undone to an empty one.
    for (const field in draft.texts) derived.exact &&= Object.hasOwn(draft.before!, field);
    derived.edits.push(draft);
    for (const op of writes) derived.writes.push(op);
    for (const op of inverse) derived.inverse.push(op);
  }
  return derived;
}

/** The inverse of a change that has `permanent` or `undoTo` parts. */
function chosenInverse(draft: Draft, writes: readonly Op[]): Op[] {
  const { restored, after } = draft;
  const undoable = Object.entries(draft.texts ?? {}).filter(([field]) => restored?.[field] !== after![field]);
  const written = new Set(writes.map(({ path }) => path));
  const inverse = diff(reversed({ ...draft, before: restored, texts: Object.fromEntries(undoable) }));
  return inverse.filter(({ path }) => written.has(path));
}
