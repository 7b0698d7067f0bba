/**
 * Captures don't look into ignored folders, which can be huge and which every build churns. So a deletion inside one
 * is noticed only if the command spells it out, as `rm out/data.csv` does.
 */
import { existsSync, readdirSync } from 'node:fs';
import { join, relative, sep } from 'node:path';
import { ancestors, childPath, type Capture, type Change } from 'turnback/files';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import { removedBy } from './shell-words.js';

/** How many paths are checked for one command. */
const CHECKED = 1000;

function namesIn(directory: string): string[] {
  try {
    return readdirSync(directory);
  } catch {
    return [];
  }
}

/** The paths inside ignored folders that a command is about to remove, each directory followed by what it holds. */
export function removalsInIgnored(
  { folder: { root } }: TrackedFolder,
  { uncaptured }: Capture,
  { command, cwd = root }: { command: string; cwd?: string },
): string[] | undefined {
  const named = removedBy(command, cwd).map((file) => relative(root, file).replaceAll(sep, '/'));
  if (!named.length) return undefined;
  const ignored = new Set(uncaptured.map(({ path }) => path));
  const isInside = (path: string) => ancestors(path).some((each) => ignored.has(each));
  const paths = named
    .filter((path) => (ignored.has(path) || isInside(path)) && existsSync(join(root, path)))
    .flatMap((path) => [path, ...namesIn(join(root, path)).map((name) => childPath(path, name))]);
  return [...new Set(paths.filter(isInside))].slice(0, CHECKED);
}

/** Those of such paths that are gone now. One whose directory is gone too is covered by that. */
export function deletedAmong({ folder: { root } }: TrackedFolder, paths: readonly string[] = []): Change[] {
  return paths
    .filter((path) => !existsSync(join(root, path)) && existsSync(join(root, path, '..')))
    .map((path) => ({ path, before: { type: 'uncaptured', reason: 'ignored' }, after: null }));
}
