import { textOf, type TextEdits } from '#engine';

/** What an object or a list counts for besides its contents: each takes far more memory than its two brackets. */
const CONTAINER_BYTES = 32;
const NUMBER_BYTES = 8;

/** Text this short is counted by its length alone. */
const SHORT = 32;
const NOT_PLAIN = /[^ !#-[\]-~]/;

/** About how many bytes a value takes as JSON, plus 32 for each object and list. The limits are in this measure. */
export function sizeOf(value: unknown): number {
  if (typeof value === 'string') {
    const plain = value.length <= SHORT || !NOT_PLAIN.test(value);
    return plain ? value.length + 2 : Buffer.byteLength(JSON.stringify(value));
  }
  if (typeof value !== 'object' || value === null) return value === undefined ? 0 : NUMBER_BYTES;
  let size = CONTAINER_BYTES;
  if (Array.isArray(value)) for (const item of value) size += sizeOf(item);
  else for (const key in value) size += fieldSize(key, (value as Record<string, unknown>)[key]);
  return size;
}

/** What one field adds to its object. An absent one adds nothing. */
export function fieldSize(key: string, value: unknown): number {
  return value === undefined ? 0 : sizeOf(key) + sizeOf(value);
}

/** How much these edits add to a text field. It reads only what they remove. */
export function growthOfText(key: string, old: unknown, edits: TextEdits): number {
  const text = textOf(old);
  return edits.reduce(
    (growth, [at, remove, insert]) =>
      growth + sizeOf(insert) - sizeOf(remove ? text.slice(at, at + remove) : ''),
    text === old ? 0 : fieldSize(key, '') - fieldSize(key, old),
  );
}
