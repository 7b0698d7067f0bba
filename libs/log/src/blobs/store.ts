import { createHash } from 'node:crypto';
import { sql, type Kysely, type RawBuilder } from 'kysely';
import type { RefusalCode } from '#engine';
import { TurnbackError } from '#protocol';
import type { Tables } from '../tables.js';
import { unpack, type Packed } from './codec.js';
import { CHUNK_BYTES, Upload, type NewBlob } from './upload.js';

/** A blob that a stream holds. */
export interface HeldBlob {
  readonly hash: string;
  readonly size: number;
  /** Its bytes, a chunk at a time. Throws before the last if they don't have the hash. */
  readonly content: () => AsyncGenerator<Buffer>;
}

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

/** What a reference counts for besides its content, so that empty blobs are not free. */
const CHARGE = { blob: 256, child: 68 };
const READ_BYTES = 4 * CHUNK_BYTES;
const REFUSALS: Record<string, RefusalCode> = { TB400: 'invalid', TB404: 'not_found' };

const interval = (ms: number) => sql`${ms} * interval '1 ms'`;

/** The refusal of a blob that the quota has no room for. */
export function quotaFull(quota: number): TurnbackError {
  const detail = `The blob quota of this stream's creator (${quota} bytes) is full, and nothing was stored`;
  return new TurnbackError('too_large', `${detail}; delete what is not needed, or raise TURNBACK_BLOB_QUOTA`);
}

/** Stores blobs by stream. Every answer depends only on what the named stream holds. The caller checks access. */
export class BlobRepository {
  constructor(private readonly db: Kysely<Tables>) {}

  /** Durably adds blobs to a stream: all, or none and a `TurnbackError`. */
  async put(stream: string, blobs: readonly NewBlob[], quota: number): Promise<void> {
    const uploads: Upload[] = [];
    try {
      const [list, tails] = [[] as object[], [] as Buffer[]];
      let start = 0;
      for (const blob of blobs) {
        const upload = new Upload(this.db);
        uploads.push(upload);
        const { codec, bytes } = await upload.receive(blob);
        const [{ hash, children }, { id, size, chunks }, { length }] = [blob, upload, bytes];
        const charge = size + CHARGE.blob + CHARGE.child * (children?.length ?? 0);
        list.push({ hash, children, upload: id, size, chunks, charge, codec, start, length });
        tails.push(bytes);
        start += length;
      }
      await this.ask(
        sql`turnback.put_blobs(${stream}, ${JSON.stringify(list)}, ${Buffer.concat(tails)}, ${quota})`,
      );
    } catch (error) {
      const ids = uploads.flatMap(({ id }) => id ?? []);
      // If this fails too, the sweep removes them.
      if (ids.length) await this.abandon(sql`upload = any(${ids}::uuid[])`).catch(() => {});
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

  /** Notes who has uploaded these blobs, by the id of their name. */
  async noteUploader(stream: string, hashes: readonly string[], uploader: string): Promise<void> {
    await sql`
      update turnback.blob_refs set uploaders = array_append(uploaders, ${uploader}::text)
      where stream = ${stream} and hash = any (array(
        select hash from turnback.blob_refs, turnback.lock_blobs(${stream})
        where stream = ${stream} and hash = any (${hashes}::text[])
      )) and not coalesce(${uploader} = any (uploaders), false)`.execute(this.db);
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
      ({ rows } = await refs(sql`children && ${found.map(({ hash }) => hash)}::text[]`));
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

  /** Those of these blobs that the stream holds, read a few megabytes at a time. */
  async *read(stream: string, hashes: readonly string[]): AsyncGenerator<HeldBlob, undefined> {
    for (let rest = hashes; rest.length;) {
      const { rows } = await sql<Stored & { place: string; before: string }>`
        select * from (
          select b.*, place, sum(octet_length(bytes)) over (order by place) - octet_length(bytes) as before
          from unnest(${rest}::text[]) with ordinality as asked (wanted_hash, place),
          lateral (
            select hash, size, upload, chunks, codec, tail as bytes
            from turnback.blob_refs join turnback.blobs using (hash)
            where hash = wanted_hash and stream = ${stream} offset 0
          ) as b
        ) as page where before < ${READ_BYTES} order by place`.execute(this.db);
      for (const row of rows) yield { hash: row.hash, size: row.size, content: () => this.content(row) };
      const last = rows.at(-1);
      rest =
        last && Number(last.before) + last.bytes.length >= READ_BYTES ? rest.slice(Number(last.place)) : [];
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
      with recursive reached (hash) as (
        select unnest(${roots}::text[]) collate "C"
        union
        select child from reached, lateral (
          select unnest(children) as child from turnback.blob_refs
          where hash = reached.hash and stream = ${stream} offset 0
        ) as below
      ), held as (
        select hash, size, reached.hash is not null as stays
        from turnback.blob_refs join turnback.blobs using (hash) left join reached using (hash)
        where stream = ${stream}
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
    await this.abandon(sql`started < ${before}`);
    const due = this.db.selectFrom('turnback.blob_accounts').select('stream').where('unswept', '<', before);
    for (const { stream } of await due.execute()) {
      if (!signal?.aborted) await this.ask(sql`turnback.sweep_blobs(${stream}, ${interval(graceMs)})`);
    }
  }

  private async *content({ hash, upload, chunks, ...tail }: Stored): AsyncGenerator<Buffer> {
    const hasher = createHash('sha256');
    const stored = this.db
      .selectFrom('turnback.blob_chunks')
      .select(['codec', 'bytes'])
      .where('upload', '=', upload);
    for (let part = 0; part <= chunks; part++) {
      const bytes = await unpack(
        part < chunks ? await stored.where('part', '=', part).executeTakeFirstOrThrow() : tail,
      );
      hasher.update(bytes);
      if (part === chunks && hasher.digest('hex') !== hash)
        throw new Error(`The stored blob ${hash} is damaged`);
      yield bytes;
    }
  }

  private async abandon(which: RawBuilder<unknown>): Promise<void> {
    await sql`
      with dropped as (delete from turnback.blob_uploads where ${which} returning upload)
      delete from turnback.blob_chunks where upload = any (array(select upload from dropped))`.execute(
      this.db,
    );
  }

  private async ask<T>(call: RawBuilder<unknown>): Promise<T> {
    return (await sql<{ answer: T }>`select ${call} as answer`.execute(this.db)).rows[0]!.answer;
  }
}

type Stored = Packed & Pick<Tables['turnback.blobs'], 'hash' | 'size' | 'upload' | 'chunks'>;
