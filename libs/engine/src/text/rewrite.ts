/** Turns a new value for a whole text into edits, so that what it leaves alone keeps its identity. */
import { diffLines } from 'diff/lib/diff/line.js';
import { diffWordsWithSpace } from 'diff/lib/diff/word.js';
import type { TextEdit, TextEdits } from './edits.js';

/** A comparison takes time in proportion to the square of the differences, so it gives up past this many. */
const LIMIT = { maxEditLength: 500 };

/** Compares by words, or by lines if too many words differ. If too many lines do, it replaces everything. */
export function editsBetween(before: string, after: string): TextEdits {
  const parts = diffWordsWithSpace(before, after, LIMIT) ?? diffLines(before, after, LIMIT);
  if (!parts) return [[0, before.length, after]];
  const edits: TextEdit[] = [];
  let at = 0;
  for (const { value, added, removed } of parts) {
    if (added || removed) {
      const last = edits.at(-1);
      const [start, remove, insert] = last && last[0] + last[1] === at ? edits.pop()! : [at, 0, ''];
      edits.push(added ? [start, remove, insert + value] : [start, remove + value.length, insert]);
    }
    if (!added) at += value.length;
  }
  return edits;
}
