import type { Role } from 'turnback/engine';
import { newId } from '../storage/common.js';
import type { WorkspaceStorage } from '../storage/storage.js';

/** Makes a user an editor of the workspace, unless they are one. Unsharing puts back the role that this replaced. */
export async function share(
  { api, stateFile }: WorkspaceStorage,
  user: string,
  shared: boolean,
): Promise<void> {
  const replaced = stateFile.table<{ role: Role | null }>('replaced-roles');
  const setRole = (role: Role | null) =>
    api.command({ id: newId('share'), type: 'member.set', args: { user, role } });
  const role = (await api.state()).members[user]?.role ?? null;
  const earlier = replaced.get(user);
  if (shared && role !== 'editor' && role !== 'owner') {
    await setRole('editor');
    replaced.set(user, { role });
  } else if (!shared && earlier) {
    if (role === 'editor') await setRole(earlier.role);
    replaced.delete(user);
  }
  stateFile.save();
}
