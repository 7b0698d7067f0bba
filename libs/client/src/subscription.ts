/**
 * One user's subscription to one stream: what each of the server's frames does to the replica and the outbox.
 *
 * On each new socket it subscribes from its cursor, naming its pending commands, and the answer says which of them
 * committed. `Sync` adds the other direction, and decides when the frames are taken.
 */
import { equal, type Event, type Kind } from '#engine';
import {
  TurnbackError,
  type CommandResult,
  type ErrorData,
  type Events,
  type Rows,
  type ServerFrame,
} from '#protocol';
import { Cache } from './cache.js';
import type { Connection } from './connection.js';
import { Held, type Queries } from './held.js';
import type { OutboxLocks } from './outbox-locks.js';
import { Outbox, type OutboxItem } from './outbox.js';
import { PartialReplica } from './partial-replica.js';
import { holdsHistory, Replica } from './replica.js';
import type { JsonStore } from './storage.js';
import type { TextViews } from './text-views.js';
import { Typing } from './typing.js';
import { recordsBefore, WaitedCommands } from './waited-commands.js';

/** A sync's dependencies and callbacks. */
export interface SyncContext {
  readonly stream: string;
  readonly device: string | null;
  readonly connection: Connection;
  readonly store: JsonStore;
  readonly locks: OutboxLocks;
  readonly kind: () => Kind | undefined;
  readonly texts: TextViews;
  /** Only for a stream that holds the records of its queries. It gives those; or nothing, to keep the stored ones. */
  readonly queries?: () => Queries | undefined;
  readonly changed: (confirmed?: readonly Event[]) => void;
  readonly answered: (item: OutboxItem, answer: CommandResult | TurnbackError) => void;
}

const noEffect = () =>
  new TurnbackError(
    'conflict',
    'It changed nothing on the server, and the connection dropped before the reason arrived',
  );

export class Subscription {
  readonly replica: Replica;
  readonly outbox: Outbox;
  readonly typing: Typing;
  /** Only with `queries`. It takes the place of the cache. */
  readonly held?: Held;
  /** The error with which the server refused the subscription. */
  error?: TurnbackError;

  protected readonly cache?: Cache;
  protected readonly waited: WaitedCommands;
  protected online = false;
  /** How many `subscribe` frames await their answer. */
  protected openSubscribes = 0;
  protected confirmed: Event[] = [];
  protected answers: [OutboxItem, CommandResult | TurnbackError][] = [];

  constructor(
    protected readonly context: SyncContext,
    outbox = new Outbox(context.store, context.locks.user),
  ) {
    const { stream, store, device, locks, queries, kind } = context;
    const replica = new (queries ? PartialReplica : Replica)(stream, { actor: locks.user, device }, kind);
    [this.replica, this.outbox] = [replica, outbox];
    this.typing = new Typing(outbox, replica, context.texts.shift);
    this.waited = new WaitedCommands(replica, context.connection);
    if (replica instanceof PartialReplica) this.held = new Held(replica, store, locks, stream);
    else this.cache = new Cache(store, locks.user, stream);
  }

  /** Whether the server has answered on this socket, so that new commands are sent immediately. */
  get live(): boolean {
    return this.online && !this.openSubscribes;
  }

  load(isWanted: () => boolean): Promise<void> {
    return this.held?.load(isWanted) ?? this.cache!.load(this.replica);
  }

  /** Tells the server which queries have been opened, changed or closed since it was last told. */
  sendQueries(): void {
    const { held, context } = this;
    const wanted = this.online && context.queries?.();
    if (!held || !wanted) return;
    const changed = Object.keys({ ...held.asked, ...wanted }).filter(
      (name) => !equal(held.asked[name], wanted[name]),
    );
    const queries = Object.fromEntries(changed.map((name) => [name, wanted[name] ?? null]));
    held.asked = wanted;
    if (changed.length) context.connection.send('query', { stream: context.stream, queries });
  }

  /** Subscribes again after a refused subscription. */
  retry(): void {
    if (!this.error || !this.live) return;
    this.error = undefined;
    this.subscribe();
  }

  protected take({ event, data }: ServerFrame): void {
    if (event === 'error') return this.takeError(data);
    if (this.held) {
      if (event === 'rows') this.takeRows(data);
      else if (event === 'resubscribe') {
        // With a width, it answers a `subscribe`.
        if (data.width) [this.held.width, this.openSubscribes] = [data.width, this.openSubscribes - 1];
        if (this.live) this.subscribe();
      } else if (event === 'result') this.takeResult(data, this.noteOwn(data));
    } else if (event === 'snapshot') {
      const hadState = this.replica.cursor.seq > 0;
      this.replica.reset(data);
      this.cache!.clear();
      if (hadState) void this.cache!.dropUpTo(data.seq);
      this.restarted(data);
    } else if (event === 'events') {
      this.takeEvents(data);
      this.subscribed(data.committed);
    } else if (event === 'result') {
      const { isLoaded } = this;
      this.takeResult(data, this.takeEvents({ ...data, summaries: this.summariesIn(data) }) || !isLoaded);
    }
  }

  private get isLoaded(): boolean {
    return this.replica.cursor.seq > 0 && !this.error;
  }

  /** If the state doesn't include it yet, the command stays predicted until the new subscription does. */
  private takeResult(result: CommandResult, isIncluded: boolean): void {
    const item = this.outbox.get(result.id);
    if (isIncluded) this.answer(item, result);
    else if (item) item.sent = false;
    // If the stream was missing, this command has created it.
    this.retry();
  }

  private takeRows(rows: Rows): void {
    const { committed, commands = [] } = rows;
    // The last `subscribe` said what is held, so nothing may change that until its answer.
    if (this.openSubscribes > (committed ? 1 : 0)) {
      if (committed) this.openSubscribes--;
      return;
    }
    this.typing.note(rows.writes, rows.seq, committed ? undefined : commands, !!rows.commands);
    this.held!.take(rows);
    this.markIncluded(commands);
    if (committed) this.restarted(rows);
  }

  /** Notes the events of a result, whose writes come in a `rows` frame before it. Returns false if that is missing. */
  private noteOwn({ id, seq, events }: CommandResult): boolean {
    if (events.length && seq > this.replica.cursor.seq && this.isLoaded && !this.live) return false;
    const { seen } = this.outbox.get(id)?.queued ?? {};
    for (const event of events) {
      if (seen && this.outbox.size > 1) this.waited.ownWrites.note(recordsBefore(event), seen, event);
      this.confirmed.push(event);
    }
    return true;
  }

  /** Handles an answer to `subscribe` that replaced the state. */
  private restarted({ committed, idleMs = 0 }: Pick<Rows, 'committed' | 'idleMs'>): void {
    this.waited.changedAt = Date.now() - idleMs;
    for (const item of this.outbox.all()) item.events = undefined;
    this.subscribed(committed);
  }

  /** A result describes the history that its events belong to. */
  private summariesIn({ events, history }: CommandResult): Events['summaries'] {
    const scope = events.find((event) => event.scope)?.scope;
    return scope && !holdsHistory(this.context.kind()) ? [[scope, history]] : undefined;
  }

  /** Confirms events in order. At a gap in `seq`, it subscribes again and returns false. */
  private takeEvents({ events, history, summaries, historyReset }: Events): boolean {
    const { replica } = this;
    for (const event of events) {
      const { seq, hash } = replica.cursor;
      if (event.seq > seq + 1) {
        if (this.live) this.subscribe();
        return false;
      }
      const item = event.actor === this.context.locks.user ? this.outbox.get(event.command) : undefined;
      if (item) (item.events ??= []).push(event);
      if (event.seq <= seq) continue;
      if (item?.queued.seen && this.outbox.size > 1)
        this.waited.ownWrites.note(replica, item.queued.seen, event);
      if (!item) this.waited.changedAt = Date.now();
      this.typing.note(event.writes, event.seq, this.live ? [event.command] : undefined, !!item);
      replica.confirm(event);
      const own = summaries?.filter(([scope]) => scope === event.scope);
      this.cache!.append({ after: hash, event, summary: history, summaries: own });
      this.confirmed.push(event);
    }
    replica.describe(history, summaries);
    replica.limitUnfolded();
    if (historyReset) {
      replica.resetHistories(historyReset);
      this.cache!.dropEvents(replica.cursor.seq);
    }
    return true;
  }

  protected markIncluded(ids: readonly string[]): void {
    for (const id of ids) {
      const item = this.outbox.get(id);
      if (item) item.events ??= [];
    }
  }

  private takeError(problem: ErrorData): void {
    const error = TurnbackError.from(problem);
    if (problem.id !== undefined) return this.answer(this.outbox.get(problem.id), error);
    this.error = error;
    this.openSubscribes = Math.max(0, this.openSubscribes - 1);
    if (error.code === 'not_found') {
      this.replica.reset();
      this.waited.changedAt = 0;
      (this.held ?? this.cache)!.clear();
    } else if (error.code === 'internal') {
      // What committed is still unknown, so nothing may be sent on this socket.
      this.online = false;
      this.context.connection.drop();
    }
  }

  /** Settles the commands whose answers were lost. `committed` marks a frame as the answer to `subscribe`. */
  private subscribed(committed: readonly string[] | undefined): void {
    if (!committed) return;
    [this.error, this.openSubscribes] = [undefined, Math.max(0, this.openSubscribes - 1)];
    this.markIncluded(committed);
    const { stream } = this.context;
    const { cursor, summary: history } = this.replica;

    for (const item of [...this.outbox.passed()].reverse()) {
      const { events = [], queued } = item;
      const { id } = queued.command;
      // A command that committed, but whose events never arrived, is resent to get its original result.
      if (item.sent || item.events?.length === 0) continue;
      if (!events.length && queued.label !== undefined) {
        if (queued.seen && !queued.typing) this.outbox.update(item, { lost: true });
        else this.answer(item, noEffect());
      } else this.answer(item, { id, stream, seq: (events.at(-1) ?? cursor).seq, events, history });
    }
  }

  private answer(item: OutboxItem | undefined, answer: CommandResult | TurnbackError): void {
    if (!item) return;
    if (item.queued.lost && !(answer as TurnbackError).overwrites) answer = noEffect();
    if (!this.typing.answer(item, answer)) return void (item.sent = false);
    this.outbox.remove(item);
    this.answers.push([item, answer]);
  }

  protected subscribe(): void {
    const { held, context, replica } = this;
    const { cursor, summaries } = replica;
    const lacksHistories =
      replica.lacksHistories || (!summaries && typeof context.kind()?.history.scope === 'function');
    const from = held
      ? {
          queries: (held.asked = context.queries!() ?? held.queries),
          ...held.have,
          version: context.kind()?.version,
        }
      : { after: cursor.seq && !lacksHistories ? cursor : undefined, stacks: true };
    this.openSubscribes++;
    context.connection.send('subscribe', {
      stream: context.stream,
      pending: this.outbox.window().map(({ queued }) => queued.command.id),
      ...from,
    });
  }
}
