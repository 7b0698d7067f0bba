/** The steps of a checkout that make its new files durable before and after they are renamed into place. */
import { fchmodSync, fchownSync, openSync, symlinkSync, unlinkSync, writeFileSync } from 'node:fs';
import { mapPaced, syncAndClose } from './disk.js';
import { ancestors, childPath, type Content, type Write } from './model.js';
import { onDisk, STAGED_PREFIX } from './names.js';
import { nearestFolder, type WritableFolder } from './obstacles.js';
import { hashOf } from './pack.js';
import { statAt } from './read.js';

const SYNCS_AT_ONCE = 64;

const stagedName = (path: string) => STAGED_PREFIX + hashOf(path).slice(0, 24);

/** Writes each new file under a temporary name, and gives those names by path. */
export async function stage(folder: WritableFolder, writes: Write[]): Promise<Map<string, string>> {
  const staged = new Map<string, string>();
  const fds: number[] = [];
  const sync = () => Promise.all(fds.splice(0).map(syncAndClose));
  try {
    await folder.each('Writing files', writes, async ({ path, after }) => {
      if (!after) return;
      const name = childPath(nearestFolder(folder.root, path), stagedName(path));
      staged.set(path, name);
      writeStaged(folder, name, path, after, fds);
      if (fds.length >= SYNCS_AT_ONCE) await sync();
    });
  } finally {
    await sync();
  }
  return staged;
}

function writeStaged(
  folder: WritableFolder,
  name: string,
  path: string,
  content: Content,
  fds: number[],
): void {
  const { root, store } = folder;
  const bytes = store.get(content.hash);
  if (content.type === 'link') return symlinkSync(bytes, onDisk(root, name));
  const fd = openSync(onDisk(root, name), 'wx', 0o600);
  fds.push(fd);
  writeFileSync(fd, bytes);
  // When running as root, as in a container, keep the file's owner.
  const owner = process.getuid?.() === 0 && (statAt(root, path) ?? statAt(root, nearestFolder(root, path)));
  if (owner && owner.uid !== 0) fchownSync(fd, owner.uid, owner.gid);
  fchmodSync(fd, content.mode & 0o777);
}

/** A file is staged in its nearest existing ancestor, so every ancestor is searched for leftovers. */
export async function clearStaged(folder: WritableFolder, writes: Write[]): Promise<void> {
  const { root } = folder;
  await mapPaced(writes, ({ path, after }) => {
    if (!after || !folder.allows(path)) return;
    for (const above of ['', ...ancestors(`${nearestFolder(root, path)}/.`)]) {
      const name = childPath(above, stagedName(path));
      if (statAt(root, name)) unlinkSync(onDisk(root, name));
    }
  });
}

/** Syncs the folder that holds each path or, if that has gone too, the nearest one left. */
export async function syncFolders(folder: WritableFolder, paths: string[]): Promise<void> {
  if (process.platform === 'win32') return;
  const parents = new Set(paths.map((path) => path.slice(0, path.lastIndexOf('/') + 1)));
  const above = [...new Set(await mapPaced(parents, (parent) => nearestFolder(folder.root, parent)))];
  while (above.length > 0) {
    const batch = above.splice(0, SYNCS_AT_ONCE);
    await Promise.all(batch.map((path) => syncAndClose(openSync(onDisk(folder.root, path), 'r'))));
  }
}
