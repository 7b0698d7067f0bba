/**
 * A SQLite database and its journals are one file in effect: a journal that meets another version of its database
 * corrupts it. So they are written together or not at all, and never while a program has them open.
 */
import { closeSync, openSync, readSync } from 'node:fs';
import { isLocked } from '#local/lock';
import type { Conflict, Write } from './model.js';
import { onDisk } from './names.js';
import { statAt } from './read.js';
import type { BlobStore } from './store.js';

const JOURNALS = ['-wal', '-journal'];
/** The `-shm` file is only an index, which the first program to open the database rebuilds. */
const COMPANION = /(?<=[^/])-(wal|journal|shm)$/;
const MAGIC = /^(377f068[23]|d9d505f920a163d7)/;
const MAGIC_BYTES = 8;

/** The database that a path would belong to, going by its name. */
export const databaseOf = (path: string): string | undefined =>
  COMPANION.test(path) ? path.replace(COMPANION, '') : undefined;

/** Whether these are the bytes of a journal that SQLite would apply. */
export const isJournal = (bytes: Buffer): boolean => MAGIC.test(bytes.toString('hex', 0, MAGIC_BYTES));

interface Place {
  root: string;
  store: BlobStore;
}

function isFileAt(root: string, path: string): boolean {
  try {
    return statAt(root, path)?.isFile() === true;
  } catch {
    // A name may be too long to take a suffix.
    return false;
  }
}

function isJournalAt(root: string, path: string): boolean {
  if (!isFileAt(root, path)) return false;
  const [fd, start] = [openSync(onDisk(root, path), 'r'), Buffer.alloc(MAGIC_BYTES)];
  try {
    readSync(fd, start);
    return isJournal(start);
  } finally {
    closeSync(fd);
  }
}

/** The parts of a database, itself or a journal, that are on disk and not written although another part is. */
export function unwrittenParts(
  { root, store }: Place,
  writes: ReadonlyMap<string, Write>,
  path: string,
): string[] {
  const database = databaseOf(path) ?? path;
  const journals = JOURNALS.map((suffix) => database + suffix);
  if (path !== database) {
    const { before, after } = writes.get(path)!;
    const sides = [before, after].flatMap((side) => (side && store.find(side.hash)) ?? []);
    if (!journals.includes(path) || !sides.some(isJournal)) return [];
  }
  return [database, ...journals].filter(
    (part) => !writes.has(part) && (part === database ? isFileAt : isJournalAt)(root, part),
  );
}

/**
 * The journals that a series of changes would leave beside a version of their database that they never belonged to.
 * That can't happen if each change of either is a change of both.
 */
export function strayJournals(store: BlobStore, changes: readonly Write[]): string[] {
  const results = new Map(changes.flatMap(({ path, after }) => (databaseOf(path) ? [[path, after]] : [])));
  const countOf = (path: string | undefined) => changes.filter((change) => change.path === path).length;
  return [...results].flatMap(([path, after]) => {
    const bytes = after && store.find(after.hash);
    return bytes && isJournal(bytes) && countOf(path) !== countOf(databaseOf(path)) ? path : [];
  });
}

/** Why one of `writes` would damage a database, if it would. */
export function databaseConflict(
  place: Place,
  writes: ReadonlyMap<string, Write>,
  path: string,
): Conflict | undefined {
  const { root } = place;
  const database = databaseOf(path) ?? path;
  if (!JOURNALS.some((suffix) => writes.has(database + suffix) || isFileAt(root, database + suffix)))
    return undefined;
  if (isFileAt(root, database) && isLocked(onDisk(root, database))) return { path, reason: 'in_use' };
  return unwrittenParts(place, writes, path).length ? { path, reason: 'journal' } : undefined;
}
