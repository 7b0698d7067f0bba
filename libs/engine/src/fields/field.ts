/** What a kind may declare about a field, and what the engine needs to know of each sort of field. */
import { equal, type Json } from '../json.js';

/** What happens to a record when the one that its `ref` points at is removed. */
export const ON_REMOVE = ['refuse', 'clear', 'cascade'] as const;
export type OnRemove = (typeof ON_REMOVE)[number];

type Stamp = { readonly stamp: 'time' | 'actor' };
type Ref<Policy = OnRemove> = { readonly ref: string; readonly onRemove?: Policy };
type Refs = { readonly refs: string };

/** What one field means. */
export type Field = 'counter' | 'set' | 'map' | 'text' | Stamp | Ref | Refs;

/** What the log says of a kind, so that it can be folded and verified without the kind's code. */
export interface Declarations {
  /** Absent for 1. */
  readonly version?: number;
  /** Set if the kind has a read rule, so that a server without the kind shows members nothing. */
  readonly restricted?: true;
  /** By collection and field. */
  readonly fields: Readonly<Record<string, Readonly<Record<string, Field>>>>;
}

type If<V, Fits, Then> = [V] extends [Fits] ? Then : never;

/** The declarations that fit a field of the type `V`. */
type FieldFor<V> = Json extends V
  ? Field
  : | If<V, number | undefined, If<number, V, 'counter'>>
    | If<V, readonly (string | number)[] | undefined, 'set'>
    | If<V, readonly string[] | undefined, Refs>
    | If<V, object | undefined, [V] extends [readonly unknown[] | undefined] ? never : 'map'>
    | If<V, string | undefined, If<string, V, 'text'>>
    | If<V, string | null | undefined, If<string, V, Stamp>>
    | If<V, string | null | undefined, Ref<null extends V ? OnRemove : 'refuse' | 'cascade'>>;

/** The declarations of a collection whose records have the type `R`. */
export type Fields<R> = { readonly [F in keyof R]?: FieldFor<R[F]> };

/** A field's value. `undefined` is absent. */
export type Value = Json | undefined;

/**
 * How one sort of field is compared and undone. In `clashes` and `merge`, a change took the field from
 * `before` to `after`, and it holds `now`. Each of those values is absent, or fits.
 */
export interface FieldType<V extends Json = Json> {
  /** What it holds, in words. */
  readonly holds: string;
  fits(value: Json): boolean;
  same(a: V | undefined, b: V | undefined): boolean;
  /** Whether someone has since overwritten some of the change. Default: never. */
  clashes?(before: V | undefined, after: V | undefined, now: V | undefined): boolean;
  /** `now` without the change. What clashes stays as it is now, unless it is forced. */
  merge(before: V | undefined, after: V | undefined, now: V | undefined, force?: boolean): V | undefined;
  /** Set if a change can be taken back around later ones. The value then can't show whether it has been. */
  readonly merges?: true;
  /** For a counter or a set: the value with one more in it. An action that builds on the value keeps that. */
  more?(value: V | undefined): V;
  readonly stamp?: Stamp['stamp'];
  /** The collection that it points into. */
  readonly target?: string;
  readonly onRemove?: OnRemove;
}

/** A field that is not declared: one value, which a later write overwrites whole. */
export const plain: FieldType = {
  holds: 'any JSON',
  fits: () => true,
  same: equal,
  clashes: (_before, after, now) => !equal(after, now),
  merge: (before, _after, now, force) => (force ? before : now),
};

/** Takes a change back. If nobody has changed the field since, that gives exactly the old value. */
export function undone(type: FieldType, before: Value, after: Value, now: Value, force?: boolean): Value {
  return type.same(after, now) ? before : type.merge(before, after, now, force);
}
