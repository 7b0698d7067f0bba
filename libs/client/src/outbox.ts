import type { Command, Event, Seen, TextEdits, UNSEEN } from '#engine';
import type { CommandRequest, CommandResult, TurnbackError } from '#protocol';
import { keyOf, OUTBOX, type JsonStore } from './storage.js';

/** A command as it is stored. Once it may have been sent, `command` never changes, so a retry sends the same one. */
export interface Queued {
  readonly stream: string;
  readonly command: Command;
  /** When it was issued. Its prediction always runs at this time. */
  readonly at: string;
  /** The label of its predicted event. Absent if it was predicted to change nothing. */
  readonly label?: string;
  /** What the device saw of its records. Absent in format 1, and if it may overwrite. */
  readonly seen?: Seen | typeof UNSEEN;
  /** The last confirmed event when it was issued. Absent in format 1. */
  readonly seenAt?: number;
  /** The events since then of the commands before it. Only the outbox's first command has them. */
  readonly follows?: CommandRequest['follows'];
  /** Set if it changed nothing and its answer was lost. It is sent again as a dry run, to learn what it would overwrite. */
  readonly lost?: true;
  /** The version of the kind that it was made under; `null` if the stream was opened without one. Absent for 1. */
  readonly version?: number | null;
  /** The version whose shape `seen` has, if that is another. */
  readonly seenVersion?: number;
  /** Set if its stream was opened with `sync: 'queries'`, so that sending it later doesn't load the whole stream. */
  readonly partial?: true;
  /** Set while it is a step in a text's chain: see typing.ts. Only a chain's first step has `seq` or `text`. */
  readonly typing?: {
    readonly path: string;
    readonly edits: TextEdits;
    readonly seq?: number;
    readonly text?: string;
  };
  /** A lane is one client's queue. Its commands are sent by one client at a time, in `order`. */
  readonly lane: string;
  readonly order: number;
}

/** A stored command, with the version that it was made under. */
export const versioned = ({ command, version = 1 }: Queued): Command => ({
  ...command,
  version: version ?? undefined,
});

/** A command that has no answer yet. */
export interface OutboxItem {
  queued: Queued;
  /** Absent if it was issued before a reload, or in another tab. */
  settle?: (answer: CommandResult | TurnbackError) => void;
  /** What `settle` settles. Typing that is composed into the command shares it. */
  answer?: Promise<CommandResult>;
  /** Whether it was sent on the current socket. */
  sent?: boolean;
  /** Set once the command is known to have committed. Lists the events received for it, which may be none. */
  events?: Event[];
}

/** How many commands may be in flight at once. A `subscribe` must be able to name them all. */
const WINDOW = 50_000;

/** One user's unanswered commands for one stream, in order. */
export class Outbox {
  /** The command that this client added last. */
  last?: OutboxItem;
  private readonly items = new Map<string, OutboxItem>();

  constructor(
    private readonly store: JsonStore,
    private readonly user: string,
  ) {}

  get size(): number {
    return this.items.size;
  }

  get first(): OutboxItem | undefined {
    return this.items.values().next().value;
  }

  get(id: string | undefined): OutboxItem | undefined {
    return this.items.get(id!);
  }

  all(): OutboxItem[] {
    return [...this.items.values()];
  }

  /** The commands that may be in flight. */
  window(): OutboxItem[] {
    return this.all().slice(0, WINDOW);
  }

  /** Adds a new command, and returns whether it fits in the window of commands in flight. */
  add(item: OutboxItem): boolean {
    this.update((this.last = item));
    return this.items.set(item.queued.command.id, item).size <= WINDOW;
  }

  update(item: OutboxItem, changes?: Partial<Queued>): void {
    this.store.set(this.key(item), (item.queued = { ...item.queued, ...changes }));
  }

  /** Adds commands that are already in storage. */
  adopt(stored: readonly Queued[]): void {
    for (const queued of stored)
      if (!this.get(queued.command.id)) this.items.set(queued.command.id, { queued });
  }

  remove(item: OutboxItem): void {
    this.items.delete(item.queued.command.id);
    this.store.set(this.key(item));
  }

  /**
   * The commands that the server is known to have processed: each one that committed, and all before it
   * in its lane. Any of these without events was a no-op or was refused, and must not run again.
   */
  passed(): Set<OutboxItem> {
    const lanes = new Set<string>();
    const passed = new Set<OutboxItem>();
    for (const item of this.all().reverse()) {
      if (item.events) lanes.add(item.queued.lane);
      if (item.queued.lost ?? lanes.has(item.queued.lane)) passed.add(item);
    }
    return passed;
  }

  private key({ queued }: OutboxItem): string {
    return keyOf(OUTBOX, this.user, queued.stream, queued.command.id);
  }
}
