import { Redo2, Undo2 } from 'lucide-react';
import { useEffect } from 'react';
import type { Stream } from '#client';
import type { Direction, Kind } from '#engine/public';
import { useHistory, useStatus, useUndoShortcuts, type UndoKeys } from '#react';
import { me } from '../account/account.js';
import { IconButton, isPageCovered, useAtom } from '../controls/index.js';
import { useCanEdit } from '../streams/hooks.js';
import { loadFailedMoves } from './failed-moves.js';
import { reportMove, reviewFailures } from './failures.js';
import { labelOf } from './label.js';
import { afterMove, lastMove, move, undoTarget } from './moves.js';
import { reportRefusal } from './refusals.js';

/** While the component is mounted, the undo keys act on this stream. */
export function useUndoTarget(stream: Stream<Kind>): void {
  useEffect(() => {
    undoTarget.set(stream);
    return () => undoTarget.set(undefined);
  }, [stream]);
}

const APPLE = /Mac|iPhone|iPad/.test(navigator.platform);

const KEY_NAMES: Record<string, string> = {
  ArrowUp: '↑',
  ArrowDown: '↓',
  Mod: APPLE ? 'Cmd' : 'Ctrl',
  Alt: APPLE ? 'Option' : 'Alt',
};

/** A key binding, with the names that this device's keyboard uses. */
export const formatKey = (binding: string) =>
  binding.replace(/Arrow(Up|Down)|Mod|Alt/g, (name) => KEY_NAMES[name]!);

/** The default bindings. The first of each is shown in hints. */
export const UNDO_KEYS: UndoKeys = { undo: ['Mod+Z'], redo: ['Mod+Y', 'Mod+Shift+Z'] };

/** An account's plug-ins never change, so every render calls the same hooks. */
const useUndoDefaults = () =>
  me().plugins.find((plugin) => plugin.useUndoDefaults)?.useUndoDefaults!() ?? { keys: UNDO_KEYS };

function Shortcuts({ stream, keys }: { readonly stream: Stream<Kind>; readonly keys: UndoKeys }) {
  useUndoShortcuts(stream, {
    keys,
    when: ({ repeat }) => !repeat && !isPageCovered(),
    onMove: (moved, direction) => afterMove(stream, moved, direction),
  });
  return null;
}

/** Binds the undo keys, and reports failed undos and refused commands. A page has one. */
export function UndoOutlet() {
  const { keys, stream: fallback } = useUndoDefaults();
  const stream = useAtom(undoTarget) ?? fallback;
  const isOnline = useStatus(me().client).connection === 'online';
  useEffect(loadFailedMoves, []);
  useEffect(() => {
    if (isOnline) reviewFailures();
  }, [isOnline]);
  useEffect(() => {
    const { refusals$, moves$ } = me().client;
    // A refusal can come before `run` returns, and so before a form has claimed it.
    const subscription = refusals$.subscribe((refused) => queueMicrotask(() => reportRefusal(refused)));
    subscription.add(moves$.subscribe(reportMove));
    return () => subscription.unsubscribe();
  }, []);

  const last = useAtom(lastMove);
  return (
    <p className="visually-hidden" aria-live="polite">
      {stream && <Shortcuts stream={stream} keys={keys} />}
      {last && (last.direction === 'undo' ? 'Undone' : 'Redone')}
    </p>
  );
}

/** The name and icon of each direction. */
export const DIRECTIONS = { undo: { name: 'Undo', icon: Undo2 }, redo: { name: 'Redo', icon: Redo2 } };

interface MoveButtonProps {
  readonly stream: Stream<Kind>;
  readonly direction: Direction;
  readonly className?: string;
}

/** Undo or Redo, for a header. Its tooltip names the action. */
export function MoveButton({ stream, direction, className }: MoveButtonProps) {
  const next = useHistory(stream)[direction === 'undo' ? 'nextUndo' : 'nextRedo'];
  const hint = formatKey(useUndoDefaults().keys[direction][0]!);
  const canEdit = useCanEdit(stream);
  const { name, icon } = DIRECTIONS[direction];
  return (
    <IconButton
      className={className}
      icon={icon}
      label={name}
      title={next ? `${name}: ${labelOf(stream.name, next.label)} (${hint})` : `Nothing to ${direction}`}
      disabled={!next || !canEdit}
      data-repeats
      onClick={() => move(stream, direction)}
    />
  );
}
