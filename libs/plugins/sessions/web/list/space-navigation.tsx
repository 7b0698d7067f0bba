import {
  AlarmClock,
  Archive,
  Bookmark,
  CircleX,
  Ellipsis,
  Folder,
  MessagesSquare,
  Pencil,
  Plus,
  Trash2,
} from 'lucide-react';
import { useStream } from 'turnback/react';
import { IconButton, Menu, MenuItem, NavLink, showsRecord, useCanEdit } from 'turnback/ui';
import type { SpaceProps } from '../space.js';
import { SpaceSwitch } from '../spaces/space-switch.js';
import { moveRows } from './commands.js';
import { askForProject, askToDeleteProject, askToRenameProject } from './dialogs.js';
import { dropTarget } from './drag.js';
import { hrefTo, useListRoute, useSpace } from './route.js';
import { summarize } from './rows.js';
import { FIXED_VIEWS, VIEWS, byName, projectView, type FixedView } from './views.js';

export const VIEW_ICONS = {
  all: MessagesSquare,
  bookmarked: Bookmark,
  snoozed: AlarmClock,
  archived: Archive,
  closed: CircleX,
};

function ViewLink({
  space,
  view,
  current,
}: SpaceProps & { readonly view: FixedView; readonly current: boolean }) {
  const size = useStream(space, ({ sessions }) => summarize(sessions).sizes[view]);
  return (
    <NavLink href={hrefTo({ view })} icon={VIEW_ICONS[view]} current={current} size={size}>
      {VIEWS[view].title}
    </NavLink>
  );
}

/** The space's part of the navigation. It marks the view only while the list is the `active` screen. */
export function SpaceNavigation({ active }: { readonly active: boolean }) {
  const space = useSpace();
  const { view } = useListRoute();
  const projects = useStream(space, (state) => state.projects, Object.is) ?? {};
  const canEdit = useCanEdit(space);
  return (
    <>
      <SpaceSwitch space={space} />
      {FIXED_VIEWS.map((each) => (
        <ViewLink key={each} space={space} view={each} current={active && view === each} />
      ))}
      <div className="nav-heading row">
        <span className="grow">Projects</span>
        <IconButton
          icon={Plus}
          label="New project"
          disabled={!canEdit}
          onClick={() => askForProject(space)}
        />
      </div>
      {byName(projects).map(([id, { name }]) => (
        <div
          key={id}
          className="project-item"
          {...showsRecord('projects', id)}
          {...dropTarget(
            () => 'into',
            (ids) => moveRows(space, ids, id),
          )}
        >
          <NavLink
            href={hrefTo({ view: projectView(id) })}
            icon={Folder}
            current={active && view === projectView(id)}
          >
            {name}
          </NavLink>
          <Menu trigger={<IconButton icon={Ellipsis} label={`Options for ${name}`} />}>
            <MenuItem icon={Pencil} disabled={!canEdit} onSelect={() => askToRenameProject(space, id, name)}>
              Rename project…
            </MenuItem>
            <MenuItem
              icon={Trash2}
              danger
              disabled={!canEdit}
              onSelect={() => askToDeleteProject(space, id, name)}
            >
              Delete project…
            </MenuItem>
          </Menu>
        </div>
      ))}
    </>
  );
}
