/**
 * Erasure. Inverses repeat old values, so nothing less than a stream's whole past will do.
 *
 * First a `stream.erase` event, with the scrubbed state as its baseline, goes through the write path like
 * any other. Then all before it is emptied, in short steps that can be taken again after a crash.
 */
import { sql } from 'kysely';
import { BLANK, isObject, keysOf, own, pathOf, refuse, valueAt } from '#engine';
import type { Json, JsonObject, RawState, Refusal } from '#engine';
import type { Log } from '#log';
import { SELF_MENDING } from './projections.js';

/** How many events one statement empties. */
const STEP = 5000;

/** The tables, besides snapshots, that repeat what a stream's bodies said. */
const COPIES = [...SELF_MENDING, 'mailbox'];

/** What to leave out of the baseline. */
export interface Scrubbing {
  /** A record is removed. In a field, or deeper, all text is blanked. */
  readonly paths?: readonly string[];
  /** Blanked wherever it occurs, in any case of letters. */
  readonly texts?: readonly string[];
}

/** The state without what is to be erased, and the paths of the records that differ. */
export function scrub(
  state: RawState,
  { paths = [], texts = [] }: Scrubbing,
): { baseline: RawState; scrubbed: string[] } | Refusal {
  for (const path of paths) {
    const [collection, id] = keysOf(path);
    if (collection === 'members') return refuse('invalid', 'Members are removed with member.set, not erased');
    if (id === undefined) return refuse('invalid', `${path} must name a record, or a field of one`);
    if (valueAt(state, path) === undefined) return refuse('not_found', `The state has nothing at ${path}`);
  }
  const literal = (text: string) => text.replace(/[$()*+.?[\\\]^{|}]/g, String.raw`\$&`);
  // An accent may be stored as part of its letter, or after it.
  const spellings = new Set(texts.flatMap((text) => [text, text.normalize('NFC'), text.normalize('NFD')]));
  const longestFirst = [...spellings].sort((a, b) => b.length - a.length);
  const pattern = new RegExp(longestFirst.map(literal).join('|') || '(?!)', 'giu');
  const named = new Set(paths);
  const step = (path: string, key: string) => path + pathOf('', key).slice(1);

  // A name can't be blanked without changing what the record means.
  let inName: string | undefined;
  const clean = (value: Json, path: string, within = false): Json => {
    const whole = within || named.has(path);
    if (typeof value === 'string') return whole ? BLANK : value.replace(pattern, BLANK);
    if (Array.isArray(value)) return value.map((item: Json, i) => clean(item, `${path}/${i}`, whole));
    if (!isObject(value)) return whole && typeof value === 'number' ? 0 : value;
    const fields = Object.keys(value);
    inName ??= fields.filter((key) => key.search(pattern) >= 0).map((key) => step(path, key))[0];
    return Object.fromEntries(fields.map((key) => [key, clean(own(value, key)!, step(path, key), whole)]));
  };

  const baseline: RawState = {};
  const scrubbed: string[] = [];
  for (const [collection, records] of Object.entries(state)) {
    const kept: RawState[string] = (baseline[collection] = {});
    for (const [id, record] of Object.entries(records)) {
      const path = pathOf(collection, id);
      if (collection === 'members') kept[id] = record;
      else if (!named.has(path)) {
        if (id.search(pattern) >= 0) inName ??= path;
        kept[id] = clean(record, path) as JsonObject;
      }
      if (JSON.stringify(kept[id]) !== JSON.stringify(record)) scrubbed.push(path);
    }
  }
  if (inName)
    return refuse('conflict', `The text is in the name ${inName}; give longer text, or drop that record`);
  return { baseline, scrubbed };
}

/** Empties all that lies before the erasure event at `seq`. It is safe to repeat. */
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
  await blobs.retain(stream, (await reader.pick(stream, [seq])).get(seq)!.blobs ?? [], seq, 0);
  // The last body marks the erasure as unfinished, so it goes together with the copies.
  await db.transaction().execute(async (tx) => {
    for (const table of COPIES)
      await sql`delete from ${sql.id('turnback', table)} where stream = ${stream}`.execute(tx);
    await sql`
      update turnback.events set salt = null, body = null, request = null
      where stream = ${stream} and seq = ${last}`.execute(tx);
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
