import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Who } from './access/rules.js';
import type { Direction, Fact, RawState, Role } from './event.js';
import type { History } from './history.js';
import type { JsonObject } from './json.js';
import type { IndexRow } from './record-index.js';
import type { Refusal } from './refusal.js';
import type { TextEditArgs } from './text/edits.js';

/** A kind's record types, by collection. */
export type Shape = Record<string, JsonObject>;

/** The state of a stream whose records have the types in `S`. */
export type State<S = Shape> = { readonly [C in keyof S]: Readonly<Record<string, Readonly<S[C]>>> } & {
  readonly members: Readonly<Record<string, { readonly role: Role; readonly groups?: readonly string[] }>>;
};

/** Who is acting. A device named `agent:…` is an agent that acts for the user. */
export interface Caller {
  readonly actor: string;
  readonly device: string | null;
}

/** All that an action may know besides the state and its args. */
export interface Context extends Caller {
  readonly stream: string;
  /** The caller's role and groups. */
  readonly who: Who;
  /** The command's time, in ISO form. */
  readonly now: string;
  readonly commandId: string;
  /** The id of the credential that the command came with. Clients don't know it. */
  readonly credential?: string | null;
  /** The head's `seq` plus one. No earlier committed command on this stream had this number. */
  readonly seq: number;
  /** The history that the command acts in. */
  readonly history: History;
  /** The rows of one group of one of the kind's indexes, in order. */
  readonly index: (name: string, group: string | null) => readonly IndexRow[];
}

/** One change to one record. A `permanent` one is left out of the inverse. */
export type Change<S = Shape> = {
  [C in keyof S & string]: { readonly id: string; readonly permanent?: boolean } & (
    | { readonly put: C; readonly record: S[C] }
    | { readonly remove: C }
    | {
        readonly update: C;
        /** The fields to set. `undefined` removes one. */
        readonly fields: Partial<S[C]>;
        /** What undo should write instead, if the old value would be wrong: undo can't restart a process. */
        readonly undoTo?: Partial<S[C]>;
      }
  );
}[keyof S & string];

interface Extras {
  /** More fields for the event. */
  readonly data?: object;
  /** The hashes of the blobs that the event refers to, so that they are kept. */
  readonly blobs?: readonly string[];
  /** The history to act in, if not the one that the kind's policy picks. */
  readonly scope?: string;
}

/** Change records. The engine derives the inverse. */
export interface Write<S = Shape> extends Extras {
  readonly label: string;
  readonly changes: readonly Change<S>[];
  /** Default: the action's `undoable`. */
  readonly undoable?: boolean;
  /** Default true. */
  readonly redoable?: boolean;
  /** Lets `history.clearTag` drop the entry. */
  readonly tag?: string;
  /** Append an event even if no record changes. Default false. */
  readonly always?: boolean;
  /** The event's type. Default: the command's. */
  readonly type?: string;
  /** For `stream.erase` only: the state that replaces all earlier events. */
  readonly baseline?: RawState;
  /** For `stream.erase` only: what else its event carries on. */
  readonly erasure?: Pick<Fact, 'erases' | 'survivors' | 'authors'>;
  /** For `text.edit` only. */
  readonly text?: TextEditArgs;
}

/** Undo or redo the top `steps` entries (default 1), or the one named by `entry`. */
export interface Move extends Extras {
  readonly move: Direction;
  readonly steps?: number;
  readonly entry?: string;
  /** A fallback that replaces all the action's plans if the stack lacks the entries to undo or redo. */
  readonly otherwise?: readonly Write[];
}

/** Apply the inverse of a past event, or of several, newest first, as one new undoable action. */
export interface Revert extends Extras {
  readonly revert: number | readonly number[];
  readonly force?: boolean;
  /** Append an event even if no record changes. Default false. */
  readonly always?: boolean;
}

/** What an action returns. A list of plans is applied in order, atomically. */
export type Plan<S = Shape> = Write<S> | Move | Revert;

/** Checks a command's args at the server's edge: any Standard Schema, or a class-validator DTO. */
export type ArgsSchema<A = unknown, Sent = unknown> = StandardSchemaV1<Sent, A> | (new () => A);

/**
 * What an undo does if it can't restore every record: restore the others (`skip`), write nothing and drop
 * the entry (`fail`), or write nothing and keep the entry (`refuse`). Least strict first.
 */
export const CONFLICT_POLICIES = ['skip', 'fail', 'refuse'] as const;
export type ConflictPolicy = (typeof CONFLICT_POLICIES)[number];

/** A pure function from state and args to a plan or a refusal. */
export interface Action<S = Shape, A = unknown, Sent = unknown> {
  /** Without it, the action takes no args. */
  readonly args?: ArgsSchema<A, Sent>;
  /** Default true. */
  readonly undoable?: boolean;
  /** Who may run it, and undo or revert it: `editor` (the default, owners too), `owner`, or only the server itself. */
  readonly by?: 'editor' | 'owner' | 'system';
  /** What its undo does if a record can't be restored. Default: the kind's `history.conflict`. */
  readonly conflict?: ConflictPolicy;
  /** It needs a connection: clients never queue it or apply it optimistically. Default false. */
  readonly online?: boolean;
  run(state: State<S>, args: A, context: Context): Plan<S> | readonly Plan<S>[] | Refusal;
}
