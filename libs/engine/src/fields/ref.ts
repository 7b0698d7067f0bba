import { plain, type FieldType, type OnRemove, type Value } from './field.js';
import { set } from './set.js';

/** Any text may be an id here. One that names no record is a dangling link. */
const isText = (value: unknown) => typeof value === 'string';

/** The id of a record in `target`, or null. */
export const ref = (target: string, onRemove: OnRemove = 'refuse'): FieldType => ({
  ...plain,
  holds: `an id in ${target}, or null`,
  fits: (value) => value === null || isText(value),
  target,
  onRemove,
});

/** A set of such ids. */
export const refs = (target: string): FieldType => ({
  ...set,
  holds: `a list of distinct ids in ${target}`,
  fits: (value) => set.fits(value) && (value as unknown[]).every(isText),
  target,
  onRemove: 'clear',
});

/** The ids that a `ref` or a `refs` holds. */
export function idsIn(value: Value): readonly string[] {
  return typeof value === 'string' ? [value] : Array.isArray(value) ? (value as string[]) : [];
}

/** A `ref` or a `refs` without these ids. */
export function unlinked(value: Value, ids: readonly string[]): Value {
  const gone = new Set(ids);
  return Array.isArray(value) ? idsIn(value).filter((id) => !gone.has(id)) : null;
}
