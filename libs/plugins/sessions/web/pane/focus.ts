/** An open session has the keyboard, so that what is typed there is never taken for the list's shortcuts. */
import { useEffect, type RefObject } from 'react';
import { Atom, useAtom } from 'turnback/ui';
import { usePageKeys } from '../keys/bindings.js';

/** On a touch screen, focusing the composer would raise the keyboard over the messages. */
const HAS_KEYBOARD = matchMedia('(pointer: fine)').matches;

const request = new Atom({ pending: false });

/** Gives the focus to the session that is open, or is being opened. */
export const focusPane = () => request.set({ pending: true });

let wasInPane = false;
addEventListener('focusin', ({ target }) => (wasInPane = !!(target as Element).closest?.('.pane')));

/** Whether the open session has the focus, or had it until the focused element went away. */
export const paneHasFocus = () => wasInPane;

/** A press that types or moves about, and is no command. */
export const isPlain = ({ ctrlKey, metaKey, altKey }: KeyboardEvent) => !ctrlKey && !metaKey && !altKey;

/** For the open session: takes the focus on opening, and sends stray typing to the composer, if there is one. */
export function usePaneFocus(pane: RefObject<HTMLElement | null>): void {
  const composer = () => pane.current?.querySelector<HTMLElement>('.composer textarea');
  const asked = useAtom(request);
  useEffect(() => {
    // A session that an undo reopens leaves the focus on a row, or in a field.
    const isWanted =
      asked.pending || !document.activeElement?.closest('[data-session], input, [role=dialog]');
    asked.pending = false;
    if (!isWanted) return;
    pane.current!.focus({ preventScroll: true });
    if (HAS_KEYBOARD) composer()?.focus({ preventScroll: true });
  }, [asked]);

  usePageKeys((event) => {
    const isHere = event.target === document.body || pane.current!.contains(event.target as Node);
    if (!isHere || event.key === 'Escape' || !(isPlain(event) || event.getModifierState('AltGraph'))) return;
    event.stopPropagation();
    if (/^(\S|Dead|Process)$/u.test(event.key)) composer()?.focus();
  }, true);
}
