import { CloudOff, MessageSquare, Unplug } from 'lucide-react';
import { memo, useEffect, useRef, type ReactNode } from 'react';
import { useStatus } from 'turnback/react';
import { Button, EmptyState, Notice, formatTime, me, useCanEdit } from 'turnback/ui';
import { useShownStatus } from '../list/status.js';
import type { SessionProps } from '../slots.js';
import { SentAttachment } from './attachment.js';
import { useMessages, type Message } from './messages.js';

interface MessageItemProps {
  /** Without an `actor` it is the user's own. */
  readonly message: Pick<Message, 'stream' | 'at' | 'text' | 'attachments'> & { readonly actor?: string };
  readonly waiting?: boolean;
  /** Buttons, beside its time. */
  readonly children?: ReactNode;
}

/** One sent message, as an item of a list. */
export const MessageItem = memo(function MessageItem({ message, waiting, children }: MessageItemProps) {
  const { stream, actor = me().user, at, text, attachments } = message;
  const isMine = actor === me().user;
  return (
    <li className={`message ${isMine ? '' : 'theirs'}`}>
      {attachments.length > 0 && (
        <ul className="attachments">
          {attachments.map((attachment, place) => (
            <li key={place}>
              <SentAttachment stream={stream} attachment={attachment} />
            </li>
          ))}
        </ul>
      )}
      {text && (
        <p className="bubble" dir="auto">
          {text}
        </p>
      )}
      <div className="under row">
        {children}
        <span className="muted small">
          {!isMine && `${actor} · `}
          {waiting ? 'Waiting to send' : <time dateTime={at}>{formatTime(at)}</time>}
        </span>
      </div>
    </li>
  );
});

/** The messages of a session that has no conversation with an agent. */
export function MessageList({ space, id, session }: SessionProps) {
  const { items: messages, waiting, more, problem, loadMore } = useMessages(space, id);
  const { live } = useStatus(space);
  const status = useShownStatus(session);
  const isEmpty = !messages.length && !waiting.length;
  const log = useRef<HTMLDivElement>(null);
  const lastSent = waiting.at(-1)?.command;
  useEffect(() => {
    if (lastSent) log.current!.scrollTop = 0;
  }, [lastSent]);
  const stop = useCanEdit(space) && (
    <Button onClick={() => void space.run('session.stop', { id })}>Stop waiting</Button>
  );
  return (
    <div ref={log} className="transcript" role="log" aria-label="Messages" tabIndex={0}>
      <div className="stack">
        {problem && (
          <Notice tone="danger" action={<Button onClick={loadMore}>Try again</Button>}>
            {problem}
          </Notice>
        )}
        {more && (
          <Button look="quiet" onClick={loadMore}>
            Show earlier messages
          </Button>
        )}
        {more === undefined && !live && (
          <Notice icon={CloudOff}>Earlier messages load once you are connected.</Notice>
        )}
        <ol className="stack">
          {[...messages, ...waiting].map((message) => (
            <MessageItem key={message.command} message={message} waiting={waiting.includes(message)} />
          ))}
        </ol>
        {status === 'unattached' && (
          <Notice tone="warning" icon={Unplug} action={stop}>
            No agent is attached to this session. Your messages are saved, but nothing will answer them.
          </Notice>
        )}
      </div>
      {isEmpty && more === false && (
        <EmptyState icon={MessageSquare} title="No messages yet">
          What you send here shows on all your devices.
        </EmptyState>
      )}
    </div>
  );
}
