/** An undo or a redo whose effect can't be seen gets a receipt, whatever the toast switches say. */
import { byRecord, pathOf, type Fact } from '#engine';
import { Button, toast } from '../controls/index.js';
import { labelOf } from './label.js';

/**
 * Props for an element that shows a record, or with no `id`, a whole collection. While it is in view, undoing a
 * change to that needs no receipt.
 */
export const showsRecord = (collection: string, id = '') => ({ 'data-record': pathOf(collection, id) });

/** The paths of the records whose elements are neither scrolled away, hidden nor covered. */
function recordsInView(): string[] {
  return [...document.querySelectorAll<HTMLElement>('[data-record]')].flatMap((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    const isOnTop = element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    return isOnTop ? element.dataset.record! : [];
  });
}

/** The toast of the latest receipt. Only one is shown at a time. */
let latest: string | undefined;

/** Call it before the move is drawn, since a record that it takes out of view was seen to go. */
export function showReceipt(event: Fact, answer: Promise<{ outcome: string }>, reverse: () => void): void {
  const before = recordsInView();
  if (latest) toast.dismiss(latest);
  const id = (latest = `receipt ${event.command}`);
  const frame = requestAnimationFrame(() => {
    const seen = new Set([...before, ...recordsInView()]);
    const records = byRecord(event.writes);
    const isInView =
      records.length > 0 &&
      records.every(
        ({ collection, id }) => seen.has(pathOf(collection, id)) || seen.has(pathOf(collection, '')),
      );
    if (isInView || latest !== id) return;
    const isUndo = event.kind === 'undo';
    const action = event.redoable !== false && (
      <Button onMouseDown={(press) => press.preventDefault()} onClick={reverse}>
        {isUndo ? 'Redo' : 'Undo'}
      </Button>
    );
    toast(`${isUndo ? 'Undone' : 'Redone'}: ${labelOf(event.stream, event.label ?? event.type)}`, {
      id,
      action,
    });
  });
  const withdraw = () => {
    cancelAnimationFrame(frame);
    toast.dismiss(id);
  };
  answer.then(({ outcome }) => outcome === 'applied' || withdraw(), withdraw);
}
