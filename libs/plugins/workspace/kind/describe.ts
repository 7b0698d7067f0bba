/** Previews in words, the same for the terminal, the app and agents. */
import {
  fileCountOf,
  INLINE_FILES,
  type Card,
  type CardFile,
  type Elsewhere,
  type OtherEdit,
  type Reason,
  type ReversalKind,
} from './cards.js';
import type { ResumeReport } from './live.js';

export const count = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? '' : 's'}`;

/** Up to `most` names, and how many more there are. */
export function listOf(names: readonly string[], most = 3, total = names.length): string {
  const shown = names.slice(0, most);
  return shown.join(', ') + (total > shown.length ? ` and ${total - shown.length} more` : '');
}

/** A card's label as one user should read it. It is stored as its maker reads it: “You undid…”. */
export function labelFor(user: string, { kind, label, by }: Pick<Card, 'kind' | 'label' | 'by'>): string {
  if (by === user || !['undo', 'redo', 'restore', 'stop'].includes(kind)) return label;
  return label.replace(/^You (.)/, (_, first: string) => (by ? `${by} ${first}` : first.toUpperCase()));
}

/** What writes come to: `6 files deleted, 1 changed`. */
export function describeWrites(writes: readonly { before: unknown; after: unknown }[]): string {
  const fates = writes.map(({ before, after }) => (before ? (after ? 'changed' : 'deleted') : 'created'));
  const parts = ['deleted', 'created', 'changed']
    .map((fate) => ({ fate, amount: fates.filter((each) => each === fate).length }))
    .filter(({ amount }) => amount)
    .map(({ fate, amount }, at) => `${at ? amount : count(amount, 'file')} ${fate}`);
  return parts.join(', ') || 'no file changed';
}

/** Why a path was not saved. */
export const REASONS: Record<Reason, string> = {
  ignored: 'ignored by git',
  secret: 'a likely secret',
  too_large: 'too large',
  unreadable: 'unreadable',
  special: 'not a regular file',
};

/** Names the files that are gone for good. */
export const describeLost = (paths: readonly string[]): string =>
  `Deleted with no copy, and can’t come back: ${listOf(paths, 5)}`;

/** What happens to a file: `+3 −1, merged`. */
export function describeFile(file: CardFile): string {
  const { before, after, added, removed, merged, movedTo, private: hidden } = file;
  const unsaved = hidden ? undefined : [before, after].find((side) => side?.type === 'uncaptured');
  return [
    before ? (after ? '' : movedTo ? `moved to ${movedTo}` : 'deleted') : 'created',
    added === undefined ? '' : `+${added} −${removed}`,
    merged ? 'merged with later edits' : '',
    unsaved ? `uncaptured: ${REASONS[unsaved.reason]}` : '',
  ]
    .filter(Boolean)
    .join(', ');
}

/** Says that these files changed during a run, and how to undo that too. */
export const describeOffer = (paths: readonly string[]): string =>
  `${listOf([...new Set(paths)], 10)} also changed during the run, which can't be told from an edit of yours. To undo that too, add --all.`;

/** Names another folder in which the same turn changed files. */
export const describeElsewhere = ({ path, run, change }: Elsewhere): string =>
  run
    ? `The agent also changed files in ${path}. To undo those, run there: turnback workspace undo --run ${run}`
    : change
      ? `Files in ${path} changed while the agent’s commands ran, and stay changed. To see them, run there: turnback workspace diff ${change}`
      : `The agent may also have changed files in ${path}.`;

/** Warns that an undo of a command may take an edit of the user's. */
export function describeUnnamed(paths: readonly string[]): string {
  const named =
    paths.length < INLINE_FILES ? listOf(paths, 10) : `${listOf(paths.slice(0, 10), 10)} and many more`;
  return `Changed while a command ran, so an edit of yours in that time is undone too: ${named}`;
}

/** All that an undo, a redo or a restore does, as lines. */
export function describeReversal(card: Card<ReversalKind>): string[] {
  const { files = [], runs, others, uncaptured, unnamed, elsewhere = [] } = card;
  const total = fileCountOf(card);
  const section = (heading: string, rows: string[]) =>
    rows.length ? [heading, ...rows.map((row) => `  ${row}`)] : [];
  const edits = (fate: OtherEdit['fate']) =>
    others
      .filter((edit) => edit.fate === fate && !edit.during)
      .map(({ path, conversation, title }) => `${path}  (${conversation ? `“${title}”` : 'outside'})`);
  const unsaved = (lost?: true) =>
    uncaptured
      .filter((each) => each.lost === lost && !each.movedTo)
      .map(({ path, reason }) => `${path}  (${REASONS[reason]})`);
  const during = (fate: OtherEdit['fate']) => [
    ...new Set(others.flatMap((edit) => (edit.fate === fate && edit.during ? edit.path : []))),
  ];
  return [
    count(total, 'file') + (runs.length ? ` across ${count(runs.length, 'run')} (${listOf(runs)})` : ''),
    ...files.map((file) => `  ${file.path}  ${describeFile(file)}`.trimEnd()),
    ...(total > files.length ? [`  and ${total - files.length} more`] : []),
    ...(unnamed ? [describeUnnamed(unnamed)] : []),
    ...section(
      'Changed during the run by a formatter, another program or you, and undone too:',
      during('taken'),
    ),
    ...section(
      'Changed during the run by another program or by you, and kept. To undo these too, add --all:',
      during('kept'),
    ),
    ...section('Edits by others that it takes away:', edits('taken')),
    ...section('Edits by others that it leaves in place:', edits('kept')),
    ...section('Deleted with no copy, and can’t come back:', unsaved(true)),
    ...section(
      'Moved with no copy, so move these back yourself:',
      uncaptured.flatMap(({ path, movedTo }) => (movedTo ? `${path}  (now ${movedTo})` : [])),
    ),
    ...section('Uncaptured, and so left alone:', unsaved(undefined)),
    ...elsewhere.map(describeElsewhere),
    ...(card.warning ? [card.warning] : []),
  ];
}

const FILES = {
  kept: 'Your workspace started again, and its files were left as they were.',
  restored: 'Restored your files.',
  lost: 'Your folder is gone or empty: restore a checkpoint to bring its files back.',
};

/** The label of a `resume` card. Counts of zero are left out. */
export function describeResume(back: ResumeReport): string {
  if (back.how === 'thawed') return 'Your workspace was restored as you left it.';
  const kept = back.how === 'kept';
  const some = (amount: number, noun: string, fate: string) =>
    amount ? `${count(amount, noun)} ${fate}` : [];
  const unsaved = (amount: number, noun: string) =>
    some(amount, noun, `${amount === 1 ? 'was' : 'were'} not saved${kept ? ' (still on this disk)' : ''}`);
  return [
    `${FILES[back.how]}${back.restarted.length ? ' Open apps restarted.' : ''}`,
    unsaved(back.unsaved, 'file'),
    unsaved(back.unsavedFolders, 'ignored folder'),
    some(back.secrets.length, 'secret variable', 'dropped'),
    some(back.stopped.length, 'background command', 'stopped'),
    some(back.agents, 'agent', 'stopped'),
    back.branches
      ? `${back.branches} ${back.branches === 1 ? 'branch' : 'branches'} left on the other machine`
      : [],
  ]
    .flat()
    .join(' · ');
}
