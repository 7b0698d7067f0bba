/** Which tracked folder a hook's event belongs to. */
import { hash } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, sep } from 'node:path';
import { realPath } from 'turnback/files';
import { AGENT_WORKTREES } from './folders/tracked-folder.js';
import type { Host, Located } from './host.js';
import { liesIn, resolved } from './storage/config.js';

const WORKTREE = 'worktree-';

/** The id of the git worktree at a path, if there is one. A new one at the same path has another id. */
function worktreeId(root: string): string | undefined {
  const link = statSync(join(root, '.git'), { throwIfNoEntry: false });
  if (!link?.isFile()) return undefined;
  return WORKTREE + hash('sha256', `${basename(root)}/${link.ino}/${link.mtimeMs}`).slice(0, 12);
}

/** Stops recording the worktrees that their agents have removed. */
export async function dropRemovedWorktrees(host: Host): Promise<void> {
  for (const { workspace, tracked } of host.folders) {
    const { id, folder, lease } = tracked;
    if (!id.startsWith(WORKTREE) || (existsSync(folder.root) && (worktreeId(folder.root) ?? id) === id))
      continue;
    await workspace.storage.withLock(async () => {
      if (tracked.closed) return;
      if (lease.holder) lease.release(lease.holder.run);
      await workspace.folders.remove(tracked);
    });
  }
}

/** Starts recording the agent's worktree that holds a path, if there is one. */
async function trackWorktree(host: Host, path: string): Promise<void> {
  const real = resolved(path);
  const around = host.folders.find(({ tracked }) => liesIn(real, tracked.folder.root));
  if (!around) return;
  const { storage, folders, recorder } = around.workspace;
  const { root: outer } = around.tracked.folder;
  const [agent, worktrees, name] = relative(outer, real).split(sep);
  if (!name || !AGENT_WORKTREES.includes(`${agent}/${worktrees}`)) return;
  const root = join(outer, agent!, worktrees!, name);
  const id = worktreeId(root);
  if (id) await storage.withLock(async () => folders.has(id) || recorder.tryToObserve(folders.add(id, root)));
}

/** The folder that a conversation works in. An agent's shell may leave it and still change it, so its last one counts. */
export async function folderOfAgent(
  host: Host,
  conversation: string,
  cwd: string,
): Promise<Located | undefined> {
  const last = ({ workspace, tracked }: Located) =>
    workspace.conversations.get(conversation)?.folder === tracked.id;
  await trackWorktree(host, cwd);
  return host.folderAt(cwd) ?? host.folders.find(last);
}

/** Where an edit of a file can land. A tool may write through a link (part 0), or put a file in its place (part 1). */
export async function placesOf(
  host: Host,
  file: string,
): Promise<(Located & { path: string; part: number })[]> {
  await trackWorktree(host, realPath(dirname(file)));
  const ends = new Set([realPath(file), join(realPath(dirname(file)), basename(file))]);
  return [...ends].flatMap((end, part) => {
    const pathIn = ({ tracked }: Located) => relative(tracked.folder.root, end).replaceAll(sep, '/');
    const found = host.folders.find((each) => each.tracked.folder.allows(pathIn(each)));
    return found ? { ...found, path: pathIn(found), part } : [];
  });
}
