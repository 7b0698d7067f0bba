import { randomUUID } from 'node:crypto';
import {
  refuse,
  type noneFetched,
  type AccessTracker,
  type Caller,
  type Event,
  type FilteredEvent,
  type History,
  type Kind,
  type OwnWrites,
  type Refusal,
  type RefusalCode,
  type Seen,
  type TracedEvent,
} from '#engine';
import type { IndexWork } from '#engine/large/index';
import type { Stored, LoadedStream } from '#log';
import type { CommandRequest, CommandResult } from '#protocol';
import type { OnProgress } from '#protocol/progress';
import { listParts, type JsonPart } from '../http/json-parts.js';
import type { PackedEvents } from './packed-events.js';

/** Who sends a command or reads a stream. */
export interface Sender extends Caller {
  /** The id of the credential used. */
  readonly credential: string | null;
  /** The server itself, or an admin: membership is not checked. */
  readonly privileged?: boolean;
  /** Set if they have asked to hear how a long job is going. */
  readonly onProgress?: OnProgress;
}

/** The server, acting by itself. */
export const SYSTEM: Sender = { actor: 'system', device: null, credential: null, privileged: true };

export const LOG_MOVED = refuse('busy', 'The log has grown since the worker’s position was checked');

/** A command that has passed validation. */
export interface Checked {
  readonly stream: string;
  readonly kind: Kind;
  readonly command: CommandRequest;
  /** The type and args as they were sent, in JSON. */
  readonly request: string;
  /** Identifies this command and its resent copies, so that its answer can be stored. Absent if it has no copies. */
  readonly key?: string;
}

/** A committed event, serialised once for all who are sent it. */
export interface Published {
  readonly event: Event;
  readonly json: JsonPart;
  readonly scope?: string;
  /** The history that it belongs to, as it then stood. */
  readonly history?: History;
  /** Set if read rules may hide some of it. */
  readonly traced?: TracedEvent;
  /** Set if this is what one member's filter has made of it. */
  readonly filtered?: FilteredEvent<Event>;
}

/** The JSON of a longer event stays text, which is encoded a piece at a time as it is sent. */
const ENCODED_AT_ONCE = 32 * 1024;

/** An event that has just been applied to `loaded`, ready to send. */
export function published(
  { model }: LoadedStream,
  event: Event,
  traced?: TracedEvent,
  text = JSON.stringify(event),
): Published {
  const { scope } = event;
  const json = text.length > ENCODED_AT_ONCE ? text : Buffer.from(text);
  return { event, json, scope, history: scope === undefined ? undefined : model.history(scope), traced };
}

/** What a stream's subscribers receive: its next events, or `reset` if their state no longer matches the log. */
export type Notice =
  | { readonly events: readonly Published[]; readonly origin?: object; readonly access?: AccessTracker }
  | 'reset';

/** Events that became durable together, and the stream as they left it. Read `loaded` at once: it moves on. */
export interface Commit {
  readonly loaded: LoadedStream;
  readonly notices: readonly Exclude<Notice, 'reset'>[];
}

/** A command's result, before it is put on the wire. */
export interface Answer extends Omit<CommandResult, 'events'> {
  readonly events: readonly Published[];
}

/** The connection that a command came on. */
export interface Origin {
  /** Its socket has closed, and its client may have reconnected and sent newer commands. */
  readonly gone: boolean;
  /** Whether the stream's last event is another sender's, and was made since this connection opened. */
  isBehind(loaded: LoadedStream): boolean;
}

/** A command waiting in its stream's queue. */
export interface QueuedCommand {
  readonly checked: Checked;
  readonly sender: Sender;
  /** Called once, straight after subscribers have been sent the command's events. */
  readonly reply: (answer: Answer | Refusal) => void;
  /** Its connection, whose subscription skips these events because the result carries them. */
  readonly origin?: Origin;
  /** Its connection had already closed when it was queued. */
  readonly late?: boolean;
  /** The refusal that it gets if it would make events. */
  writeRefusal?: Refusal;
  /** What the commands that waited offline have written through its connection. */
  readonly ownWrites?: OwnWrites;
  /** It is the stream's migration to its kind's version, and runs no action. */
  readonly migrates?: boolean;
  /** It comes back from its kind's relay, so it is not relayed again. */
  readonly fromRelay?: boolean;
  /** If set, it is refused with `LOG_MOVED` unless this is the stream's last `seq`. */
  readonly atSeq?: number;
  /** Runs just before it is decided, while the stream's other commands wait, and may refuse it. It never rejects but in an outage. */
  prepare?: (loaded: LoadedStream) => Promise<Refusal | undefined>;
  /** The hash of the stream's last event when `prepare` last ran. */
  preparedAt?: string;
  /** The work on indexes that has been done for it. */
  indexWork?: IndexWork[];
  /** The old events that the engine has asked for. */
  fetched?: Omit<ReturnType<typeof noneFetched>, 'events'> & {
    events: PackedEvents;
    bytes: number;
    audiences: Set<number>;
  };
  /** What the log says of the records that its `seen` leaves out, and the hash of the stream's last event then. */
  lookedUp?: { readonly at: string; readonly seen: Seen };
  /** Its `seen` with what the log says that its own device wrote, and the same hash. */
  withOwnVersions?: QueuedCommand['lookedUp'];
  /** What the log says of whether its sender could read the past texts that it names, by `PastText.key`. */
  couldRead?: Map<string, boolean>;
  /** Set if read rules hide the past text that its `base` or its `textAt` names. */
  hiddenText?: { base?: boolean; textAt?: boolean };
  /** Whether the stream holds each blob that its events would declare. */
  hasBlob?: Map<string, boolean>;
  /** Its answer, if that is known without deciding it. It has no events. */
  knownAnswer?: Answer | Refusal;
  /** How a copy of it was answered without events: a refusal's code, or `null` if it changed nothing. */
  answered?: RefusalCode | null;
  /** The events that a command with this id has already made. */
  earlier?: readonly Stored[];
  /** Those events as the sender sees them today, if read rules bind them. */
  earlierVisible?: readonly Event[];
}

/** The command that brings a stream up to its kind's version, unless it is there already. */
export function migrationOf(kind: Kind, stream: string, reply: QueuedCommand['reply']): QueuedCommand {
  const command = { id: randomUUID(), type: 'stream.migrate', args: { version: kind.version } };
  const request = JSON.stringify({ type: command.type, args: command.args });
  return { checked: { stream, kind, command, request }, sender: SYSTEM, reply, migrates: true };
}

/** The refusal of a failed migration names a record, which read rules may hide from a member. */
export function failedMigration(kind: Kind, refusal: Refusal): Refusal {
  return kind.readRules && refusal.code === 'internal'
    ? refuse(
        'internal',
        `The migration to version ${kind.version} failed, and changed nothing; an admin's read shows why`,
      )
    : refusal;
}

/** Has some of a kind's commands carried out elsewhere, and then submits their results. */
export interface Relay {
  takes(type: string): boolean;
  /** Never rejects. */
  carry(queued: QueuedCommand): Promise<Answer | Refusal>;
}

/** An answer as the JSON of a `CommandResult`. */
export function resultJson({
  id,
  stream,
  seq,
  events,
  history,
  summary,
  preview,
  missed,
}: Answer): JsonPart[] {
  const rest = JSON.stringify({ id, stream, seq, history, summary, preview, missed });
  return listParts(`${rest.slice(0, -1)},"events":[`, events, ']}');
}
