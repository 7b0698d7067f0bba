/**
 * A conversation from two streams. What the user sends is an event in their space, and shows at once. When
 * the host hands it to the agent it becomes a card in the workspace, which is then shown in its place.
 */
import { MessageSquare } from 'lucide-react';
import { useEffect, useRef, type ReactNode } from 'react';
import { EmptyState } from 'turnback/ui';
import { isLive } from '../../sessions/kind/index.js';
import { MessageItem, useMessages, type Message, type SessionProps } from '../../sessions/web/index.js';
import { isReversal, joinParts, type ListedCard } from '../kind/index.js';
import { Activity } from './activity.js';
import { CardView } from './card.js';
import { LoadEarlier, useCards } from './paging.js';
import { BackToHere, RunFooter } from './runs.js';
import { mayHaveChanged, runsOf } from './timeline.js';
import type { WorkspaceProps } from './use-workspace.js';

/** Cards that may belong to no conversation and yet concern this one. */
const SHARED = { kinds: ['resume', 'warning', 'restore'], limit: 20 } as const;

/** The end of a run that stopped by itself, and the checkpoint before a command, are not shown. */
const isSilent = ({ kind, label }: ListedCard) =>
  kind === 'checkpoint' || (kind === 'stop' && label === 'The run ended');

export function Transcript(props: SessionProps & WorkspaceProps) {
  const { workspace, space, id, session } = props;
  const feed = useCards(workspace, { conversation: id });
  const shared = useCards(workspace, SHARED).items.filter(
    (card) =>
      card.conversation === null &&
      card.seq > (feed.items[0]?.seq ?? Infinity) &&
      (!isReversal(card) || card.told.includes(id)),
  );
  const cards = joinParts([...feed.items, ...shared].sort((a, b) => a.seq - b.seq));
  const runs = runsOf(cards);
  const lastChange = cards.findLast((card) => mayHaveChanged(card) && !card.undone)?.seq ?? 0;

  const { items: messages, waiting } = useMessages(space, id);
  const taken = cards.flatMap((card) => (card.kind === 'message' ? (card.sent ?? []) : []));
  const from = feed.more === false ? '' : cards[0]?.at;
  const untaken = messages.filter(({ seq, at }) => from !== undefined && at >= from && !taken.includes(seq));
  // A queued message stays last. One that no agent ever received is shown in order of time.
  const isQueued = ({ seq }: Message) => isLive(session) && seq > (taken.at(-1) ?? 0);
  const passedOver = untaken.filter((message) => !isQueued(message));
  const sentItem = (message: Message) => (
    <MessageItem key={message.command} message={message} waiting={waiting.includes(message)} />
  );

  const log = useRef<HTMLDivElement>(null);
  const lastSent = waiting.at(-1)?.command;
  useEffect(() => {
    if (lastSent) log.current!.scrollTop = 0;
  }, [lastSent]);

  const items: ReactNode[] = [];
  for (const card of cards) {
    while (passedOver[0] && passedOver[0].at < card.at) items.push(sentItem(passedOver.shift()!));
    if (card.kind === 'message') {
      const sent = messages.find(({ seq }) => seq === card.sent);
      items.push(
        <MessageItem key={card.id} message={sent ?? { ...card, stream: space.name, attachments: [] }}>
          {card.seq < lastChange && <BackToHere workspace={workspace} message={card} />}
        </MessageItem>,
      );
    } else if (!isSilent(card)) {
      items.push(
        <li key={(card.kind === 'reply' && card.partOf) || card.id}>
          <CardView workspace={workspace} card={card} />
        </li>,
      );
    }
    const run = runs.get(card.run!);
    if (run && card === run.cards.findLast(mayHaveChanged)) {
      items.push(
        <li key={`foot ${run.id}`}>
          <RunFooter workspace={workspace} run={run} />
        </li>,
      );
    }
  }
  items.push(...[...passedOver, ...untaken.filter(isQueued), ...waiting].map(sentItem));

  return (
    <div ref={log} className="transcript" role="log" aria-label="Conversation" tabIndex={0}>
      <div className="stack">
        <LoadEarlier feed={feed} />
        <ol className="cards">{items}</ol>
        <Activity {...props} />
      </div>
      {!items.length && feed.more === false && (
        <EmptyState icon={MessageSquare} title="Nothing said yet">
          Each file that the agent changes shows here as a card, which you can undo.
        </EmptyState>
      )}
    </div>
  );
}
