import { randomUUID } from 'node:crypto';
import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';
import { Subject, type Subscription } from 'rxjs';
import {
  isRefusal,
  noSuchStream,
  refuse,
  tooOld,
  type Event,
  type Kind,
  type ReadFilter,
  type Refusal,
} from '#engine';
import { Log, type Head, type LoadedStream } from '#log';
import {
  STREAM_RULE,
  TurnbackError,
  isStreamName,
  isTransient,
  kindNameOf,
  type CommandResult,
  type Cursor,
} from '#protocol';
import { filterOf, filteredListener, lacksRules } from '../access/live.js';
import { systemKind } from '../auth/system-kind.js';
import { Scheduler, logFault } from '../scheduler.js';
import { LogQuota } from '../limits/log-quota.js';
import { SizeLimits } from '../limits/sizes.js';
import { OPTIONS, type Options } from '../options.js';
import { admitKind } from './admit-kind.js';
import { checkCommand } from './check-command.js';
import {
  failedMigration,
  migrationOf,
  type Answer,
  type Checked,
  type Commit,
  type QueuedCommand,
  type Notice,
  type Relay,
  type Sender,
} from './queued-command.js';
import { StreamCache } from './stream-cache.js';
import { StreamQueue, UNAVAILABLE, type StreamQueueHost } from './stream-queue.js';
import type { Step } from './commit-batch.js';
import { guardHomes } from '../plugins/homes.js';
import { pluginOf } from '../plugins/plugin.js';

/** About how much memory a stream takes for each byte of its snapshot's JSON. */
const MEMORY_PER_JSON_BYTE = 2;
/** Streams larger than this share a budget while they are being processed: four times the limit of one. */
const LARGE_STREAM = { bytes: 16 * 1024 * 1024, budget: 4 };
const BAD_NAME = refuse('invalid', `A stream is named ${STREAM_RULE}`);
const NOT_MIGRATED = Symbol('not migrated');
const CLOSING = refuse('unavailable', 'The server is shutting down; send the same request again');

/** It is transient, so clients keep their commands for later. */
export const withheldRefusal = (stream: string) =>
  refuse(
    'unavailable',
    `${stream} is closed, because a restore brought back what had been erased from it. ` +
      'An admin must erase it again, or run `turnback admin reopen`',
  );

/** A stream's committed state, which doesn't change for the duration of one read. */
export interface View {
  /** The whole stream. Reading this throws if read rules bind the reader, so that no route shows it by mistake. */
  readonly loaded: LoadedStream;
  /** Set if read rules bind the reader. */
  readonly filter: ReadFilter | undefined;
  /** The whole stream, for code that sends on only what `filter` allows. */
  readonly unfiltered: LoadedStream;
  readonly head: Head;
  /** Absent if this node hasn't loaded the stream's kind. */
  readonly kind: Kind | undefined;
  /** Subscribes to every event after `head`, in order and with no gap, as the reader sees it. */
  readonly subscribe: (listener: (notice: Notice) => void) => Subscription;
  /** The same a commit at a time, and unfiltered. */
  readonly watch: (listener: (commit: Commit | 'reset') => void) => Subscription;
  /** Drops the commands that the reader's closed sockets left waiting on this node. */
  readonly dropAbandoned: () => void;
}

/** The one write path: every command and read, of every kind, goes through here to its stream's queue. */
@Injectable()
export class Dispatcher implements OnModuleDestroy {
  readonly kinds = new Map<string, Kind>();
  /** By the name of a kind. */
  readonly relays = new Map<string, Relay>();
  /** Each commit that this node makes. */
  readonly commits = new Subject<Cursor & { stream: string; steps: readonly Step[] }>();
  /** The oldest event of each page that another node wrote, when subscribers here are sent it. */
  readonly remoteEvents = new Subject<Event>();
  closing = false;
  /** The streams that only admins and the server may use for now. */
  private withheld = new Set<string>();
  private readonly cache: StreamCache;
  private readonly queues = new Map<string, StreamQueue>();
  private readonly plugins: Options['plugins'];
  private readonly saving = new Set<Promise<unknown>>();
  private readonly host: StreamQueueHost;

  constructor(
    log: Log,
    private readonly quota: LogQuota,
    scheduler: Scheduler,
    @Inject(OPTIONS) { kinds = [], plugins, logger, cacheBytes, stateLimit }: Options,
  ) {
    this.plugins = plugins;
    const served = [...plugins.flatMap((plugin) => plugin.kinds ?? []), ...kinds];
    for (const kind of [systemKind, ...served.map((given) => admitKind(given, logger))]) {
      if (this.kinds.has(kind.name)) throw new TypeError(`There are two kinds named “${kind.name}”`);
      this.kinds.set(kind.name, kind);
    }
    const cache = (this.cache = new StreamCache(cacheBytes));
    log.snapshots.unpacking.subscribe((bytes) => cache.makeRoom(bytes * MEMORY_PER_JSON_BYTE));
    const snapshot = (loaded: LoadedStream) => {
      if (!loaded.snapshotDue) return;
      const saved = log.snapshots
        .save(loaded)
        .catch((error) => logFault(logger, 'A snapshot was not saved', error));
      this.saving.add(saved);
      void saved.then(() => this.saving.delete(saved));
    };
    const limits = new SizeLimits(stateLimit);
    const large = new Map<StreamQueue, number>();
    this.host = {
      log,
      logger,
      scheduler,
      limits,
      hasRoomFor(queue, { bytes }) {
        if (bytes < LARGE_STREAM.bytes) return true;
        large.delete(queue);
        const others = [...large.values()].reduce((sum, each) => sum + each, 0);
        if (others && others + bytes > limits.state * LARGE_STREAM.budget) return false;
        large.set(queue, bytes);
        return true;
      },
      take: (stream) => cache.take(stream),
      onIdle: (queue, loaded) => {
        large.delete(queue);
        if (loaded) snapshot(loaded);
        if (loaded?.model.seq) cache.put(loaded);
        this.dropIfIdle(queue);
      },
      onRemoteEvent: (event) => this.remoteEvents.next(event),
      onCommit: (loaded, { steps, from }) => {
        quota.charge(steps);
        if (loaded.model.seq === from.seq) return;
        snapshot(loaded);
        this.commits.next({ stream: loaded.stream, seq: loaded.model.seq, hash: loaded.hash, steps });
      },
    };
  }

  /** Checks all of a command that can be checked without the state. */
  check(sender: Sender, stream: unknown, body: unknown): Checked | Refusal {
    if (!isStreamName(stream)) return BAD_NAME;
    const kind = this.kinds.get(kindNameOf(stream));
    if (!kind) return refuse('invalid', `This server has no kind named “${kindNameOf(stream)}”`);
    if (kind === systemKind && !sender.privileged) return noSuchStream(stream);
    const checked = checkCommand(kind, sender, stream, body);
    if (isRefusal(checked)) return checked;
    return pluginOf(this.plugins, kind.name)?.guard?.(sender, stream, checked.command) ?? checked;
  }

  /** Queues a checked command. Those of one stream take effect in the order queued. */
  submit(queued: QueuedCommand): void {
    queued.prepare ??= guardHomes(this.host.log, this.plugins, queued.sender, queued.checked);
    const relay = queued.fromRelay ? undefined : this.relayOf(queued.checked);
    const writeRefusal = this.quota.refusalFor(queued);
    if (this.closing) queued.reply(CLOSING);
    else if (this.withheld.has(queued.checked.stream) && !queued.sender.privileged)
      queued.reply(withheldRefusal(queued.checked.stream));
    else if (relay) this.carry(relay, queued).catch(() => queued.reply(UNAVAILABLE));
    else
      this.queueOf(queued.checked.stream).submit(
        writeRefusal ? { ...queued, writeRefusal, checked: withoutKey(queued.checked) } : queued,
      );
  }

  /** Relays a command, unless a copy of it was answered before. The queue stores an answer that has no events. */
  private async carry(relay: Relay, queued: QueuedCommand): Promise<void> {
    const { stream, key } = queued.checked;
    if (!key) return queued.reply(await relay.carry(queued));
    const answered = (await this.host.log.reader.answers(stream, [key])).get(key);
    const knownAnswer = answered === undefined ? await relay.carry(queued) : undefined;
    if (knownAnswer && (isRefusal(knownAnswer) ? isTransient(knownAnswer.code) : knownAnswer.events.length))
      queued.reply(knownAnswer);
    else this.queueOf(stream).submit({ ...queued, answered, knownAnswer });
  }

  /** The relay that a command goes through, if any. Its answer may take a long time. */
  relayOf({ kind, command }: Checked): Relay | undefined {
    const relay = this.relays.get(kind.name);
    return relay?.takes(command.type) ? relay : undefined;
  }

  /** Checks and runs a command. Rejects with a `TurnbackError`. */
  answer(sender: Sender, stream: string, body: unknown, mayHaveCopies = true): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const reply: QueuedCommand['reply'] = (answer) =>
        isRefusal(answer) ? reject(TurnbackError.from(answer)) : resolve(answer);
      const checked = this.check(sender, stream, body);
      if (isRefusal(checked)) reply(checked);
      else this.submit({ checked: mayHaveCopies ? checked : withoutKey(checked), sender, reply });
    });
  }

  /** The same for callers in this process: the id is optional, and the events are objects. */
  async execute(
    sender: Sender,
    stream: string,
    command: {
      type: string;
      args?: object;
      id?: string;
      group?: string;
      version?: number;
      expect?: readonly object[];
      dryRun?: boolean;
    },
  ): Promise<CommandResult> {
    const body: unknown = JSON.parse(JSON.stringify({ ...command, id: command.id ?? randomUUID() }));
    const answer = await this.answer(sender, stream, body, command.id !== undefined);
    return { ...answer, events: answer.events.map(({ event }) => event) };
  }

  /**
   * Runs `work` on a stream as it is committed on any node, if the sender may read it, and after its
   * migration if one is due. Its commands wait meanwhile, and its collections change afterwards: copy or serialise what is kept.
   */
  async read<T>(sender: Sender, stream: unknown, work: (view: View) => T | Promise<T>): Promise<T> {
    if (!isStreamName(stream)) throw TurnbackError.from(BAD_NAME);
    if (this.closing) throw TurnbackError.from(CLOSING);
    const queue = this.queueOf(stream);
    const kind = this.kinds.get(kindNameOf(stream));
    const result = await queue.read(async (loaded, head) => {
      const { seq, schema } = loaded.model;
      const allowed = sender.privileged ? seq > 0 : loaded.model.role(sender.actor);
      if (!allowed) throw TurnbackError.from(noSuchStream(stream));
      if (this.withheld.has(stream) && !sender.privileged) throw TurnbackError.from(withheldRefusal(stream));
      if (kind && schema.version > kind.version) throw TurnbackError.from(tooOld(kind, schema.version));
      if (kind && schema.version < kind.version) return NOT_MIGRATED;
      const refusal = sender.privileged ? undefined : lacksRules(kind, schema);
      if (refusal) throw TurnbackError.from(refusal);
      const filter = filterOf(loaded, sender);
      const subscribe: View['subscribe'] = (listener) => {
        const whileOpen = (notice: Notice) => {
          if (!subscription.closed) listener(notice);
        };
        const subscription = queue.feed.subscribe(
          filter ? filteredListener(filter.who, whileOpen) : listener,
        );
        subscription.add(() => this.dropIfIdle(queue));
        return subscription;
      };
      const watch: View['watch'] = (listener) => {
        const subscription = queue.feed.subscribe((notice) => notice === 'reset' && listener(notice));
        subscription.add(() => this.dropIfIdle(queue));
        subscription.add(queue.commits.subscribe(listener));
        return subscription;
      };
      const dropAbandoned = () => queue.dropAbandonedBy(sender.actor);
      return work({
        get loaded() {
          if (filter) throw new TypeError(`${stream} has read rules: use Reads, or the view's filter`);
          return loaded;
        },
        unfiltered: loaded,
        filter,
        head,
        kind,
        subscribe,
        watch,
        dropAbandoned,
      });
    });
    if (result !== NOT_MIGRATED) return result;
    const answer = await new Promise((reply) => this.submit(migrationOf(kind!, stream, reply)));
    if (isRefusal(answer))
      throw TurnbackError.from(sender.privileged ? answer : failedMigration(kind!, answer));
    return this.read(sender, stream, work);
  }

  /** Makes a stream, with the sender as its owner, unless it exists. */
  async ensure(sender: Sender, stream: string): Promise<void> {
    if ((await this.host.log.reader.head(stream)).seq > 0) return;
    await this.execute(sender, stream, { type: 'stream.create' }).catch((error: TurnbackError) => {
      if (error.code !== 'conflict') throw error;
    });
  }

  /** Makes this node load a stream again, because its cached state may have come from a bad snapshot. */
  async forget(stream: string): Promise<void> {
    this.cache.take(stream);
    const queue = this.queues.get(stream);
    await queue?.read(() => {
      queue.forget();
      queue.feed.next('reset');
    });
  }

  /** Closes these streams to their members, ending their subscriptions, and opens all others. */
  withhold(streams: readonly string[]): void {
    const closing = streams.filter((stream) => !this.withheld.has(stream));
    this.withheld = new Set(streams);
    for (const stream of closing)
      this.forget(stream).catch((error) =>
        logFault(this.host.logger, 'A stream’s subscriptions were not ended', error),
      );
  }

  /** The queues that have subscribers on this node. */
  watched(): StreamQueue[] {
    return [...this.queues.values()].filter(({ feed }) => feed.observed);
  }

  /** A stream's queue, if it has subscribers on this node. */
  watching(stream: string): StreamQueue | undefined {
    const queue = this.queues.get(stream);
    return queue?.feed.observed ? queue : undefined;
  }

  /** How many commands await their answer. */
  get waiting(): number {
    return [...this.queues.values()].reduce((sum, { waiting }) => sum + waiting, 0);
  }

  /** How much of the cache is in use. */
  get cachedBytes(): number {
    return this.cache.bytes;
  }

  /** Takes no more work, and finishes what it has. */
  async onModuleDestroy(): Promise<void> {
    this.closing = true;
    await Promise.all([...this.queues.values()].flatMap(({ running }) => running ?? []));
    await Promise.all(this.saving);
  }

  private queueOf(stream: string): StreamQueue {
    let queue = this.queues.get(stream);
    if (!queue)
      this.queues.set(
        stream,
        (queue = new StreamQueue(stream, this.kinds.get(kindNameOf(stream)), this.host)),
      );
    return queue;
  }

  private dropIfIdle(queue: StreamQueue): void {
    if (!queue.running && !queue.feed.observed && this.queues.get(queue.stream) === queue)
      this.queues.delete(queue.stream);
  }
}

const withoutKey = (checked: Checked): Checked => ({ ...checked, key: undefined });
