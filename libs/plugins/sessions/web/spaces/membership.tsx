import type { Role } from 'turnback/engine';
import { Confirm, me, navigate, openDialog, rest } from 'turnback/ui';
import { lockOutReason } from '../../sharing.js';
import { hrefTo } from '../list/route.js';
import { homeName, type SpaceStream } from '../space.js';

/** Asks before the user takes a lesser role, or with `null` leaves. */
export function askToStepDown(space: SpaceStream, role: Role | null): void {
  async function stepDown() {
    const reason = await lockOutReason(rest(), space.state!.members, me().user);
    if (reason) throw new Error(reason);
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
