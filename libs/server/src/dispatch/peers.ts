import { Inject, Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { Log } from '#log';
import { repeat } from '../background.js';
import { OPTIONS, type Options } from '../options.js';
import { Dispatcher } from './dispatcher.js';

const EVERY_MS = 400;

/** Keeps this node's subscribers up with what other nodes write. */
@Injectable()
export class Peers implements OnModuleInit, OnModuleDestroy {
  private stop?: () => Promise<void>;

  constructor(
    private readonly log: Log,
    private readonly dispatcher: Dispatcher,
    @Inject(OPTIONS) private readonly options: Options,
  ) {}

  onModuleInit(): void {
    const { database, logger } = this.options;
    if (!database.embedded) this.stop = repeat(logger, 'Polling the log', EVERY_MS, () => this.poll());
  }

  async onModuleDestroy(): Promise<void> {
    await this.stop?.();
  }

  private async poll(): Promise<void> {
    const streams = this.dispatcher.watched();
    const heads = await this.log.reader.heads(streams);
    streams.forEach((stream, i) => this.dispatcher.nudge(stream, heads[i]!));
  }
}
