import { Observable, share, type Subscriber } from 'rxjs';
import type { Logger } from 'pino';
import { z } from 'zod';
import { FEED_START, feedEnd } from '#audit';
import type { Event } from '#engine';
import type { Log } from '#log';
import { isStreamName } from '#protocol';
import { id, method, numberThat, oneOf, stringThat } from '#protocol/checks';
import { retry } from '#protocol/retry';
import { SYSTEM_STREAM } from '../auth/system-kind.js';
import { logFault, type Scheduler } from '../scheduler.js';
import { assertValid } from '../dispatch/check-args.js';
import { DurableSubscription } from './durable.js';
import { FeedReader } from './feed-reader.js';

const LEASE_MS = 10_000;
const RETRY_MS = 1000;

const Subscribe = z.object({
  name: id,
  handle: method,
  kinds: z
    .array(stringThat((kind) => isStreamName(`${kind}:any`), 'a kind'))
    .min(1, 'must list one or more kinds')
    .optional(),
  from: oneOf(['start', 'now']).optional(),
  leaseMs: numberThat((ms) => ms >= 100, '100 or more').optional(),
});

/** The events of all streams, from every node, for code in this process. Credentials are left out. */
export class Feed {
  /** From the moment of subscribing; it completes on `close`. */
  readonly events$: Observable<Event>;
  /** Resolves once `events$` has its starting position. It will emit the events of any command sent after that. */
  ready: Promise<unknown> = Promise.resolve();
  private readonly running = new Map<unknown, () => Promise<void>>();
  private closed = false;

  constructor(
    private readonly log: Log,
    private readonly commits: Observable<unknown>,
    private readonly scheduler: Scheduler,
    private readonly logger: Logger,
  ) {
    this.events$ = new Observable<Event>((subscriber) => {
      if (this.closed) return subscriber.complete();
      const reader = new FeedReader(log, commits);
      const done = this.follow(reader, subscriber).finally(() => this.running.delete(reader));
      this.running.set(reader, () => (reader.stop(), done));
      return () => reader.stop();
    }).pipe(share());
  }

  /** Starts a durable subscription, and resolves to the function that stops it on this node. */
  async subscribe(
    name: string,
    handle: (event: Event) => unknown,
    options: Omit<z.infer<typeof Subscribe>, 'name' | 'handle'> = {},
  ): Promise<() => Promise<void>> {
    assertValid(Subscribe, { ...options, name, handle }, 'A subscription');
    const { kinds, from = 'start', leaseMs = LEASE_MS } = options;
    const deliver = async (event: Event) => {
      try {
        await handle(event);
      } catch (error) {
        const cause = error instanceof Error ? error.message : String(error);
        throw new Error(`On event ${event.seq} of ${event.stream}: ${cause}`, { cause: error });
      }
    };
    const subscription = new DurableSubscription(
      { name, kinds, leaseMs, handle: deliver },
      this.log,
      this.logger,
    );
    await subscription.register(from === 'now' ? await feedEnd(this.log) : FEED_START);
    if (this.closed) throw new Error(`The subscription ${name} can't start: the app is shutting down`);
    if (this.running.has(name)) throw new Error(`The subscription ${name} is already running in this app`);

    const reader = new FeedReader(this.log, this.commits);
    const done = subscription.run(reader, this.scheduler);
    const stop = async () => {
      reader.stop();
      await done;
      if (this.running.get(name) === stop) this.running.delete(name);
    };
    this.running.set(name, stop);
    return stop;
  }

  /** Stops every reader, each after the event that it is handling. */
  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.running.values()].map((stop) => stop()));
  }

  private async follow(reader: FeedReader, subscriber: Subscriber<Event>): Promise<void> {
    let position: string | undefined;
    const read = async () => {
      if (!position) {
        const finding = feedEnd(this.log);
        this.ready = finding.catch(() => {});
        position = await finding;
      }
      while (!reader.stopped) {
        for (const { event, cursor } of await reader.next(position)) {
          position = cursor;
          if (event.stream !== SYSTEM_STREAM) subscriber.next(event);
        }
      }
    };
    const onRetry = (error: unknown) => logFault(this.logger, 'The feed could not be read', error);
    await retry(read, { firstMs: RETRY_MS, signal: reader.signal, onRetry }).catch(() => {});
    subscriber.complete();
  }
}
