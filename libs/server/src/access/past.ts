/**
 * A stream's past as one member sees it. A past value is shown only if they, as they are today, can read its record
 * both as it was then and as it last was. The stream's tracker knows that for recent events, and this reads the
 * log for the rest: by taking the latest events back if it can, and otherwise by folding from a snapshot.
 */
import {
  AccessTracker,
  filterBaseline,
  filterEvent,
  targetsOf,
  type Event,
  type Fact,
  type FilteredEvent,
  type Held,
  type Model,
  type ReadFilter,
  type Trace,
  type TracedEvent,
} from '#engine';
import type { Log } from '#log';
import { PAGE, TurnbackError } from '#protocol';

/** Runs `work` while the stream's model holds only committed events. */
export type InQueue = <T>(work: () => T | Promise<T>) => Promise<T>;

type Traces = readonly (TracedEvent | undefined)[];

/** Readers that need the same events wait for one fold. */
const reaching = new WeakMap<AccessTracker, Promise<unknown>>();

export class Past {
  private readonly tracker: AccessTracker;

  constructor(
    private readonly log: Log,
    private readonly stream: string,
    private readonly filter: ReadFilter,
    /** The default suits a caller that is in the stream's queue already. */
    private readonly inQueue: InQueue = async (work) => work(),
  ) {
    this.tracker = filter.tracker;
  }

  /** Consecutive events. */
  async events(page: readonly Event[]): Promise<Event[]> {
    if (!page.length) return [];
    const after = page[0]!.seq - 1;
    await this.learn(page.flatMap(targetsOf));
    for (const { seq, baseline } of page)
      if (baseline && seq === this.tracker.baseline) await this.state({ seq, state: baseline });
    const shown = (traces: Traces) => this.filtered(page, traces).map((each, at) => each?.event ?? page[at]!);
    let traces = this.known(page);
    if (!traces) {
      const recent = await this.inQueue(async () => {
        const latest = await this.latest(after);
        return latest && shown(latest);
      });
      if (recent) return recent;
      await this.reach(after);
      traces = this.known(page) ?? (await this.replayed(page));
    }
    const isOpen = traces.every((each) => !each?.mentions.length && !each?.sources.length);
    return isOpen && !page.some(({ baseline }) => baseline) ? [...page] : this.inQueue(() => shown(traces));
  }

  /**
   * The events from a cursor to the head, each undefined if it is seen as it is. There are none if the reader
   * needs a snapshot instead. Call it in the stream's queue.
   */
  async catchUp(events: readonly Event[]): Promise<(FilteredEvent<Event> | undefined)[] | undefined> {
    await this.learnOpen(events.flatMap(targetsOf));
    const traces = this.known(events) ?? this.takenBack(events);
    const filtered = traces && this.filtered(events, traces);
    return filtered?.some((each) => each?.concealed.length) ? undefined : filtered;
  }

  /** Learns what the filter needs in order to judge a past state. */
  async state({ seq, state }: Pick<Model, 'seq' | 'state'>): Promise<void> {
    const [next] = await this.log.reader.page(this.stream, seq, 1, ['stream.migrate']);
    if (next && !next.event.declarations)
      throw new TurnbackError(
        'not_found',
        `Event ${seq} is in the middle of a migration, where no read rule applies`,
      );
    const isGone = (collection: string) =>
      Object.keys(state[collection] ?? {}).some((id) => this.filter.seesLatest(collection, id) === undefined);
    if ([...this.tracker.kind.readRules!.keys()].some(isGone)) await this.reach(seq);
  }

  /** Learns what the filter needs in order to judge these entries of histories. */
  async entries(entries: readonly Fact[]): Promise<void> {
    const unknown = entries.filter((entry) => this.filter.seesEntry(entry) === undefined);
    await this.learn(unknown.map(({ seq }) => seq));
  }

  /** Learns who could read the records of these events and of their sources, then and when last seen. */
  async learn(seqs: readonly number[]): Promise<void> {
    const ruled = await this.learnOpen(seqs);
    if (!ruled.length) return;
    await this.audiences(ruled);
    const first = ruled.find(({ seq }) => this.lacksRemovals(this.tracker.traceOf(seq)));
    if (first) await this.reach(first.seq - 1);
  }

  /** Learns who could read the records of these events at the time. */
  async audiences(events: readonly Fact[]): Promise<void> {
    const from = events.reduce((least, { seq, joins = seq }) => Math.min(least, joins), Infinity) - 1;
    const until = events.reduce((most, { seq }) => Math.max(most, seq), 0);
    await this.replay(from, until);
  }

  /** Extends the tracker back to the event after `seq`, as far as its size allows. */
  reach(seq: number): Promise<void> {
    const { tracker } = this;
    const extend = async () => {
      if (!tracker.full && Math.max(seq, tracker.baseline) < tracker.since)
        await this.replay(seq, tracker.since);
    };
    const done = (reaching.get(tracker) ?? Promise.resolve()).then(extend, extend);
    reaching.set(tracker, done);
    return done;
  }

  /** Learns those of these events and their sources that name no ruled record, and returns the others, oldest first. */
  private async learnOpen(seqs: readonly number[]): Promise<Event[]> {
    const { tracker } = this;
    const read = new Map<number, Event>();
    const unknown = (each: number): number[] =>
      read.has(each) ? [] : (tracker.traceOf(each)?.sources.flatMap(unknown) ?? [each]);
    for (let wanted = seqs.flatMap(unknown); wanted.length;) {
      const events = [...(await this.log.reader.pick(this.stream, [...new Set(wanted)])).values()];
      for (const event of events) read.set(event.seq, event);
      wanted = events.flatMap(targetsOf).flatMap(unknown);
    }
    const oldestFirst = [...read.values()].sort((a, b) => a.seq - b.seq);
    return oldestFirst.filter((event) => !tracker.traceFor(event) && event.seq > tracker.baseline);
  }

  /** The events' traces, if the tracker has all that the filter needs, which then needs no record of the time. */
  private known(events: readonly Event[]): Traces | undefined {
    const { tracker, filter } = this;
    const traces = [];
    for (const event of events) {
      if (event.erased) {
        traces.push(undefined);
        continue;
      }
      const trace = event.seq <= tracker.baseline ? this.unknowable(event) : tracker.describe(event);
      const flips = trace?.mentions.some(
        ({ was, is }) => was !== undefined && is !== undefined && filter.sees(was) !== filter.sees(is),
      );
      if (!trace || flips || (event.seq > tracker.baseline && this.lacksRemovals(trace))) return undefined;
      traces.push({ ...trace, edits: [], model: tracker.model });
    }
    return traces;
  }

  /** Nothing before an erasure can be folded, so its ruled records are hidden. */
  private unknowable(event: Event): Trace {
    const mentions = this.tracker
      .ruledIn(event)
      .map(({ collection, id }) => ({ collection, id, was: false, is: false }));
    return { mentions, sources: targetsOf(event) };
  }

  private lacksRemovals(trace: Trace | undefined): boolean {
    return !!trace?.mentions.some(
      ({ collection, id }) => this.filter.seesLatest(collection, id) === undefined,
    );
  }

  /** The traces of the events after `seq`, if they are few and can be taken back. */
  private async latest(seq: number): Promise<Traces | undefined> {
    const behind = this.tracker.model.seq - seq;
    const page = behind <= PAGE.most ? await this.log.reader.page(this.stream, seq, behind) : [];
    return page.length === behind ? this.takenBack(page.map(({ event }) => event)) : undefined;
  }

  private takenBack(events: readonly Event[]): Traces | undefined {
    const { kind, model, baseline } = this.tracker;
    const after = model.seq - events.length;
    const recent = new AccessTracker(kind, model, baseline, after);
    const traces = after >= baseline ? recent.noteLatest(events) : undefined;
    if (traces) this.tracker.adopt(recent, model.seq);
    return traces;
  }

  private async replayed(page: readonly Event[]): Promise<Traces> {
    const early = page.filter(({ seq }) => seq <= this.tracker.baseline);
    const traces = [...this.known(early)!];
    if (early.length < page.length)
      await this.replay(page[early.length]!.seq - 1, page.at(-1)!.seq, (more) => traces.push(...more));
    return traces;
  }

  /** Folds the events after `from` up to `until` in a model of their own, and teaches the tracker their traces. */
  private async replay(from: number, until: number, seen?: (traces: Traces) => void): Promise<void> {
    const { kind, baseline } = this.tracker;
    const past = await this.log.load(this.stream, { baseline }, Math.max(from, baseline));
    past.access = new AccessTracker(kind, past.model, baseline);
    await this.log.advance(past, until, (_page, traces) => seen?.(traces));
    this.tracker.adopt(past.access, until);
  }

  private filtered(events: readonly Event[], traces: Traces) {
    const held: Held = new Map();
    return events.map((event, at): FilteredEvent<Event> | undefined => {
      if (event.baseline) return { event: filterBaseline(this.filter, event), revealed: [], concealed: [] };
      return traces[at] && filterEvent(this.filter, event, traces[at], held);
    });
  }
}
