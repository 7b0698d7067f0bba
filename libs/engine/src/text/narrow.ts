/**
 * Infers the edits between two values of a text, so that a caret or unsent typing keeps its place. A client needs it
 * where it saw only the new value. It is rougher than `editsBetween`, whose library would add 2 KB to every app.
 */
import { splitsPair, type TextEdits } from './edits.js';
import { editsFrom } from './transform.js';

/**
 * A piece of one of these lengths that occurs once in the new text is taken to have stayed. The longest is for lists,
 * where short pieces recur in every line.
 */
const PIECES = [32, 12, 4];

/**
 * Edits that turn `before`, which starts at `offset`, into `after`: `likely` if they do, or else ones that leave alone
 * the passages that stay.
 */
export function narrowEdits(before: string, after: string, likely: TextEdits = [], offset = 0): TextEdits {
  const edits = editsFrom(before, after, likely);
  if (edits === likely) return likely;
  const [at, remove, insert] = edits[0]!;
  for (const length of PIECES.filter((length) => length < remove)) {
    for (const share of [0.5, 0.25, 0.75, 0.1, 0.9]) {
      const from = at + Math.floor((remove - length) * share);
      const piece = before.slice(from, from + length);
      const found = insert.indexOf(piece);
      if (found < 0 || found !== insert.lastIndexOf(piece) || splitsPair(before, from)) continue;
      return [
        ...narrowEdits(before.slice(at, from), insert.slice(0, found), [], offset + at),
        ...narrowEdits(before.slice(from, at + remove), insert.slice(found), [], offset + from),
      ];
    }
  }
  return [[offset + at, remove, insert]];
}
