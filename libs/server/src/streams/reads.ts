import { Injectable } from '@nestjs/common';
import {
  Model,
  emptyState,
  scopeOf,
  seqsOf,
  summarize,
  type Direction,
  type Event,
  type Fact,
  type JsonObject,
} from '#engine';
import { TIME_RULE, utcOf } from '#kinds/time';
import { Log, Tip } from '#log';
import { PAGE, TurnbackError, type HistoryEntry, type Snapshot } from '#protocol';
import { Dispatcher, type View } from '../dispatch/dispatcher.js';
import type { Sender } from '../dispatch/job.js';

/** A tip as its reader sees it. It shares the live collections, so serialise it at once. */
export function snapshotOf({ stream, model, hash }: Tip, scope: string): Snapshot {
  return { stream, seq: model.seq, hash, state: model.state, history: summarize(model.history(scope)) };
}

export interface HistoryQuery {
  /** For each stack. Default 100, or all of a bounded history. */
  readonly limit?: number;
  /** Only entries whose `seq` is below this. */
  readonly before?: number;
  /** What the kind's policy needs in order to pick a history, such as a conversation. */
  readonly args?: JsonObject;
}

/** Reads a stream on a sender's behalf. Every read is linearizable, and rejects with a `TurnbackError`. */
@Injectable()
export class Reads {
  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly log: Log,
  ) {}

  /** The JSON of a `Snapshot`: now, or as of a `seq` or an ISO time. */
  async stateJson(sender: Sender, stream: string, at?: string): Promise<string> {
    const json = (tip: Tip, { kind }: View) => JSON.stringify(snapshotOf(tip, scopeOf(kind, sender)));
    if (at === undefined) return this.dispatcher.read(sender, stream, (view) => json(view.tip, view));

    // An unescaped “+” in a query arrives as a space.
    const when = /^\d{1,15}$/.test(at) ? Number(at) : utcOf(at.replace(' ', '+'));
    if (when === undefined) throw new TurnbackError('invalid', `at must be a seq, or ${TIME_RULE}`);
    const view = await this.dispatcher.read(sender, stream, (view) => view);
    const { head } = view;
    const seq = typeof when === 'number' ? when : await this.log.reader.seqAt(stream, when, head.seq);
    if (seq > head.seq)
      throw new TurnbackError('not_found', `There is no event ${seq}; the last is ${head.seq}`);
    if (seq < head.baseline)
      throw new TurnbackError('not_found', `All before event ${head.baseline} was erased`);
    return json(seq ? await this.log.load(stream, head, seq) : await this.beginning(stream), view);
  }

  /** A page of events, oldest first. */
  async events(sender: Sender, stream: string, after = 0, limit: number = PAGE.usual): Promise<Event[]> {
    const head = await this.dispatcher.read(sender, stream, ({ head }) => head);
    const page = await this.log.reader.page(stream, after, Math.min(limit, head.seq - after));
    return page.map(({ event }) => event);
  }

  /** The sender's stacks, newest first. */
  async history(
    sender: Sender,
    stream: string,
    { limit, before, args }: HistoryQuery = {},
  ): Promise<Record<Direction, HistoryEntry[]>> {
    const history = await this.dispatcher.read(sender, stream, ({ tip, kind }) =>
      tip.model.history(scopeOf(kind, sender, args)),
    );
    const list = async (direction: Direction) => {
      const stack = history[direction];
      const seqs = seqsOf(stack, limit ?? Math.max(PAGE.usual, stack.recent.length), before);
      const held = new Map<number, Fact>(stack.recent.map((event) => [event.seq, event]));
      const older = await this.log.reader.pick(
        stream,
        seqs.filter((seq) => !held.has(seq)),
      );
      return seqs.map((seq) => {
        const { entry, type, label, at, madeAt } = held.get(seq) ?? older.get(seq)!;
        return { entry: entry!, type, label, at: madeAt ?? at, seq };
      });
    };
    return { undo: await list('undo'), redo: await list('redo') };
  }

  private async beginning(stream: string): Promise<Tip> {
    const { collections = [] } = (await this.log.reader.pick(stream, [1])).get(1)!;
    return new Tip(stream, new Model({ seq: 0, state: emptyState(collections), histories: [] }));
  }
}
