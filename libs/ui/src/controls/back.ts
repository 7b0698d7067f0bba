/**
 * On a phone, Back closes the top panel before it leaves the screen.
 *
 * While any panel is open, the browser's history has one extra entry with the same address: the guard. A panel that
 * is closed some other way leaves the guard in place, because `history.back` is asynchronous and would race with a
 * navigation. The next navigation replaces a leftover guard, and Back skips it.
 */
import { useEffect, useEffectEvent } from 'react';

/** What closes each open panel, the top one last. */
const panels = new Set<() => void>();

export const isOnGuard = () => history.state === 'guard';

/** The address, while the current entry is the guard. */
let guarded = isOnGuard() ? location.hash : undefined;

/** Adds the guard if a panel needs it. Call it after each navigation. */
export function guardBack(): void {
  if (panels.size && !isOnGuard()) history.pushState('guard', '');
  guarded = isOnGuard() ? location.hash : undefined;
}

addEventListener('popstate', () => {
  if (guarded === location.hash && !isOnGuard()) {
    const close = [...panels].at(-1) ?? (() => history.back());
    panels.delete(close);
    close();
  }
  guardBack();
});

/** Makes Back on a phone close something that covers the screen, while it is open. */
export function useBackCloses(isOpen: boolean, close: () => void): void {
  const onBack = useEffectEvent(close);
  useEffect(() => {
    if (!isOpen || !matchMedia('(width < 760px)').matches) return;
    const panel = () => onBack();
    panels.add(panel);
    guardBack();
    return () => void panels.delete(panel);
  }, [isOpen]);
}
