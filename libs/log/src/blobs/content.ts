/** Reads blobs' contents, from the database or the object store. */
import { createHash, hash as digest } from 'node:crypto';
import type { Kysely } from 'kysely';
import { TurnbackError } from '#protocol';
import type { Tables } from '../tables.js';
import { BlobStoreError } from './bucket-address.js';
import { isJoinable, unpack, unpackTogether } from './codec.js';
import { REQUESTS_AT_ONCE, type ObjectStore } from './object-store.js';
import type { Contents } from './upload.js';

/** Objects up to this size are fetched before their turn. */
const READ_AHEAD_BYTES = 256 * 1024;
/** Fewer small blobs than this are quicker to inflate here than on another thread. */
const WORTH_JOINING = 10;

/** A blob that can be read. */
export interface HeldBlob {
  readonly hash: string;
  readonly size: number;
  /** Its bytes, a chunk at a time. Throws before the last if they don't have the hash. */
  readonly content: () => AsyncGenerator<Buffer>;
  /** All its bytes, if they are in memory already and have the hash. */
  readonly bytes?: Buffer;
}

/** Where blobs' contents are. */
export interface BlobStorage {
  readonly db: Kysely<Tables>;
  readonly objects?: ObjectStore;
}

/** Contents that are missing or have another hash. */
export class DamagedBlob extends TurnbackError {
  constructor(hash: string, what: string) {
    super('internal', `The stored blob ${hash} is ${what}`);
  }
}

/** The same rows, with the small contents inflated. If one is damaged, all are left to be read one by one. */
export async function inflateSmall(rows: readonly Contents[]): Promise<readonly Contents[]> {
  const small = rows.filter(({ codec, chunks, tail }) => codec === 'deflate' && !chunks && isJoinable(tail));
  if (small.length < WORTH_JOINING) return rows;
  const size = small.reduce((sum, row) => sum + row.size, 0);
  const plain = await unpackTogether(
    small.map(({ tail }) => tail),
    size,
  );
  if (!plain) return rows;
  let [next, end] = [0, 0];
  return rows.map((row) => {
    if (row !== small[next]) return row;
    next++;
    return { ...row, codec: 'raw', tail: plain.subarray(end, (end += row.size)) };
  });
}

/** These blobs, in order. Each request to an object store takes a while, so several are out at once. */
export function* readable(storage: BlobStorage, rows: readonly Contents[]): Generator<HeldBlob> {
  const ahead = new Map<Contents, Promise<Buffer | undefined>>();
  let next = 0;
  for (const [at, row] of rows.entries()) {
    for (; next < Math.min(at + REQUESTS_AT_ONCE, rows.length); next++) {
      const later = rows[next]!;
      if (later.codec !== 's3' || later.size > READ_AHEAD_BYTES) continue;
      const piece = pieceOf(storage, later, 0);
      // Its reader gets the error, if it comes to have one.
      piece.catch(() => {});
      ahead.set(later, piece);
    }
    const first = ahead.get(row);
    ahead.delete(row);
    const { hash, size, codec, chunks, tail } = row;
    const bytes = codec === 'raw' && !chunks && digest('sha256', tail) === hash ? tail : undefined;
    const content = bytes ? () => only(bytes) : () => contentOf(storage, row, first);
    yield { hash, size, content, bytes };
  }
}

async function* only(bytes: Buffer): AsyncGenerator<Buffer> {
  yield bytes;
}

async function* contentOf(
  storage: BlobStorage,
  row: Contents,
  first?: Promise<Buffer | undefined>,
  skip = 0,
): AsyncGenerator<Buffer> {
  const { hash, chunks } = row;
  const hasher = createHash('sha256');
  for (let [part, offset] = [0, 0]; part <= chunks; part++) {
    const bytes = await (part === 0 && first ? first : pieceOf(storage, row, part));
    if (!bytes)
      return yield* contentOf(storage, await replacementOf(storage, row), undefined, Math.max(skip, offset));
    hasher.update(bytes);
    if (part === chunks && hasher.digest('hex') !== hash) throw new DamagedBlob(hash, 'damaged');
    if (offset + bytes.length > skip || part === chunks) yield bytes.subarray(Math.max(0, skip - offset));
    offset += bytes.length;
  }
}

async function pieceOf(
  { db, objects }: BlobStorage,
  row: Contents,
  part: number,
): Promise<Buffer | undefined> {
  const { hash, upload, chunks, codec, tail } = row;
  if (codec === 's3') {
    if (!objects) throw new BlobStoreError('has this blob, but this node runs without TURNBACK_BLOB_URL');
    return objects.read({ folder: tail.toString(), hash, upload: upload! }, part);
  }
  if (part === chunks) return unpack({ codec, bytes: tail }, chunks ? undefined : row.size);
  const stored = db
    .selectFrom('turnback.blob_chunks')
    .select(['codec', 'bytes'])
    .where('upload', '=', upload);
  const chunk = await stored.where('part', '=', part).executeTakeFirst();
  return chunk && unpack(chunk);
}

/** A blob may be moved, or uploaded again, while it is read. */
async function replacementOf({ db }: BlobStorage, { hash, upload, codec }: Contents): Promise<Contents> {
  const row = await db.selectFrom('turnback.blobs').selectAll().where('hash', '=', hash).executeTakeFirst();
  if (!row) throw new TurnbackError('not_found', `The blob ${hash} was removed while it was being read`);
  if (row.upload !== upload) return row;
  throw new DamagedBlob(hash, codec === 's3' ? 'missing from the blob store' : 'damaged');
}
