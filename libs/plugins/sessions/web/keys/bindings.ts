/** Every shortcut, its default keys, and the user's own. */
import { useEffect, useEffectEvent } from 'react';
import { isTextBox, matchesKey } from 'turnback/react';
import { UNDO_KEYS, formatKey, isPageCovered } from 'turnback/ui';
import { preferences, usePreferences } from '../settings/preferences.js';
import { reservedFor } from './reserved.js';

const shortcut =
  (group: string) =>
  (title: string, ...keys: readonly string[]) => ({ group, title, keys });
const [anywhere, list, session] = [
  shortcut('On any screen'),
  shortcut('In the list'),
  shortcut('On the focused row, or a selection'),
];

/** What can't be undone needs a modifier, so that stray typing never starts or stops an agent. */
export const SHORTCUTS = {
  undo: anywhere('Undo', ...UNDO_KEYS.undo),
  redo: anywhere('Redo', ...UNDO_KEYS.redo),
  help: anywhere('Show shortcuts', '?'),
  settings: anywhere('Open settings', ','),
  create: list('New session', 'N'),
  createProject: list('New project', 'Shift+N'),
  search: list('Search', '/'),
  history: list('Show or hide history', 'H'),
  next: list('Next session', 'J', 'ArrowDown'),
  previous: list('Previous session', 'K', 'ArrowUp'),
  select: list('Select or deselect', 'X', 'Space'),
  selectAll: list('Select all', 'Mod+A'),
  menu: session('Open the menu', '.'),
  archive: session('Archive or unarchive', 'E'),
  pause: session('Pause or unpause', 'P'),
  snooze: session('Snooze or unsnooze', 'S'),
  bookmark: session('Bookmark or remove bookmark', 'B'),
  rename: session('Rename', 'R', 'F2'),
  move: session('Move to project', 'M'),
  moveUp: session('Move up', 'Alt+ArrowUp'),
  moveDown: session('Move down', 'Alt+ArrowDown'),
  close: session('Close or reopen', 'C'),
  pin: session('Pin or unpin', 'Alt+P'),
  stop: session('Stop', 'Alt+S'),
  restart: session('Restart', 'Alt+R'),
};

export type ShortcutId = keyof typeof SHORTCUTS;

export const SHORTCUT_IDS = Object.keys(SHORTCUTS) as ShortcutId[];

/** A shortcut's bindings. Other clients write preferences too, so anything but text, and any reserved key, is ignored. */
export function keysOf(id: ShortcutId): readonly string[] {
  const own = [preferences().keys[id]]
    .flat()
    .filter((key): key is string => typeof key === 'string' && key !== '')
    .filter((key) => SHORTCUTS[id].keys.includes(key) || !reservedFor(key));
  return own.length ? own : SHORTCUTS[id].keys;
}

/** A shortcut's first binding, formatted for a hint, and kept current. */
export function useHint(id: ShortcutId): string {
  usePreferences();
  return formatKey(keysOf(id)[0]!);
}

/** Whether a key press is for the page, and not for a field, dialog or menu. */
function isForPage(event: KeyboardEvent): boolean {
  const target = event.target as Element;
  const isPressingControl = event.key === ' ' && target.matches('button, input');
  const isInOverlay =
    isPageCovered() || target.closest('select, [role=dialog], [role=alertdialog], [role=menu]');
  return !event.defaultPrevented && !isTextBox(target) && !isPressingControl && !isInOverlay;
}

/** Calls `listener` for each key press that is for the page. With `first`, it comes before every shortcut. */
export function usePageKeys(listener: (event: KeyboardEvent) => void, first = false): void {
  const onKey = useEffectEvent((event: KeyboardEvent) => isForPage(event) && listener(event));
  useEffect(() => {
    const source: GlobalEventHandlers = first ? document : window;
    source.addEventListener('keydown', onKey);
    return () => source.removeEventListener('keydown', onKey);
  }, []);
}

/** Binds shortcuts for as long as the component is mounted. Only Next and Previous repeat when a key is held. */
export function useShortcuts(handlers: Partial<Record<ShortcutId, (event: KeyboardEvent) => void>>): void {
  usePageKeys((event) => {
    const id = SHORTCUT_IDS.find(
      (each) => handlers[each] && keysOf(each).some((key) => matchesKey(event, key)),
    );
    if (!id) return;
    event.preventDefault();
    if (!event.repeat || id === 'next' || id === 'previous') handlers[id]!(event);
  });
}
