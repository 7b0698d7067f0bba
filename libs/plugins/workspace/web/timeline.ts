/** Pure functions over a list of cards. */
import { isKept, isWork, type CardQuery, type Effect, type ListedCard } from '../kind/index.js';

function matches(card: ListedCard, { conversation, folder, kinds }: CardQuery): boolean {
  return (
    (conversation ?? card.conversation) === card.conversation &&
    (folder ?? card.folder) === card.folder &&
    (kinds?.includes(card.kind) ?? true)
  );
}

/** A page after one event. Cards that it leaves alone keep their identity, and so does the page. */
export function withEffect(
  cards: readonly ListedCard[],
  { card: added, undid, redid, forget = {} }: Effect,
  query: CardQuery,
): readonly ListedCard[] {
  const marks = new Map([
    ...undid.map((id) => [id, true] as const),
    ...redid.map((id) => [id, false] as const),
  ]);
  const forgotten = new Set(forget.ids);
  const next = cards
    .filter((card) => !forgotten.has(card.id) && (card.at >= (forget.before ?? '') || isKept(card)))
    .map((card) => (marks.get(card.id) === !card.undone ? { ...card, undone: !card.undone } : card));
  // A card that commits while a page is read can be in the page and come as an event too.
  if (added && matches(added, query) && added.seq > (cards.at(-1)?.seq ?? 0)) next.push(added);
  return next.length === cards.length && next.every((card, at) => card === cards[at]) ? cards : next;
}

/** The changes still in effect over some stretch of a conversation. */
interface Span {
  readonly paths: ReadonlySet<string>;
  readonly added: number;
  readonly removed: number;
}

/** Whether an agent's card changed files, or may have: an interrupted command's changes count as `outside`. */
export const mayHaveChanged = (card: ListedCard): boolean =>
  isWork(card) || (card.kind === 'command' && card.unfinished === true);

export function spanOf(cards: readonly ListedCard[]): Span {
  const files = cards.flatMap((card) => (isWork(card) && !card.undone ? (card.files ?? []) : []));
  return {
    paths: new Set(files.map(({ path }) => path)),
    added: files.reduce((sum, file) => sum + (file.added ?? 0), 0),
    removed: files.reduce((sum, file) => sum + (file.removed ?? 0), 0),
  };
}

/** A run, with those of its cards that are loaded. */
export interface Run {
  readonly id: string;
  readonly cards: ListedCard[];
  /** Absent if the run began before the first loaded card. */
  readonly message?: ListedCard<'message'>;
}

export function runsOf(cards: readonly ListedCard[]): Map<string, Run> {
  const runs = new Map<string, Run>();
  for (const card of cards) {
    if (card.run === null) continue;
    const message = card.kind === 'message' ? card : undefined;
    const run = runs.get(card.run) ?? { id: card.run, cards: [], message };
    run.cards.push(card);
    runs.set(run.id, run);
  }
  return runs;
}
