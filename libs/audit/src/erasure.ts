/**
 * Erasure. Inverses repeat old values, so it empties all of a stream's earlier events.
 *
 * First a `stream.erase` event, with the scrubbed state as its baseline, goes through the write path like
 * any other. Then the projections are reset and every earlier event is emptied, in short idempotent steps.
 * Last, `purge.ts` takes the old rows out of the database's files.
 */
import { sql } from 'kysely';
import type { Fact } from '#engine';
import type { Log } from '#log';
import type { BlobNotes } from './kept-blobs.js';
import { dropFromIndex } from './word-index.js';

/** How many events one statement empties. */
const STEP = 5000;

/** Empties all that lies before the erasure event at `seq`. It is idempotent. */
export async function finishErasure({ db, reader, blobs }: Log, stream: string, seq: number): Promise<void> {
  await db.transaction().execute(async (tx) => {
    // A plain update would not wait for a snapshot that is being saved.
    await sql`select from turnback.streams where stream = ${stream} for update`.execute(tx);
    await sql`update turnback.streams set baseline = greatest(baseline, ${seq}) where stream = ${stream}`.execute(
      tx,
    );
  });
  await sql`delete from turnback.snapshots where stream = ${stream} and seq < ${seq}`.execute(db);

  const empty = (from: number, to: number) =>
    sql`
      update turnback.events set salt = null, body = null, request = null
      where stream = ${stream} and seq >= ${from} and seq < ${to} and body is not null`.execute(db);
  const last = seq - 1;
  for (let from = 1; from < last; from += STEP) await empty(from, Math.min(from + STEP, last));
  const erasure: Fact & BlobNotes = (await reader.pick(stream, [seq])).get(seq)!;
  // If a later erasure has overtaken this one, the choice of blobs is that one's.
  if (!erasure.erased) await blobs.retain(stream, erasure.blobs ?? [], erasure.blobsAsOf ?? seq, 0);
  // The last body marks the erasure as unfinished, so it is emptied together with the last steps.
  await db.transaction().execute(async (tx) => {
    await dropFromIndex(tx, stream);
    await sql`delete from turnback.mailbox where stream = ${stream}`.execute(tx);
    await sql`
      update turnback.events set salt = null, body = null, request = null
      where stream = ${stream} and seq = ${last}`.execute(tx);
    await sql`insert into turnback.purges values (${stream}, ${seq}) on conflict do nothing`.execute(tx);
  });
}

/** The erasures that a crash interrupted. */
export async function unfinishedErasures({ db }: Log): Promise<{ stream: string; seq: number }[]> {
  const { rows } = await sql<{ stream: string; seq: string }>`
    select stream, seq from turnback.events erasure where type = 'stream.erase' and body like '%"baseline":%' and (
      select body is not null from turnback.events where stream = erasure.stream and seq = erasure.seq - 1)`.execute(
    db,
  );
  return rows.map(({ stream, seq }) => ({ stream, seq: Number(seq) }));
}
