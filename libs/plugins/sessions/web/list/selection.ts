/** The list's selection and cursor. It is outside React so that a change renders only the rows that it touches. */
import { Atom } from 'turnback/ui';

/** The rows that are ticked. */
export const selection = new Atom<ReadonlySet<string>>(new Set());

/** The row that keys act on and that Tab stops at. `focus` asks it to take the focus, once. */
export const cursor = new Atom<{ readonly id?: string; focus?: boolean }>({});

export const focusedRow = () =>
  document.activeElement?.closest<HTMLElement>('[data-session]')?.dataset.session;

/** Whether the open session has the focus, or had it until the focused element went away. */
let wasInPane = false;
addEventListener('focusin', ({ target }) => (wasInPane = !!(target as Element).closest?.('.pane')));

/** The row whose menu is open. */
export const menuRow = new Atom<string | undefined>(undefined);

/** The ids of the list's rows, in order, as last drawn. */
export const listed = { ids: [] as readonly string[] };

/** Where a range starts. */
let anchor: string | undefined;

export function select(ids: Iterable<string>): void {
  selection.set(new Set(ids));
}

/** Ticks or unticks a row. As a `range`, it ticks all from the row that was last ticked. */
export function toggle(id: string, range = false): void {
  const next = new Set(selection.value);
  const [from, to] = [listed.ids.indexOf(anchor ?? cursor.value.id ?? id), listed.ids.indexOf(id)];
  if (range && from >= 0) {
    for (const each of listed.ids.slice(Math.min(from, to), Math.max(from, to) + 1)) next.add(each);
  } else if (!next.delete(id)) next.add(id);
  anchor = id;
  selection.set(next);
}

/** The selection in the list's order, if there is one that holds this row; or else the row alone. */
export function targetsOf(id?: string): readonly string[] {
  const selected = selection.value;
  if (selected.size && (id === undefined || selected.has(id)))
    return listed.ids.filter((each) => selected.has(each));
  return id === undefined ? [] : [id];
}

/** Sets the list's rows. Rows that are gone are deselected, and the cursor moves to a neighbour. */
export function setListed(ids: readonly string[]): void {
  const before = listed.ids;
  listed.ids = ids;
  if (selection.value.size) {
    const remaining = ids.filter((id) => selection.value.has(id));
    if (remaining.length < selection.value.size) select(remaining);
  }
  const { id } = cursor.value;
  if (id === undefined || ids.includes(id)) return;
  const at = Math.min(before.indexOf(id), ids.length - 1);
  cursor.set({ id: ids[at], focus: document.activeElement === document.body && !wasInPane });
}
