/**
 * A stream's past as one member sees it. A past value is shown only if they, as they are today, can read its record
 * both as it was then and as it last was. The stream's tracker knows that for recent events, and this reads the
 * log for the rest: by taking the latest events back if it can, and otherwise by folding from a snapshot.
 */
import { LRUCache } from 'lru-cache';
import {
  AccessTracker,
  audienceOf,
  filterBaseline,
  filterEvent,
  includes,
  pathOf,
  targetsOf,
  whoOf,
  type Event,
  type Fact,
  type FilteredEvent,
  type Held,
  type Model,
  type ReadFilter,
  type Trace,
  type TracedEvent,
} from '#engine';
import { listOf, listState, narrowedLists, stateOf, visitAll } from '#engine/large/index';
import type { LoadedStream, Log } from '#log';
import { inSlices } from '#log/slices';
import { PAGE, TurnbackError } from '#protocol';
import { ErasedPast } from './erased-past.js';
import { removalsBetween } from './removals.js';

/** Runs `work` while the stream's model holds only committed events. */
export type InQueue = <T>(work: () => T | Promise<T>) => Promise<T>;

type Traces = readonly (TracedEvent | undefined)[];

type Mention = Trace['mentions'][number];
type Key = Pick<Mention, 'collection' | 'id'>;

/** Whether an event makes a record that stays visible to a member, or hides it from them. */
const flipsFor = (filter: ReadFilter, { was, is }: Mention) =>
  was !== undefined && is !== undefined && filter.sees(was) !== filter.sees(is);

/** Each stream's latest fold, which the next one waits for. */
const folding = new WeakMap<AccessTracker, Promise<unknown>>();

/** Each stream as it was at the end of the last page folded, so that the next page doesn't load it again. */
const lastFolded = new LRUCache<AccessTracker, LoadedStream>({ max: 4, ttl: 10_000, ttlAutopurge: true });

/** Further ahead than this many events, a snapshot is the quicker start. */
const MOST_SKIPPED = 20_000;

/** The stretches of the log that hold these events and their groups, oldest first. Near ones are joined. */
function runsOf(events: readonly Pick<Fact, 'seq' | 'joins'>[]): { from: number; until: number }[] {
  const runs: { from: number; until: number }[] = [];
  const spans = events.map(({ seq, joins = seq }) => ({ from: joins - 1, until: seq }));
  for (const span of spans.sort((a, b) => a.from - b.from)) {
    const last = runs.at(-1);
    if (last && span.from <= last.until + PAGE.usual) last.until = Math.max(last.until, span.until);
    else runs.push(span);
  }
  return runs;
}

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
    const targets = page.flatMap(targetsOf);
    // Ruled targets within the page are learnt with it.
    await this.learn(targets.filter((seq) => seq <= Math.max(after, this.tracker.baseline)));
    await this.learnOpen(targets);
    for (const { seq, baseline } of page)
      if (baseline && seq === this.tracker.baseline) await this.state({ seq, state: baseline });
    const early = page.filter(({ seq }) => seq <= this.tracker.baseline);
    if (early.some((event) => this.tracker.ruledIn(event).length)) {
      await this.erasedPast();
      const gone = this.unjudgedIn(this.known(early)!);
      if (gone.length) await this.reach(after, gone);
    }
    const shown = async (traces: Traces) =>
      (await this.filtered(page, traces)).map((each, at) => each?.event ?? page[at]!);
    const known = this.known(page);
    if (known) {
      const isOpen = known.every((each) => !each?.mentions.length && !each?.sources.length);
      return isOpen && !page.some(({ baseline }) => baseline) ? [...page] : this.inQueue(() => shown(known));
    }
    const recent = await this.inQueue(async () => {
      const latest = await this.latest(after);
      return latest && shown(latest);
    });
    if (recent) return recent;

    const traces = [...this.known(early)!];
    const until = page.at(-1)!.seq;
    const folded = await this.replay(after + early.length, until, (more) => traces.push(...more));
    this.tracker.adopt(folded.access!, until);
    const gone = this.unjudgedIn(traces.slice(early.length));
    if (gone.length) await this.reach(after, gone);
    const events = await this.inQueue(() => shown(traces));
    // Until here the traces needed it to stay as it is.
    lastFolded.set(this.tracker, folded);
    return events;
  }

  /**
   * The events from a cursor to the head, each undefined if it is seen as it is. There are none if the reader
   * needs a snapshot instead. Call it in the stream's queue.
   */
  async catchUp(events: readonly Event[]): Promise<(FilteredEvent<Event> | undefined)[] | undefined> {
    await this.learnOpen(events.flatMap(targetsOf));
    const traces = this.known(events) ?? this.takenBack(events);
    const filtered = traces && (await this.filtered(events, traces));
    return filtered?.some((each) => each?.concealed.length) ? undefined : filtered;
  }

  /** Learns what the filter needs in order to judge a past state. */
  async state({ seq, state }: Pick<Model, 'seq' | 'state'>): Promise<void> {
    if (await this.isInMigration(seq))
      throw new TurnbackError(
        'not_found',
        `Event ${seq} is in the middle of a migration, where no read rule applies`,
      );
    const gone: Key[] = [];
    for (const collection of this.tracker.kind.readRules!.keys()) {
      const check = (id: string) =>
        this.filter.seesLatest(collection, id) === undefined && gone.push({ collection, id });
      await inSlices(visitAll(listOf(state[collection] ?? {}).ids, check));
    }
    if (gone.length) await this.reach(seq, gone);
  }

  /**
   * Whether the member could read a record as it was after an event, with their role and groups of then or of now.
   * Call it in the stream's queue.
   */
  async couldRead(collection: string, id: string, seq: number): Promise<boolean> {
    const { tracker, filter } = this;
    if (seq < tracker.baseline) return filter.sees((await this.erasedPast()).audienceAt(seq, collection, id));
    await this.latest(seq);
    if (filter.seesAsOf(collection, id, seq)) return true;
    if (await this.isInMigration(seq)) return false;
    const past = await this.streamAt(seq);
    const audience = audienceOf(tracker.kind, past.model, past.model.schema.version, collection, id) ?? false;
    const then = whoOf(past.model, filter.who.user);
    lastFolded.set(tracker, past);
    return filter.sees(audience) || (then.role !== undefined && includes(audience, then));
  }

  /** Learns what the filter needs in order to judge these entries of histories. */
  async entries(entries: readonly Fact[]): Promise<void> {
    const unknown = entries.filter((entry) => this.filter.seesEntry(entry) === undefined);
    await this.learn(unknown.map(({ seq }) => seq));
  }

  /** Learns who could read the records of these events and of their sources, then and when last seen. */
  async learn(seqs: readonly number[]): Promise<void> {
    const { tracker } = this;
    const ruled = await this.learnOpen(seqs);
    if (ruled.length)
      await this.inTurn(() => this.audiences(ruled.filter(({ seq }) => !tracker.traceOf(seq))));
    const related = (seq: number): number[] => {
      const { group, sources = [] } = tracker.traceOf(seq) ?? {};
      return [...this.filter.eventsOf({ seq, joins: group }), ...sources.flatMap(related)];
    };
    const lacking = seqs.flatMap(related).filter((seq) => this.unjudgedIn([tracker.traceOf(seq)]).length);
    const gone = this.unjudgedIn(lacking.map((seq) => tracker.traceOf(seq)));
    if (gone.length) await this.reach(lacking.reduce((a, b) => Math.min(a, b)) - 1, gone);
  }

  /** Learns who could read the records of these events at the time. */
  async audiences(events: readonly Fact[]): Promise<void> {
    const { baseline } = this.tracker;
    const early = events.filter(({ seq }) => seq < baseline);
    if (early.length) await this.earlierAudiences(early);
    for (const { from, until } of runsOf(events.filter(({ seq }) => seq > baseline))) {
      const folded = await this.replay(from, until);
      this.tracker.adopt(folded.access!, until);
      lastFolded.set(this.tracker, folded);
    }
  }

  /** The same for events before the erasure. The entry of a group that has lost an event can't be judged. */
  private async earlierAudiences(events: readonly Fact[]): Promise<void> {
    const { tracker } = this;
    const past = await this.erasedPast();
    for (const { from, until } of runsOf(events)) {
      const incomplete = new Set<string | undefined>();
      for await (const { event } of this.log.reader.scan(this.stream, from, until)) {
        const { seq, joins, entry } = event;
        if (event.erased) incomplete.add(entry);
        if (past.seq === tracker.baseline && (joins ?? seq) > from)
          tracker.learnEarlier(
            seq,
            event.erased || (joins && incomplete.has(entry)) ? undefined : past.traceOf(event),
          );
      }
    }
  }

  private async isInMigration(seq: number): Promise<boolean> {
    const [next] = await this.log.reader.page(this.stream, seq, 1, ['stream.migrate']);
    return next !== undefined && !next.event.declarations;
  }

  private async erasedPast(): Promise<ErasedPast> {
    const { tracker } = this;
    const { baseline, earlier } = tracker;
    if (earlier instanceof ErasedPast) return earlier;
    const past = new ErasedPast(
      tracker,
      (await this.log.reader.pick(this.stream, [baseline])).get(baseline)!,
    );
    if (tracker.baseline === baseline) tracker.earlier = past;
    return past;
  }

  /** Teaches the tracker every removal after `seq`, as far as its size allows, and who could read these records then. */
  private reach(seq: number, records: readonly Key[]): Promise<void> {
    const { tracker, log, stream } = this;
    return this.inTurn(async () => {
      const { kind, baseline, removalsSince: until } = tracker;
      const from = Math.max(seq, baseline);
      if (!tracker.full && from < until) {
        const found = new AccessTracker(kind, tracker.model, baseline, from);
        for await (const removals of removalsBetween(log, stream, tracker, { from, until }))
          for (const [path, removal] of removals) found.learnRemoval(path, removal);
        tracker.adoptRemovals(found, until);
      }
      // A record that is judged in this way may follow another that needs it.
      for (let wanted = records; wanted.length;) {
        await this.judgeRemovals(wanted);
        wanted = wanted.flatMap(({ collection, id }) => tracker.removalOf(collection, id)?.followed ?? []);
      }
    });
  }

  /** Folds those of these records' removals whose audience only the state of the time can tell. */
  private async judgeRemovals(records: readonly Key[]): Promise<void> {
    const { tracker } = this;
    const unjudged = records.flatMap((key) => {
      const removal = tracker.removalOf(key.collection, key.id);
      return removal && removal.was === undefined && removal.seq > tracker.baseline
        ? { ...key, seq: removal.seq }
        : [];
    });
    for (const { from, until } of runsOf(unjudged)) {
      const folded = await this.replay(from, until);
      for (const { collection, id, seq } of unjudged) {
        const removal = seq > tracker.baseline && folded.access!.removalOf(collection, id);
        if (removal && removal.seq === seq) tracker.learnRemoval(pathOf(collection, id), removal);
      }
      lastFolded.set(tracker, folded);
    }
  }

  /** Readers that need the same events wait for one fold. */
  private inTurn(work: () => Promise<void>): Promise<void> {
    const done = (folding.get(this.tracker) ?? Promise.resolve()).then(work, work);
    folding.set(this.tracker, done);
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
    return oldestFirst.filter(
      (event) => !tracker.traceFor(event) && !event.erased && !tracker.unknowable.has(event.seq),
    );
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
      const trace = event.seq <= tracker.baseline ? this.earlierTrace(event) : tracker.describe(event);
      const flips = trace?.mentions.some((each) => flipsFor(filter, each));
      if (!trace || flips || (event.seq > tracker.baseline && this.unjudgedIn([trace]).length))
        return undefined;
      traces.push({ ...trace, edits: [], model: tracker.model });
    }
    return traces;
  }

  /** Nothing before an erasure can be folded, so a record that such an event shows or hides stays hidden. */
  private earlierTrace(event: Event): Trace {
    const { tracker, filter } = this;
    const hidden = ({ collection, id }: Key) => ({ collection, id, was: false, is: false });
    const trace = tracker.earlier instanceof ErasedPast && tracker.earlier.traceOf(event);
    const mentions = trace
      ? trace.mentions.map((each) => (flipsFor(filter, each) ? hidden(each) : each))
      : tracker.ruledIn(event).map(hidden);
    return { mentions, sources: targetsOf(event) };
  }

  /** Those of these events' records that are gone, and whose last audience the tracker doesn't know. */
  private unjudgedIn(traces: readonly (Trace | undefined)[]): Key[] {
    const mentions = traces.flatMap((trace) => trace?.mentions ?? []);
    return mentions.filter(({ collection, id }) => this.filter.seesLatest(collection, id) === undefined);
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

  /** Folds the events after `from` up to `until` in a model of their own, whose `access` then has their traces. */
  private async replay(from: number, until: number, seen?: (traces: Traces) => void): Promise<LoadedStream> {
    const { kind, baseline } = this.tracker;
    const past = await this.streamAt(Math.max(from, baseline));
    past.access = new AccessTracker(kind, past.model, baseline);
    await this.log.advance(past, until, (_page, traces) => seen?.(traces));
    return past;
  }

  /** The stream as it was at `seq`, for the caller alone. */
  private async streamAt(seq: number): Promise<LoadedStream> {
    const { tracker } = this;
    const kept = lastFolded.get(tracker);
    const behind = kept && kept.model.seq >= tracker.baseline ? seq - kept.model.seq : -1;
    if (behind < 0 || behind > MOST_SKIPPED) return this.log.load(this.stream, tracker, seq);
    lastFolded.delete(tracker);
    kept!.access = undefined;
    await this.log.advance(kept!, seq);
    return kept!;
  }

  private async filtered(events: readonly Event[], traces: Traces) {
    const { filter } = this;
    const held: Held = new Map();
    const filtered: (FilteredEvent<Event> | undefined)[] = [];
    for (const [at, event] of events.entries()) {
      const { baseline, kindVersion = 1 } = event;
      if (!baseline) {
        filtered.push(traces[at] && filterEvent(filter, event, traces[at], held));
        continue;
      }
      const seen = await inSlices(
        narrowedLists(filter, listState(baseline), filter.seesIn(baseline, kindVersion)),
      );
      filtered.push({
        event: filterBaseline(filter, event, await inSlices(stateOf(seen))),
        revealed: [],
        concealed: [],
      });
    }
    return filtered;
  }
}
