import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { backoffMs } from '#protocol/retry';
import { logFault } from '../scheduler.js';
import type { Projector } from './projector.js';

/** A delay that batches a busy stream's commits into one transaction. */
const GATHER_MS = 100;
const BACKOFF = { firstMs: 250, maxMs: 30_000 };

/** Keeps a projection caught up in the background. Streams alternate by page, and one's failure doesn't block the others. */
export class Follower {
  /** The streams whose last attempt failed. */
  readonly failing = new Set<string>();
  /** The streams being caught up, and whether each has been written to since its current attempt began. */
  readonly behind = new Map<string, boolean>();
  /** The types of the events that wake it, unless all do. */
  readonly types?: readonly string[];
  private readonly limit;
  private stopped = false;

  constructor(
    readonly projector: Projector,
    private readonly logger: Logger,
    concurrency: number,
  ) {
    this.types = projector.projection.eventTypes?.concat('stream.erase');
    this.limit = pLimit(concurrency);
  }

  wants(type: string): boolean {
    return this.types?.includes(type) ?? true;
  }

  wake(stream: string): void {
    const idle = !this.behind.has(stream);
    this.behind.set(stream, true);
    if (idle) void this.follow(stream);
  }

  stop(): Promise<void> {
    this.stopped = true;
    this.limit.clearQueue();
    return this.projector.close();
  }

  private async follow(stream: string): Promise<void> {
    for (let failures = 0; failures || this.behind.get(stream);) {
      await sleep(failures ? backoffMs(BACKOFF, failures - 1) : GATHER_MS, undefined, { ref: false });
      this.behind.set(stream, false);
      try {
        await this.projector.catchUp(stream, Infinity, this.limit);
        this.failing.delete(stream);
        failures = 0;
      } catch (error) {
        if (this.stopped) return;
        const what = `The projection ${this.projector.name} failed on ${stream}, and will try again`;
        if (!failures++) logFault(this.logger, what, Object(error));
        this.failing.add(stream);
      }
    }
    this.behind.delete(stream);
  }
}
