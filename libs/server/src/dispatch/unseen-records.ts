/**
 * Completes the `seen` of a command that waited, with the records that it writes and its device had not loaded.
 *
 * `seenAt` is the last event that the device knew of. If someone else has written such a record since, it is added to
 * `seen` as it would be without their writes, and the engine checks it like any other. Where the log can't tell how
 * a field was, any value that it has counts as newer.
 */
import {
  abridged,
  byRecord,
  isTextEdit,
  keysOf,
  patched,
  pathOf,
  textOf,
  type Event,
  type Fact,
  type JsonObject,
  type Kind,
  type ReadFilter,
  type RecordOps,
  type Seen,
} from '#engine';
import type { LoadedStream, Log } from '#log';
import { covers, merged, type Ranges } from '#log/erased-ranges';
import { filterOf } from '../access/live.js';
import { Past } from '../access/past.js';
import type { Published, QueuedCommand } from './queued-command.js';
import { RecentWrites, type RecentWrite } from './recent-writes.js';

/** The commands before this one whose events are not in the log yet. */
export interface Batch {
  readonly from: { seq: number };
  readonly steps: readonly { made: readonly Published[] }[];
}

/** As many as a client has in flight. */
const MOST_OWN = 50_000;

/** A device's earlier commands on one stream. What they wrote is no conflict. */
interface OwnCommands {
  /** Those that came on this connection, each with the stream's last `seq` when it was decided. */
  readonly ids: Map<string, number>;
  /** The events of the others, from `follows`. */
  seqs: Ranges;
}

const byConnection = new WeakMap<object, Map<string, OwnCommands>>();

function ownCommandsOf(queued: QueuedCommand): OwnCommands {
  const [connection, { stream }] = [queued.origin ?? queued, queued.checked];
  if (!byConnection.has(connection)) byConnection.set(connection, new Map());
  const streams = byConnection.get(connection)!;
  if (!streams.has(stream)) streams.set(stream, { ids: new Map(), seqs: [] });
  return streams.get(stream)!;
}

/** Call it for each command that has `seenAt`, with the stream's last `seq`. */
export function noteOwnCommand(queued: QueuedCommand, head: number): void {
  const { id, seenAt, follows } = queued.checked.command;
  const own = ownCommandsOf(queued);
  if (follows) own.seqs = merged(follows);
  for (const [earlier, seq] of own.ids) {
    if (seq >= seenAt! && own.ids.size < MOST_OWN) break;
    own.ids.delete(earlier);
  }
  own.ids.set(id, head);
}

/** Whether the device may have written anything between the command's `seenAt` and the command. */
export function followsOwnCommands(queued: QueuedCommand): boolean {
  const { ids, seqs } = ownCommandsOf(queued);
  return ids.size > 1 || seqs.length > 0;
}

/** Tells whether a write came after a command's `seenAt`, and not from its own device. */
export function isByOthers(queued: QueuedCommand): (write: RecentWrite) => boolean {
  const [{ ids, seqs }, seenAt] = [ownCommandsOf(queued), queued.checked.command.seenAt!];
  // A device can't claim another user's event. Skipping chosen ones would show when a record was changed while hidden.
  return ({ seq, actor, command }) =>
    seq > seenAt && (actor !== queued.sender.actor || !(ids.has(command) || covers(seqs, seq)));
}

/** The first write to each field, newest first. Its inverse has the value that the device could know. */
function firstOfEachField(writes: readonly RecentWrite[]): RecentWrite[] {
  const first = new Map<string | undefined, RecentWrite>();
  for (const write of writes)
    if (write.seq < (first.get(write.field)?.seq ?? Infinity)) first.set(write.field, write);
  const whole = first.get(undefined)?.seq ?? Infinity;
  return [...first.values()].filter(({ seq }) => seq <= whole).sort((a, b) => b.seq - a.seq);
}

/**
 * The records that a command's events write and its `seen` leaves out, unless it is known that nobody else has changed
 * any of them.
 */
export function recordsToLookUp(
  loaded: LoadedStream,
  queued: QueuedCommand,
  facts: readonly Fact[],
  batch: Batch,
): RecordOps[] | undefined {
  const { seen, seenAt } = queued.checked.command;
  if (seenAt === undefined || typeof seen !== 'object') return undefined;
  if (seenAt === loaded.model.seq || queued.lookedUp?.at === loaded.hash) return undefined;
  const actions = facts.filter(({ target, targets }) => !target && !targets);
  const records = byRecord(actions.flatMap(({ writes }) => writes)).filter(
    ({ collection, id }) => id && !seen[pathOf(collection, id)],
  );
  if (!records.length) return undefined;

  if (RecentWrites.isOutOfReach(loaded, seenAt))
    return records.some(({ collection, id }) => loaded.model.get(collection, id)) ? records : undefined;
  const writes = RecentWrites.cached(loaded);
  if (!writes || seenAt < writes.after || writes.last < batch.from.seq) return records;
  const paths = new Set(records.map(({ collection, id }) => pathOf(collection, id)));
  const isOthers = isByOthers(queued);
  const isInTheWay = ({ event }: Published) =>
    isOthers(event) &&
    event.writes.some(({ path }) => paths.has(pathOf(...(keysOf(path) as [string, string]))));
  const isChanged =
    [...paths].some((path) => writes.of(path).some(isOthers)) ||
    batch.steps.some(({ made }) => made.some(isInTheWay));
  return isChanged ? records : undefined;
}

type Versions = readonly (JsonObject | undefined)[];

/** What to add to a command's `seen` for these records. */
export async function lookUpRecords(
  log: Log,
  loaded: LoadedStream,
  queued: QueuedCommand,
  all: readonly RecordOps[],
): Promise<Seen> {
  const { model, stream } = loaded;
  const { kind, command, request } = queued.checked;
  const filter = filterOf(loaded, queued.sender);
  const records = all.filter(({ collection, id }) => !filter?.hides(collection, id));
  const writes = await RecentWrites.read(log, loaded, command.seenAt!);
  const firsts = records.map(({ collection, id }) =>
    firstOfEachField(writes?.of(pathOf(collection, id)).filter(isByOthers(queued)) ?? []),
  );
  const events = await log.reader.pick(stream, [...new Set(firsts.flat().map(({ seq }) => seq))]);
  if (filter)
    await new Past(log, stream, filter).audiences(
      [...events.values()].filter((each) => !filter.hiddenIn(each)),
    );
  const past = new Map([...events].map(([seq, event]) => [seq, pastEvent(event, kind, filter)]));

  function versionsOf(record: RecordOps, first: readonly RecentWrite[]): Versions | undefined {
    const path = pathOf(record.collection, record.id);
    const now = model.get(record.collection, record.id);
    // The action is run again on the old values, so they must be ones that its sender could read.
    if (!writes || first.some(({ seq }) => past.get(seq)!.hides(path)))
      return now && withUnknown(now, patched(now, record));
    if (!first.length) return undefined;

    let earlier = now;
    const unknown: string[] = [];
    for (const [at, { seq, field }] of first.entries()) {
      const { made, inverses, isMigrated } = past.get(seq)!;
      const inverse = inverses.get(path);
      if (made.has(path)) earlier = undefined;
      else if (isMigrated || (!inverse && field === undefined)) return withUnknown(now, patched(now, record));
      else if (!inverse) unknown.push(field!);
      else if (seq !== first[at - 1]?.seq) earlier = takenBack(earlier, inverse);
    }
    if (earlier) return unknown.length ? withUnknown(earlier, patched(now, record), unknown) : [earlier];
    // A device that holds every record doesn't see a new one as absent either, unless the command names it.
    return request.includes(JSON.stringify(record.id)) ? [undefined] : undefined;
  }

  const seen = records.flatMap((record, at) => {
    const versions = versionsOf(record, firsts[at]!)?.map(
      (each) => (abridged(each) ?? null) as JsonObject | null,
    );
    return versions ? [[pathOf(record.collection, record.id), versions] as const] : [];
  });
  return Object.fromEntries(seen);
}

/** What an event tells of the records as they were before it. */
function pastEvent(event: Event, kind: Kind, filter: ReadFilter | undefined) {
  const hidden = filter ? filter.hiddenIn(event) : [];
  const hiddenPaths = hidden && new Set(hidden.map(({ collection, id }) => pathOf(collection, id)));
  // The inverse of a permanent change lacks the old values.
  const inverses = event.exact === false ? [] : byRecord(event.inverse);
  return {
    hides: (path: string) => hiddenPaths?.has(path) ?? true,
    made: new Set(event.writes.filter(({ op }) => op === 'add').map(({ path }) => path)),
    inverses: new Map(inverses.map((each) => [pathOf(each.collection, each.id), each])),
    isMigrated: (event.kindVersion ?? 1) < kind.version,
  };
}

/**
 * The versions of a record whose `fields`, or all of them, had values that can't be told. The action is run again on
 * the first, which has what it has `written` there: if it builds on a value, it then writes another. The second lacks
 * those fields, so that adding a key is no conflict.
 */
function withUnknown(
  record: JsonObject | undefined,
  written: JsonObject | undefined,
  fields = Object.keys({ ...record, ...written }),
): Versions {
  if (!record) return [written];
  const unknown = new Set(fields);
  const known = Object.entries(record).filter(([field]) => !unknown.has(field));
  const assumed = Object.entries(written ?? {}).filter(([field]) => unknown.has(field));
  return [Object.fromEntries([...known, ...assumed]), Object.fromEntries(known)];
}

/** A command's `seen` with its device's own writes, and what has been looked up unless the stream has moved on since. */
export function completedSeen(
  seen: Seen,
  { lookedUp, withOwnVersions, ownWrites }: QueuedCommand,
  loaded: LoadedStream,
): Seen {
  const known = withOwnVersions?.at === loaded.hash ? withOwnVersions.seen : seen;
  const all = lookedUp?.at === loaded.hash ? { ...known, ...lookedUp.seen } : known;
  return ownWrites?.addTo(loaded.stream, all) ?? all;
}

/** Only the first edit of a text has been read, so any other text stands for the earlier one. */
function takenBack(record: JsonObject | undefined, inverse: RecordOps): JsonObject | undefined {
  const ops = inverse.ops.map(({ field, op }) => ({
    field,
    op: isTextEdit(op)
      ? { op: 'replace' as const, path: op.path, value: `${textOf(record?.[field!])} ` }
      : op,
  }));
  return patched(record, { ...inverse, ops });
}
