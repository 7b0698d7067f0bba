import { Ellipsis, Plus, Search, X } from 'lucide-react';
import { useRef } from 'react';
import { useStream } from 'turnback/react';
import { Button, IconButton, Menu, useAtom, useCanEdit } from 'turnback/ui';
import { useHint, useShortcuts, type ShortcutId } from '../keys/bindings.js';
import type { SpaceProps } from '../space.js';
import { ActionItems, actionFor } from './actions.js';
import { openSession } from './commands.js';
import { askForSession } from './dialogs.js';
import { cursor, listed, select, selection, targetsOf } from './selection.js';

interface ToolsProps extends SpaceProps {
  readonly query: string;
  readonly onQuery: (query: string) => void;
}

/** The bar above the list: search, or what can be done to the selection. */
export function ListTools(props: ToolsProps) {
  const size = useAtom(selection, (ids) => ids.size);
  return size ? <SelectionTools space={props.space} size={size} /> : <SearchTools {...props} />;
}

function SearchTools({ space, query, onQuery }: ToolsProps) {
  const field = useRef<HTMLInputElement>(null);
  useShortcuts({ search: () => field.current!.select() });
  return (
    <div className="list-tools row">
      <div className="search grow" role="search">
        <Search />
        <input
          ref={field}
          className="input"
          type="search"
          aria-label="Search sessions"
          placeholder="Search"
          value={query}
          onChange={(event) => onQuery(event.target.value)}
          onKeyDown={(event) => {
            if (event.nativeEvent.isComposing) return;
            if (event.key === 'Escape' && !query) event.currentTarget.blur();
            if (event.key !== 'ArrowDown' && event.key !== 'Enter') return;
            event.preventDefault();
            const [id] = listed.ids;
            if (event.key === 'ArrowDown') cursor.set({ id, focus: true });
            else if (id !== undefined) openSession(id);
          }}
        />
      </div>
      <Button
        look="primary"
        icon={Plus}
        aria-label="New session"
        title={`New session (${useHint('create')})`}
        disabled={!useCanEdit(space)}
        onClick={() => askForSession(space)}
      >
        New
      </Button>
    </div>
  );
}

const TOOLBAR_ACTIONS: readonly ShortcutId[] = ['archive', 'pause'];

function SelectionTools({ space, size }: SpaceProps & { readonly size: number }) {
  // What applies depends on the selected records.
  useStream(space, (state) => state.sessions);
  const canEdit = useCanEdit(space);
  const ids = targetsOf();
  return (
    <div className="list-tools selecting row" role="group" aria-label="Selection">
      <IconButton icon={X} label="Clear selection" onClick={() => select([])} />
      <strong className="grow clip" role="status">
        {size.toLocaleString('en')} selected
      </strong>
      <Button
        look="quiet"
        aria-label="Select all"
        disabled={size === listed.ids.length}
        onClick={() => select(listed.ids)}
      >
        All
      </Button>
      {TOOLBAR_ACTIONS.map((shortcut) => {
        const action = actionFor(shortcut, space, ids);
        return (
          action && (
            <IconButton
              key={shortcut}
              icon={action.icon}
              label={action.label}
              disabled={!canEdit}
              onClick={() => action.run(space, ids)}
            />
          )
        );
      })}
      <Menu trigger={<IconButton icon={Ellipsis} label="Actions for the selection" />}>
        <ActionItems space={space} ids={ids} />
      </Menu>
    </div>
  );
}
