/** What a branch has that the main folder has not been given. It costs what changed, not the size of the tree. */
import { existsSync } from 'node:fs';
import { diffTrees, isContent, stateAt, type Change, type LeftOut, type PathState } from '#files';
import type { Site } from '../site.js';

const EXECUTABLE = 0o100;

/** Whether git would see no difference. It keeps no mode but the executable bit. */
function alike(a: PathState, b: PathState): boolean {
  if (!isContent(a) || !isContent(b)) return a === null && b === null;
  return a.hash === b.hash && a.type === b.type && !((a.mode ^ b.mode) & EXECUTABLE);
}

/**
 * Each path is compared with how the last apply left it, or else with how the branch began. An apply that was
 * undone doesn't count, so its files are unmerged again. `left` is what can't be applied since it is not saved.
 */
export async function unmerged(site: Site): Promise<{ changes: Change[]; left: LeftOut[] }> {
  const { workspace } = site;
  const { store, link, manifests } = workspace;
  const base = workspace.branches.baseOf(site.id);
  const { tree, uncaptured: left } = existsSync(site.folder.root)
    ? await workspace.inTurn(() => workspace.recorder.observe(site))
    : { tree: site.tree ?? base, uncaptured: [] };
  const changes = new Map(diffTrees(store, base, tree).map((change) => [change.path, change]));
  for (const card of await link.cards({ kinds: ['apply'] })) {
    if (card.branch !== site.id || card.undone) continue;
    for (const { path, after: before } of await manifests.changesOf(card))
      changes.set(path, { path, before, after: stateAt(store, tree, path) });
  }
  const isSaved = ({ before, after }: Change) =>
    before?.type !== 'uncaptured' && after?.type !== 'uncaptured';
  return {
    changes: [...changes.values()].filter((each) => isSaved(each) && !alike(each.before, each.after)),
    left,
  };
}

/** A branch's change as a change of the main folder, whose files keep their own modes. */
export function rebased({ path, before, after }: Change, current: PathState): Change {
  if (alike(current, after)) return { path, before: current, after: current };
  if (!alike(current, before)) return { path, before, after };
  const keepsMode =
    isContent(current) &&
    isContent(after) &&
    current.type === after.type &&
    !((current.mode ^ after.mode) & EXECUTABLE);
  return { path, before: current, after: keepsMode ? { ...after, mode: current.mode } : after };
}
