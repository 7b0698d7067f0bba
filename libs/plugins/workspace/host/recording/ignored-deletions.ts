/**
 * Captures don't look into ignored folders, which can be huge and which every build churns. So a deletion inside one
 * is noticed only if the command spells it out, as `rm out/data.csv` does.
 */
import { existsSync, readdirSync } from 'node:fs';
import { join, relative, resolve, sep } from 'node:path';
import { ancestors, childPath, type Capture, type Change } from 'turnback/files';
import type { TrackedFolder } from '../folders/tracked-folder.js';

const REMOVERS = new Set(['rm', 'rmdir', 'unlink', 'shred']);
/** How many paths are checked for one command. */
const CHECKED = 1000;

/** The absolute paths that a shell command removes, as far as its words tell. A pattern stands for its directory. */
function removedBy(command: string, start: string): string[] {
  const found: string[] = [];
  let cwd = start;
  for (const part of command.split(/[;&|()\n]/)) {
    const words = (part.match(/(?:"[^"]*"|'[^']*'|\\.|\S)+/g) ?? []).map((word) =>
      word.replace(/\\(.)|["']/g, '$1'),
    );
    const [program = '', ...args] = words
      .slice(words[0] === 'sudo' ? 1 : 0)
      .filter((word) => !word.startsWith('-'));
    if (program === 'cd') cwd = resolve(cwd, args[0] ?? '');
    if (REMOVERS.has(program))
      found.push(...args.map((arg) => resolve(cwd, arg.replace(/[^/]*[*?[{].*/, ''))));
  }
  return found;
}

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
