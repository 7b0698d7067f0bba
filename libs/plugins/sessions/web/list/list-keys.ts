import { canEdit, navigate, toast } from 'turnback/ui';
import { usePageKeys, useShortcuts } from '../keys/bindings.js';
import { isPlain } from '../pane/focus.js';
import type { SpaceStream } from '../space.js';
import { ACTION_SHORTCUTS, actionFor } from './actions.js';
import { askForProject, askForSession } from './dialogs.js';
import { hrefTo, listRoute } from './route.js';
import { cursor, focusedRow, listed, menuRow, select, selection, targetsOf, toggle } from './selection.js';

/** The row that has the focus, or else the open one. */
const pointedAt = () => focusedRow() ?? listRoute().open;

/** The row that a key acts on. A plain letter may be stray typing, so it never reaches the open session. */
const rowFor = (event: KeyboardEvent) => (isPlain(event) ? focusedRow() : pointedAt());

function goTo(index: number): void {
  const id = listed.ids[Math.max(0, Math.min(index, listed.ids.length - 1))];
  cursor.set({ id, focus: true });
}

/** Moves the focus down or up the list; from outside it, to its top. */
function step(by: number): void {
  const at = listed.ids.indexOf(cursor.value.focus ? cursor.value.id! : pointedAt()!);
  goTo(at < 0 ? 0 : at + by);
}

function extend(by: number): void {
  const from = pointedAt();
  step(by);
  select([
    ...selection.value,
    ...[from, cursor.value.id].filter((id) => listed.ids.includes(id!)),
  ] as string[]);
}

function escape(): void {
  if (selection.value.size) select([]);
  else navigate(hrefTo());
}

const FIXED_KEYS: Record<string, () => void> = {
  Escape: escape,
  Home: () => goTo(0),
  End: () => goTo(Infinity),
  'Shift+ArrowDown': () => extend(1),
  'Shift+ArrowUp': () => extend(-1),
};

/** The list's keys. Actions go to the selection, or else to the row that is pointed at. */
export function useListKeys(space: SpaceStream): void {
  const onRow = (use: (id: string) => void) => (event: KeyboardEvent) => {
    const id = rowFor(event);
    if (listed.ids.includes(id!)) use(id!);
  };
  const ifEditor = (run: () => void) =>
    canEdit(space) ? run() : toast('You can view this space, but not change it', { id: 'view only' });
  const actions = ACTION_SHORTCUTS.map((shortcut) => {
    const run = (event: KeyboardEvent) => {
      const ids = targetsOf(selection.value.size ? undefined : rowFor(event));
      const action = actionFor(shortcut, space, ids);
      if (action) ifEditor(() => action.run(space, ids));
    };
    return [shortcut, run] as const;
  });
  useShortcuts({
    ...Object.fromEntries(actions),
    create: () => ifEditor(() => askForSession(space)),
    createProject: () => ifEditor(() => askForProject(space)),
    next: () => step(1),
    previous: () => step(-1),
    select: onRow(toggle),
    selectAll: () => select(listed.ids),
    menu: onRow((id) => menuRow.set(id)),
  });
  usePageKeys((event) => {
    const run = FIXED_KEYS[(event.shiftKey ? 'Shift+' : '') + event.key];
    if (!run) return;
    event.preventDefault();
    run();
  });
}
