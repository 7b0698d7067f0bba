/** Moves a workspace to this machine, from what the server holds of it. */
import type { State } from 'turnback/engine';
import { download, isContent, patchTree, type PathState } from 'turnback/files';
import { Failure } from 'turnback/local/failure';
import { PAGE } from 'turnback/protocol/limits';
import { poll } from 'turnback/protocol/retry';
import { CHANGE_KINDS, effectOf, MAIN, type Card, type Report, type Workspace } from '../kind/index.js';
import { fill, resumeCard, unsavedIn, type BackgroundParts } from './background/resume.js';
import { newId } from './storage/common.js';
import type { ServerApi } from './storage/server-api.js';
import type { WorkspaceStorage } from './storage/storage.js';

/** How long the old host has to upload the files as they are now. */
const UPLOAD_MS = 5 * 60_000;

/**
 * Fills the folder and makes this machine the workspace's host. Resolves to the card with the resume report. The
 * caller settles the checkout, or rolls it back.
 */
export async function clone(parts: BackgroundParts): Promise<Card<'resume'>> {
  const { storage, folders, conversations, background } = parts;
  const { api, store } = storage;
  const { main } = folders;
  const { stream } = storage.config;
  const owner = (await api.state()).host.current?.user;
  if (owner !== (await api.me()).user)
    throw new Failure(`Only ${owner ?? 'its owner'} can clone ${stream}.`, { code: 'forbidden' });
  const { state, tree: current } = await newestState(api);
  const { tree: uploaded, unsavedFolders } = state.folders[MAIN] ?? {};
  const saved = current ?? uploaded;
  if (!saved)
    throw new Failure(`The server has no files of ${stream} yet, and its host is away.`, {
      code: 'not_found',
    });

  const remote = await api.blobs();
  await download(store, remote, { trees: [saved] }, { contents: false });
  const tree = current ? saved : patchTree(store, saved, await recordedStates(storage));
  await download(store, remote, { trees: [tree] });
  await fill(main, tree);
  storage.resync.notePredecessor(state.host.current!.device);
  await storage.resync.sendAttach();

  main.report({ tree: saved, unsavedFolders });
  for (const [id, record] of Object.entries(state.conversations))
    conversations.set(id, { ...record, folder: MAIN, run: null });
  for (const collection of ['folders', 'leases', 'agents', 'permissions', 'branches'] as const) {
    for (const [id, record] of Object.entries(state[collection])) {
      if (collection === 'folders' && id === MAIN) continue;
      // A deletion is reported only for a record that the host has, so add it first.
      for (const each of [record, null]) storage.report({ collection, id, record: each } as Report);
    }
  }
  for (const [id, record] of Object.entries(state.background))
    storage.report({ collection: 'background', id, record });
  for (const id of Object.keys(state.agents)) conversations.reportStatus({ id }, 'ended');
  // No app is started: a command that comes from the log is never run.
  const outcome = await background.restartApps();
  const card = resumeCard(parts, {
    ...outcome,
    ...unsavedIn(store, tree, unsavedFolders),
    how: 'restored',
    agents: Object.keys(state.agents).length,
    branches: Object.values(state.branches).filter(({ status }) => status === 'open').length,
  });
  storage.addCard(card);
  return card;
}

/** The state and, if the old host is online to upload it, the tree of the folder as it is now. */
async function newestState(api: ServerApi): Promise<{ state: State<Workspace>; tree?: string }> {
  const result = await api
    .command({ id: newId('checkpoint'), type: 'checkpoint.create' })
    .catch(() => undefined);
  const card = result?.events[0] && effectOf(result.events[0]).card;
  const wanted = card?.kind === 'checkpoint' ? card.tree : undefined;
  const uploaded = async (tree: string) => {
    if ((await (await api.blobs()).missing([tree])).length) return undefined;
    const state = await api.state();
    const isLate = Date.now() > Date.parse(card!.at) + 10_000;
    return state.folders[MAIN]?.tree === tree || isLate ? { state, tree } : undefined;
  };
  return (wanted && (await poll(() => uploaded(wanted), UPLOAD_MS, 100))) || { state: await api.state() };
}

/** How the latest cards left each path. They can be newer than the last whole tree, as in the middle of a run. */
async function recordedStates({ api, changeLists }: WorkspaceStorage): Promise<Map<string, PathState>> {
  const states = new Map<string, PathState>();
  for (const card of (await api.page({ folder: MAIN, kinds: CHANGE_KINDS, limit: PAGE.most })).cards)
    for (const { path, after } of await changeLists.filesOf(card)) states.set(path, after);
  const hashes = [...states.values()].filter(isContent).map(({ hash }) => hash);
  const missing = new Set(hashes.length ? await (await api.blobs()).missing(hashes.slice(0, PAGE.most)) : []);
  for (const [path, state] of states) if (isContent(state) && missing.has(state.hash)) states.delete(path);
  return states;
}
