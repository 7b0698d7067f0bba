import { History, X } from 'lucide-react';
import { useEffect } from 'react';
import type { HistoryEntry } from 'turnback/client';
import type { Direction } from 'turnback/engine';
import { useHistory } from 'turnback/react';
import {
  DIRECTIONS,
  EmptyState,
  IconButton,
  failedMoves,
  formatTime,
  move,
  reviewFailures,
  useAtom,
  useBackCloses,
  useCanEdit,
} from 'turnback/ui';
import type { SpaceProps } from '../space.js';
import { FailedMoves } from './failed-moves.js';

interface EntriesProps extends SpaceProps {
  readonly direction: Direction;
  readonly title: string;
  readonly entries: readonly HistoryEntry[];
}

function Entries({ space, direction, title, entries }: EntriesProps) {
  const { name, icon } = DIRECTIONS[direction];
  const canEdit = useCanEdit(space);
  if (!entries.length) return null;
  return (
    <>
      <h3 className="nav-heading row">{title}</h3>
      <ol className={direction} aria-label={title}>
        {entries.map(({ entry, label, at }) => (
          <li key={entry} className="row">
            <div className="grow">
              <div className="label">{label}</div>
              <time className="muted small" dateTime={at}>
                {formatTime(at)}
              </time>
            </div>
            <IconButton
              icon={icon}
              label={`${name}: ${label}`}
              disabled={!canEdit}
              onClick={() => move(space, direction, entry)}
            />
          </li>
        ))}
      </ol>
    </>
  );
}

/** Both stacks as one timeline, newest first. Any entry can be taken back, not only the top one. */
export function HistoryPanel({ space, onClose }: SpaceProps & { readonly onClose: () => void }) {
  const { undo = [], redo = [] } = useHistory(space).entries ?? {};
  const failed = useAtom(failedMoves).filter(({ stream }) => stream === space.name);
  const canEdit = useCanEdit(space);
  const hasEntries = undo.length + redo.length > 0;
  // An erasure empties the history, and must take the failures too.
  useEffect(reviewFailures, [hasEntries]);
  useBackCloses(true, onClose);
  return (
    <aside className="screen history-panel" aria-label="History">
      <header className="screen-header row">
        <h2 className="grow">History</h2>
        <IconButton icon={X} label="Close history" onClick={onClose} />
      </header>
      {hasEntries || failed.length > 0 ? (
        <div className="screen-body">
          <FailedMoves moves={failed} canEdit={canEdit} />
          <Entries space={space} direction="redo" title="Undone" entries={redo.toReversed()} />
          <Entries space={space} direction="undo" title="Done" entries={undo} />
        </div>
      ) : (
        <EmptyState icon={History} title="Nothing to undo yet">
          Your last 25 actions appear here, from all your devices.
        </EmptyState>
      )}
    </aside>
  );
}
