/**
 * Uncaptured paths that were moved, such as a `.env` in a renamed folder. To a tree that looks like a deletion, and
 * the new path may hold the only copy.
 */
import type { Folder } from './folder.js';
import { isContent, isWithin, type Change, type LeftOut, type Plan, type Write } from './model.js';
import { findConflicts } from './obstacles.js';
import { statAt } from './read.js';

/** How many uncaptured paths get a `stat` at every capture. The others get one when they are first seen. */
const RECHECKED = 1000;

/** What a rename keeps. An inode's number alone is soon given to another file. */
function identityAt(root: string, path: string): string | undefined {
  try {
    const stats = statAt(root, path);
    return stats && `${stats.ino}/${stats.birthtimeMs || stats.mtimeMs}`;
  } catch {
    return undefined;
  }
}

/** Recognises the uncaptured paths of one capture under their names in the next. */
export class MoveFinder {
  #identities = new Map<string, string | undefined>();

  remember(root: string, uncaptured: readonly LeftOut[]): void {
    const likeliest = uncaptured.toSorted(
      (a, b) => Number(a.reason === 'ignored') - Number(b.reason === 'ignored'),
    );
    this.#identities = new Map(
      likeliest.map(({ path }, at) => [
        path,
        (at >= RECHECKED && this.#identities.get(path)) || identityAt(root, path),
      ]),
    );
  }

  /** These deletions, with `movedTo` on each whose file or folder is now at one of the `candidates`. */
  mark(root: string, deletions: readonly Change[], candidates: readonly string[]): Change[] {
    if (!deletions.length) return [];
    const places = new Map(candidates.map((path) => [identityAt(root, path), path]));
    return deletions.map((change) => {
      const identity = this.#identities.get(change.path);
      const movedTo = identity && places.get(identity);
      return movedTo ? { ...change, movedTo } : change;
    });
  }
}

/** By first path, where `changes` left what they moved. They are in the order in which they were made. */
function destinationsOf(changes: readonly Pick<Change, 'path' | 'movedTo'>[]): Map<string, string> {
  const origins = new Map<string, string>();
  for (const { path, movedTo } of changes) if (movedTo) origins.set(movedTo, origins.get(path) ?? path);
  return new Map(Array.from(origins, ([to, from]) => [from, to]));
}

/** The writes that move a file, if they can be made. */
async function renaming(folder: Folder, from: string, to: string): Promise<[Write, Write] | undefined> {
  const state = (await folder.snapshot([to])).get(to);
  if (!isContent(state)) return undefined;
  const writes: [Write, Write] = [
    { path: from, before: null, after: { ...state, private: true, localCopy: undefined } },
    { path: to, before: state, after: null },
  ];
  return (await findConflicts(folder, writes)).length ? undefined : writes;
}

/**
 * Has a plan bring back the files that it counts as lost, but that `changes` only moved. A folder, or a file that is
 * too large, stays whole where it is, and is named. With `copy`, a file also stays at its new path unless the plan
 * deletes it there.
 */
export async function movingBack(
  folder: Folder,
  plan: Plan,
  changes: readonly Pick<Change, 'path' | 'movedTo'>[],
  { copy = false } = {},
): Promise<Plan> {
  const destinations = destinationsOf(changes);
  if (!destinations.size) return plan;
  const written = new Set(plan.writes.map(({ path }) => path));
  const [added, uncaptured, spared] = [[] as Write[], [] as LeftOut[], [] as string[]];
  const stops = new Set(changes.map(({ movedTo }) => movedTo));
  for (const entry of plan.uncaptured) {
    // A file that was moved twice is dealt with under its first path.
    if (entry.lost && stops.has(entry.path) && !destinations.has(entry.path)) continue;
    const to = entry.lost && destinations.get(entry.path);
    if (!to || !folder.allows(to) || !identityAt(folder.root, to)) {
      uncaptured.push(entry);
      continue;
    }
    const writes = await renaming(folder, entry.path, to);
    if (writes) added.push(...(copy || written.has(to) ? [writes[0]] : writes));
    else {
      uncaptured.push({ path: entry.path, reason: entry.reason, movedTo: to });
      spared.push(to);
    }
  }
  const isKept = (path: string) => !spared.some((to) => isWithin(path, to));
  const gone = new Set(added.flatMap(({ path, after }) => (after ? [] : path)));
  return {
    ...plan,
    writes: [...plan.writes.filter(({ path }) => isKept(path)), ...added],
    removeFolders: plan.removeFolders.filter(isKept),
    uncaptured: uncaptured.filter(({ path }) => !gone.has(path)),
  };
}
