/** Changes of membership that are easy to regret: naming a stranger, and giving up one's own access. */
import type { Role } from 'turnback/engine';
import { Confirm, me, navigate, openDialog, rest } from 'turnback/ui';
import { hrefTo } from '../list/route.js';
import { homeName, type SpaceStream } from '../space.js';

/** Whether the server knows a user of this name. */
export async function isKnown(user: string): Promise<boolean> {
  const path = `/sign-in/known?user=${encodeURIComponent(user)}`;
  return (await rest().json<{ known: boolean }>('GET', path)).known;
}

/** Throws unless someone who can sign in would still own the space. */
async function checkOtherOwner({ state }: SpaceStream): Promise<void> {
  const owners = Object.keys(state!.members).filter((user) => state!.members[user]!.role === 'owner');
  if (!owners.includes(me().user)) return;
  const others = owners.filter((user) => user !== me().user);
  if ((await Promise.all(others.map(isKnown))).includes(true)) return;
  throw new Error(
    others.length
      ? `Nobody could manage this space then: ${others.join(', ')} has never signed in. Make someone else an owner first.`
      : 'You are the only owner. Make someone else an owner first.',
  );
}

/** Asks before the user takes a lesser role, or with `null` leaves. */
export function askToStepDown(space: SpaceStream, role: Role | null): void {
  async function stepDown() {
    await checkOtherOwner(space);
    // It is never queued, since the other owners may have gone by the time that it is sent.
    await rest().command(space.name, { type: 'member.set', args: { user: me().user, role } });
    if (!role) navigate(hrefTo({ space: homeName(), view: 'all' }), { replace: true });
  }
  openDialog(
    <Confirm
      title={role ? `Become ${role === 'editor' ? 'an editor' : 'a viewer'}?` : 'Leave this space?'}
      description={
        role
          ? 'You will no longer decide who is a member, and only another owner can give that back.'
          : 'You will no longer see its sessions, and only an owner can add you again.'
      }
      action={role ? 'Change my role' : 'Leave'}
      danger
      onSubmit={stepDown}
    />,
  );
}
