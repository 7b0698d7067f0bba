/** An open session has the keyboard, so that what is typed there is never taken for the list's shortcuts. */
import { useEffect, type RefObject } from 'react';
import { Atom, useAtom } from 'turnback/ui';
import { usePageKeys } from '../keys/bindings.js';
import { focusedRow, selection } from '../list/selection.js';

/** On a touch screen, focusing the composer would raise the keyboard over the messages. */
const HAS_KEYBOARD = matchMedia('(pointer: fine)').matches;

const request = new Atom({ pending: false });

/** Gives the focus to the session that is open, or is being opened. */
export const focusPane = () => request.set({ pending: true });

let openingAside: string | undefined;

/** Keeps a session that is being opened from taking the focus. */
export const openWithoutFocus = (id: string) => void (openingAside = id);

/** Whether the pointer has been used since a row's link last got a key. */
let isPointing = false;
addEventListener('pointerdown', () => (isPointing = true), true);
addEventListener(
  'keydown',
  ({ target }) => (isPointing &&= !(target as Element).matches?.('.session a')),
  true,
);

/** Whether the user has gone to the list. Pressing a button leaves the focus on it, but is not leaving the session. */
const isInList = () =>
  selection.value.size > 0 ||
  (focusedRow() !== undefined && !(isPointing && document.activeElement!.matches('button')));

/** A press that types or moves about, and is no command. */
export const isPlain = ({ ctrlKey, metaKey, altKey }: KeyboardEvent) => !ctrlKey && !metaKey && !altKey;

/** For the open session: takes the focus on opening, and sends stray typing to the composer, if there is one. */
export function usePaneFocus(pane: RefObject<HTMLElement | null>, id: string): void {
  const composer = () => pane.current?.querySelector<HTMLElement>('.composer textarea');
  const asked = useAtom(request);
  useEffect(() => {
    const isWanted =
      asked.pending || (id !== openingAside && !document.activeElement?.closest('input, [role=dialog]'));
    [asked.pending, openingAside] = [false, undefined];
    if (!isWanted) return;
    pane.current!.focus({ preventScroll: true });
    if (HAS_KEYBOARD) composer()?.focus({ preventScroll: true });
  }, [asked, id]);

  usePageKeys((event) => {
    const target = event.target as Element;
    const isTyping = /^(\S|Dead|Process)$/u.test(event.key);
    const isHere = target === document.body || pane.current!.contains(target) || (isTyping && !isInList());
    if (!isHere || event.key === 'Escape' || !(isPlain(event) || event.getModifierState('AltGraph'))) return;
    event.stopPropagation();
    if (isTyping) composer()?.focus();
  }, true);
}
