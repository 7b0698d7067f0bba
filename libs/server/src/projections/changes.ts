/** Turns events, which hold only the fields that changed, into whole records before and after. */
import type { Transaction } from 'kysely';
import {
  byRecord,
  deepFreeze,
  migratedRecord,
  patched,
  tooOld,
  type Event,
  type JsonObject,
  type Kind,
  type RawState,
} from '#engine';
import { listOf, listedCount, noteRecord } from '#engine/large/index';
import { sizeOf, type Head, type Reader, type Tables } from '#log';
import { covers } from '#log/erased-ranges';
import { Slice } from '#log/slices';
import { PAGE, TurnbackError } from '#protocol';
import type { Projection, RecordChange } from './projection.js';

/** The most that one call of `apply` is given, so that it can write it all with one statement. */
const BATCH = { count: 1000, bytes: 8 * 1024 * 1024 };

/** A stream's records as of the last event that a projection was given. */
export class Records {
  /** By collection, those that `state` lacked. A `Map` grows in a fraction of the pause that a large object takes. */
  private readonly added = new Map<string, Map<string, JsonObject>>();

  constructor(
    private readonly state: RawState = Object.create(null) as RawState,
    public bytes = 0,
  ) {}

  /**
   * Folds in the next event, and gives its changes in the kind's shape, whichever version made them. An erasure's
   * baseline, which follows a reset, adds all its records.
   */
  *changesOf(
    { stream, seq, type, baseline = {}, writes, kindVersion = 1 }: Event,
    kind: Kind,
  ): Generator<RecordChange> {
    if (kindVersion > kind.version) throw TurnbackError.from(tooOld(kind, kindVersion));
    const set = (collection: string, id: string, after: JsonObject | undefined) => {
      const before = this.get(collection, id);
      this.put(collection, id, after);
      this.bytes += (after ? sizeOf(after) : 0) - (before ? sizeOf(before) : 0);
      const shown = (record?: JsonObject) =>
        deepFreeze(
          kindVersion < kind.version && type !== 'stream.migrate'
            ? migratedRecord(kind, kindVersion, { collection, id }, record)
            : record,
        );
      return { stream, seq, collection, id, before: shown(before), after: shown(after) };
    };
    for (const [collection, records] of Object.entries(baseline)) {
      for (const id of listOf(records).ids) yield set(collection, id, records[id]);
    }
    for (const record of byRecord(writes)) {
      const { collection, id } = record;
      const change = id !== '' && set(collection, id, patched(this.get(collection, id), record));
      // The projection has had these records in the new shape all along.
      if (change && type !== 'stream.migrate') yield change;
    }
  }

  private get(collection: string, id: string): JsonObject | undefined {
    return this.added.get(collection)?.get(id) ?? this.state[collection]?.[id];
  }

  private put(collection: string, id: string, record: JsonObject | undefined): void {
    const records = this.state[collection];
    if (records?.[id]) {
      if (record) records[id] = record;
      else delete records[id];
      if (listedCount(records) !== undefined) noteRecord(records, id, record);
      return;
    }
    const added = this.added.get(collection) ?? new Map<string, JsonObject>();
    if (record) this.added.set(collection, added.set(id, record));
    else added.delete(id);
  }
}

/** How many positions of the log a projection reads at once. Events that it leaves out are cheap to pass. */
export const pageSizeOf = ({ eventTypes }: Projection): number => PAGE.most * (eventTypes ? 10 : 1);

/** The next events that a projection wants, up to `until` at most, and the `seq` that they take it to. */
export async function nextPage(
  reader: Reader,
  { eventTypes }: Projection,
  stream: string,
  { seq: after, baseline }: Pick<Head, 'seq' | 'baseline'>,
  until: number,
): Promise<{ events: Event[]; seq: number }> {
  const events = (await reader.page(stream, after, until - after, eventTypes)).map(({ event }) => event);
  if (!eventTypes && events.at(-1)?.seq !== after + (events.length || 1))
    throw new Error(`The log of ${stream} has a gap after event ${after}`);
  const erased = after < baseline ? await reader.erasedAsOf(stream, baseline) : [];
  return { events: events.filter(({ seq }) => !covers(erased, seq)), seq: events.at(-1)?.seq ?? until };
}

/** Gives events to `apply` in batches. An event comes in the same call as its last change.
 * Those that outlasted the erasure at `baseline` come with no changes, since its baseline has them all. */
export async function applyEvents(
  tx: Transaction<Tables>,
  projection: Projection,
  kind: Kind,
  records: Records,
  page: readonly Event[],
  baseline: number,
): Promise<void> {
  let [changes, events, bytes] = [[] as RecordChange[], [] as Event[], 0];
  const flush = async () => {
    await projection.apply(tx, changes, events);
    [changes, events, bytes] = [[], [], 0];
  };
  const slice = new Slice();
  for (const event of page) {
    if (events.length === BATCH.count) await flush();
    if (slice.over) await slice.next();
    for (const change of projection.eventTypes || event.seq < baseline
      ? []
      : records.changesOf(event, kind)) {
      if (changes.length === BATCH.count || bytes > BATCH.bytes) await flush();
      else if (slice.over) await slice.next();
      changes.push(change);
      bytes += change.after ? sizeOf(change.after) : 0;
    }
    events.push(event);
  }
  if (events.length) await flush();
}
