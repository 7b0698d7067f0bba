import type { Context } from '../action.js';
import type { Fact, Skip } from '../event.js';
import type { History } from '../history.js';
import type { Model } from '../model.js';
import type { Edit } from '../patch.js';

/** Whether the caller can read an edit's record now, as it was then, and in the `restored` state. */
export type MayRestore = (edit: Edit, restored: Pick<Model, 'get'>) => boolean;

/**
 * What a command may see of a stream that has read rules. The server gives `decide` one. A client needs none, as
 * it holds nothing else.
 */
export interface CallerView extends Pick<Model, 'get' | 'schema'> {
  readonly view: Model['state'];
  readonly index: Context['index'];
  /** Whether a record exists and the caller can't read it. */
  readonly hides: (collection: string, id: string) => boolean;
  history(history: History): History;
  /** The same list, or a copy in which each hidden record is an unnamed `forbidden`. */
  skips(skipped: readonly Skip[]): readonly Skip[];
  /** A test of the edits that take back an event, or an entry whose old values the caller saw if none is given. */
  mayRestore(event?: Fact): MayRestore;
  /** The records that the caller can't read as they were before an event, or after it. Undefined if not known. */
  hiddenIn(event: Fact): readonly Pick<Edit, 'collection' | 'id'>[] | undefined;
}
