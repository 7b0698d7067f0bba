/** Searches that use the index of words: for text, for a record's events, and for suggestions. */
import { sql, type RawBuilder } from 'kysely';
import { keysOf } from '#engine';
import type { Log, Stored } from '#log';
import { TurnbackError } from '#protocol';
import { concerns } from './inquiry.js';
import {
  PAGE_BYTES,
  compareCursors,
  conditionOf,
  cursorOf,
  feedEnd,
  page,
  paging,
  searchEvents,
  withStrategy,
  type Check,
  type Found,
  type Search,
} from './search.js';
import {
  candidatesOf,
  endOfIndex,
  extendIndex,
  filterTerms,
  streamTerm,
  idTerms,
  wordTerms,
  type Alternatives,
  type Candidates,
  type SUGGESTED,
} from './word-index.js';
import { WordSearch, type TitledRecord } from './words.js';

/** A search also finds the events of this many records by their titles: those that got them last. */
const TITLED = 20;
const BLOCKS_AT_ONCE = 10;
const ROWS_AT_ONCE = 500;
/** Suggestions come from this many of the latest events, and then from the index. */
const RECENT = 5000;

type Scan = Omit<Search, 'limit'>;

/** The events that pass the filters and may have what is `wanted`, in order, each with its cursor. */
async function* candidates(
  log: Log,
  scan: Scan,
  wanted: Alternatives,
): AsyncGenerator<Stored & { cursor: string }> {
  const { newestFirst } = scan;
  const condition = await conditionOf(log, { ...scan, record: undefined });
  // A stream's events are in order in the feed too.
  const { order } = paging({ newestFirst });

  async function* read(chosen: RawBuilder<unknown>) {
    for (let { cursor } = scan, more = true; more;) {
      const rows = sql`select * from ${chosen} as chosen where ${condition} and ${paging({ cursor, newestFirst }).after}`;
      const found = await withStrategy(log, 'inOrder', (tx) => page(tx, rows, order, ROWS_AT_ONCE));
      for (const [at, stored] of (await log.reader.open(found.rows)).entries())
        yield { ...stored, cursor: (cursor = cursorOf(found.rows[at]!)) };
      ({ more } = found);
    }
  }

  const end = await endOfIndex(log.db);
  const unindexed = sql`(select * from turnback.events where ${paging({ cursor: end.cursor }).after})`;
  if (newestFirst) yield* read(unindexed);
  const filters = await filterTerms(log, scan);
  const terms = wanted.map((each) => [...each, ...filters]);
  for (let from = await blockBefore(log, scan, end.block), more = true; more;) {
    // Left to itself, the planner may test every block in each round, and not stop at the first few that match.
    const blocks = await withStrategy(log, 'inOrder', (tx) =>
      candidatesOf(tx, terms, scan, { from, limit: BLOCKS_AT_ONCE }),
    );
    const indexed = blocks.filter(({ block }) => block <= end.block);
    if (indexed.length) yield* read(rowsOf(indexed));
    [from, more] = [blocks.at(-1)?.block ?? from, blocks.length === BLOCKS_AT_ONCE];
  }
  // An erasure has removed blocks meanwhile, so matches may have been missed.
  if ((await endOfIndex(log.db)).block < end.block)
    throw new TurnbackError('unavailable', 'An erasure or a rebuild interrupted the search. Try again');
  if (!newestFirst) yield* read(unindexed);
}

/** The rows at some blocks' positions. */
function rowsOf(blocks: readonly Candidates[]): RawBuilder<unknown> {
  const runs = blocks.map(({ after, last, positions }) => {
    const [from, to] = [paging({ cursor: after }), paging({ cursor: last, newestFirst: true }, 'included')];
    return sql`select * from (
      select *, row_number() over (order by ${from.order}) as place
      from turnback.events where ${from.after} and ${to.after}
    ) as run where place = any(${positions}::bigint[])`;
  });
  return sql`(${sql.join(runs, sql` union all `)})`;
}

/** The number of the block that a scan starts beyond. */
async function blockBefore({ db }: Log, { cursor, newestFirst }: Scan, last: number): Promise<number> {
  if (cursor === undefined) return newestFirst ? last + 1 : 0;
  const { rows } = await sql<{ block: number; cursor: string }>`
    select block, last_cursor as cursor from turnback.search_blocks order by block`.execute(db);
  const holder = rows.find((each) => compareCursors(each.cursor, cursor) >= 0)?.block ?? last + 1;
  return newestFirst ? holder + 1 : holder - 1;
}

/** Indexes what the log has now. What is written meanwhile is read without the index. */
async function catchUp(log: Log): Promise<void> {
  const end = await feedEnd(log);
  for (let reached = await extendIndex(log); reached && compareCursors(reached, end) < 0;)
    reached = await extendIndex(log);
}

/** A search for a text, which knows the `most` records that last had it put in their titles. */
async function withTitles(
  log: Log,
  text: string,
  most: number,
  stream?: string,
  check?: Check,
): Promise<WordSearch> {
  const search = new WordSearch(text);
  if (!search.words.length) return search;
  await catchUp(log);
  const used: Stored[] = [];
  for await (const stored of candidates(log, { stream, newestFirst: true }, [wordTerms(search.words, 'A')])) {
    const known = search.records.size;
    search.noteTitles(stored.event, most);
    if (search.records.size > known) used.push(stored);
    if (search.records.size === most) break;
  }
  await check?.(used);
  return search;
}

/** The records that last got a title with all of a text's words. `more` says that there are others, which a search misses. */
export async function findRecords(
  log: Log,
  text: string,
  stream?: string,
  check?: Check,
): Promise<{ records: TitledRecord[]; more: boolean }> {
  const { records } = await withTitles(log, text, TITLED + 1, stream, check);
  return { records: [...records.values()].slice(0, TITLED), more: records.size > TITLED };
}

/** One page of the events that match, as from `searchEvents`, and that also have the words of `text`. */
export async function findEvents(
  log: Log,
  search: Search & { text?: string },
  check?: Check,
): Promise<Found> {
  const { text, record, stream, limit } = search;
  const recordTerms = idTerms(keysOf(record ?? '')[1] ?? '');
  // The index is not signed, so a checked list of a record's events doesn't rely on it.
  if (text === undefined && (check || !recordTerms.length || search.target))
    return searchEvents(log, search, check);
  paging(search);

  const words = text === undefined ? undefined : await withTitles(log, text, TITLED, stream, check);
  if (words?.words.length === 0) return { events: [], cursor: null };
  if (!words) await catchUp(log);
  const ofRecords = [...(words?.records.values() ?? [])].map(({ stream, id }) => [
    ...idTerms(id),
    streamTerm(stream),
  ]);
  const wanted = [wordTerms(words?.words ?? []), ...ofRecords].map((terms) => [...terms, ...recordTerms]);

  const found: (Stored & { cursor: string })[] = [];
  let bytes = 0;
  const isFull = () => found.length === limit || bytes >= PAGE_BYTES;
  for await (const stored of candidates(log, search, wanted)) {
    if ((record && !concerns(stored.event, record)) || words?.matches(stored.event) === false) continue;
    found.push(stored);
    bytes += stored.row.body?.length ?? 0;
    if (isFull()) break;
  }
  await check?.(found);
  return { events: found.map(({ event }) => event), cursor: isFull() ? found.at(-1)!.cursor : null };
}

/** The values that a field has had, and that hold `text`. A short stream gives its own, and a long one all streams'. */
export async function suggestions(
  log: Log,
  {
    field,
    stream,
    text = '',
    limit,
  }: { field: (typeof SUGGESTED)[number]; stream?: string; text?: string; limit: number },
): Promise<string[]> {
  const { order } = paging({ stream, newestFirst: true });
  const recent = sql`
    select ${sql.ref(field)} as value from turnback.events where ${await conditionOf(log, { stream })}
    order by ${order} limit ${RECENT}`;
  const name = field === 'type' ? sql`value` : sql`(select name from turnback.names where id = value)`;
  const { rows } = await withStrategy(log, 'inOrder', (tx) =>
    sql<{ name: string }>`
      with recent as (${recent})
      select name from (
        select ${name} as name from (
          select value from recent union
          select value from turnback.search_values where field = ${field} and (select count(*) from recent) = ${RECENT}
        ) as found
      ) as named where strpos(lower(name), lower(${text})) > 0 order by name limit ${limit}`.execute(tx),
  );
  return rows.map(({ name }) => name);
}
