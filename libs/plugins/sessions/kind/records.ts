import type { Action, JsonObject } from 'turnback/engine';

export type Status = 'starting' | 'running' | 'paused' | 'ended';

export type Session = {
  title: string;
  projectId: string | null;
  /** Orders the rows of a project, compared bytewise. */
  position: string;
  status: Status;
  archived: boolean;
  closed: boolean;
  bookmarked: boolean;
  pinned: boolean;
  snoozedUntil: string | null;
  /** The stream in which the session is a conversation, under the same id. */
  workspace?: string;
};

export type Project = { name: string };

export type Toasts = { sessionActions: boolean; sessionArchived: boolean; deletions: boolean };

export type Preferences = { toasts: Toasts; keys: JsonObject };

/**
 * A message's attachment: a blob's hash, alone or with what a screen needs to show it. In a command, `item` is the
 * id of the item that holds it in a draft.
 */
export type Attachment =
  string | { blob: string; name?: string; type?: string; size?: number; item?: string };

export type Space = {
  sessions: Session;
  projects: Project;
  preferences: Preferences;
  items: JsonObject;
};

export type SpaceAction<A> = Action<Space, A>;

export const DEFAULT_PREFERENCES: Preferences = {
  toasts: { sessionActions: false, sessionArchived: false, deletions: true },
  keys: {},
};

/** Whether a session has, or is getting, a running agent. */
export function isLive({ status }: Pick<Session, 'status'>): boolean {
  return status === 'starting' || status === 'running';
}

/** An item whose id starts so is a file in a draft, which only its `user` can read. */
export const DRAFT_FILE_PREFIX = 'attachment-';
