import { Inject, Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { Log } from '#log';
import { kindNameOf } from '#protocol';
import { repeat } from '../background.js';
import { OPTIONS, type Options } from '../options.js';
import { Dispatcher } from './dispatcher.js';
import { SYSTEM } from './job.js';

const EVERY_MS = 400;
const AT_ONCE = 1000;

/**
 * Runs the kinds' timers, such as a snooze running out. The due time is stored with each stream's
 * head, so it survives a restart. Every node tries; for all but the first, the action changes nothing.
 */
@Injectable()
export class Timers implements OnModuleInit, OnModuleDestroy {
  private stop?: () => Promise<void>;

  constructor(
    private readonly log: Log,
    private readonly dispatcher: Dispatcher,
    @Inject(OPTIONS) private readonly options: Options,
  ) {}

  onModuleInit(): void {
    this.stop = repeat(this.options.logger, 'A timer', EVERY_MS, () => this.fire());
  }

  async onModuleDestroy(): Promise<void> {
    await this.stop?.();
  }

  private async fire(): Promise<void> {
    const { kinds } = this.dispatcher;
    const timed = [...kinds.values()].filter(({ timer }) => timer).map(({ name }) => name);
    // One event may not finish a stream's work, so go on for as long as anything happens.
    for (let busy = true; busy && !this.dispatcher.closing;) {
      const due = await this.log.reader.due(timed, new Date().toISOString(), AT_ONCE);
      const results = await Promise.all(
        due.map((stream) =>
          this.dispatcher.execute(SYSTEM, stream, { type: kinds.get(kindNameOf(stream))!.timer!.action }),
        ),
      );
      busy = results.some(({ events }) => events.length > 0);
    }
  }
}
