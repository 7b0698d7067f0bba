/**
 * Follows a workspace's folder when it, or a folder above it, is renamed or moved on its disk.
 *
 * The folder is known by its `folderId`, so nothing is written in it, and a copy is another folder. If it can't be
 * found, it counts as deleted, and a new folder at its path takes its place when that is first read.
 */
import { closeSync, openSync, readdirSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { logFault } from '../storage/common.js';
import { folderId, lineage, resolved } from '../storage/config.js';
import type { WorkspaceStorage } from '../storage/storage.js';

const TRASH = /\/(\.Trash(es|-\d+)?|Trash\/files)\//;

/** Where a path would be if it, or one folder above it, had been renamed. */
function* renamings(path: string): Generator<string> {
  for (const renamed of lineage(path).slice(0, -1)) {
    try {
      for (const entry of readdirSync(dirname(renamed), { withFileTypes: true }))
        if (entry.isDirectory()) yield join(dirname(renamed), entry.name, relative(renamed, path));
    } catch {
      // That folder is gone too, or can't be listed.
    }
  }
}

export class RootFollower {
  readonly listeners: ((from: string, to: string) => void)[] = [];
  /** The open folder, whose current path Linux can tell. */
  #fd: number | undefined;
  /** What was at the path when a search last failed, so that it is not repeated at every request. */
  #searchedWith: string | undefined | null = null;

  constructor(private readonly storage: WorkspaceStorage) {
    // Format 1 has no id.
    if (!storage.config.folderId) this.#adopt();
    this.#hold();
  }

  /** Looks for the folder, if it is not at its path. `near` is a path that may lie in it. */
  follow(near?: string): void {
    const { root, folderId: id } = this.storage.config;
    const atRoot = folderId(root);
    if (!id) return;
    if (atRoot === id) return this.#moveTo(resolved(root));
    const isIt = (path: string) => folderId(path) === id && !TRASH.test(path);
    const held = this.#fd === undefined ? [] : [resolved(`/proc/self/fd/${this.#fd}`)];
    let found = [...held, ...(near ? lineage(near) : [])].find(
      (path) => !path.startsWith('/proc/') && isIt(path),
    );
    if (!found && atRoot !== this.#searchedWith) found = [...renamings(root)].find(isIt);
    this.#searchedWith = found ? null : atRoot;
    if (found) this.#moveTo(found);
  }

  /** Call it before reading or writing the folder. */
  settle(): void {
    this.follow();
    this.#adopt();
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
  }

  #adopt(): void {
    const id = folderId(this.storage.config.root);
    if (id && id !== this.storage.config.folderId) this.#save({ folderId: id });
  }

  #moveTo(root: string): void {
    const from = this.storage.config.root;
    if (root === from) return;
    this.#save({ root });
    for (const listener of this.listeners) listener(from, root);
  }

  #save(fields: { root?: string; folderId?: string }): void {
    this.storage.adopt(fields);
    this.#hold();
    try {
      this.storage.configure({});
    } catch (error) {
      logFault('The folder’s new place was not saved', error);
    }
  }

  /** Only on the home folder's disk, since an open folder would keep another from being unmounted. */
  #hold(): void {
    const { config, home } = this.storage;
    this.close();
    try {
      const isOurs = config.folderId && folderId(config.root) === config.folderId;
      if (process.platform === 'linux' && isOurs && statSync(config.root).dev === statSync(home).dev)
        this.#fd = openSync(config.root, 'r');
    } catch {
      // The other ways to find it remain.
    }
  }
}
