import { LogOut, UserMinus } from 'lucide-react';
import { useCallback, useState, type ComponentProps } from 'react';
import { isId, type Role } from 'turnback/engine';
import { useStream } from 'turnback/react';
import { Button, Dialog, Form, IconButton, Notice, me, rest, useLoaded, useSubmit } from 'turnback/ui';
import { doubtAbout, isKnown } from '../../sharing.js';
import { useSpace } from '../list/route.js';
import { homeName, type SpaceProps } from '../space.js';
import { askToStepDown } from './membership.js';

function RoleSelect({
  onRole,
  ...rest
}: ComponentProps<'select'> & { readonly onRole: (role: Role) => void }) {
  return (
    <select className="input" onChange={(event) => onRole(event.target.value as Role)} {...rest}>
      <option value="viewer">Viewer</option>
      <option value="editor">Editor</option>
      <option value="owner">Owner</option>
    </select>
  );
}

function AddMember({ space }: SpaceProps) {
  const [text, setText] = useState('');
  const [role, setRole] = useState<Role>('editor');
  /** The last name that could not be found, and that can be added anyway. */
  const [doubted, setDoubted] = useState<{ user: string; doubt: string }>();
  const user = text.trim();
  const isDoubted = doubted?.user === user;

  async function add() {
    if (space.state!.members[user]) throw new Error(`${user} is already a member.`);
    if (!isId(user)) throw new Error('That can’t be a user’s name.');
    const doubt = !isDoubted && (await doubtAbout(rest(), user));
    if (doubt) return setDoubted({ user, doubt });
    await rest().command(space.name, { type: 'member.set', args: { user, role } });
    setText((now) => (now === text ? '' : now));
  }
  const { submit, busy, problem } = useSubmit(add);
  return (
    <>
      <Form className="row" onSubmit={submit}>
        <input
          className="input"
          data-autofocus
          aria-label="User name"
          placeholder="User name"
          autoCapitalize="none"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        <RoleSelect aria-label="Role" value={role} onRole={setRole} />
        <Button type="submit" look="primary" disabled={!user || busy || isDoubted}>
          Add
        </Button>
      </Form>
      {problem && <Notice tone="danger">{problem}</Notice>}
      {isDoubted && (
        <Notice tone="warning" action={<Button onClick={submit}>Add anyway</Button>}>
          {doubted.doubt}
        </Notice>
      )}
    </>
  );
}

interface MemberProps extends SpaceProps {
  readonly user: string;
  readonly role: Role;
  readonly canManage: boolean;
}

function Member({ space, user, role, canManage }: MemberProps) {
  const known = useLoaded(
    useCallback(async () => !canManage || isKnown(rest(), user), [user, canManage]),
  ).value;
  const isMe = user === me().user;
  // A user always owns their home space.
  const isFixed = isMe && space.name === homeName();
  const set = (given: Role | null) =>
    isMe ? askToStepDown(space, given) : void space.run('member.set', { user, role: given });
  return (
    <li className="row">
      <span className="grow">
        {user} {isMe && <span className="badge">you</span>}
        {known === false && <span className="badge">never signed in</span>}
      </span>
      <RoleSelect aria-label={`Role of ${user}`} value={role} disabled={!canManage || isFixed} onRole={set} />
      <IconButton
        icon={isMe ? LogOut : UserMinus}
        label={isMe ? 'Leave this space' : `Remove ${user}`}
        disabled={isMe ? isFixed : !canManage}
        onClick={() => set(null)}
      />
    </li>
  );
}

export function ShareDialog() {
  const space = useSpace();
  const members = useStream(space, (state) => state.members) ?? {};
  const isOwner = members[me().user]?.role === 'owner';
  return (
    <Dialog
      title="Share this space"
      description="Members see the same sessions. Each has their own undo, which never overwrites another’s change."
    >
      {isOwner ? (
        <AddMember space={space} />
      ) : (
        <Notice>Only an owner can add or remove others. You can leave.</Notice>
      )}
      <ul className="stack" aria-label="Members">
        {Object.entries(members).map(([user, { role }]) => (
          <Member key={user} space={space} user={user} role={role} canManage={isOwner} />
        ))}
      </ul>
      {isOwner && (
        <p className="muted small">
          An admin signs a new person in with <code>turnback pair --user NAME</code>.
        </p>
      )}
    </Dialog>
  );
}
