export type Json = null | boolean | number | string | readonly Json[] | JsonObject;

export interface JsonObject {
  readonly [field: string]: Json | undefined;
}

/** Whether a value is an object with fields: not `null` and not a list. */
export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** A field's value, never one inherited from `Object.prototype`. */
export function own(record: JsonObject, field: string): Json | undefined {
  return Object.hasOwn(record, field) ? record[field] : undefined;
}

/** A shallow copy. V8 gives each plain spread that is later frozen a hidden class of its own, which triples its size. */
export function copyOf(record: JsonObject | undefined): Record<string, Json | undefined> {
  return { __proto__: Object.prototype as JsonObject, ...record };
}

/** Deep equality of JSON values. Key order is ignored, and absent is not `null`. */
export function equal(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) {
    if (!Array.isArray(b) || a.length !== b.length) return false;
    for (let i = 0; i < a.length; i++) if (!equal(a[i], b[i])) return false;
    return true;
  }
  if (!isObject(a) || !isObject(b)) return false;
  let fields = 0;
  for (const field in a) {
    if (!equal(a[field], own(b, field))) return false;
    fields++;
  }
  return fields === Object.keys(b).length;
}

/** A value as it will read back from the log, so that live state and replay cannot differ. */
export function asStored(value: unknown): Json {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return value;
  return JSON.parse(JSON.stringify(value)) as Json;
}

/** Freezes a value and all that it holds. */
export function deepFreeze<T>(value: T): T {
  if (typeof value === 'object' && value !== null && !Object.isFrozen(value)) {
    for (const inner of Object.values(value)) deepFreeze(inner);
    Object.freeze(value);
  }
  return value;
}

/** A new object with no prototype, so that any id is a safe key. */
export const bare = <T extends object>(from?: T): T => Object.assign(Object.create(null) as T, from);
