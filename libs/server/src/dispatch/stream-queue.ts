/**
 * Runs one stream's commands and reads, in order, against its cached state.
 *
 * The cache is never trusted on its own. A batch is checked by its commit, which is a compare-and-swap on the
 * stream's head. A batch with nothing to store, and every read, checks the head with a query. When the check
 * fails, the queue rolls the batch back, catches up with the log, looks up which of its commands were
 * answered before, and decides the others again.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { Subject } from 'rxjs';
import {
  AccessTracker,
  type Kind,
  type TracedEvent,
  isRefusal,
  refuse,
  type Event,
  type Model,
} from '#engine';
import { RejectedData, type Head, type Log, type Stored, type LoadedStream } from '#log';
import { isWorkerFailure } from '#log/cluster/workers';
import { CLAIM } from '#log/group-commit';
import { TurnbackError, type Cursor } from '#protocol';
import { lacksRules } from '../access/live.js';
import { logFault, type Scheduler } from '../scheduler.js';
import type { SizeLimits } from '../limits/sizes.js';
import {
  failedMigration,
  migrationOf,
  published,
  type Commit,
  type QueuedCommand,
  type Notice,
} from './queued-command.js';
import { CommitBatch, keyOf } from './commit-batch.js';
import { indexForCommits } from './commit-indexes.js';
import { fetchMissing } from './fetch-missing.js';

/** What a queue needs from the dispatcher. */
export interface StreamQueueHost {
  readonly log: Log;
  readonly logger: Logger;
  readonly scheduler: Scheduler;
  readonly limits: SizeLimits;
  /** Whether the node has the memory to process this stream alongside the other active ones. */
  hasRoomFor(queue: StreamQueue, loaded: LoadedStream): boolean;
  /** Removes the stream from the cache and returns it, if it was there. */
  take(stream: string): LoadedStream | undefined;
  /** Called when the queue is empty, with the stream to put back in the cache. */
  onIdle(queue: StreamQueue, loaded: LoadedStream | undefined): void;
  /** Called after each batch has been answered. */
  onCommit(loaded: LoadedStream, batch: CommitBatch): void;
  /** Called with the oldest event of each page that subscribers are sent from the log. */
  onRemoteEvent(event: Event): void;
}

interface Read {
  readonly run: (loaded: LoadedStream, head: Head) => Promise<void>;
  readonly reject: (error: Error) => void;
}

export const UNAVAILABLE = refuse(
  'unavailable',
  'The database is not answering; send the same request again',
);

/** After this many lost races in a row, the queue takes a lease on the next commit. */
const LOSSES_BEFORE_LEASE = 2;

const MAX_WAITING = 50_000;
const OVERLOADED = refuse(
  'unavailable',
  'The stream has too many commands waiting; send the same request again',
);

const NO_ROOM = refuse('unavailable', 'Too many large streams are in use; send the same request again');

const same = (a: Cursor, b: Cursor) => a.seq === b.seq && a.hash === b.hash;

let reading: Promise<void> | undefined;

/**
 * Resolves once the event loop has read every socket that was ready. Commands that arrived together then
 * share a batch, and all queues decide in one run, which makes far better use of the CPU's caches.
 */
function socketsRead(): Promise<void> {
  return (reading ??= new Promise((resolve) => {
    setImmediate(() => {
      reading = undefined;
      resolve();
    });
  }));
}

export class StreamQueue {
  readonly feed = new Subject<Notice>();
  /** The same events a commit at a time, before any of its commands is answered. */
  readonly commits = new Subject<Commit>();
  /** The last event that subscribers have been sent. */
  lastPublished: Cursor | undefined;
  /** Set while the queue has work. */
  running: Promise<void> | undefined;
  private readonly commands: QueuedCommand[] = [];
  private readonly reads: Read[] = [];
  private loaded: LoadedStream | undefined;
  private losses = 0;
  /** Set while it keeps a lease on the next commit. */
  private stopRenewing: (() => void) | undefined;
  /** How many commands the next batch may have. It is halved to find one that the database rejects. */
  private batchSize = Infinity;

  constructor(
    readonly stream: string,
    /** Absent if this node hasn't loaded it. */
    private readonly kind: Kind | undefined,
    private readonly host: StreamQueueHost,
  ) {}

  /** How many commands await their answer. */
  get waiting(): number {
    return this.commands.length;
  }

  /** Sends subscribers the events that they lack, unless they already have those up to `seq`. */
  catchUpSubscribers(seq = Infinity): void {
    // A failure is logged, and the next poll tries again.
    if (this.feed.observed && (this.lastPublished?.seq ?? 0) < seq) this.read(() => {}).catch(() => {});
  }

  submit(queued: QueuedCommand): void {
    if (this.commands.length >= MAX_WAITING) return queued.reply(OVERLOADED);
    this.commands.push(queued);
    this.running ??= this.run();
  }

  /** Runs `work` on the stream as it is committed. No command runs until it is done. */
  read<T>(work: (loaded: LoadedStream, head: Head) => T | Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const run = (loaded: LoadedStream, head: Head) =>
        (async () => work(loaded, head))().then(resolve, reject);
      this.reads.push({ run, reject });
      this.running ??= this.run();
    });
  }

  /** Drops the cached state, so that the next command or read loads it again. Call it within a read. */
  forget(): void {
    this.loaded = undefined;
  }

  /** Drops the commands that a user's closed sockets left waiting. Call it within a read. */
  dropAbandonedBy(actor: string): void {
    this.drop(({ origin, sender }) => origin?.gone && sender.actor === actor);
  }

  private async run(): Promise<void> {
    await socketsRead();
    this.loaded = this.host.take(this.stream);
    let failed = false;
    while (this.commands.length || this.reads.length) {
      try {
        // After a failure the last commit's outcome is unknown, so it is looked up, never guessed.
        if (failed) await this.resync(this.commands);
        if (this.reads.length) await this.serveReads();
        if (this.commands.length) await this.commitNext(this.loaded ?? (await this.catchUp()).loaded);
        failed = false;
      } catch (error) {
        // The database may have been restored. A cluster's names are on its coordinator.
        if (!isWorkerFailure(error)) this.host.log.names.forget();
        if (failed) this.failAll(error);
        failed = !failed;
      }
    }
    this.letLeaseExpire();
    const { loaded } = this;
    this.loaded = this.running = undefined;
    this.host.onIdle(this, loaded);
  }

  /** Fails all waiting reads and commands together, so that no command overtakes an earlier one that failed. */
  private failAll(error: unknown): void {
    logFault(this.host.logger, 'A stream could not be served', error);
    this.loaded = undefined;
    for (const { reject } of this.reads.splice(0)) reject(TurnbackError.from(UNAVAILABLE));
    for (const { reply } of this.commands.splice(0)) reply(UNAVAILABLE);
  }

  private async serveReads(): Promise<void> {
    const { length } = this.reads;
    const { loaded, head } = await this.catchUp();
    await Promise.all(this.reads.splice(0, length).map(({ run }) => run(loaded, head)));
  }

  private async commitNext(loaded: LoadedStream): Promise<void> {
    const { writer, names } = this.host.log;
    if (!this.host.hasRoomFor(this, loaded)) return this.drop(() => true, NO_ROOM);
    if (loaded.large && this.kind) await indexForCommits(this.kind, loaded);
    if (this.commands.some(({ late }) => late)) this.dropAbandoned(loaded);
    const batch = new CommitBatch(loaded, names, this.host.limits);
    let won = false;
    try {
      for (const queued of this.commands) {
        // A late command starts a new batch: whether it may run depends on what other senders' commands write.
        if (queued.late && batch.steps.length && batch.steps.at(-1)!.queued.origin !== queued.origin) break;
        if (queued.migrates) {
          if (!batch.steps.length) await batch.addMigration(queued);
          break;
        }
        const adding = batch.add(queued);
        const missing = adding instanceof Promise ? await adding : adding;
        if (missing && !batch.steps.length)
          return await fetchMissing(this.host, loaded, queued, missing, () =>
            this.migrateFirst(queued, loaded.model),
          );
        if (missing || batch.full || batch.steps.length >= this.batchSize) break;
      }
      const append = batch.toAppend();
      const idsWithoutEvents = batch.idsWithoutEvents();
      const current =
        (append && !idsWithoutEvents.length) || (await this.isCurrent(batch.from, idsWithoutEvents));
      if (current && !append && this.losses >= LOSSES_BEFORE_LEASE)
        await writer.leaseOn(this.stream).release();
      // Set last, so that a commit that throws is rolled back below.
      won = current && (!append || (await writer.append(append)));
    } catch (error) {
      if (error instanceof RejectedData) return this.isolate(batch, error);
      throw error;
    } finally {
      if (!won) await batch.rollBack();
    }
    if (won) return this.acknowledge(loaded, batch);

    if (++this.losses >= LOSSES_BEFORE_LEASE) await this.takeLease();
    await this.resync(batch.steps.map(({ queued }) => queued));
  }

  /** The lease is renewed, since a long job such as a bulk revert would otherwise lose every race. */
  private async takeLease(): Promise<void> {
    const { log, scheduler } = this.host;
    const lease = log.writer.leaseOn(this.stream);
    if (!(await lease.take())) return sleep(2);
    if (this.stopRenewing) return;
    const needed = new Promise<void>((resolve) => (this.stopRenewing = resolve));
    void scheduler.during(
      'Keeping a stream’s lease',
      CLAIM.ms / 4,
      () => lease.renew(),
      () => needed,
    );
  }

  private letLeaseExpire(): void {
    this.stopRenewing?.();
    this.stopRenewing = undefined;
  }

  /** Bisects a rejected batch down to the command at fault, and refuses only that one. */
  private isolate({ steps }: CommitBatch, error: RejectedData): void {
    this.batchSize = Math.ceil(steps.length / 2);
    if (steps.length > 1) return;
    const { queued, made } = steps[0]!;
    if (!made.length) throw error;
    logFault(this.host.logger, 'The database rejected an event', error);
    queued.writeRefusal = refuse(
      'internal',
      `The database can't store the event of ${queued.checked.command.type}: ${error.message}`,
    );
  }

  private async isCurrent(from: Cursor, ids: readonly string[]): Promise<boolean> {
    const { reader } = this.host.log;
    const [head, resent] = await Promise.all([reader.head(this.stream), reader.commands(this.stream, ids)]);
    return same(head, from) && !resent.size;
  }

  private acknowledge(loaded: LoadedStream, batch: CommitBatch): void {
    this.losses = 0;
    this.letLeaseExpire();
    this.batchSize = Infinity;
    this.lastPublished = loaded.cursor;
    this.commands.splice(0, batch.steps.length);
    if (this.commits.observed) {
      const notices = batch.steps.map(({ queued, made }) => ({ events: made, origin: queued.origin }));
      this.commits.next({ loaded, notices });
    }
    for (const { queued, answer, made } of batch.steps) {
      if (made.length) this.feed.next({ events: made, origin: queued.origin, access: loaded.access });
      queued.reply(answer);
    }
    this.host.onCommit(loaded, batch);
  }

  /** Puts the stream's migration ahead of the waiting commands. If it fails, so do they, and may be sent again. */
  private migrateFirst({ checked }: QueuedCommand, model: Model): void {
    const migration = migrationOf(checked.kind, this.stream, (answer) => {
      // The refusal names a record, which a stranger may not learn of.
      if (!isRefusal(answer)) return;
      this.drop(({ sender }) => sender.privileged, answer);
      this.drop(({ sender }) => !!model.role(sender.actor), failedMigration(checked.kind, answer));
    });
    this.commands.unshift(migration);
  }

  /** Catches up with the log, and finds out which of these commands have been answered before. */
  private async resync(commands: readonly QueuedCommand[]): Promise<void> {
    const { reader } = this.host.log;
    const asked = [...commands];
    const ids = asked.map(({ checked }) => checked.command.id);
    const keys = asked.flatMap((queued) => keyOf(queued) ?? []);
    const made = await reader.commands(this.stream, ids);
    const answers = await reader.answers(this.stream, keys);
    this.dropAbandoned((await this.catchUp()).loaded);
    for (const queued of asked) {
      queued.earlier = made.get(queued.checked.command.id);
      queued.answered = answers.get(keyOf(queued)!);
      queued.fetched = queued.hasBlob = queued.earlierVisible = undefined;
    }
  }

  /** Drops a closed socket's commands once someone else has written, since they could overwrite that work. */
  private dropAbandoned(loaded: LoadedStream): void {
    this.drop(({ origin }) => origin?.gone && origin.isBehind(loaded));
  }

  private drop(unwanted: (queued: QueuedCommand) => boolean | undefined, refusal = UNAVAILABLE): void {
    for (const queued of this.commands.splice(0)) {
      if (unwanted(queued)) queued.reply(refusal);
      else this.commands.push(queued);
    }
  }

  /** Advances the loaded stream to the log's head, and sends subscribers what other nodes have written. */
  private async catchUp(): Promise<{ loaded: LoadedStream; head: Head }> {
    const { log } = this.host;
    const head = await log.reader.head(this.stream);
    const from = this.feed.observed ? this.lastPublished : this.loaded?.cursor;
    const extendsIt =
      from !== undefined &&
      (same(from, head) ||
        (from.seq >= head.baseline &&
          from.seq < head.seq &&
          (await log.reader.hashAt(this.stream, from.seq)) === from.hash));

    // An old event that a command has fetched may have been erased since.
    if (!extendsIt) for (const queued of this.commands) queued.fetched = undefined;

    // If this fails half way, the stream is loaded again from the last published event.
    let loaded = extendsIt ? this.loaded : undefined;
    this.loaded = undefined;
    loaded ??= await log.load(this.stream, head, extendsIt ? from.seq : head.seq);
    if (this.kind?.readRules) loaded.access ??= new AccessTracker(this.kind, loaded.model, head.baseline);
    await log.advance(loaded, head.seq, this.publish.bind(this, loaded));
    this.loaded = loaded;
    this.lastPublished = loaded.cursor;
    if (!from || !same(from, head)) this.dropAbandoned(loaded);
    if (from && !extendsIt) {
      // The stream was erased, or the database restored to an earlier point.
      log.names.forget();
      this.feed.next('reset');
    }
    return { loaded, head };
  }

  private publish(
    loaded: LoadedStream,
    page: readonly Stored[],
    traces: readonly (TracedEvent | undefined)[],
  ): void {
    const { seq, hash } = page.at(-1)!.event;
    this.lastPublished = { seq, hash };
    if (!this.feed.observed) return;
    this.host.onRemoteEvent(page[0]!.event);
    // A newer node has given the stream read rules that this one can't apply.
    const { schema } = loaded.model;
    if (schema.declarations?.restricted && lacksRules(this.kind, schema)) return this.feed.next('reset');
    // Subscribers start again after an erasure, whose event may be very large.
    if (loaded.large && page.some(({ event }) => event.baseline)) return this.feed.next('reset');
    const events = page.map(({ event }, at) => published(loaded, event, traces[at]));
    this.commits.next({ loaded, notices: [{ events }] });
    this.feed.next({ events, access: loaded.access });
  }
}
