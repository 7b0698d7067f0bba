/** The confirmation dialog of each command that changes a workspace's files. */
import { History } from 'lucide-react';
import type { ReactNode } from 'react';
import type { TurnbackError } from 'turnback/client';
import { invert } from 'turnback/files/model';
import { Button, InlineCode, Notice, count, openDialog } from 'turnback/ui';
import {
  describeUnnamed,
  fileCountOf,
  isReversal,
  type Branch,
  type Card,
  type CardFile,
  type ListedCard,
} from '../kind/index.js';
import { ChangeDialog, type ChangeDialogProps } from './change-dialog.js';
import { FileDiff, FileList } from './files.js';
import { explainRefusal } from './refusals.js';
import { SideEffects, extentOf } from './side-effects.js';
import type { WorkspaceProps, WorkspaceStream } from './use-workspace.js';

function RestoreButton({ workspace, checkpoint }: WorkspaceProps & { readonly checkpoint: string }) {
  return (
    <Button icon={History} onClick={() => askToRestore(workspace, checkpoint)}>
      Restore checkpoint…
    </Button>
  );
}

/** Offers the checkpoint that a refused undo names. */
const offeringCheckpoint = (workspace: WorkspaceStream) => (refusal: TurnbackError) => {
  const { text, checkpoint } = explainRefusal('workspace.undo', refusal);
  return (
    checkpoint && (
      <div className="wrapping">
        <Notice tone="danger" action={<RestoreButton workspace={workspace} checkpoint={checkpoint} />}>
          {text}
        </Notice>
      </div>
    )
  );
};

interface Wording extends Omit<ChangeDialogProps, 'workspace' | 'preview'> {
  /** The first sentence, given “3 files across 2 runs”. */
  readonly lead: (extent: string, card: Card) => string;
  /** The lines that it puts back, where they are known before the write. */
  readonly lines?: CardFile;
}

function ask(workspace: WorkspaceStream, { lead, lines, ...question }: Wording): void {
  const preview = (card: Card): ReactNode => (
    <>
      <p>{lead(isReversal(card) ? extentOf(card) : count(fileCountOf(card), 'file'), card)}</p>
      {isReversal(card) && card.warning && (
        <Notice tone="warning">
          <InlineCode text={card.warning} />
        </Notice>
      )}
      {fileCountOf(card) > 0 && (
        <div className="card">
          <FileList workspace={workspace} card={card} isPreview />
          {lines && (
            <div className="opened">
              <FileDiff workspace={workspace} file={lines} />
            </div>
          )}
        </div>
      )}
      {isReversal(card) &&
        card.elsewhere?.map(({ path, run, change }) => (
          <Notice key={`${path} ${run ?? change}`} tone="warning">
            The agent {run ? 'also changed' : 'may also have changed'} files in {path}.{' '}
            {change ? 'Those stay changed.' : 'Undo those in that folder.'}
          </Notice>
        ))}
      {isReversal(card) && card.unnamed && <p>{describeUnnamed(card.unnamed)}</p>}
      {isReversal(card) && <SideEffects {...card} />}
    </>
  );
  openDialog(<ChangeDialog workspace={workspace} preview={preview} {...question} />);
}

const mergeNote = ({ files }: Card) =>
  files?.some(({ merged }) => merged) ? ' Later edits are kept, by a merge.' : '';

/** Whether reversing a card brings changes back. */
export const isRedoable = (card: Card): boolean =>
  isReversal(card) && (card.restore ? card.restore === 'undone' : card.kind === 'undo');

/** Reverses one edit, command, undo, redo, restore or apply. One that is undone is made again. */
export function askToReverse(workspace: WorkspaceStream, card: ListedCard): void {
  const { undone, files = [] } = card;
  const [file] = card.kind !== 'edit' ? [] : undone ? files : invert(files);
  const action = undone || isRedoable(card) ? 'Redo' : 'Undo';
  ask(workspace, {
    type: undone ? 'workspace.redo' : 'workspace.undo',
    args: { change: card.id },
    title: file
      ? `${action} the change to ${file.path}?`
      : action === 'Redo'
        ? 'Redo these changes?'
        : 'Undo this?',
    action,
    lines: file,
    instead: offeringCheckpoint(workspace),
    lead(extent, plan) {
      if (!fileCountOf(plan)) return 'The files are already as this would leave them.';
      if (file && undone) return `This change is made again.${mergeNote(plan)}`;
      if (file)
        return `${file.after ? 'These lines are put back.' : 'This change made the file.'}${mergeNote(plan)}`;
      return `This changes ${extent}.${mergeNote(plan)}`;
    },
  });
}

/** Undoes a run, or all from its message on. */
export function askToUndoSpan(workspace: WorkspaceStream, how: 'run' | 'backTo', run: string): void {
  const since = how === 'run' ? 'of this run' : 'since you sent this message';
  ask(workspace, {
    type: 'workspace.undo',
    args: { [how]: run },
    title: how === 'run' ? 'Undo all in this run?' : 'Undo files back to here?',
    action: 'Undo',
    lead: (extent, plan) => `This takes back the changes ${since}: ${extent}.${mergeNote(plan)}`,
    instead: offeringCheckpoint(workspace),
  });
}

/** `conversation` is where the card of the restore goes. */
export function askToRestore(
  workspace: WorkspaceStream,
  checkpoint: string,
  { conversation, force }: { conversation?: string; force?: true } = {},
): void {
  const anyway = (
    <Button onClick={() => askToRestore(workspace, checkpoint, { conversation, force: true })}>
      Restore anyway…
    </Button>
  );
  const otherBranch = ({ detail }: TurnbackError) => {
    const [where, advice] = detail.split(' Switch back, ');
    return (
      advice && (
        <div className="wrapping">
          <Notice tone="warning" action={anyway}>
            {where}
          </Notice>
        </div>
      )
    );
  };
  ask(workspace, {
    type: 'workspace.restore',
    args: { checkpoint, conversation, force },
    title: 'Restore this checkpoint?',
    action: 'Restore',
    idle: 'The folder is already as it was at this checkpoint.',
    lead: (extent) => `The whole folder goes back to how it was, which changes ${extent}. You can undo this.`,
    instead: otherBranch,
  });
}

export function askToApply(workspace: WorkspaceStream, id: string, { name }: Branch): void {
  ask(workspace, {
    type: 'branch.apply',
    args: { branch: id },
    title: 'Apply to main workspace?',
    action: 'Apply',
    idle: `The main workspace already has everything on ${name}.`,
    lead: (_extent, card) =>
      `${count(fileCountOf(card), 'file')} from ${name} will land in the main workspace. You can undo this.`,
  });
}

export function askToDiscard(workspace: WorkspaceStream, id: string, { name }: Branch): void {
  ask(workspace, {
    type: 'branch.discard',
    args: { branch: id },
    title: 'Discard this branch?',
    action: 'Discard',
    danger: true,
    lead(extent, card) {
      const files = fileCountOf(card);
      const unmerged = files
        ? `${extent} that ${files === 1 ? 'is' : 'are'} not merged`
        : 'nothing that is not merged';
      return `${name} has ${unmerged}. You can recover the branch later.`;
    },
  });
}
