/** What a change, a run, or all from a run on did to the files, as patches. */
import { isRefusal } from 'turnback/engine';
import { isContent, mergeInto, same, type BlobStore, type Write } from 'turnback/files';
import { Failure } from 'turnback/local/failure';
import { listOf, type UndoArgs } from '../../kind/index.js';
import type { RecordingParts } from '../recording/recorder.js';
import { isPrivate } from '../storage/change-lists.js';
import { isSaved, unclaimedChanges } from './during-run.js';
import { gitPatches, type FilePatch } from './git-patch.js';
import { fetchMissing, stepsOf, withUnclaimed } from './steps.js';
import { select } from './undo.js';

/** The most bytes that the files of one diff may have, before and after. The patch is built in memory. */
const MAX_BYTES = 256 << 20;

/** `omitted` are the files that are secret, ignored or not saved. */
export async function diff(
  parts: RecordingParts,
  args: UndoArgs,
  toRead: boolean,
): Promise<{ files: FilePatch[]; omitted: string[]; undone: boolean }> {
  const { storage } = parts;
  const [selection, tracked] = await select(parts, 'diff', args);
  if (isRefusal(selection)) throw new Failure(selection.detail, { code: selection.code });
  const steps = await stepsOf(storage, selection);
  const unclaimed = args.all ? await unclaimedChanges(tracked!, selection.during ?? [], []) : [];
  const changes = withUnclaimed(steps, unclaimed).flatMap((step) => step.changes);
  await fetchMissing(storage, changes);

  const hidden = changes.filter(
    (change) => !isSaved(change) || [change.before, change.after].some(isPrivate),
  );
  const omitted = new Set(hidden.map(({ path }) => path));
  const writes = await netOf(storage.store, changes.filter(({ path }) => !omitted.has(path)) as Write[]);
  const sizeOf = ({ before, after }: Write) => (before?.size ?? 0) + (after?.size ?? 0);
  if (writes.reduce((sum, write) => sum + sizeOf(write), 0) > MAX_BYTES) {
    const largest = writes.toSorted((a, b) => sizeOf(b) - sizeOf(a)).map(({ path }) => path);
    const why = `These changes are too large for a patch, whose files may have 256 MiB: ${listOf(largest)}`;
    throw new Failure(why, { code: 'too_large' });
  }
  return {
    files: gitPatches(storage.store, writes, toRead),
    omitted: [...omitted].sort(),
    undone: selection.cards[0]?.undone ?? false,
  };
}

/**
 * One change for each path, from the steps that would undo them. An edit that someone made between two steps is on
 * both sides, and so not in the patch, unless it collides with them.
 */
async function netOf(store: BlobStore, undoing: readonly Write[]): Promise<Write[]> {
  const net = new Map<string, Write>();
  for (const step of undoing) {
    const { path } = step;
    const later = net.get(path) ?? { path, before: step.before, after: step.before };
    const isEdited = isContent(later.before) && !same(later.before, step.before);
    const merged = isEdited ? await mergeInto(store, later.before, step) : undefined;
    net.set(path, { ...later, before: merged ?? step.after });
  }
  const writes = [...net.values()].filter(({ before, after }) => !same(before, after));
  return writes.sort((a, b) => (a.path < b.path ? -1 : 1));
}
