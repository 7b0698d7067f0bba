import { equal, isObject, own, type JsonObject } from '../json.js';
import type { FieldType } from './field.js';

/** The keys that a change wrote. */
const written = (before: JsonObject, after: JsonObject) =>
  Object.keys({ ...before, ...after }).filter((key) => !equal(own(before, key), own(after, key)));

/** An object whose keys are undone one by one. */
export const map: FieldType<JsonObject> = {
  holds: 'an object',
  fits: isObject,
  same: equal,
  clashes: (before = {}, after = {}, now = {}) =>
    written(before, after).some((key) => !equal(own(after, key), own(now, key))),
  merge(before = {}, after = {}, now, force) {
    const entries = new Map(Object.entries(now ?? {}));
    for (const key of written(before, after)) {
      if (!force && !equal(own(after, key), entries.get(key))) continue;
      if (Object.hasOwn(before, key)) entries.set(key, before[key]);
      else entries.delete(key);
    }
    return now || entries.size ? Object.fromEntries(entries) : undefined;
  },
  merges: true,
};
