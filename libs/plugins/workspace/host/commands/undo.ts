/** Which cards an undo or a redo means. */
import { isRefusal, refuse, type Direction, type Event, type Refusal } from 'turnback/engine';
import { errorCode, errorText } from 'turnback/local/failure';
import type { HistoryEntry } from 'turnback/protocol';
import {
  describeCommands,
  fileCountOf,
  isReversal,
  queryText,
  type HistoryArgs,
  type ListedCard,
  type RedoArgs,
  type RevertArgs,
  type UndoArgs,
} from '../../kind/index.js';
import { newId } from '../storage/common.js';
import type { ServerApi } from '../storage/server-api.js';
import { whyBusy, type Handler } from './handler.js';
import { reverse, type ReversalRequest } from './reverse.js';

/** What to reverse, or a refusal with the folder that it is about, if known. */
type Choice = ReversalRequest | (Refusal & { folder?: string });

const noSuch = (what: string, id: string) =>
  refuse('not_found', `There is no ${what} “${id}”, or it was pruned`);

/** Makes a handler from a function that finds the cards. `busy` takes precedence over any refusal but `not_found`. */
function reversing<A extends RedoArgs | UndoArgs>(
  choose: (api: ServerApi, args: A) => Promise<Choice>,
): Handler<A> {
  return async (parts, args, command) => {
    const { storage, folders } = parts;
    const choice = await choose(storage.api, args);
    if (!isRefusal(choice)) return reverse(parts, choice, args, command);
    const { folder = '', code, detail } = choice;
    const tracked = folders.get(folder) ?? folders.main;
    return (code === 'not_found' ? undefined : whyBusy(tracked, args)) ?? refuse(code, detail);
  };
}

function oneCard(card: ListedCard): Choice {
  const { id, folder } = card;
  if (card.kind === 'command') {
    const offer = card.checkpoint
      ? `Restore the checkpoint from just before it: turnback workspace restore ${card.checkpoint}`
      : 'No checkpoint could be taken before it.';
    return { ...refuse('conflict', `A command’s changes can't be undone one by one. ${offer}`), folder };
  }
  if (card.kind === 'outside') {
    const why = 'That change was made outside any run, and undo always keeps those';
    return { ...refuse('conflict', `${why}. Restore a checkpoint instead`), folder };
  }
  if (card.kind !== 'edit' && !isReversal(card)) return noSuch('change', id);
  if (card.undone) return { ...refuse('nothing_to_undo', 'That change is already undone'), folder };
  return { cards: [card] };
}

async function span(api: ServerApi, id: string, onwards: boolean): Promise<Choice> {
  const message = await api.card(id);
  if (message?.kind !== 'message') return noSuch('run', id);
  const where = onwards ? { conversation: message.conversation!, after: message.seq } : { run: id };
  const all = await api.cards({ ...where, kinds: ['edit', 'command'] });
  const ran = all
    .filter((card) => card.kind === 'command')
    .filter((card) => card.unfinished ?? fileCountOf(card) > 0);
  const commands = ran[0] && { count: ran.length, checkpoint: ran[0].checkpoint };
  const cards = all.filter(({ kind, undone }) => kind === 'edit' && !undone).reverse();
  if (cards.length) return { cards, commands };
  const detail = `There are no edits left to undo ${onwards ? 'from that message on' : 'in that run'}.`;
  return {
    ...refuse('nothing_to_undo', commands ? `${detail} ${describeCommands(commands)}` : detail),
    folder: message.folder,
  };
}

export const undo = reversing<UndoArgs>(async (api, { change, run, backTo }) => {
  if (change === undefined) return span(api, (run ?? backTo)!, run === undefined);
  const card = await api.card(change);
  return card ? oneCard(card) : noSuch('change', change);
});

/** Makes one undone card's changes again. If an undo took back that card alone, this reverses that undo. */
async function redoCard(api: ServerApi, id: string): Promise<Choice> {
  const card = await api.card(id);
  if (!card) return noSuch('change', id);
  const { folder, seq, undone } = card;
  if (!undone) return { ...refuse('nothing_to_redo', 'That change is already in effect'), folder };
  const later = await api.cards({ folder, after: seq, kinds: ['undo', 'redo', 'restore'] });
  const last = later.findLast((each) => isReversal(each) && each.undid.includes(id));
  if (last && isReversal(last) && last.kind !== 'restore' && !last.undone) {
    const reversals = new Set(later.map((each) => each.id));
    const isAlone = isReversal(card) || last.undid.every((each) => each === id || reversals.has(each));
    if (isAlone) return { cards: [last] };
  }
  if (!isReversal(card) || !card.moves) return { cards: [card], forward: true };
  return { ...refuse('conflict', 'Undo the later card that took this one back'), folder };
}

export const redo = reversing<RedoArgs>(async (api, { conversation, change }) => {
  if (change !== undefined) return redoCard(api, change);
  for (let before: number | undefined, more = true; more;) {
    const page = await api.page({ conversation, kinds: ['undo', 'restore'], before });
    for (const card of page.cards.toReversed()) {
      if (!card.undone && (await isInEffect(api, card))) return { cards: [card] };
    }
    [before, more] = [page.cards[0]?.seq, page.more];
  }
  return refuse('nothing_to_redo', 'Nothing to redo');
});

/** An undo whose changes were all brought back one by one has nothing left to redo. */
async function isInEffect(api: ServerApi, card: ListedCard): Promise<boolean> {
  if (card.kind !== 'undo') return true;
  for (const id of card.undid) if ((await api.card(id))?.undone !== false) return true;
  return false;
}

/** Of the conversations that changed files lately, the one whose stack has the newest top. */
async function latestConversation(api: ServerApi, direction: Direction): Promise<string | undefined> {
  const { cards } = await api.page({ kinds: ['edit', 'undo', 'redo', 'restore'], limit: 1000 });
  let latest = { conversation: undefined as string | undefined, seq: 0 };
  for (const conversation of new Set(cards.map((card) => card.conversation ?? undefined))) {
    const route = `history?${queryText({ conversation, limit: 1 })}`;
    const [{ seq } = { seq: 0 }] = (await api.request<Record<Direction, HistoryEntry[]>>('GET', route))[
      direction
    ];
    if (seq > latest.seq) latest = { conversation, seq };
  }
  return latest.conversation;
}

/** Asks the engine which entries it would move. Asking only now lets each of several queued undos get its own. */
async function select(api: ServerApi, direction: Direction, args: HistoryArgs): Promise<Event[] | Refusal> {
  const type = direction === 'undo' ? 'host.selectUndo' : 'host.selectRedo';
  try {
    const body = { id: newId('select'), type, args, dryRun: true };
    return (await api.request<{ preview: Event[] }>('POST', 'commands', body)).preview;
  } catch (error) {
    const code = errorCode(error);
    if (code !== 'invalid' && code !== 'nothing_to_undo' && code !== 'nothing_to_redo') throw error;
    return refuse(code, errorText(error));
  }
}

/** `history.undo` and `history.redo`: the cards of the entries that the engine selects. */
export const move = (direction: Direction) =>
  reversing<HistoryArgs>(async (api, { entry, steps, conversation }) => {
    const nothing = (why: string) => refuse(`nothing_to_${direction}`, `Nothing to ${direction}: ${why}`);
    const forward = direction === 'redo';
    const named = entry === undefined ? undefined : await api.card(entry);
    if (named) conversation = named.conversation ?? undefined;
    else conversation ??= await latestConversation(api, direction);
    const moves = await select(api, direction, { entry, steps, conversation });
    if (isRefusal(moves)) return moves;
    if (named && named.undone !== forward)
      return nothing(`${entry} is already ${forward ? 'in effect' : 'undone'}`);
    const cards: ListedCard[] = [];
    for (const event of moves) {
      const card = await api.card(event.entry!);
      if (!card) return nothing('older changes were pruned');
      cards.push(card);
    }
    return { cards, forward };
  });

export const revert = reversing<RevertArgs>(async (api, { seq }) => {
  const route = `events?after=${Math.max(0, seq - 1)}&limit=1`;
  const [event] = (await api.request<{ events: Event[] }>('GET', route)).events;
  if (event?.seq !== seq) return refuse('not_found', `There is no event ${seq}`);
  if (event.entry === undefined) return refuse('conflict', `Event ${seq}, ${event.type}, can't be undone`);
  const card = await api.card(event.entry);
  const forward = event.kind === 'undo';
  if (!card) return refuse('conflict', `Event ${seq} was pruned, and its files with it`);
  if (card.undone === forward) return { cards: [card], forward, revert: seq };
  return { ...refuse('conflict', `Event ${seq} has already been taken back`), folder: card.folder };
});
