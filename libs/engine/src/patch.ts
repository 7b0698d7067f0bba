import { equal, own, type Json, type JsonObject } from './json.js';
import { edited, type TextCause, type TextChange, type TextEdits } from './text/edits.js';

/**
 * One operation, on a record that comes or goes, or on one field of a record that stays. All are from RFC 6902
 * but `edit`, which only a text field has.
 */
export type Op =
  | { readonly op: 'add' | 'replace'; readonly path: string; readonly value: Json }
  | { readonly op: 'remove'; readonly path: string; readonly value?: undefined }
  | { readonly op: 'edit'; readonly path: string; readonly edits: TextEdits; readonly value?: undefined };

export type Patch = readonly Op[];

/** One record before and after a change; `undefined` is absent. */
export interface Edit {
  readonly collection: string;
  readonly id: string;
  readonly before: JsonObject | undefined;
  readonly after: JsonObject | undefined;
  /** By field, how its texts change. */
  readonly texts?: Readonly<Record<string, TextChange>>;
}

/** An edit that an action is still making. */
export interface Draft extends Edit {
  after: JsonObject | undefined;
  texts?: Edit['texts'];
  /** The record as undo should leave it: `before`, unless the action said otherwise. */
  restored: JsonObject | undefined;
}

/** The operations of a patch that concern one record. `field` is absent on the record itself. */
export interface RecordOps {
  readonly collection: string;
  readonly id: string;
  readonly ops: { readonly field: string | undefined; readonly op: Op }[];
}

export const isTextEdit = (op: Op) => op.op === 'edit';

export const ID_RULE =
  '1 to 128 characters without control characters, other than __proto__, constructor and prototype';

/** Whether a value can name a record, a user or a command. */
export function isId(value: unknown): value is string {
  return (
    typeof value === 'string' &&
    /^[^\p{Cc}\p{Cs}]{1,128}$/u.test(value) &&
    value !== '__proto__' &&
    value !== 'constructor' &&
    value !== 'prototype'
  );
}

const escape = (key: string) => (/[~/]/.test(key) ? key.replaceAll('~', '~0').replaceAll('/', '~1') : key);

/** The JSON Pointer of a record. */
export function pathOf(collection: string, id: string): string {
  return `/${collection}/${escape(id)}`;
}

/** The JSON Pointer that has these keys. */
export function pointerOf(keys: readonly string[]): string {
  return `/${keys.map(escape).join('/')}`;
}

/** Whether a value is a JSON Pointer below the root. */
export function isPath(value: unknown): value is string {
  return typeof value === 'string' && value.startsWith('/') && !/~(?![01])/.test(value);
}

/** The pointers met lately. A fold meets the same ones again and again, and fresh keys are slow to look up by. */
const SPLIT = new Map<string, readonly string[]>();
const SPLIT_MOST = { paths: 4096, length: 512 };

/** The keys of a JSON Pointer: collection, id, field. */
export function keysOf(path: string): readonly string[] {
  let keys = SPLIT.get(path);
  if (keys) return keys;
  keys = path.slice(1).split('/');
  if (path.includes('~')) keys = keys.map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
  if (SPLIT.size >= SPLIT_MOST.paths) SPLIT.clear();
  if (path.length <= SPLIT_MOST.length) SPLIT.set(path, keys);
  return keys;
}

/** The value at a JSON Pointer, or `undefined` if there is none. */
export function valueAt(root: JsonObject, path: string): Json | undefined {
  let value: Json | undefined = root;
  for (const key of keysOf(path)) {
    if (typeof value !== 'object' || value === null) return undefined;
    value = own(value as JsonObject, key);
  }
  return value;
}

/** Splits a patch by record, in order of first mention. A whole collection has the id `''`. */
export function byRecord(patch: Patch): RecordOps[] {
  const records: RecordOps[] = [];
  const seen = patch.length > 1 ? new Map<string, RecordOps>() : undefined;
  for (const op of patch) {
    const [collection = '', id = '', field] = keysOf(op.path);
    const known = seen?.get(`${collection}/${id}`);
    if (known) {
      known.ops.push({ field, op });
    } else {
      const record = { collection, id, ops: [{ field, op }] };
      seen?.set(`${collection}/${id}`, record);
      records.push(record);
    }
  }
  return records;
}

/** A record with its operations applied. The original is left as it was. */
export function patched(record: JsonObject | undefined, { ops }: RecordOps): JsonObject | undefined {
  let copy: Record<string, Json | undefined> | undefined;
  for (const { field, op } of ops) {
    if (field === undefined) {
      [record, copy] = [op.value as JsonObject | undefined, undefined];
    } else {
      record = copy ??= { ...record };
      if (op.op === 'remove') delete copy[field];
      else copy[field] = op.op === 'edit' ? edited(own(copy, field), op.edits) : op.value;
    }
  }
  return record;
}

/** The net change of one record. Swap `before` and `after` to get its inverse. */
export function diff({ collection, id, before, after, texts }: Edit): Op[] {
  if (before === after && !(texts && after)) return [];
  const path = pathOf(collection, id);
  if (after === undefined) return [{ op: 'remove', path }];
  if (before === undefined) return [{ op: 'add', path, value: after }];
  const ops: Op[] = [];
  // A template would keep its pieces, which take three times the memory of the joined text.
  const pathTo = (field: string) => [path, escape(field)].join('/');
  const isEdited = (field: string) => texts?.[field]?.edits?.length;
  for (const field in texts)
    if (isEdited(field)) ops.push({ op: 'edit', path: pathTo(field), edits: texts[field]!.edits });
  for (const field in after) {
    const [old, value] = [own(before, field), after[field] as Json];
    if ((texts && isEdited(field)) || equal(old, value)) continue;
    ops.push({ op: old === undefined ? 'add' : 'replace', path: pathTo(field), value });
  }
  for (const field in before) {
    if (!Object.hasOwn(after, field) && !isEdited(field)) ops.push({ op: 'remove', path: pathTo(field) });
  }
  return ops.length > 1 ? ops.sort((a, b) => (a.path < b.path ? -1 : 1)) : ops;
}

/** The same edit, taken backwards. */
export function reversed({ collection, id, before, after, texts }: Edit): Edit {
  const edit = { collection, id, before: after, after: before };
  if (!texts) return edit;
  const back = Object.entries(texts).map(
    ([field, { edits, inverse }]) => [field, { edits: inverse, inverse: edits }] as const,
  );
  return { ...edit, texts: Object.fromEntries(back) };
}

/** The `textCauses` of the event that makes these edits. */
export function textCausesOf(edits: readonly Edit[]): Record<string, TextCause> | undefined {
  let causes: Record<string, TextCause> | undefined;
  for (const { collection, id, texts } of edits) {
    for (const field in texts) {
      const { cause } = texts[field]!;
      if (cause) (causes ??= {})[pointerOf([collection, id, field])] = cause;
    }
  }
  return causes;
}
