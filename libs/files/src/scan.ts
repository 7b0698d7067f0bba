import type { Dirent, Stats } from 'node:fs';
import { basename } from 'node:path';
import { databaseOf } from './databases.js';
import { Pacer } from './disk.js';
import type { LocalCopies } from './local-copies.js';
import { childPath, isContent, same, type PathState, type Reason } from './model.js';
import { isReserved, mayBeMisdecoded, listFolder, onDisk } from './names.js';
import type { PrivateFolders } from './private-folders.js';
import { contentOf, readEntry, statAt, stateAfter, uncaptured } from './read.js';
import type { NestedRepositories } from './repository.js';
import { readRules, type IgnoreRules } from './rules.js';
import { holdsSecret, isSecretName } from './secrets.js';
import { CachedFolder, matches, stampOf, type CachedEntry } from './stat-cache.js';
import type { BlobStore } from './store.js';
import { encodeFolder, type Entry } from './tree.js';
import type { Watcher } from './watcher.js';

/**
 * How much of a folder to look at: the names that were `reported`; `all` of them; or all of them `afresh`,
 * trusting neither the watches nor the ignore rules from before.
 */
export type Depth = 'reported' | 'all' | 'afresh';

/** How far a capture has come. */
export interface Progress {
  files: number;
  bytes: number;
}

/** What a scan works with. */
export interface ScanContext {
  root: string;
  store: BlobStore;
  maxFileBytes: number;
  excluded: ReadonlySet<string>;
  keepIgnored: boolean;
  privateFolders: PrivateFolders;
  copies: LocalCopies | undefined;
  nested: NestedRepositories | undefined;
  watcher: Watcher | undefined;
  onProgress?: (progress: Progress) => void;
}

const IGNORE_FILE = '.gitignore';

/** One pass that brings the stat cache, and the tree that it stands for, up to date with the disk. */
export class Scan {
  /** How many files had to be read. */
  reads = 0;
  /** Whether a path that no rule ignores was left out, because one did before. */
  keptIgnored = false;
  readonly #began = Date.now();
  readonly #pacer = new Pacer();
  readonly #progress: Progress = { files: 0, bytes: 0 };

  constructor(private readonly context: ScanContext) {}

  /** Updates a cached folder recursively. Throws if the folder itself can't be listed. */
  async folder(cached: CachedFolder, path: string, outer: IgnoreRules, depth: Depth): Promise<void> {
    const { root, store, nested, watcher } = this.context;
    // What is reported from here on is for the next capture.
    const { reported, stale, relist } = cached;
    if (reported.size > 0) cached.reported = new Set();
    if (stale.size > 0) cached.stale = new Set();
    cached.relist = false;
    if (relist) depth = 'afresh';
    if (reported.size > 0) cached.listed = undefined;

    if (depth === 'afresh' && watcher) {
      // Watch before listing, so that no change in between is missed.
      const previous = cached.unwatch;
      cached.unwatch = watcher.watch(onDisk(root, path), (name) =>
        cached.report(name === null || mayBeMisdecoded(name) ? null : name),
      );
      previous?.();
    }

    let listing = depth === 'reported' ? undefined : this.#list(cached, path, depth);
    if (listing || reported.has(IGNORE_FILE) || reported.has('.git')) {
      const mayHave = (wanted: string) => listing?.some(({ name }) => name === wanted) ?? true;
      const excludes = (mayHave('.git') && nested?.excludesAt(path)) || '';
      const own = mayHave(IGNORE_FILE) ? readRules(onDisk(root, childPath(path, IGNORE_FILE))) : '';
      const text = excludes + own;
      if (text !== cached.ignoreText) depth = 'afresh';
      if (depth === 'afresh') cached.rules = outer.with(text, path);
      cached.ignoreText = text;
    }
    if (depth !== 'reported') listing ??= this.#list(cached, path, depth);

    const names = new Map<string, Dirent | undefined>();
    if (listing) {
      for (const entry of listing) names.set(entry.name, entry);
      for (const name of cached.children.keys()) if (!names.has(name)) this.#set(cached, name, null);
    } else for (const name of [...reported, ...stale]) names.set(name, undefined);

    for (const [name, listed] of names) {
      if (isReserved(name)) continue;
      const found = this.#look(cached, childPath(path, name), name, listed);
      if (found instanceof CachedFolder) {
        // A folder that was itself reported may have been replaced by another of the same name.
        const isKnown = found.rules !== undefined && !reported.has(name);
        await this.#enter(cached, found, childPath(path, name), isKnown ? depth : 'afresh');
      } else this.#set(cached, name, found);
      if (this.#pacer.shouldYield) {
        this.context.onProgress?.({ ...this.#progress });
        await this.#pacer.yieldNow();
      }
    }
    if (!store.has(cached.hash)) this.#seal(cached, path);
  }

  /** A folder is listed again unless both its watch and its own times say that it has the same entries. */
  #list(cached: CachedFolder, path: string, depth: Depth): Dirent[] {
    const { root, watcher, privateFolders } = this.context;
    const { listed } = cached;
    const stats = statAt(root, path);
    if (stats && path) privateFolders.note(path, stats.mode);
    if (depth === 'all' && listed && stats && matches(listed.stamp, stats)) return listed.entries;
    const entries = listFolder(root, path);
    const stamp = watcher && stats && stampOf(stats, this.#began);
    cached.listed = stamp && { stamp, entries };
    return entries;
  }

  async #enter(parent: CachedFolder, cached: CachedFolder, path: string, depth: Depth): Promise<void> {
    const before = cached.hash;
    try {
      await this.folder(cached, path, parent.rules!.inside(path), depth);
    } catch (error) {
      const state = stateAfter(error);
      cached.release();
      return this.#set(parent, cached.name, state && { state, isFolder: true });
    }
    if (cached.hash !== before) parent.hash = '';
    this.#set(parent, cached.name, cached);
  }

  #set(cached: CachedFolder, name: string, child: CachedEntry | CachedFolder | null): void {
    const old = cached.children.get(name) ?? null;
    if (old === child) return;
    if (old instanceof CachedFolder) old.release();
    if (child) cached.children.set(name, child);
    else cached.children.delete(name);
    if (!old || !child || old instanceof CachedFolder || child instanceof CachedFolder || !alike(old, child))
      cached.hash = '';
  }

  /** What is under one name now. A subfolder is returned unscanned. */
  #look(
    cached: CachedFolder,
    path: string,
    name: string,
    listed: Dirent | undefined,
  ): CachedEntry | CachedFolder | null {
    const { root, excluded, keepIgnored, copies } = this.context;
    const known = cached.children.get(name);
    const entry = known instanceof CachedFolder ? undefined : known;
    const leftOut = (reason: Reason) => ({ state: uncaptured(reason) });
    try {
      const kind = listed ?? statAt(root, path);
      if (!kind) return null;
      const isFolder = kind.isDirectory();
      let ignored = cached.rules!.ignores(isFolder ? `${path}/` : path) || (isFolder && excluded.has(path));
      if (!ignored && keepIgnored && reasonOf(entry?.state) === 'ignored') ignored = this.keptIgnored = true;
      if (isFolder && ignored) return { ...leftOut('ignored'), isFolder };
      if (isFolder) return known instanceof CachedFolder ? known : new CachedFolder(cached, name);
      if (!kind.isFile() && !kind.isSymbolicLink()) return leftOut(ignored ? 'ignored' : 'special');
      const withDatabase = whyDatabaseIsLeftOut(this.context, path, cached.rules!);
      if (withDatabase) return leftOut(ignored ? 'ignored' : withDatabase);
      const hidden = ignored ? 'ignored' : kind.isFile() && isSecretName(name) ? 'secret' : undefined;
      if (hidden && !(kind.isFile() && copies?.wants(path, hidden))) return leftOut(hidden);
      this.#progress.files++;
      if (entry && this.#isCurrent(entry, path, hidden, listed ? undefined : (kind as Stats))) return entry;
      return this.#read(path, name, kind.isSymbolicLink(), hidden);
    } catch (error) {
      const state = stateAfter(error);
      return state && { state };
    }
  }

  /** Whether an entry still holds for a file, which its path makes `hidden` or not. */
  #isCurrent({ stamp, state }: CachedEntry, path: string, hidden?: Reason, stats?: Stats): boolean {
    const { store, copies } = this.context;
    if (!stamp || (isContent(state) && !store.has(state.hash))) return false;
    if (isContent(state) && state.localCopy && !store.has(state.localCopy.pointer)) return false;
    const reason = reasonOf(state);
    if (hidden ? reason !== hidden : reason === 'ignored') return false;
    if (reason === 'secret' && isContent(state) !== Boolean(copies?.wants(path, reason))) return false;
    stats ??= statAt(this.context.root, path);
    return stats !== undefined && matches(stamp, stats);
  }

  #read(path: string, name: string, isLink: boolean, hidden?: Reason): CachedEntry | null {
    const { root, store, maxFileBytes, copies } = this.context;
    const reading = readEntry(onDisk(root, path), isLink, maxFileBytes);
    if (reading?.type !== 'read') return reading && { state: hidden ? uncaptured(hidden) : reading };
    this.reads++;
    this.#progress.bytes += reading.bytes.length;
    const { bytes } = reading;
    const reason = hidden ?? (holdsSecret(name, bytes) || store.withholds(bytes) ? 'secret' : undefined);
    const state = reason
      ? (copies?.keep(path, reason, reading) ?? uncaptured(reason))
      : contentOf(reading, store.put(bytes));
    return { state, stamp: stampOf(reading.stats, this.#began) };
  }

  /** Writes a folder's blob and totals what it holds. */
  #seal(cached: CachedFolder, path: string): void {
    const entries: [string, Entry][] = [];
    cached.files = cached.bytes = cached.uncapturedFolders = 0;
    [cached.uncaptured, cached.copied] = [[], []];
    for (const [name, child] of cached.children) {
      if (child instanceof CachedFolder) {
        entries.push([name, { type: 'folder', hash: child.hash }]);
        cached.files += child.files;
        cached.bytes += child.bytes;
        cached.uncapturedFolders += child.uncapturedFolders;
        for (const leftOut of child.uncaptured) cached.uncaptured.push(leftOut);
        for (const copied of child.copied) cached.copied.push(copied);
        continue;
      }
      const { state, isFolder } = child;
      const reason = reasonOf(state);
      entries.push([name, state]);
      if (reason) {
        cached.uncaptured.push({ path: childPath(path, name), reason });
        if (isContent(state)) cached.copied.push(childPath(path, name));
        if (isFolder) cached.uncapturedFolders++;
      } else if (isContent(state)) {
        cached.files++;
        cached.bytes += state.size;
      }
    }
    cached.hash = this.context.store.put(encodeFolder(entries));
  }
}

/** A journal holds its database's rows, so it is left out whenever the database is. */
export function whyDatabaseIsLeftOut(
  { root, maxFileBytes }: Pick<ScanContext, 'root' | 'maxFileBytes'>,
  path: string,
  rules: IgnoreRules,
): Reason | undefined {
  const database = databaseOf(path);
  const stats = database && statAt(root, database);
  if (!stats || !stats.isFile()) return undefined;
  if (rules.ignores(database)) return 'ignored';
  if (isSecretName(basename(database))) return 'secret';
  return stats.size > maxFileBytes ? 'too_large' : undefined;
}

/** Why a path's content is not uploaded, if it isn't. */
const reasonOf = (state: PathState | undefined) =>
  isContent(state) ? state.localCopy?.reason : state?.reason;

function alike(a: CachedEntry, b: CachedEntry): boolean {
  if (a.isFolder !== b.isFolder || reasonOf(a.state) !== reasonOf(b.state)) return false;
  if (!isContent(a.state) || !isContent(b.state)) return a.state.type === b.state.type;
  return same(a.state, b.state) && a.state.localCopy?.pointer === b.state.localCopy?.pointer;
}
