/**
 * Bulk revert. Each stream gets one undoable entry, and all those entries have the same id, so the whole
 * revert can be undone by it. Streams are independent: one that refuses blocks no other.
 */
import { randomUUID } from 'node:crypto';
import { Inject, Injectable } from '@nestjs/common';
import { tallyEvents, type EventFilter } from '#audit';
import { commonActions, isId, type Direction, type Fact } from '#engine';
import { Log } from '#log';
import { TurnbackError, isTransient, kindNameOf } from '#protocol';
import type { OnProgress } from '#protocol/progress';
import { SYSTEM_STREAM } from '../auth/system-kind.js';
import { Dispatcher } from '../dispatch/dispatcher.js';
import type { Sender } from '../dispatch/queued-command.js';
import { OPTIONS, type Options } from '../options.js';
import { Actions } from './actions.js';
import { describeWork, recordOf, type RevertVerb } from './revert-records.js';
import type { Reverted, RevertedStream } from './responses.js';

/** One entry's targets are all held in memory while it is decided. */
const MAX_EVENTS = 200_000;
const MANY_EVENTS = 20_000;

/** One revert, undo or redo. `results` fills as its `streams` are worked through. */
interface Run {
  readonly verb: RevertVerb;
  readonly id: string;
  readonly range: EventFilter;
  readonly streams: readonly string[];
  readonly results: readonly RevertedStream[];
}

/** The details of a revert's record in the system stream, or of the record of its start. */
type RevertDetails = EventFilter & { streams: string[]; action?: string; outcomes?: { events?: number }[] };

/** The command that records a revert's start. The revert's own id is that of the record of its outcome. */
const startOf = (id: string) => `${id}.start`;

@Injectable()
export class Reverts {
  constructor(
    private readonly log: Log,
    private readonly dispatcher: Dispatcher,
    private readonly actions: Actions,
    @Inject(OPTIONS) private readonly options: Options,
  ) {}

  /** Reverts all the undoable events that match, newest first. */
  async revert(who: Sender, filter: EventFilter, dryRun = false): Promise<Reverted> {
    const { actor, device } = filter;
    if (actor === undefined && device === undefined)
      throw new TurnbackError('invalid', 'Name an actor or a device');
    const id = randomUUID();
    who.onProgress?.({ stage: 'Finding events' });
    const found = (await tallyEvents(this.log, filter)).filter(({ stream }) => stream !== SYSTEM_STREAM);
    const range = { ...filter, until: filter.until ?? new Date().toISOString() };
    const results: RevertedStream[] = [];
    const total = found.reduce((sum, { seqs }) => sum + seqs.length, 0);
    const work = async () => {
      let before = 0;
      for (const { stream, seqs, permanent } of found) {
        const stage = dryRun ? 'Previewing' : 'Reverting';
        const onProgress: OnProgress = ({ done = 0 }) =>
          who.onProgress?.({ stage, done: before + done, total });
        const outcome = await outcomeOf(async () => {
          if (!seqs.length) return [];
          this.checkRevertible(stream, seqs.length);
          const action = { run: () => ({ revert: seqs }) };
          const command = { id, type: 'admin.revert', args: filter, dryRun, action };
          const { preview, events } = await this.actions.run({ ...who, onProgress }, stream, command);
          return preview ?? events.map(({ event }) => event);
        });
        results.push({ stream, events: seqs.length, permanent, ...outcome });
        before += seqs.length;
      }
    };
    const streams = found.filter(({ seqs }) => seqs.length).map(({ stream }) => stream);
    await this.sized(total, () =>
      dryRun ? work() : this.recording(who, { verb: 'revert', id, range, streams, results }, work),
    );
    return { id: dryRun ? undefined : id, dryRun, streams: results };
  }

  /** Undoes or redoes a bulk revert in each stream where its entry is on that stack. */
  async move(who: Sender, id: string, direction: Direction): Promise<Reverted> {
    // A revert that a crash cut short has only the record of its start.
    const [record] = isId(id)
      ? (await this.log.reader.commands(SYSTEM_STREAM, [id, startOf(id)])).values()
      : [];
    const event = record?.[0]!.event as (Fact & { details?: RevertDetails }) | undefined;
    if (!event || (event.details?.action ?? event.type) !== 'admin.revert')
      throw new TurnbackError('not_found', `There is no bulk revert ${id}`);
    const { actor, device, stream, since, until, streams: tried, outcomes } = event.details!;

    const streams: string[] = [];
    for (const name of tried) if (!(await this.log.reader.uncommitted(name, [id])).length) streams.push(name);
    const results: RevertedStream[] = [];
    const range = { actor, device, stream, since, until };
    const work = async () => {
      const command = { type: `history.${direction}`, args: { entry: id } };
      for (const stream of streams) {
        who.onProgress?.({ stage: 'Streams', done: results.length, total: streams.length });
        const outcome = await outcomeOf(
          async () => (await this.dispatcher.execute(who, stream, command)).events,
        );
        results.push({ stream, ...outcome });
      }
    };
    const total = outcomes?.reduce((sum, { events = 0 }) => sum + events, 0) ?? Infinity;
    await this.sized(total, () =>
      this.recording(who, { verb: direction, id, range, streams, results }, work),
    );
    return { id, dryRun: false, streams: results };
  }

  /** Runs `work` on this many events: as a large job, if they are many. */
  private sized(events: number, work: () => Promise<void>): Promise<void> {
    const { runLargeJob } = this.options;
    return runLargeJob && events > MANY_EVENTS ? runLargeJob(work) : work();
  }

  /** Records the start of `work`, and then its outcome in each stream, even if it throws. */
  private async recording(who: Sender, run: Run, work: () => Promise<void>): Promise<void> {
    const { verb, id, range, streams, results } = run;
    const [type, isRevert] = [`admin.${verb}`, verb === 'revert'];
    const what = `${isRevert ? '' : 'the revert of '}${describeWork(range)}`;
    const about = { ...range, revert: id, streams };
    await this.actions.start(who, type, `${verb} ${what}`, about, isRevert ? startOf(id) : undefined);
    const recordOutcome = () => {
      const { label, details } = recordOf(verb, what, streams, results);
      return this.actions.record(who, type, label, { ...about, ...details }, isRevert ? id : undefined);
    };
    try {
      await work().finally(recordOutcome);
    } catch (error) {
      if (!(error instanceof TurnbackError && isTransient(error.code))) throw error;
      // The usual advice, to send it again, would hide that it has changed streams, and the id that undoes that.
      throw new TurnbackError(
        error.code,
        `The ${verb} was interrupted, and may have changed some streams or all. ` +
          `The revert's id is ${id}; send the same request again for the rest`,
      );
    }
  }

  private checkRevertible(stream: string, events: number): void {
    const kind = this.dispatcher.kinds.get(kindNameOf(stream));
    // A kind's own revert may have effects outside the log, which an admin has no right to cause.
    if (kind && kind.actions.get('history.revert')?.run !== commonActions['history.revert'].run) {
      throw new TurnbackError(
        'conflict',
        `A ${kind.name} reverts in its own way, so its members must do this`,
      );
    }
    if (events > MAX_EVENTS) {
      throw new TurnbackError(
        'too_large',
        `The limit is ${MAX_EVENTS} events a stream; revert the later part first`,
      );
    }
  }
}

async function outcomeOf(work: () => Promise<readonly Fact[]>): Promise<Omit<RevertedStream, 'stream'>> {
  try {
    const event = (await work()).at(-1);
    if (!event) return { outcome: 'nothing', writes: [], skipped: [] };
    return { outcome: event.outcome!, seq: event.seq, writes: event.writes, skipped: event.skipped ?? [] };
  } catch (error) {
    if (!(error instanceof TurnbackError) || isTransient(error.code)) throw error;
    return { outcome: 'refused', writes: [], skipped: [], code: error.code, detail: error.message };
  }
}
