/** Starts PGlite so that its commits survive a power cut, which by default they don't. */
import {
  closeSync,
  existsSync,
  fsync,
  fsyncSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { PGlite } from '@electric-sql/pglite';
import { NodeFS } from '@electric-sql/pglite/nodefs';
import { emptyCluster } from './template.js';

/** The PostgreSQL inside the pinned PGlite. It can't open the files of any other major version. */
const POSTGRES_MAJOR = '19';

const SETTINGS = [
  'fsync=on',
  // The default, fdatasync, does nothing under Emscripten.
  'wal_sync_method=fsync',
  'log_min_messages=fatal',
  'log_min_error_statement=panic',
  'log_line_prefix=',
  // There is no replica, so a table that is rewritten or restored need not go through the log as well.
  'wal_level=minimal',
  'max_wal_senders=0',
  'min_wal_size=32MB',
  'max_wal_size=128MB',
  // The operating system caches the files too, and can take that memory back, which WebAssembly never gives.
  'shared_buffers=16MB',
  // PGlite fills the default sort with zeros, which takes it all at once. This sort is taken as it is used.
  'shared_memory_type=sysv',
  'default_statistics_target=10',
];

interface NodeFsDriver {
  stream_ops: { fsync?(stream: { nfd?: number }): number };
  tryFSOperation(operation: () => void): void;
}

/** PGlite's file system, with the `fsync` that it lacks. */
class DurableFS extends NodeFS {
  /** Called once PGlite is loaded, before PostgreSQL starts. */
  onLoaded = (): unknown => undefined;

  override async init(...args: Parameters<NodeFS['init']>): ReturnType<NodeFS['init']> {
    const { emscriptenOpts } = await super.init(...args);
    const addFsync = (module: object) => {
      const driver = (module as { NODEFS: NodeFsDriver }).NODEFS;
      driver.stream_ops.fsync = ({ nfd }) => {
        if (nfd !== undefined) driver.tryFSOperation(() => fsyncSync(nfd));
        return 0;
      };
    };
    const preRun = [...(emscriptenOpts.preRun ?? []), addFsync];
    return { emscriptenOpts: { ...emscriptenOpts, preRun, postRun: [keepSharedMemoryClean, this.onLoaded] } };
  }
}

/** Only wire-protocol messages pass through it, so it need not look up the types for its own result parser. */
class Backend extends PGlite {
  override async _initArrayTypes(): Promise<void> {}
}

/**
 * An operating system gives PostgreSQL unused shared memory, but PGlite takes it from the end of the heap as it is.
 * This leaves a gap lower down for all that PostgreSQL allocates and frees before then.
 */
function keepSharedMemoryClean(module: object): void {
  const heap = module as { _malloc(bytes: number): number; _free(address: number): void };
  const gap = heap._malloc(8 << 20);
  heap._malloc(1 << 20);
  heap._free(gap);
}

/**
 * Starts the database in `folder`, which the caller has locked. A new one is marked as unfinished until
 * all of it is on disk, so a first start that is killed half way is simply done again.
 *
 * `onFatal` must not return: PGlite would go on with a backend that has died, and spin for ever.
 */
export async function startPglite(folder: string, onFatal: (message: string) => never): Promise<PGlite> {
  const data = join(folder, 'data');
  const unfinished = join(folder, 'unfinished');
  if (!existsSync(unfinished) && existsSync(data)) {
    requireVersion(data);
    return start(new DurableFS(data), onFatal);
  }

  writeFileSync(unfinished, '');
  await flush(folder);
  rmSync(data, { recursive: true, force: true });
  await emptyCluster(data);
  const files = readdirSync(data, { recursive: true, encoding: 'utf8' }).map((file) => join(data, file));
  // The disk catches up while PostgreSQL starts. Any earlier, PGlite's reads of its own files would wait for it.
  let flushed: Promise<unknown> | undefined;
  const fs = new DurableFS(data);
  fs.onLoaded = () => (flushed = Promise.all([...files, data, folder, dirname(folder)].map(flush)));
  const pglite = await start(fs, onFatal);
  await flushed;
  rmSync(unfinished);
  await flush(folder);
  return pglite;
}

async function start(fs: DurableFS, onFatal: (message: string) => never): Promise<PGlite> {
  const pglite = new Backend({
    fs,
    onStderr: (line) => /^(FATAL|PANIC): /.test(line) && onFatal(line.replace(/^\w+: +/, '')),
    startParams: [
      ...PGlite.defaultStartParams.filter((param) => param !== '-F'),
      ...SETTINGS.flatMap((setting) => ['-c', setting]),
    ],
  });
  await pglite.waitReady;
  return pglite;
}

function requireVersion(data: string): void {
  const found = readFileSync(join(data, 'PG_VERSION'), 'utf8').trim();
  if (found === POSTGRES_MAJOR) return;
  throw new Error(
    `it holds PostgreSQL ${found} files and this release runs PostgreSQL ${POSTGRES_MAJOR}. ` +
      'Run `turnback backup` with the release that made it, then `turnback restore` with this one',
  );
}

/** Opens the file at once, so that the flush goes ahead even while this thread is busy. */
function flush(path: string): Promise<void> {
  const fd = openSync(path, 'r');
  return promisify(fsync)(fd).finally(() => closeSync(fd));
}
