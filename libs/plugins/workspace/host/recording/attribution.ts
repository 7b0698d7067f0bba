/**
 * Decides who made each change in a folder, and adds the cards of tools and of everyone else.
 *
 * Every change found in a folder is attributed to the open edit of that path, or else to an open command, of the
 * run that holds the lease. Any other change was made by a person or another program, and gets an `outside` card.
 * An edit keeps only what its tool says that it did, and a command nothing that is older than its start.
 *
 * A tool's card is made only when its end is reported. A denied tool reports no end, so the changes attributed to
 * it become `outside` after all, and no undo removes them.
 */
import { same, type Capture, type CaptureOptions, type Change } from 'turnback/files';
import { count, isUnsavedRemoval, listOf, type Card } from '../../kind/index.js';
import { isVisible, type TrackedFolder } from '../folders/tracked-folder.js';
import { hashesIn } from '../storage/change-lists.js';
import { newId, NO_RUN, now } from '../storage/common.js';
import type { Table } from '../storage/state-file.js';
import type { WorkspaceStorage } from '../storage/storage.js';
import { headline } from '../storage/text.js';
import { deletedAmong } from './ignored-deletions.js';
import {
  combined,
  directoriesOf,
  headerOf,
  ownPart,
  pathOf,
  splitAt,
  unfinishedCard,
  type OpenTool,
  type ToolEnd,
} from './open-tool.js';
import { splitAtStart } from './waiting-tools.js';

type Entry = [key: string, open: OpenTool];

/** Those of these tools that were opened before one of them. */
function before(tools: Entry[], open: OpenTool): Entry[] {
  const at = tools.findIndex(([, each]) => each === open);
  return at < 0 ? [] : tools.slice(0, at);
}

/** The methods that add cards need the lock. */
export class Attribution {
  /** Oldest first. */
  readonly open: Table<OpenTool>;

  constructor(private readonly storage: WorkspaceStorage) {
    this.open = storage.stateFile.table('tools');
  }

  /** The blobs that open tools will need. */
  get blobs(): string[] {
    return hashesIn([...this.open.values()].flatMap((open) => open.found));
  }

  /** The keys of a conversation's open tools, oldest first. */
  openKeys(conversation: string): string[] {
    return [...this.open.values()].flatMap((open) =>
      open.conversation === conversation ? open.tool.key : [],
    );
  }

  /** The paths in a folder that changed while a tool was open, and are on no card yet. */
  unattributed(folder: string): string[] {
    const found = [...this.open.values()].flatMap((open) => (open.folder === folder ? open.found : []));
    return combined(found.filter((change) => !('shared' in change))).map(({ path }) => path);
  }

  toolsOf(run: string | undefined): Entry[] {
    return [...this.open].filter(([, open]) => open.run === run);
  }

  amend(key: string, fields: Partial<OpenTool>): void {
    const open = this.open.get(key);
    if (open) this.open.set(key, Object.assign(open, fields));
  }

  /** Captures a folder and attributes what changed. */
  async observe(tracked: TrackedFolder, options?: CaptureOptions): Promise<Capture> {
    const { changes, ...capture } = await this.#capture(tracked, options);
    await this.attribute(tracked, changes);
    return capture;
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

  /** Gives each change to one of these tools, or else to an `outside` card. */
  async attribute(
    tracked: TrackedFolder,
    changes: Change[],
    among = this.toolsOf(tracked.lease.holder?.run),
  ): Promise<void> {
    const tools = among.filter(([, open]) => open.folder === tracked.id && !open.onlyReads);
    // Of tools that waited for the host, an earlier one may have been denied.
    const toolFor = (path?: string) =>
      tools.find(([, open]) => open.late && pathOf(open) === path) ??
      tools.findLast(([, open]) => pathOf(open) === path);
    const command = toolFor();
    const outside: Change[] = [];
    for (const change of changes) {
      const [key, open] = toolFor(change.path) ?? command ?? [];
      (open?.found ?? outside).push(change);
      if (open) this.open.set(key!, open);
    }
    await this.addOutside(tracked, outside);
  }

  /** Attributes what has changed in the file of an edit that didn't wait for the host. */
  async catchUpOnEdit(tracked: TrackedFolder, open: OpenTool, path: string): Promise<void> {
    const seen = [await tracked.snapshot(path)].filter(isVisible);
    const tools = this.toolsOf(open.run);
    if (seen.length && before(tools, open).some(([, each]) => !pathOf(each))) open.withCommand = true;
    await this.attribute(tracked, seen, tools);
  }

  /**
   * Attributes what has changed by the time that a command which didn't wait for the host is known of. Resolves to
   * the capture if it holds nothing of the command's.
   */
  async catchUpOnCommand(
    tracked: TrackedFolder,
    open: OpenTool,
    notBefore: number,
  ): Promise<Capture | undefined> {
    const capture = await this.#capture(tracked).catch(() => undefined);
    const [older, newer] = splitAt(tracked, capture?.changes ?? [], notBefore);
    const tools = this.toolsOf(open.run);
    await this.attribute(tracked, older, before(tools, open));
    await this.attribute(tracked, newer, tools);
    return older.length && !newer.length ? capture : undefined;
  }

  /** Adds an edit's card. What else changed in its file goes to the tools that were open, or is `outside`. */
  async endEdit(tracked: TrackedFolder, open: OpenTool, path: string, end: ToolEnd): Promise<void> {
    const [whole] = combined([...open.found, await tracked.snapshot(path)]);
    if (!whole) return;
    const edit = end.editOf?.(path);
    const [, [since]] = splitAtStart(tracked, open, [whole], end.notBefore);
    const described = await ownPart(tracked, since!, edit && { ...edit, failed: end.failed });
    const own = open.withCommand ? { ...described, before: whole.before } : described;
    const tools = () => this.toolsOf(tracked.lease.holder?.run);
    await this.attribute(tracked, [{ ...whole, after: own.before }].filter(isVisible), before(tools(), open));

    const directories = open.directories?.length ? { made: open.directories, removed: [] } : undefined;
    const label = `${own.before ? (own.after ? 'Edited' : 'Deleted') : 'Created'} ${path}`;
    const card = { ...headerOf(open), id: newId('edit'), label, directories, tool: open.tool.name };
    if (!same(own.before, own.after)) await this.storage.addChanges({ ...card, kind: 'edit' }, [own]);
    const others = tools().filter(([, each]) => each !== open);
    await this.attribute(tracked, [{ ...whole, before: own.after }].filter(isVisible), others);
  }

  /** Adds a command's card. What changed while it waited for permission is not its own. */
  async endCommand(
    tracked: TrackedFolder,
    open: OpenTool,
    command: string,
    { unfinished, notBefore }: ToolEnd,
  ): Promise<void> {
    // What changed meanwhile is left for the next capture, and for a tool that may be running beside it.
    const found = open.onlyReads
      ? []
      : combined([...open.found, ...(await this.#changesOfCommand(tracked, open))]);
    const start = open.asked && notBefore;
    const [overwritten, rest] = splitAtStart(tracked, open, found, start);
    const [older, since] = start ? splitAt(tracked, rest, start) : [[], rest];
    const written = open.onlyDeletes ? since.filter(({ after }) => after) : [];
    const changes = open.onlyDeletes ? since.filter(({ after }) => !after) : since;
    const others = this.toolsOf(open.run).filter(([, each]) => each !== open && !each.asked);
    await this.attribute(tracked, [...overwritten, ...older, ...written], others);
    this.addBefore(open);
    const label = `${unfinished ? 'Did not finish' : 'Ran'} ${headline(command)}`;
    const facts = {
      command,
      checkpoint: open.checkpoint,
      unfinished,
      directories: directoriesOf(tracked, open),
    };
    const card = { ...headerOf(open), id: newId('command'), label, ...facts };
    await this.storage.addChanges(
      { ...card, kind: 'command' },
      [...changes, ...deletedAmong(tracked, open.removing)],
      open.at,
    );
  }

  /** Closes and returns the commands that a conversation had running when the last host stopped. */
  takeCommands(conversation: string): { card: Card<'command'>; at: string }[] {
    return [...this.open].flatMap(([key, open]) => {
      if (open.conversation !== conversation || !('command' in open.tool) || open.found.length) return [];
      this.open.delete(key);
      this.addBefore(open);
      return [{ card: unfinishedCard(open, open.tool.command), at: open.at ?? now() }];
    });
  }

  /** Closes a tool whose end was never reported. An interrupted command still offers its checkpoint. */
  async abandon(tracked: TrackedFolder, key: string): Promise<void> {
    const open = this.open.get(key);
    if (!open) return;
    this.open.delete(key);
    const { tool, found } = open;
    if ('command' in tool && found.length) {
      this.addBefore(open);
      this.storage.addCard(unfinishedCard(open, tool.command), open.at);
    }
    await this.addOutside(tracked, found);
  }

  async addOutside(tracked: TrackedFolder, found: Change[]): Promise<void> {
    // What people do with their uncaptured files is not recorded.
    const changes = combined(found.filter((change) => !('shared' in change))).filter(
      (change) => !isUnsavedRemoval(change),
    );
    if (!changes.length) return;
    const paths = changes.map(({ path }) => path);
    const label = `Changed outside: ${paths.length > 3 ? count(paths.length, 'file') : listOf(paths)}`;
    const card = { id: newId('outside'), at: now(), folder: tracked.id, ...NO_RUN, label };
    await this.storage.addChanges({ ...card, kind: 'outside' }, changes);
  }

  /** Adds the checkpoint of a command that didn't wait for the host. */
  addBefore({ tool, before }: OpenTool): void {
    if (before && 'command' in tool)
      this.storage.addCard({ ...before, label: `Before ${headline(tool.command)}` });
  }

  #capture(tracked: TrackedFolder, options?: CaptureOptions) {
    const here = [...this.open.values()].filter(({ folder }) => folder === tracked.id);
    return tracked.capture(new Set(here.flatMap((open) => pathOf(open) ?? [])), options);
  }

  /**
   * The changes to attribute to a command. If an edit of the same path opened after the command, the change is the
   * edit's. If it opened before, it may have been denied and the command used instead, so both list the change: the
   * command now, and the edit if it ever ends.
   */
  async #changesOfCommand(tracked: TrackedFolder, command: OpenTool): Promise<Change[]> {
    const { changes } = await this.#capture(tracked).catch(() => ({ changes: [] }));
    const tools = this.toolsOf(command.run);
    const start = tools.findIndex(([, open]) => open === command);
    return changes.filter((change) => {
      const at = tools.findLastIndex(([, open]) => pathOf(open) === change.path);
      if (at < 0) return true;
      const [key, edit] = tools[at]!;
      const mark = at < start ? { shared: true } : {};
      this.amend(key, { found: [...edit.found, { ...change, ...mark }], withCommand: true });
      return at < start;
    });
  }
}
