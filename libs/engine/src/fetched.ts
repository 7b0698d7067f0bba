import type { FetchedEvents } from './command.js';
import type { Fact, RawState } from './event.js';
import { entryFor, holds } from './history.js';
import type { JsonObject } from './json.js';
import { valueAt } from './patch.js';
import { revertFetched } from './plans/revert.js';

/** Empty maps, for a caller to fill as the engine asks. */
export const noneFetched = () =>
  ({
    events: new Map<number, Fact>(),
    entries: new Map<string, Fact | null>(),
    records: new Map<number, ReadonlyMap<string, JsonObject | undefined>>(),
    revert: revertFetched,
    entryOn: (stack, event) => (holds(stack, event.seq) ? entryFor(stack, event) : undefined),
  }) satisfies FetchedEvents;

/** The records at these paths, for `fetched.records`. */
export const recordsOf = ({ state }: { state: RawState }, paths: readonly string[]) =>
  new Map(paths.map((path) => [path, valueAt(state, path) as JsonObject | undefined]));
