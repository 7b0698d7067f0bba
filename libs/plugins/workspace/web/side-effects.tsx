/** All that an undo, a redo, a restore or an apply does, beyond its own files. */
import type { ReactNode } from 'react';
import type { Uncaptured } from 'turnback/files/model';
import { count } from 'turnback/ui';
import { INLINE_FILES, REASONS, fileCountOf, isLost, type Card, type Reversal } from '../kind/index.js';
import { Disclosure } from './disclosure.js';
import { Path } from './files.js';
import { useSessions } from './sessions.js';

/** A list with more rows than this starts closed. */
const OPEN_UP_TO = 4;
const LOST = 'Deleted with no copy, and can’t come back';

interface PathsProps {
  readonly title: string;
  readonly rows: readonly (readonly [path: string, remark: string])[];
  readonly isLoss?: boolean;
}

function Paths({ title, rows, isLoss }: PathsProps) {
  if (!rows.length) return undefined;
  const heading = <strong className="grow">{title}</strong>;
  const list = (
    <ul>
      {rows.map(([path, remark], at) => (
        <li key={at} className="row">
          <Path path={path} />
          <span className="remark muted small clip">{remark}</span>
        </li>
      ))}
    </ul>
  );
  const amount = <span className="badge">{`${rows.length}${rows.length < INLINE_FILES ? '' : '+'}`}</span>;
  return (
    <section className={`paths ${isLoss ? 'loss' : ''}`} aria-label={title}>
      {isLoss || rows.length <= OPEN_UP_TO ? (
        <>
          <p className="line row">{heading}</p>
          {list}
        </>
      ) : (
        <Disclosure
          summary={
            <>
              {heading}
              {amount}
            </>
          }
        >
          {list}
        </Disclosure>
      )}
    </section>
  );
}

/** The edits of people and other conversations, and the files that are left alone. */
export function SideEffects({ others, uncaptured }: Reversal): ReactNode {
  const sessions = useSessions(others.flatMap(({ conversation }) => conversation ?? []));
  const edits = (fate: string, isDuring = false) =>
    others
      .filter((edit) => edit.fate === fate && Boolean(edit.during) === isDuring)
      .map(
        ({ path, conversation, title }) =>
          [path, conversation ? `“${sessions[conversation]?.title ?? title}”` : 'edited outside'] as const,
      );
  const unsaved = (lost?: true) =>
    uncaptured
      .filter((each) => each.lost === lost && !each.movedTo)
      .map(({ path, reason }) => [path, REASONS[reason]] as const);
  const moved = uncaptured.flatMap(({ path, movedTo }) =>
    movedTo ? [[path, `now ${movedTo}`] as const] : [],
  );
  return (
    <>
      <Paths title="Changed during the run, and undone too" rows={edits('taken', true)} isLoss />
      <Paths title="Changed during the run, perhaps by you, and kept" rows={edits('kept', true)} />
      <Paths title="Edits by others that it takes away" rows={edits('taken')} isLoss />
      <Paths title="Edits by others that stay" rows={edits('kept')} />
      <Paths title={LOST} rows={unsaved(true)} isLoss />
      <Paths title="Moved with no copy, so move these back yourself" rows={moved} />
      <Paths title="Uncaptured, and so left alone" rows={unsaved(undefined)} />
    </>
  );
}

/** The uncaptured files that a command deleted. */
export function LostFiles({ files = [] }: Card): ReactNode {
  const rows = files
    .filter(isLost)
    .map(({ path, before }) => [path, REASONS[(before as Uncaptured).reason]] as const);
  return (
    rows.length > 0 && (
      <div className="card-notes">
        <Paths title={LOST} rows={rows} isLoss />
      </div>
    )
  );
}

/** “3 files across 2 runs”. */
export function extentOf(card: Card & Reversal): string {
  const { length } = card.runs;
  return count(fileCountOf(card), 'file') + (length ? ` across ${count(length, 'run')}` : '');
}
