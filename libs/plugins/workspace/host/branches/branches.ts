/**
 * A workspace's branches. Each is a git worktree in the home folder, recorded as a folder of its own.
 *
 * Discarding moves the whole worktree aside, ignored and secret files included, and keeps its commits and
 * index under a ref outside `refs/heads`. So git no longer shows it, and nothing of it is lost.
 */
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import pLimit from 'p-limit';
import { realPath } from 'turnback/files';
import * as git from 'turnback/files/git';
import { MAIN, type Branch, type Card } from '../../kind/index.js';
import type { Origin } from '../folders/branch-base.js';
import { originsOf, type TrackedFolder } from '../folders/tracked-folder.js';
import type { RecordingParts } from '../recording/recorder.js';
import { newId, now } from '../storage/common.js';
import type { Table } from '../storage/state-file.js';

export type BranchWithId = Branch & { id: string };

export type BranchParts = RecordingParts & { branches: Branches };

type Owner = Pick<Branch, 'conversation' | 'helper'>;

const PREFIX = 'turnback';
/** A new branch's first capture waits this long, so that the caller gets its response first. */
const FIRST_CAPTURE_MS = 100;

const slugOf = (title: string) =>
  Array.from(title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, '-'))
    .slice(0, 40)
    .join('')
    .replace(/^-|-$/g, '') || 'branch';

const refOf = (id: string) => `refs/turnback/discarded/${id}`;

export class Branches {
  readonly origins: Table<Origin>;
  readonly #queue = pLimit(1);

  constructor(private readonly parts: RecordingParts) {
    const { storage } = parts;
    this.origins = originsOf(storage);
    storage.store.pins.add(() => ({ trees: [...this.origins.values()].flatMap(({ base }) => base ?? []) }));
  }

  /** Oldest first. */
  get all(): BranchWithId[] {
    return Array.from(this.parts.storage.reportedAll('branches'), ([id, branch]) => ({ id, ...branch }));
  }

  /** A conversation's own branch: the open one, or else the last. */
  of(conversation: string): BranchWithId | undefined {
    const own = this.all.filter((each) => each.conversation === conversation && each.helper === undefined);
    return own.find(({ status }) => status === 'open') ?? own.at(-1);
  }

  /** A card about a branch. */
  cardOf(
    { id, name, conversation }: BranchWithId,
    event: Card<'branch'>['event'],
    label: string,
  ): Card<'branch'> {
    const run = this.parts.conversations.get(conversation ?? '')?.run ?? null;
    const header = { id: newId('branch'), at: now(), folder: id, conversation, run };
    return { ...header, kind: 'branch', label, branch: id, name, event };
  }

  /** Gives a conversation a branch, says so on a card, and resolves to the branch's id. */
  async createFor(conversation: string): Promise<string> {
    const branch = await this.create(this.parts.conversations.get(conversation)!.title, { conversation });
    this.parts.storage.addCard(this.cardOf(branch, 'created', `Started the branch ${branch.name}`));
    return branch.id;
  }

  /**
   * Makes a branch at the commit that `from` is on. A conversation's own branch becomes its folder. An `owner` that
   * is a function is called once git has succeeded.
   */
  create(
    title: string,
    owner: Owner | (() => Promise<Owner>),
    from = this.parts.folders.main,
  ): Promise<BranchWithId> {
    const { storage, folders, recorder } = this.parts;
    return this.#queue(async () => {
      const { root } = from.folder;
      const [{ commit, prefix }, name] = await Promise.all([
        git.inspectRepository(root),
        this.#freeName(slugOf(title)),
      ]);
      const id = newId('branch');
      const parent = join(storage.home, 'worktrees', slugOf(basename(this.#root)));
      const dir = join(parent, `${slugOf(title)}-${id.slice(-6)}`);
      mkdirSync(parent, { recursive: true, mode: 0o700 });
      await git.addWorktree(root, { dir, branch: name }, commit);
      const owned =
        typeof owner === 'function' ? await git.orRemove(root, { dir, branch: name }, owner) : owner;
      const tracked = folders.add(id, join(dir, prefix));
      this.origins.set(id, { dir: realPath(dir), commit });
      const capture = async () => tracked.closed || recorder.tryToObserve(tracked);
      setTimeout(() => void storage.withLock(capture), FIRST_CAPTURE_MS);
      return this.#set({ id, name, path: tracked.folder.root, ...owned, status: 'open' });
    });
  }

  /** Discards a branch. It is recorded as discarded first, so `recover` works after a crash at any later step. */
  async discard(branch: BranchWithId, tracked: TrackedFolder): Promise<void> {
    const worktree = this.#worktreeOf(branch);
    await git.keepHistory(this.#root, worktree, refOf(branch.id));
    await this.parts.folders.remove(tracked);
    this.#set({ ...branch, status: 'discarded' });
    if (existsSync(worktree.dir)) {
      mkdirSync(dirname(this.#discardedDir(branch)), { recursive: true, mode: 0o700 });
      renameSync(worktree.dir, this.#discardedDir(branch));
    }
    await git.forgetWorktree(this.#root, worktree);
  }

  /** Brings a discarded branch back at its old path, under its old name if that is free. */
  recover(branch: BranchWithId): Promise<BranchWithId> {
    const { storage, folders, recorder } = this.parts;
    return this.#queue(async () => {
      const { dir } = this.#worktreeOf(branch);
      const discardedDir = this.#discardedDir(branch);
      let { name } = branch;
      if (!existsSync(join(dir, '.git'))) {
        name = await this.#freeName(name.slice(PREFIX.length + 1), branch.id);
        const files = !existsSync(discardedDir);
        await git.reviveWorktree(this.#root, { dir, branch: name }, refOf(branch.id), { files });
      }
      if (existsSync(discardedDir)) {
        renameSync(join(dir, '.git'), join(discardedDir, '.git'));
        // This replaces only an empty folder.
        renameSync(discardedDir, dir);
      }
      const tracked = folders.add(branch.id, branch.path);
      const recovered = this.#set({ ...branch, name, status: 'open' });
      await git.deleteHistory(this.#root, refOf(branch.id));
      await storage.withLock(() => recorder.tryToObserve(tracked));
      return recovered;
    });
  }

  /** Reconnects the open branches after the main folder was moved. */
  repair(): void {
    const open = this.all.filter(({ status }) => status === 'open');
    if (open.length)
      git.repairWorktrees(
        this.#root,
        open.map((branch) => this.#worktreeOf(branch).dir),
      );
  }

  /** Deletes for good what is kept of a discarded branch. */
  async purge(branch: BranchWithId): Promise<void> {
    if (branch.status !== 'discarded') throw new git.GitError(`Discard ${branch.name} first`);
    await git.deleteHistory(this.#root, refOf(branch.id));
    rmSync(this.#discardedDir(branch), { recursive: true, force: true });
    this.origins.delete(branch.id);
    this.parts.storage.report({ collection: 'branches', id: branch.id, record: null });
  }

  get #root(): string {
    return this.parts.folders.main.folder.root;
  }

  #worktreeOf({ id, name }: BranchWithId): git.Worktree {
    return { dir: this.origins.get(id)!.dir, branch: name };
  }

  #discardedDir({ id }: BranchWithId): string {
    return join(this.parts.storage.home, 'worktrees', '.discarded', id);
  }

  /** A name that neither git nor another branch has, discarded ones included. */
  async #freeName(slug: string, self?: string): Promise<string> {
    const others = this.all.filter(({ id }) => id !== self).map(({ name }) => name);
    const taken = [...(await git.branchNames(this.#root, PREFIX).catch(() => [])), ...others];
    // Git can't have a branch and a folder of branches under one name.
    const prefix = PREFIX + (taken.includes(PREFIX) ? '-' : '/');
    for (let n = 1; ; n++) {
      const name = `${prefix}${slug}${n > 1 ? `-${n}` : ''}`;
      if (!taken.some((other) => `${other}/`.startsWith(`${name}/`))) return name;
    }
  }

  #set(branch: BranchWithId): BranchWithId {
    const { storage, conversations } = this.parts;
    const { id, ...record } = branch;
    storage.report({ collection: 'branches', id, record });
    const owner = branch.helper === undefined ? branch.conversation : null;
    const conversation = conversations.get(owner ?? '');
    if (conversation)
      conversations.set(owner!, { ...conversation, folder: record.status === 'open' ? id : MAIN });
    storage.commit();
    return branch;
  }
}
