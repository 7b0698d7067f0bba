/**
 * Completes the `seen` of a command that waited, with the records that it writes and its device had not loaded.
 *
 * `seenAt` is the last event that the device knew of. If someone else has written such a record since, it is added to
 * `seen` as it would be without their writes, and the engine checks it like any other. If the log can't tell how it
 * was, the command is checked as `UNSEEN`.
 */
import {
  abridged,
  byRecord,
  isTextEdit,
  keysOf,
  patched,
  pathOf,
  textOf,
  UNSEEN,
  type Event,
  type Fact,
  type JsonObject,
  type RecordOps,
  type Seen,
} from '#engine';
import type { LoadedStream, Log } from '#log';
import { filterOf } from '../access/live.js';
import { Past } from '../access/past.js';
import type { Published, QueuedCommand } from './queued-command.js';
import { RecentWrites, type RecentWrite } from './recent-writes.js';

/** As many as a client has in flight. */
const MOST_OWN = 50_000;

/** A device's earlier commands on one stream. What they wrote is no conflict. */
interface OwnCommands {
  /** Those that came on this connection, each with the stream's last `seq` when it was decided. */
  readonly ids: Map<string, number>;
  /** The events of the others, from `follows`. */
  seqs: ReadonlySet<number>;
}

const byConnection = new WeakMap<object, Map<string, OwnCommands>>();

function ownCommandsOf(queued: QueuedCommand): OwnCommands {
  const [connection, { stream }] = [queued.origin ?? queued, queued.checked];
  if (!byConnection.has(connection)) byConnection.set(connection, new Map());
  const streams = byConnection.get(connection)!;
  if (!streams.has(stream)) streams.set(stream, { ids: new Map(), seqs: new Set() });
  return streams.get(stream)!;
}

/** Call it for each command that has `seenAt`, with the stream's last `seq`. */
export function noteOwnCommand(queued: QueuedCommand, head: number): void {
  const { id, seenAt, follows } = queued.checked.command;
  const own = ownCommandsOf(queued);
  if (follows) own.seqs = new Set(follows);
  for (const [earlier, seq] of own.ids) {
    if (seq >= seenAt! && own.ids.size < MOST_OWN) break;
    own.ids.delete(earlier);
  }
  own.ids.set(id, head);
}

/** The first write by someone else to each field of a record. Its inverse has the value that the device could know. */
function firstByOthers(writes: RecentWrites, queued: QueuedCommand, path: string): RecentWrite[] {
  const { ids, seqs } = ownCommandsOf(queued);
  const first = new Map<string | undefined, RecentWrite>();
  for (const write of writes.of(path, queued.checked.command.seenAt!)) {
    if (ids.has(write.command) || seqs.has(write.seq) || first.has(write.field)) continue;
    first.set(write.field, write);
    if (write.field === undefined) break;
  }
  return [...first.values()];
}

const anyExists = ({ model }: LoadedStream, records: readonly RecordOps[]) =>
  records.some(({ collection, id }) => model.get(collection, id));

/**
 * The records that a command's events write and its `seen` leaves out, unless it is known that nobody else has changed
 * any of them. `batch` holds the commands before it whose events are not in the log yet.
 */
export function recordsToLookUp(
  loaded: LoadedStream,
  queued: QueuedCommand,
  facts: readonly Fact[],
  batch: { readonly from: { seq: number }; readonly steps: readonly { made: readonly Published[] }[] },
): RecordOps[] | undefined {
  const { seen, seenAt } = queued.checked.command;
  if (seenAt === undefined || typeof seen !== 'object') return undefined;
  if (seenAt === loaded.model.seq || queued.lookedUp?.at === loaded.hash) return undefined;
  const actions = facts.filter(({ target, targets }) => !target && !targets);
  const records = byRecord(actions.flatMap(({ writes }) => writes)).filter(
    ({ collection, id }) => id && !seen[pathOf(collection, id)],
  );
  if (!records.length) return undefined;

  const writes = RecentWrites.cached(loaded, seenAt);
  if (writes && writes.knownAfter > seenAt) return anyExists(loaded, records) ? records : undefined;
  if (!writes || writes.last < batch.from.seq) return records;
  const paths = new Set(records.map(({ collection, id }) => pathOf(collection, id)));
  const { ids } = ownCommandsOf(queued);
  const isInTheWay = ({ event }: Published) =>
    !ids.has(event.command) &&
    event.writes.some(({ path }) => paths.has(pathOf(...(keysOf(path) as [string, string]))));
  const isChanged =
    [...paths].some((path) => firstByOthers(writes, queued, path).length) ||
    batch.steps.some(({ made }) => made.some(isInTheWay));
  return isChanged ? records : undefined;
}

/** What to add to a command's `seen` for these records, or `UNSEEN` to put in its place. */
export async function lookUpRecords(
  log: Log,
  loaded: LoadedStream,
  queued: QueuedCommand,
  all: readonly RecordOps[],
): Promise<Seen | typeof UNSEEN> {
  const { model, stream } = loaded;
  const { kind, command, request } = queued.checked;
  const filter = filterOf(loaded, queued.sender);
  const records = all.filter(({ collection, id }) => !filter?.hides(collection, id));
  const writes = await RecentWrites.read(log, loaded, command.seenAt!);
  if (writes.knownAfter > command.seenAt!) return anyExists(loaded, records) ? UNSEEN : {};

  const paths = new Set(records.map(({ collection, id }) => pathOf(collection, id)));
  const seqs = new Set(
    [...paths].flatMap((path) => firstByOthers(writes, queued, path).map(({ seq }) => seq)),
  );
  const events: Event[] = [];
  for await (const event of log.reader.eventsAt(stream, [...seqs])) {
    // Its inverse must hold the old values, in the kind's shape. That of a permanent change doesn't.
    if (event.exact === false || (event.kindVersion ?? 1) < kind.version) return UNSEEN;
    events.push(event);
  }
  if (filter) {
    // The action is run again on the old values, so they must be ones that its sender could read.
    await new Past(log, stream, filter).audiences(events.filter((event) => !filter.hiddenIn(event)));
    const isReadable = (event: Event) =>
      filter.hiddenIn(event)?.every(({ collection, id }) => !paths.has(pathOf(collection, id)));
    if (!events.every(isReadable)) return UNSEEN;
  }

  const earlier = new Map<string, JsonObject | undefined>();
  for (const inverse of events.reverse().flatMap((event) => byRecord(event.inverse))) {
    const path = pathOf(inverse.collection, inverse.id);
    const record = earlier.has(path) ? earlier.get(path) : model.get(inverse.collection, inverse.id);
    if (paths.has(path)) earlier.set(path, takenBack(record, inverse));
  }
  const versions = records.flatMap(({ collection, id }) => {
    const path = pathOf(collection, id);
    const record = earlier.get(path);
    // A device that holds every record doesn't see a new one as absent either, unless the command names it.
    const isSeen = earlier.has(path) && (record ?? request.includes(JSON.stringify(id)));
    return isSeen ? [[path, [(abridged(record) ?? null) as JsonObject | null]] as const] : [];
  });
  return Object.fromEntries(versions);
}

/** A command's `seen` with what has been looked up, unless the stream has moved on since. */
export function completed(
  seen: Seen,
  { lookedUp }: QueuedCommand,
  { hash }: LoadedStream,
): Seen | typeof UNSEEN {
  if (lookedUp?.at !== hash) return seen;
  return lookedUp.seen === UNSEEN ? UNSEEN : { ...seen, ...lookedUp.seen };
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
