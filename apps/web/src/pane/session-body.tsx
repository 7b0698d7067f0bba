import { MessageList } from './message-list.js';
import type { SessionProps } from './session-pane.js';

/** All that is between a session's header and its composer. */
export function SessionBody(props: SessionProps) {
  return <MessageList {...props} />;
}
