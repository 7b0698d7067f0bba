/** Dragging rows with a mouse, onto another row or a project. */
import type { DragEvent } from 'react';
import { focusPane } from '../pane/focus.js';
import type { SpaceStream } from '../space.js';
import { placeRows, type Placement } from './commands.js';
import { listRoute } from './route.js';
import { listed, targetsOf } from './selection.js';

let dragged: readonly string[] = [];
/** The row under the pointer when the drag began. */
let held = '';

/** On a touch screen, rows are swiped and not dragged. */
const HAS_MOUSE = matchMedia('(pointer: fine)').matches;

export function dragSource(id: string, canEdit: boolean) {
  return {
    draggable: HAS_MOUSE && canEdit,
    onDragStart({ dataTransfer }: DragEvent) {
      dataTransfer.effectAllowed = 'move';
      dataTransfer.setData('application/x-turnback-sessions', id);
      [dragged, held] = [targetsOf(id), id];
    },
    onDragEnd() {
      dragged = [];
      // The press has focused the row, where typing would be taken for shortcuts.
      if (listRoute().open !== undefined) focusPane();
    },
  };
}

/**
 * Handlers for an element that takes rows. `where` says where they would land, or refuses them. While they
 * are over the element, its `data-drop` says so too.
 */
export function dropTarget<Where extends string>(
  where: () => Where | undefined,
  onDrop: (ids: readonly string[], where: Where) => void,
) {
  const place = () => (dragged.length ? where() : undefined);
  const unmark = (event: DragEvent) => event.currentTarget.removeAttribute('data-drop');
  return {
    onDragOver(event: DragEvent) {
      const found = place();
      if (!found) return;
      event.currentTarget.setAttribute('data-drop', found);
      event.preventDefault();
    },
    onDragLeave: unmark,
    onDrop(event: DragEvent) {
      unmark(event);
      const found = place();
      if (found) onDrop(dragged, found);
      dragged = [];
    },
  };
}

/** A row takes rows from above after it, and rows from below before it. No drag crosses into or out of Pinned. */
export function rowDropTarget(space: SpaceStream, id: string) {
  function where(): Placement | undefined {
    const isPinned = (each: string) => space.state?.sessions[each]?.pinned;
    if (dragged.some((each) => each === id || isPinned(each) !== isPinned(id))) return undefined;
    return listed.ids.indexOf(held) < listed.ids.indexOf(id) ? 'after' : 'before';
  }
  return dropTarget(where, (ids, side) => placeRows(space, ids, side, id));
}
