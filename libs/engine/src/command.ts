import type { CallerView } from './access/caller-view.js';
import type { Caller, Context, Revert } from './action.js';
import type { Fact } from './event.js';
import type { Stack } from './history.js';
import type { JsonObject } from './json.js';
import type { Steps } from './large/steps.js';
import type { Refusal } from './refusal.js';
import type { OwnWrites, Seen, UNSEEN } from './seen.js';

/** A command whose args have been checked. */
export interface Command {
  readonly id: string;
  readonly type: string;
  readonly args: unknown;
  /** Consecutive undoable commands of one history with the same `group` are one entry. */
  readonly group?: string;
  /** The version of the kind that it was made under. Default: the current one. */
  readonly version?: number;
  /** The version whose shape the records in `seen` have. Default: `version`. */
  readonly seenVersion?: number;
  /** Values that the state must still hold; no `value` means absent. */
  readonly expect?: readonly { readonly path: string; readonly value?: unknown }[];
  /** On a command that waited offline: what its device saw. It is no part of the command's identity. */
  readonly seen?: Seen | typeof UNSEEN;
}

/** Old events that the caller has fetched, in answer to `MissingEvents`. */
export interface FetchedEvents {
  readonly events: Pick<ReadonlyMap<number, Fact>, 'get' | 'has'>;
  /** The latest event of each entry asked for, or `null` if it has none. */
  readonly entries: ReadonlyMap<string, Fact | null>;
  /** By `seq` and path: records as that event left them. */
  readonly records: ReadonlyMap<number, ReadonlyMap<string, JsonObject | undefined>>;
  /** `revertFetched`. It comes with the events, so the bundle of a client, which fetches none, leaves its code out. */
  revert(decision: object, plan: Revert, seqs: number[]): Steps<Refusal | MissingEvents | undefined>;
  /** The entry that an event is on a stack, if it is on it. It comes with the events for the same reason. */
  entryOn(stack: Stack, event: Fact): Fact | undefined;
}

/** The circumstances of a command. The engine has no clock and no log, so both are handed in. */
export interface CommandContext extends Caller, Pick<Context, 'credential'> {
  readonly stream: string;
  readonly now: string;
  /** The server itself, or an admin: membership is not checked. */
  readonly privileged?: boolean;
  /** Set if the kind has read rules, and they bind the caller. */
  readonly filter?: CallerView;
  readonly fetched?: FetchedEvents;
  /** What the device's earlier waiting commands wrote. */
  readonly ownWrites?: OwnWrites;
}

/** What to fetch from the log before deciding again. */
export interface MissingEvents {
  readonly missing:
    /** Events for `fetched.events`. */
    | { readonly seqs: readonly number[] }
    /** An entry for `fetched.entries`. */
    | { readonly entry: string }
    /** The paths of records for `fetched.records`, as of an event. */
    | { readonly records: readonly string[]; readonly at: number }
    /** Events whose records' audiences `filter` must learn. */
    | { readonly audiences: readonly Fact[] }
    /** Not from the log: the stream must first be migrated to this version. */
    | { readonly migration: number }
    /** Older entries of a history, as `toRecall` lists them for these steps, for `recallEntries`. */
    | { readonly recall: Stack; readonly steps: number };
}
