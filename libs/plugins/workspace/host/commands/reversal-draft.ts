/** The card of an undo or a redo: its label, and which cards and history entries it moves. */
import type { Plan } from 'turnback/files';
import {
  count,
  describeWrites,
  historyOf,
  isReversal,
  type ListedCard,
  type Moves,
  type Reversal,
  type Selection,
} from '../../kind/index.js';
import type { Draft } from './write.js';

/** `cards` are those that are reversed whole, and `paths` all the files that are reversed. */
export function draftOf(
  { conversation, forward = false, revert, span }: Selection,
  cards: readonly ListedCard[],
  paths: readonly string[],
  plan: Plan,
  others: Reversal['others'],
): Draft {
  const takesAway = ['undo', 'restore'].includes(cards[0]?.kind ?? '') === forward;
  const folders = plan.makeFolders.length + plan.removeFolders.length;
  const many = paths.length || !folders ? count(paths.length, 'file') : count(folders, 'folder');
  const what = paths.length === 1 ? `the change to ${paths[0]}` : `changes to ${many}`;
  const runs = cards.flatMap((card) => (isReversal(card) ? card.runs : (card.run ?? [])));
  const told = cards.flatMap((card) => (isReversal(card) ? card.told : (card.conversation ?? [])));
  const restore = cards.length ? fateOfRestore(cards, forward) : undefined;
  // Changes that no tool made are on no stack, so an undo that takes any is an entry of its own.
  const isEntry = revert !== undefined || others.some(({ fate }) => fate === 'taken');
  return {
    kind: takesAway ? 'undo' : 'redo',
    label: restore
      ? `You ${restore === 'undone' ? 'undid' : 'redid'} the restore: ${describeWrites(plan.writes)}`
      : `You ${takesAway ? 'undid' : 'brought back'} ${what}`,
    restore,
    conversation,
    run: null,
    ...undoneAndRedone(cards, forward),
    runs: [...new Set(runs.length || !span ? runs : [span.message.id])],
    told: [...new Set(span && conversation ? [conversation] : told)],
    moves: isEntry ? undefined : movesOf(cards, forward),
    others,
  };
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
