import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isRefusal, refuse } from 'turnback/engine';
import {
  ancestors,
  download,
  FilesError,
  isWithin,
  mapPaced,
  movingBack,
  planRestore,
  TreeReader,
  type Plan,
} from 'turnback/files';
import { CHANGE_KINDS, isReversal, listOf, type RestoreArgs, type Reversal } from '../../kind/index.js';
import { gitHead } from '../folders/git-head.js';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import type { RecordingParts } from '../recording/recorder.js';
import { catchUp, exclusively, folderOf, whyBusy, type Handler } from './handler.js';
import { changesSince, othersAmong, type LaterCard } from './other-edits.js';
import { write, type Draft } from './write.js';

export const restore: Handler<RestoreArgs> = async (parts, args, command) => {
  const { storage, conversations } = parts;
  const { api, store } = storage;
  const checkpoint = await api.card(args.checkpoint);
  if (checkpoint?.kind !== 'checkpoint')
    return refuse('not_found', `There is no checkpoint “${args.checkpoint}”`);
  const { id, tree, head, folder, seq, name } = checkpoint;
  const tracked = folderOf(parts, folder);
  if (isRefusal(tracked)) return tracked;
  const busy = whyBusy(tracked, args);
  if (busy) return busy;
  const current = gitHead(tracked.folder.root);
  if (head && current && head !== current && !args.force) {
    const where = `That checkpoint was taken on the git branch ${head}, and the folder is on ${current} now`;
    return refuse('conflict', `${where}. Switch back, or force the restore with --force`);
  }

  await catchUp(parts, tracked);
  const later = await changesSince(parts, tracked, seq, CHANGE_KINDS);
  const { laterCards } = later;
  const paths = args.paths ?? [''];

  return exclusively(parts, tracked, args, command, async () => {
    const found = await planWithRepair(parts, tracked, tree, paths);
    const plan = await withUnsaved(tracked, found, tree, paths, laterCards);
    const trees = [tree, found.from].map((each) => new TreeReader(store, each));
    const unknown = args.paths?.filter((path) => !trees.some((each) => each.entryAt(path)));
    if (unknown?.length)
      return refuse('not_found', `Neither the checkpoint nor the folder has ${listOf(unknown)}`);
    const idle = !plan.writes.length && !plan.makeFolders.length && !plan.removeFolders.length;
    if (idle && !(command.dryRun && plan.uncaptured.length)) return {};

    const written = new Set(plan.writes.map(({ path }) => path));
    const hit = laterCards
      .filter((each) => each.paths.some((path) => written.has(path)))
      .map(({ card }) => card);
    const conversation = args.conversation ?? checkpoint.conversation;
    // A chosen file that needs no write is as the checkpoint has it, so no later edit is left in it.
    const holdsEdit = (path: string) =>
      written.has(path) ||
      !paths.some((each) => isWithin(path, each)) ||
      trees.some((each) => each.entryAt(path)?.type === 'uncaptured');
    const draft: Draft = {
      kind: 'restore',
      label: `You restored ${args.paths ? `${listOf(args.paths)} from ` : ''}the checkpoint “${name || checkpoint.label}”`,
      conversation,
      run: null,
      checkpoint: id,
      ...undoneAndRedone(laterCards, paths, plan),
      runs: [...new Set(hit.flatMap(({ run, undone }) => (run && !undone ? run : [])))],
      told: [...new Set(hit.flatMap((card) => (isReversal(card) ? card.told : (card.conversation ?? []))))],
      others: othersAmong(conversations, later, conversation, written, 'taken').filter(({ path }) =>
        holdsEdit(path),
      ),
    };
    return write(parts, tracked, plan, draft, { command, args });
  });
};

/** Plans a restore, and fetches from the server what this machine lacks or finds damaged. Needs the lock. */
async function planWithRepair(
  { storage, recorder }: RecordingParts,
  tracked: TrackedFolder,
  tree: string,
  paths: readonly string[],
) {
  const { api, store } = storage;
  const fetch = async (blobs: string[]) =>
    download(store, await api.blobs(), { trees: [tree], blobs }, { contents: false });
  async function attempt() {
    const found = await recorder.observe(tracked);
    const plan = await planRestore(tracked.folder, tree, paths, found);
    const lacking = await mapPaced(plan.writes, ({ after }) =>
      after && !store.find(after.hash) ? after : undefined,
    );
    if (!lacking.length) return plan;
    // What the server lacks too shows as a conflict. It is never asked for a private file.
    await fetch(lacking.flatMap((side) => (side.private ? [] : side.hash))).catch(unlessMissing);
    return planRestore(tracked.folder, tree, paths, found);
  }
  const first = await attempt().catch(unlessMissing);
  // Damage is seldom to one blob, and the next capture stores again only those that are known to be lost.
  if (!(await store.verifyAfterLoss()) && first) return first;
  await fetch([]);
  return attempt();
}

/** Adds what only the cards know of uncaptured files: those deleted inside an ignored folder, and those moved. */
function withUnsaved(
  { folder }: TrackedFolder,
  plan: Plan,
  tree: string,
  chosen: readonly string[],
  since: readonly LaterCard[],
): Promise<Plan> {
  const removals = since.flatMap(({ unsaved }) => unsaved);
  const uncaptured = new Map(plan.uncaptured.map((entry) => [entry.path, entry]));
  const saved = new TreeReader(folder.store, tree);
  for (const { path } of removals) {
    const then = saved.entryAt(path);
    if (then?.type !== 'uncaptured' || existsSync(join(folder.root, path))) continue;
    if (chosen.some((each) => isWithin(path, each)))
      uncaptured.set(path, { path, reason: then.reason, lost: true });
  }
  return movingBack(folder, { ...plan, uncaptured: [...uncaptured.values()] }, removals, { copy: true });
}

function unlessMissing(error: unknown): undefined {
  if (!(error instanceof FilesError) || error.code !== 'missing') throw error;
  return undefined;
}

/** A card whose files are all restored is again undone, or in effect, as it was at the checkpoint. */
function undoneAndRedone(
  since: readonly LaterCard[],
  chosen: readonly string[],
  plan: Plan,
): Pick<Reversal, 'undid' | 'redid'> {
  const left = new Set(plan.uncaptured.map(({ path }) => path));
  const restored = (path: string) =>
    chosen.some((each) => isWithin(path, each)) && ![path, ...ancestors(path)].some((each) => left.has(each));
  const undoneThen = new Map<string, boolean>();
  const undoneNow = new Map<string, boolean>();
  for (const { card, paths } of since.toReversed()) {
    undoneNow.set(card.id, card.undone);
    if (!paths.length || !paths.every(restored)) continue;
    if (['edit', 'command', 'apply'].includes(card.kind)) undoneThen.set(card.id, true);
    if (!isReversal(card)) continue;
    for (const [ids, undone] of [
      [card.undid, true],
      [card.redid, false],
    ] as const) {
      for (const id of ids) {
        undoneThen.set(id, !undone);
        if (!undoneNow.has(id)) undoneNow.set(id, undone);
      }
    }
  }
  const ids = (undone: boolean) =>
    [...undoneThen.keys()].filter((id) => undoneThen.get(id) === undone && undoneNow.get(id) !== undone);
  return { undid: ids(true), redid: ids(false) };
}
