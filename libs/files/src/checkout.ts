/**
 * The only code that changes a user's files.
 *
 *   1. Check that the disk is as the plan expects, and durably store the bytes that will be replaced.
 *   2. Write the journal.
 *   3. Stage each new file beside its place, and sync it. A full disk shows here, with nothing changed yet.
 *   4. Check again, and delete and rename.
 *   5. Sync the folders and read everything back.
 *
 * If a step fails, the same steps run backwards. After a kill they run again from the journal: each path is
 * at its before or its after, since renames are atomic, and one that is at neither was edited by someone
 * and is left alone.
 */
import { mkdirSync, renameSync, rmdirSync, rmSync, unlinkSync } from 'node:fs';
import { dirname } from 'node:path';
import { isDiskFull, mapPaced, readIfPresent, syncFolder, writeDurably } from './disk.js';
import {
  ancestors,
  childPath,
  FilesError,
  invert,
  same,
  type Conflict,
  type PathState,
  type Plan,
  type Write,
} from './model.js';
import { listFolder, onDisk } from './names.js';
import { findConflicts, findObstacles, nearestFolder, type WritableFolder } from './obstacles.js';
import { hashOf } from './pack.js';
import type { PrivateFolders } from './private-folders.js';
import { contentOf, readPath, statAt } from './read.js';
import { clearStaged, stage, syncFolders } from './staging.js';

/** How a checkout ended. Unless it is `ok`, no file has changed. */
export type CheckoutResult =
  | { ok: true; writes: Write[] }
  | { ok: false; code: 'conflict' | 'full' | 'failed'; conflicts: Conflict[]; detail: string };

/** A checkout that was finished after a kill. */
export interface Recovered {
  intent: unknown;
  /** The writes that the disk now agrees with. */
  writes: Write[];
  /** Paths that were left alone, mostly because they were edited in between. */
  kept: string[];
}

interface Journal extends Pick<Plan, 'writes' | 'makeFolders' | 'removeFolders'> {
  intent: unknown;
  /** The checkout failed, and these writes take it back. */
  abandoned?: true;
}

class Conflicts extends Error {
  constructor(readonly conflicts: Conflict[]) {
    super(`These files are in the way or have changed: ${conflicts.map(({ path }) => path).join(', ')}`);
  }
}

/** With more writes than this, each file is checked just before it is replaced, instead of all at the start. */
const CHECKED_TOGETHER = 100;

/** Checkouts in one folder, and their journal. */
export class Checkout {
  #journal: Journal | undefined;

  constructor(
    private readonly folder: WritableFolder & { maxFileBytes: number; privateFolders: PrivateFolders },
    private readonly journalFile: string,
  ) {
    const text = readIfPresent(journalFile)?.toString();
    this.#journal = text ? (JSON.parse(text) as Journal) : undefined;
  }

  /** The blobs that the unsettled checkout needs, in either direction. */
  blobs(): string[] {
    return (this.#journal?.writes ?? []).flatMap(({ before, after }) =>
      [before, after].flatMap((side) => side?.hash ?? []),
    );
  }

  async run(
    { writes, makeFolders, removeFolders, conflicts }: Plan,
    intent: unknown,
  ): Promise<CheckoutResult> {
    if (this.#journal) throw new Error('The last checkout must be recovered and settled before another.');
    try {
      refuse(conflicts);
      refuse(await findConflicts(this.folder, writes));
      refuse(await this.folder.each('Saving what is replaced', writes, (write) => this.#backUp(write)));
      await this.folder.store.flush();
      // A rollback must not remove folders that existed before.
      const needed = new Set([
        ...makeFolders,
        ...writes.flatMap(({ path, after }) => (after ? ancestors(path) : [])),
      ]);
      const toMake = [...needed].filter((path) => this.folder.allows(path) && !this.#isFolder(path));
      this.#record({ intent, writes, makeFolders: toMake, removeFolders });
      await this.#apply(writes, findConflicts);
      return { ok: true, writes };
    } catch (error) {
      await this.rollBack();
      const detail = (error as Error).message;
      if (error instanceof Conflicts)
        return { ok: false, code: 'conflict', conflicts: error.conflicts, detail };
      const full = isDiskFull(error) || (error instanceof FilesError && error.code === 'full');
      return { ok: false, code: full ? 'full' : 'failed', conflicts: [], detail };
    }
  }

  async recover(): Promise<Recovered | undefined> {
    const journal = this.#journal;
    if (!journal) return undefined;
    await this.#resume(journal);
    if (journal.abandoned) {
      this.settle();
      return undefined;
    }
    const kept = (await this.#differing(journal.writes, 'after')).map(({ path }) => path);
    const isKept = new Set(kept);
    return { intent: journal.intent, writes: journal.writes.filter(({ path }) => !isKept.has(path)), kept };
  }

  async rollBack(): Promise<void> {
    const journal = this.#journal;
    if (journal && !journal.abandoned) {
      await clearStaged(this.folder, journal.writes);
      const made = await this.#differing(journal.writes, 'before');
      const { makeFolders: removeFolders, removeFolders: makeFolders } = journal;
      if (made.length > 0)
        this.#record({ intent: null, writes: invert(made), makeFolders, removeFolders, abandoned: true });
      else this.#removeFolders(removeFolders);
    }
    if (this.#journal?.abandoned) await this.#resume(this.#journal);
    this.settle();
  }

  settle(): void {
    if (!this.#journal) return;
    rmSync(this.journalFile, { force: true });
    syncFolder(dirname(this.journalFile));
    this.#journal = undefined;
  }

  #record(journal: Journal): void {
    writeDurably(this.journalFile, JSON.stringify(journal));
    this.#journal = journal;
  }

  /** Replays the journal's writes that are still pending and still apply. */
  async #resume({ writes }: Journal): Promise<void> {
    await clearStaged(this.folder, writes);
    const isDue = (write: Write) => this.folder.allows(write.path) && !this.#backUp(write);
    const due = await mapPaced(writes, (write) => (isDue(write) ? write : undefined));
    const blocked = new Set((await findObstacles(this.folder, due)).map(({ path }) => path));
    await this.folder.store.flush();
    await this.#apply(
      due.filter(({ path }) => !blocked.has(path)),
      findObstacles,
    );
  }

  /** The writes whose path is not as one side has it. */
  #differing(writes: Write[], side: 'before' | 'after'): Promise<Write[]> {
    return this.folder.each('Verifying files', writes, (write) =>
      same(this.#stateOf(write.path), write[side]) ? undefined : write,
    );
  }

  #stateOf(path: string): PathState {
    const reading = readPath(this.folder.root, path, this.folder.maxFileBytes);
    return reading?.type === 'read' ? contentOf(reading, hashOf(reading.bytes)) : reading;
  }

  #isFolder(path: string): boolean {
    return nearestFolder(this.folder.root, `${path}/.`) === path;
  }

  /** Checks that the disk has a write's `before`, and makes sure that the store has both sides intact. */
  #backUp({ path, before, after }: Write): Conflict | undefined {
    const { root, store, maxFileBytes } = this.folder;
    if (after && !store.find(after.hash)) return { path, reason: 'missing' };
    const reading = readPath(root, path, maxFileBytes);
    if (reading?.type === 'uncaptured') return { path, reason: 'uncaptured' };
    if (!same(reading && contentOf(reading, hashOf(reading.bytes)), before))
      return { path, reason: 'changed' };
    if (reading && before && !store.find(before.hash)) store.put(reading.bytes);
    return undefined;
  }

  async #apply(writes: Write[], check: typeof findObstacles): Promise<void> {
    const { root } = this.folder;
    const { makeFolders, removeFolders } = this.#journal!;
    const changed = ({ path }: Write): Conflict => ({ path, reason: 'changed' });

    // A file is staged in the nearest folder that exists, so a private one must be there first.
    for (const path of makeFolders) if (this.folder.privateFolders.modeOf(path)) this.#makeFolder(path);
    const staged = await stage(this.folder, writes);
    refuse(await check(this.folder, writes));
    const isLong = writes.length > CHECKED_TOGETHER;
    if (!isLong) refuse((await this.#differing(writes, 'before')).map(changed));

    const deletionsFirst = writes.toSorted((a, b) => Number(!b.after) - Number(!a.after));
    await this.folder.each('Replacing files', deletionsFirst, (write) => {
      const { path, before, after } = write;
      if (isLong && !same(this.#stateOf(path), before)) refuse([changed(write)]);
      if (!after) return before && unlinkSync(onDisk(root, path));
      const parent = ancestors(path).at(-1) ?? '';
      if (statAt(root, path)?.isDirectory()) removeEmptyTree(root, path);
      else if (!statAt(root, parent)) this.#makeFolder(parent);
      return renameSync(onDisk(root, staged.get(path)!), onDisk(root, path));
    });
    this.#removeFolders(removeFolders);
    for (const path of makeFolders) this.#makeFolder(path);

    const touched = [...writes.map(({ path }) => path), ...makeFolders, ...removeFolders];
    await syncFolders(
      this.folder,
      touched.filter((path) => this.folder.allows(path)),
    );
    refuse((await this.#differing(writes, 'after')).map(changed));
  }

  /** Makes a folder, unless a file or a link stands on the way. */
  #makeFolder(path: string): void {
    const { root, privateFolders } = this.folder;
    if (!this.folder.allows(path)) return;
    for (const folder of [...ancestors(path), path]) {
      const stats = statAt(root, folder);
      if (!stats) mkdirSync(onDisk(root, folder), privateFolders.modeOf(folder));
      else if (!stats.isDirectory()) return;
    }
  }

  #removeFolders(paths: string[]): void {
    for (const path of paths.toSorted().reverse()) {
      if (this.folder.allows(path) && this.#isFolder(path)) removeIfEmpty(this.folder.root, path);
    }
  }
}

function refuse(conflicts: Conflict[]): void {
  if (conflicts.length > 0) throw new Conflicts(conflicts);
}

/** Ignores a folder that isn't empty or can't be removed. */
function removeIfEmpty(root: string, path: string): void {
  try {
    rmdirSync(onDisk(root, path));
  } catch (error) {
    if (isDiskFull(error)) throw error;
  }
}

/** Removes a folder that holds only empty folders, and fails on any other. */
function removeEmptyTree(root: string, path: string): void {
  for (const entry of listFolder(root, path)) {
    if (entry.isDirectory()) removeEmptyTree(root, childPath(path, entry.name));
  }
  rmdirSync(onDisk(root, path));
}
