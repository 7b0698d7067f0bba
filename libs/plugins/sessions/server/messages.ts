/** A session's messages are events. A projection indexes them by session, so that they can be read in pages. */
import { Injectable } from '@nestjs/common';
import type { ColumnType } from 'kysely';
import type { Event } from 'turnback/engine';
import { Dispatcher, Log, Projections, Reads, type Projection, type Sender } from 'turnback/plugin';
import { kindNameOf } from 'turnback/protocol';
import { space } from '../kind/index.js';

export const MESSAGES = 'sessions.messages';

export const migrations = [
  `create table turnback.messages (
    stream text collate "C" not null,
    session text collate "C" not null,
    seq bigint not null,
    primary key (stream, session, seq)
  )`,
];

type Tables = {
  'turnback.messages': { stream: string; session: string; seq: ColumnType<string | number, number> };
};

const rowOf = ({ stream, session, seq }: Event & { session?: string }) => ({
  stream,
  session: session!,
  seq,
});

export const messageIndex: Projection<typeof space, Tables> = {
  kinds: [space],
  eventTypes: ['session.message'],
  apply: (tx, _, events) => tx.insertInto('turnback.messages').values(events.map(rowOf)).execute(),
  reset: (tx, stream) => tx.deleteFrom('turnback.messages').where('stream', '=', stream).execute(),
};

@Injectable()
export class Messages {
  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly log: Log,
    private readonly reads: Reads,
    private readonly projections: Projections,
  ) {}

  /** Up to `limit` of a session's messages below the `seq` `before`, newest first, if the sender may read them. */
  async page(
    sender: Sender,
    stream: string,
    session: string,
    before: number,
    limit: number,
  ): Promise<Event[]> {
    const head = await this.dispatcher.read(sender, stream, (view) => view.head);
    if (kindNameOf(stream) !== space.name) return [];
    await this.projections.catchUp(MESSAGES, stream, head.seq);
    const rows = await this.log.db
      .withTables<Tables>()
      .selectFrom('turnback.messages')
      .select('seq')
      .where('stream', '=', stream)
      .where('session', '=', session)
      .where('seq', '<', Math.min(before, head.seq + 1))
      .orderBy('seq', 'desc')
      .limit(limit)
      .execute();
    const seqs = rows.map(({ seq }) => Number(seq));
    return (await this.reads.pick(sender, stream, seqs)).reverse();
  }
}
