/** The ways to undo more than one change. */
import { Undo2 } from 'lucide-react';
import { LineCounts, count } from 'turnback/ui';
import type { ListedCard } from '../kind/index.js';
import { askToUndoSpan } from './confirmations.js';
import { HostButton } from './host-button.js';
import { mayHaveChanged, spanOf, type Run } from './timeline.js';
import type { WorkspaceProps } from './use-workspace.js';

/** What a run changed, and Undo all in this run. Nothing, if none of its changes is in effect. */
export function RunFooter({ workspace, run }: WorkspaceProps & { readonly run: Run }) {
  const span = spanOf(run.cards);
  if (!run.cards.some((card) => mayHaveChanged(card) && !card.undone)) return undefined;
  return (
    <div className="run-foot row">
      <span className="muted small grow clip">
        {run.message && span.paths.size > 0 && (
          <>
            {count(span.paths.size, 'file')} <LineCounts {...span} />
          </>
        )}
      </span>
      <HostButton
        workspace={workspace}
        folder={run.cards[0]!.folder}
        look="quiet"
        icon={Undo2}
        onClick={() => askToUndoSpan(workspace, 'run', run.id)}
      >
        Undo all in this run
      </HostButton>
    </div>
  );
}

interface BackToProps extends WorkspaceProps {
  readonly message: ListedCard<'message'>;
}

export function BackToHere({ workspace, message: { id, folder } }: BackToProps) {
  return (
    <HostButton
      workspace={workspace}
      folder={folder}
      look="quiet"
      className="back-to"
      icon={Undo2}
      onClick={() => askToUndoSpan(workspace, 'backTo', id)}
    >
      Undo files back to here
    </HostButton>
  );
}
