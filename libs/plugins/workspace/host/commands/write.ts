/** The steps by which every undo, redo and restore is written: preview, recheck, journaled checkout, result. */
import { createHmac, randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { refuse, type Refusal } from 'turnback/engine';
import { ancestors, type Conflict, type LeftOut, type Plan, type Write } from 'turnback/files';
import {
  describeLost,
  INLINE_FILES,
  listOf,
  type Card,
  type HostCommand,
  type RemoteResult,
  type ReversalKind,
  type WriteArgs,
} from '../../kind/index.js';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import { listedDirectories } from '../recording/directories.js';
import type { RecordingParts } from '../recording/recorder.js';
import { now } from '../storage/common.js';
import { hooksLost } from './hooks-lost.js';

type ReversalCard = Card<ReversalKind>;

/** A card without what the plan supplies. */
export type Draft = Omit<ReversalCard, 'id' | 'at' | 'folder' | 'files' | 'uncaptured' | 'plan'>;

/** The outbox item that the write will send. The checkout's journal stores it, so it survives a crash. */
interface Intent {
  errand: HostCommand;
  findings: RemoteResult & { card: ReversalCard };
}

const BECAUSE: Record<Conflict['reason'], string> = {
  changed: 'changed since, in the same place',
  uncaptured: 'uncaptured now, so writing would lose it',
  blocked: 'something else is in the way',
  missing: 'its saved content is missing',
  unsafe: 'outside the folder',
  in_use: 'a program has this database open; close it first',
  journal: 'this database would no longer match its journal; restore a checkpoint, which takes both',
};

export function conflictOf(conflicts: readonly Conflict[]): Refusal {
  const named = conflicts.map(({ path, reason }) => `${path} (${BECAUSE[reason]})`);
  return refuse('conflict', `Nothing was changed, because of a conflict in ${listOf(named, 50)}`);
}

/** Previews a plan, or writes it and queues the result. Needs the lock. */
export async function write(
  parts: RecordingParts,
  tracked: TrackedFolder,
  plan: Plan,
  draft: Draft,
  { command, args, revert }: { command: HostCommand; args: WriteArgs; revert?: number },
): Promise<RemoteResult | Refusal | undefined> {
  const { storage } = parts;
  if (plan.conflicts.length) return conflictOf(plan.conflicts);
  const lost = plan.uncaptured.flatMap(({ path, lost }) => (lost ? path : []));
  const card = {
    ...draft,
    label: lost.length ? `${draft.label}. ${describeLost(lost)}` : draft.label,
    ...storage.changeLists.list(plan.writes, plan.merged),
    id: command.id,
    by: command.actor,
    at: now(),
    folder: tracked.id,
    directories: directoriesOf(tracked, plan),
    uncaptured: plan.uncaptured.toSorted((a, b) => rank(a) - rank(b)).slice(0, INLINE_FILES),
    warning: [draft.warning, hooksLost(storage.store, plan.writes)].filter(Boolean).join(' ') || undefined,
    plan: digestOf(tracked, plan.writes),
  } as ReversalCard;
  if (command.dryRun) return { card, revert };
  if (args.plan !== undefined && args.plan !== card.plan) {
    const paths = plan.writes.map(({ path }) => path);
    const why = `files changed since the preview, among ${listOf(paths, 50)}`;
    return refuse('conflict', `Nothing was changed, because ${why}`);
  }

  const intent: Intent = { errand: command, findings: { card, revert } };
  tracked.keepIgnored = true;
  const done = await tracked.folder.checkout(plan, intent);
  if (done.ok) return recordResult(parts, tracked, intent, done.writes);
  if (done.code === 'conflict') return conflictOf(done.conflicts);
  return refuse(done.code === 'full' ? 'too_large' : 'conflict', `Nothing was changed. ${done.detail}`);
}

/** Finishes a write that a crash interrupted, if any. Needs the lock, and must come before any other write. */
export async function recover(parts: RecordingParts, tracked: TrackedFolder): Promise<void> {
  const { storage } = parts;
  const recovered = await tracked.folder.recover();
  if (!recovered) return;
  // Filling an empty folder has no intent, since no command waits for its result.
  if (!recovered.intent) return tracked.folder.settle();
  const { writes, kept } = recovered;
  const intent = recovered.intent as Intent;
  if (answered(tracked).get(tracked.id) === intent.errand.ticket) return tracked.folder.settle();
  if (kept.length) {
    const { card } = intent.findings;
    const skipped = `these were edited meanwhile and left alone: ${listOf(kept, 50)}`;
    storage.warn(`“${card.label}” was interrupted, and ${skipped}`, tracked.id);
    intent.findings.card = { ...card, more: undefined, ...storage.changeLists.list(writes) };
  }
  return recordResult(parts, tracked, intent, writes);
}

async function recordResult(
  { storage, notices, recorder }: RecordingParts,
  tracked: TrackedFolder,
  intent: Intent,
  writes: Write[],
): Promise<undefined> {
  const { card } = intent.findings;
  tracked.note(writes);
  await storage.changeLists.keep(card, writes);
  const paths = writes.map(({ path }) => path);
  for (const conversation of card.told) notices.addReversal(conversation, card, paths);
  storage.outbox.add(intent);
  if (card.warning) storage.warn(card.warning, tracked.id);
  answered(tracked).set(tracked.id, intent.errand.ticket);
  storage.commit();
  tracked.folder.settle();
  // The answer need not wait for the folder's new tree.
  void storage.withLock(() => recorder.tools.observeAndUpload(tracked));
  return undefined;
}

/** By folder, the ticket of the last write whose result is in the state file. */
const answered = ({ storage }: TrackedFolder) => storage.stateFile.table<string>('answered');

/** Lost and moved files come first, and ignored ones last. */
const rank = ({ reason, lost, movedTo }: LeftOut) => (lost || movedTo ? 0 : reason === 'ignored' ? 2 : 1);

function directoriesOf({ folder }: TrackedFolder, plan: Plan): Card['directories'] {
  const parents = plan.writes.flatMap(({ path, after }) => (after ? ancestors(path) : []));
  const needed = new Set([...plan.makeFolders, ...parents]);
  const exists = (path: string) => existsSync(join(folder.root, path));
  const made = listedDirectories(
    [...needed].filter((path) => !exists(path)),
    plan.writes,
  );
  const removed = listedDirectories(plan.removeFolders.filter(exists), plan.writes);
  return made.length || removed.length ? { made, removed } : undefined;
}

/** Keyed, because a plain hash would let the server guess at a secret file's bytes. */
function digestOf({ storage }: TrackedFolder, writes: readonly Write[]): string {
  const keys = storage.stateFile.table<string>('keys');
  if (!keys.has('plan')) keys.set('plan', randomBytes(18).toString('hex'));
  return createHmac('sha256', keys.get('plan')!).update(JSON.stringify(writes)).digest('hex').slice(0, 32);
}
