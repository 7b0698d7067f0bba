/** People may type the start of an id, with or without its first word. The protocol takes only whole ids. */
import { TurnbackError } from 'turnback/protocol/problem';
import { CHANGE_KINDS, type CardKind, type CardQuery, type ListedCard } from './cards.js';
import { listOf } from './describe.js';

/** The id that `typed` stands for, or `typed` itself if there is none. Throws if there are several. */
export function completeId(typed: string, ids: readonly string[]): string {
  if (!typed || ids.includes(typed)) return typed;
  const found = ids.filter((id) => id.startsWith(typed) || id.startsWith(typed, id.indexOf('-') + 1));
  if (found.length < 2) return found[0] ?? typed;
  throw new TurnbackError('invalid', `More than one id starts with “${typed}”: ${listOf(found, 5)}`);
}

/** Reads the cards that match a query. */
export type ListCards = (query: CardQuery) => Promise<ListedCard[]>;

/** `completeId`, among the cards of these kinds. */
export async function completeCard(
  list: ListCards,
  typed: string,
  kinds: readonly CardKind[],
): Promise<Pick<ListedCard, 'id'> & Partial<Pick<ListedCard, 'kind'>>> {
  const cards = typed ? await list({ prefix: typed, kinds, limit: 1000 }) : [];
  const ids = cards.map(({ id }) => id);
  const id = completeId(typed, ids);
  return cards[ids.indexOf(id)] ?? { id };
}

/** What an undo or a diff is about. */
export interface Target {
  change?: string;
  run?: string;
  backTo?: string;
}

/** A target with whole ids. A run's id in place of a change's means that run. */
export async function completeTarget(list: ListCards, { change, run, backTo }: Target): Promise<Target> {
  const runId = async (typed?: string) => typed && (await completeCard(list, typed, ['message'])).id;
  const card = change ? await completeCard(list, change, [...CHANGE_KINDS, 'message']) : undefined;
  if (card?.kind === 'message' && run === undefined) return { run: card.id, backTo };
  return { change: card?.id ?? change, run: await runId(run), backTo: await runId(backTo) };
}
