import { Check, ChevronsUpDown, Layers, Plus } from 'lucide-react';
import { useEffect, useState } from 'react';
import { isStreamName } from 'turnback/protocol';
import { useStream } from 'turnback/react';
import {
  Menu,
  MenuItem,
  MenuSeparator,
  Prompt,
  closeDialog,
  me,
  navigate,
  openDialog,
  rest,
  storedFor,
  useAskAgain,
} from 'turnback/ui';
import { hrefTo } from '../list/route.js';
import { homeName, openSpace, type SpaceProps } from '../space.js';

function HomeName({ name }: { readonly name: string }) {
  const space = openSpace(name);
  useAskAgain(space);
  const owner = useStream(space, ({ members }) =>
    Object.keys(members).find((user) => members[user]!.role === 'owner'),
  );
  return owner === undefined ? 'A shared space' : `${owner}’s space`;
}

/** A home space's own name is a hash, so its owner's name is shown. */
function SpaceName({ name }: { readonly name: string }) {
  if (name === homeName()) return 'My space';
  return name.startsWith('space:home.') ? <HomeName name={name} /> : name.slice('space:'.length);
}

function goTo(space: string): void {
  closeDialog();
  navigate(hrefTo({ space, view: 'all' }));
}

const NAME_RULE = 'up to 128 of the letters A to Z, digits, “.”, “_” and “-”.';

function askForSpace(): void {
  const create = (name: string) => {
    const stream = `space:${name.replace(/\s+/g, '-')}`;
    if (!isStreamName(stream)) throw new Error(`A space’s name takes ${NAME_RULE}`);
    return rest()
      .command(stream, { type: 'stream.create' })
      .then(() => goTo(stream));
  };
  const description = 'A list of sessions to share with others.';
  openDialog(
    <Prompt title="New space" description={description} label="Name" action="Create" onSubmit={create} />,
  );
}

/** The user's spaces: as last known, and then as the server says. */
function SpaceItems({ current }: { readonly current: string }) {
  const known = storedFor<string[]>(me().user, 'spaces');
  const [spaces, setSpaces] = useState(() => known.read() ?? []);
  useAskAgain(openSpace(current));
  useEffect(() => {
    rest()
      .streams()
      .then((streams) => {
        const names = streams.map(({ stream }) => stream).filter((name) => name.startsWith('space:'));
        known.write(names);
        setSpaces(names);
      })
      // Offline, the stored list is shown.
      .catch(() => {});
  }, []);
  return [...new Set([homeName(), ...spaces])].map((name) => (
    <MenuItem key={name} icon={name === current ? Check : Layers} onSelect={() => goTo(name)}>
      <SpaceName name={name} />
    </MenuItem>
  ));
}

export function SpaceSwitch({ space }: SpaceProps) {
  const trigger = (
    <button type="button" className="nav-item row space-switch" title="Switch space">
      <Layers />
      <span className="grow clip">
        <SpaceName name={space.name} />
      </span>
      <ChevronsUpDown />
    </button>
  );
  return (
    <Menu trigger={trigger} align="start">
      <SpaceItems current={space.name} />
      <MenuSeparator />
      <MenuItem icon={Plus} onSelect={askForSpace}>
        New space…
      </MenuItem>
    </Menu>
  );
}
