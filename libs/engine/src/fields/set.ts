import type { FieldType } from './field.js';

type Items<T = string | number> = readonly T[];

/** The items of `a` that `b` lacks. */
export function difference<T>(a: Items<T> = [], b: Items<T> = []): T[] {
  const other = new Set(b);
  return a.filter((item) => !other.has(item));
}

/** Distinct items, in no promised order. Undo removes what the change added, and restores what it removed. */
export const set: FieldType<Items> = {
  holds: 'a list of distinct strings or numbers',
  fits: (value) =>
    Array.isArray(value) &&
    value.every((item) => typeof item === 'string' || typeof item === 'number') &&
    new Set(value).size === value.length,
  same: (a, b) => a === b || (a?.length === b?.length && !difference(a, b).length),
  merge(before, after, now) {
    const kept = difference(now, difference(after, before));
    const restored = difference(difference(before, after), now);
    return restored.length ? [...kept, ...restored] : now && kept;
  },
  merges: true,
  // No real item is likely to be this one, and it is no record's id.
  more: (items = []) => [...items, '\0'],
};
