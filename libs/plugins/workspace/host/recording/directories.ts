import { ancestors } from 'turnback/files';
import { LISTED_DIRECTORIES } from '../../kind/index.js';

/**
 * Those of the made or the removed directories that a card has room for. First come those without files, which
 * no file would bring back, and then the outermost, which stand for all that they hold.
 */
export function listedDirectories(
  directories: readonly string[],
  files: readonly { path: string }[],
): string[] {
  const all = new Set(directories);
  const withFiles = new Set(files.flatMap(({ path }) => ancestors(path)));
  const empty = directories.filter((path) => !withFiles.has(path));
  const outermost = directories.filter((path) => !ancestors(path).some((above) => all.has(above)));
  const kept = new Set([...new Set([...empty, ...outermost, ...directories])].slice(0, LISTED_DIRECTORIES));
  return directories.filter((path) => kept.has(path));
}
