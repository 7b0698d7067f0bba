/** A stream's state after one event. A large state is slow to fetch, so a nearby one is worked out from the events between. */
import { useMemo, useState } from 'react';
import { bare, byRecord, patched, type Event, type RawState } from '#engine';
import { adminPath, useAdminQuery } from './admin-api.js';

/** How many events from the fetched state count as nearby. */
const NEARBY = 100;

interface StateAt {
  readonly seq: number;
  readonly state: RawState;
}

/** Whether an event only changes records, and its inverse puts back just what they were. */
const isReversible = ({ erased, baseline, exact, writes }: Event) =>
  !erased && !baseline && exact !== false && byRecord(writes).every(({ id }) => id !== '');

/** The state at `seq`, from another and the events between them. Undefined if those don't tell. */
function movedTo(seq: number, from: StateAt, between: readonly Event[]): StateAt | undefined {
  if (between.length !== Math.abs(seq - from.seq) || !between.every(isReversible)) return undefined;
  const patches =
    seq > from.seq ? between.map(({ writes }) => writes) : between.map(({ inverse }) => inverse).reverse();
  const state = { ...from.state };
  for (const record of patches.flatMap(byRecord)) {
    const { collection, id } = record;
    if (state[collection] === from.state[collection]) state[collection] = bare(state[collection]);
    const records = state[collection]!;
    const after = patched(records[id], record);
    if (after) records[id] = after;
    else delete records[id];
  }
  return { seq, state };
}

/** The last state stays, marked `stale`, until the next is known. */
export function useStateAt(stream: string, seq: number): { value?: StateAt; error?: string; stale: boolean } {
  const [fetchedSeq, fetchAt] = useState(seq);
  const fetched = useAdminQuery<StateAt>(adminPath(`streams/${stream}/state`, { at: fetchedSeq }));
  const distance = Math.abs(seq - fetchedSeq);
  const between = useAdminQuery<{ events: Event[] }>(
    distance && distance <= NEARBY
      ? adminPath(`streams/${stream}/events`, { after: Math.min(seq, fetchedSeq), limit: distance })
      : undefined,
  );
  const [from, events, stale] = [fetched.value, between.value?.events, fetched.stale || between.stale];
  const value = useMemo(
    () => (stale || !from ? undefined : from.seq === seq ? from : events && movedTo(seq, from, events)),
    [stale, from, events, seq],
  );
  if (distance > NEARBY || (distance && !stale && !value)) fetchAt(seq);

  const [last, setLast] = useState<{ from?: StateAt; value?: StateAt }>({});
  if (value && value !== last.value) setLast({ from, value });
  return { value: value ?? (last.from === from ? last.value : from), error: fetched.error, stale };
}
