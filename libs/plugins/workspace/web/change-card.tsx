/** The cards that changed files. Each is one line, which opens to its diff and its buttons. */
import {
  FilePen,
  GitMerge,
  History,
  Redo2,
  SquareTerminal,
  Undo2,
  UserPen,
  type LucideIcon,
} from 'lucide-react';
import type { ReactNode } from 'react';
import { useStream } from 'turnback/react';
import { count, formatTime, me } from 'turnback/ui';
import {
  fileCountOf,
  isLost,
  isRestorable,
  isReversal,
  isWork,
  labelFor,
  type ListedCard,
  type ReversalKind,
} from '../kind/index.js';
import { BackgroundStatus, StopBackground } from './background.js';
import { askToRestore, askToReverse, isRedoable } from './confirmations.js';
import { Disclosure } from './disclosure.js';
import { FileButtons, FileDiff, FileFacts, FileList } from './files.js';
import { DisabledReason, HostButton } from './host-button.js';
import { LostFiles, SideEffects } from './side-effects.js';
import type { WorkspaceProps } from './use-workspace.js';

type ChangeKind = 'edit' | 'command' | 'outside' | ReversalKind;

const ICONS: Record<ChangeKind, LucideIcon> = {
  edit: FilePen,
  command: SquareTerminal,
  outside: UserPen,
  undo: Undo2,
  redo: Redo2,
  restore: History,
  apply: GitMerge,
};

export const isChange = (card: ListedCard): card is ListedCard<ChangeKind> => card.kind in ICONS;

interface CardProps<K extends ChangeKind = ChangeKind> extends WorkspaceProps {
  readonly card: ListedCard<K>;
}

export function ChangeCard({ workspace, card }: CardProps) {
  const Icon = ICONS[isRedoable(card) ? 'undo' : isReversal(card) && card.restore ? 'redo' : card.kind];
  const [summary, body] = partsOf({ workspace, card });
  return (
    <article
      className={`card ${card.kind} ${isReversal(card) ? 'reversal' : ''} ${card.undone ? 'undone' : ''}`}
      aria-label={labelFor(me().user, card)}
    >
      <Disclosure
        summary={
          <>
            <Icon />
            {summary}
            {card.undone && <span className="badge">{isRedoable(card) ? 'Redone' : 'Undone'}</span>}
          </>
        }
        aside={
          (isReversal(card) || card.undone) && <Reverse workspace={workspace} card={card} look="quiet" />
        }
      >
        {body}
      </Disclosure>
    </article>
  );
}

/** A card's one line, and what it opens to. */
function partsOf({ workspace, card }: CardProps): [summary: ReactNode, body: ReactNode] {
  const [file] = card.files ?? [];
  if (card.kind === 'edit' && file) {
    return [
      <FileFacts key="summary" file={file} />,
      <>
        <FileDiff workspace={workspace} file={file} />
        <div className="card-actions">
          {!card.undone && <Reverse workspace={workspace} card={card} />}
          <FileButtons workspace={workspace} file={file} />
          {!card.undone && <DisabledReason workspace={workspace} folder={card.folder} />}
        </div>
      </>,
    ];
  }
  if (card.kind === 'command') {
    const props = { workspace, card };
    return [<CommandLine key="summary" {...props} />, <CommandBody key="body" {...props} />];
  }
  return [
    <span key="summary" className="subject grow">
      {labelFor(me().user, card)}
    </span>,
    <>
      <FileList workspace={workspace} card={card} />
      <div className="card-notes stack">
        {isReversal(card) && <SideEffects {...card} />}
        <p className="muted small">
          <time dateTime={card.at}>{formatTime(card.at)}</time>
          {card.kind === 'outside' &&
            ' · Made by a person or another program, so an undo keeps it unless you include it.'}
        </p>
      </div>
    </>,
  ];
}

function Reverse({ workspace, card, look }: CardProps & { readonly look?: 'quiet' }) {
  // The card that took back an undo or a redo has the button.
  if (card.undone && (card.kind === 'undo' || card.kind === 'redo')) return undefined;
  return (
    <HostButton
      workspace={workspace}
      folder={card.folder}
      look={look}
      icon={look ? undefined : Undo2}
      onClick={() => askToReverse(workspace, card)}
    >
      {card.undone || isRedoable(card) ? 'Redo' : 'Undo'}
    </HostButton>
  );
}

function CommandLine({ workspace, card }: CardProps<'command'>) {
  const background = useStream(workspace, (state) => state.background[card.id]);
  const files = fileCountOf(card);
  return (
    <>
      <span className="subject mono grow clip">{card.command}</span>
      {background && <BackgroundStatus {...background} />}
      {card.unfinished && <span className="badge">Didn’t finish</span>}
      {card.files?.some(isLost) && <span className="badge">Files lost</span>}
      {files > 0 && <span className="muted small">{count(files, 'file')}</span>}
    </>
  );
}

function CommandBody({ workspace, card }: CardProps<'command'>) {
  const { id, command, checkpoint, folder } = card;
  return (
    <>
      <pre className="command-text">{command}</pre>
      <FileList workspace={workspace} card={card} />
      <LostFiles {...card} />
      <div className="card-actions">
        {isRestorable(card) && !card.undone && <Reverse workspace={workspace} card={card} />}
        {!isWork(card) && !card.background && (
          <p className="muted small">
            {card.unfinished
              ? 'What changed while it ran counts as an outside edit.'
              : 'It changed no files.'}
          </p>
        )}
        <StopBackground workspace={workspace} id={id} />
        {checkpoint && (
          <>
            <HostButton
              workspace={workspace}
              folder={folder}
              icon={History}
              onClick={() => askToRestore(workspace, checkpoint)}
            >
              Restore checkpoint…
            </HostButton>
            <DisabledReason workspace={workspace} folder={folder} />
          </>
        )}
      </div>
    </>
  );
}
