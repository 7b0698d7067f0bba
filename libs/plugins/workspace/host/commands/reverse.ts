/** Undo and redo are one function: each step takes a card's changes backwards, or forwards again. */
import { isRefusal, refuse } from 'turnback/engine';
import { download, invert, isContent, planChanges, type Change } from 'turnback/files';
import {
  count,
  describeCommands,
  describeLost,
  describeWrites,
  historyOf,
  isReversal,
  listOf,
  REASONS,
  type HostCommand,
  type ListedCard,
  type Moves,
  type Reversal,
  type WriteArgs,
} from '../../kind/index.js';
import type { WorkspaceStorage } from '../storage/storage.js';
import { catchUp, exclusively, folderOf, type CommandParts, type Outcome } from './handler.js';
import { changesSince, othersAmong } from './other-edits.js';
import { write, type Draft } from './write.js';

/** Cards to reverse, in the order to do it. They belong to one history and one folder. */
export interface ReversalRequest extends Pick<Reversal, 'commands'> {
  cards: ListedCard[];
  /** Make their changes again, instead of taking them back. */
  forward?: boolean;
  /** The event that this takes back, as a new entry. */
  revert?: number;
}

export async function reverse(
  parts: CommandParts,
  { cards, forward = false, revert, commands }: ReversalRequest,
  args: WriteArgs,
  command: HostCommand,
): Promise<Outcome> {
  const { storage, conversations } = parts;
  const { conversation, folder } = cards[0]!;
  const tracked = folderOf(parts, folder);
  if (isRefusal(tracked)) return tracked;
  if (cards.some((card) => card.folder !== folder))
    return refuse('conflict', 'These changes are in different folders; undo them a run at a time');

  await catchUp(parts, tracked);
  const steps: { card: ListedCard; changes: Change[] }[] = [];
  for (const card of cards) {
    const changes = await storage.changeLists.changesOf(card);
    steps.push({ card, changes: forward ? changes : invert(changes) });
  }
  const changes = steps.flatMap((step) => step.changes);
  await fetchMissing(storage, changes);
  const since = cards.reduce((first, { seq }) => Math.min(first, seq), Infinity);
  const later = await changesSince(parts, tracked, since, ['edit', 'command', 'outside', 'apply']);
  const unsaved = ({ before, after }: Change) => [before, after].find((side) => side?.type === 'uncaptured');
  // A file that was deleted with no copy doesn't keep the rest of its card from being undone.
  const isGone = ({ before, after }: Change) => !before && after?.type === 'uncaptured';
  const isTaken = (own: Change[]) =>
    own.every((change) => !unsaved(change) || isGone(change)) && !(own.length && own.every(isGone));
  const taken = steps.filter((step) => isTaken(step.changes)).map(({ card }) => card);
  if (!taken.length && changes.every(isGone))
    return refuse('conflict', `Nothing was changed. ${describeLost(changes.map(({ path }) => path))}`);
  if (!taken.length) {
    const named = changes.flatMap((change) => {
      const side = unsaved(change);
      return side ? `${change.path} (${REASONS[side.reason]})` : [];
    });
    const why = `these files are uncaptured, so there is nothing to put back: ${listOf(named, 50)}`;
    return refuse('conflict', `Nothing was changed: ${why}`);
  }

  return exclusively(parts, tracked, args, command, async () => {
    const plan = await planChanges(tracked.folder, changes);
    const directories = (side: 'made' | 'removed') => taken.flatMap((card) => card.directories?.[side] ?? []);
    plan.makeFolders = directories(forward ? 'made' : 'removed');
    plan.removeFolders = directories(forward ? 'removed' : 'made');

    const paths = [...new Set(changes.filter((change) => !unsaved(change)).map(({ path }) => path))];
    const takesAway = ['undo', 'restore'].includes(taken[0]!.kind) === forward;
    const what =
      paths.length === 1 ? `the change to ${paths[0]}` : `changes to ${count(paths.length, 'file')}`;
    const runs = [...new Set(taken.flatMap((card) => (isReversal(card) ? card.runs : (card.run ?? []))))];
    const restore = fateOfRestore(taken, forward);
    const draft: Draft = {
      kind: takesAway ? 'undo' : 'redo',
      label: restore
        ? `You ${restore === 'undone' ? 'undid' : 'redid'} the restore: ${describeWrites(plan.writes)}`
        : `You ${takesAway ? 'undid' : 'brought back'} ${what}`,
      restore,
      conversation,
      run: null,
      ...undoneAndRedone(taken, forward),
      runs,
      told: [...new Set(taken.flatMap((card) => (isReversal(card) ? card.told : (card.conversation ?? []))))],
      moves: revert ? undefined : movesOf(taken, forward),
      others: othersAmong(conversations, later, conversation, new Set(paths), 'kept'),
      commands,
    };
    const outcome = await write(parts, tracked, plan, draft, { command, args, revert });
    if (!isRefusal(outcome) || !commands) return outcome;
    return refuse(outcome.code, `${outcome.detail}. ${describeCommands(commands)}`);
  });
}

/** What becomes of a restore, if the one card is a restore, or an undo or a redo of one. */
function fateOfRestore([card, ...others]: readonly ListedCard[], forward: boolean): Reversal['restore'] {
  if (others.length || !isReversal(card!) || !(card.kind === 'restore' || card.restore)) return undefined;
  return (card.restore === 'undone') === forward ? 'undone' : 'redone';
}

/** Which cards end up undone, and which back in effect. */
function undoneAndRedone(cards: readonly ListedCard[], forward: boolean): Pick<Reversal, 'undid' | 'redid'> {
  const undone = new Map<string, boolean>();
  for (const card of cards) {
    undone.set(card.id, !forward);
    if (!isReversal(card)) continue;
    for (const id of card.undid) undone.set(id, forward);
    for (const id of card.redid) undone.set(id, !forward);
  }
  const ids = (wanted: boolean) => [...undone.keys()].filter((id) => undone.get(id) === wanted);
  return { undid: ids(true), redid: ids(false) };
}

/** A card that moved entries is reversed by moving them back. Any other is an entry itself. */
function movesOf(cards: readonly ListedCard[], forward: boolean): Moves {
  const first = cards[0]!;
  if (isReversal(first) && first.moves) {
    const { direction, scope, entries } = first.moves;
    return { direction: direction === 'undo' ? 'redo' : 'undo', scope, entries: entries.toReversed() };
  }
  const entries = cards.map(({ id }) => id);
  return { direction: forward ? 'redo' : 'undo', scope: historyOf(first.conversation), entries };
}

/** Downloads the blobs that this machine lacks. Any that the server lacks too show up as conflicts. */
async function fetchMissing({ store, api }: WorkspaceStorage, changes: readonly Change[]): Promise<void> {
  const sides = changes.flatMap(({ before, after }) => [before, after]).filter(isContent);
  const blobs = sides.filter((side) => !side.private && !store.find(side.hash)).map(({ hash }) => hash);
  if (blobs.length) await download(store, await api.blobs(), { blobs }).catch(() => {});
}
