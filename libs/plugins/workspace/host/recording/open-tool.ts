/** A tool between its start and its end, as the recorder keeps it. */
import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import {
  ancestors,
  compareTrees,
  FilesError,
  isContent,
  same,
  type Change,
  type PathState,
} from 'turnback/files';
import type { Card } from '../../kind/index.js';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import { listedDirectories } from './directories.js';
import { isPrivate } from '../storage/change-lists.js';
import { newId, now } from '../storage/common.js';
import { headline } from '../storage/text.js';
import type { CardHeader } from './conversations.js';
import { locateEdit, type DescribedEdit } from './described-edit.js';

/** A call of a tool that can change files. `key` is the same at its start and at its end. */
export type Tool = { key: string; name: string } & ({ path: string } | { command: string; cwd?: string });

export interface OpenTool {
  tool: Tool;
  folder: string;
  conversation: string;
  /** Its conversation's current run, which holds the lease for it. */
  run: string;
  /** The run that its card belongs to, which may be an earlier one. Default: `run`. */
  cardRun?: string;
  /** The agent's id for the subagent that called it. */
  subagent?: string;
  /** The user was asked to permit it after it was opened. */
  asked?: true;
  /** It is a command that can change no file, so nothing is attributed to it. */
  onlyReads?: boolean;
  /** It is a command that can change files only by deleting them. */
  onlyDeletes?: boolean;
  /** It is a command that writes each file at most once. */
  writesOnce?: boolean;
  /** When it began. Absent in format 1. */
  at?: string;
  /** The changes attributed to it so far. */
  found: Change[];
  /** It didn't wait for the host. Such tools run in the order in which they were announced. */
  late?: true;
  /** A command ran while this edit was open, and may have made some of those changes. */
  withCommand?: true;
  /** Those of the directories above an edit's path that were not there. */
  directories?: string[];
  checkpoint?: string;
  /** The folder's tree before a command. Absent in format 1. */
  tree?: string;
  /** The paths inside ignored folders that a command says it removes. */
  removing?: string[];
  /** The checkpoint of a command that didn't wait for the host. Its card is added once the command has run. */
  before?: Card<'checkpoint'>;
}

/** What an agent reports of a tool's end. */
export interface ToolEnd {
  unfinished?: true;
  /** It failed, or was cut short. */
  failed?: boolean;
  /** A time at which it had not begun, in milliseconds. */
  notBefore?: number;
  /** What it did to a file, given by its path in the folder. Any other change to that file is someone else's. */
  editOf?: (path: string) => DescribedEdit | undefined;
}

/** The file of an edit. A command has none. */
export const pathOf = ({ tool }: { tool: Tool }) => ('path' in tool ? tool.path : undefined);

/** The header for a tool's card that is made now. */
export function headerOf({ folder, conversation, run, cardRun = run }: OpenTool): CardHeader {
  return { at: now(), folder, conversation, run: cardRun };
}

/** The net effect of changes, one after the other. */
export function combined(changes: readonly Change[]): Change[] {
  const net = new Map<string, Change>();
  // Skip no-op changes, which would otherwise claim what another tool did to the path meanwhile.
  for (const change of changes.filter(({ before, after }) => !same(before, after)))
    net.set(change.path, { ...(net.get(change.path) ?? change), after: change.after });
  return [...net.values()].filter(({ before, after }) => !same(before, after));
}

/** The part of a file's change that a tool describes as its own, or all of it with no description. New contents are stored. */
export async function ownPart(
  { folder, storage: { store } }: TrackedFolder,
  change: Change,
  edit: DescribedEdit | undefined,
): Promise<Change> {
  const { path, before, after } = change;
  if (!edit || [before, after].some((side) => side && side.type !== 'file')) return change;
  const stored = (bytes: Buffer | null, like: PathState): PathState => {
    if (!bytes || !isContent(like)) return null;
    const hidden = isPrivate(like) || folder.isPrivate(path, bytes);
    return { ...like, hash: store.put(bytes), size: bytes.length, ...(hidden && { private: true }) };
  };
  try {
    const read = (side: PathState) => (isContent(side) ? store.get(side.hash) : null);
    const [earlier, later] = [read(before), read(after)];
    const [found, left] = locateEdit(earlier, later, edit);
    if (found === earlier && left === later) return change;
    const own = { path, before: stored(found, before ?? after), after: stored(left, after ?? before) };
    await store.flush();
    return own;
  } catch (error) {
    // The store is full, or has lost one side.
    if (error instanceof FilesError) return change;
    throw error;
  }
}

/** When a path last changed, at the latest. For one that is gone, when the nearest directory above it did. */
export function changedAt(root: string, path: string): number {
  for (const each of [path, ...ancestors(path).reverse(), '']) {
    try {
      const { ctimeMs } = lstatSync(join(root, each));
      // Some file systems round down to two seconds.
      return ctimeMs % 1000 ? ctimeMs : ctimeMs + 2000;
    } catch {
      // It is gone.
    }
  }
  return Infinity;
}

/** The changes that the file system shows to be older than a time, and the rest. */
export function splitAt(
  { folder }: TrackedFolder,
  changes: Change[],
  time: number,
): [older: Change[], rest: Change[]] {
  const recent = new Set(changes.filter(({ path }) => changedAt(folder.root, path) >= time));
  // A file keeps its times when its directory is moved.
  const taken = new Set([...recent].flatMap(({ before }) => (isContent(before) ? before.hash : [])));
  const isOlder = (change: Change) =>
    !recent.has(change) && !(isContent(change.after) && taken.has(change.after.hash));
  return [changes.filter(isOlder), changes.filter((change) => !isOlder(change))];
}

/** The directories that a command made and removed, outermost first. The folder must just have been captured. */
export function directoriesOf(tracked: TrackedFolder, { tree }: OpenTool): Card['directories'] {
  const { store } = tracked.storage;
  if (!tree || !tracked.tree || tracked.trouble || !store.has(tree)) return undefined;
  const { addedFolders, removedFolders, changes } = compareTrees(store, tree, tracked.tree);
  const listed = (paths: string[]) =>
    listedDirectories(paths, changes).sort((a, b) => ancestors(a).length - ancestors(b).length);
  if (!addedFolders.length && !removedFolders.length) return undefined;
  return { made: listed(addedFolders), removed: listed(removedFolders) };
}

/** The card of a command whose end was never reported. It lists no files, but still offers its checkpoint. */
export function unfinishedCard(open: OpenTool, command: string): Card<'command'> {
  const header = { ...headerOf(open), id: newId('command'), checkpoint: open.checkpoint };
  const label = `Did not finish ${headline(command)}`;
  return { ...header, kind: 'command', label, command, files: [], unfinished: true };
}
