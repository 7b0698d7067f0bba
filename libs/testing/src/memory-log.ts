import {
  Model,
  decide,
  noneFetched,
  recordsOf,
  type Command,
  type Fact,
  type Kind,
  type CommandContext,
  type Refusal,
} from '#engine';

/** A value as it comes back from storage or the wire. */
export const throughJson = <T>(value: T): T => JSON.parse(JSON.stringify(value)) as T;

/** A stream held in memory: the engine, with a list in place of the database. */
export class MemoryLog {
  readonly events: Fact[] = [];
  readonly model = new Model();

  /** Replays these events, as JSON and with no action code. */
  constructor(events: readonly Fact[] = []) {
    this.append(throughJson(events));
  }

  /** Decides a command, and fetches whatever old events the engine asks for. */
  decide(kind: Kind, command: Command, commandContext: CommandContext): Fact[] | Refusal {
    const fetched = noneFetched();
    for (;;) {
      const decided = decide(kind, this.model, command, { ...commandContext, fetched });
      if (!('missing' in decided)) return decided;
      const { missing } = decided;
      if ('recall' in missing) this.model.recall(this.pick(missing.recall));
      else if ('migration' in missing) throw new Error('The stream has not been migrated');
      else if ('records' in missing)
        fetched.records.set(
          missing.at,
          recordsOf(new MemoryLog(this.events.slice(0, missing.at)).model, missing.records),
        );
      else if ('seqs' in missing)
        for (const seq of missing.seqs) fetched.events.set(seq, this.events[seq - 1]!);
      else
        fetched.entries.set(
          missing.entry,
          this.events.findLast(({ entry }) => entry === missing.entry) ?? null,
        );
    }
  }

  append(events: readonly Fact[]): void {
    for (const event of events) {
      this.events.push(event);
      this.model.apply(event);
    }
    this.model.recall(this.pick(this.model.missing()));
  }

  private pick(seqs: readonly number[]): Map<number, Fact> {
    return new Map(seqs.map((seq) => [seq, this.events[seq - 1]!]));
  }
}
