import type { Declarations } from './fields/field.js';
import type { JsonObject } from './json.js';
import type { Patch } from './patch.js';
import type { TextCause } from './text/edits.js';

export type Direction = 'undo' | 'redo';
export type Outcome = 'applied' | 'partial' | 'failed';
export type Role = 'owner' | 'editor' | 'viewer';

/** A stream's data: records by collection and id. */
export type RawState = Record<string, Record<string, JsonObject>>;

/** What stands in an erasure's baseline where text was. */
export const BLANK = '[erased]';

/** A record that an undo, redo or revert left as it was, and why. */
export interface Skip {
  /** Absent in what a member is sent, if they can't read the record. */
  readonly path: string;
  readonly reason: 'changed' | 'gone' | 'invalid' | 'forbidden';
  /** In a revert of several events: the one whose inverse was not applied to it. */
  readonly target?: number;
}

/** By key, a mark (see marks.ts) before and after an event. The first is `null` for the change itself. */
export type Moves = Readonly<Record<string, readonly [from: number | null, to: number]>>;

/** What an event does, and what takes it back. */
export type Patches = Pick<Fact, 'writes' | 'inverse'>;

/** An event as the engine decides it, before the log chains it. An action's `data` adds more fields. */
export interface Fact {
  readonly stream: string;
  readonly seq: number;
  /** The id of the command that made it. */
  readonly command: string;
  readonly kind: 'do' | Direction;
  readonly type: string;
  readonly label: string;
  readonly actor: string;
  readonly device: string | null;
  readonly at: string;
  readonly writes: Patch;
  readonly inverse: Patch;
  /** The history entry that it made, undid or redid. Absent if it can't be undone. */
  readonly entry?: string;
  /** The history that it belongs to. */
  readonly scope?: string;
  /** How many entries that history keeps. Absent if it is unlimited. */
  readonly depth?: number;
  /** Set if its conflict policy is `refuse`. */
  readonly strict?: true;
  /** Set on an undo, redo or revert of one event whose conflict policy is `fail`. */
  readonly conflict?: 'fail';
  /** The actions that its entry came from, where `type` doesn't name them, as on a revert. */
  readonly actions?: readonly string[];
  /** Its command's `group`. */
  readonly group?: string;
  /** Set if it joins the entry of an earlier event of its group: the `seq` of the group's first. */
  readonly joins?: number;
  readonly tag?: string;
  readonly redoable?: false;
  /** Set if the inverse is not the exact reverse of the writes. */
  readonly exact?: false;
  /** The `seq` of the event whose inverse it applies. */
  readonly target?: number;
  /** Instead of `target`, on a revert of several events: their `seq`, newest first. */
  readonly targets?: readonly number[];
  /** Those of `targets` that stand whole, because of the conflict policy `fail`. */
  readonly failed?: readonly number[];
  readonly outcome?: Outcome;
  readonly skipped?: readonly Skip[];
  /** On an undo, redo or revert of a change to fields that merge: what keeps it from being taken back twice. */
  readonly marks?: Moves;
  /** By the path of a text that it writes: which characters that concerns, unless the offsets say so. */
  readonly textCauses?: Readonly<Record<string, TextCause>>;
  /** On an undo or redo: when the original action was taken. */
  readonly madeAt?: string;
  /** The hashes of the blobs that it holds. */
  readonly blobs?: readonly string[];
  /** On `stream.create`: the collections that the state starts with. */
  readonly collections?: readonly string[];
  /** What the kind's fields mean, from this event on. Set where that changes, and on an erasure. */
  readonly declarations?: Declarations;
  /** The version of the kind that made it. Absent for 1. */
  readonly kindVersion?: number;
  /** On an undo, redo or revert of an event of an older version: what that event did, in this version's shape. */
  readonly migratedTarget?: Patches;
  /** On an erasure: the state that replaces all before it. */
  readonly baseline?: RawState;
  /** On a person's erasure: the runs of `seq` that have no body from then on. Without it, an erasure takes all before it. */
  readonly erases?: readonly (readonly [from: number, to: number])[];
  /** On a person's erasure: the histories and marks that go on. It is a saved model without its `seq` and `state`. */
  readonly survivors?: object;
  /** On an erasure: by user and field, the personal values whose events it erases. `[]` is all that the baseline has there. */
  readonly authors?: Readonly<Record<string, Readonly<Record<string, readonly (string | number)[]>>>>;
  /** Set if its body was erased. It then has no label, writes or inverse. */
  readonly erased?: true;
  /** Set on a large entry of a history in memory: its writes and inverse are only in the log. */
  readonly unloaded?: true;
}

/** A committed event. */
export interface Event extends Fact {
  readonly hash: string;
  /** Set in what a member is sent, if they can read none of its records. It then has only `stream`, `seq`, `hash` and no `writes`. */
  readonly hidden?: true;
}

/** The part of an event that says which actions it came from. */
export type Origin = Pick<Fact, 'type' | 'actions'>;

/** The actions whose work an event does or takes back. */
export function actionsOf({ type, actions }: Origin): readonly string[] {
  return actions ?? [type];
}

/**
 * Every field of an event, and where it is stored: in the permanent `envelope`, or in the `body`, which can be
 * erased. The `log` adds the rest. An action's `data` may not take these names. Code that names each field, for
 * speed, is checked against this table with `satisfies EveryField<…>`.
 */
export const EVENT_FIELDS = {
  stream: 'envelope',
  seq: 'envelope',
  hash: 'log',
  command: 'envelope',
  kind: 'envelope',
  type: 'envelope',
  label: 'body',
  actor: 'envelope',
  device: 'envelope',
  at: 'envelope',
  writes: 'body',
  inverse: 'body',
  entry: 'envelope',
  scope: 'envelope',
  depth: 'envelope',
  strict: 'envelope',
  conflict: 'body',
  actions: 'body',
  failed: 'body',
  unloaded: 'log',
  group: 'body',
  joins: 'body',
  tag: 'body',
  redoable: 'envelope',
  exact: 'envelope',
  target: 'envelope',
  targets: 'body',
  outcome: 'envelope',
  skipped: 'body',
  marks: 'body',
  textCauses: 'body',
  madeAt: 'body',
  blobs: 'envelope',
  collections: 'body',
  declarations: 'body',
  kindVersion: 'body',
  migratedTarget: 'body',
  baseline: 'body',
  erases: 'body',
  survivors: 'body',
  authors: 'body',
  erased: 'log',
} as const satisfies Record<Exclude<keyof Event, 'hidden'>, string>;

type FieldLocations = typeof EVENT_FIELDS;

/** An object that has each of the fields that are stored in the locations `P`. */
export type EveryField<P extends FieldLocations[keyof FieldLocations]> = {
  [F in keyof FieldLocations as FieldLocations[F] extends P ? F : never]: unknown;
};
