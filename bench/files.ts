/**
 * Checkpoints and restores beside a shadow git repository, on copies of the packages in `node_modules`.
 * `BENCH_FILES=200000` repeats it on a tree ten times the size.
 *
 * Both sides start from a warm page cache. Turnback's figures include `fsync`; git's don't, since by
 * default it doesn't flush loose objects.
 */
import { execFileSync } from 'node:child_process';
import {
  appendFileSync,
  copyFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
} from 'node:fs';
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Folder, planRestore, Store } from '../dist/libs/files/src/index.js';
import { alternate, median, ratio, report, ROOT, scale, tempFolder, timed } from './harness/index.js';

const FILES = Number(process.env.BENCH_FILES) || scale(20_000, 500);
const LARGEST_BYTES = 256 << 10;
const IGNORED =
  'node_modules/ *.log .DS_Store coverage/ /build .idea/ .vscode/ *.swp *.py[cod] .cache/ *.tgz';

// Compression off is git's fastest first commit; the rest speed up finding and recording small changes.
const TUNED = {
  'core.compression': '0',
  'core.untrackedCache': 'true',
  'core.preloadIndex': 'true',
  'feature.manyFiles': 'true',
  'index.skipHash': 'true',
  'gc.auto': '0',
  'maintenance.auto': 'false',
  'user.name': 'bench',
  'user.email': 'bench@example.com',
};

function* filesUnder(folder: string, path = ''): Generator<string> {
  for (const entry of readdirSync(join(folder, path), { withFileTypes: true })) {
    if (entry.isDirectory()) yield* filesUnder(folder, join(path, entry.name));
    else if (entry.isFile() && !entry.name.startsWith('.git')) yield join(path, entry.name);
  }
}

/** Fills a folder with real files. Those of a second lap get a line more, so that they don't deduplicate. */
function makeTree(root: string): string[] {
  const source = join(ROOT, 'node_modules');
  const originals = [...filesUnder(source)].filter(
    (path) => statSync(join(source, path)).size < LARGEST_BYTES,
  );
  const paths = Array.from({ length: FILES }, (_, at) => {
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

/** What both sides can do to the tree. */
interface Side {
  checkpoint(): Promise<string> | string;
  restore(checkpoint: string): unknown;
  close(): unknown;
}

async function openTurnback(root: string) {
  const home = tempFolder();
  const store = await Store.open(join(home, 'store'));
  const folder = new Folder({ root, store, stateDir: join(home, 'state'), watch: true });
  return {
    store,
    folder,
    checkpoint: async () => (await folder.capture()).tree,
    async restore(tree: string) {
      const result = await folder.checkout(await planRestore(folder, tree));
      if (!result.ok) throw new Error(result.detail);
      folder.settle();
    },
    async close() {
      await folder.close();
      await store.close();
      rmSync(home, { recursive: true });
    },
  };
}

function openGit(root: string): Side {
  const home = tempFolder();
  const env = { PATH: process.env.PATH, HOME: home, GIT_DIR: join(home, 'git'), GIT_WORK_TREE: root };
  const git = (...args: string[]) => execFileSync('git', args, { cwd: root, env, stdio: 'pipe' });
  git('init');
  for (const [name, value] of Object.entries(TUNED)) git('config', name, value);
  return {
    checkpoint() {
      git('add', '-A');
      git('commit', '-q', '--allow-empty', '--no-verify', '-m', 'checkpoint');
      const head = readFileSync(join(env.GIT_DIR, 'HEAD'), 'utf8').slice('ref: '.length).trim();
      return readFileSync(join(env.GIT_DIR, head), 'utf8').trim();
    },
    restore: (commit) => git('reset', '-q', '--hard', commit),
    close: () => rmSync(home, { recursive: true }),
  };
}

export default async function files() {
  const root = tempFolder();
  const paths = makeTree(root);
  const rows: (string | number)[][] = [];
  const addRow = (title: string, samples: Record<'turnback' | 'git', number[]>) => {
    const [ours, theirs] = [median(samples.turnback), median(samples.git)];
    rows.push([title, ours, theirs, ratio(theirs, ours)]);
  };

  const first = (open: (root: string) => Side | Promise<Side>) => async () => {
    const side = await open(root);
    const took = await timed(() => side.checkpoint());
    await side.close();
    execFileSync('sync');
    return took;
  };
  addRow(
    'First checkpoint',
    await alternate({ turnback: first(openTurnback), git: first(openGit) }, { rounds: scale(3, 1) }),
  );

  const [turnback, git] = [await openTurnback(root), openGit(root)];
  const { files, bytes } = await turnback.folder.capture();
  await git.checkpoint();
  execFileSync('sync');

  let edits = 0;
  const editTen = () => {
    const chosen = Array.from({ length: 10 }, () => join(root, paths[(++edits * 7919) % paths.length]!));
    const contents = chosen.map((file) => readFileSync(file));
    for (const file of chosen) appendFileSync(file, `\nedit ${edits}`);
    return () => chosen.every((file, at) => readFileSync(file).equals(contents[at]!));
  };
  /** Times each side in turn, having let it catch up with what the other did to the tree. */
  const compare = async (title: string, measure: (side: Side, checkpoint: string) => Promise<number>) => {
    const round = (side: Side) => async () => measure(side, await side.checkpoint());
    addRow(title, await alternate({ turnback: round(turnback), git: round(git) }, { rounds: scale(11, 1) }));
  };

  await compare('Nothing changed', (side) => timed(() => side.checkpoint()));
  await compare('Ten files changed', (side) => (editTen(), timed(() => side.checkpoint())));
  await compare('Restore ten files', async (side, checkpoint) => {
    const areBack = editTen();
    await side.checkpoint();
    const took = await timed(() => side.restore(checkpoint));
    if (!areBack()) throw new Error('The restore left a file changed');
    return took;
  });
  await compare('Ten files changed, by a full walk', (side) => {
    editTen();
    return timed(() => (side === turnback ? turnback.folder.capture({ full: true }) : side.checkpoint()));
  });

  const megabytes = (amount: number) => amount / 2 ** 20;
  const title = `Milliseconds, on ${files.toLocaleString('en-US')} files and ${Math.round(megabytes(bytes))} MiB`;
  report(title, ['', 'Turnback', 'Shadow git, tuned', 'Lead'], rows);

  const raw = turnback.store.size;
  const compacting = await timed(() => turnback.store.compact());
  report(
    'Compression afterwards, and memory',
    ['Milliseconds', 'MiB before', 'MiB after', 'Peak MiB of this process'],
    [[compacting, megabytes(raw), megabytes(turnback.store.size), process.resourceUsage().maxRSS / 1024]],
  );
  await turnback.close();
}
