import { newId, type CommandResult, type Pending } from 'turnback/client';
import { afterUndo, navigate, route } from 'turnback/ui';
import type { Toasts } from '../../kind/records.js';
import { showActionToast } from '../history/action-toast.js';
import { focusPane, openWithoutFocus } from '../pane/focus.js';
import type { SpaceStream } from '../space.js';
import { hrefTo, listRoute, type ListRoute } from './route.js';
import { cursor, focusedRow } from './selection.js';
import { projectOf, showsIn } from './views.js';

export type Placement = 'before' | 'after';

/** Opens a session, and gives it the focus. */
export function openSession(id: string, where: Partial<ListRoute> = {}): void {
  navigate(hrefTo({ ...where, open: id }));
  cursor.set({ id });
  focusPane();
}

/** Opens a session again, unless the user has left this space's list. The focus follows only from another row. */
function reselect(space: SpaceStream, id: string): void {
  if ((route.value[0] ?? 'sessions') !== 'sessions' || listRoute().space !== space.name) return;
  const focus = focusedRow() !== undefined;
  if (focus) openWithoutFocus(id);
  navigate(hrefTo({ open: id }));
  cursor.set({ id, focus });
}

/**
 * Runs an action on rows, with all that goes with one: its toast, closing the open session if the
 * action takes it out of the view, and opening that again on undo.
 */
export function act(
  space: SpaceStream,
  ids: readonly string[],
  run: () => Pending<CommandResult>,
  category: keyof Toasts = 'sessionActions',
): Pending<CommandResult> {
  const { view, open } = listRoute();
  const isShown = () => {
    const session = space.state?.sessions[open!];
    return !!session && showsIn(view)(session);
  };
  const wasShown = open !== undefined && isShown();
  const command = run();
  if (!command.predicted[0]?.entry) return command;
  showActionToast(space, command, category);
  if (open === undefined || !ids.includes(open)) return command;
  afterUndo.set(command.id, () => reselect(space, open));
  if (wasShown && !isShown()) navigate(hrefTo(), { replace: true });
  return command;
}

/** Makes a session in the project that is being shown, and opens it. */
export function createSession(
  space: SpaceStream,
  title: string,
  workspace?: string,
  id = newId(),
): Pending<CommandResult> {
  const { view } = listRoute();
  const project = projectOf(view);
  const projectId = project !== undefined && space.state?.projects[project] ? project : null;
  const command = space.run('session.create', { id, title, projectId, workspace });
  if (command.predicted.length)
    openSession(id, { space: space.name, view: projectId === null ? 'all' : view });
  return command;
}

/** Moves rows to the end of a project. */
export function moveRows(space: SpaceStream, ids: readonly string[], projectId: string | null): void {
  void act(space, ids, () => space.run('session.move', { ids, projectId }));
}

/** Moves rows next to another. They join its project, unless it is among the pinned rows. */
export function placeRows(space: SpaceStream, ids: readonly string[], side: Placement, anchor: string): void {
  const { pinned, projectId } = space.state!.sessions[anchor]!;
  const args = { ids, [side]: anchor };
  void act(space, ids, () =>
    pinned ? space.run('session.reorderPinned', args) : space.run('session.move', { ...args, projectId }),
  );
}
