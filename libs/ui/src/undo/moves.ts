/** Undo and redo as the app does them, whether by key, button or toast. */
import type { Moved, Pending, Stream } from '#client';
import type { Direction, Fact, Kind } from '#engine/public';
import { me } from '../account/account.js';
import { Atom, toast } from '../controls/index.js';
import { reportSkips } from './failures.js';
import { showReceipt } from './receipt.js';

/** The stream that fills the screen, if one does. */
export const undoTarget = new Atom<Stream<Kind> | undefined>(undefined);

/** By history entry: what to do once it is undone here, such as reopening what it closed. */
export const afterUndo = new Map<string, () => void>();

/** The latest undo or redo made here. */
export const lastMove = new Atom<{ readonly direction: Direction } | undefined>(undefined);

/** What follows an undo or a redo. One that fails on the server is reported when its event comes. */
export function afterMove(stream: Stream<Kind>, moved: Pending<Moved>, direction: Direction): void {
  function announce(event: Fact) {
    const { outcome, entry } = event;
    toast.dismiss(entry);
    if (outcome === 'failed') return;
    if (outcome === 'applied')
      showReceipt(event, moved, () => move(stream, direction === 'undo' ? 'redo' : 'undo', entry));
    lastMove.set({ direction });
    if (direction === 'undo') afterUndo.get(entry!)?.();
  }

  const [predicted] = moved.predicted;
  // Nothing is predicted before the stream has loaded, or where only the server can undo.
  if (!predicted)
    return void moved.then(
      ({ event }) => event && announce(event),
      () => {},
    );
  announce(predicted);
  if (predicted.outcome !== 'applied' && me().client.status.connection !== 'online')
    reportSkips(stream, { ...predicted, target: undefined });
}

/** Undoes or redoes the top entry, or the one named. */
export function move(stream: Stream<Kind>, direction: Direction, entry?: string): void {
  afterMove(stream, stream[direction](entry), direction);
}
