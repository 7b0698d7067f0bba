/** Compares a projection with the log, by making a stream's rows again in a transaction that is rolled back. */
import { sql, type Kysely } from 'kysely';
import { errorCode } from '#local/failure';
import type { Log, Tables } from '#log';
import { LONG_RUNNING } from '#log/database/watchdog';
import { erasedUpTo } from '#log/erased-ranges';
import { retry } from '#protocol/retry';
import { Records, applyEvents, nextPage, pageSizeOf } from './changes.js';
import { tablesWritten } from './positions.js';
import type { Projector } from './projector.js';

/** Tries again after a serialization failure: another node wrote the same rows meanwhile. */
const RETRY = { firstMs: 20, tries: 10, retryIf: (error: unknown) => errorCode(error) === '40001' };

/** The tables in which a stream's rows are not as the log would make them. */
export function tablesThatDiffer(log: Log, projector: Projector, stream: string): Promise<string[]> {
  return retry(() => projector.exclusively(stream, () => compare(log, projector, stream)), RETRY);
}

async function compare(log: Log, projector: Projector, stream: string): Promise<string[]> {
  const { name, projection } = projector;
  const tx = await log.db.startTransaction().setIsolationLevel('repeatable read').execute();
  try {
    await sql`select from turnback.projections where stream = ${stream} and name = ${name} for update`.execute(
      tx,
    );
    const { valid, position } = (await projector.progressOf(stream, tx))!;
    if (!valid || !position) return [];

    await sql`savepoint as_found`.execute(tx);
    await projection.reset(tx, stream);
    const [reader, records] = [log.readerIn(tx), new Records()];
    const { baseline } = position;
    for (let after = erasedUpTo(await reader.erasedAsOf(stream, baseline)); after < position.seq;) {
      const until = Math.min(position.seq, after + pageSizeOf(projection));
      const { events, seq } = await nextPage(reader, projection, stream, { seq: after, baseline }, until);
      await applyEvents(tx, projection, projector.kindOf(stream)!, records, events, baseline);
      after = seq;
    }
    const remade = new Map<string, string>();
    for (const table of await tablesWritten(tx)) remade.set(table, await digestOf(tx, table, stream));

    await sql`rollback to savepoint as_found`.execute(tx);
    const differing = [];
    for (const [table, digest] of remade)
      if (digest !== (await digestOf(tx, table, stream))) differing.push(table);
    return differing;
  } finally {
    await tx.rollback().execute();
  }
}

/**
 * A digest of a table's rows, in any order: of the stream's alone, if a column is named `stream`. It leaves out
 * the columns that the database fills, such as a serial id or `now()`, since they differ each time.
 */
async function digestOf(tx: Kysely<Tables>, table: string, stream: string): Promise<string> {
  const { rows: columns } = await sql<{ name: string }>`
    select attname::text as name from pg_attribute left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
    where attrelid = ${table}::regclass and attnum > 0 and not attisdropped and attidentity = ''
      and coalesce(pg_get_expr(adbin, adrelid), '') !~ '\\(|^CURRENT_|^LOCALTIME' order by attnum`.execute(
    tx,
  );
  const row = sql`row(${sql.join(columns.map(({ name }) => sql.id(name)))})::text`;
  const ofStream = columns.some(({ name }) => name === 'stream')
    ? sql`where stream::text = ${stream}`
    : sql``;
  const { rows } = await sql<{ digest: string }>`${sql.raw(LONG_RUNNING)}
    select concat(count(*), ' ', sum(hashtextextended(${row} collate "C", 0))) as digest
    from ${sql.raw(table)} ${ofStream}`.execute(tx);
  return rows[0]!.digest;
}
