/** What an undo, a redo or a diff is about. The server selects it, and the host does the work on the files. */
import type { Refusal } from 'turnback/engine';
import type { ListedCard } from './cards.js';

/** The commands whose cards the server selects. `diff` takes the args of `workspace.undo`. */
export const SELECTED_TYPES = [
  'workspace.undo',
  'workspace.redo',
  'history.undo',
  'history.redo',
  'history.revert',
  'diff',
] as const;

export type SelectedType = (typeof SELECTED_TYPES)[number];

/** An `outside` card that was recorded while a run was under way. */
export interface DuringRun {
  card: ListedCard<'outside'>;
  run: string;
}

/** One run, or all of a conversation from a run on. */
export interface Span {
  message: ListedCard<'message'>;
  /** When it ended. Absent if it goes on to the present. */
  until?: string;
  /** The workspace's other folders in which it has changes in effect. */
  otherFolders: string[];
  /** When each of its commands began and ended. */
  commandTimes: [from: string, to: string][];
}

export interface Selection {
  folder: string;
  conversation: string | null;
  /** In the order to reverse them. A span may have none. */
  cards: ListedCard[];
  /** Make their changes again, instead of taking them back. */
  forward?: boolean;
  /** The event that this takes back, as a new entry. */
  revert?: number;
  span?: Span;
  during?: DuringRun[];
  /** The first `outside` card after the last run, which has what the agent's stop hooks wrote. */
  following?: DuringRun & { stoppedAt: string };
  /** The checkpoint from before the cards, to offer if they can't be undone. */
  checkpoint?: ListedCard<'checkpoint'>;
  /** If the last turn was asked for and has nothing to put back: the run before it that changed files. */
  earlier?: string;
  /** The cards of `laterQuery`, if they fit in one page. It spares the host a request. */
  later?: ListedCard[];
}

/** The changes in the folder since a selection's start. A preview names those that others made. */
export const laterQuery = ({ folder, cards, span }: Selection) =>
  ({
    folder,
    after: cards.reduce((first, { seq }) => Math.min(first, seq), span?.message.seq ?? Infinity),
    kinds: ['edit', 'command', 'outside', 'apply', 'undo'],
  }) as const;

/** A selection, or a refusal with the folder that it is about, if known. */
export type Selected = Selection | (Refusal & { folder?: string });
