/**
 * A tree is one JSON blob per folder, naming its children by hash, so a new version costs the files that
 * changed and the folders above them:
 *
 *   {"tree":1,"entries":[["a.txt","file","9f2c…",12,420],["src","folder","77ab…"],[".env","uncaptured","secret"]]}
 *
 * Uncaptured names are part of the tree. Otherwise a restore would read "not saved" as "wasn't there".
 * One with a local copy also has its pointer, and reads as a private file on the machine that has that.
 * This module uses nothing of Node's, so browsers can import it.
 */
import {
  childPath,
  isContent,
  same,
  type Change,
  type Content,
  type LeftOut,
  type PathState,
  type Reason,
  type Roots,
  type Uncaptured,
} from './model.js';

/** What a folder holds under one name. */
export type Entry = Content | Uncaptured | { type: 'folder'; hash: string };

/** Anything that gives a blob's bytes, and throws if it can't. */
export interface Blobs {
  get(hash: string): Uint8Array;
  /** Absent where there are no local copies, as in a browser. */
  has?(hash: string): boolean;
}

type Row =
  | [name: string, type: 'file' | 'link', hash: string, size: number, mode: number]
  | [name: string, type: 'folder', hash: string]
  | [name: string, type: 'uncaptured', reason: Reason, pointer?: string];

function toRow(name: string, entry: Entry): Row {
  if (entry.type === 'folder') return [name, entry.type, entry.hash];
  if (entry.type === 'uncaptured') return [name, entry.type, entry.reason];
  if (entry.localCopy) return [name, 'uncaptured', entry.localCopy.reason, entry.localCopy.pointer];
  return [name, entry.type, entry.hash, entry.size, entry.mode];
}

const decoder = new TextDecoder();

function follow(blobs: Blobs, reason: Reason, pointer: string | undefined): Content | undefined {
  if (!pointer || !blobs.has?.(pointer)) return undefined;
  const { content } = JSON.parse(decoder.decode(blobs.get(pointer))) as { content: Content };
  return blobs.has(content.hash) ? { ...content, private: true, localCopy: { reason, pointer } } : undefined;
}

function fromRow(blobs: Blobs, row: Row): Entry {
  if (row[1] === 'folder') return { type: row[1], hash: row[2] };
  if (row[1] === 'uncaptured') return follow(blobs, row[2], row[3]) ?? { type: row[1], reason: row[2] };
  return { type: row[1], hash: row[2], size: row[3], mode: row[4] };
}

/** The text of one folder's blob. Equal folders give equal text. */
export function encodeFolder(entries: Iterable<[string, Entry]>): string {
  const rows = Array.from(entries, ([name, entry]) => toRow(name, entry));
  return JSON.stringify({ tree: 1, entries: rows.sort((a, b) => (a[0] < b[0] ? -1 : 1)) });
}

/** One folder's entries by name. A `null` hash is an empty folder. */
export function readFolder(blobs: Blobs, hash: string | null): Map<string, Entry> {
  if (hash === null) return new Map();
  const { entries } = JSON.parse(decoder.decode(blobs.get(hash))) as { entries: Row[] };
  return new Map(entries.map((row) => [row[0], fromRow(blobs, row)]));
}

const folderHash = (entry: Entry | undefined) => (entry?.type === 'folder' ? entry.hash : null);
const stateOf = (entry: Entry | undefined): PathState => (!entry || entry.type === 'folder' ? null : entry);

/** The hashes that one folder's blob names. Those in `local` must stay on this machine. */
export function childrenOf(blobs: Blobs, hash: string): Record<'trees' | 'blobs' | 'local', string[]> {
  const entries = [...readFolder(blobs, hash).values()];
  return {
    trees: entries.flatMap((entry) => folderHash(entry) ?? []),
    blobs: entries.filter(isContent).flatMap((entry) => (entry.localCopy ? [] : entry.hash)),
    local: entries
      .filter(isContent)
      .flatMap(({ hash, localCopy }) => (localCopy ? [hash, localCopy.pointer] : [])),
  };
}

/** Every entry of a tree with its path, a folder before what it holds. */
export function* walkTree(blobs: Blobs, tree: string | null, path = ''): Generator<[string, Entry]> {
  for (const [name, entry] of readFolder(blobs, tree)) {
    yield [childPath(path, name), entry];
    if (entry.type === 'folder') yield* walkTree(blobs, entry.hash, childPath(path, name));
  }
}

/** Looks up many paths of one tree, as `entryAt` and `stateAt` do, and reads each folder only once. */
export class TreeReader {
  readonly #folders = new Map<string, Map<string, Entry>>();

  constructor(
    private readonly blobs: Blobs,
    private readonly tree: string,
  ) {}

  entryAt(path: string): Entry | undefined {
    let entry: Entry | undefined = { type: 'folder', hash: this.tree };
    for (const name of path.split('/')) {
      if (entry?.type !== 'folder') return entry?.type === 'uncaptured' ? entry : undefined;
      const entries: Map<string, Entry> = this.#folders.get(entry.hash) ?? readFolder(this.blobs, entry.hash);
      this.#folders.set(entry.hash, entries);
      entry = entries.get(name);
    }
    return entry;
  }

  stateAt(path: string): PathState {
    return stateOf(this.entryAt(path));
  }
}

/** The entry at a path, or the uncaptured folder that hides it. */
export const entryAt = (blobs: Blobs, tree: string, path: string): Entry | undefined =>
  new TreeReader(blobs, tree).entryAt(path);

/** What a tree says is at a path. */
export const stateAt = (blobs: Blobs, tree: string, path: string): PathState =>
  stateOf(entryAt(blobs, tree, path));

/** Every hash that the roots hold, leaving out what lies under a folder that `blobs` lacks. */
export function reachable(blobs: Blobs & { has(hash: string): boolean }, roots: Roots[]): Set<string> {
  const trees = new Set(roots.flatMap((root) => [...(root.trees ?? [])]));
  const found = new Set(roots.flatMap((root) => [...(root.blobs ?? [])]));
  for (const tree of trees) {
    found.add(tree);
    if (!blobs.has(tree)) continue;
    const children = childrenOf(blobs, tree);
    for (const hash of children.trees) trees.add(hash);
    for (const hash of children.blobs.concat(children.local)) found.add(hash);
  }
  return found;
}

/** All that differs between two trees. */
export interface Comparison {
  /** Files and links. One side is uncaptured where the other tree didn't hold the path. */
  changes: Change[];
  addedFolders: string[];
  removedFolders: string[];
  /** Uncaptured in one tree and absent from the other: `lost` if it is absent from the first. */
  uncaptured: LeftOut[];
}

/** Compares two trees, reading only the folders that differ. `null` is the empty tree. */
export function compareTrees(blobs: Blobs, from: string | null, to: string | null): Comparison {
  const result: Comparison = { changes: [], addedFolders: [], removedFolders: [], uncaptured: [] };

  // Whatever lies under an uncaptured folder is uncaptured too, not absent.
  const hidden = (entry: Entry | undefined) => (entry?.type === 'uncaptured' ? entry : undefined);

  function compareChildren(path: string, a: Entry | undefined, b: Entry | undefined): void {
    if (folderHash(a) === folderHash(b)) return;
    const left = readFolder(blobs, folderHash(a));
    const right = readFolder(blobs, folderHash(b));
    for (const name of [...new Set([...left.keys(), ...right.keys()])].sort()) {
      compare(childPath(path, name), left.get(name) ?? hidden(a), right.get(name) ?? hidden(b));
    }
  }

  function compare(path: string, a: Entry | undefined, b: Entry | undefined): void {
    const [before, after] = [stateOf(a), stateOf(b)];
    const unknown = hidden(a) ?? hidden(b);
    if (isContent(before) || isContent(after)) {
      if (!same(before, after)) result.changes.push({ path, before, after });
    } else if (unknown && !(a && b))
      result.uncaptured.push({ path, reason: unknown.reason, ...(!a && { lost: true }) });
    if (!unknown && folderHash(a) && !folderHash(b)) result.removedFolders.push(path);
    if (!unknown && !folderHash(a) && folderHash(b)) result.addedFolders.push(path);
    compareChildren(path, a, b);
  }

  const root = (hash: string | null): Entry | undefined => (hash ? { type: 'folder', hash } : undefined);
  compareChildren('', root(from), root(to));
  return result;
}

/** The files and links that differ between two trees, in path order. */
export const diffTrees = (blobs: Blobs, from: string | null, to: string | null): Change[] =>
  compareTrees(blobs, from, to).changes;

/** `diffTrees` for trees that are elsewhere: fetches only the folders that differ. */
export async function diffRemoteTrees(
  fetchBlob: (hash: string) => Promise<Uint8Array>,
  from: string | null,
  to: string | null,
): Promise<Change[]> {
  const fetched = new Map<string, Uint8Array>();
  const blobs: Blobs = { get: (hash) => fetched.get(hash)! };
  async function prefetch(a: string | null, b: string | null): Promise<void> {
    if (a === b) return;
    await Promise.all([a, b].map(async (hash) => hash && fetched.set(hash, await fetchBlob(hash))));
    const [left, right] = [readFolder(blobs, a), readFolder(blobs, b)];
    const names = [...new Set([...left.keys(), ...right.keys()])];
    await Promise.all(names.map((name) => prefetch(folderHash(left.get(name)), folderHash(right.get(name)))));
  }
  await prefetch(from, to);
  return diffTrees(blobs, from, to);
}

/** Stores a tree with other states at some paths, and gives its hash. What lies in an uncaptured folder stays out. */
export function patchTree(
  store: Blobs & { put(text: string): string },
  tree: string | null,
  states: Iterable<readonly [path: string, state: PathState]>,
): string {
  const entries = readFolder(store, tree);
  const below = new Map<string, [string, PathState][]>();
  for (const [path, state] of states) {
    const [name = '', ...rest] = path.split('/');
    if (rest.length) (below.get(name) ?? below.set(name, []).get(name)!).push([rest.join('/'), state]);
    else if (state) entries.set(name, state);
    else if (entries.get(name)?.type !== 'folder') entries.delete(name);
  }
  for (const [name, inside] of below) {
    const entry = entries.get(name);
    const isFolder =
      entry?.type === 'folder' || (entry?.type !== 'uncaptured' && inside.some(([, state]) => state));
    if (isFolder) entries.set(name, { type: 'folder', hash: patchTree(store, folderHash(entry), inside) });
  }
  return store.put(encodeFolder(entries));
}
