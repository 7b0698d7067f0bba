import { noneFetched, recallEntries, refuse, toRecall, type Fact } from '#engine';
import { LargeState } from '#engine/large/index';
import { asEntry, sizeOf, type LoadedStream, type Log } from '#log';
import { isLong } from '#log/loaded-stream';
import { sizeInSteps } from '#log/size';
import { inSlices } from '#log/slices';
import { lackingBlobs } from '../access/blob-access.js';
import { filterOf } from '../access/live.js';
import { Past } from '../access/past.js';
import type { SizeLimits } from '../limits/sizes.js';
import type { MissingData } from './commit-batch.js';
import { withOwnVersions } from './own-versions.js';
import { PackedEvents } from './packed-events.js';
import type { QueuedCommand } from './queued-command.js';
import { RecentWrites } from './recent-writes.js';
import { lookUpRecords } from './unseen-records.js';

const TOO_MANY_RECORDS = refuse(
  'too_large',
  'Those events changed too many records to check your access to them at once',
);

/**
 * Reads what a command needs before it can be decided, such as old events or blob references, and keeps that with
 * the command. If it needs the stream to be migrated first, this calls `migrate`.
 */
export async function fetchMissing(
  { log, limits }: { readonly log: Log; readonly limits: SizeLimits },
  loaded: LoadedStream,
  queued: QueuedCommand,
  needed: MissingData,
  migrate: () => void,
): Promise<void> {
  const { model, stream } = loaded;
  const { reader } = log;
  const filter = filterOf(loaded, queued.sender);
  const past = filter && new Past(log, stream, filter);
  if ('indexWork' in needed) {
    (queued.indexWork ??= []).push(needed.indexWork);
    return inSlices(needed.indexWork.steps);
  }
  if ('unprepared' in needed) {
    queued.knownAnswer = await queued.prepare!(loaded);
    queued.preparedAt = loaded.hash;
    return;
  }
  if ('unseen' in needed) {
    queued.lookedUp = { at: loaded.hash, seen: await lookUpRecords(log, loaded, queued, needed.unseen) };
    return;
  }
  if ('ownVersions' in needed) {
    const writes = await RecentWrites.read(log, loaded, queued.checked.command.seenAt!);
    queued.withOwnVersions = withOwnVersions(loaded, queued, writes);
    return;
  }
  if ('pastText' in needed) {
    const { collection, id, seq, until, key } = needed.pastText;
    const couldRead = (at: number) => past!.couldRead(collection, id, at);
    const verdict = (await couldRead(seq)) || (until > seq && (await couldRead(until)));
    (queued.couldRead ??= new Map()).set(key, verdict);
    return;
  }
  if ('blobs' in needed) {
    const lacking = new Set(await lackingBlobs(log, stream, filter, needed.blobs));
    queued.hasBlob ??= new Map();
    for (const hash of needed.blobs) queued.hasBlob.set(hash, !lacking.has(hash));
    return;
  }
  if ('resent' in needed) {
    queued.earlierVisible = await past!.events(needed.resent.map(({ event }) => event));
    return;
  }
  const { missing } = needed;
  if ('migration' in missing) return migrate();
  const fetched = (queued.fetched ??= {
    ...noneFetched(),
    events: new PackedEvents(),
    bytes: 0,
    audiences: new Set(),
  });
  if ('audiences' in missing) {
    const asked = fetched.audiences.size;
    for (const { seq } of missing.audiences) fetched.audiences.add(seq);
    // The tracker could not hold them all at once.
    if (fetched.audiences.size === asked) queued.knownAnswer = TOO_MANY_RECORDS;
    else await past!.audiences(missing.audiences);
    return;
  }
  if ('records' in missing) {
    fetched.records.set(missing.at, await log.recordsAt(stream, missing.at, missing.records));
    return;
  }
  if ('entry' in missing) {
    const latest = await reader.latestOf(stream, missing.entry, model.seq);
    fetched.entries.set(missing.entry, latest ?? null);
    return;
  }
  const recalled = new Map<number, Fact>();
  const [seqs, events] =
    'recall' in missing
      ? [toRecall(missing.recall, missing.steps), recalled]
      : [missing.seqs, fetched.events];
  for await (const event of reader.eventsAt(stream, seqs)) {
    // The first is always read, so that no stored entry is too large to undo.
    queued.knownAnswer = limits.tooMuch(queued.sender, fetched.bytes);
    if (queued.knownAnswer) return;
    const kept = 'recall' in missing ? asEntry(event) : event;
    events.set(event.seq, kept);
    if (isLong(kept)) loaded.large ??= new LargeState(model);
    fetched.bytes += isLong(kept) ? await inSlices(sizeInSteps(kept)) : sizeOf(kept);
    queued.sender.onProgress?.({ stage: 'Reading events', done: events.size, total: seqs.length });
  }
  if (!seqs.every((seq) => events.has(seq)))
    throw new Error(`The log of ${stream} lacks an event that it once held`);
  if ('recall' in missing) recallEntries(model, recalled);
}
