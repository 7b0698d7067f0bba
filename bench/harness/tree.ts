import { execFileSync } from 'node:child_process';
import {
  appendFileSync,
  copyFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT, scale } from './index.js';

const FILES = Number(process.env.BENCH_FILES) || scale(20_000, 500);
const LARGEST_BYTES = 256 << 10;
const IGNORED =
  'node_modules/ *.log .DS_Store coverage/ /build .idea/ .vscode/ *.swp *.py[cod] .cache/ *.tgz';

function* filesUnder(folder: string, path = ''): Generator<string> {
  for (const entry of readdirSync(join(folder, path), { withFileTypes: true })) {
    if (entry.isDirectory()) yield* filesUnder(folder, join(path, entry.name));
    else if (entry.isFile() && !entry.name.startsWith('.git')) yield join(path, entry.name);
  }
}

/** Fills a folder with real files. Those of a second lap get a line more, so that they don't deduplicate. */
export function makeTree(root: string, files = FILES): string[] {
  const source = join(ROOT, 'node_modules');
  const originals = [...filesUnder(source)].filter(
    (path) => statSync(join(source, path)).size < LARGEST_BYTES,
  );
  const paths = Array.from({ length: files }, (_, at) => {
    const [lap, original] = [Math.floor(at / originals.length), originals[at % originals.length]!];
    const path = join(`part-${lap}`, original.replaceAll('node_modules', 'vendor'));
    mkdirSync(dirname(join(root, path)), { recursive: true });
    copyFileSync(join(source, original), join(root, path));
    if (lap > 0) appendFileSync(join(root, path), `\n${lap}`);
    return path;
  });
  writeFileSync(join(root, '.gitignore'), IGNORED.replaceAll(' ', '\n'));
  execFileSync('sync');
  return paths;
}

let edits = 0;

/** Ten of these paths, others each time. */
export const nextTen = (paths: string[]): string[] =>
  Array.from({ length: 10 }, () => paths[(++edits * 7919) % paths.length]!);

/** Changes ten files. Gives a test of whether they are all as they were. */
export function editTen(root: string, paths: string[], ten = nextTen(paths)): () => boolean {
  const chosen = ten.map((path) => join(root, path));
  const contents = chosen.map((file) => readFileSync(file));
  for (const file of chosen) appendFileSync(file, `\nedit ${edits}`);
  return () => chosen.every((file, at) => readFileSync(file).equals(contents[at]!));
}
