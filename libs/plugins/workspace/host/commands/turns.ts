/** A folder's newest changes, grouped by turn. */
import { CHANGE_KINDS, fileCountOf, type ListedCard } from '../../kind/index.js';
import type { TrackedFolder } from '../folders/tracked-folder.js';

/** A run's changes under its message, or one change outside any run. */
export interface Turn {
  run: string | null;
  /** Absent if it was pruned. */
  message?: ListedCard;
  cards: ListedCard[];
}

const isIdle = (card: ListedCard) =>
  card.kind === 'command' && !fileCountOf(card) && !card.unfinished && !card.background;

/** The last `limit` changes, oldest first, without the commands that changed no files. */
export async function turnsOf(
  { id: folder, storage: { api } }: TrackedFolder,
  limit: number,
): Promise<{ turns: Turn[]; more: boolean }> {
  const cards: ListedCard[] = [];
  for (let before: number | undefined, more = true; more && cards.length <= limit;) {
    const page = await api.page({ folder, kinds: CHANGE_KINDS, before, limit: Math.min(1000, 4 * limit) });
    cards.unshift(...page.cards.filter((card) => !isIdle(card)));
    [before, more] = [page.cards[0]?.seq, page.more];
  }
  const shown = cards.slice(-limit);
  const messages = shown[0] ? await api.cards({ folder, kinds: ['message'], after: shown[0].seq }) : [];
  const byId = new Map<string, ListedCard>(messages.map((card) => [card.id, card]));
  const turns = new Map<string, Turn>();
  for (const card of shown) {
    const { run, id } = card;
    const turn = turns.get(run ?? id) ?? {
      run,
      message: run === null ? undefined : (byId.get(run) ?? (await api.card(run))),
      cards: [],
    };
    turn.cards.push(card);
    turns.set(run ?? id, turn);
  }
  return { turns: [...turns.values()], more: cards.length > limit };
}
