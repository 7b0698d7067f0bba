import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

/** The branch, or else the commit, that the repository around a folder has checked out. Needs no git. */
export function gitHead(folder: string): string | undefined {
  const link = join(folder, '.git');
  if (!existsSync(link)) return dirname(folder) === folder ? undefined : gitHead(dirname(folder));
  const read = (file: string) => readFileSync(file, 'utf8').trim();
  const gitDir = statSync(link).isFile() ? resolve(folder, read(link).replace(/^gitdir: /, '')) : link;
  const head = join(gitDir, 'HEAD');
  return existsSync(head) ? read(head).replace(/^ref: (refs\/heads\/)?/, '') : undefined;
}
