/**
 * One folder that the host records: the main one, a branch's worktree, or an agent's own worktree.
 *
 * It keeps the folder's known state, up to which every change has been attributed: the last captured tree, plus the
 * single paths that were saved since. Each capture or snapshot returns the changes from that state exactly once. So
 * recording an edit costs one file, whatever the size of the tree.
 */
import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import {
  diffTrees,
  FilesError,
  Folder,
  isContent,
  patchTree,
  same,
  stateAt,
  type Capture,
  type CaptureOptions,
  type Change,
  type PathState,
} from 'turnback/files';
import { errorText } from 'turnback/local/failure';
import { MAIN, type FolderRecord, type Lease } from '../../kind/index.js';
import { isPrivate } from '../storage/change-lists.js';
import type { Table } from '../storage/state-file.js';
import type { WorkspaceStorage } from '../storage/storage.js';
import { baseTree, type Origin } from './branch-base.js';
import { LeaseManager } from './lease-manager.js';

/** By branch, where it came from. */
export const originsOf = ({ stateFile }: WorkspaceStorage) => stateFile.table<Origin>('origins');

/** Where agents make their own git worktrees. Each is a folder of its own, and no part of the one around it. */
export const AGENT_WORKTREES = ['.claude/worktrees', '.gemini/worktrees'];

const UNSAVED: PathState = { type: 'uncaptured', reason: 'unreadable' };

/** Whether a change shows in a tree. Changes to ignored and secret files don't. */
export const isVisible = ({ before, after }: Change): boolean =>
  !same(before, after) && [before, after].some((side) => isContent(side) && !isPrivate(side));

function unlessLost<T>(read: () => T, otherwise: T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof FilesError && error.code === 'missing') return otherwise;
    throw error;
  }
}

export class TrackedFolder {
  readonly folder: Folder;
  readonly lease: LeaseManager;
  /**
   * Set from when an agent or an undo may have changed the ignore rules until the user's next message or
   * checkpoint. A `.gitignore` that is lost for a moment must not send all that it hid to the server.
   */
  keepIgnored = false;
  closed = false;
  readonly #trees: Table<string>;
  readonly #seen: Table<PathState>;
  #last: Capture | undefined;

  constructor(
    readonly storage: WorkspaceStorage,
    readonly id: string,
    root: string,
    onLeaseExpired: (tracked: TrackedFolder, run: string) => void,
  ) {
    const { stateFile, store, dir, home } = storage;
    const stateDir = join(dir, 'folders', encodeURIComponent(id));
    const exclude = [home, ...AGENT_WORKTREES.map((path) => join(root, path))];
    this.folder = new Folder({ root, store, stateDir, watch: true, exclude });
    this.#trees = stateFile.table('trees');
    this.#seen = stateFile.table(`seen/${id}`);
    const report = (record: Lease | null) => storage.report({ collection: 'leases', id, record });
    this.lease = new LeaseManager(id, stateFile.table('leases'), report, (run) => onLeaseExpired(this, run));
    this.report({ path: this.folder.root });
  }

  /** Why changes are not being recorded, while they aren't. */
  get trouble(): string | undefined {
    return this.storage.reported('folders', this.id)?.trouble;
  }

  /** The last capture. */
  get tree(): string | undefined {
    return this.#trees.get(this.id);
  }

  /** The blobs that the store must keep for this folder, besides its tree. */
  get blobs(): string[] {
    return [...this.#seen.values()].filter(isContent).map(({ hash }) => hash);
  }

  /** The known state, without reading the disk: the last capture plus the paths saved since. */
  async known(): Promise<Capture | undefined> {
    const { store } = this.storage;
    if (!this.#last || this.trouble) return undefined;
    const states = [...this.#seen].filter(([, state]) => !isPrivate(state));
    const tree = patchTree(store, this.#last.tree, states);
    await store.flush();
    let { files } = this.#last;
    for (const { before, after } of diffTrees(store, this.#last.tree, tree))
      files += +isContent(after) - +isContent(before);
    return { ...this.#last, tree, files };
  }

  /** How many of the paths that the last capture left out are folders. */
  unsavedFolders(): number {
    const isFolder = (path: string) => {
      try {
        return lstatSync(join(this.folder.root, path)).isDirectory();
      } catch {
        return false;
      }
    };
    return this.#last?.uncaptured.filter(({ path }) => isFolder(path)).length ?? 0;
  }

  /** Updates this folder's record on the server. */
  report(fields: Partial<FolderRecord>): void {
    const record = { ...this.storage.reported('folders', this.id), ...fields } as FolderRecord;
    this.storage.report({ collection: 'folders', id: this.id, record });
  }

  /** Captures the folder and returns what changed. The saved states of the paths in `editing` are kept. */
  async capture(
    editing: ReadonlySet<string>,
    options?: CaptureOptions,
  ): Promise<Capture & { changes: Change[] }> {
    const capture = await this.#captureOrThrow(options).catch((error: unknown) => {
      this.#failed(error);
      throw error;
    });
    const { store } = this.storage;
    // If the store has lost the last tree, the changes are unknown.
    const found = unlessLost(() => diffTrees(store, this.tree ?? capture.tree, capture.tree), []);
    const changes = new Map(found.map((change) => [change.path, change]));
    for (const [path, before] of this.#seen) {
      const { after } = changes.get(path) ?? { after: stateAt(store, capture.tree, path) };
      const change = { path, before, after };
      changes.set(path, change);
      if (isVisible(change) || !editing.has(path)) this.#seen.delete(path);
    }
    this.#last = capture;
    if (capture.tree !== this.tree) this.#trees.set(this.id, capture.tree);
    if (this.trouble) this.report({ trouble: undefined });
    return { ...capture, changes: [...changes.values()].filter(isVisible) };
  }

  /** Saves one path, and returns its known and current states. After a failure it is uncaptured. */
  async snapshot(path: string): Promise<Change> {
    await this.#loadBase().catch((error: unknown) => this.#failed(error));
    const before = this.#known(path);
    const after = await this.folder.snapshot([path]).then(
      (states) => states.get(path) ?? null,
      (error: unknown) => this.#failed(error),
    );
    this.#seen.set(path, after);
    return { path, before, after };
  }

  /** Adds the host's own writes to the known state, so that they aren't recorded as changes. */
  note(changes: readonly Change[]): void {
    for (const { path, after } of changes) this.#seen.set(path, after);
  }

  async close(): Promise<void> {
    this.closed = true;
    this.lease.close();
    await this.folder.close();
  }

  async #captureOrThrow(options?: CaptureOptions): Promise<Capture> {
    await this.#loadBase();
    if (options?.full) this.keepIgnored = false;
    return this.folder.capture({
      ...options,
      keepIgnored: this.keepIgnored && !originsOf(this.storage).has(this.id),
    });
  }

  /** A branch's first known state is what git checked out, even if it was edited before its first capture. */
  async #loadBase(): Promise<void> {
    const origin = originsOf(this.storage).get(this.id);
    if (!origin || this.tree) return;
    const base = origin.base ?? (await baseTree(this.folder, origin, join(this.storage.dir, 'scratch')));
    originsOf(this.storage).set(this.id, { ...origin, base });
    this.#trees.set(this.id, base);
  }

  #known(path: string): PathState {
    const seen = this.#seen.get(path);
    if (seen !== undefined) return seen;
    const { tree } = this;
    return tree ? unlessLost(() => stateAt(this.storage.store, tree, path), UNSAVED) : UNSAVED;
  }

  #failed(error: unknown): PathState {
    const trouble = errorText(error);
    if (!this.trouble) this.storage.warn(`Recording has stopped. ${trouble}`, this.id);
    this.report({ trouble });
    return UNSAVED;
  }
}

/** A workspace's tracked folders, by id. */
export class TrackedFolders extends Map<string, TrackedFolder> {
  onLeaseExpired: ((tracked: TrackedFolder, run: string) => void) | undefined;

  constructor(private readonly storage: WorkspaceStorage) {
    super();
    this.add(MAIN, storage.config.root);
    for (const [id, { path }] of storage.reportedAll('folders')) if (id !== MAIN) this.add(id, path);
    storage.uploads.onUploaded = (id, tree) => {
      const tracked = this.get(id);
      tracked?.report(tracked.tree === tree ? { tree, unsavedFolders: tracked.unsavedFolders() } : { tree });
    };
  }

  get main(): TrackedFolder {
    return this.get(MAIN)!;
  }

  /** Starts recording a folder, now and after a restart. */
  add(id: string, root: string): TrackedFolder {
    const tracked = new TrackedFolder(this.storage, id, root, (...args) => this.onLeaseExpired?.(...args));
    this.set(id, tracked);
    return tracked;
  }

  /** Stops recording a worktree. */
  async remove(tracked: TrackedFolder): Promise<void> {
    this.delete(tracked.id);
    this.storage.report({ collection: 'folders', id: tracked.id, record: null });
    await tracked.close();
  }
}
