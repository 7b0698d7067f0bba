/** Undo and redo are one function: each step takes a card's changes backwards, or forwards again. */
import { isRefusal, refuse, type Refusal } from 'turnback/engine';
import type { Change } from 'turnback/files';
import {
  describeElsewhere,
  describeLost,
  describeOffer,
  fileCountOf,
  INLINE_FILES,
  laterQuery,
  listOf,
  REASONS,
  type HostCommand,
  type Selection,
  type UndoArgs,
} from '../../kind/index.js';
import { gitHead } from '../folders/git-head.js';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import {
  asOtherEdits,
  isFromStopHook,
  isSaved,
  reformatsOf,
  unclaimedChanges,
  wordsOf,
  type UnclaimedChange,
} from './during-run.js';
import { changesElsewhere } from './elsewhere.js';
import { exclusively, whyBusy, type CommandParts, type Outcome } from './handler.js';
import { changesSince, othersAmong } from './other-edits.js';
import { draftOf } from './reversal-draft.js';
import { fetchMissing, planOf, stepsOf, unnamedFiles, withUnclaimed, type Step } from './steps.js';
import { write } from './write.js';

export async function reverse(
  parts: CommandParts,
  tracked: TrackedFolder,
  selection: Selection,
  args: UndoArgs,
  command: HostCommand,
): Promise<Outcome> {
  const { storage, conversations } = parts;
  const { conversation, revert, span, during = [], following } = selection;
  const steps = await stepsOf(storage, selection);
  const { after, kinds } = laterQuery(selection);
  const [later, elsewhere = []] = await Promise.all([
    changesSince(parts, tracked, after, kinds, selection.later),
    span && changesElsewhere(parts, tracked, span),
  ]);
  const own = new Set(steps.flatMap(({ changes }) => changes.map(({ path }) => path)));
  const offered = await unclaimedChanges(tracked, during, later.laterCards, span ? undefined : own);
  const afterStop = await unclaimedChanges(tracked, following ? [following] : [], later.laterCards, own);
  const unclaimed = [...offered, ...afterStop].map(({ change }) => change);
  await fetchMissing(storage, [...steps.flatMap(({ changes }) => changes), ...unclaimed]);

  /** A refusal, with the ways forward. */
  const advising = ({ code, detail }: Refusal, offers: readonly UnclaimedChange[], canRestore: boolean) => {
    const { checkpoint, earlier } = selection;
    const advice = [
      ...(offers.length && !args.all ? [describeOffer(offers.map(({ change }) => change.path))] : []),
      ...(checkpoint && canRestore
        ? [`Restore the checkpoint from before it: turnback workspace restore ${checkpoint.id}`]
        : []),
      ...elsewhere.map(describeElsewhere),
      ...(earlier ? [`To undo the turn before it: turnback workspace undo --run ${earlier}`] : []),
    ];
    return refuse(code, advice.length ? `${detail}. ${advice.join(' ')}` : detail);
  };

  const doable = steps.filter(({ changes }) => !changes.length || changes.some(canReverse));
  if (!doable.length && !(args.all && offered.length)) {
    if (steps.length) return advising(nothingSaved(steps.flatMap(({ changes }) => changes)), offered, false);
    const why = `There are no changes left to undo ${args.backTo ? 'from that message on' : 'in that run'}`;
    return whyBusy(tracked, args) ?? advising(refuse('nothing_to_undo', why), offered, offered.length > 0);
  }

  return exclusively(parts, tracked, args, command, async () => {
    let taken = args.all ? offered : [];
    let lateOffers: UnclaimedChange[] = [];
    let plan = await planOf(tracked, selection, withUnclaimed(steps, taken));
    if (plan.conflicts.length) {
      const paths = new Set(plan.conflicts.map(({ path }) => path));
      const byStopHooks = afterStop.filter(({ change }) => isFromStopHook(tracked, selection, change.path));
      lateOffers = reformatsOf(storage.store, byStopHooks, paths, wordsOf);
      const reformats = args.all
        ? lateOffers
        : reformatsOf(storage.store, [...offered, ...byStopHooks], paths);
      taken = [...taken, ...reformats];
      if (reformats.length) plan = await planOf(tracked, selection, withUnclaimed(steps, taken));
    }
    const kept = offered.filter((each) => !taken.includes(each));
    const all = withUnclaimed(doable, taken);
    const written = new Set(plan.writes.map(({ path }) => path));
    const saved = all.flatMap(({ changes }) => changes.filter(isSaved).map(({ path }) => path));
    const paths = new Set([...saved, ...written]);

    const listed = new Set([...taken, ...kept].map(({ card, change }) => `${card.seq}/${change.path}`));
    const laterCards = later.laterCards.map((each) => ({
      ...each,
      paths: each.paths.filter((path) => !listed.has(`${each.card.seq}/${path}`)),
    }));
    const others = [
      ...asOtherEdits(taken, 'taken'),
      ...asOtherEdits(kept, 'kept'),
      ...othersAmong(conversations, { ...later, laterCards }, conversation, paths, 'kept'),
    ].slice(0, INLINE_FILES);

    const isWhole = ({ card, changes }: Step) =>
      card.kind !== 'outside' || changes.length === fileCountOf(card);
    const whole = all.filter(isWhole).map(({ card }) => card);
    const draft = {
      ...draftOf(selection, whole, [...paths], plan, others),
      unnamed: selection.forward ? undefined : unnamedFiles(all, written),
      elsewhere: elsewhere.length ? elsewhere : undefined,
      warning: gitMoved(tracked, selection),
    };
    const outcome = await write(parts, tracked, plan, draft, { command, args, revert });
    if (!isRefusal(outcome) || !plan.conflicts.length) return outcome;
    const inTheWay = [...kept, ...lateOffers.filter((each) => !taken.includes(each))].filter(({ change }) =>
      plan.conflicts.some(({ path }) => path === change.path),
    );
    return advising(outcome, inTheWay, true);
  });
}

const canReverse = (change: Change) => isSaved(change) || change.movedTo !== undefined;

function nothingSaved(changes: readonly Change[]): Refusal {
  if (changes.every(({ before }) => !before))
    return refuse('conflict', `Nothing was changed. ${describeLost(changes.map(({ path }) => path))}`);
  const named = changes.flatMap(({ path, before, after }) => {
    const side = [before, after].find((each) => each?.type === 'uncaptured');
    return side ? `${path} (${REASONS[side.reason]})` : [];
  });
  const why = `these files are uncaptured, so there is nothing to put back: ${listOf(named, 50)}`;
  return refuse('conflict', `Nothing was changed: ${why}`);
}

/** A command may have been `git switch`, of which an undo takes back only the files. */
function gitMoved({ folder }: TrackedFolder, { cards, checkpoint }: Selection): string | undefined {
  const current = checkpoint?.head && cards.some(({ kind }) => kind === 'command') && gitHead(folder.root);
  if (!current || current === checkpoint.head) return undefined;
  return `Git was on ${checkpoint.head} and is on ${current} now. Only files are put back, so it stays there.`;
}
