import type { Dirent, Stats } from 'node:fs';
import { Pacer } from './disk.js';
import { childPath, isContent, same } from './model.js';
import type { Uncaptured } from './model.js';
import { isReserved, isSuspect, listFolder, onDisk } from './names.js';
import { contentOf, readEntry, statAt, stateAfter, uncaptured } from './read.js';
import { readRules } from './rules.js';
import type { Rules } from './rules.js';
import { holdsSecret, isSecretName } from './secrets.js';
import { Branch, matches, stampOf } from './stat-cache.js';
import type { Leaf } from './stat-cache.js';
import type { Store } from './store.js';
import { encodeFolder } from './tree.js';
import type { Entry } from './tree.js';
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
  store: Store;
  maxFileBytes: number;
  excluded: ReadonlySet<string>;
  keepIgnored: boolean;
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

  /** Updates a branch and all under it. Throws if its own folder can't be listed. */
  async folder(branch: Branch, path: string, outer: Rules, depth: Depth): Promise<void> {
    const { root, store, watcher } = this.context;
    // What is reported from here on is for the next capture.
    const { reported, stale, relist } = branch;
    if (reported.size > 0) branch.reported = new Set();
    if (stale.size > 0) branch.stale = new Set();
    branch.relist = false;
    if (relist) depth = 'afresh';

    if (depth === 'afresh' && watcher) {
      // The watch comes before the listing, so that nothing falls between them.
      const previous = branch.unwatch;
      branch.unwatch = watcher.watch(onDisk(root, path), (name) =>
        branch.report(name === null || isSuspect(name) ? null : name),
      );
      previous?.();
    }

    let listing = depth === 'reported' ? undefined : listFolder(root, path);
    if (listing || reported.has(IGNORE_FILE)) {
      const present = listing?.some(({ name }) => name === IGNORE_FILE) ?? true;
      const text = present ? readRules(onDisk(root, childPath(path, IGNORE_FILE))) : '';
      if (text !== branch.ignoreText) depth = 'afresh';
      if (depth === 'afresh') branch.rules = outer.with(text, path);
      branch.ignoreText = text;
    }
    if (depth !== 'reported') listing ??= listFolder(root, path);

    const names = new Map<string, Dirent | undefined>();
    if (listing) {
      for (const entry of listing) names.set(entry.name, entry);
      for (const name of branch.children.keys()) if (!names.has(name)) this.#set(branch, name, null);
    } else for (const name of [...reported, ...stale]) names.set(name, undefined);

    for (const [name, listed] of names) {
      if (isReserved(name)) continue;
      const found = this.#look(branch, childPath(path, name), name, listed);
      if (found instanceof Branch) {
        // A folder that was itself reported may be another folder under the old name.
        const isKnown = found.rules !== undefined && !reported.has(name);
        await this.#enter(branch, found, childPath(path, name), isKnown ? depth : 'afresh');
      } else this.#set(branch, name, found);
      if (this.#pacer.tired) {
        this.context.onProgress?.({ ...this.#progress });
        await this.#pacer.rest();
      }
    }
    if (!store.has(branch.hash)) this.#seal(branch, path);
  }

  async #enter(parent: Branch, branch: Branch, path: string, depth: Depth): Promise<void> {
    const before = branch.hash;
    try {
      await this.folder(branch, path, parent.rules!.inside(path), depth);
    } catch (error) {
      const state = stateAfter(error);
      branch.release();
      return this.#set(parent, branch.name, state && { state });
    }
    if (branch.hash !== before) parent.hash = '';
    this.#set(parent, branch.name, branch);
  }

  #set(branch: Branch, name: string, child: Leaf | Branch | null): void {
    const old = branch.children.get(name) ?? null;
    if (old === child) return;
    if (old instanceof Branch) old.release();
    if (child) branch.children.set(name, child);
    else branch.children.delete(name);
    if (!old || !child || old instanceof Branch || child instanceof Branch || !alike(old, child))
      branch.hash = '';
  }

  /** What is under one name now. A branch has still to be entered. */
  #look(branch: Branch, path: string, name: string, listed: Dirent | undefined): Leaf | Branch | null {
    const { root, excluded, keepIgnored } = this.context;
    const known = branch.children.get(name);
    const leftOut = (reason: Uncaptured['reason']) => ({ state: uncaptured(reason) });
    try {
      const kind = listed ?? statAt(root, path);
      if (!kind) return null;
      const isFolder = kind.isDirectory();
      if (branch.rules!.ignores(isFolder ? `${path}/` : path)) return leftOut('ignored');
      if (isFolder && excluded.has(path)) return leftOut('ignored');
      if (keepIgnored && wasIgnored(known)) {
        this.keptIgnored = true;
        return leftOut('ignored');
      }
      if (isFolder) return known instanceof Branch ? known : new Branch(branch, name);
      if (!kind.isFile() && !kind.isSymbolicLink()) return leftOut('special');
      if (kind.isFile() && isSecretName(name)) return leftOut('secret');
      this.#progress.files++;
      if (
        known &&
        !(known instanceof Branch) &&
        this.#isCurrent(known, path, listed ? undefined : (kind as Stats))
      ) {
        return known;
      }
      return this.#read(path, name, kind.isSymbolicLink());
    } catch (error) {
      const state = stateAfter(error);
      return state && { state };
    }
  }

  #isCurrent({ stamp, state }: Leaf, path: string, stats: Stats | undefined): boolean {
    if (!stamp || (isContent(state) && !this.context.store.has(state.hash))) return false;
    stats ??= statAt(this.context.root, path);
    return stats !== undefined && matches(stamp, stats);
  }

  #read(path: string, name: string, isLink: boolean): Leaf | null {
    const { root, store, maxFileBytes } = this.context;
    const reading = readEntry(onDisk(root, path), isLink, maxFileBytes);
    if (reading?.type !== 'read') return reading && { state: reading };
    this.reads++;
    this.#progress.bytes += reading.bytes.length;
    const secret = holdsSecret(name, reading.bytes) || store.withholds(reading.bytes);
    const state = secret ? uncaptured('secret') : contentOf(reading, store.put(reading.bytes));
    return { state, stamp: stampOf(reading.stats, this.#began) };
  }

  /** Writes a folder's blob and totals what it holds. */
  #seal(branch: Branch, path: string): void {
    const entries: [string, Entry][] = [];
    branch.files = branch.bytes = 0;
    branch.uncaptured = [];
    for (const [name, child] of branch.children) {
      if (child instanceof Branch) {
        entries.push([name, { type: 'folder', hash: child.hash }]);
        branch.files += child.files;
        branch.bytes += child.bytes;
        for (const leftOut of child.uncaptured) branch.uncaptured.push(leftOut);
        continue;
      }
      entries.push([name, child.state]);
      if (isContent(child.state)) {
        branch.files++;
        branch.bytes += child.state.size;
      } else branch.uncaptured.push({ path: childPath(path, name), reason: child.state.reason });
    }
    branch.hash = this.context.store.put(encodeFolder(entries));
  }
}

function wasIgnored(known: Leaf | Branch | undefined): boolean {
  const state = known instanceof Branch ? undefined : known?.state;
  return state?.type === 'uncaptured' && state.reason === 'ignored';
}

function alike({ state: a }: Leaf, { state: b }: Leaf): boolean {
  return a.type === 'uncaptured' && b.type === 'uncaptured' ? a.reason === b.reason : same(a, b);
}
