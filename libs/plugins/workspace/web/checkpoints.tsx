import { Flag, History, Plus, Trash2 } from 'lucide-react';
import { Confirm, Prompt, count, formatTime, openDialog } from 'turnback/ui';
import { withoutRepeats, type ListedCard } from '../kind/index.js';
import { askToRestore } from './confirmations.js';
import { HostButton } from './host-button.js';
import { LoadEarlier, useCards } from './paging.js';
import type { WorkspaceProps } from './use-workspace.js';

interface CheckpointsProps extends WorkspaceProps {
  readonly folder: string;
  /** Where the card of a restore goes. */
  readonly conversation?: string;
}

/** A folder's checkpoints, newest first. */
export function CheckpointsPanel(props: CheckpointsProps) {
  const { workspace, folder } = props;
  const feed = useCards(workspace, { folder, kinds: ['checkpoint'] });
  const naming = (
    <Prompt
      title="New checkpoint"
      description="It saves the whole folder as it is now, and is kept until you delete it."
      label="Name"
      action="Save"
      onSubmit={(name) => workspace.run('checkpoint.create', { name, folder })}
    />
  );
  return (
    <div className="panel stack">
      <div className="row">
        <p className="grow muted small">One is also taken before each prompt and command.</p>
        <HostButton workspace={workspace} icon={Plus} onClick={() => openDialog(naming)}>
          New checkpoint
        </HostButton>
      </div>
      <ul className="rows">
        {withoutRepeats(feed.items.filter((card) => card.kind === 'checkpoint'))
          .toReversed()
          .map((card) => (
            <Checkpoint key={card.id} {...props} card={card} />
          ))}
      </ul>
      <LoadEarlier feed={feed} />
    </div>
  );
}

function Checkpoint(props: CheckpointsProps & { readonly card: ListedCard<'checkpoint'> }) {
  const { workspace, folder, conversation, card } = props;
  const { id, name, label, at, fileCount, uncaptured, head } = card;
  const title = name || label;
  const facts = [
    formatTime(at),
    count(fileCount, 'file'),
    uncaptured > 0 && `${uncaptured} uncaptured`,
    head,
  ];
  const deleting = (
    <Confirm
      title="Delete this checkpoint?"
      description={`“${title}” can’t be restored after that. The files in the folder stay as they are.`}
      action="Delete"
      danger
      onSubmit={() => void workspace.run('checkpoint.delete', { id })}
    />
  );
  return (
    <li className="row">
      {name === undefined ? <History className="muted" /> : <Flag className="named" />}
      <div className="grow">
        <p className="clip" dir="auto" title={title}>
          {title}
        </p>
        <p className="muted small">
          {facts.flatMap((fact) => (fact ? fact.replaceAll(' ', '\u00a0') : [])).join(' · ')}
        </p>
      </div>
      <HostButton
        workspace={workspace}
        folder={folder}
        look="quiet"
        className="restore"
        aria-label={`Restore ${title}`}
        onClick={() => askToRestore(workspace, id, { conversation })}
      >
        Restore…
      </HostButton>
      <HostButton
        workspace={workspace}
        folder={folder}
        look="quiet"
        className="icon"
        icon={Trash2}
        aria-label={`Delete ${title}`}
        title="Delete"
        onClick={() => openDialog(deleting)}
      />
    </li>
  );
}
