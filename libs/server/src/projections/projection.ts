import type { Transaction } from 'kysely';
import { z } from 'zod';
import { isId, type Event, type Kind, type Shape, type StateOf } from '#engine';
import { matching, method } from '#protocol/checks';

/** The default kind and schema: a projection of any kind and tables fits. */
// oxlint-disable-next-line typescript/no-explicit-any
export type Any = any;

type ChangeIn<S> = {
  [C in keyof S & string]: {
    readonly stream: string;
    readonly seq: number;
    readonly collection: C;
    readonly id: string;
    /** `undefined` if the record is new. */
    readonly before: S[C][keyof S[C]] | undefined;
    /** `undefined` if the record was removed. */
    readonly after: S[C][keyof S[C]] | undefined;
  };
}[keyof S & string];

/** What one event did to one record. Checking `collection` narrows `before` and `after`, which are frozen. */
export type RecordChange<K extends Kind = Kind<Shape>> = K extends Kind ? ChangeIn<StateOf<K>> : never;

/** Keeps SQL tables in step with the log. `DB` is their Kysely schema. Both functions must work only through `tx`. */
export interface Projection<K extends Kind = Any, DB = Any> {
  readonly kinds: readonly K[];
  /** Gives `apply` only the events of these types, and no changes. Other events then cost almost nothing. */
  readonly eventTypes?: readonly string[];
  /** Takes the next changes and events of one stream, oldest first. `tx` also moves the projection's position. */
  apply(tx: Transaction<DB>, changes: readonly RecordChange<K>[], events: readonly Event[]): unknown;
  /** Removes all that `apply` wrote for a stream, which is then given again. */
  reset(tx: Transaction<DB>, stream: string): unknown;
}

const isListOf = (test: (item: unknown) => boolean) => (list: unknown) =>
  Array.isArray(list) && list.length > 0 && list.every(test);

export const ProjectionSchema = z.object({
  kinds: matching(
    isListOf((kind) => isId((kind as Partial<Kind> | null)?.name)),
    'a list of one or more kinds',
  ),
  eventTypes: matching(isListOf(isId), 'a list of one or more types').optional(),
  apply: method,
  reset: method,
});
