import { byRecord, fingerprint, movesOf, type Fact, type Kind, type Model, type Stack } from '#engine';
import { sizeOf, withoutPatches } from '#log';
import type { Rows, SentHistory } from '#protocol';
import type { Published, Sender } from '../dispatch/queued-command.js';
import { ClientHistories, summaryFor } from '../sync/held-histories.js';
import type { Address, Reader } from './reader.js';

/** The first answer brings the newest entries whole up to this size, so that a screenful stays small. */
const FIRST_ENTRIES_BYTES = 16 * 1024;

/** An entry that the client holds. */
interface SentEntry {
  readonly entry: Fact;
  /** Whether read rules kept its label and patches back. */
  readonly hidden: boolean;
  readonly name: string;
  readonly unwatch: readonly (() => void)[];
}

interface Listener {
  follow(scope: string): void;
  /** Has `touch` called when a record changes, until the returned function is called. */
  watch(address: Address): () => void;
}

const isHidden = ({ filter }: Reader, entry: Fact) => !!filter && filter.entry(entry) !== entry;

/**
 * The histories that a query subscription follows: the user's own, and where args pick among histories, those that
 * have an entry of the user's. Each entry crosses the wire once.
 */
export class SentHistories {
  /** By scope and `seq`. */
  private readonly sent = new Map<string, Map<number, SentEntry>>();
  private readonly changed = new Set<string>();
  /** This connection's latest events. The model holds a large one without its patches. */
  private readonly ownEvents = new Map<number, Fact>();
  private readonly policy: ClientHistories;
  private touched = false;
  /** While the first answer is made: the client's fingerprints, and the size of entries that may still be sent. */
  private first?: { readonly have: Set<string>; room: number };

  constructor(
    kind: Kind,
    sender: Sender,
    model: Model,
    private readonly listener: Listener,
  ) {
    this.policy = new ClientHistories(kind, sender);
    this.follow(this.policy.scope);
    const hasActed = ({ recent }: Stack) => recent.some(({ actor }) => actor === sender.actor);
    for (const scope of this.policy.many ? model.scopes() : [])
      if (Object.values(model.history(scope)).some(hasActed)) this.follow(scope);
  }

  get scopes(): string[] {
    return [...this.sent.keys()];
  }

  /** The entries that the next frame may show, or name in a summary. */
  entries(model: Model): Fact[] {
    const stacks = this.scopes.flatMap((scope) => Object.values(model.history(scope)));
    return stacks.flatMap(({ recent }) => (this.policy.unlimited ? recent.slice(-1) : recent));
  }

  /** Notes an event that is the user's, or in one of these histories. */
  note({ event }: Published, isOwn: boolean): void {
    const { scope } = event;
    if (scope === undefined || !(this.policy.many || this.sent.has(scope))) return;
    this.follow(scope);
    if (isOwn) this.ownEvents.set(event.seq, event);
  }

  /** Notes that a record of an entry has changed, which may hide or reveal the entry. */
  touch(): void {
    this.touched = true;
  }

  haveChanged(reader: Reader): boolean {
    for (const [scope, entries] of this.touched ? this.sent : [])
      for (const { entry, hidden } of entries.values())
        if (hidden !== isHidden(reader, entry)) this.changed.add(scope);
    this.touched = false;
    return this.changed.size > 0;
  }

  /** What a frame says of the histories. For the first answer, give the client's fingerprints: it takes out those that hold. */
  take(reader: Reader, have?: Set<string>): Pick<Rows, 'history' | 'histories' | 'summaries'> {
    const { scope, many, unlimited } = this.policy;
    const summaryOf = (each: string) => summaryFor(reader.filter, reader.model.history(each));
    const scopes = this.haveChanged(reader) ? [...this.changed] : undefined;
    this.first = have && { have, room: FIRST_ENTRIES_BYTES };
    const described = {
      history: summaryOf(scope),
      histories: unlimited ? undefined : scopes?.map((each) => [each, this.send(each, reader)] as const),
      summaries: unlimited && many ? scopes?.map((each) => [each, summaryOf(each)] as const) : undefined,
    };
    this.first = undefined;
    this.changed.clear();
    this.ownEvents.clear();
    return described;
  }

  private follow(scope: string): void {
    this.changed.add(scope);
    if (this.sent.has(scope)) return;
    this.sent.set(scope, new Map());
    this.listener.follow(scope);
  }

  private send(scope: string, reader: Reader): SentHistory {
    const { model } = reader;
    const [before, now] = [this.sent.get(scope)!, new Map<number, SentEntry>()];
    const sendEntry = (entry: Fact): Fact | string => {
      const known = before.get(entry.seq);
      if (known && known.hidden === isHidden(reader, known.entry)) {
        before.delete(entry.seq);
        now.set(entry.seq, known);
        return known.name;
      }
      const [shown, sent] = this.prepare((entry.unloaded && this.ownEvents.get(entry.seq)) || entry, reader);
      now.set(entry.seq, sent);
      return this.first?.have.delete(sent.name) ? sent.name : shown;
    };
    const sendStack = ({ recent, open }: Stack) => ({
      recent: recent.toReversed().map(sendEntry).reverse(),
      open,
    });
    const { undo, redo } = model.history(scope);
    const stacks = { undo: sendStack(undo), redo: sendStack(redo) };
    for (const { unwatch } of before.values()) for (const each of unwatch) each();
    this.sent.set(scope, now);
    const moves = [...now.values()].map(
      ({ entry, hidden }) => (!hidden && movesOf(model.schema, entry)) || {},
    );
    return { ...stacks, marks: model.marks.save(moves) };
  }

  /** An entry as the client is to hold it. */
  private prepare(entry: Fact, { filter }: Reader): [Fact, SentEntry] {
    const { first } = this;
    let shown = filter?.entry(entry) ?? entry;
    const hidden = shown !== entry;
    let name = fingerprint(shown);
    if (first && !first.have.has(name)) {
      const size = sizeOf(shown.writes) + sizeOf(shown.inverse);
      if (size <= first.room) first.room -= size;
      else if (!shown.unloaded) name = fingerprint((shown = withoutPatches(shown)));
    }
    const records = filter ? byRecord(entry.writes) : [];
    const ruled = records.filter(({ collection }) => filter!.tracker.kind.readRules!.has(collection));
    return [shown, { entry, hidden, name, unwatch: ruled.map((record) => this.listener.watch(record)) }];
  }
}
