/** Everything that can be done to sessions: one table for the menus, the keys and the swipes. */
import {
  AlarmClock,
  AlarmClockOff,
  Archive,
  ArchiveRestore,
  ArrowDown,
  ArrowUp,
  Bookmark,
  BookmarkX,
  CircleX,
  FolderInput,
  Pause,
  Pencil,
  Pin,
  PinOff,
  Play,
  RotateCcw,
  RotateCw,
  Square,
  type LucideIcon,
} from 'lucide-react';
import { Fragment } from 'react';
import { MenuItem, MenuSeparator, Prompt, formatKey, openDialog, useCanEdit } from 'turnback/ui';
import { isLive, type Session } from '../../kind/records.js';
import { keysOf, type ShortcutId } from '../keys/bindings.js';
import type { SpaceProps, SpaceStream } from '../space.js';
import { act, placeRows } from './commands.js';
import { MoveDialog, SnoozeDialog } from './dialogs.js';
import { cursor, focusedRow, listed } from './selection.js';

export interface RowAction {
  /** An action and its opposite share a shortcut, which runs the first that applies. */
  readonly shortcut: ShortcutId;
  readonly label: string;
  readonly icon: LucideIcon;
  /** Whether it would change this row. Default: always. */
  readonly applies?: (row: Session, id: string, space: SpaceStream) => boolean;
  /** It takes one row, not a selection. */
  readonly single?: true;
  readonly run: (space: SpaceStream, ids: readonly string[]) => void;
}

type Verb = 'pause' | 'archive' | 'bookmark' | 'pin';

function onRows(verb: Verb | `un${Verb}` | 'unsnooze' | 'close' | 'reopen'): RowAction['run'] {
  const category = verb.endsWith('archive') ? 'sessionArchived' : 'sessionActions';
  return (space, ids) => void act(space, ids, () => space.run(`session.${verb}`, { ids }), category);
}

const onOne =
  (verb: 'stop' | 'restart'): RowAction['run'] =>
  (space, [id]) =>
    void space.run(`session.${verb}`, { id: id! });

const rename: RowAction['run'] = (space, [id = '']) =>
  openDialog(
    <Prompt
      title="Rename session"
      label="Title"
      initial={space.state?.sessions[id]?.title}
      action="Rename"
      onSubmit={(title) => act(space, [id], () => space.run('session.rename', { id, title }))}
    />,
  );

/** The next or the previous row of the list, if it is in the same group. */
function neighbour(space: SpaceStream, id: string, step: 1 | -1): string | undefined {
  const at = listed.ids.indexOf(id);
  const other = at < 0 ? undefined : listed.ids[at + step];
  const [row, next] = [id, other].map((each) => space.state?.sessions[each!]);
  if (!row || next?.pinned !== row.pinned) return undefined;
  return row.pinned || next.projectId === row.projectId ? other : undefined;
}

function shift(step: 1 | -1): Pick<RowAction, 'applies' | 'run' | 'single'> {
  return {
    single: true,
    applies: (_, id, space) => neighbour(space, id, step) !== undefined,
    run(space, [id = '']) {
      placeRows(space, [id], step < 0 ? 'before' : 'after', neighbour(space, id, step)!);
      cursor.set({ id, focus: focusedRow() !== undefined });
    },
  };
}

const isInactive = (row: Session) => row.archived || row.closed;

// prettier-ignore
const GROUPS: readonly (readonly RowAction[])[] = [
  [
    { shortcut: 'archive', label: 'Archive', icon: Archive, applies: (row) => !row.archived, run: onRows('archive') },
    { shortcut: 'archive', label: 'Unarchive', icon: ArchiveRestore, applies: (row) => row.archived, run: onRows('unarchive') },
    { shortcut: 'pause', label: 'Pause', icon: Pause, applies: (row) => row.status !== 'paused', run: onRows('pause') },
    { shortcut: 'pause', label: 'Unpause', icon: Play, applies: (row) => row.status === 'paused', run: onRows('unpause') },
    { shortcut: 'snooze', label: 'Snooze…', icon: AlarmClock, applies: (row) => !row.snoozedUntil, run: (space, ids) => openDialog(<SnoozeDialog space={space} ids={ids} />) },
    { shortcut: 'snooze', label: 'Unsnooze', icon: AlarmClockOff, applies: (row) => !!row.snoozedUntil, run: onRows('unsnooze') },
    { shortcut: 'close', label: 'Close', icon: CircleX, applies: (row) => !row.closed, run: onRows('close') },
    { shortcut: 'close', label: 'Reopen', icon: RotateCcw, applies: (row) => row.closed, run: onRows('reopen') },
  ],
  [
    { shortcut: 'rename', label: 'Rename…', icon: Pencil, single: true, run: rename },
    { shortcut: 'bookmark', label: 'Bookmark', icon: Bookmark, applies: (row) => !row.bookmarked, run: onRows('bookmark') },
    { shortcut: 'bookmark', label: 'Remove bookmark', icon: BookmarkX, applies: (row) => row.bookmarked, run: onRows('unbookmark') },
    { shortcut: 'pin', label: 'Pin', icon: Pin, applies: (row) => !row.pinned, run: onRows('pin') },
    { shortcut: 'pin', label: 'Unpin', icon: PinOff, applies: (row) => row.pinned, run: onRows('unpin') },
    { shortcut: 'move', label: 'Move to project…', icon: FolderInput, run: (space, ids) => openDialog(<MoveDialog space={space} ids={ids} />) },
    { shortcut: 'moveUp', label: 'Move up', icon: ArrowUp, ...shift(-1) },
    { shortcut: 'moveDown', label: 'Move down', icon: ArrowDown, ...shift(1) },
  ],
  [
    { shortcut: 'stop', label: 'Stop', icon: Square, single: true, applies: isLive, run: onOne('stop') },
    { shortcut: 'restart', label: 'Restart', icon: RotateCw, single: true, applies: (row) => !isInactive(row), run: onOne('restart') },
  ],
];

const ACTIONS = GROUPS.flat();

export const ACTION_SHORTCUTS = [...new Set(ACTIONS.map(({ shortcut }) => shortcut))];

function fits(
  { single, applies = () => true }: RowAction,
  space: SpaceStream,
  ids: readonly string[],
): boolean {
  const sessions = space.state?.sessions ?? {};
  return !(single && ids.length > 1) && ids.some((id) => sessions[id] && applies(sessions[id], id, space));
}

/** What a shortcut does to these rows, if anything. */
export function actionFor(
  shortcut: ShortcutId,
  space: SpaceStream,
  ids: readonly string[],
): RowAction | undefined {
  return ACTIONS.find((action) => action.shortcut === shortcut && fits(action, space, ids));
}

/** The shortcut that archives a row, or else unarchives, reopens or unsnoozes it. */
export function quickShortcut({ archived, closed, snoozedUntil }: Session): ShortcutId {
  return archived ? 'archive' : closed ? 'close' : snoozedUntil ? 'snooze' : 'archive';
}

/** The menu items for these rows. */
export function ActionItems({ space, ids }: SpaceProps & { readonly ids: readonly string[] }) {
  const canEdit = useCanEdit(space);
  const groups = GROUPS.map((group) => group.filter((action) => fits(action, space, ids))).filter(
    (group) => group.length,
  );
  return groups.map((group, at) => (
    <Fragment key={at}>
      {at > 0 && <MenuSeparator />}
      {group.map(({ label, icon, shortcut, run }) => (
        <MenuItem
          key={label}
          icon={icon}
          hint={formatKey(keysOf(shortcut)[0]!)}
          disabled={!canEdit}
          onSelect={() => run(space, ids)}
        >
          {label}
        </MenuItem>
      ))}
    </Fragment>
  ));
}
