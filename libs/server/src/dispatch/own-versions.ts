/**
 * Asks the log whether the values in a waiting command's way are its own device's.
 *
 * What the server writes for a command, such as its time, may differ from the prediction that the device's later
 * commands saw. `OwnWrites` usually knows those values, but it keeps only so many, and none across a reload.
 */
import { own } from '#engine/json';
import { abridged, keysOf, pathOf, type JsonObject, type Op, type Refusal, type Seen } from '#engine';
import type { LoadedStream } from '#log';
import type { QueuedCommand } from './queued-command.js';
import { RecentWrites, type RecentWrite } from './recent-writes.js';
import { followsOwnCommands, isByOthers, type Batch } from './unseen-records.js';

interface Waited {
  readonly seen: Seen;
  readonly seenAt: number;
}

const wrote = (writes: readonly RecentWrite[], field: string | undefined) =>
  writes.some((write) => write.field === undefined || write.field === field);

/** Whether the log may show that this refusal is mistaken, and has not been asked yet. */
export function mayBeOwnValues(
  loaded: LoadedStream,
  queued: QueuedCommand,
  { overwrites }: Refusal,
): boolean {
  const { seen, seenAt } = queued.checked.command;
  if (!overwrites?.length || seenAt === undefined || typeof seen !== 'object') return false;
  if (queued.withOwnVersions?.at === loaded.hash || !followsOwnCommands(queued)) return false;
  if (RecentWrites.isOutOfReach(loaded, seenAt)) return false;
  const [writes, isOthers] = [RecentWrites.cached(loaded), isByOthers(queued)];
  return overwrites.some(({ path }) => {
    const [collection, id, field] = keysOf(path);
    return !wrote(writes?.of(pathOf(collection!, id!)).filter(isOthers) ?? [], field);
  });
}

/** The stream's recent writes, if those that were read last tell all about the command's records. */
export function writesAtHand(
  loaded: LoadedStream,
  queued: QueuedCommand,
  batch: Batch,
): RecentWrites | undefined {
  const { seen, seenAt } = queued.checked.command as Waited;
  const writes = RecentWrites.cached(loaded);
  const isCurrent = writes && writes.after <= seenAt && writes.last >= batch.from.seq;
  const isSeen = ({ path }: Op) => seen[pathOf(...(keysOf(path) as [string, string]))];
  return isCurrent && !batch.steps.some(({ made }) => made.some(({ event }) => event.writes.some(isSeen)))
    ? writes
    : undefined;
}

/** The command's `seen`, with one more version of each record that its device has written since `seenAt`. */
export function withOwnVersions(
  { model, hash }: LoadedStream,
  queued: QueuedCommand,
  writes: RecentWrites | undefined,
): QueuedCommand['withOwnVersions'] {
  const { seen, seenAt } = queued.checked.command as Waited;
  const isOthers = isByOthers(queued);
  // A stream's first event declares its fields too.
  const isMigrated = (model.schema.declaredAt ?? 0) > Math.max(seenAt, 1);

  function ownVersion(path: string, shown: JsonObject | null | undefined): JsonObject | null | undefined {
    const since = writes?.of(path).filter(({ seq }) => seq > seenAt) ?? [];
    const [ours, theirs] = [since.filter((write) => !isOthers(write)), since.filter(isOthers)];
    // A migration may have moved their value to any field.
    if (!ours.length || (isMigrated && theirs.length)) return undefined;
    const now = model.get(...(keysOf(path) as [string, string]));
    if (!now) return theirs.length ? undefined : null;
    const [isOurs, isTheirs] = [ours, theirs].map((some) => new Set(some.map(({ field }) => field)));
    if (isTheirs!.has(undefined)) return undefined;
    const fields = Object.keys({ ...shown, ...now }).flatMap((field) => {
      const isOwn = (isOurs!.has(undefined) || isOurs!.has(field)) && !isTheirs!.has(field);
      const value = isOwn ? abridged(own(now, field)) : own(shown ?? {}, field);
      return value === undefined ? [] : [[field, value] as const];
    });
    return Object.fromEntries(fields);
  }

  const completed = Object.entries(seen).map(([path, versions]) => {
    const version = ownVersion(path, versions[0]);
    return [path, version === undefined ? versions : [...versions, version]] as const;
  });
  return { at: hash, seen: Object.fromEntries(completed) };
}
