import { sql, type Kysely, type RawBuilder } from 'kysely';
import pg from 'pg';
import type { RefusalCode } from '#engine';
import { TurnbackError } from '#protocol';
import { isSha256 } from '#protocol/checks';
import { copyOut } from '../copy-out.js';
import { PREPARED } from '../database/client.js';
import type { Tables } from '../tables.js';
import { joined } from './codec.js';
import { inflateSmall, readable, type BlobStorage, type HeldBlob } from './content.js';
import type { ObjectStore } from './object-store.js';
import { CHUNK_BYTES, Upload, type Contents, type NewBlob } from './upload.js';

/** How many of a stream's blobs stay, and how many go. */
export interface BlobTally {
  readonly kept: number;
  readonly removed: number;
  readonly largestRemoved: { hash: string; size: number }[];
}

/** A stream's hold on a blob. `loose` is an upload that no event has declared. */
interface BlobRef {
  readonly hash: string;
  readonly children: string[] | null;
  readonly uploaders: string[] | null;
  readonly status: 'loose' | 'declared' | 'kept';
}

/** A member whom read rules may keep from some blobs. */
export interface BlobReader {
  /** The id of their name. While they uploaded all that they ask for, `hidden` is not called. */
  readonly id?: string;
  hidden(hashes: readonly string[]): Promise<string[]>;
}

/** What a stream holds of the hashes from `start` up to `end` of a list. */
interface Page {
  readonly rows: (Contents & { own: boolean })[];
  readonly start: number;
  readonly end: number;
}

/** What a reference counts for besides its content, so that empty blobs are not free. */
const CHARGE = { blob: 256, child: 68 };
/** A page is small enough that the database reads the next one while this is being sent. */
const PAGE = { blobs: 250, bytes: 2 * CHUNK_BYTES };
const REFUSALS: Record<string, RefusalCode> = { TB400: 'invalid', TB404: 'not_found' };

const interval = (ms: number) => sql`${ms} * interval '1 ms'`;

/** The refusal of a blob that the quota has no room for. */
export function quotaFull(quota: number): TurnbackError {
  const detail = `The blob quota of this stream's creator (${quota} bytes) is full, and nothing was stored`;
  return new TurnbackError('too_large', `${detail}; delete what is not needed, or raise TURNBACK_BLOB_QUOTA`);
}

/** The blobs as `put_blobs` takes them. */
function listOf(blobs: readonly NewBlob[], rows: readonly Contents[]): object[] {
  const earlier = new Set<string>();
  let end = 0;
  return rows.map(({ hash, size, upload, chunks, codec, tail: { length } }, at) => {
    const { children } = blobs[at]!;
    const charge = size + CHARGE.blob + CHARGE.child * (children?.length ?? 0);
    const needs = children?.filter((child) => !earlier.has(child));
    earlier.add(hash);
    const start = (end += length) - length;
    return { hash, children, needs, upload: upload ?? undefined, size, chunks, charge, codec, start, length };
  });
}

/** Stores blobs by stream. Every answer depends only on what the named stream holds. The caller checks access. */
export class BlobRepository implements BlobStorage {
  /** Where new contents go, if not to the database. */
  objects?: ObjectStore;

  constructor(
    readonly db: Kysely<Tables>,
    private readonly pool: pg.Pool,
  ) {}

  /** Durably adds blobs to a stream: all, or none and a `TurnbackError`. `uploader` is the id of a name. */
  async put(stream: string, blobs: readonly NewBlob[], quota: number, uploader?: string): Promise<void> {
    const upload = new Upload(this.db, this.objects);
    try {
      const rows = await upload.receive(blobs);
      // The new objects are known to be there and to be this database's own, which the old ones may not be.
      if (this.objects) await upload.replace(rows, { finish: false });
      const tails = joined(rows.map(({ tail }) => tail));
      const list = listOf(blobs, rows);
      await this.ask(
        sql`turnback.put_blobs(${stream}, ${JSON.stringify(list)}, ${tails}, ${quota}, ${uploader ?? null})`,
      );
    } catch (error) {
      await upload.abandon();
      const { code = '', message } = error as { code?: string; message: string };
      if (code === 'TB413') throw quotaFull(quota);
      throw REFUSALS[code] ? new TurnbackError(REFUSALS[code], message) : error;
    }
  }

  /** Which of these the stream doesn't hold. */
  lacking(stream: string, hashes: readonly string[]): Promise<string[]> {
    return this.ask(sql`turnback.lacking_blobs(${stream}, ${hashes})`);
  }

  /** The same for an uploader: those that it holds get a new grace period. */
  want(stream: string, hashes: readonly string[]): Promise<string[]> {
    return this.ask(sql`turnback.want_blobs(${stream}, ${hashes})`);
  }

  /** False if a stream has never had a blob. */
  async isUsedBy(stream: string): Promise<boolean> {
    const account = this.db
      .selectFrom('turnback.blob_accounts')
      .select('stream')
      .where('stream', '=', stream);
    return (await account.executeTakeFirst()) !== undefined;
  }

  /** Those of these blobs that the stream holds with all above them, and the events that declare any, newest first. */
  async provenance(stream: string, hashes: readonly string[]) {
    const held = new Map<string, BlobRef>();
    const refs = (which: RawBuilder<unknown>) =>
      sql<BlobRef>`
        select hash, children, uploaders, status from turnback.blob_refs
        where stream = ${stream} and ${which}`.execute(this.db);
    for (let { rows } = await refs(sql`hash = any (${hashes}::text[])`); ;) {
      const found = rows.filter(({ hash }) => !held.has(hash));
      if (!found.length) break;
      for (const ref of found) held.set(ref.hash, ref);
      ({ rows } = await refs(
        sql`children is not null and children && ${found.map(({ hash }) => hash)}::text[]`,
      ));
    }
    const { rows } = await sql<{ seq: string }>`
      select seq from turnback.events
      where stream = ${stream} and blobs is not null and string_to_array(blobs, ',') && ${[...held.keys()]}::text[]
      order by seq desc`.execute(this.db);
    return { held, declaring: rows.map(({ seq }) => Number(seq)) };
  }

  /** How much of their quota the stream's creator uses. */
  async usage(stream: string): Promise<number> {
    return Number(await this.ask(sql`turnback.blob_usage(${stream})`));
  }

  /** Those of these blobs that the stream holds and the reader may see, in order, a page at a time. */
  async *read(
    stream: string,
    asked: readonly string[],
    reader?: BlobReader,
  ): AsyncGenerator<HeldBlob, undefined> {
    const hashes = asked.filter(isSha256);
    const fetch = (start: number) =>
      start < hashes.length ? this.page(stream, hashes, start, reader?.id) : undefined;
    let hidden: Set<string> | undefined;
    for (let next = fetch(0); next;) {
      const { rows, start, end }: Page = await next;
      next = fetch(end);
      // It is awaited only if the caller goes on.
      next?.catch(() => {});
      if (reader && rows.some(({ own }) => !own))
        hidden ??= new Set(await reader.hidden(hashes.slice(start)));
      yield* readable(this, await inflateSmall(rows.filter(({ hash }) => !hidden?.has(hash))));
    }
  }

  /** Releases the blobs that neither `roots` nor an event after `seq` refers to. Resolves to the bytes freed. */
  async retain(stream: string, roots: readonly string[], seq: number, graceMs: number): Promise<number> {
    return Number(
      await this.ask(sql`turnback.retain_blobs(${stream}, ${roots}, ${seq}, ${interval(graceMs)})`),
    );
  }

  /**
   * Counts the blobs that keeping only `roots` and their descendants would keep and release, and lists the
   * largest released.
   */
  tally(stream: string, roots: readonly string[], limit: number): Promise<BlobTally> {
    return this.ask(sql`(
      with held as (
        select hash, size, stays from turnback.held_blobs(${stream}, ${roots}) join turnback.blobs on hash = blob collate "C"
      )
      select json_build_object(
        'kept', count(*) filter (where stays),
        'removed', count(*) filter (where not stays),
        'largestRemoved', array(
          select json_build_object('hash', hash, 'size', size) from held
          where not stays order by size desc, hash limit ${limit}))
      from held)`);
  }

  /** Removes what was uploaded more than `graceMs` ago and that no event refers to. */
  async sweep(graceMs: number, signal?: AbortSignal): Promise<void> {
    const before = sql<Date>`now() - ${interval(graceMs)}`;
    await sql`
      with dropped as (delete from turnback.blob_uploads where started < ${before} returning upload)
      delete from turnback.blob_chunks where upload = any (array(select upload from dropped))`.execute(
      this.db,
    );
    const due = this.db.selectFrom('turnback.blob_accounts').select('stream').where('unswept', '<', before);
    for (const { stream } of await due.execute()) {
      if (!signal?.aborted) await this.ask(sql`turnback.sweep_blobs(${stream}, ${interval(graceMs)})`);
    }
  }

  private async page(stream: string, hashes: readonly string[], start: number, reader = ''): Promise<Page> {
    const asked = hashes.slice(start, start + PAGE.blobs);
    const [of, user] = [stream, reader].map(pg.escapeLiteral);
    // `read` lets only hex digits into the list.
    const select = `select * from turnback.read_blobs(${of}, string_to_array('${asked.join()}', ','), ${PAGE.bytes}, ${user})`;
    let [place, bytes] = [0, 0];
    const rows = await copyOut(this.pool, select, (row) => {
      place = row.integer();
      const found = {
        hash: asked[place - 1]!,
        own: row.integer() === 1,
        size: row.integer(),
        upload: row.text(),
        chunks: row.integer(),
        codec: row.text() as Contents['codec'],
        tail: row.bytes(),
      };
      bytes += found.tail.length;
      return found;
    });
    return { rows, start, end: start + (bytes < PAGE.bytes ? asked.length : place) };
  }

  private async ask<T>(call: RawBuilder<unknown>): Promise<T> {
    return (await sql<{ answer: T }>`${sql.raw(PREPARED)}select ${call} as answer`.execute(this.db)).rows[0]!
      .answer;
  }
}
