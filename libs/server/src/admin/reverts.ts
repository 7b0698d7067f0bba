/**
 * Bulk revert. Each stream gets one undoable entry, and all those entries have the same id, so the whole
 * revert can be undone by it. Streams are independent: one that refuses holds up no other.
 */
import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { tallyEvents, type EventFilter } from '#audit';
import { commonActions, type Direction, type Fact } from '#engine';
import { Log } from '#log';
import { TurnbackError, isTransient, kindNameOf } from '#protocol';
import { SYSTEM_STREAM } from '../auth/system-kind.js';
import { Dispatcher } from '../dispatch/dispatcher.js';
import type { Sender } from '../dispatch/job.js';
import { Actions } from './actions.js';
import type { Reverted, RevertedStream } from './shapes.js';

/** One entry's targets are all held in memory while it is decided. */
const MOST_EVENTS = 200_000;

@Injectable()
export class Reverts {
  constructor(
    private readonly log: Log,
    private readonly dispatcher: Dispatcher,
    private readonly actions: Actions,
  ) {}

  /** Takes back all the undoable events that match, newest first. */
  async revert(who: Sender, filter: EventFilter, dryRun = false): Promise<Reverted> {
    const { actor, device } = filter;
    if (actor === undefined && device === undefined)
      throw new TurnbackError('invalid', 'Name an actor or a device');
    const id = randomUUID();
    const found = (await tallyEvents(this.log, filter)).filter(({ stream }) => stream !== SYSTEM_STREAM);
    if (!dryRun) {
      const details = {
        ...filter,
        streams: found.filter(({ seqs }) => seqs.length).map(({ stream }) => stream),
      };
      const label = `Reverted the work of ${[actor, device].filter(Boolean).join(' on ')}`;
      await this.actions.record(who, 'admin.revert', label, details, id);
    }
    const streams: RevertedStream[] = [];
    for (const { stream, seqs, permanent } of found) {
      const outcome = await outcomeOf(async () => {
        if (!seqs.length) return [];
        this.admit(stream, seqs.length);
        const action = { run: () => ({ revert: seqs }) };
        const { preview, events } = await this.actions.run(who, stream, {
          id,
          type: 'admin.revert',
          args: filter,
          dryRun,
          action,
        });
        return preview ?? events.map(({ event }) => event);
      });
      streams.push({ stream, events: seqs.length, permanent, ...outcome });
    }
    return { id: dryRun ? undefined : id, dryRun, streams };
  }

  /** Undoes or redoes a bulk revert in each stream where its entry is on that stack. */
  async move(who: Sender, id: string, direction: Direction): Promise<Reverted> {
    const event = (await this.log.reader.commands(SYSTEM_STREAM, [id])).get(id)?.[0]!.event;
    if (event?.type !== 'admin.revert') throw new TurnbackError('not_found', `There is no bulk revert ${id}`);
    const verb = direction === 'undo' ? 'Undid' : 'Redid';
    await this.actions.record(who, `admin.${direction}`, `${verb}: ${event.label}`, { revert: id });

    const streams: RevertedStream[] = [];
    for (const stream of (event as Fact & { details?: { streams: string[] } }).details!.streams) {
      if (!(await this.log.reader.commands(stream, [id])).size) continue;
      const command = { type: `history.${direction}`, args: { entry: id } };
      const outcome = await outcomeOf(
        async () => (await this.dispatcher.execute(who, stream, command)).events,
      );
      streams.push({ stream, ...outcome });
    }
    return { id, dryRun: false, streams };
  }

  private admit(stream: string, events: number): void {
    const kind = this.dispatcher.kinds.get(kindNameOf(stream));
    // A workspace's revert, for one, writes files on its owner's machine, which an admin has no say over.
    if (kind && kind.actions.get('history.revert')?.run !== commonActions['history.revert'].run) {
      throw new TurnbackError(
        'conflict',
        `A ${kind.name} reverts in its own way, so its members must do this`,
      );
    }
    if (events > MOST_EVENTS) {
      throw new TurnbackError(
        'too_large',
        `The limit is ${MOST_EVENTS} events a stream; revert the later part first`,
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
