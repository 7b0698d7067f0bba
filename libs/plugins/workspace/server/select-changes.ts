/** Selects cards by a change's id, by a run, or from a run on. */
import { isRefusal, refuse } from 'turnback/engine';
import {
  fileCountOf,
  isRestorable,
  isReversal,
  isWork,
  MAIN,
  type DuringRun,
  type ListedCard,
  type RedoArgs,
  type Selected,
  type Selection,
  type Span,
  type UndoArgs,
} from '../kind/index.js';
import type { CardReader } from './cards.js';

const RUN_KINDS = ['message', 'checkpoint', 'edit', 'command', 'stop'] as const;

const noSuch = (what: string, id: string) =>
  refuse('not_found', `There is no ${what} “${id}”, or it was pruned`);

/** These cards, which belong to one history. */
export function selectionOf(cards: ListedCard[], more?: Partial<Selection>): Selected {
  const { folder, conversation } = cards[0]!;
  if (cards.every((card) => card.folder === folder)) return { folder, conversation, cards, ...more };
  return refuse('conflict', 'These changes are in different folders; undo them a run at a time');
}

/** What `workspace.undo` takes back. With `forDiff`, cards that can't be undone now are selected too. */
export async function selectUndo(reader: CardReader, args: UndoArgs, forDiff = false): Promise<Selected> {
  const { change, run, backTo, last, folder = MAIN } = args;
  if (last) return lastRun(reader, folder, args.all);
  if (change !== undefined) return oneChange(reader, change, forDiff);
  const message = await reader.find((run ?? backTo)!);
  if (message?.kind !== 'message') return noSuch('run', (run ?? backTo)!);
  return span(reader, message, { onwards: run === undefined, forDiff, folder: args.folder });
}

async function oneChange(reader: CardReader, id: string, forDiff: boolean): Promise<Selected> {
  const card = await reader.find(id);
  if (!card || !(['edit', 'command', 'outside'].includes(card.kind) || isReversal(card)))
    return noSuch('change', id);
  const { folder, run, seq } = card;
  if (forDiff) return selectionOf([card]);
  if (card.kind === 'outside') {
    const why = 'That change was made by a person or another program, and undo keeps those';
    return { ...refuse('conflict', `${why}. Restore a checkpoint instead`), folder };
  }
  if (card.undone) return { ...refuse('nothing_to_undo', 'That change is already undone'), folder };
  if (card.kind === 'command' && !isWork(card)) {
    const offer = `Restore the checkpoint from before it: turnback workspace restore ${card.checkpoint}`;
    const mayHaveChanged = card.checkpoint && (card.unfinished ?? card.background);
    const detail = `That command has no changes of its own to undo${mayHaveChanged ? `. ${offer}` : ''}`;
    return { ...refuse('nothing_to_undo', detail), folder };
  }
  if (run === null) return selectionOf([card]);

  const ofRun = await reader.list({ run, kinds: RUN_KINDS });
  const own = card.kind === 'command' ? card.checkpoint : undefined;
  const checkpoint = ofRun
    .filter((each) => each.kind === 'checkpoint')
    .findLast((each) => (own ? each.id === own : each.seq < seq && each.folder === folder));
  const fromHere = ofRun.filter((each) => each.seq >= seq);
  const outside = await outsideAround(reader, folder, fromHere);
  return selectionOf([card], { checkpoint, ...outside });
}

async function span(
  reader: CardReader,
  message: ListedCard<'message'>,
  { onwards = false, forDiff = false, folder: wanted = message.folder },
): Promise<Selection> {
  const { id, conversation, seq } = message;
  const where = onwards ? { conversation: conversation!, after: seq - 1 } : { run: id };
  const all = await reader.list({ ...where, kinds: RUN_KINDS });
  const work = all.filter(isWork).reverse();
  const inEffect = work.filter(({ undone }) => !undone);
  const chosen = forDiff && !inEffect.length ? work : inEffect;
  // One write changes one folder. The others are named, and the same command takes the next of them.
  const folders = [...new Set(chosen.map((card) => card.folder))];
  const folder = folders.includes(wanted) ? wanted : (folders[0] ?? message.folder);
  return {
    folder,
    conversation,
    cards: chosen.filter((card) => card.folder === folder),
    span: {
      message,
      until: onwards || !all.some(({ kind }) => kind === 'stop') ? undefined : all.at(-1)!.at,
      otherFolders: folders.filter((each) => each !== folder),
      commandTimes: commandTimesOf(all),
    },
    checkpoint: all.filter((card) => card.kind === 'checkpoint').find((card) => card.folder === folder),
    ...(await outsideAround(reader, folder, all)),
  };
}

/** A command begins at its checkpoint. */
function commandTimesOf(cards: readonly ListedCard[]): Span['commandTimes'] {
  const times = new Map(cards.map(({ id, at }) => [id, at]));
  return cards.flatMap((card): Span['commandTimes'] => {
    const from = card.kind === 'command' && times.get(card.checkpoint ?? '');
    return from ? [[from, card.at]] : [];
  });
}

/**
 * The newest run that has changes in effect. One that only lost files, or whose changes an interrupted command left on
 * `outside` cards, is the last turn only until the next undo. Otherwise it would hide the turns before it for good.
 */
async function lastRun(reader: CardReader, folder: string, all = false): Promise<Selected> {
  const spanOf = async (run: string) => {
    const message = await reader.find(run);
    return message?.kind === 'message' ? span(reader, message, { folder }) : noSuch('run', run);
  };
  let [isNewest, wasUndoing] = [true, false];
  let unrestorable: Selection | undefined;
  for await (const card of reader.newestFirst({ folder, kinds: ['edit', 'command', 'undo', 'restore'] })) {
    const { run, undone } = card;
    if (undone) continue;
    if (isReversal(card)) {
      // The undo just made has said what `--all` would take, so that is still about its run.
      const offered = all && isNewest && card.others.find(({ fate, during }) => during && fate === 'kept');
      if (offered) return spanOf(offered.during!);
      [isNewest, wasUndoing] = [false, true];
    }
    if (!run || !(isWork(card) || (card.kind === 'command' && card.unfinished))) continue;
    isNewest = false;
    if (isRestorable(card)) {
      const isEarlier = unrestorable && unrestorable.span!.message.id !== run;
      if (fileCountOf(card)) return isEarlier ? { ...unrestorable!, earlier: run } : spanOf(run);
    } else if (!wasUndoing && !unrestorable) {
      const selected = await spanOf(run);
      if (isRefusal(selected)) return selected;
      if (fileCountOf(card) || selected.during?.length) unrestorable = selected;
    }
  }
  return unrestorable ?? { ...refuse('nothing_to_undo', 'No turn has changes left to undo'), folder };
}

/** The `outside` cards in effect that were recorded during the runs of these cards, and right after them. */
async function outsideAround(
  reader: CardReader,
  folder: string,
  cards: readonly ListedCard[],
): Promise<Pick<Selection, 'during' | 'following'>> {
  const runs = new Map<string, { from: number; to: number; stopped: boolean }>();
  for (const { run, seq, kind } of cards) {
    const { from = seq, stopped = false } = runs.get(run!) ?? {};
    if (run) runs.set(run, { from, to: seq, stopped: stopped || kind === 'stop' });
  }
  const outside = await reader.list({ folder, kinds: ['outside'], after: cards[0]!.seq });
  const during = outside.flatMap((card): DuringRun[] => {
    const [run] =
      [...runs].findLast(([, { from, to, stopped }]) => from < card.seq && (card.seq < to || !stopped)) ?? [];
    // A run may stop and go on later, when a background task wakes its agent.
    const paused = run && cards.findLast((each) => each.run === run && each.seq < card.seq)?.kind === 'stop';
    return run && !paused && !card.undone ? [{ card, run }] : [];
  });
  const { kind, seq, run, at } = cards.at(-1)!;
  const next = kind === 'stop' ? outside.find((card) => card.seq > seq) : undefined;
  return { during, following: next && !next.undone ? { card: next, run: run!, stoppedAt: at } : undefined };
}

/** What `workspace.redo` brings back. */
export async function selectRedo(reader: CardReader, { conversation, change }: RedoArgs): Promise<Selected> {
  if (change !== undefined) return oneUndone(reader, change);
  for await (const card of reader.newestFirst({ conversation, kinds: ['undo', 'restore'] }))
    if (!card.undone && (await isInEffect(reader, card))) return selectionOf([card]);
  return refuse('nothing_to_redo', 'Nothing to redo');
}

/** Makes one undone card's changes again. If an undo took back that card alone, this reverses that undo. */
async function oneUndone(reader: CardReader, id: string): Promise<Selected> {
  const card = await reader.find(id);
  if (!card) return noSuch('change', id);
  const { folder, seq, undone } = card;
  if (!undone) return { ...refuse('nothing_to_redo', 'That change is already in effect'), folder };
  const later = await reader.list({ folder, after: seq, kinds: ['undo', 'redo', 'restore'] });
  const last = later.findLast((each) => each.undid.includes(id));
  if (last && last.kind !== 'restore' && !last.undone) {
    const reversals = new Set(later.map((each) => each.id));
    const isAlone = isReversal(card) || last.undid.every((each) => each === id || reversals.has(each));
    if (isAlone) return selectionOf([last]);
  }
  if (!isReversal(card) || !card.moves) return selectionOf([card], { forward: true });
  return { ...refuse('conflict', 'Undo the later card that took this one back'), folder };
}

/** An undo whose changes were all brought back one by one has nothing left to redo. */
async function isInEffect(reader: CardReader, card: ListedCard): Promise<boolean> {
  if (card.kind !== 'undo' || !card.undid.length) return true;
  for (const id of card.undid) if ((await reader.find(id))?.undone !== false) return true;
  return false;
}
