import { databaseOf, strayJournals, unwrittenParts } from './databases.js';
import { mapPaced } from './disk.js';
import type { Capture, Folder } from './folder.js';
import {
  ancestors,
  isContent,
  isWithin,
  same,
  type Change,
  type Conflict,
  type Content,
  type LeftOut,
  type PathState,
  type Plan,
  type Write,
} from './model.js';
import { isSafePath } from './names.js';
import { findAliases, findConflicts, obstacleFinder } from './obstacles.js';
import { statAt } from './read.js';
import { holdsSecret } from './secrets.js';
import type { BlobStore } from './store.js';
import { compareTrees, stateAt } from './tree.js';

/** How to plan changes. */
export interface PlanOptions {
  /** Merge into a file that has changed since. With false, such a file is a conflict. Default true. */
  merge?: boolean;
}

const emptyPlan = (): Plan => ({
  writes: [],
  makeFolders: [],
  removeFolders: [],
  merged: [],
  conflicts: [],
  uncaptured: [],
});

/** Returns the change as a write. If a side is uncaptured, notes that in the plan instead. */
function asWrite({ path, before, after }: Change, plan: Plan): Write | undefined {
  if (before?.type === 'uncaptured') plan.uncaptured.push({ path, reason: before.reason });
  else if (after?.type === 'uncaptured')
    plan.uncaptured.push({ path, reason: after.reason, ...(!before && { lost: true }) });
  else return { path, before, after };
  return undefined;
}

/** Merges one change into a file that has been edited since. Returns undefined on a conflict. */
export async function mergeInto(
  store: BlobStore,
  current: Content | null,
  write: Write,
): Promise<Content | undefined> {
  const { before, after } = write;
  if (current?.type !== 'file' || before?.type !== 'file' || after?.type !== 'file') return undefined;
  const mode = after.mode === before.mode ? current.mode : after.mode;
  const { mergeBytes } = await import('./merge.js');
  const bytes = mergeBytes(store.get(before.hash), store.get(current.hash), store.get(after.hash));
  if (!bytes) return undefined;
  const merged: Content = { type: 'file', hash: store.put(bytes), size: bytes.length, mode };
  return current.private || after.private || holdsSecret('', bytes) || store.withholds(bytes)
    ? { ...merged, private: true }
    : merged;
}

/**
 * Adds the conflicts that the checkout would meet, so that a preview shows them. A part of a database that is
 * `alreadyRight` is written too, so that this plan and its inverse check all the parts.
 */
async function checked(folder: Folder, plan: Plan, alreadyRight: (path: string) => PathState): Promise<Plan> {
  const byPath = new Map(plan.writes.map((write) => [write.path, write]));
  const safe = [...byPath.keys()].filter((path) => folder.allows(path));
  for (const path of new Set((await mapPaced(safe, (each) => unwrittenParts(folder, byPath, each))).flat())) {
    const state = alreadyRight(path);
    if (isContent(state)) plan.writes.push({ path, before: state, after: state });
  }
  const absent = plan.writes.filter(({ after }) => after && !folder.store.has(after.hash));
  for (const { path } of absent) plan.conflicts.push({ path, reason: 'missing' });
  plan.conflicts = plan.conflicts.concat(await findConflicts(folder, plan.writes));
  plan.uncaptured = plan.uncaptured.flatMap(({ lost, ...entry }) => {
    if (!lost || !folder.allows(entry.path) || statAt(folder.root, entry.path)) return entry;
    // These hold no data.
    return entry.reason === 'special' || entry.path.endsWith('-shm') ? [] : { ...entry, lost };
  });
  return plan;
}

/**
 * Plans to make `changes`, in order, on the folder as it is now. To undo changes, pass `invert(changes)`;
 * to redo, pass the inverse of what the undo wrote. A file that is as a change expects gets exactly that
 * change's result. One that isn't gets only the change, by three-way merge, or is a conflict.
 */
export async function planChanges(
  folder: Folder,
  changes: readonly Change[],
  { merge = true }: PlanOptions = {},
): Promise<Plan> {
  const { store } = folder;
  const plan = emptyPlan();
  const steps = changes.flatMap((change) => asWrite(change, plan) ?? []);
  const onDisk = await folder.snapshot(new Set(steps.map(({ path }) => path)));
  const planned = new Map<string, PathState>(onDisk);
  const conflicts = new Map<string, Conflict['reason']>();
  const merged = new Set<string>();
  const present = [...onDisk.keys()].filter((path) => isContent(onDisk.get(path)));
  for (const path of findAliases(folder.root, present)) conflicts.set(path, 'blocked');
  for (const path of strayJournals(store, steps)) conflicts.set(path, 'journal');

  await mapPaced(steps, async (step) => {
    const { path, before, after } = step;
    const current = planned.get(path) ?? null;
    if (conflicts.has(path) || same(before, after) || same(current, after)) return;
    if (!folder.allows(path)) conflicts.set(path, 'unsafe');
    else if (current?.type === 'uncaptured') conflicts.set(path, 'uncaptured');
    else if (same(current, before)) planned.set(path, after);
    else if (!merge) conflicts.set(path, 'changed');
    else if ([before, after].some((side) => side && !store.find(side.hash))) conflicts.set(path, 'missing');
    else {
      // If the stored copy of the file is damaged, store it again.
      if (current && !store.find(current.hash)) await folder.snapshot([path]);
      const result = await mergeInto(store, current, step);
      if (result) planned.set(path, result);
      else conflicts.set(path, 'changed');
      merged.add(path);
    }
  });

  for (const [path, after] of planned) {
    const before = onDisk.get(path) ?? null;
    if (conflicts.has(path) || before?.type === 'uncaptured' || after?.type === 'uncaptured') continue;
    if (!same(before, after)) plan.writes.push({ path, before, after });
  }
  plan.conflicts = Array.from(conflicts, ([path, reason]) => ({ path, reason }));
  plan.merged = plan.writes.map(({ path }) => path).filter((path) => merged.has(path));
  const emptied = new Set(
    plan.writes.flatMap(({ path, after }) => (isContent(after) ? [] : ancestors(path))),
  );
  plan.removeFolders = [...emptied];
  return checked(folder, plan, (path) => {
    const wanted = steps.findLast((step) => step.path === path)?.after ?? null;
    return same(onDisk.get(path) ?? null, wanted) ? wanted : null;
  });
}

/**
 * If a change replaces an uncaptured file that isn't on this disk, as on another machine, writes it as a new file.
 * Skipping it would make the next capture record it as deleted.
 */
function writeIfAbsent(folder: Folder, { path, before, after }: Change): Write | undefined {
  if (before?.type !== 'uncaptured' || !isContent(after)) return undefined;
  const write = { path, before: null, after };
  return obstacleFinder(folder, [write])(write) || statAt(folder.root, path) ? undefined : write;
}

/**
 * Plans to take the folder from one tree to another, empty folders included. Edits in files that are the
 * same in both trees stay. By default, an edit in any other file is a conflict.
 */
export async function planSwitch(
  folder: Folder,
  from: string | null,
  to: string,
  merge = false,
): Promise<Plan> {
  const { changes, addedFolders, removedFolders } = compareTrees(folder.store, from, to);
  const steps = changes.map((change) => writeIfAbsent(folder, change) ?? change);
  const plan = await planChanges(folder, steps, { merge });
  return { ...plan, makeFolders: addedFolders, removeFolders: removedFolders };
}

/**
 * Plans to make the folder, or only what lies at `paths`, as `tree` has it. `from` is the tree of the folder
 * as it was found, or as the caller has just `captured` it. Whatever either of them didn't capture is left alone.
 */
export async function planRestore(
  folder: Folder,
  tree: string,
  paths: readonly string[] = [''],
  captured?: Capture,
): Promise<Plan & { from: string }> {
  const now = captured ?? (await folder.capture());
  const { changes, addedFolders, removedFolders, uncaptured } = compareTrees(folder.store, now.tree, tree);
  const copied = new Set(now.copied);
  const unsaved = now.uncaptured.filter(({ path }) => !copied.has(path));
  // A database and its journals are chosen together, and left alone together.
  const wholes = paths.map((path) => databaseOf(path) ?? path);
  const chosen = (path: string) =>
    paths.some((wanted) => isWithin(path, wanted)) || wholes.includes(databaseOf(path) ?? path);
  const plan = emptyPlan();
  // The tree may hold a folder that has been excluded since.
  const restored = (path: string) => chosen(path) && (folder.allows(path) || !isSafePath(path));
  const writes = changes.flatMap((change) => (restored(change.path) && asWrite(change, plan)) || []);
  const left = new Set([...plan.uncaptured, ...uncaptured, ...unsaved].map(({ path }) => path));
  plan.writes = writes.filter(({ path }) => {
    const database = databaseOf(path);
    return !database || !left.has(database) || !statAt(folder.root, database)?.isFile();
  });
  plan.makeFolders = addedFolders.filter(restored);
  plan.removeFolders = removedFolders.filter(chosen);
  const concerns = ({ path }: LeftOut) => chosen(path) || paths.some((wanted) => isWithin(wanted, path));
  const leftOut = [...plan.uncaptured, ...uncaptured, ...unsaved].filter(concerns);
  // A chosen path inside an ignored folder is in neither tree. It counts as lost if it isn't on the disk.
  const inside = paths.flatMap((path): LeftOut[] => {
    const around = leftOut.find((entry) => !entry.lost && entry.path !== path && isWithin(path, entry.path));
    return around && !statAt(folder.root, path) ? [{ path, reason: around.reason, lost: true }] : [];
  });
  plan.uncaptured = [...new Map([...leftOut, ...inside].map((entry) => [entry.path, entry])).values()];
  const alreadyRight = (path: string) => {
    const wanted = stateAt(folder.store, tree, path);
    return same(stateAt(folder.store, now.tree, path), wanted) ? wanted : null;
  };
  return { ...(await checked(folder, plan, alreadyRight)), from: now.tree };
}
