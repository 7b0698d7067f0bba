/** What a command that has waited is sent with, so that the server can tell whether it overwrites a later change. */
import { byRecord, OwnWrites, patched, pathOf, UNSEEN, type Event, type Model } from '#engine';
import type { CommandRequest, CommandResult, TurnbackError } from '#protocol';
import type { Connection } from './connection.js';
import { versioned, type Outbox, type OutboxItem } from './outbox.js';
import type { Replica } from './replica.js';
import { trimSeen } from './seen-recorder.js';

/** A command names at most this many runs of its device's earlier events. Leaving one out at worst causes a false conflict. */
const MOST_FOLLOWED = 1000;

/** The fields that an event changed, as they were before it. A hidden event has no inverse. */
export function recordsBefore({ inverse = [] }: Partial<Event>): Pick<Model, 'get'> {
  const records = new Map(
    byRecord(inverse).map((each) => [pathOf(each.collection, each.id), patched({}, each)]),
  );
  return { get: (collection, id) => records.get(pathOf(collection, id)) };
}

export class WaitedCommands {
  /** What the outbox's earlier commands have written, which its later ones may overwrite. */
  readonly ownWrites = new OwnWrites();
  /** An upper bound on when another device last wrote to the stream, by this device's clock. */
  changedAt = Infinity;

  constructor(
    private readonly replica: Replica,
    private readonly connection: Connection,
  ) {}

  /** Stores the answered commands' events with the next command, so that the server won't take them for another device's. */
  noteAnswers(answers: readonly [OutboxItem, CommandResult | TurnbackError][], outbox: Outbox): void {
    const next = outbox.first;
    if (!next || !answers.length) return;
    const follows: [first: number, last: number][] = [];
    const add = ([first, last]: readonly [number, number]) => {
      if (follows.at(-1)?.[1] === first - 1) follows.at(-1)![1] = last;
      else if (last > next.queued.seenAt!) follows.push([first, last]);
    };
    next.queued.follows?.forEach(add);
    for (const [{ queued }, answer] of answers) {
      queued.follows?.forEach(add);
      (answer as Partial<CommandResult>).events?.forEach(({ seq }) => add([seq, seq]));
    }
    outbox.update(next, { follows: follows.slice(-MOST_FOLLOWED) });
  }

  /** The command with what its device saw. */
  withSeen({ queued, settle }: OutboxItem): CommandRequest {
    const { stream, seen, seenVersion, seenAt, follows, lost, at } = queued;
    const command = { ...versioned(queued), seenAt, follows, dryRun: lost };
    if (seen === UNSEEN) {
      // Skip the check if the command only waited for the stream to load, or is newer than every remote change.
      const awayUntil = settle ? this.connection.awayUntil : Infinity;
      return Date.parse(at) <= Math.min(awayUntil, this.changedAt) ? { ...command, seen } : command;
    }
    return seen
      ? { ...command, seenVersion, seen: trimSeen(this.ownWrites.addTo(stream, seen), this.replica.get) }
      : command;
  }
}
