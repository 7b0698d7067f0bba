/** Lines, their differences and patches. This module uses nothing of Node's, so browsers can import it. */
import { diffArrays } from 'diff';
import { isContent, type Change, type PathState } from './model.js';
import type { Blobs } from './tree.js';

/** Lines `from` up to `to` of the old text are replaced by `lines`. */
export interface Hunk {
  from: number;
  to: number;
  lines: string[];
}

/** Lines added and removed. A binary file has none. */
export interface LineStats {
  added: number;
  removed: number;
  binary: boolean;
}

// Past this many differences the search would take seconds, so the rest counts as one block.
const MAX_EDITS = 2000;
const CONTEXT = 3;

function utf16(bytes: Uint8Array): string | undefined {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'utf-16le';
  return bytes[0] === 0xfe && bytes[1] === 0xff ? 'utf-16be' : undefined;
}

/** Whether bytes are something other than text. */
export const isBinary = (bytes: Uint8Array): boolean => !utf16(bytes) && bytes.subarray(0, 8000).includes(0);

/** Bytes as text to show, or undefined if they are binary. */
export const textOf = (bytes: Uint8Array): string | undefined =>
  isBinary(bytes) ? undefined : new TextDecoder(utf16(bytes), { ignoreBOM: true }).decode(bytes);

/** Lines with their ends, so that joining them gives the text again. */
export const splitLines = (text: string): string[] => text.match(/[^\r\n]*(?:\r\n?|\n)|[^\r\n]+/g) ?? [];

/** The positions of the lines that two texts share, as pairs in order. */
function commonLines(a: string[], b: string[]): [number, number][] {
  // A line that only one text has can't be shared. Leaving those out keeps a rewrite quick.
  const shared = (lines: string[], other: Set<string>) =>
    lines.flatMap((line, at) => (other.has(line) ? at : []));
  const [left, right] = [shared(a, new Set(b)), shared(b, new Set(a))];
  const parts = diffArrays(
    left.map((at) => a[at]!),
    right.map((at) => b[at]!),
    { maxEditLength: MAX_EDITS },
  );
  const pairs: [number, number][] = [];
  let [i, j] = [0, 0];
  for (const { added, removed, count } of parts ?? []) {
    if (added) j += count;
    else if (removed) i += count;
    else for (let n = 0; n < count; n++) pairs.push([left[i++]!, right[j++]!]);
  }
  return pairs;
}

/** The hunks that turn one list of lines into another. */
export function hunksBetween(a: string[], b: string[]): Hunk[] {
  const shortest = Math.min(a.length, b.length);
  let [start, tail] = [0, 0];
  while (start < shortest && a[start] === b[start]) start++;
  while (start + tail < shortest && a[a.length - 1 - tail] === b[b.length - 1 - tail]) tail++;
  const [left, right] = [a.slice(start, a.length - tail), b.slice(start, b.length - tail)];

  const hunks: Hunk[] = [];
  let [i, j] = [0, 0];
  for (const [x, y] of [...commonLines(left, right), [left.length, right.length] as const]) {
    if (x > i || y > j) hunks.push({ from: start + i, to: start + x, lines: right.slice(j, y) });
    [i, j] = [x + 1, y + 1];
  }
  return hunks;
}

/** Both sides of a change as lines to show, or undefined if either isn't text that we hold. */
function linesOf(blobs: Blobs, { before, after }: Change): [string[], string[]] | undefined {
  const side = (state: PathState) => {
    if (!isContent(state)) return state ? undefined : [];
    const text = textOf(blobs.get(state.hash));
    return text === undefined ? undefined : splitLines(text);
  };
  const [a, b] = [side(before), side(after)];
  return a && b && [a, b];
}

/** How many lines a change adds and removes. */
export function lineStats(blobs: Blobs, change: Change): LineStats {
  const sides = linesOf(blobs, change);
  const stats = { added: 0, removed: 0, binary: !sides };
  for (const { from, to, lines } of sides ? hunksBetween(...sides) : []) {
    stats.added += lines.length;
    stats.removed += to - from;
  }
  return stats;
}

/** The hunks of a unified diff. A line that doesn't match `lineEnd` is marked as a file's unfinished last line. */
export function formatHunks(old: string[], hunks: Hunk[], lineEnd = /[\r\n]$/): string {
  const groups: Hunk[][] = [];
  for (const hunk of hunks) {
    const group = groups.at(-1);
    if (group && hunk.from - group.at(-1)!.to <= 2 * CONTEXT) group.push(hunk);
    else groups.push([hunk]);
  }
  const mark = (sign: string, lines: string[]) =>
    lines
      .map(
        (line) =>
          sign +
          line +
          (line.endsWith('\n') ? '' : lineEnd.test(line) ? '\n' : '\n\\ No newline at end of file\n'),
      )
      .join('');
  const range = (start: number, count: number) => `${count ? start + 1 : start},${count}`;

  let [text, shift] = ['', 0];
  for (const group of groups) {
    const start = Math.max(0, group[0]!.from - CONTEXT);
    const end = Math.min(old.length, group.at(-1)!.to + CONTEXT);
    let [body, at, growth] = ['', start, 0];
    for (const { from, to, lines } of group) {
      body += mark(' ', old.slice(at, from)) + mark('-', old.slice(from, to)) + mark('+', lines);
      growth += lines.length - (to - from);
      at = to;
    }
    text += `@@ -${range(start, end - start)} +${range(start + shift, end - start + growth)} @@\n`;
    text += body + mark(' ', old.slice(at, end));
    shift += growth;
  }
  return text;
}

const gitMode = (state: PathState) => {
  if (!isContent(state)) return undefined;
  return state.type === 'link' ? '120000' : `100${state.mode.toString(8).padStart(3, '0')}`;
};

/** A change as a unified diff in git's form. It is the file's own text: escape it before showing it. */
export function patchOf(blobs: Blobs, change: Change): string {
  const { path, before, after } = change;
  const quote = (name: string) => (/["\\\t\r\n]/.test(name) ? JSON.stringify(name) : name);
  const [a, b] = [quote(`a/${path}`), quote(`b/${path}`)];
  let text = `diff --git ${a} ${b}\n`;
  const unknown = [before, after].find((side) => side?.type === 'uncaptured');
  if (unknown) return `${text}Not saved on one side: ${unknown.reason.replace('_', ' ')}\n`;

  const [oldMode, newMode] = [gitMode(before), gitMode(after)];
  if (!oldMode) text += `new file mode ${newMode}\n`;
  else if (!newMode) text += `deleted file mode ${oldMode}\n`;
  else if (oldMode !== newMode) text += `old mode ${oldMode}\nnew mode ${newMode}\n`;
  if (isContent(before) && isContent(after) && before.hash === after.hash) return text;

  const [oldName, newName] = [before ? a : '/dev/null', after ? b : '/dev/null'];
  const sides = linesOf(blobs, change);
  const body = sides && formatHunks(sides[0], hunksBetween(...sides));
  if (body) return `${text}--- ${oldName}\n+++ ${newName}\n${body}`;
  return sides && !(before && after) ? text : `${text}Binary files ${oldName} and ${newName} differ\n`;
}
