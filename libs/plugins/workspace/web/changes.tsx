import { FileDiff } from 'lucide-react';
import { useState } from 'react';
import { useStream } from 'turnback/react';
import { Button, EmptyState, formatTime } from 'turnback/ui';
import { CHANGE_KINDS, type CardQuery, type ListedCard } from '../kind/index.js';
import { CardView } from './card.js';
import { LoadEarlier, useCards } from './paging.js';
import { RunFooter } from './runs.js';
import { mayHaveChanged, runsOf } from './timeline.js';
import type { WorkspaceProps } from './use-workspace.js';

/** Messages too, since they name the runs. */
const KINDS = [...CHANGE_KINDS, 'message'] as const;

interface ChangesProps extends WorkspaceProps {
  readonly folder: string;
  readonly conversation?: string;
}

/** The Changes panel: a conversation's changes, or all in its folder. */
export function ChangesPanel({ workspace, folder, conversation }: ChangesProps) {
  const [isWhole, setWhole] = useState(conversation === undefined);
  return (
    <div className="panel stack">
      {conversation !== undefined && (
        <div className="segments row" role="group" aria-label="Changes to show">
          <Button look="quiet" aria-pressed={!isWhole} onClick={() => setWhole(false)}>
            This conversation
          </Button>
          <Button look="quiet" aria-pressed={isWhole} onClick={() => setWhole(true)}>
            Whole folder
          </Button>
        </div>
      )}
      <Changes workspace={workspace} where={isWhole ? { folder } : { conversation }} />
    </div>
  );
}

/** Changes by run, newest first. */
export function Changes({ workspace, where }: WorkspaceProps & { readonly where: CardQuery }) {
  const feed = useCards(workspace, { ...where, kinds: KINDS });
  const conversations = useStream(workspace, (state) => state.conversations);
  const runs = runsOf(feed.items);
  const item = (card: ListedCard) => (
    <li key={card.id}>
      <CardView workspace={workspace} card={card} />
    </li>
  );
  const groups = feed.items.toReversed().flatMap((card) => {
    const run = runs.get(card.run!);
    if (!run) return item(card);
    const work = run.cards.filter(mayHaveChanged);
    if (card !== work.at(-1)) return [];
    const title = run.message?.label || conversations?.[card.conversation!]?.title;
    return (
      <li key={run.id} className="run">
        <div className="run-head row">
          <h2 className="grow clip" dir="auto">
            {title}
          </h2>
          <time className="muted small" dateTime={card.at}>
            {formatTime(card.at)}
          </time>
        </div>
        <ol className="cards">
          {work.map(item)}
          <li>
            <RunFooter workspace={workspace} run={run} />
          </li>
        </ol>
      </li>
    );
  });
  return (
    <>
      {!groups.length && feed.more === false && (
        <EmptyState icon={FileDiff} title="No changes yet">
          Each edit is listed here with its run, and can be undone alone or with the rest.
        </EmptyState>
      )}
      <ol className="cards">{groups}</ol>
      <LoadEarlier feed={feed} />
    </>
  );
}
