/** A branch's changes that have not been applied to the main folder. The cost is per change, not per file. */
import { existsSync } from 'node:fs';
import { diffTrees, isContent, TreeReader, type Change, type LeftOut, type PathState } from 'turnback/files';
import { knownTo } from 'turnback/files/git';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import type { BranchParts } from './branches.js';

const EXECUTABLE = 0o100;

/** Git keeps no mode but the executable bit. */
const sameKind = (a: PathState, b: PathState): boolean =>
  isContent(a) && isContent(b) && a.type === b.type && !((a.mode ^ b.mode) & EXECUTABLE);

function alike(a: PathState, b: PathState): boolean {
  if (!isContent(a) || !isContent(b)) return a === null && b === null;
  return a.hash === b.hash && sameKind(a, b);
}

/**
 * Each path is compared with how the last apply left it, or else with how the branch began. An apply that was
 * undone doesn't count, nor does it for a file that is back as the branch found it, as after `git stash` or a
 * restore. `left` is what can't be applied since it is not saved.
 */
export async function unmerged(
  parts: BranchParts,
  tracked: TrackedFolder,
): Promise<{ changes: Change[]; left: LeftOut[] }> {
  const { storage, folders, recorder, branches } = parts;
  const { store, api, changeLists } = storage;
  const { tree, uncaptured: left } = existsSync(tracked.folder.root)
    ? await storage.withLock(() => recorder.observe(tracked))
    : { tree: tracked.tree, uncaptured: [] };
  const { base } = branches.origins.get(tracked.id)!;
  if (!tree || !base) return { changes: [], left };
  const changes = new Map(diffTrees(store, base, tree).map((change) => [change.path, change]));
  const applied = new Map<string, PathState>();
  for (const card of await api.cards({ kinds: ['apply'] })) {
    if (card.branch !== tracked.id || card.undone) continue;
    for (const { path, after } of await changeLists.changesOf(card)) applied.set(path, after);
  }
  const inMain = await folders.main.folder.snapshot(applied.keys());
  const [atBase, now] = [new TreeReader(store, base), new TreeReader(store, tree)];
  for (const [path, before] of applied) {
    if (!alike(inMain.get(path) ?? null, atBase.stateAt(path)))
      changes.set(path, { path, before, after: now.stateAt(path) });
  }
  // A secret stays on its branch, even if it has a local copy.
  const isSaved = ({ before, after }: Change) =>
    [before, after].every((side) => side?.type !== 'uncaptured' && !side?.private);
  const pending = [...changes.values()].filter((each) => isSaved(each) && !alike(each.before, each.after));
  return { changes: pending, left };
}

/** Rebases a branch's changes onto the main folder. Content that is in the branch's git history is no conflict. */
export async function stepsFor(
  { branches, folders: { main } }: BranchParts,
  tracked: TrackedFolder,
  changes: readonly Change[],
): Promise<Change[]> {
  const states = await main.folder.snapshot(changes.map(({ path }) => path));
  const current = (path: string) => states.get(path) ?? null;
  const doubtful = changes.flatMap(({ path, before, after }) => {
    const now = current(path);
    const isPlain = now?.type === 'file' && sameKind(now, before ?? after);
    return isPlain && !alike(now, before) && !alike(now, after) ? path : [];
  });
  const { dir, commit } = branches.origins.get(tracked.id)!;
  const known = doubtful.length ? await knownTo(dir, commit, main.folder.root, doubtful) : undefined;
  return changes.map((change) => {
    const now = current(change.path);
    return rebased(known?.has(change.path) ? { ...change, before: now } : change, now);
  });
}

/** A branch's change as a change of the main folder, whose files keep their own modes. */
function rebased({ path, before, after }: Change, current: PathState): Change {
  if (alike(current, after)) return { path, before: current, after: current };
  if (!alike(current, before)) return { path, before, after };
  const keepsMode = isContent(current) && isContent(after) && sameKind(current, after);
  return { path, before: current, after: keepsMode ? { ...after, mode: current.mode } : after };
}
