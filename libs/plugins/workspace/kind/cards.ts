/**
 * Cards are a workspace's transcript and its list of changes. They are not in the state: each is stored in one
 * event's `card` field, and has that command's id. The server serves them in pages, and a client updates a
 * loaded page with the same `effectOf` that the server uses.
 */
import type { Direction, Fact } from 'turnback/engine';
import type { ResumeReport } from './live.js';

export type Reason = 'ignored' | 'secret' | 'too_large' | 'unreadable' | 'special';

/** What is at a path: stored bytes, something that isn't stored, or nothing. */
export type Side =
  | { type: 'file' | 'link'; hash: string; size: number; mode: number }
  | { type: 'uncaptured'; reason: Reason }
  | null;

export interface CardFile {
  path: string;
  before: Side;
  after: Side;
  /** Lines. Absent if the file is binary or was not saved. */
  added?: number;
  removed?: number;
  /** Its bytes stay on the host, which can still undo it. Here `before` and `after` are `uncaptured`. */
  private?: true;
  /** Later edits in it were kept, by a three-way merge. */
  merged?: true;
  /** Where an uncaptured path went, if it was moved and not deleted. */
  movedTo?: string;
}

/** A card lists this many files itself. */
export const INLINE_FILES = 200;

/** A card lists this many directories that were made, and as many that were removed. */
export const LISTED_DIRECTORIES = 1000;

/** An edit by a person (`conversation: null`) or by another conversation, and whether it is reverted (`taken`) or kept. */
export interface OtherEdit {
  path: string;
  conversation: string | null;
  title?: string;
  fate: 'taken' | 'kept';
  /** The run during which it was made, if that run is being undone. The arg `all` takes such an edit too. */
  during?: string;
}

/** Another folder on the host in which the same turn changed files. `path` is relative to this one. */
export interface Elsewhere {
  path: string;
  run?: string;
  /** Instead of a run: the `outside` card there that has files changed while a command of the turn ran. */
  change?: string;
}

/** Entries that moved together between the stacks of one history. */
export interface Moves {
  direction: Direction;
  scope: string;
  entries: string[];
}

interface Common {
  id: string;
  /** When it happened on the host, which may be long before the server received it. */
  at: string;
  folder: string;
  conversation: string | null;
  run: string | null;
  /** One line that says what happened. */
  label: string;
  /** Who asked for it, and so whom a label's “You” means. Cards of format 1 don't say. */
  by?: string;
  files?: CardFile[];
  /** With more than `INLINE_FILES`: how many there are, and the blob with the full list as JSON. */
  more?: { count: number; blob: string };
  /** The directories that were created or removed with the files. */
  directories?: { made: string[]; removed: string[] };
}

/** What an undo, a redo or a restore did. In a dry run, what it would do. */
export interface Reversal {
  /** The ids of the cards that it undid, and of those that it redid. */
  undid: string[];
  redid: string[];
  /** The runs that those belong to, and the conversations that are notified. */
  runs: string[];
  told: string[];
  moves?: Moves;
  /** At most `INLINE_FILES`, the reverted ones first. */
  others: OtherEdit[];
  /** Files left unchanged because their content was not saved. A `lost` one is gone, and one with `movedTo` is at that path. At most `INLINE_FILES`. */
  uncaptured: { path: string; reason: Reason; lost?: true; movedTo?: string }[];
  /** Files that changed while a command ran which doesn't spell out that it writes them, so perhaps by the user. At most `INLINE_FILES`. */
  unnamed?: string[];
  elsewhere?: Elsewhere[];
  /** A message about any other consequence. */
  warning?: string;
  /** The checkpoint that was restored. */
  checkpoint?: string;
  /** What an undo or a redo did to a restore, if it was of one. */
  restore?: 'undone' | 'redone';
  /** Send this back as the arg `plan`, and the command is refused if the files have changed since. */
  plan: string;
}

/** The fields of each kind of card, besides the common ones. */
export interface CardKinds {
  /** The user's message. It opens a run, whose id is the card's. `sent` is the `seq` of its `session.message`. */
  message: { text: string; sent?: number };
  /** What the agent said. It streams as cards that are `partOf` the reply, which then `replaces` them. */
  reply: { text: string; partOf?: string; replaces?: string[] };
  /** The end of a run. */
  stop: object;
  /** The answer to an agent's question. */
  permission: { title: string; allowed: boolean; by: string };
  edit: { tool: string };
  /** A `background` command's status is in the state, under the card's id. */
  command: { command: string; checkpoint?: string; unfinished?: true; background?: true };
  outside: object;
  undo: Reversal;
  redo: Reversal;
  restore: Reversal;
  /** A branch's files were applied to the main folder. `branch` is its id. */
  apply: Reversal & { branch: string };
  /** With `left`, a helper says what is on its branch. With `discarded`, `files` are the unmerged ones. */
  branch: {
    branch: string;
    name: string;
    event: 'created' | 'left' | 'discarded' | 'recovered';
    text?: string;
  };
  resume: ResumeReport;
  /** `head` is the git branch or commit that was checked out. Without a `name` it was taken automatically. */
  checkpoint: { tree: string; name?: string; head?: string; fileCount: number; uncaptured: number };
  /** Something that the user must know, such as that recording has stopped. */
  warning: object;
}

export type CardKind = keyof CardKinds;
export type Card<K extends CardKind = CardKind> = {
  [Each in K]: Common & { kind: Each } & CardKinds[Each];
}[K];

/** The kinds of card that wrote files at the user's request. */
export type ReversalKind = 'undo' | 'redo' | 'restore' | 'apply';

/** A card as it is read back. */
export type ListedCard<K extends CardKind = CardKind> = Card<K> & { seq: number; undone: boolean };

/** The kinds that `turnback workspace log` and the Changes panel list. */
export const CHANGE_KINDS: readonly CardKind[] = [
  'edit',
  'command',
  'outside',
  'undo',
  'redo',
  'restore',
  'apply',
  'resume',
];

/** Which cards to read. Without `after`, a page is the newest that match. */
export interface CardQuery {
  conversation?: string;
  run?: string;
  folder?: string;
  /** The start of an id, with or without its first word: `edit-3f` or `3f`. */
  prefix?: string;
  kinds?: readonly CardKind[];
  /** Bounds on `seq`, neither included. */
  after?: number;
  before?: number;
  limit?: number;
}

/** Cards, oldest first, as of the event `seq`. `more` is true if there is another page. */
export interface CardPage {
  seq: number;
  cards: ListedCard[];
  more: boolean;
}

/** A query as a URL query string, without the `?`. */
export function queryText(query: CardQuery): string {
  return Object.entries(query)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`)
    .join('&');
}

/** Cards to delete: those in `ids`, and all older than `before` except named checkpoints. */
export interface Forget {
  ids?: string[];
  before?: string;
}

/** What one event does to the cards. */
export interface Effect {
  seq: number;
  card?: ListedCard;
  undid: readonly string[];
  redid: readonly string[];
  forget?: Forget;
  /** True for an erasure, which deletes every earlier card. */
  erases: boolean;
}

export function effectOf(event: Fact): Effect {
  const { card, forget: asked } = event as Fact & { card?: Card; forget?: Forget };
  const forget = card?.kind === 'reply' && card.replaces ? { ids: card.replaces } : asked;
  const { undid = [], redid = [] } = (card ?? {}) as Partial<Reversal>;
  const { seq } = event;
  return {
    seq,
    card: card && { ...card, seq, undone: false },
    undid,
    redid,
    forget,
    erases: 'baseline' in event,
  };
}

/** Whether pruning leaves a card, however old it is. */
export const isKept = (card: Card): boolean => card.kind === 'checkpoint' && card.name !== undefined;

export const isReversal = (card: Card): card is Card<ReversalKind> => 'undid' in card;

/** Whether a change deleted or moved a file of which there is no copy. */
export const isUnsavedRemoval = (file: CardFile): boolean =>
  file.before?.type === 'uncaptured' && !file.after && !file.private;

export const isLost = (file: CardFile): boolean => isUnsavedRemoval(file) && !file.movedTo;

export const fileCountOf = ({ files, more }: Card): number => more?.count ?? files?.length ?? 0;

/** Whether a card is an agent's change to files or directories. */
export const isWork = (card: Card): boolean =>
  card.kind === 'edit' || (card.kind === 'command' && (fileCountOf(card) > 0 || Boolean(card.directories)));

/** Whether an undo has anything of a card to put back. */
export const isRestorable = ({ files = [], more, directories }: Card): boolean =>
  Boolean(more ?? directories) ||
  files.some(
    (file) =>
      file.private ?? file.movedTo ?? [file.before, file.after].every((side) => side?.type !== 'uncaptured'),
  );

/** Checkpoints, oldest first, without the automatic ones that hold the same files as the one before. */
export const withoutRepeats = <C extends Card<'checkpoint'>>(cards: readonly C[]): C[] =>
  cards.filter((card, at) => isKept(card) || card.tree !== cards[at - 1]?.tree);

/** The blobs that a card needs. A tree, or the list in `more`, also keeps the blobs that it refers to. */
export function blobsOf(card: Card): string[] {
  if (card.kind === 'checkpoint') return [card.tree];
  if (card.more) return [card.more.blob];
  const sides = (card.files ?? []).flatMap(({ before, after }) => [before, after]);
  return [...new Set(sides.flatMap((side) => (side && side.type !== 'uncaptured' ? side.hash : [])))];
}

/** Cards as a reader sees them: the parts of a reply that is still arriving are one card. */
export function joinParts<C extends Card>(cards: readonly C[]): C[] {
  const joined: C[] = [];
  const begun = new Map<string, number>();
  for (const card of cards) {
    const whole = card.kind === 'reply' ? card.partOf : undefined;
    const at = whole === undefined ? undefined : begun.get(whole);
    if (at === undefined) {
      if (whole !== undefined) begun.set(whole, joined.length);
      joined.push(card);
    } else {
      const first = joined[at] as C & Card<'reply'>;
      joined[at] = { ...first, text: first.text + (card as Card<'reply'>).text };
    }
  }
  return joined;
}
