import { newId, type CommandResult, type Pending } from 'turnback/client';
import { afterUndo, navigate, route } from 'turnback/ui';
import type { Toasts } from '../../kind/records.js';
import { showActionToast } from '../history/action-toast.js';
import type { SpaceStream } from '../space.js';
import { hrefTo, listRoute } from './route.js';
import { cursor } from './selection.js';
import { projectOf, showsIn } from './views.js';

/** Opens a session again, unless the user has left this space's list. The focus follows only from another row. */
function reselect(space: SpaceStream, id: string): void {
  if ((route.value[0] ?? 'sessions') !== 'sessions' || listRoute().space !== space.name) return;
  navigate(hrefTo({ open: id }));
  cursor.set({ id, focus: !!document.activeElement?.closest('[data-session]') });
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
): void {
  const { view, open } = listRoute();
  const isShown = () => {
    const session = space.state?.sessions[open!];
    return !!session && showsIn(view)(session);
  };
  const wasShown = open !== undefined && isShown();
  const command = run();
  if (!command.predicted[0]?.entry) return;
  showActionToast(space, command, category);
  if (open === undefined || !ids.includes(open)) return;
  afterUndo.set(command.id, () => reselect(space, open));
  if (wasShown && !isShown()) navigate(hrefTo(), { replace: true });
}

/** Makes a session in the project that is being shown, and opens it. Gives its id, unless it is refused. */
export function createSession(space: SpaceStream, title: string, workspace?: string): string | undefined {
  const id = newId();
  const { view } = listRoute();
  const project = projectOf(view);
  const projectId = project !== undefined && space.state?.projects[project] ? project : null;
  if (!space.run('session.create', { id, title, projectId, workspace }).predicted.length) return undefined;
  navigate(hrefTo({ space: space.name, view: projectId === null ? 'all' : view, open: id }));
  cursor.set({ id });
  return id;
}

/** Moves rows to the end of a project, or before one of its rows. */
export function moveRows(
  space: SpaceStream,
  ids: readonly string[],
  projectId: string | null,
  before?: string,
): void {
  act(space, ids, () => space.run('session.move', { ids, projectId, before }));
}
