/**
 * Records what an agent does as cards. Both hooks and the agents that the host runs call it.
 *
 * Every change found in a folder is attributed to the open edit of that path, or else to an open command, of the
 * run that holds the lease. Any other change was made by a person or another program, and gets an `outside` card.
 *
 * An edit then keeps only what its tool says that it did, and the rest is attributed anew.
 *
 * A tool's card is made only when its end is reported. A denied tool reports no end, so the changes attributed to
 * it become `outside` after all, and no undo removes them.
 */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ancestors, entryAt, same, type Capture, type CaptureOptions, type Change } from 'turnback/files';
import { count, describeLease, isLost, listOf, type Card } from '../../kind/index.js';
import { gitHead } from '../folders/git-head.js';
import { isVisible, type TrackedFolder, type TrackedFolders } from '../folders/tracked-folder.js';
import { logFault, newId, NO_RUN, now } from '../storage/common.js';
import { hashesIn } from '../storage/change-lists.js';
import type { Table } from '../storage/state-file.js';
import type { WorkspaceStorage } from '../storage/storage.js';
import { headline, withoutSecretWrites } from '../storage/text.js';
import type { Conversations, Running, RunSource } from './conversations.js';
import type { Notices } from './notices.js';
import {
  combined,
  directoriesOf,
  ownPart,
  pathOf,
  unfinishedCard,
  type OpenTool,
  type Tool,
  type ToolEnd,
} from './open-tool.js';

type CheckpointFields = Partial<Pick<Card<'checkpoint'>, 'conversation' | 'run' | 'name'>> & {
  label: string;
};

const keyOf = (conversation: string, toolKey: string) => JSON.stringify([conversation, toolKey]);

/** The recording layer and those below it, as the layers above use them. */
export interface RecordingParts {
  storage: WorkspaceStorage;
  folders: TrackedFolders;
  conversations: Conversations;
  notices: Notices;
  recorder: Recorder;
}

export class Recorder {
  /** Oldest first. */
  readonly #open: Table<OpenTool>;

  constructor(
    private readonly storage: WorkspaceStorage,
    private readonly folders: TrackedFolders,
    private readonly conversations: Conversations,
    private readonly notices: Notices,
  ) {
    folders.onLeaseExpired = (tracked, run) => void this.#expire(tracked, run);
    this.#open = storage.stateFile.table('tools');
  }

  /** The blobs that open tools will need. */
  get blobs(): string[] {
    return hashesIn([...this.#open.values()].flatMap((open) => open.found));
  }

  /** The keys of a conversation's open tools, oldest first. */
  openKeys(conversation: string): string[] {
    return [...this.#open.values()].flatMap((open) =>
      open.conversation === conversation ? open.tool.key : [],
    );
  }

  /** The paths in a folder that changed while a tool was open, and are on no card yet. */
  unattributed(folder: string): string[] {
    const found = [...this.#open.values()].flatMap((open) => (open.folder === folder ? open.found : []));
    return combined(found.filter((change) => !('shared' in change))).map(({ path }) => path);
  }

  /** Starts a run for the user's message, ending the previous one. Resolves to the notices for the agent. */
  prompt(tracked: TrackedFolder, source: RunSource, text: string): Promise<string[]> {
    return this.storage.withLock(async () => {
      await this.endRun(source.conversation);
      if (!tracked.lease.holder) tracked.keepIgnored = false;
      await this.beginRun(tracked, source, text);
      return this.notices.take(source.conversation);
    });
  }

  /** Opens a run with a checkpoint. What changed before is recorded first, so it isn't the run's. Needs the lock. */
  async beginRun(...[tracked, source, text, from]: Parameters<Conversations['begin']>): Promise<Running> {
    const capture = await this.tryToObserve(tracked);
    const record = this.conversations.begin(tracked, source, text, from);
    const label = `Before ${text.trim() ? `“${headline(this.storage.secrets.hide(text))}”` : 'a run'}`;
    const fields = { conversation: source.conversation, run: record.run, label };
    if (capture) this.storage.addCard(this.checkpointOf(tracked, capture, fields), from?.receivedAt);
    return record;
  }

  /** Opens a tool that is about to run. If `signal` ends its wait for the lease, resolves to a reason to deny it. */
  async beforeTool(
    tracked: TrackedFolder,
    source: RunSource,
    tool: Tool,
    signal?: AbortSignal,
  ): Promise<string | undefined> {
    const { conversations } = this;
    const { conversation } = source;
    const running = () =>
      [conversations.get(conversation)].find((known): known is Running => Boolean(known?.run));
    const begin = () => {
      if (!tracked.lease.holder) tracked.keepIgnored = false;
      return this.beginRun(tracked, source, '');
    };
    const { run, title } = running() ?? (await this.storage.withLock(() => running() ?? begin()));
    if (!(await tracked.lease.acquire({ conversation, run, title }, signal))) {
      const { holder } = tracked.lease;
      return holder ? describeLease(holder, Date.now()) : 'The workspace is in use';
    }
    return this.storage.withLock(async () => {
      if (conversations.get(conversation)?.run !== run) {
        tracked.lease.release(run);
        return 'The run was stopped';
      }
      const open: OpenTool = { tool, folder: tracked.id, conversation, run, at: now(), found: [] };
      if ('path' in tool) {
        await this.#attribute(tracked, [await tracked.snapshot(tool.path)].filter(isVisible));
        open.directories = ancestors(tool.path).filter(
          (path) => !existsSync(join(tracked.folder.root, path)),
        );
      } else {
        const capture = await this.tryToObserve(tracked);
        const command = this.#commandText(tool.command);
        const label = `Before ${headline(command)}`;
        open.checkpoint = capture && this.addCheckpoint(tracked, capture, { conversation, run, label });
        open.tree = capture?.tree;
        open.tool = { ...tool, command };
      }
      const key = keyOf(conversation, tool.key);
      await this.#abandon(tracked, key);
      this.#open.set(key, open);
      this.#renew(tracked, run);
      return undefined;
    });
  }

  /**
   * Opens a tool that didn't wait for the host, and so may have written already. Its starting point is the folder's
   * known state.
   */
  toolStarted(
    tracked: TrackedFolder,
    header: { conversation: string; run: string },
    tool: Tool,
  ): Promise<void> {
    const { conversations } = this;
    const { store } = this.storage;
    const key = keyOf(header.conversation, tool.key);
    this.#open.set(key, {
      tool: this.#storable(tool),
      folder: tracked.id,
      ...header,
      at: now(),
      found: [],
      late: true,
    });
    // It can't be made to wait, so it takes the lease only if that is free.
    const { title } = conversations.get(header.conversation)!;
    void tracked.lease.acquire({ ...header, title }, AbortSignal.abort());
    return this.storage.withLock(async () => {
      const known = await tracked.known();
      if ('path' in tool) {
        const directories = ancestors(tool.path).filter((path) => known && !entryAt(store, known.tree, path));
        const tools = this.#toolsOf(header.run);
        const withCommand = tools
          .slice(
            0,
            tools.findIndex(([each]) => each === key),
          )
          .some(([, open]) => !pathOf(open));
        const seen = [await tracked.snapshot(tool.path)].filter(isVisible);
        this.#amend(key, { directories, ...(withCommand && seen.length && { withCommand }) });
        await this.#attribute(tracked, seen, this.#toolsOf(header.run));
      } else if (known) {
        const before = this.checkpointOf(tracked, known, { ...header, label: '' });
        this.#amend(key, { before, checkpoint: before.id, tree: known.tree });
      }
      this.#renew(tracked, header.run);
    });
  }

  /** Updates an open tool with details that arrived later, such as its command. */
  renameTool(conversation: string, tool: Tool): void {
    this.#amend(keyOf(conversation, tool.key), { tool: this.#storable(tool) });
  }

  /** Closes and returns the commands that a conversation had running when the last host stopped. Needs the lock. */
  takeCommands(conversation: string): { card: Card<'command'>; at: string }[] {
    return [...this.#open].flatMap(([key, open]) => {
      if (open.conversation !== conversation || !('command' in open.tool) || open.found.length) return [];
      this.#open.delete(key);
      this.#addBefore(open);
      return [{ card: unfinishedCard(open, open.tool.command), at: open.at ?? now() }];
    });
  }

  /** Records a tool that has ended, even in failure. If its start wasn't recorded, nothing is attributed to it. */
  afterTool(tracked: TrackedFolder, conversation: string, toolKey: string, end: ToolEnd = {}): Promise<void> {
    return this.storage.withLock(async () => {
      const key = keyOf(conversation, toolKey);
      const open = this.#open.get(key);
      if (open?.folder !== tracked.id) return;
      const { tool, run, checkpoint } = open;
      if ('path' in tool) {
        const [change] = combined([...open.found, await tracked.snapshot(tool.path)]);
        if (change) await this.#addEdit(tracked, open, change, end);
      } else {
        const changes = combined([...open.found, ...(await this.#changesOfCommand(tracked, open))]);
        this.#addBefore(open);
        const { unfinished } = end;
        const header = { at: now(), folder: tracked.id, conversation, run };
        const label = `${unfinished ? 'Did not finish' : 'Ran'} ${headline(tool.command)}`;
        const card = {
          ...header,
          id: newId('command'),
          label,
          checkpoint,
          unfinished,
          directories: directoriesOf(tracked, open),
        };
        await this.storage.addChanges({ ...card, kind: 'command', command: tool.command }, changes, open.at);
      }
      this.#open.delete(key);
      this.#renew(tracked, run);
    });
  }

  /** Closes a tool that wrote nothing. Changes made while it was open become `outside`. */
  cancelTool(tracked: TrackedFolder, conversation: string, toolKey: string): Promise<void> {
    return this.storage.withLock(async () => {
      const key = keyOf(conversation, toolKey);
      const open = this.#open.get(key);
      if (!open) return;
      this.#open.delete(key);
      await this.#addOutside(tracked, open.found);
      this.#renew(tracked, open.run);
    });
  }

  /** Records the agent's final reply, and ends its run. */
  stop(conversation: string, reply = ''): Promise<void> {
    return this.storage.withLock(() => {
      this.conversations.reply(conversation, reply);
      return this.endRun(conversation);
    });
  }

  /** Releases an expired lease. The run's tools stay open, since the user may still permit one. */
  #expire(tracked: TrackedFolder, run: string): Promise<void> {
    const work = async () => {
      if (tracked.lease.holder) return;
      for (const [key, open] of this.#toolsOf(run)) {
        await this.#addOutside(tracked, open.found);
        this.#open.set(key, { ...open, found: [] });
      }
      tracked.lease.release(run);
    };
    return this.storage.withLock(work).catch((error: unknown) => logFault('A lease was not released', error));
  }

  /** Ends a conversation's run, if any, and adds its `stop` card unless `card` is false. Needs the lock. */
  async endRun(conversation: string, { card = true } = {}): Promise<void> {
    const { conversations, folders } = this;
    const record = conversations.get(conversation);
    if (!record?.run) return;
    const { run, folder } = record;
    for (const tracked of folders.values()) {
      const tools = this.#toolsOf(run).filter(([, open]) => open.folder === tracked.id);
      if (tools.length || tracked.lease.holder?.run === run) await this.observeAndUpload(tracked);
      for (const [key] of tools) await this.#abandon(tracked, key);
      tracked.lease.release(run);
    }
    const stop = { id: newId('stop'), at: now(), folder, conversation, run, label: 'The run ended' };
    if (card) this.storage.addCard({ ...stop, kind: 'stop' });
    conversations.end(conversation, { ...record, run });
  }

  /** Captures a folder and attributes what changed. Needs the lock. */
  async observe(tracked: TrackedFolder, options?: CaptureOptions): Promise<Capture> {
    const { changes, ...capture } = await this.#capture(tracked, options);
    await this.#attribute(tracked, changes);
    return capture;
  }

  /** Like `observe`, but resolves to undefined on a failure, which the folder has already reported. */
  tryToObserve(tracked: TrackedFolder): Promise<Capture | undefined> {
    return this.observe(tracked).catch(() => undefined);
  }

  /** Like `tryToObserve`, and queues the tree for upload. */
  async observeAndUpload(tracked: TrackedFolder): Promise<void> {
    const capture = await this.tryToObserve(tracked);
    if (capture) this.storage.uploads.add(tracked.id, capture.tree);
  }

  /** The card of a capture as a checkpoint. Its tree is queued for upload. */
  checkpointOf(tracked: TrackedFolder, capture: Capture, fields: CheckpointFields): Card<'checkpoint'> {
    const { tree, files: fileCount, uncaptured } = capture;
    this.storage.uploads.add(tracked.id, tree);
    const facts = { tree, fileCount, uncaptured: uncaptured.length, head: gitHead(tracked.folder.root) };
    const header = { id: newId('checkpoint'), at: now(), folder: tracked.id, ...NO_RUN };
    return { ...header, kind: 'checkpoint', ...facts, ...fields };
  }

  /** Adds a checkpoint's card, and returns its id. */
  addCheckpoint(tracked: TrackedFolder, capture: Capture, fields: CheckpointFields): string {
    const card = this.checkpointOf(tracked, capture, fields);
    this.storage.addCard(card);
    return card.id;
  }

  #capture(tracked: TrackedFolder, options?: CaptureOptions) {
    const here = [...this.#open.values()].filter(({ folder }) => folder === tracked.id);
    return tracked.capture(new Set(here.flatMap((open) => pathOf(open) ?? [])), options);
  }

  /**
   * The changes to attribute to a command. If an edit of the same path opened after the command, the change is the
   * edit's. If it opened before, it may have been denied and the command used instead, so both list the change: the
   * command now, and the edit if it ever ends.
   */
  async #changesOfCommand(tracked: TrackedFolder, command: OpenTool): Promise<Change[]> {
    const { changes } = await this.#capture(tracked).catch(() => ({ changes: [] }));
    const tools = this.#toolsOf(command.run);
    const start = tools.findIndex(([, open]) => open === command);
    return changes.filter((change) => {
      const at = tools.findLastIndex(([, open]) => pathOf(open) === change.path);
      if (at < 0) return true;
      const [key, edit] = tools[at]!;
      const mark = at < start ? { shared: true } : {};
      this.#open.set(key, { ...edit, found: [...edit.found, { ...change, ...mark }], withCommand: true });
      return at < start;
    });
  }

  /** Adds an edit's card. What else changed in its file goes to the tools that were open, or is `outside`. */
  async #addEdit(tracked: TrackedFolder, open: OpenTool, whole: Change, { editOf }: ToolEnd): Promise<void> {
    const { tool, folder, conversation, run } = open;
    const { path } = whole;
    const own = await ownPart(tracked, whole, editOf?.(path));
    if (open.withCommand) own.before = whole.before;
    const tools = this.#toolsOf(tracked.lease.holder?.run);
    const at = tools.findIndex(([, each]) => each === open);
    await this.#attribute(
      tracked,
      [{ ...whole, after: own.before }].filter(isVisible),
      tools.slice(0, Math.max(0, at)),
    );
    const directories = open.directories?.length ? { made: open.directories, removed: [] } : undefined;
    const label = `${own.before ? (own.after ? 'Edited' : 'Deleted') : 'Created'} ${path}`;
    const card = { id: newId('edit'), at: now(), folder, conversation, run, label, directories };
    if (!same(own.before, own.after))
      await this.storage.addChanges({ ...card, kind: 'edit', tool: tool.name }, [own]);
    const others = this.#toolsOf(tracked.lease.holder?.run).filter(([, each]) => each !== open);
    await this.#attribute(tracked, [{ ...whole, before: own.after }].filter(isVisible), others);
  }

  async #attribute(
    tracked: TrackedFolder,
    changes: Change[],
    candidates = this.#toolsOf(tracked.lease.holder?.run),
  ): Promise<void> {
    const tools = candidates.filter(([, open]) => open.folder === tracked.id);
    // Of tools that waited for the host, an earlier one may have been denied.
    const toolFor = (path?: string) =>
      tools.find(([, open]) => open.late && pathOf(open) === path) ??
      tools.findLast(([, open]) => pathOf(open) === path);
    const command = toolFor();
    const outside: Change[] = [];
    for (const change of changes) {
      const [key, open] = toolFor(change.path) ?? command ?? [];
      (open?.found ?? outside).push(change);
      if (open) this.#open.set(key!, open);
    }
    await this.#addOutside(tracked, outside);
  }

  /** Closes a tool whose end was never reported. An interrupted command still offers its checkpoint. */
  async #abandon(tracked: TrackedFolder, key: string): Promise<void> {
    const open = this.#open.get(key);
    if (!open) return;
    this.#open.delete(key);
    const { tool, found } = open;
    if ('command' in tool && found.length) {
      this.#addBefore(open);
      this.storage.addCard(unfinishedCard(open, tool.command), open.at);
    }
    await this.#addOutside(tracked, found);
  }

  async #addOutside(tracked: TrackedFolder, found: Change[]): Promise<void> {
    // What people do with their uncaptured files is not recorded.
    const changes = combined(found.filter((change) => !('shared' in change))).filter(
      (change) => !isLost(change),
    );
    if (!changes.length) return;
    const paths = changes.map(({ path }) => path);
    const label = `Changed outside: ${paths.length > 3 ? count(paths.length, 'file') : listOf(paths)}`;
    const card = { id: newId('outside'), at: now(), folder: tracked.id, ...NO_RUN, label };
    await this.storage.addChanges({ ...card, kind: 'outside' }, changes);
  }

  #addBefore({ tool, before }: OpenTool): void {
    if (before && 'command' in tool)
      this.storage.addCard({ ...before, label: `Before ${headline(tool.command)}` });
  }

  #amend(key: string, fields: Partial<OpenTool>): void {
    const open = this.#open.get(key);
    if (open) this.#open.set(key, Object.assign(open, fields));
  }

  #storable(tool: Tool): Tool {
    return 'command' in tool ? { ...tool, command: this.#commandText(tool.command) } : tool;
  }

  #commandText(command: string): string {
    return this.storage.secrets.storable(withoutSecretWrites(command));
  }

  #toolsOf(run: string | undefined): [key: string, open: OpenTool][] {
    return [...this.#open].filter(([, open]) => open.run === run);
  }

  #renew(tracked: TrackedFolder, run: string): void {
    tracked.keepIgnored = true;
    const commandRunning = this.#toolsOf(run).some(([, open]) => 'command' in open.tool);
    tracked.lease.renew(run, commandRunning);
  }
}
