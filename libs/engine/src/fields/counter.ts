import { equal } from '../json.js';
import type { FieldType } from './field.js';

const less = (before = 0, after = 0, now = 0) => now - (after - before);

/** A number that changes add to. Undo takes away what the change added. An absent one counts as 0. */
export const counter: FieldType<number> = {
  holds: 'a number',
  fits: (value) => typeof value === 'number',
  same: equal,
  // JSON has no infinity.
  clashes: (before, after, now) => after !== now && !Number.isFinite(less(before, after, now)),
  merge(before, after, now) {
    const value = less(before, after, now);
    return Number.isFinite(value) ? value : now;
  },
  merges: true,
  more: (value = 0) => value + 1,
};
