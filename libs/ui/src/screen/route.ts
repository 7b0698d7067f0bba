/** The address is in the fragment, so the server has one page to serve and it opens offline. */
import { guardBack, isOnGuard } from '../controls/back.js';
import { Atom, useAtom } from '../controls/index.js';

function read(): readonly string[] {
  if (!location.hash.startsWith('#/')) return [];
  try {
    return location.hash.slice(2).split('/').filter(Boolean).map(decodeURIComponent);
  } catch {
    return [];
  }
}

/** The parts of the address: `#/notes/todo` is `['notes', 'todo']`. The first names the screen. */
export const route = new Atom(read());
addEventListener('hashchange', () => route.set(read()));

export const useRoute = () => useAtom(route);

export function hrefOf(...parts: readonly string[]): string {
  return `#/${parts.map((part) => encodeURIComponent(part).replaceAll('%3A', ':')).join('/')}`;
}

/** Goes to an address at once. With `replace`, Back doesn't return to this one. */
export function navigate(href: string, { replace = false } = {}): void {
  if (href === location.hash) return;
  history[replace || isOnGuard() ? 'replaceState' : 'pushState'](null, '', href);
  guardBack();
  route.set(read());
}
