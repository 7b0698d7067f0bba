import { CompiledQuery, sql, type Kysely, type RawBuilder, type Selectable } from 'kysely';
import { LRUCache } from 'lru-cache';
import pg from 'pg';
import type { Event, RefusalCode } from '#engine';
import { GENESIS, PAGE, type Cursor, type Membership } from '#protocol';
import { unseal, type Row } from './chain.js';
import type { Shards } from './cluster/shards.js';
import { askShards } from './cluster/servers.js';
import { PREPARED } from './database/client.js';
import { erasedBy, type Ranges } from './erased-ranges.js';
import { STARTS_COMMAND } from './format-2/event-rows.js';
import { EVENT_COLUMNS, readLongBody } from './long-bodies.js';
import type { Names } from './names.js';
import { Slice } from './slices.js';
import type { Tables } from './tables.js';
import { eventsUntil } from './time-search.js';

/** Where a stream ends, and where its state can be folded from. */
export interface Head extends Cursor {
  /** The `seq` of the latest erasure, or 0. */
  readonly baseline: number;
}

/** An event read back, with the row that holds it. */
export interface Stored {
  readonly row: Row;
  readonly event: Event;
}

const NO_HEAD: Head = { seq: 0, hash: GENESIS, baseline: 0 };

const HEADS = 'select stream, seq, hash, baseline from turnback.streams where stream = any ($1)';
/** Every read of a stream begins with this. */
const ONE_HEAD = `${PREPARED}select stream, seq, hash, baseline from turnback.streams where stream = $1`;

/** A page of events ends early once it holds this much. */
const PAGE_BYTES = 8 * 1024 * 1024;

/** The driver parses a page without a break, and a bulk revert packs it without one. */
const PICKED_AT_ONCE = 250;

const ROW_BYTES = sql`octet_length(body) + coalesce(octet_length(request), 0)`;

/** These command ids as rows, in order, for `STARTS_COMMAND`. */
const asking = (stream: string, ids: readonly string[]) =>
  sql`(select ${stream}::text as of, * from unnest(${ids}::text[]) with ordinality as ids (id, place)) as asked`;

/** The row as the driver gave it, with its `bigint`s parsed. */
export function parseRow(raw: Selectable<Tables['turnback.events']>): Row {
  return Object.assign(raw, {
    seq: Number(raw.seq),
    target: raw.target === null ? null : Number(raw.target),
    commitment: raw.commitment ?? '',
  });
}

/** A row of the table of streams, as a head. */
export function parseHead({ seq, hash, baseline }: Record<keyof Head, string>): Head {
  return { seq: Number(seq), hash, baseline: Number(baseline) };
}

/** Reads the log. Every query is a lookup by key, so none slows as a stream grows. */
export class Reader {
  private readonly inBatch;
  /** By the hash of an erasure's event, whose body is large. */
  private readonly erasures = new LRUCache<string, Ranges>({ max: 100 });

  constructor(
    private readonly db: Kysely<Tables>,
    private readonly names: Names,
    private readonly shards: Shards,
  ) {
    this.inBatch = shards.batching(
      (streams: string[]) => this.headsOf(streams),
      () => 1 / 5000,
    );
  }

  /** A stream's head, read after this call was made. Calls made together share one query. */
  head(stream: string): Promise<Head> {
    return this.inBatch(stream, stream);
  }

  /** The heads of many streams, but for those whose worker is down. */
  heads(streams: readonly string[]): Promise<(Head | undefined)[]> {
    return this.headsOf(streams).catch((error: unknown) => {
      if (!this.shards.isCluster) throw error;
      return Promise.all(streams.map((stream) => this.head(stream).catch(() => undefined)));
    });
  }

  private async headsOf(streams: readonly string[]): Promise<Head[]> {
    const query =
      streams.length === 1 ? CompiledQuery.raw(ONE_HEAD, [...streams]) : CompiledQuery.raw(HEADS, [streams]);
    const { rows } = await this.db.executeQuery<Record<'stream' | keyof Head, string>>(query);
    const heads = new Map(rows.map((row) => [row.stream, parseHead(row)]));
    return streams.map((stream) => heads.get(stream) ?? NO_HEAD);
  }

  /** Streams whose names start with `prefix` and sort after `after`, each with its creator and its last event's time. */
  async listStreams(prefix: string, after: string, limit: number) {
    const { rows } = await sql<Record<'stream' | keyof Head | 'erased' | 'at' | 'creator', string>>`
      select stream, seq, hash, baseline, erased,
        (select at from turnback.events e where e.stream = s.stream and e.seq = s.seq),
        (select actor from turnback.events e where e.stream = s.stream and e.seq = 1) as creator
      from turnback.streams s where stream > ${after} and stream >= ${prefix} and stream < ${`${prefix}~`}
      order by stream limit ${limit}`.execute(this.db);
    const names = await this.names.lookUp(rows.map(({ creator }) => creator));
    return rows.map((row) => ({
      ...row,
      creator: names.get(row.creator) ?? row.creator,
      seq: Number(row.seq),
      baseline: Number(row.baseline),
      erased: Number(row.erased),
    }));
  }

  /** Up to `limit` events after `after`, oldest first. With `types`, only those among them of these types. */
  async page(stream: string, after: number, limit: number, types?: readonly string[]): Promise<Stored[]> {
    return this.withEvents(await this.rows(stream, after, limit, types, EVENT_COLUMNS));
  }

  /** The events after `after` up to `last`. The next page is fetched while one is being used. */
  async *scan(stream: string, after: number, last: number): AsyncGenerator<Stored> {
    const fetch = (from: number) =>
      from < last ? this.page(stream, from, Math.min(PAGE.most, last - from)) : undefined;
    for (let next = fetch(after); next;) {
      const page: Stored[] = await next;
      if (!page.length) throw new Error(`The log of ${stream} has a gap after event ${after}`);
      next = fetch((after = page.at(-1)!.row.seq));
      // It is awaited only if the caller goes on.
      next?.catch(() => {});
      yield* page;
    }
  }

  /** A stream's erasures that still have their bodies, oldest first. */
  async erasuresOf(stream: string): Promise<Event[]> {
    const { rows } = await sql<{ seq: string }>`
      select seq from turnback.events where stream = ${stream} and type = 'stream.erase' and body is not null`.execute(
      this.db,
    );
    const events = await this.pick(
      stream,
      rows.map(({ seq }) => Number(seq)),
    );
    return [...events.values()].filter(({ baseline }) => baseline);
  }

  /** The events that the erasure at `seq` covers. Their bodies may not all be gone yet. */
  async erasedAsOf(stream: string, seq: number): Promise<Ranges> {
    const hash = seq ? await this.hashAt(stream, seq) : undefined;
    if (!hash) return [];
    if (!this.erasures.has(hash)) {
      const erasure = (await this.pick(stream, [seq])).get(seq)!;
      this.erasures.set(hash, erasedBy(erasure));
    }
    return this.erasures.get(hash)!;
  }

  /** The same page as it is stored. */
  rows(
    stream: string,
    after: number,
    limit: number,
    types?: readonly string[],
    columns = sql`*`,
  ): Promise<Row[]> {
    const range = sql`seq > ${after} and seq <= ${after + limit}`;
    return this.pageOf(stream, types ? sql`${range} and type = any(${types})` : range, columns);
  }

  /** The events at these positions, by `seq`. */
  async pick(stream: string, seqs: readonly number[]): Promise<Map<number, Event>> {
    const events = new Map<number, Event>();
    for await (const event of this.eventsAt(stream, seqs)) events.set(event.seq, event);
    return events;
  }

  /** The same, oldest first, read a page at a time. */
  async *eventsAt(stream: string, seqs: readonly number[]): AsyncGenerator<Event> {
    const sorted = seqs.toSorted((a, b) => a - b);
    for (let from = 0; from < sorted.length;) {
      const asked = sorted.slice(from, from + PICKED_AT_ONCE);
      // Without the range, a planner with old statistics may read the whole stream for each page.
      const picked = sql`seq between ${asked[0]} and ${asked.at(-1)} and seq = any(${asked}::bigint[])`;
      const page = await this.withEvents(await this.pageOf(stream, picked));
      for (const { event } of page) yield event;
      const last = page.at(-1)?.row.seq ?? asked.at(-1)!;
      from += asked.findLastIndex((seq) => seq <= last) + 1;
    }
  }

  /** The latest event of an entry in an unlimited history, up to `seq`. */
  async latestOf(stream: string, entry: string, seq: number): Promise<Event | undefined> {
    const { rows } = await sql<{ seq: string | null }>`
      select max(seq + 0) as seq from turnback.event_rows
      where stream = ${stream} and entry = ${entry} and depth is null and seq + 0 <= ${seq}`.execute(this.db);
    const latest = Number(rows[0]!.seq);
    return (await this.pick(stream, [latest])).get(latest);
  }

  /** The events that these commands made, by command id. If they fill a page, the later ids are left out. */
  async commands(stream: string, ids: readonly string[]): Promise<Map<string, Stored[]>> {
    const made = new Map<string, Stored[]>();
    if (!ids.length) return made;
    const query = sql<Selectable<Tables['turnback.events']>>`
      select * from (
      select e.*, sum(${ROW_BYTES}) over (order by place range between unbounded preceding and 1 preceding) as sent
      from ${asking(stream, [...new Set(ids)])},
      lateral (
        select seq from turnback.events where stream = ${stream} and ${sql.raw(STARTS_COMMAND)} offset 0
      ) as first,
      lateral (
        select * from turnback.events where stream = ${stream} and seq >= first.seq and seq < coalesce((
          select seq from turnback.events where stream = ${stream} and seq > first.seq and part < 1
          order by seq limit 1
        ), ${Number.MAX_SAFE_INTEGER}::bigint) offset 0
      ) as e
      ) as page where coalesce(sent, 0) < ${PAGE_BYTES} order by seq`;
    const { rows } = await this.shards.on(stream, () => query.execute(this.db));
    for (const stored of await this.open(rows)) {
      const { command } = stored.row;
      (made.get(command) ?? made.set(command, []).get(command)!).push(stored);
    }
    return made;
  }

  /** How the commands with these keys were answered, if without events: a refusal's code, or `null`. */
  async answers(stream: string, keys: readonly string[]): Promise<Map<string, RefusalCode | null>> {
    if (!keys.length) return new Map();
    const answers = this.db
      .selectFrom('turnback.answers')
      .select(['key', 'code'])
      .where('stream', '=', stream);
    const rows = await this.shards.on(stream, () =>
      answers.where('key', '=', sql<string>`any(${keys})`).execute(),
    );
    return new Map(rows.map(({ key, code }) => [key, code]));
  }

  /** Which of these commands an actor had made events with by `seq`, in the order given. */
  async committed(stream: string, ids: readonly string[], actor: string, seq: number): Promise<string[]> {
    const actorId = ids.length ? await this.names.find(actor) : undefined;
    if (!actorId) return [];
    const firsts = await this.firstEvents(stream, ids);
    return firsts.filter((first) => first.actor === actorId && Number(first.seq) <= seq).map(({ id }) => id);
  }

  /** Which of these commands have made no event. */
  async uncommitted(stream: string, ids: readonly string[]): Promise<string[]> {
    const made = new Set((await this.firstEvents(stream, ids)).map(({ id }) => id));
    return ids.filter((id) => !made.has(id));
  }

  private async firstEvents(stream: string, ids: readonly string[]) {
    const { rows } = await sql<Record<'id' | 'actor' | 'seq', string>>`
      select id, actor, seq from ${asking(stream, ids)}, lateral (
        select actor, seq from turnback.events where stream = ${stream} and ${sql.raw(STARTS_COMMAND)} offset 0
      ) as first order by place`.execute(this.db);
    return rows;
  }

  /** The hash at a position, if the log reaches it. */
  async hashAt(stream: string, seq: number): Promise<string | undefined> {
    return seq === 0 ? GENESIS : (await this.envelopeAt(stream, seq))?.hash;
  }

  /** The stream's last `seq` as of a time. `clockJumps` are the events at which its times go back. */
  async seqAt(stream: string, time: string, head: number, clockJumps: readonly number[]): Promise<number> {
    const now = new Date().toISOString();
    const runs = [];
    for (const [place, first] of [1, ...clockJumps].entries()) {
      const length = (clockJumps[place] ?? head + 1) - first;
      const count = (until: string) => this.countUntil(stream, until, first, length);
      runs.push({
        length,
        until: await count(time),
        credible: (await this.envelopeAt(stream, first + length - 1))!.at <= now ? length : await count(now),
      });
    }
    return eventsUntil(runs);
  }

  /** The id of the user who made a stream, if it exists. */
  async creatorOf(stream: string): Promise<string | undefined> {
    const first = this.db
      .selectFrom('turnback.events')
      .select('actor')
      .where('stream', '=', stream)
      .where('seq', '=', '1');
    return (await this.shards.on(stream, () => first.executeTakeFirst()))?.actor;
  }

  async streamsOf(user: string): Promise<Membership[]> {
    const { rows } = await sql<Omit<Membership, 'baseline'> & { baseline: string }>`
      select stream, role, baseline from turnback.members join turnback.streams using (stream)
      where member = ${user} order by stream`.execute(this.db);
    return rows.map(({ baseline, ...member }) =>
      Number(baseline) ? { ...member, baseline: Number(baseline) } : member,
    );
  }

  /** The timers of these kinds that are due, except those in `except`. A timer's id is its stream and time. */
  async due(kinds: readonly string[], now: string, except: readonly string[], limit: number) {
    type Timer = { stream: string; id: string };
    const list = (texts: readonly string[]) => `array[${texts.map(pg.escapeLiteral).join()}]::text[]`;
    const from = (table: string) => `
      select stream, stream || ' ' || wake_at as id from ${table}
      where wake_at <= ${pg.escapeLiteral(now)} and stream || ' ' || wake_at <> all(${list(except)})
        and split_part(stream, ':', 1) = any(${list(kinds)})
      order by wake_at limit ${limit}`;
    try {
      return (await sql.raw<Timer>(from('turnback.streams')).execute(this.db)).rows;
    } catch (error) {
      if (!this.shards.isCluster) throw error;
      // A worker may be down, and the others' timers go on.
      return (await askShards<Timer>(this.db, 'turnback.streams', from('%s'))).slice(0, limit);
    }
  }

  /** Turns rows of the events table into events. */
  open(raw: Selectable<Tables['turnback.events']>[]): Promise<Stored[]> {
    return this.withEvents(raw.map(parseRow));
  }

  private async pageOf(
    stream: string,
    condition: RawBuilder<unknown>,
    columns = EVENT_COLUMNS,
  ): Promise<Row[]> {
    // `offset 0` has the view unpack each body once, and not again for its size.
    const { rows } = await sql<Selectable<Tables['turnback.events']>>`
      select ${columns} from (
        select *, sum(${ROW_BYTES}) over (order by seq rows between unbounded preceding and 1 preceding) as sent
        from (select * from turnback.events where stream = ${stream} and ${condition} order by seq offset 0) as e
      ) as page where coalesce(sent, 0) < ${PAGE_BYTES} order by seq`.execute(this.db);
    return rows.map(parseRow);
  }

  private async withEvents(rows: Row[]): Promise<Stored[]> {
    const nameOf = await this.names.resolve(rows);
    const [page, slice] = [[] as Stored[], new Slice()];
    for (const row of rows) {
      const content = row.body === '' ? await readLongBody(this.db, row) : undefined;
      page.push({ row, event: unseal(row, nameOf, content) });
      if (slice.over) await slice.next();
    }
    return page;
  }

  /** Bisects `length` events that are in order of time, for how many are stamped at or before `time`. */
  private async countUntil(stream: string, time: string, first: number, length: number): Promise<number> {
    let [low, high] = [0, length];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((await this.envelopeAt(stream, first + middle - 1))!.at <= time) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** The hash and time of one event. */
  envelopeAt(stream: string, seq: number) {
    const envelopes = this.db.selectFrom('turnback.events').select(['hash', 'at']);
    return envelopes.where('stream', '=', stream).where('seq', '=', `${seq}`).executeTakeFirst();
  }
}
