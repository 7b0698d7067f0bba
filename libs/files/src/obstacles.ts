import { accessSync, constants } from 'node:fs';
import { databaseConflict } from './databases.js';
import type { Defined } from './disk.js';
import { ancestors, childPath, type Conflict, type Write } from './model.js';
import { listFolder, onDisk } from './names.js';
import { statAt } from './read.js';
import type { BlobStore } from './store.js';

/** A folder on disk, and which paths in it may be written. */
export interface WritableFolder {
  root: string;
  store: BlobStore;
  allows(path: string): boolean;
  /** Like `mapPaced`, and shows as the folder's progress meanwhile. */
  each<T, U>(label: string, items: readonly T[], visit: (item: T) => U): Promise<Defined<U>[]>;
}

/** A path's deepest ancestor that exists and is reached through no symlink. '' is the root. */
export function nearestFolder(root: string, path: string): string {
  let nearest = '';
  for (const folder of ancestors(path)) {
    if (!statAt(root, folder)?.isDirectory()) break;
    nearest = folder;
  }
  return nearest;
}

/** The paths that name the same file as an earlier one, on a disk that ignores case or accents. */
export function findAliases(root: string, paths: Iterable<string>): string[] {
  const spellings = new Map<string, string>();
  return [...paths].filter((path) => {
    const folded = path.normalize().toLowerCase();
    const other = spellings.get(folded);
    spellings.set(folded, path);
    const inode = other && statAt(root, other)?.ino;
    return inode !== undefined && inode === statAt(root, path)?.ino;
  });
}

/** The writes that can't be made: those that would leave the folder, or remove what the plan doesn't name. */
export function findObstacles(folder: WritableFolder, writes: readonly Write[]): Promise<Conflict[]> {
  return folder.each('Checking files', writes, obstacleFinder(folder, writes));
}

/** Those, and the writes that would damage a database. An interrupted checkout must skip this, and finish. */
export function findConflicts(folder: WritableFolder, writes: readonly Write[]): Promise<Conflict[]> {
  const obstacleTo = obstacleFinder(folder, writes);
  const byPath = new Map(writes.map((write) => [write.path, write]));
  return folder.each(
    'Checking files',
    writes,
    (write) => obstacleTo(write) ?? databaseConflict(folder, byPath, write.path),
  );
}

/** Gives the check for one of `writes`. */
export function obstacleFinder(
  folder: WritableFolder,
  writes: readonly Write[],
): (write: Write) => Conflict | undefined {
  const { root } = folder;
  const deleted = new Set(writes.filter(({ after }) => !after).map(({ path }) => path));
  const written = new Set(writes.filter(({ after }) => after).map(({ path }) => path));

  const empties = (path: string): boolean =>
    listFolder(root, path).every((entry) => {
      const child = childPath(path, entry.name);
      return entry.isDirectory() ? folder.allows(child) && empties(child) : deleted.has(child);
    });

  const nearestByParent = new Map<string, string>();
  function nearestWritable(path: string): string {
    const parent = path.slice(0, path.lastIndexOf('/') + 1);
    if (!nearestByParent.has(parent)) {
      const nearest = nearestFolder(root, path);
      accessSync(onDisk(root, nearest), constants.W_OK);
      nearestByParent.set(parent, nearest);
    }
    return nearestByParent.get(parent)!;
  }

  function isClear({ path, after }: Write): boolean {
    const nearest = nearestWritable(path);
    if (!after) return true;
    if (ancestors(path).some((above) => written.has(above))) return false;
    const next = ancestors(path).find((above) => above.length > nearest.length);
    if (next) return deleted.has(next) || !statAt(root, next);
    return !statAt(root, path)?.isDirectory() || empties(path);
  }

  return (write) => {
    if (!folder.allows(write.path)) return { path: write.path, reason: 'unsafe' };
    try {
      if (isClear(write)) return undefined;
    } catch {
      // A path without read or write permission is blocked too.
    }
    return { path: write.path, reason: 'blocked' };
  };
}
