import { Inject, Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Log } from '#log';
import { atMost } from '#log/cache-size';
import { kindNameOf, type TurnbackError } from '#protocol';
import { backoffMs } from '#protocol/retry';
import { Scheduler, logFault } from '../scheduler.js';
import { OPTIONS, type Options } from '../options.js';
import { Dispatcher } from './dispatcher.js';
import { SYSTEM } from './queued-command.js';

const EVERY_MS = 400;
const AT_ONCE = 1000;
/** The backoff for a timer that is still due after its action has run. */
const BACKOFF = { firstMs: 1000, maxMs: 300_000 };

/**
 * Runs the kinds' timers, such as a deadline passing. The due time is stored with each stream's head, so it
 * survives a restart. Every node tries; for all but the first, the action changes nothing.
 */
@Injectable()
export class Timers {
  /** How many runs were refused, and how many left the same timer due for a second time. */
  readonly failures = { refused: 0, no_effect: 0 };
  /** The timers whose last run made no events, by id. One that another node has just run is among them. */
  private readonly backedOff = new LRUCache<string, { tries: number; until: number }>({
    ...atMost(100_000),
    ttl: 2 * BACKOFF.maxMs,
  });

  constructor(
    private readonly log: Log,
    private readonly dispatcher: Dispatcher,
    scheduler: Scheduler,
    @Inject(OPTIONS) private readonly options: Options,
  ) {
    scheduler.every('A timer', EVERY_MS, (signal) => this.fire(signal));
  }

  private async fire(signal: AbortSignal): Promise<void> {
    const { kinds } = this.dispatcher;
    const timed = [...kinds.values()].filter(({ timer }) => timer).map(({ name }) => name);
    // One event may not finish a stream's work, so go on for as long as anything happens.
    for (let busy = true; busy && !signal.aborted;) {
      const waiting = [...this.backedOff].flatMap(([id, { until }]) => (until > performance.now() ? id : []));
      const due = await this.log.reader.due(timed, new Date().toISOString(), waiting, AT_ONCE);
      const worked = await Promise.all(due.map(({ stream, id }) => this.run(stream, id)));
      busy = due.length === AT_ONCE || worked.includes(true);
    }
  }

  /** Runs one timer's action, and says whether it made events. */
  private async run(stream: string, id: string): Promise<boolean> {
    const type = this.dispatcher.kinds.get(kindNameOf(stream))!.timer!.action;
    const { tries = 0 } = this.backedOff.get(id) ?? {};
    try {
      if ((await this.dispatcher.execute(SYSTEM, stream, { type })).events.length) {
        this.backedOff.delete(id);
        return true;
      }
      if (tries) this.failures.no_effect++;
    } catch (error) {
      this.failures.refused++;
      // The refusal's message may quote users' data.
      logFault(this.options.logger, 'A timer was refused', {
        code: (error as TurnbackError).code,
        message: type,
      });
    }
    this.backedOff.set(id, { tries: tries + 1, until: performance.now() + backoffMs(BACKOFF, tries) });
    return false;
  }
}
