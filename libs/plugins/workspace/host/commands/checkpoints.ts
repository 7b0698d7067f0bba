/** Creating and deleting checkpoints, pruning, and garbage collection. */
import { isRefusal, refuse } from 'turnback/engine';
import type { Roots } from 'turnback/files';
import { utcOf } from 'turnback/protocol/time';
import {
  blobsOf,
  MAIN,
  type Card,
  type CheckpointArgs,
  type CheckpointDeleteArgs,
  type HostCommand,
  type PruneArgs,
} from '../../kind/index.js';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import { checkpointOf } from '../recording/checkpoint.js';
import { hashesIn } from '../storage/change-lists.js';
import { cardIn } from '../storage/outbox-item.js';
import { exclusively, folderOf, type CommandParts, type Handler, type Outcome } from './handler.js';

export const createCheckpoint: Handler<CheckpointArgs> = async (parts, { name, folder = MAIN }) => {
  const tracked = folderOf(parts, folder);
  return isRefusal(tracked) ? tracked : beginCheckpoint(parts, tracked, name)();
};

/** Starts the walk, which needs no server. The function that it returns makes the checkpoint. */
export function beginCheckpoint({ storage, recorder }: CommandParts, tracked: TrackedFolder, name = '') {
  const { isWatched } = tracked.folder;
  // What the watcher has seen is recorded first, so that it goes to the server during the walk.
  for (const options of isWatched ? [{ trustWatcher: true }, { full: true }] : [])
    void storage.withLock(() => recorder.tryToObserve(tracked, options));
  const label = name ? `Checkpoint “${name}”` : 'Checkpoint';
  // It captures again, since the checkpoint must hold every change whose card comes before its own.
  return (): Promise<Outcome> =>
    storage.withLock(async () => {
      const capture = await recorder.observe(tracked, { full: !isWatched });
      return { card: checkpointOf(tracked, capture, { label, name }) };
    });
}

export const deleteCheckpoint: Handler<CheckpointDeleteArgs> = async (parts, args, command) => {
  const { storage, folders } = parts;
  const card = await storage.api.card(args.id);
  if (card?.kind !== 'checkpoint') return refuse('not_found', `There is no checkpoint “${args.id}”`);
  const result = { label: `Deleted the checkpoint “${card.name || card.label}”`, forget: { ids: [card.id] } };
  const tracked = folders.get(card.folder) ?? folders.main;
  return forget(parts, command, await exclusively(parts, tracked, args, command, async () => result));
};

export const prune: Handler<PruneArgs> = async (parts, args, command) => {
  const { folders } = parts;
  const before = utcOf(args.before)!;
  const result = { label: `Pruned the history before ${before}`, forget: { before } };
  return forget(parts, command, await exclusively(parts, folders.main, args, command, async () => result));
};

/** Deletes blobs only after the log records that their cards are gone. A restart in between finishes the job. */
async function forget(parts: CommandParts, command: HostCommand, result: Outcome): Promise<Outcome> {
  const { storage } = parts;
  if (command.dryRun || !result || isRefusal(result)) return result;
  storage.outbox.add({ errand: command, findings: result });
  pendingTasks(parts).set('sweep', true);
  storage.commit();
  await sweepIfDue(parts);
  return undefined;
}

const pendingTasks = ({ storage }: CommandParts) => storage.stateFile.table<true>('chores');

/** Frees, here and on the server, the bytes that no card and no folder holds any more. */
export async function sweepIfDue(parts: CommandParts): Promise<void> {
  const { storage } = parts;
  if (!pendingTasks(parts).has('sweep')) return;
  const { store, outbox, sent, api } = storage;
  await outbox.check();
  await outbox.flush();
  await sent.compact();
  const { swept } = await storage.withLock(async () => {
    // Read the outbox first, so that a card sent meanwhile is in at least one list. The sent log counts too, since
    // the server may be restored from a backup at any time.
    const own = [...outbox.items, ...(await sent.read())].flatMap((item) => cardIn(item) ?? []);
    const cards = new Map([...own, ...(await api.cards({}))].map((card) => [card.id, card]));
    const roots = await rootsOf(parts, [...cards.values()]);
    const swept = store.sweep(() => roots);
    // Recording may go on once the store has chosen what to keep.
    await store.withLock(() => {});
    return { swept };
  });
  await swept;
  // The server spares undeclared uploads, so declare them all first. That fails if the server is full.
  await storage.uploads.flush().catch(() => {});
  await api.request('POST', 'release', {});
  pendingTasks(parts).delete('sweep');
  await storage.withLock(() => storage.stateFile.rewrite());
}

async function rootsOf(parts: CommandParts, cards: readonly Card[]): Promise<Roots> {
  const { storage, folders, recorder } = parts;
  const { changeLists, uploads } = storage;
  const trees = new Set<string>();
  const blobs = new Set(recorder.tools.blobs);
  for (const tracked of folders.values()) {
    await recorder.tryToObserve(tracked);
    if (tracked.tree) {
      trees.add(tracked.tree);
      uploads.add(tracked.id, tracked.tree);
    }
    for (const blob of tracked.blobs) blobs.add(blob);
  }
  const all = [...cards, ...storage.outbox.items.flatMap((item) => cardIn(item) ?? [])];
  for (const card of all) {
    for (const hash of blobsOf(card)) (card.kind === 'checkpoint' ? trees : blobs).add(hash);
    for (const hash of hashesIn(await changeLists.changesOf(card))) blobs.add(hash);
  }
  const ids = new Set(all.map(({ id }) => id));
  for (const id of changeLists.hidden.keys()) if (!ids.has(id)) changeLists.hidden.delete(id);
  for (const tree of uploads.trees.keys()) if (!trees.has(tree)) uploads.trees.delete(tree);
  return { trees, blobs };
}
