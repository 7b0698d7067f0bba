/** The driver copies and encodes a value without a break, so one of many megabytes travels in parts. */
import { sql, type Kysely, type RawBuilder } from 'kysely';
import { evenPieces } from './json-pieces.js';
import type { Tables } from './tables.js';

/** A value that is longer than this is sent and read in parts. */
export const LONG_VALUE = 4 * 1024 * 1024;
export const PART_BYTES = 1024 * 1024;

/** Each part is freed once it is read, and no subquery copies the result: the embedded database keeps its peak. */
const WHOLE = sql<string>`string_agg(part || set_config(name, '', true), '' order by n)`;

/**
 * Sends text ahead, and selects the value that `use` makes of the whole of it. The parts are settings of one
 * transaction, so they are never stored. A cluster's workers can't read them.
 */
export function withLongText<T>(
  db: Kysely<Tables>,
  parts: Iterable<string>,
  use: (text: RawBuilder<string>) => RawBuilder<T>,
): Promise<T> {
  return db.transaction().execute(async (tx) => {
    // A node that freezes before it commits must not keep the locks that `use` takes.
    await sql`set local idle_in_transaction_session_timeout = '30s'`.execute(tx);
    let count = 0;
    for (const part of evenPieces(parts, PART_BYTES))
      await sql`select from set_config(${`turnback.part_${++count}`}, ${part}, true)`.execute(tx);
    const { rows } = await sql<{ value: T }>`
      select ${use(WHOLE)} as value
      from generate_series(1, ${count}::int) as n, concat('turnback.part_', n) as name, current_setting(name) as part`.execute(
      tx,
    );
    return rows[0]!.value;
  });
}
