/** Pausing a workspace, and resuming it: after a pause, after a host restart, or on another machine. */
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { refuse } from 'turnback/engine';
import { FilesError, planSwitch, readFolder, walkTree, type BlobStore } from 'turnback/files';
import {
  describeResume,
  isRunning,
  listOf,
  MAIN,
  type BackgroundArgs,
  type Card,
  type ResumeReport,
} from '../../kind/index.js';
import type { Handler } from '../commands/handler.js';
import { conflictOf } from '../commands/write.js';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import { checkpointOf } from '../recording/checkpoint.js';
import type { RecordingParts } from '../recording/recorder.js';
import { newId, NO_RUN, now } from '../storage/common.js';
import type { BackgroundCommands, RestartResult } from './background.js';

export type BackgroundParts = RecordingParts & { background: BackgroundCommands };

const NAMED = 50;
const NOTHING_LOST = { unsaved: 0, unsavedFolders: 0, unsavedPaths: [], agents: 0, branches: 0 };

/** By folder, the tree that it had at the last pause. */
const pausesOf = ({ storage }: RecordingParts) => storage.stateFile.table<string>('pauses');

/** Whether a folder is gone, or empty although this tree of it is not. */
function isLost({ folder, storage: { store } }: TrackedFolder, tree: string | undefined): boolean {
  if (!tree || !store.has(tree)) return false;
  if (!existsSync(folder.root)) return true;
  return readdirSync(folder.root).length === 0 && readFolder(store, tree).size > 0;
}

/** Writes a tree into a folder that has nothing in it, and leaves the checkout to be settled. */
export async function fill({ folder }: TrackedFolder, tree: string): Promise<void> {
  mkdirSync(folder.root, { recursive: true });
  const plan = await planSwitch(folder, null, tree);
  const result = plan.conflicts.length ? undefined : await folder.checkout(plan);
  if (!result?.ok) throw new FilesError('unreadable', result?.detail ?? conflictOf(plan.conflicts).detail);
}

/** What a tree leaves out, of which `folders` are folders. */
export function unsavedIn(store: BlobStore, tree: string | undefined, folders = 0) {
  const paths: string[] = [];
  for (const [path, { type }] of walkTree(store, tree ?? null)) if (type === 'uncaptured') paths.push(path);
  const unsavedFolders = Math.min(folders, paths.length);
  return { unsaved: paths.length - unsavedFolders, unsavedFolders, unsavedPaths: paths.slice(0, NAMED) };
}

/** The card with a resume report. Agents get the same as a notice, unless the workspace simply continued. */
export function resumeCard(
  parts: BackgroundParts,
  facts: RestartResult & Partial<ResumeReport> & Pick<ResumeReport, 'how'>,
): Card<'resume'> {
  const { storage, notices } = parts;
  const report = { ...NOTHING_LOST, ...facts };
  const label = describeResume(report);
  const card = { ...report, ...NO_RUN, id: newId('resume'), at: now(), folder: MAIN, label };
  const quoted = (names: string[]) => names.map((name) => JSON.stringify(name));
  const list = (heading: string, names: string[]) =>
    names.length ? ` ${heading}: ${listOf(quoted(names), NAMED)}.` : '';
  const details =
    list('Stopped on resume, and no longer running', report.stopped) +
    list('Restarted', report.restarted) +
    list('Dropped variables', report.secrets) +
    list('Not saved', report.how === 'kept' ? [] : report.unsavedPaths);
  const conversations = [...storage.reportedAll('conversations').keys()];
  const notice = `The workspace came back. ${label}${label.endsWith('.') ? '' : '.'}${details}`;
  if (report.how !== 'thawed') notices.addForAll(conversations, card.id, notice);
  return { ...card, kind: 'resume' };
}

/**
 * Restarts what the host was running, as far as it can. Files are written only if the folder has been lost and
 * `restore` is set, so edits made in the meantime stay. Needs the lock.
 */
async function resumeWork(
  parts: BackgroundParts,
  { tree = parts.folders.main.tree, agents = 0, restore = false },
): Promise<Card<'resume'>> {
  const { storage, folders, recorder, background } = parts;
  const { main } = folders;
  const lost = isLost(main, tree);
  const { unsavedFolders } = storage.reported('folders', MAIN) ?? {};
  if (lost && restore && tree) await fill(main, tree).then(() => main.folder.settle());
  await recorder.tryToObserve(main);
  const outcome = await background.restartApps();
  const unsaved = unsavedIn(
    storage.store,
    lost ? tree : main.tree,
    lost ? unsavedFolders : main.unsavedFolders(main.tree),
  );
  const how = lost ? (restore ? 'restored' : 'lost') : 'kept';
  return resumeCard(parts, { ...outcome, ...unsaved, agents, how });
}

/** Resumes after a restart that stopped this many `agents`, unless the workspace is paused. Needs the lock. */
export async function afterRestart(parts: BackgroundParts, agents: number): Promise<void> {
  const { storage, background } = parts;
  background.reportMachine();
  if (!background.paused && (agents || background.running.length))
    storage.addCard(await resumeWork(parts, { agents }));
}

export const pause: Handler<object, BackgroundParts> = async (parts, _args, command) => {
  const { storage, folders, recorder, background } = parts;
  const { main } = folders;
  if (background.paused || command.dryRun) return {};
  return storage.withLock(async () => {
    background.setPaused(true);
    const capture = await recorder.tryToObserve(main);
    pausesOf(parts).delete(MAIN);
    if (!capture) return {};
    pausesOf(parts).set(MAIN, capture.tree);
    return { card: checkpointOf(main, capture, { label: 'Paused the workspace' }) };
  });
};

export const resume: Handler<object, BackgroundParts> = async (parts, _args, command) => {
  const { storage, folders, background } = parts;
  const { main } = folders;
  if (!background.paused || command.dryRun) return {};
  return storage.withLock(async () => {
    const saved = pausesOf(parts).get(MAIN) ?? main.tree;
    // Processes can't continue in a folder that has been lost.
    const whole = await background.endBroken(isLost(main, saved));
    const card = whole
      ? resumeCard(parts, { how: 'thawed', restarted: [], stopped: [], secrets: [] })
      : await resumeWork(parts, { tree: saved, restore: true });
    background.setPaused(false);
    return { card };
  });
};

export const stopBackground: Handler<BackgroundArgs, BackgroundParts> = async (parts, { id }, command) => {
  const { storage, background } = parts;
  const record = storage.reported('background', id);
  if (!record) return refuse('not_found', `There is no background command “${id}”`);
  if (isRunning(record) && !command.dryRun) await background.stop(id);
  return {};
};
