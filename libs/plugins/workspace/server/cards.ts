import { Injectable } from '@nestjs/common';
import { sql, type Selectable } from 'kysely';
import { Blobs, Dispatcher, Log, Projections, type Sender } from 'turnback/plugin';
import { PAGE, kindNameOf } from 'turnback/protocol';
import {
  blobsOf,
  workspace,
  type Card,
  type CardKind,
  type CardPage,
  type CardQuery,
  type FolderRecord,
  type ListedCard,
} from '../kind/index.js';
import { CARDS, type CardTables } from './card-table.js';

const listed = ({ card, seq, undone }: Selectable<CardTables['turnback.cards']>): ListedCard => ({
  ...(JSON.parse(card) as Card),
  seq: Number(seq),
  undone,
});

/** A workspace's cards, as of the event `seq` or a later one. */
export class CardReader {
  constructor(
    private readonly log: Log,
    private readonly stream: string,
    readonly seq: number,
  ) {}

  async find(id: string): Promise<ListedCard | undefined> {
    const row = await this.all().where('id', '=', id).executeTakeFirst();
    return row && listed(row);
  }

  /** The cards that match, oldest first. With a `limit` and without `after`, the newest. */
  async list<K extends CardKind>(query: CardQuery & { kinds?: readonly K[] }): Promise<ListedCard<K>[]> {
    const { conversation, run, folder, prefix, kinds, after, before, limit } = query;
    let select = this.all();
    if (conversation !== undefined) select = select.where('conversation', '=', conversation);
    if (run !== undefined) select = select.where('run', '=', run);
    if (folder !== undefined) select = select.where('folder', '=', folder);
    if (prefix !== undefined) {
      const rest = sql`substr(id, strpos(id, '-') + 1)`;
      select = select.where(sql<boolean>`(starts_with(id, ${prefix}) or starts_with(${rest}, ${prefix}))`);
    }
    if (kinds) select = select.where('kind', 'in', kinds);
    if (after !== undefined) select = select.where('seq', '>', after);
    if (before !== undefined) select = select.where('seq', '<', before);
    if (limit !== undefined) select = select.limit(limit);
    const rows = await select.orderBy('seq', after === undefined ? 'desc' : 'asc').execute();
    return (after === undefined ? rows.reverse() : rows).map(listed) as ListedCard<K>[];
  }

  async *newestFirst(query: CardQuery): AsyncGenerator<ListedCard> {
    for (let before: number | undefined; ;) {
      const cards = await this.list({ ...query, before, limit: PAGE.usual });
      if (!cards.length) return;
      before = cards[0]!.seq;
      yield* cards.reverse();
    }
  }

  private all() {
    const cards = this.log.db.withTables<CardTables>().selectFrom('turnback.cards');
    return cards.selectAll().where('stream', '=', this.stream);
  }
}

/** Reads a workspace's cards. Each read first brings their table up to the log's head. */
@Injectable()
export class Cards {
  constructor(
    private readonly log: Log,
    private readonly dispatcher: Dispatcher,
    private readonly blobs: Blobs,
    private readonly projections: Projections,
  ) {}

  /** One page of a workspace's cards, if the sender may read it. */
  async page(sender: Sender, stream: string, query: CardQuery): Promise<CardPage> {
    const { after, limit = PAGE.usual } = query;
    const reader = await this.reader(sender, stream);
    const found = await reader.list({ ...query, limit: limit + 1 });
    const cards = after === undefined ? found.slice(-limit) : found.slice(0, limit);
    return { seq: reader.seq, cards, more: found.length > limit };
  }

  /** Frees a workspace's blobs, but for those of its cards and its folders' trees. Gives the bytes freed. */
  async release(sender: Sender, stream: string): Promise<number> {
    const { seq, roots } = await this.dispatcher.read(sender, stream, ({ loaded: { model } }) => {
      const folders = Object.values(model.state.folders ?? {}) as FolderRecord[];
      return { seq: model.seq, roots: new Set(folders.flatMap(({ tree }) => tree ?? [])) };
    });
    for (let after = 0, more = true; more;) {
      const page = await this.page(sender, stream, { after, limit: PAGE.most });
      for (const hash of page.cards.flatMap(blobsOf)) roots.add(hash);
      [after, more] = [page.cards.at(-1)?.seq ?? 0, page.more];
    }
    return this.blobs.retain(stream, [...roots], seq);
  }

  /** Checks that the sender may read the stream, and catches the table up. */
  async reader(sender: Sender, stream: string): Promise<CardReader> {
    const { seq } = await this.dispatcher.read(sender, stream, (view) => view.head);
    if (kindNameOf(stream) === workspace.name) await this.projections.catchUp(CARDS, stream, seq);
    return new CardReader(this.log, stream, seq);
  }
}
