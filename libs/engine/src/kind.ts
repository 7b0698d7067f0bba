import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Access, ReadRules, WriteRule } from './access/rules.js';
import type { Action, Caller, ConflictPolicy, Context, Shape, State } from './action.js';
import type { Command, CommandContext, MissingEvents } from './command.js';
import type { Fact } from './event.js';
import type { Declarations, Field, Fields } from './fields/field.js';
import type { JsonObject } from './json.js';
import type { ClientModel, Model } from './model.js';
import type { IndexDefinition, IndexRow, compareRows, rowOf } from './record-index.js';
import type { Refusal } from './refusal.js';
import type { narrowEdits } from './text/narrow.js';
import type { UndoEdits } from './text/undo-edits.js';

export interface HistoryPolicy {
  /**
   * Whose history an action joins: each user's own (`actor`, the default), one for the `stream`, or
   * the one that a function names. A reader has no args, and is given `{}`.
   */
  readonly scope?: 'actor' | 'stream' | ((caller: Caller, args: JsonObject) => string);
  /** How many entries are kept. Default 25; `Infinity` is unlimited. */
  readonly depth?: number;
  /** What an undo does if a record can't be restored. Default `fail`. */
  readonly conflict?: ConflictPolicy;
  /** Who may revert someone else's event, or force a revert. Default `owner`. */
  readonly revert?: 'owner' | 'editor';
}

/** A record that is about to change. `state` and `index` show the whole change as made. */
export interface RuleInput<S = Shape, R = JsonObject> extends Pick<Context, 'index'> {
  readonly id: string;
  readonly before: Readonly<R> | undefined;
  readonly after: Readonly<R> | undefined;
  readonly state: State<S>;
  /** True in an undo, a redo or a revert. */
  readonly compensating: boolean;
  /** True in an erasure, which asks about every record, changed or not. */
  readonly erasing?: boolean;
}

/** Says why a record may not change so, or returns nothing. */
export type Rule<S = Shape, R = JsonObject> = (input: RuleInput<S, R>) => string | undefined;

/** Names a collection's record type, and says what its fields mean. */
export interface Collection<R> {
  readonly record?: R;
  readonly fields?: Readonly<Record<string, Field | undefined>>;
  readonly personal?: readonly string[];
  readonly users?: readonly string[];
}

/** Declares a collection whose records have the type `R`. */
export function collection<R extends object = JsonObject>(
  options: {
    readonly fields?: NoInfer<Fields<R>>;
    /** The fields whose contents are erased with the person who wrote them. `*` is all but links, stamps and `users`. */
    readonly personal?: readonly (NoInfer<keyof R & string> | '*')[];
    /** The fields that hold users' names. With `$id`, a record whose id is a user's name is erased with them. */
    readonly users?: readonly (NoInfer<keyof R & string> | '$id')[];
  } = {},
): Collection<R> {
  return options as Collection<R>;
}

/** Has the server run an action, as `system`, when a time that the state holds comes. */
export interface Timer {
  /** The next such time, in ISO form, if there is one. */
  readonly next: (index: Context['index']) => string | undefined;
  readonly action: string;
}

/** Infers an action's args from its schema: `Sent` is what a client gives, and `Args` what `run` gets. */
type ActionHelper<S> = <Args = Record<string, never>, Sent = unknown>(
  action: Action<S, Args, Sent>,
) => Action<S, Args, Sent>;

/** What changed from the version before. Old shapes have no types any more, so these functions take anything. */
export interface Migration<S = Shape> {
  /** By collection: a record of the version before, in this version's shape. */
  // oxlint-disable-next-line typescript/no-explicit-any
  readonly records?: { readonly [C in keyof S]?: (record: any) => object };
  /** By type: the command that stands for one of the version before, given its args. */
  // oxlint-disable-next-line typescript/no-explicit-any
  readonly commands?: Readonly<Record<string, (args: any) => { type: string; args?: object }>>;
}

export interface KindDefinition<S, A, Scope = HistoryPolicy['scope'], I = unknown> {
  /** The part of a stream's name before the colon. */
  readonly name: string;
  /** Raise it to change a record's shape or a field's declaration. Default 1. */
  readonly version?: number;
  /** By the version that each leads to. */
  readonly migrations?: NoInfer<Readonly<Record<number, Migration<S>>>>;
  /** Every kind also has `members`. */
  readonly collections: { readonly [C in keyof S]: Collection<S[C]> };
  readonly indexes?: { readonly [N in keyof I]: IndexDefinition<NoInfer<S[I[N] & keyof S]>, I[N]> };
  /** Who may make its streams: `anyone`, the default, or only the server itself. */
  readonly create?: 'anyone' | 'system';
  readonly history?: Omit<HistoryPolicy, 'scope'> & { readonly scope?: Scope | HistoryPolicy['scope'] };
  /** Obeyed by actions, and by undo, redo and revert. */
  readonly rules?: NoInfer<{ readonly [C in keyof S]?: Rule<S, S[C]> }>;
  /** Who may read and change each collection's records. Changing a `read` needs a new `version`. */
  readonly access?: NoInfer<{ readonly [C in keyof S]?: Access<S[C]> }>;
  readonly timer?: Timer;
  /** A few facts about the state that each command's answer carries, to save callers a read. Keep it small. */
  readonly summary?: NoInfer<(state: State<S>) => JsonObject>;
  /** Keeps its records in the SQL table `turnback.records`. Default false. */
  readonly mirror?: boolean;
  /** The table of actions, or a function that builds it with `action`, which infers each one's types. */
  readonly actions: A | ((action: ActionHelper<S>) => A);
}

/** The rest of what a client needs in order to predict commands. */
export interface Prediction {
  /** The model that a client has stored, with its histories folded. */
  modelOf(saved: ClientModel): Model;
  /** A command as its action will see it: migrated, and with a Standard Schema's defaults. Undefined if it is invalid. */
  asParsed(kind: Kind, command: Command): Command | undefined;
  /** A copy of the kind in which one action tells `note` of the records that it reads or changes. */
  watching(
    kind: Kind,
    type: string,
    model: Model,
    note: (collection: string, id: string, isRead?: boolean) => void,
  ): Kind;
  /** A copy of the kind in which one action makes its history entry and changes nothing. */
  entryOnly(kind: Kind, type: string): Kind;
  /** An undo or redo whose writes are unknown: only its entry moves, so the next undo targets the next entry. */
  moveOnly(kind: Kind, model: Model, caller: Caller, command: Command, at: string): Fact[] | undefined;
  rowsOf(model: Model, index: IndexDefinition, group: string | null): readonly IndexRow[];
  /** The names of the args that the kind's scope function reads when it is given these. */
  scopeArgNames(kind: Kind, caller: Caller, args?: JsonObject): string[];
  UndoEdits: typeof UndoEdits;
  narrowEdits: typeof narrowEdits;
  rowOf: typeof rowOf;
  compareRows: typeof compareRows;
  /** What is wrong with a query, if anything. `most` is the largest number of rows that it may ask for. */
  queryFault(kind: Kind, query: unknown, most: number): string | undefined;
}

/** A kind, ready for the engine. `S`, `A` and `I` carry its types to clients. */
export interface Kind<S = unknown, A = unknown, I = unknown> {
  readonly name: string;
  readonly collections: readonly string[];
  readonly version: number;
  readonly migrations: Readonly<Record<number, Migration>>;
  /** Absent at version 1, if it declares no field. */
  readonly declarations?: Declarations;
  readonly indexes: Readonly<Record<string, IndexDefinition>>;
  readonly history: Required<HistoryPolicy>;
  readonly rules: Readonly<Record<string, Rule>>;
  /** Absent if every member can read everything. */
  readonly readRules?: ReadRules;
  /** By collection. Absent if there is none. */
  readonly writeRules?: ReadonlyMap<string, WriteRule>;
  /** Each collection as it was defined. */
  readonly collectionOptions?: Readonly<Record<string, Collection<unknown> | undefined>>;
  readonly timer?: Timer;
  readonly summary?: (state: State) => JsonObject;
  readonly mirror?: boolean;
  readonly actions: ReadonlyMap<string, Action>;
  /** A client's `decide`. It predicts only with a kind, so a bundle that has no kind leaves that code out. */
  readonly predict: (
    kind: Kind,
    model: Model,
    command: Command & { readonly seen?: undefined },
    context: CommandContext,
  ) => Fact[] | Refusal | MissingEvents;
  /** The engine's `migrate`, for the same reason. */
  readonly migrate: (
    kind: Kind,
    model: Model,
    command: string,
    context: Pick<CommandContext, 'stream' | 'now'>,
  ) => Iterable<Fact[]>;
  readonly prediction: Prediction;
  readonly types?: { readonly shape: S; readonly actions: A; readonly indexes: I };
}

/** The state of a kind's streams. */
export type StateOf<K extends Kind> = State<NonNullable<K['types']>['shape']>;

/** By the name of each of a kind's indexes, its collection. */
type IndexesOf<K extends Kind> = NonNullable<K['types']>['indexes'];

type CollectionOf<K extends Kind, Q> = Q extends { readonly collection: infer C }
  ? C
  : Q extends { readonly index: infer N extends keyof IndexesOf<K> }
    ? IndexesOf<K>[N]
    : string;

/** The type of the records that a query gives. */
export type RecordOf<K extends Kind, Q> =
  CollectionOf<K, Q> extends infer C extends keyof StateOf<K>
    ? StateOf<K>[C] extends Readonly<Record<string, infer R>>
      ? R
      : never
    : JsonObject;

type ActionsOf<K extends Kind> = NonNullable<K['types']>['actions'];

/** The types of a kind's commands. */
export type TypeOf<K extends Kind> = keyof ActionsOf<K> & string;

type Received<A> = A extends { run(state: never, args: infer Args, context: never): unknown } ? Args : never;

type Sent<A> = A extends { readonly args?: infer Schema }
  ? Extract<Schema, StandardSchemaV1> extends StandardSchemaV1<infer Input, unknown>
    ? Input
    : unknown
  : unknown;

/** The args of one of a kind's commands, as they are sent: before a schema fills in its defaults. */
export type ArgsOf<K extends Kind, T extends TypeOf<K>> =
  unknown extends Sent<ActionsOf<K>[T]> ? Received<ActionsOf<K>[T]> : Sent<ActionsOf<K>[T]>;

export const SCOPE_RULE = 'text of 1 to 1,024 characters without control characters';

/** Whether a value can name a history. */
export function isScope(value: unknown): value is string {
  return typeof value === 'string' && /^[^\p{Cc}\p{Cs}]{1,1024}$/u.test(value);
}

/** The scope of a caller whom the kind gives no history. It is always empty: no event can have it. */
const NO_SCOPE = '';

/**
 * The history that a caller acts in. An agent's is never its user's. A kind's function may have no answer
 * for some args, such as a reader's; that fails only a command that needs a history.
 */
export function scopeOf(kind: Kind | undefined, caller: Caller, args: JsonObject = {}): string {
  const scope = kind?.history.scope ?? 'actor';
  if (typeof scope === 'function') {
    try {
      const name: unknown = scope(caller, args);
      return isScope(name) ? name : NO_SCOPE;
    } catch {
      return NO_SCOPE;
    }
  }
  if (scope === 'stream') return scope;
  const { actor, device } = caller;
  return device?.startsWith('agent:') ? `agent:${JSON.stringify([actor, device])}` : `user:${actor}`;
}
