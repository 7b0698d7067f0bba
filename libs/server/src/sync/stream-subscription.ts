import type { Subscription } from 'rxjs';
import {
  keysOf,
  movesOf,
  noSuchStream,
  saveHistory,
  scopeArgNames,
  scopeOf,
  summarize,
  type Fact,
  type History,
  type SavedHistory,
} from '#engine';
import { sizeOf, type Log } from '#log';
import { PAGE, problemOf, type Cursor, type Snapshot, type Subscribe, type Summaries } from '#protocol';
import type { View } from '../dispatch/dispatcher.js';
import type { Notice, Sender } from '../dispatch/queued-command.js';
import { snapshotJson } from '../streams/reads.js';
import { LARGE_FRAME, type SendBuffer } from './send-buffer.js';

/** A client that is further behind than either of these gets a snapshot instead of events. */
const CATCH_UP = { events: PAGE.most, bytes: 8 * 1024 * 1024 };

/** How many bytes of `unloaded` history entries a snapshot carries in full. */
const LARGE_ENTRIES_BYTES = 4 * 1024 * 1024;

/** What a subscription needs from its connection. */
export interface SubscriptionHost {
  readonly sendBuffer: SendBuffer;
  /** Called when the subscription can't continue. It should be restarted if `resync`, and dropped if not. */
  subscriptionEnded(request: Subscribe, resync: boolean): void;
}

/** One connection's subscription to one stream. */
export class StreamSubscription {
  private readonly unsent: string[] = [];
  private readonly scope: string;
  private history: History;
  /** The histories that the unsent events belong to. Only for a kind whose args choose among unlimited histories. */
  private readonly changedHistories?: Map<string, History>;
  /** The hash of the last event in `unsent`. */
  private lastHash = '';
  private subscription?: Subscription;

  constructor(
    private readonly host: SubscriptionHost,
    private readonly sender: Sender,
    private readonly request: Subscribe,
    { kind, loaded }: View,
  ) {
    this.scope = scopeOf(kind, sender);
    this.history = loaded.model.history(this.scope);
    if (request.stacks && kind?.history.depth === Infinity && scopeArgNames(kind, sender).length)
      this.changedHistories = new Map();
  }

  /** Sends the first answer and subscribes. It runs inside a read, so nothing commits in between. */
  async start(view: View, log: Log): Promise<void> {
    const { stream, after, pending } = this.request;
    // The client resends what isn't listed as committed, so the copies from its previous socket must be dropped.
    if (pending?.length) view.dropAbandoned();
    // Another node may have gone past this head; those commands' events follow the answer.
    const committed =
      pending && (await log.reader.committed(stream, pending, this.sender.actor, view.head.seq));
    const events = after && (await eventsSince(after, view, log));
    if (events) {
      for (const { scope } of events)
        if (scope) this.changedHistories?.set(scope, view.loaded.model.history(scope));
      this.host.sendBuffer.send({
        event: 'events',
        data: {
          stream,
          events,
          history: summarize(this.history),
          summaries: this.takeSummaries(),
          committed,
        },
      });
    } else {
      const idleMs = pending && Date.now() - Date.parse(view.loaded.at);
      const more = {
        ...(await this.stacksOf(view, log)),
        declarations: view.loaded.model.schema.declarations,
        committed,
        idleMs,
      };
      this.host.sendBuffer.sendJson('snapshot', snapshotJson(view.loaded, this.scope, more));
    }
    this.subscription = view.subscribe((notice) => this.onNotice(notice));
  }

  stop(): void {
    this.subscription?.unsubscribe();
    this.unsent.length = 0;
  }

  /** Sends the events received so far, as one frame. */
  readonly flush = (): void => {
    if (!this.unsent.length) return;
    const summaries = this.changedHistories ? `,"summaries":${JSON.stringify(this.takeSummaries())}` : '';
    const history = JSON.stringify(summarize(this.history)) + summaries;
    const events = this.unsent.splice(0);
    const [start, end] = [`{"stream":"${this.request.stream}","events":[`, `],"history":${history}}`];
    const bytes = events.reduce((sum, { length }) => sum + length, 0);
    if (bytes < LARGE_FRAME) return this.host.sendBuffer.sendJson('events', start + events.join() + end);
    // All the stream's subscribers share these strings, so they are not joined for each.
    const parts = [start, ...events.flatMap((json, at) => (at ? [',', json] : json)), end];
    this.host.sendBuffer.sendJson('events', { parts, bytes, key: `${this.lastHash} ${events.length}` });
  };

  /** What a client needs beside a snapshot in order to show and undo each history that it may act in. */
  private async stacksOf({ kind, loaded: { model } }: View, log: Log): Promise<Partial<Snapshot>> {
    if (this.changedHistories)
      return { summaries: model.scopes().map((scope) => [scope, summarize(model.history(scope))]) };
    if (!this.request.stacks || kind?.history.depth === Infinity) return {};
    const histories = scopeArgNames(kind, this.sender).length ? model.save().histories : undefined;
    const stacks = histories ? undefined : saveHistory(this.history);
    const held = histories?.map(([, history]) => history) ?? [stacks!];
    await loadEntries(held, log);
    const entries = held.flatMap(({ undo, redo }) => [...undo.recent, ...redo.recent]);
    const marks = model.marks.save(entries.map((entry) => movesOf(model.schema, entry) ?? {}));
    return { histories, stacks, marks };
  }

  private takeSummaries(): Summaries | undefined {
    const summaries =
      this.changedHistories &&
      [...this.changedHistories].map(([scope, history]) => [scope, summarize(history)] as const);
    this.changedHistories?.clear();
    return summaries;
  }

  private onNotice(notice: Notice): void {
    if (notice === 'reset') return this.end(true);
    // The connection's own events travel in its result, which must not overtake earlier ones.
    const own = notice.origin === this.host;
    if (own) this.flush();
    else if (!this.unsent.length) queueMicrotask(this.flush);
    for (const { event, json, history } of notice.events) {
      if (event.baseline) return this.end(true);
      if (event.scope === this.scope) this.history = history!;
      if (event.scope && !own) this.changedHistories?.set(event.scope, history!);
      if (!own) {
        this.unsent.push(json);
        this.lastHash = event.hash;
      }
      if (this.isRemovedBy(event)) return this.end(false);
    }
  }

  private isRemovedBy({ type, writes: [write] }: Fact): boolean {
    return type === 'member.set' && write?.op === 'remove' && keysOf(write.path)[1] === this.sender.actor;
  }

  private end(resync: boolean): void {
    const { stream } = this.request;
    this.flush();
    this.stop();
    if (!resync)
      this.host.sendBuffer.send({ event: 'error', data: { stream, ...problemOf(noSuchStream(stream)) } });
    this.host.subscriptionEnded(this.request, resync);
  }
}

/** Replaces the newest `unloaded` entries of these copies by their events, so that a client can predict their undo. */
async function loadEntries(histories: readonly SavedHistory[], { reader }: Log): Promise<void> {
  const stacks = histories.flatMap(({ undo, redo }) => [undo, redo]);
  const unloaded = stacks.flatMap(({ recent }) => recent.filter((entry) => entry.unloaded));
  const whole = new Map<number, Fact>();
  let room = LARGE_ENTRIES_BYTES;
  for (const { stream, seq } of unloaded.sort((a, b) => b.seq - a.seq)) {
    const event = (await reader.pick(stream, [seq])).get(seq);
    if (!event || (room -= sizeOf(event)) < 0) break;
    whole.set(seq, event);
  }
  for (const stack of stacks) stack.recent = stack.recent.map((entry) => whole.get(entry.seq) ?? entry);
}

/** The events after a cursor, unless it is far behind, not of this log, or before an erasure. */
async function eventsSince({ seq, hash }: Cursor, { head, loaded: { stream } }: View, { reader }: Log) {
  if (seq === head.seq) return hash === head.hash ? [] : undefined;
  const behind = head.seq - seq;
  if (behind < 0 || behind > CATCH_UP.events || seq < head.baseline) return undefined;
  if ((await reader.hashAt(stream, seq)) !== hash) return undefined;
  const page = await reader.page(stream, seq, behind);
  const bytes = page.reduce((sum, { row }) => sum + (row.body?.length ?? 0), 0);
  return page.length === behind && bytes <= CATCH_UP.bytes ? page.map(({ event }) => event) : undefined;
}
