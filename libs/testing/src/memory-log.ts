import {
  AccessTracker,
  Model,
  decide,
  filterFor,
  whoOf,
  missingEntries,
  recallEntries,
  type ReadFilter,
  noneFetched,
  recordsOf,
  toRecall,
  type Command,
  type Fact,
  type Kind,
  type CommandContext,
  type RawState,
  type Refusal,
} from '#engine';
import { modelWithTexts } from '#engine/text/model';

/** A value as it comes back from storage or the wire. */
export const throughJson = <T>(value: T): T => JSON.parse(JSON.stringify(value)) as T;

/** A model's state with a patch applied. The model is left as it was. */
export function stateWith({ seq, state }: Model, writes: Fact['writes']): RawState {
  const copy = new Model({ seq, state, histories: [] });
  copy.apply({ seq: seq + 1, writes } as Fact);
  return copy.state;
}

/** A stream held in memory: the engine, with a list in place of the database. */
export class MemoryLog {
  readonly events: Fact[] = [];
  readonly model = modelWithTexts();

  private readonly access?: AccessTracker;

  /** Replays these events, as JSON and with no action code. With a kind, its read rules hold. */
  constructor(events: readonly Fact[] = [], kind?: Kind) {
    if (kind?.readRules) this.access = new AccessTracker(kind, this.model);
    this.append(throughJson(events));
  }

  /** Decides a command, and fetches whatever old events the engine asks for. */
  decide(kind: Kind, command: Command, commandContext: CommandContext): Fact[] | Refusal {
    const fetched = noneFetched();
    const filter = commandContext.privileged ? undefined : this.filterOf(commandContext.actor);
    for (;;) {
      const decided = decide(kind, this.model, command, { ...commandContext, fetched, filter });
      if (!('missing' in decided)) return decided;
      const { missing } = decided;
      if ('recall' in missing) recallEntries(this.model, this.pick(toRecall(missing.recall, missing.steps)));
      else if ('migration' in missing) throw new Error('The stream has not been migrated');
      else if ('audiences' in missing)
        throw new Error('An event is too old for its read rules to be checked');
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

  /** Undefined if the kind has no read rule. */
  filterOf(user: string): ReadFilter | undefined {
    return this.access && filterFor(this.access, whoOf(this.model, user));
  }

  append(events: readonly Fact[]): void {
    for (const event of events) {
      this.events.push(event);
      const edits = this.model.apply(event);
      this.access?.note(event, edits);
    }
    recallEntries(this.model, this.pick(missingEntries(this.model)));
  }

  private pick(seqs: readonly number[]): Map<number, Fact> {
    return new Map(seqs.map((seq) => [seq, this.events[seq - 1]!]));
  }
}
