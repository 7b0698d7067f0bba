/**
 * Protocol v1. Each WebSocket message is one `{event, data}` frame:
 *
 *     hello      ─▶  welcome, or error and close
 *     subscribe  ─▶  events from the cursor on, or snapshot; then events as they commit
 *     query      ─▶  rows, which a subscription with queries gets in place of snapshots and events
 *     command    ─▶  result or error
 *     presence   ─▶  presence, with the others' values; then again as they change
 *     ping       ─▶  pong, which also comes unasked during a slow upload
 *
 * Frames take effect in the order sent. A subscriber's own events may come only in `result`, so a
 * client applies the events of both frames and ignores a `seq` that it already has. REST carries
 * the same commands, results and snapshots.
 */
import type {
  Command,
  Event,
  Fact,
  HistorySummary,
  JsonObject,
  RawState,
  Role,
  SavedHistory,
  SavedModel,
  TextAt,
  TextEdits,
} from '#engine';
import type { PresenceChanges, SharePresence } from './presence.js';
import type { Problem } from './problem.js';
import type { Query, Rows } from './queries.js';

/** A position in a stream's log. */
export interface Cursor {
  readonly seq: number;
  readonly hash: string;
}

export interface CommandRequest extends Command {
  /** Appends nothing, and returns what would be appended in `preview`. */
  readonly dryRun?: boolean;
  /** A new number has a command decided again that was refused, or changed nothing, under the same id. */
  readonly attempt?: number;
  /** On a command that waited: the last event that its device knew of. Records that `seen` leaves out are checked from there. */
  readonly seenAt?: number;
  /** The events after `seenAt` that the device's earlier commands made, as runs of `seq`. */
  readonly follows?: readonly (readonly [first: number, last: number])[];
  /** The sender's copy of a text that this command changes. It asks for `missed`. */
  readonly textAt?: TextAt;
}

export interface CommandResult {
  readonly id: string;
  readonly stream: string;
  /** That of its last event, or the head if it made none. */
  readonly seq: number;
  readonly events: readonly Event[];
  readonly history: HistorySummary;
  /** What the kind's `summary` says of the state that `history` describes. */
  readonly summary?: JsonObject;
  readonly preview?: readonly Fact[];
  /** Answers `textAt`: the edits that lead from that text to the one after `seq`, unless it has gone or started afresh. */
  readonly missed?: { readonly seq: number; readonly edits?: TextEdits };
}

export interface Identity {
  readonly user: string;
  /** The user's own stream. Only a server with a plug-in that gives users one sends it. */
  readonly home: string;
}

export interface Membership {
  readonly stream: string;
  readonly role: Role;
  /** The `seq` of its latest erasure, if it has had one. A copy from before it may hold erased data. */
  readonly baseline?: number;
}

export interface Subscribe {
  readonly stream: string;
  readonly after?: Cursor;
  /** Command ids; the answer's `committed` names those that made events. */
  readonly pending?: readonly string[];
  /** Asks for the entries of the caller's bounded history with a snapshot. */
  readonly stacks?: boolean;
  /** By a name of the client's choice. With it, even if empty, the subscription gets `rows` frames. */
  readonly queries?: Readonly<Record<string, Query>>;
  /** With `queries`: the fingerprints of the records and history entries that the client holds, between spaces. */
  readonly have?: string;
  /** With `queries`: the fingerprints of its records, in less space than in `have`. See `sketch.ts`. */
  readonly sketch?: readonly number[];
  /** With `queries`: the version of the client's kind. */
  readonly version?: number;
}

/** Where args pick among unlimited histories, for a client that asked for `stacks`: summaries by scope. */
export type Summaries = readonly (readonly [scope: string, summary: HistorySummary])[];

export interface Snapshot<S = RawState> extends Cursor {
  readonly stream: string;
  readonly state: S;
  readonly history: HistorySummary;
  readonly stacks?: SavedHistory;
  /** In place of `stacks`, where args pick among bounded histories: all of them. */
  readonly histories?: SavedModel['histories'];
  readonly summaries?: Summaries;
  /** With `stacks`: what a client needs in order to fold and undo their entries as the server does. */
  readonly declarations?: SavedModel['declarations'];
  readonly marks?: SavedModel['marks'];
  readonly committed?: readonly string[];
  /** The time since the stream's last event, if the `subscribe` had `pending`. */
  readonly idleMs?: number;
}

/** What a client holds of the histories that it may act in. */
export type HeldHistories = Pick<Snapshot, 'stacks' | 'histories' | 'summaries' | 'marks'>;

export interface Events {
  readonly stream: string;
  readonly events: readonly Event[];
  readonly history: HistorySummary;
  /** Those of the histories that these events belong to. */
  readonly summaries?: Summaries;
  /**
   * For a client that asked for `stacks`, when read rules have altered these events: its histories after them. It
   * replaces all that it holds of any history, and drops the earlier events from its storage.
   */
  readonly historyReset?: HeldHistories;
  /** Present on the answer to a `subscribe` that had `pending`. */
  readonly committed?: readonly string[];
}

/** One entry of a history, as listed. `at` is when the original action was taken. */
export interface HistoryEntry {
  readonly entry: string;
  readonly type: string;
  readonly label: string;
  readonly at: string;
  /** The event whose inverse the next step applies; also the cursor for the next page. */
  readonly seq: number;
}

/** A command's refusal has `id` and `stream`. One with `stream` alone ends that subscription. */
export interface ErrorData extends Problem {
  readonly id?: string;
  readonly stream?: string;
}

type Frame<E extends string, D> = { readonly event: E; readonly data: D };

export type ClientFrame =
  | Frame<'hello', { readonly token: string; readonly device?: string; readonly parts?: boolean }>
  | Frame<'subscribe', Subscribe>
  | Frame<'unsubscribe', { readonly stream: string }>
  /** Opens or replaces the queries of these names, and closes those that are `null`. */
  | Frame<'query', { readonly stream: string; readonly queries: Readonly<Record<string, Query | null>> }>
  | Frame<'command', CommandRequest & { readonly stream: string }>
  | Frame<'presence', SharePresence>
  | Frame<'ping', Record<string, never>>;

export type ServerFrame =
  | Frame<'welcome', Identity & { readonly expiresAt?: string }>
  | Frame<'snapshot', Snapshot>
  | Frame<'events', Events>
  | Frame<'rows', Rows>
  /**
   * A subscription with queries has ended, since a patch can't say what changed. Subscribe again. With `width`, it is
   * the answer to a `subscribe` whose sketch was too small: send one that wide, or list the records in `have`.
   */
  | Frame<'resubscribe', { readonly stream: string; readonly width?: number }>
  | Frame<'presence', PresenceChanges>
  | Frame<'result', CommandResult>
  | Frame<'error', ErrorData>
  /** A piece of a long frame's text, if `hello` asked for `parts`. A browser shows nothing of a message until it is whole. */
  | Frame<'part', { readonly text: string; readonly last?: true }>
  | Frame<'pong', Record<string, never>>;
