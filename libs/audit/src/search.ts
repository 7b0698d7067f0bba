/**
 * Event search, and the feed of all streams.
 *
 * Across streams, events are ordered by `(epoch, xid, stream, seq)`, where `xid` is the tick of their commit. The feed
 * reads only up to a moment that is final, so nothing can later appear behind its cursor.
 */
import { sql, type Kysely, type RawBuilder, type Selectable } from 'kysely';
import type { Event } from '#engine';
import type { Log, Stored, Tables } from '#log';
import { EVENT_COLUMNS } from '#log/long-bodies';
import { closeUpTo, finalMoment, type Moment } from '#log/feed-order';
import { TurnbackError } from '#protocol';
import {
  EXACT_FILTERS,
  concerns,
  isInRange,
  latestCredible,
  outcomeFor,
  type EventFilter,
} from './inquiry.js';

export type Raw = Selectable<Tables['turnback.events']>;
type Condition = RawBuilder<unknown>;

/** A search first scans this many events in order, which is enough for a common value. */
const NEARBY = { first: 10_000, most: 500_000 };

/** The edges of the spans in which a search looks for its first page: from a minute to about two years. */
const SPAN_MINUTES = [0, 1, 16, 16 ** 2, 16 ** 3, 16 ** 4, 16 ** 5];

/** A page ends early once its bodies come to this much. */
export const PAGE_BYTES = 8 * 1024 * 1024;

export interface Search extends EventFilter {
  /** The `seq` that is their `target`, or that they reverted, in whole or part, as one of their `targets`. */
  readonly target?: number;
  /** Only events that wrote or skipped this record. */
  readonly record?: string;
  readonly newestFirst?: boolean;
  readonly cursor?: string;
  readonly limit: number;
}

/** A page of events. `cursor` names its end. */
export interface Found {
  readonly events: Event[];
  readonly cursor: string | null;
}

/** Sees every event that an answer relies on, and rejects if one was changed. */
export type Check = (events: readonly Stored[]) => Promise<void>;

export const cursorOf = ({ epoch, xid, stream, seq }: Raw) => `${epoch}~${xid}~${stream}~${seq}`;

/** The order of a page, and the condition that starts it after a cursor, or at it if that is `included`. */
export function paging(
  { stream, newestFirst, cursor }: Pick<Search, 'stream' | 'newestFirst' | 'cursor'>,
  included?: 'included',
) {
  const columns = stream ? ['seq'] : ['epoch', 'xid', 'stream', 'seq'];
  const order = sql.raw(columns.map((column) => (newestFirst ? `${column} desc` : column)).join());
  if (cursor === undefined) return { order, after: sql`true` };
  const [, epoch, xid, name, seq] = /^(\d{1,9})~(\d{1,18})~([\w.:-]+)~(\d{1,15})$/.exec(cursor) ?? [];
  if (!seq) throw new TurnbackError('invalid', 'cursor must be one that this route gave');
  const beyond = sql.raw((newestFirst ? '<' : '>') + (included ? '=' : ''));
  const after = stream
    ? sql`seq ${beyond} ${seq}`
    : sql`(epoch, xid, stream, seq) ${beyond} (${epoch}::integer, ${xid}::xid8, ${name}, ${seq}::bigint)`;
  return { order, after };
}

/** The first `limit` rows of a query, or fewer if they are large; `more` says that others may follow. */
export async function page(db: Kysely<Tables>, rows: Condition, order: Condition, limit: number) {
  const found = await sql<Raw & { total: string }>`
    select ${EVENT_COLUMNS}, total from (
      select *, count(*) over () as total,
        sum(octet_length(body)) over (order by ${order} rows between unbounded preceding and 1 preceding) as sent
      from (${rows} order by ${order} limit ${limit}) as first
    ) as page where coalesce(sent, 0) < ${PAGE_BYTES} order by ${order}`.execute(db);
  const total = Number(found.rows[0]?.total ?? 0);
  return { rows: found.rows, more: total === limit || total > found.rows.length };
}

/** An event that is stamped in the future is dated by the next credible event of its stream, or else the last. */
async function timeCondition(log: Log, filter: EventFilter): Promise<Condition> {
  const { since, until, stream } = filter;
  if (!since && !until) return sql`true`;
  const range = sql.join(
    [since && sql`at >= ${since}`, until && sql`at <= ${until}`].filter(Boolean),
    sql` and `,
  );
  const latest = latestCredible(new Date().toISOString());
  const { rows } = await withStrategy(log, 'byBlockRange', (tx) =>
    sql<{ stream: string; first: string; last: string }>`
      select stream, min(seq + 0) as first, max(seq + 0) as last from turnback.events
      where at > ${latest} ${stream ? sql`and stream = ${stream}` : sql``} group by stream`.execute(tx),
  );
  if (!rows.length) return range;
  const inRange = [];
  for (const { stream, first, last } of rows) {
    const timeAt = async (seq: number) => (await log.reader.envelopeAt(stream, seq))?.at;
    const at = (await timeAt(Number(last) + 1)) ?? (await timeAt(Number(first) - 1)) ?? latest;
    if (isInRange(at, filter)) inRange.push(stream);
  }
  return sql`(${range} and at <= ${latest} or at > ${latest} and stream = any(${inRange}))`;
}

/** A filter's value as envelopes hold it. A name that has no id matches nothing. */
export async function asStored({ names }: Log, field: string, value: string): Promise<string> {
  return field === 'actor' || field === 'device' ? ((await names.find(value)) ?? '') : value;
}

export async function conditionOf(
  log: Log,
  filter: EventFilter & Pick<Search, 'target' | 'record'>,
): Promise<Condition> {
  const { target, record } = filter;
  const all = [await timeCondition(log, filter)];
  for (const field of EXACT_FILTERS) {
    const value = filter[field];
    if (value === undefined) continue;
    all.push(sql`${sql.ref(field)} = ${await asStored(log, field, value)}`);
  }
  if (target) {
    const amongTargets = String.raw`"targets":\[([0-9]+,)*${target}[],]`;
    all.push(
      sql`seq > ${target} and (target = ${target} or type = 'history.revert' and target is null and body ~ ${amongTargets})`,
    );
  }
  if (record) {
    const path = `"path":${JSON.stringify(record.split('/', 3).join('/')).slice(0, -1)}`;
    all.push(
      sql`(strpos(body, ${`${path}"`}) > 0 or strpos(body, ${`${path}/`}) > 0 or type = 'stream.erase')`,
    );
  }
  return sql.join(all, sql` and `);
}

/** The planner can't estimate a cursor or the block-range index, so each strategy disables the other plans. */
const DISABLED_PLANS = {
  inOrder: ['bitmapscan', 'sort'],
  byBlockRange: ['indexscan'],
  byKey: ['hashjoin', 'mergejoin', 'indexscan'],
};

export function withStrategy<T>(
  { db, shards }: Log,
  strategy: keyof typeof DISABLED_PLANS,
  run: (tx: Kysely<Tables>) => Promise<T>,
): Promise<T> {
  const off = ['jit', ...['seqscan', ...DISABLED_PLANS[strategy]].map((plan) => `enable_${plan}`)];
  return db.transaction().execute(async (tx) => {
    if (shards.isCluster) await sql`set local citus.propagate_set_commands = 'local'`.execute(tx);
    await sql.raw(off.map((setting) => `set local ${setting} = off`).join(';')).execute(tx);
    return run(tx);
  });
}

/** One page of the events that match. The last page has no cursor. */
export async function searchEvents(log: Log, search: Search, check?: Check): Promise<Found> {
  const { stream, target, record, limit } = search;
  const { order, after } = paging(search);
  const condition = await conditionOf(log, search);
  const ahead = sql`select * from turnback.events where ${await conditionOf(log, { stream })} and ${after}`;
  // Each shard sends the coordinator as many rows as are asked for in all.
  const share = (rows: number) => Math.max(limit, Math.ceil(rows / (stream ? 1 : log.shards.count)));
  async function among(window: number) {
    // It takes only keys, since the view would unpack the body of each row that is passed over.
    const nearby = sql`select epoch, xid, stream, seq, ${condition} as matches from (${ahead}) as ahead`;
    const { rows } = await withStrategy(log, 'inOrder', (tx) =>
      sql<Raw>`
        select stream, seq from (${nearby} order by ${order} limit ${share(window)}) as nearby
        where matches order by ${order} limit ${limit}`.execute(tx),
    );
    const keys = sql`unnest(${rows.map((row) => row.stream)}::text[], ${rows.map((row) => row.seq)}::bigint[])`;
    const ofStream = stream ? sql`stream = ${stream}` : sql`true`;
    const chosen = sql`select * from turnback.events where ${ofStream} and (stream, seq) in (select * from ${keys})`;
    if (!rows.length) return { rows, more: false };
    return withStrategy(log, 'byKey', (tx) => page(tx, chosen, order, limit));
  }

  let found = await among(NEARBY.first);
  // A rare but evenly spread value is in every block, so the index would not help. A longer scan does.
  const enough = Math.ceil((2 * NEARBY.first * limit) / found.rows.length);
  if (!found.more && enough <= NEARBY.most) found = await among(enough);
  if (!found.more) {
    const matching = sql`${ahead} and ${condition}`;
    found = await withStrategy(log, 'byBlockRange', (tx) => firstOf(tx, matching, order, search));
  }
  const { rows, more } = found;
  const cursor = more ? cursorOf(rows.at(-1)!) : null;
  const stored = await log.reader.open(rows);
  const [targetEvent] = target && rows.length ? await log.reader.page(stream!, target - 1, 1) : [];
  await check?.(targetEvent ? [targetEvent, ...stored] : stored);
  const events = stored.map(({ event }) => event);
  const isOfTarget = (event: Event) =>
    !targetEvent || event.target === target || outcomeFor(targetEvent.event, event) !== 'failed';
  return {
    events: events.filter((event) => isOfTarget(event) && (!record || concerns(event, record))),
    cursor,
  };
}

/** Ever longer spans of time that lead away from where a search starts, if it starts at a time. */
function spansOf({ since, until, newestFirst }: Search): Condition[] {
  const start = Date.parse((newestFirst ? until : since) ?? '');
  if (Number.isNaN(start)) return [];
  const edges = SPAN_MINUTES.map((minutes) =>
    new Date(start + minutes * (newestFirst ? -60_000 : 60_000)).toISOString(),
  );
  return edges.slice(1).map((far, at) => {
    const [from, to] = newestFirst ? [far, edges[at]] : [edges[at], far];
    return sql`at between ${from} and ${to}`;
  });
}

/**
 * Finds the first page of a match that may cover half the log. Any sample of a page's worth of matches gives
 * an upper bound for the page, and the nearer to the start it is taken, the tighter. Without a start time,
 * the block-range index returns rows in table order, which is nearly oldest first.
 */
async function firstOf(tx: Kysely<Tables>, matching: Condition, order: Condition, search: Search) {
  const { stream, newestFirst, limit } = search;
  const sampleOf = (rows: Condition) =>
    page(tx, sql`select * from (${rows} limit ${limit}) as sample`, order, limit);

  async function upTo({ epoch, xid, seq }: Raw) {
    const before = sql.raw(newestFirst ? '>' : '<');
    const bound = stream
      ? sql`seq ${before}= ${seq}`
      : sql`(epoch ${before} ${epoch} or epoch = ${epoch} and xid ${before}= ${xid}::xid8)`;
    // Each condition alone may match half the log, and both together a few pages. Raise the cost of a row so
    // that the planner combines both indexes.
    await sql`set local cpu_tuple_cost = 100; set local max_parallel_workers_per_gather = 0`.execute(tx);
    return { ...(await page(tx, sql`${matching} and ${bound}`, order, limit)), more: true };
  }

  for (const span of spansOf(search)) {
    const sample = await sampleOf(sql`${matching} and ${span}`);
    if (sample.more) return upTo(sample.rows.at(-1)!);
  }
  if (newestFirst) return page(tx, matching, order, limit);
  const sample = await sampleOf(matching);
  return sample.more ? upTo(sample.rows.at(-1)!) : sample;
}

/** For each stream, the matching events that can be undone, newest first, and how many can't. */
export async function tallyEvents(log: Log, filter: EventFilter) {
  const condition = await conditionOf(log, filter);
  const { rows } = await withStrategy(log, 'byBlockRange', (tx) =>
    // The view would unpack each body, and a list of values takes the database and the driver far more memory than text.
    sql<{ stream: string; seqs: string | null; total: string }>`
      select stream, count(*) as total,
        string_agg(seq::text, ',') filter (where entry is not null and body is not null) as seqs
      from turnback.event_rows where ${condition} group by stream order by stream`.execute(tx),
  );
  return rows.map(({ stream, seqs: list, total }) => {
    const seqs = (JSON.parse(`[${list ?? ''}]`) as number[]).sort((a, b) => b - a);
    return { stream, seqs, permanent: Number(total) - seqs.length };
  });
}

/** An event, and the feed's cursor just after it. */
export interface FeedEntry {
  readonly event: Event;
  readonly cursor: string;
}

/** The next rows of all streams, up to a final moment. Needs the strategy `inOrder`. */
export async function rowsUpTo(tx: Kysely<Tables>, final: Moment, cursor: string | undefined, limit: number) {
  const { order, after } = paging({ cursor });
  const upTo = ({ epoch, xid }: Moment) =>
    sql`from turnback.events where ${after} and (epoch, xid) <= (${epoch}::integer, ${xid}::xid8)`;
  // Finding the page's end first keeps each shard from sending a whole page of bodies.
  const { rows } = await sql<Moment>`
    select epoch, xid ${upTo(final)} order by epoch, xid offset ${limit - 1} limit 1`.execute(tx);
  return page(tx, sql`select * ${upTo(rows[0] ?? final)}`, order, limit);
}

/** The next events of all streams. */
export async function feedPage(log: Log, cursor: string | undefined, limit: number): Promise<FeedEntry[]> {
  const final = await finalMoment(log.db);
  const { rows } = await withStrategy(log, 'inOrder', (tx) => rowsUpTo(tx, final, cursor, limit));
  return (await log.reader.open(rows)).map(({ event }, at) => ({ event, cursor: cursorOf(rows[at]!) }));
}

/** The same as one page. Ask again with the cursor, which stays the same if there were none. */
export async function readFeed(log: Log, cursor: string | undefined, limit: number): Promise<Found> {
  const entries = await feedPage(log, cursor, limit);
  return { events: entries.map(({ event }) => event), cursor: entries.at(-1)?.cursor ?? cursor ?? null };
}

/** The cursor before every event. */
export const FEED_START = '0~0~-~0';

/** A cursor after all that has committed, and before all that has yet to begin. */
export async function feedEnd(log: Log): Promise<string> {
  const { order } = paging({ newestFirst: true });
  const last = sql<Raw>`select epoch, xid, stream, seq from turnback.events order by ${order} limit 1`;
  const { rows } = await withStrategy(log, 'inOrder', (tx) => last.execute(tx));
  if (!rows[0]) return FEED_START;
  await closeUpTo(log.db, rows[0].xid);
  return cursorOf(rows[0]);
}

/** Negative if the cursor `a` comes before `b` in the feed, and positive if after. */
export function compareCursors(a: string, b: string): number {
  const [left, right] = [a.split('~'), b.split('~')];
  const at = left.findIndex((part, i) => part !== right[i]);
  if (at < 0) return 0;
  const isStream = at === 2;
  return (isStream ? left[at]! < right[at]! : BigInt(left[at]!) < BigInt(right[at]!)) ? -1 : 1;
}
