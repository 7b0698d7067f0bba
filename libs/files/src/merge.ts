import { hunksBetween, isBinary, splitLines } from './lines.js';
import type { Hunk } from './lines.js';

const sameHunk = (a: Hunk, b: Hunk) =>
  a.from === b.from && a.to === b.to && a.lines.join('') === b.lines.join('');

/**
 * Three-way merge by lines: `base` with the changes of both `ours` and `theirs`, or undefined if they
 * collide. As in git, changes that touch collide, since nothing says which goes first. Latin-1 maps each
 * byte to one character, so every encoding and line end passes through untouched.
 */
export function mergeBytes(base: Buffer, ours: Buffer, theirs: Buffer): Buffer | undefined {
  if (ours.equals(base) || ours.equals(theirs)) return theirs;
  if (theirs.equals(base)) return ours;
  if ([base, ours, theirs].some(isBinary)) return undefined;

  const lines = (bytes: Buffer) => splitLines(bytes.toString('latin1'));
  const old = lines(base);
  const hunks = [ours, theirs].flatMap((side) => hunksBetween(old, lines(side)));
  hunks.sort((a, b) => a.from - b.from);

  let merged = '';
  let last: Hunk | undefined;
  for (const hunk of hunks) {
    if (last && sameHunk(last, hunk)) continue;
    if (last && hunk.from <= last.to) return undefined;
    merged += old.slice(last?.to, hunk.from).join('') + hunk.lines.join('');
    last = hunk;
  }
  return Buffer.from(merged + old.slice(last?.to).join(''), 'latin1');
}
