/** From selected cards to the changes that reverse them, and from those to a plan. */
import { posix } from 'node:path';
import {
  ancestors,
  download,
  invert,
  isContent,
  movingBack,
  planChanges,
  TreeReader,
  type Change,
  type Plan,
} from 'turnback/files';
import { INLINE_FILES, type ListedCard, type Selection } from '../../kind/index.js';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import { writtenBy } from '../recording/shell-words.js';
import type { WorkspaceStorage } from '../storage/storage.js';
import type { UnclaimedChange } from './during-run.js';

/** A card, and the changes that reverse it. */
export interface Step {
  card: ListedCard;
  changes: Change[];
}

export async function stepsOf(
  { changeLists }: WorkspaceStorage,
  { cards, forward }: Selection,
): Promise<Step[]> {
  const steps: Step[] = [];
  for (const card of cards) {
    const changes = await changeLists.changesOf(card);
    steps.push({ card, changes: forward ? changes : invert(changes) });
  }
  return steps;
}

/** The steps of an undo together with those that take back `unclaimed`, newest first. */
export function withUnclaimed(steps: Step[], unclaimed: readonly UnclaimedChange[]): Step[] {
  if (!unclaimed.length) return steps;
  const added = new Map<ListedCard, Change[]>(unclaimed.map(({ card }) => [card, []]));
  for (const { card, change } of unclaimed) added.get(card)!.push(change);
  const more = Array.from(added, ([card, changes]) => ({ card, changes: invert(changes) }));
  return [...steps, ...more].sort((a, b) => b.card.seq - a.card.seq);
}

export async function planOf(
  { folder }: TrackedFolder,
  { forward = false, checkpoint }: Selection,
  steps: readonly Step[],
): Promise<Plan> {
  const all = steps.flatMap(({ changes }) => changes);
  const plan = await planChanges(folder, all);
  // By directory, whether it is there after the last step that names it.
  const present = new Map<string, boolean>();
  // An outside change lists no directories, nor does a command of format 1. Remove those that the checkpoint lacks.
  if (checkpoint && steps.some(({ card }) => card.kind !== 'edit') && folder.store.has(checkpoint.tree)) {
    const then = new TreeReader(folder.store, checkpoint.tree);
    for (const path of plan.removeFolders) if (!then.entryAt(path)) present.set(path, false);
  }
  for (const { card } of steps) {
    for (const path of card.directories?.made ?? []) present.set(path, forward);
    for (const path of card.directories?.removed ?? []) present.set(path, !forward);
  }
  // A card may have had no room for those inside a directory that it lists.
  for (const path of plan.removeFolders) {
    if (!present.has(path) && ancestors(path).some((above) => present.get(above) === false))
      present.set(path, false);
  }
  const directories = (wanted: boolean) => [...present.keys()].filter((path) => present.get(path) === wanted);
  const whole = { ...plan, makeFolders: directories(true), removeFolders: directories(false) };
  return movingBack(folder, whole, all.toReversed());
}

/**
 * The written files that changed while a command ran which doesn't spell out that it writes them or a directory above
 * them. Those that were edited come first, as the likeliest to be the user's work.
 */
export function unnamedFiles(steps: readonly Step[], written: ReadonlySet<string>): string[] | undefined {
  const unnamed = steps.flatMap(({ card, changes }) => {
    if (card.kind !== 'command') return [];
    const named = writtenBy(card.command).map((path) => `/${posix.normalize(path)}`.replace(/\/$/, ''));
    const isNamed = (path: string) => named.some((each) => each.endsWith(`/${path}`));
    return changes.filter(({ path }) => written.has(path) && ![path, ...ancestors(path)].some(isNamed));
  });
  const edited = unnamed.filter(({ before, after }) => before && after);
  const paths = new Set([...edited, ...unnamed].map(({ path }) => path));
  return paths.size ? [...paths].slice(0, INLINE_FILES) : undefined;
}

/** Downloads the blobs that this machine lacks. Any that the server lacks too show up as conflicts. */
export async function fetchMissing(
  { store, api }: WorkspaceStorage,
  changes: readonly Change[],
): Promise<void> {
  const sides = changes.flatMap(({ before, after }) => [before, after]).filter(isContent);
  const blobs = sides.filter((side) => !side.private && !store.find(side.hash)).map(({ hash }) => hash);
  if (blobs.length) await download(store, await api.blobs(), { blobs }).catch(() => {});
}
