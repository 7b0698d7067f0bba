/**
 * One folder that the host records: the main one, a branch's worktree, or an agent's own worktree.
 *
 * It keeps the folder's known state, up to which every change has been attributed: the last captured tree, plus the
 * single paths that were saved since. Each capture or snapshot returns the changes from that state exactly once. So
 * recording an edit costs one file, whatever the size of the tree.
 */
import { join, relative } from 'node:path';
import {
  compareTrees,
  databaseOf,
  diffTrees,
  FilesError,
  Folder,
  isContent,
  MoveFinder,
  patchTree,
  same,
  stateAt,
  TreeReader,
  type Capture,
  type CaptureOptions,
  type Change,
  type PathState,
} from 'turnback/files';
import { errorText } from 'turnback/local/failure';
import { MAIN, type FolderRecord, type Lease } from '../../kind/index.js';
import { isPrivate } from '../storage/change-lists.js';
import { liesIn } from '../storage/config.js';
import type { Table } from '../storage/state-file.js';
import type { WorkspaceStorage } from '../storage/storage.js';
import { baseTree, type Origin } from './branch-base.js';
import { LeaseManager } from './lease-manager.js';
import { RootFollower } from './root-follower.js';

/** By branch, where it came from. */
export const originsOf = ({ stateFile }: WorkspaceStorage) => stateFile.table<Origin>('origins');

/** Where agents make their own git worktrees. Each is a folder of its own, and no part of the one around it. */
export const AGENT_WORKTREES = ['.claude/worktrees', '.gemini/worktrees'];

const UNSAVED: PathState = { type: 'uncaptured', reason: 'unreadable' };

const hasLocalCopy = (state: PathState) => isContent(state) && state.localCopy !== undefined;

/** Whether a change shows in a tree. Changes to ignored and secret files don't, unless those have a local copy. */
export function isVisible({ before, after }: Change): boolean {
  const sides = [before, after];
  if (same(before, after)) return false;
  if (sides.some((side) => isContent(side) && !isPrivate(side))) return true;
  return sides.some(hasLocalCopy) && sides.every((side) => side?.type !== 'uncaptured');
}

/** The changes between two trees, and the uncaptured paths that were deleted or moved. */
function changesBetween(
  { store, root }: Folder,
  moves: MoveFinder,
  from: string,
  to: string,
): { changes: Change[]; deleted: Change[] } {
  const { changes, uncaptured, addedFolders } = compareTrees(store, from, to);
  // A socket holds no data, and journals come and go as their database is used.
  const deleted = uncaptured
    .filter(({ path, reason, lost }) => !lost && reason !== 'special' && !databaseOf(path))
    .map(({ path, reason }): Change => ({ path, before: { type: 'uncaptured', reason }, after: null }));
  const arrived = [...changes, ...uncaptured].map(({ path }) => path).concat(addedFolders);
  return { changes, deleted: moves.mark(root, deleted, arrived) };
}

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
  /** Called before the disk is read. */
  locate: (() => void) | undefined;
  readonly #trees: Table<string>;
  readonly #seen: Table<PathState>;
  /** By tree, how many of the paths that it leaves out are folders. For the last one, and those not yet uploaded. */
  readonly #unsavedFolders: Table<number>;
  readonly #moves = new MoveFinder();
  #last: Capture | undefined;

  constructor(
    readonly storage: WorkspaceStorage,
    readonly id: string,
    root: string,
    onLeaseExpired: (tracked: TrackedFolder, run: string) => void,
  ) {
    const { stateFile, store, dir, home } = storage;
    const stateDir = join(dir, 'folders', encodeURIComponent(id));
    const exclude = [home, ...AGENT_WORKTREES];
    this.folder = new Folder({ root, store, stateDir, watch: true, exclude });
    this.#trees = stateFile.table('trees');
    this.#seen = stateFile.table(`seen/${id}`);
    this.#unsavedFolders = stateFile.table(`unsavedFolders/${id}`);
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
    const states = [...this.#seen].filter(([, state]) => !isPrivate(state) || hasLocalCopy(state));
    const tree = patchTree(store, this.#last.tree, states);
    await store.flush();
    let { files } = this.#last;
    for (const { before, after } of diffTrees(store, this.#last.tree, tree))
      files += +(isContent(after) && !after.private) - +(isContent(before) && !before.private);
    this.#countFolders(tree, this.#last.uncapturedFolders);
    return { ...this.#last, tree, files };
  }

  /** How many of the paths that a recent tree leaves out were folders when it was captured. */
  unsavedFolders(tree = ''): number | undefined {
    return this.#unsavedFolders.get(tree);
  }

  /** Updates this folder's record on the server. */
  report(fields: Partial<FolderRecord>): void {
    const record = { ...this.storage.reported('folders', this.id), ...fields } as FolderRecord;
    this.storage.report({ collection: 'folders', id: this.id, record });
  }

  /**
   * Captures the folder and returns what changed, with each uncaptured path that was deleted. The saved states of the
   * paths in `editing` are kept.
   */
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
    const found = unlessLost(
      () => changesBetween(this.folder, this.#moves, this.tree ?? capture.tree, capture.tree),
      {
        changes: [],
        deleted: [],
      },
    );
    const changes = new Map([...found.changes, ...found.deleted].map((change) => [change.path, change]));
    const captured = new TreeReader(store, capture.tree);
    for (const [path, before] of this.#seen) {
      const inTree = () => ({ path, after: unlessLost(() => captured.stateAt(path), before) });
      const change = { ...(changes.get(path) ?? inTree()), before };
      changes.set(path, change);
      if (isVisible(change) || !editing.has(path)) this.#seen.delete(path);
    }
    this.#last = capture;
    this.#moves.remember(this.folder.root, capture.uncaptured);
    if (capture.tree !== this.tree) this.#trees.set(this.id, capture.tree);
    if (this.trouble) this.report({ trouble: undefined });
    this.#countFolders(capture.tree, capture.uncapturedFolders);
    const deleted = new Set(found.deleted.map(({ path }) => path));
    const isRecorded = (change: Change) => {
      const { path, before, after } = change;
      if (deleted.has(path)) return before !== null && this.folder.allows(path);
      // An ignored journal is recorded only with its database, or a running app would add to every card.
      const database = [before, after].some(hasLocalCopy) && databaseOf(path);
      return isVisible(change) && (!database || changes.has(database));
    };
    return { ...capture, changes: [...changes.values()].filter(isRecorded) };
  }

  /** Saves the folder and returns its tree, but leaves the known state as it is. */
  async peek(): Promise<string> {
    return (await this.#captureOrThrow()).tree;
  }

  /** Saves one path, and returns its known and current states. After a failure it is uncaptured. */
  async snapshot(path: string): Promise<Change> {
    this.locate?.();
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
    this.locate?.();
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

  #countFolders(tree: string, count: number): void {
    const counts = this.#unsavedFolders;
    if (counts.get(tree) !== count) counts.set(tree, count);
    for (const old of counts.keys())
      if (old !== tree && old !== this.tree && !this.storage.uploads.trees.has(old)) counts.delete(old);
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
  readonly root: RootFollower;

  constructor(private readonly storage: WorkspaceStorage) {
    super();
    const main = this.add(MAIN, storage.config.root);
    this.root = new RootFollower(storage);
    main.locate = () => this.root.settle();
    this.root.listeners.push((from, to) => {
      for (const tracked of this.values()) {
        const { folder } = tracked;
        if (tracked !== main && !liesIn(folder.root, from)) continue;
        folder.setRoot(tracked === main ? to : join(to, relative(from, folder.root)));
        tracked.report({ path: folder.root });
      }
    });
    for (const [id, { path }] of storage.reportedAll('folders')) if (id !== MAIN) this.add(id, path);
    storage.uploads.onUploaded = (id, tree) => {
      const tracked = this.get(id);
      const unsavedFolders = tracked?.unsavedFolders(tree);
      tracked?.report(unsavedFolders === undefined ? { tree } : { tree, unsavedFolders });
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
