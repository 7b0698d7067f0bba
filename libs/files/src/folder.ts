import { mkdirSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { Checkout, type CheckoutResult, type Recovered } from './checkout.js';
import { isAbsence, mapPaced, type Defined } from './disk.js';
import { LocalCopies } from './local-copies.js';
import { FilesError, isWithin, type LeftOut, type PathState, type Plan, type Roots } from './model.js';
import { isSafePath } from './names.js';
import { PrivateFolders } from './private-folders.js';
import { MAX_FILE_BYTES, statAt, uncaptured } from './read.js';
import { NestedRepositories, Repository } from './repository.js';
import { IgnoreRules, type OuterRules } from './rules.js';
import { Scan, type Depth, type Progress } from './scan.js';
import { isSecretName } from './secrets.js';
import { Snapshot } from './snapshot.js';
import { CachedFolder, loadCache, saveCache } from './stat-cache.js';
import type { BlobStore } from './store.js';
import { Watcher } from './watcher.js';

/** How to open a folder. */
export interface FolderOptions {
  root: string;
  store: BlobStore;
  /** A private place outside the root, for this folder's stat cache and journal. */
  stateDir: string;
  /** Watch for changes, so that a capture costs only what changed. For long-lived processes. Default false. */
  watch?: boolean;
  /** Also obey the ignore rules of the git repository around the root, and keep local copies. Default true. */
  outerRules?: boolean;
  /** Folders never to capture or write, should they lie in the root: Turnback's home, for one. Absolute, or from the root. */
  exclude?: string[];
  /** Larger files are uncaptured. Default 100 MiB. */
  maxFileBytes?: number;
}

/** How to capture. */
export interface CaptureOptions {
  /** Check every file, whatever the watcher says. */
  full?: boolean;
  /** Put off the periodic walk, for a caller that reads its own files from the disk anyway. */
  trustWatcher?: boolean;
  /** Look only at these paths, and take the rest as last captured. The first capture looks at everything. */
  paths?: readonly string[];
  /** Leave out what the last capture found ignored, even if no rule says so any more. */
  keepIgnored?: boolean;
  onProgress?: (progress: Progress) => void;
}

/** A folder's whole content, durably stored. */
export interface Capture {
  tree: string;
  files: number;
  bytes: number;
  /** An ignored folder is listed once, without what it holds. */
  uncaptured: LeftOut[];
  /** Of those, how many are folders, and the paths that have a local copy. */
  uncapturedFolders: number;
  copied: string[];
}

/** The step of a plan or a checkout that is under way. */
export interface Step {
  label: string;
  done: number;
  total: number;
}

// Writes through a memory map or an outside hard link are never reported, so a full scan runs periodically.
const FULL_WALK_EVERY_MS = 10_000;
const SAVE_AFTER_READS = 500;

/** Resolves the links in a path, of which the last parts may not exist yet. */
export function realPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (!isAbsence(error) || dirname(path) === path) throw error;
    const folder = realPath(dirname(path));
    const place = join(folder, basename(path));
    // Writing through a dangling link creates its target.
    return statAt(folder, basename(path))?.isSymbolicLink()
      ? realPath(resolve(folder, readlinkSync(place)))
      : place;
  }
}

/** A folder on disk whose states are saved in a store, and can be brought back. */
export class Folder {
  readonly store: BlobStore;
  readonly maxFileBytes: number;
  readonly privateFolders: PrivateFolders;
  step: Step | undefined;
  #root = '';
  #excluded = new Set<string>();
  #repository!: Repository;
  #nested: NestedRepositories | undefined;
  /** The state of git's index at the last capture. */
  #index = '';
  readonly #copies: LocalCopies | undefined;
  readonly #checkout: Checkout;
  readonly #pin = (): Roots => ({ trees: this.#tree ? [this.#tree] : [], blobs: this.#checkout.blobs() });
  #watcher: Watcher | undefined;
  #cache: CachedFolder | undefined;
  #tree: string | undefined;
  /** The last capture's inputs besides the folder's entries, such as outer ignore rules. Undefined after a failure. */
  #captureInputs: string | undefined;
  /** Some paths are left out only because of `keepIgnored`. */
  #keptIgnored = false;
  #walkDue = 0;
  #unsavedReads = 0;

  constructor(private readonly options: FolderOptions) {
    this.store = options.store;
    this.maxFileBytes = options.maxFileBytes ?? MAX_FILE_BYTES;
    mkdirSync(options.stateDir, { recursive: true, mode: 0o700 });
    this.privateFolders = new PrivateFolders(join(options.stateDir, 'private-folders.json'));
    this.#checkout = new Checkout(this, join(options.stateDir, 'journal.json'));
    if (options.outerRules !== false)
      this.#copies = new LocalCopies(this.store, () => this.#repository, join(options.stateDir, 'salt'));
    this.setRoot(options.root);
    this.store.pins.add(this.#pin);
  }

  get root(): string {
    return this.#root;
  }

  /** Whether a capture costs only what changed. */
  get isWatched(): boolean {
    return this.#watcher !== undefined;
  }

  /** Says where the folder is, as after it was moved. */
  setRoot(root: string): void {
    const { stateDir, exclude = [], watch, outerRules } = this.options;
    this.#root = realPath(resolve(root));
    this.#excluded = new Set([resolve(stateDir), ...exclude].flatMap((path) => this.pathOf(path) ?? []));
    this.#repository = new Repository(this.#root);
    if (outerRules !== false) this.#nested = new NestedRepositories(this.#root);
    this.#stopWatching();
    if (watch) this.#watcher = Watcher.start(this.#root, join(stateDir, 'markers'));
  }

  /** Like `mapPaced`, and shows as `step` meanwhile. */
  each<T, U>(label: string, items: readonly T[], visit: (item: T) => U): Promise<Defined<U>[]> {
    const step = (this.step = { label, done: 0, total: items.length });
    const counted = (item: T) => {
      step.done++;
      return visit(item);
    };
    return mapPaced(items, counted).finally(() => (this.step = undefined));
  }

  /** The path that a write to `file` would change, following links. Undefined outside the root or in `.git`. */
  pathOf(file: string): string | undefined {
    const inside = relative(this.root, realPath(resolve(this.root, file)));
    const path = inside.replaceAll(sep, '/');
    return !isAbsolute(inside) && isSafePath(path) ? path : undefined;
  }

  /** Whether an untrusted path is safe to read and write. */
  allows(path: string): boolean {
    return isSafePath(path) && ![...this.#excluded].some((folder) => isWithin(path, folder));
  }

  /** Stores the folder as it is now. Throws `full` or `unreadable`, and never gives an older tree instead. */
  capture(options: CaptureOptions = {}): Promise<Capture> {
    return this.store.withLock(async () => {
      try {
        return await this.#capture(options);
      } catch (error) {
        this.#captureInputs = undefined;
        // This failure is being reported now, so the store need not fail the next capture with it.
        await this.store.flush().catch(() => {});
        const { syscall, message } = error as NodeJS.ErrnoException;
        throw syscall ? new FilesError('unreadable', `Can't save ${this.root}: ${message}`) : error;
      }
    });
  }

  async #capture(options: CaptureOptions): Promise<Capture> {
    const { full, trustWatcher, paths, keepIgnored = false, onProgress } = options;
    const { root, store, maxFileBytes, privateFolders } = this;
    const cache = (this.#cache ??= loadCache(this.#cacheFile));
    const outer = this.#outerRules();
    const { ino, birthtimeMs } = statSync(root);
    const inputs = JSON.stringify([root, ino, birthtimeMs, store.losses, outer]);

    let depth: Depth = 'afresh';
    if (inputs === this.#captureInputs) {
      if (paths && !full) depth = 'reported';
      else if (await this.#watcher?.barrier())
        depth = full || (!trustWatcher && Date.now() > this.#walkDue) ? 'all' : 'reported';
    }
    // No parent is watched for the root, so a move or deletion of it is reported under its own name.
    if (cache.reported.has(basename(root))) depth = 'afresh';
    if (this.#keptIgnored && !keepIgnored) depth = 'afresh';
    if (this.#watcher?.exhausted) this.#stopWatching();
    for (const path of paths ?? []) reportPath(cache, path);
    // No watcher reports a change to git's settings.
    for (const path of this.#nested?.paths ?? []) reportPath(cache, `${path}/.gitignore`);
    // Git may have begun or ceased to track a secret, which no watcher reports.
    const { index } = this.#repository;
    for (const { path, reason } of index === this.#index ? [] : cache.uncaptured)
      if (reason === 'secret' || isSecretName(basename(path))) reportPath(cache, path);

    const began = Date.now();
    const scan = new Scan({
      root,
      store,
      maxFileBytes,
      excluded: this.#excluded,
      keepIgnored,
      privateFolders,
      copies: this.#copies,
      nested: this.#nested,
      watcher: this.#watcher,
      onProgress,
    });
    await scan.folder(cache, '', IgnoreRules.outer(outer), depth);
    await store.flush();
    privateFolders.save();
    // A folder that was moved during the scan would seem to have lost its files.
    if (statSync(root).ino !== ino)
      throw new FilesError('unreadable', `${root} was moved while it was read.`);

    if (depth !== 'reported')
      this.#walkDue = Date.now() + Math.max(FULL_WALK_EVERY_MS, 20 * (Date.now() - began));
    this.#captureInputs = inputs;
    this.#index = index;
    this.#keptIgnored = keepIgnored && (this.#keptIgnored || scan.keptIgnored);
    this.#tree = cache.hash;
    this.#unsavedReads += scan.reads;
    if (this.#unsavedReads >= SAVE_AFTER_READS) setTimeout(() => this.#saveCache(), 1000).unref();
    const { hash: tree, files, bytes, uncapturedFolders, copied } = cache;
    onProgress?.({ files, bytes });
    return { tree, files, bytes, uncaptured: cache.uncaptured, uncapturedFolders, copied };
  }

  #newSnapshot(): Snapshot {
    return new Snapshot(this, this.#outerRules(), this.#copies, this.#nested);
  }

  #outerRules(): OuterRules {
    return this.options.outerRules === false ? { files: [], ignoreCase: false } : this.#repository.refresh();
  }

  /**
   * Durably stores what is at each path now, without touching the tree. An ignored or secret file is stored
   * too, marked `private`, so that an edit of it can be undone.
   */
  snapshot(paths: Iterable<string>): Promise<Map<string, PathState>> {
    return this.store.withLock(async () => {
      const snapshot = this.#newSnapshot();
      const save = (path: string) =>
        [path, this.allows(path) ? snapshot.save(path) : uncaptured('ignored')] as const;
      const states = new Map(await this.each('Reading files', [...paths], save));
      await this.store.flush();
      return states;
    });
  }

  /** Whether a file with these bytes would be `private`: ignored, or a likely secret. */
  isPrivate(path: string, bytes: Buffer): boolean {
    return !this.allows(path) || this.#newSnapshot().whyPrivate(path, bytes) !== undefined;
  }

  /**
   * Carries out a plan, all of it or none. On success the journal stays, with `intent` (any JSON) in it,
   * until the caller has recorded the result and calls `settle`, or gives up and calls `rollBack`.
   */
  checkout(plan: Plan, intent: unknown = null): Promise<CheckoutResult> {
    return this.store.withLock(() => this.#checkout.run(plan, intent));
  }

  /** Finishes a checkout that was never settled, if there is one. Call it first, and `settle` after it. */
  recover(): Promise<Recovered | undefined> {
    return this.store.withLock(() => this.#checkout.recover());
  }

  /** Takes back the unsettled checkout, leaving alone any file that was edited since, and settles it. */
  rollBack(): Promise<void> {
    return this.store.withLock(() => this.#checkout.rollBack());
  }

  /** Forgets the last checkout, now that its result is recorded. */
  settle(): void {
    this.#checkout.settle();
  }

  get #cacheFile(): string {
    return join(this.options.stateDir, 'stat-cache.json');
  }

  #saveCache(): void {
    if (this.#cache && this.#unsavedReads > 0) saveCache(this.#cacheFile, this.#cache);
    this.#unsavedReads = 0;
  }

  #stopWatching(): void {
    this.#cache?.release();
    this.#watcher?.close();
    this.#watcher = undefined;
  }

  /** Stops watching and keeps the stat cache. The store stays open. */
  close(): Promise<void> {
    return this.store.withLock(() => {
      this.#stopWatching();
      this.#saveCache();
      this.store.pins.delete(this.#pin);
    });
  }
}

/** Marks a path as changed, in its deepest ancestor that is cached. */
function reportPath(root: CachedFolder, path: string): void {
  if (!isSafePath(path)) return;
  const names = path.split('/');
  let cached = root;
  for (
    let child;
    names.length > 1 && (child = cached.children.get(names[0]!)) instanceof CachedFolder;
    names.shift()
  ) {
    cached = child;
  }
  cached.report(names[0]!);
}
