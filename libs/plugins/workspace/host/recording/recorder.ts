/** Records what an agent does as cards: its runs and its tools. Both hooks and the agents that the host runs call it. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ancestors, entryAt, type Capture, type CaptureOptions } from 'turnback/files';
import { describeLease, type Card } from '../../kind/index.js';
import { gitHead } from '../folders/git-head.js';
import { isVisible, type TrackedFolder, type TrackedFolders } from '../folders/tracked-folder.js';
import { logFault, newId, NO_RUN, now } from '../storage/common.js';
import type { WorkspaceStorage } from '../storage/storage.js';
import { headline, withoutSecretWrites } from '../storage/text.js';
import { Attribution } from './attribution.js';
import type { Conversations, Running, RunSource } from './conversations.js';
import { removalsInIgnored } from './ignored-deletions.js';
import type { Notices } from './notices.js';
import type { OpenTool, Tool, ToolEnd } from './open-tool.js';

type CheckpointFields = Partial<Pick<Card<'checkpoint'>, 'conversation' | 'run' | 'name'>> & {
  label: string;
};

/** The background work that an agent still has when its turn ends. */
export interface Tasks {
  ids: string[];
  /** Whether any of it is a subagent, which will call tools. */
  working: boolean;
}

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
  readonly tools: Attribution;

  constructor(
    private readonly storage: WorkspaceStorage,
    private readonly folders: TrackedFolders,
    private readonly conversations: Conversations,
    private readonly notices: Notices,
  ) {
    folders.onLeaseExpired = (tracked, run) => void this.#expire(tracked, run);
    this.tools = new Attribution(storage);
  }

  /**
   * Starts a run for the user's message, ending the previous one. Tools that go on are carried over: a subagent's, or
   * all if the message was typed during a turn. Resolves to the notices for the agent.
   */
  prompt(tracked: TrackedFolder, source: RunSource, text: string): Promise<string[]> {
    const { conversation } = source;
    return this.storage.withLock(async () => {
      const previous = this.conversations.running(conversation)?.run;
      const duringTurn = this.conversations.knowsTurn(source);
      await this.endRun(conversation, { keep: (open) => duringTurn || open.bySubagent === true });
      if (!tracked.lease.holder) tracked.keepIgnored = false;
      const { run, title } = await this.beginRun(tracked, source, text);
      for (const [key, open] of this.tools.toolsOf(previous)) {
        this.folders.get(open.folder)?.lease.transfer(open.run, { conversation, run, title });
        this.tools.amend(key, { run, cardRun: open.cardRun ?? open.run });
      }
      return this.notices.take(conversation);
    });
  }

  /** The agent was woken by the end of a background task, and goes on with that task's run. Resolves to its notices. */
  wake(tracked: TrackedFolder, source: RunSource, task?: string): Promise<string[]> {
    const { conversations } = this;
    const { conversation, turn } = source;
    return this.storage.withLock(async () => {
      const run = conversations.runOf({ ...source, subagent: task });
      conversations.trace(conversation, [turn], run);
      if (!conversations.running(conversation)) await this.resumeRun(tracked, source, run);
      return this.notices.take(conversation);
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

  /** Goes on with a run that had stopped. What changed meanwhile is recorded first, as above. Needs the lock. */
  async resumeRun(...args: Parameters<Conversations['resume']>): Promise<Running | undefined> {
    await this.tryToObserve(args[0]);
    return this.conversations.resume(...args);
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
    const running = () => conversations.running(conversation);
    const begin = async () => {
      const earlier = conversations.runOf(source);
      const resumed = earlier && (await this.resumeRun(tracked, source, earlier));
      if (resumed) return resumed;
      if (!tracked.lease.holder) tracked.keepIgnored = false;
      return this.beginRun(tracked, source, '');
    };
    const { run, title } = running() ?? (await this.storage.withLock(() => running() ?? begin()));
    if (!(await tracked.lease.acquire({ conversation, run, title }, signal))) {
      const { holder } = tracked.lease;
      return holder ? describeLease(holder, Date.now()) : 'The workspace is in use';
    }
    const opened = await this.storage.withLock(async () => {
      if (running()?.run === run) await this.#openTool(tracked, source, run, tool);
      else tracked.lease.release(run);
      return running()?.run === run;
    });
    if (opened) return undefined;
    // A message came meanwhile, and the tool's turn or subagent goes on.
    const goesOn = running() && conversations.runOf(source) && !signal?.aborted;
    return goesOn ? this.beforeTool(tracked, source, tool, signal) : 'The run was stopped';
  }

  async #openTool(tracked: TrackedFolder, source: RunSource, run: string, tool: Tool): Promise<void> {
    const { conversation, turn, subagent } = source;
    const cardRun = this.conversations.runOf(source) ?? run;
    this.conversations.trace(conversation, [subagent ?? turn], cardRun);
    const header = { folder: tracked.id, conversation, run, cardRun, at: now() };
    const open: OpenTool = {
      tool: this.#storable(tool),
      ...header,
      bySubagent: Boolean(subagent),
      found: [],
    };
    if ('path' in open.tool) {
      const { path } = open.tool;
      await this.tools.attribute(tracked, [await tracked.snapshot(path)].filter(isVisible));
      open.directories = ancestors(path).filter((each) => !existsSync(join(tracked.folder.root, each)));
    } else {
      const capture = await this.tryToObserve(tracked);
      const label = `Before ${headline(open.tool.command)}`;
      open.checkpoint =
        capture && this.addCheckpoint(tracked, capture, { conversation, run: cardRun, label });
      open.tree = capture?.tree;
      open.removing = capture && removalsInIgnored(tracked, capture, open.tool);
    }
    const key = keyOf(conversation, tool.key);
    await this.tools.abandon(tracked, key);
    this.tools.open.set(key, open);
    this.#renew(tracked, run);
  }

  /**
   * Opens a tool that didn't wait for the host, and so may have written already. Its starting point is the folder's
   * known state, but a command is not given what changed before `notBefore`.
   */
  toolStarted(
    tracked: TrackedFolder,
    header: { conversation: string; run: string },
    tool: Tool,
    notBefore?: number,
  ): Promise<void> {
    const { store } = this.storage;
    const key = keyOf(header.conversation, tool.key);
    const open: OpenTool = {
      tool: this.#storable(tool),
      folder: tracked.id,
      ...header,
      at: now(),
      found: [],
    };
    this.tools.open.set(key, Object.assign(open, { late: true }));
    // It can't be made to wait, so it takes the lease only if that is free.
    const { title } = this.conversations.get(header.conversation)!;
    void tracked.lease.acquire({ ...header, title }, AbortSignal.abort());
    return this.storage.withLock(async () => {
      const known = await tracked.known();
      if ('path' in tool) {
        await this.tools.catchUpOnEdit(tracked, open, tool.path);
        const directories = ancestors(tool.path).filter((path) => known && !entryAt(store, known.tree, path));
        this.tools.amend(key, { directories });
      } else if (known) {
        const start = (notBefore && (await this.tools.catchUpOnCommand(tracked, open, notBefore))) || known;
        const before = this.checkpointOf(tracked, start, { ...header, label: '' });
        this.tools.amend(key, { before, checkpoint: before.id, tree: start.tree });
      }
      this.#renew(tracked, header.run);
    });
  }

  /** The user is being asked to permit a conversation's command, so it has not begun. */
  asking(conversation: string, command: string): void {
    const text = this.#commandText(command);
    for (const [key, { tool }] of this.tools.toolsOf(this.conversations.running(conversation)?.run))
      if ('command' in tool && tool.command === text) this.tools.amend(key, { asked: true });
  }

  /** Updates an open tool with details that arrived later, such as its command. */
  renameTool(conversation: string, tool: Tool): void {
    this.tools.amend(keyOf(conversation, tool.key), { tool: this.#storable(tool) });
  }

  /** Records a tool that has ended, even in failure. If its start wasn't recorded, nothing is attributed to it. */
  afterTool(tracked: TrackedFolder, conversation: string, toolKey: string, end: ToolEnd = {}): Promise<void> {
    return this.storage.withLock(async () => {
      const key = keyOf(conversation, toolKey);
      const open = this.tools.open.get(key);
      if (open?.folder !== tracked.id) return;
      const { tool, run } = open;
      if ('path' in tool) await this.tools.endEdit(tracked, open, tool.path, end);
      else await this.tools.endCommand(tracked, open, tool.command, end);
      this.tools.open.delete(key);
      this.#renew(tracked, run);
    });
  }

  /** Closes a tool that wrote nothing. Changes made while it was open become `outside`. */
  cancelTool(tracked: TrackedFolder, conversation: string, toolKey: string): Promise<void> {
    return this.storage.withLock(async () => {
      const key = keyOf(conversation, toolKey);
      const open = this.tools.open.get(key);
      if (!open) return;
      this.tools.open.delete(key);
      await this.tools.addOutside(tracked, open.found);
      this.#renew(tracked, open.run);
    });
  }

  /** Records the agent's final reply, and ends its run unless a subagent is still working. */
  stop(source: RunSource, reply = '', tasks?: Tasks): Promise<void> {
    const { conversations } = this;
    const { conversation } = source;
    return this.storage.withLock(async () => {
      const run = conversations.runOf(source);
      conversations.trace(conversation, tasks?.ids ?? [], run);
      conversations.reply(conversation, reply, run);
      const current = conversations.running(conversation)?.run;
      if (current && tasks?.working)
        await this.#closeTools(current, (open) => open.bySubagent === true, true);
      else await this.endRun(conversation);
    });
  }

  /** Releases an expired lease. The run's tools stay open, since the user may still permit one. */
  #expire(tracked: TrackedFolder, run: string): Promise<void> {
    const work = async () => {
      if (tracked.lease.holder) return;
      for (const [key, open] of this.tools.toolsOf(run)) {
        await this.tools.addOutside(tracked, open.found);
        this.tools.amend(key, { found: [] });
      }
      tracked.lease.release(run);
    };
    return this.storage.withLock(work).catch((error: unknown) => logFault('A lease was not released', error));
  }

  /** Ends a conversation's run, if any, and adds its `stop` card unless `card` is false. Needs the lock. */
  async endRun(
    conversation: string,
    { card = true, keep = () => false }: { card?: boolean; keep?: (open: OpenTool) => boolean } = {},
  ): Promise<void> {
    const record = this.conversations.running(conversation);
    if (!record) return;
    const { run, folder } = record;
    await this.#closeTools(run, keep);
    const stop = { id: newId('stop'), at: now(), folder, conversation, run, label: 'The run ended' };
    if (card) this.storage.addCard({ ...stop, kind: 'stop' });
    this.conversations.end(conversation, record);
  }

  /** Abandons a run's open tools, except those to `keep`. It frees each lease that none needs, unless the run `goesOn`. */
  async #closeTools(run: string, keep: (open: OpenTool) => boolean, goesOn = false): Promise<void> {
    for (const tracked of this.folders.values()) {
      const tools = this.tools.toolsOf(run).filter(([, open]) => open.folder === tracked.id);
      if (tools.length || tracked.lease.holder?.run === run) await this.observeAndUpload(tracked);
      for (const [key, open] of tools) if (!keep(open)) await this.tools.abandon(tracked, key);
      if (goesOn || tools.some(([, open]) => keep(open))) this.#renew(tracked, run);
      else tracked.lease.release(run);
    }
  }

  /** Captures a folder and attributes what changed. Needs the lock. */
  observe(tracked: TrackedFolder, options?: CaptureOptions): Promise<Capture> {
    return this.tools.observe(tracked, options);
  }

  /** Like `observe`, but resolves to undefined on a failure, which the folder has already reported. */
  tryToObserve(tracked: TrackedFolder, options?: CaptureOptions): Promise<Capture | undefined> {
    return this.observe(tracked, options).catch(() => undefined);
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

  #storable(tool: Tool): Tool {
    return 'command' in tool ? { ...tool, command: this.#commandText(tool.command) } : tool;
  }

  #commandText(command: string): string {
    return this.storage.secrets.storable(withoutSecretWrites(command));
  }

  #renew(tracked: TrackedFolder, run: string): void {
    tracked.keepIgnored = true;
    const commandRunning = this.tools.toolsOf(run).some(([, open]) => 'command' in open.tool);
    tracked.lease.renew(run, commandRunning);
  }
}
