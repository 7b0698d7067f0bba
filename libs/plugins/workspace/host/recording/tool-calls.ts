/** Opens and closes an agent's tools, and keeps their run's lease while they need it. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ancestors, entryAt } from 'turnback/files';
import { isVisible, type TrackedFolder, type TrackedFolders } from '../folders/tracked-folder.js';
import { logFault, now } from '../storage/common.js';
import type { WorkspaceStorage } from '../storage/storage.js';
import { headline, withoutSecretWrites } from '../storage/text.js';
import type { Attribution } from './attribution.js';
import { addCheckpoint, checkpointOf } from './checkpoint.js';
import type { Conversations, RunSource } from './conversations.js';
import { removalsInIgnored } from './ignored-deletions.js';
import type { OpenTool, Tool, ToolEnd } from './open-tool.js';
import { onlyDeletes, onlyReads, writesOnce } from './shell-words.js';
import { saveVersions } from './waiting-tools.js';

const keyOf = (conversation: string, toolKey: string) => JSON.stringify([conversation, toolKey]);

export class ToolCalls {
  constructor(
    private readonly storage: WorkspaceStorage,
    private readonly folders: TrackedFolders,
    private readonly conversations: Conversations,
    private readonly tools: Attribution,
  ) {}

  /** Opens a tool that waits for the host. Needs the lock, and its run the lease. */
  async begin(tracked: TrackedFolder, source: RunSource, run: string, tool: Tool): Promise<void> {
    const { conversation, turn, subagent } = source;
    const cardRun = this.conversations.runOf(source) ?? run;
    this.conversations.trace(conversation, [subagent ?? turn], cardRun);
    const header = { folder: tracked.id, conversation, run, cardRun, at: now() };
    const open: OpenTool = {
      tool: this.#storable(tool),
      ...header,
      subagent,
      found: [],
    };
    if ('path' in open.tool) {
      const { path } = open.tool;
      await this.tools.attribute(tracked, [await tracked.snapshot(path)].filter(isVisible));
      open.directories = ancestors(path).filter((each) => !existsSync(join(tracked.folder.root, each)));
    } else {
      const capture = await this.tools.tryToObserve(tracked);
      const label = `Before ${headline(open.tool.command)}`;
      open.checkpoint = capture && addCheckpoint(tracked, capture, { conversation, run: cardRun, label });
      open.onlyReads = 'command' in tool && onlyReads(tool.command);
      open.onlyDeletes = 'command' in tool && onlyDeletes(tool.command);
      open.writesOnce = 'command' in tool && writesOnce(tool.command);
      open.tree = open.onlyReads ? undefined : capture?.tree;
      open.removing = capture && removalsInIgnored(tracked, capture, open.tool);
    }
    const key = keyOf(conversation, tool.key);
    await this.tools.abandon(tracked, key);
    this.tools.open.set(key, open);
    if ('path' in tool || open.onlyDeletes || open.writesOnce) this.#saveVersions(key, open);
    this.#renew(tracked, run);
  }

  /**
   * Opens a tool that didn't wait for the host, and so may have written already. Its starting point is the folder's
   * known state, but a command is not given what changed before `notBefore`.
   */
  beginLate(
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
      late: true,
    };
    this.tools.open.set(key, open);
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
        const before = checkpointOf(tracked, start, { ...header, label: '' });
        this.tools.amend(key, { before, checkpoint: before.id, tree: start.tree });
      }
      this.#renew(tracked, header.run);
    });
  }

  /** The user is being asked to permit a conversation's command, so it has not begun. */
  asking(conversation: string, command: string): void {
    const text = this.#commandText(command);
    for (const [key, open] of this.tools.toolsOf(this.conversations.running(conversation)?.run)) {
      if (!('command' in open.tool) || open.tool.command !== text) continue;
      this.tools.amend(key, { asked: true });
      this.#saveVersions(key, open);
    }
  }

  /** Updates an open tool with details that arrived later, such as its command. */
  rename(conversation: string, tool: Tool): void {
    this.tools.amend(keyOf(conversation, tool.key), { tool: this.#storable(tool) });
  }

  /** Records a tool that has ended, even in failure. If its start wasn't recorded, nothing is attributed to it. */
  end(tracked: TrackedFolder, conversation: string, toolKey: string, end: ToolEnd = {}): Promise<void> {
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
  cancel(tracked: TrackedFolder, conversation: string, toolKey: string): Promise<void> {
    return this.storage.withLock(async () => {
      const key = keyOf(conversation, toolKey);
      const open = this.tools.open.get(key);
      if (!open) return;
      this.tools.open.delete(key);
      await this.tools.addOutside(tracked, open.found);
      this.#renew(tracked, open.run);
    });
  }

  /** Releases an expired lease. The run's tools stay open, since the user may still permit one. */
  expire(tracked: TrackedFolder, run: string): Promise<void> {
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

  /**
   * Abandons a run's open tools, except those to `keep`. It frees each lease that none needs, unless the run `goesOn`.
   * Needs the lock.
   */
  async abandon(run: string, keep: (open: OpenTool) => boolean, goesOn = false): Promise<void> {
    for (const tracked of this.folders.values()) {
      const tools = this.tools.toolsOf(run).filter(([, open]) => open.folder === tracked.id);
      if (tools.length || tracked.lease.holder?.run === run) await this.tools.observeAndUpload(tracked);
      for (const [key, open] of tools) if (!keep(open)) await this.tools.abandon(tracked, key);
      if (goesOn || tools.some(([, open]) => keep(open))) this.#renew(tracked, run);
      else tracked.lease.release(run);
    }
  }

  #saveVersions(key: string, open: OpenTool): void {
    const tracked = this.folders.get(open.folder);
    if (tracked) void saveVersions(tracked, open, () => this.tools.open.get(key) === open);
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
