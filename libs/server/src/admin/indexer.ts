import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { extendIndex, feedEnd } from '#audit';
import { Log } from '#log';
import { Scheduler } from '../scheduler.js';

const EVERY_MS = 10_000;

/** Keeps the index of words near the end of the log. While any node is writing it takes one step a turn, so commits come first. */
@Injectable()
export class Indexer implements OnApplicationBootstrap {
  /** The end of the feed at the last turn. */
  private last?: string;

  constructor(
    private readonly log: Log,
    private readonly scheduler: Scheduler,
  ) {}

  onApplicationBootstrap(): void {
    this.scheduler.every('Indexing events for search', EVERY_MS, async (signal) => {
      for (let isQuiet = true; isQuiet && !signal.aborted;) {
        const end = await feedEnd(this.log);
        isQuiet = end === this.last;
        this.last = end;
        if (!(await extendIndex(this.log))) return;
      }
    });
  }
}
