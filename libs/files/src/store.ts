import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { promisify } from 'node:util';
import pLimit from 'p-limit';
import { waitForLock, type Lock } from '#local/lock';
import { isAbsence, isDiskFull, mapPaced, Pacer, syncFolder } from './disk.js';
import { FilesError, type Roots } from './model.js';
import { Codec, decode, hashOf, HEADER, Pack, type PackRecord } from './pack.js';
import { reachable } from './tree.js';

/** How to open a store. */
export interface BlobStoreOptions {
  /** The most bytes that it may take on disk. Past that, `put` refuses. Default: no limit. */
  quota?: number;
  /** How long to wait for another process to close the store. Default 30 seconds. */
  waitMs?: number;
}

const PACK_BYTES = 16 << 20;
const COMPRESS_AFTER_BYTES = 64 << 10;

/**
 * Blobs on this machine, by SHA-256. They are appended uncompressed to packs, so that many cost one
 * `fsync`, and compressed later by `compact`. Every read is verified. One process has a store open at a
 * time, and may share it between folders.
 */
export class BlobStore {
  /** Whether a file with these bytes is a secret, beyond what its name and any keys in it show. */
  withholds: (bytes: Buffer) => boolean = () => false;
  quota: number;
  /** Goes up whenever a blob turns out to be lost, so that captures know to store it again. */
  losses = 0;
  /** What open folders need, and `sweep` therefore keeps. */
  readonly pins = new Set<() => Roots>();
  readonly #index = new Map<string, PackRecord>();
  readonly #packs = new Set<Pack>();
  #active: Pack | undefined;
  #lastId = 0;
  #namedId = 0;
  #size = 0;
  #verifiedLosses = 0;
  readonly #queue = pLimit(1);
  readonly #rewriting = pLimit(1);
  #closing = false;

  private constructor(
    private readonly dir: string,
    private readonly lock: Lock,
    quota: number,
  ) {
    this.quota = quota;
    const names = readdirSync(dir).filter((name) => /^\d+\.pack$/.test(name));
    for (const id of names.map((name) => parseInt(name)).sort((a, b) => a - b)) {
      this.#active = Pack.load(`${dir}/${id}`);
      this.#packs.add(this.#active);
      this.#size += this.#active.end;
      this.#lastId = id;
      for (const record of this.#active.records) this.#index.set(record.hash, record);
    }
  }

  /** Opens the store in `dir`, making it if need be. */
  static async open(
    dir: string,
    { quota = Infinity, waitMs = 30_000 }: BlobStoreOptions = {},
  ): Promise<BlobStore> {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    const lock = await waitForLock(`${dir}/lock`, waitMs);
    if (!lock)
      throw new FilesError('locked', 'Another command is using these files. Try again when it ends.');
    try {
      return new BlobStore(dir, lock, quota);
    } catch (error) {
      lock.release();
      throw error;
    }
  }

  /** The bytes that the packs take on disk. */
  get size(): number {
    return this.#size;
  }

  /** How many blobs it holds. Opening it takes time in proportion. */
  get count(): number {
    return this.#index.size;
  }

  has(hash: string): boolean {
    return this.#index.has(hash);
  }

  /** A blob's bytes, or undefined if it isn't here. A damaged one is forgotten, so it can be stored again. */
  find(hash: string): Buffer | undefined {
    const record = this.#index.get(hash);
    if (!record) return undefined;
    try {
      const bytes = decode(record, record.pack.read(record));
      if (bytes) return bytes;
    } catch (error) {
      if (!isAbsence(error)) throw error;
    }
    record.pack.torn = true;
    this.#index.delete(hash);
    this.losses++;
    return undefined;
  }

  /** A blob's bytes. Throws `missing` if it isn't here or is damaged. */
  get(hash: string): Buffer {
    const bytes = this.find(hash);
    if (bytes) return bytes;
    throw new FilesError('missing', `The saved content ${hash.slice(0, 12)} is missing or damaged.`);
  }

  /** If a blob was lost since the last call, reads all, so that every damaged one is forgotten, and gives true. */
  async verifyAfterLoss(): Promise<boolean> {
    if (this.losses === this.#verifiedLosses) return false;
    await mapPaced(this.#index.keys(), (hash) => void this.find(hash));
    this.#verifiedLosses = this.losses;
    return true;
  }

  /** Stores a blob, once, and gives its hash. It is durable after `flush`. Throws `full`. */
  put(content: Uint8Array | string): string {
    const bytes = typeof content === 'string' ? Buffer.from(content) : content;
    const hash = hashOf(bytes);
    if (this.#index.has(hash)) return hash;
    if (this.#size + HEADER + bytes.length > this.quota) {
      throw new FilesError('full', `The quota of ${this.quota} bytes for saved files is used up.`);
    }
    this.#append(hash, Codec.fresh, bytes);
    return hash;
  }

  #append(hash: string, codec: number, bytes: Uint8Array): void {
    if (!this.#active || this.#active.torn || this.#active.end >= PACK_BYTES) {
      // Sync the full pack in the background while the next one fills.
      const full = this.#active;
      full?.sync().catch((error: unknown) => this.#failed(error));
      mkdirSync(this.dir, { recursive: true, mode: 0o700 });
      rmSync(`${this.dir}/${++this.#lastId}.idx`, { force: true });
      this.#active = new Pack(`${this.dir}/${this.#lastId}`);
      this.#packs.add(this.#active);
    }
    try {
      this.#index.set(hash, this.#active.append(hash, codec, bytes));
      this.#size += HEADER + bytes.length;
    } catch (error) {
      throw this.#failed(error);
    }
  }

  /** Drops the records lost in a failed write, falling back to older copies of them. */
  #failed(error: unknown): unknown {
    this.losses++;
    this.#index.clear();
    this.#size = 0;
    for (const pack of this.#packs) {
      for (const record of pack.records) this.#index.set(record.hash, record);
      this.#size += pack.end;
    }
    this.#failure = isDiskFull(error)
      ? new FilesError('full', `The disk that holds ${this.dir} is full.`)
      : error;
    return this.#failure;
  }

  /** A write error since the last flush. The next flush throws it. */
  #failure: unknown;

  /** Resolves once every blob that was put is durable. */
  async flush(): Promise<void> {
    const syncs = [...this.#packs].map((pack) => pack.sync().catch((error: unknown) => this.#failed(error)));
    const lastId = this.#lastId;
    await Promise.all(syncs);
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure;
    if (this.#namedId < lastId) syncFolder(this.dir);
    this.#namedId = lastId;
  }

  /** Runs captures, checkouts and sweeps one at a time. */
  withLock<T>(work: () => T | Promise<T>): Promise<T> {
    return this.#queue(work);
  }

  /** Compresses what was stored raw, if there is enough of it. Call it when idle; the store stays usable. */
  compact(): Promise<void> {
    return this.#rewrite((pack) => {
      const fresh = pack.records.reduce(
        (sum, { codec, length }) => sum + (codec === Codec.fresh ? length : 0),
        0,
      );
      return fresh > Math.max(COMPRESS_AFTER_BYTES, pack.end / 4);
    });
  }

  /**
   * Deletes every blob that neither `keep` nor an open folder holds, and gives the bytes freed. `keep` is
   * called between captures, and must name everything handed out so far that is still wanted.
   */
  async sweep(keep: () => Roots): Promise<number> {
    const before = this.#size;
    await this.withLock(() => {
      const live = reachable(this, [keep(), ...[...this.pins].map((pin) => pin())]);
      for (const hash of this.#index.keys()) if (!live.has(hash)) this.#index.delete(hash);
    });
    await this.#rewrite((pack) => pack.torn || !pack.records.every((record) => this.#isLive(record)));
    return Math.max(0, before - this.#size);
  }

  #isLive(record: PackRecord): boolean {
    return this.#index.get(record.hash) === record;
  }

  /** Copies the live records of some packs to the newest, compressed, and then deletes those packs. */
  #rewrite(isDue: (pack: Pack) => boolean): Promise<void> {
    return this.#rewriting(async () => {
      const due = [...this.#packs].filter(isDue);
      if (this.#active && due.includes(this.#active)) this.#active = undefined;
      const pacer = new Pacer();
      for (const pack of due) {
        for (const record of pack.records) {
          if (pacer.shouldYield) await pacer.yieldNow();
          if (this.#closing) return;
          if (this.#isLive(record)) await this.#move(record);
        }
        await this.flush();
        if (pack.records.some((record) => this.#isLive(record))) continue;
        this.#packs.delete(pack);
        this.#size -= pack.end;
        pack.remove();
      }
    });
  }

  async #move(record: PackRecord): Promise<void> {
    const bytes = this.find(record.hash);
    if (!bytes) return;
    if (record.codec !== Codec.fresh)
      return this.#append(record.hash, record.codec, record.pack.read(record));
    const { deflateRaw, deflateRawSync } = process.getBuiltinModule('node:zlib');
    const deflated = bytes.length < 256 << 10 ? deflateRawSync(bytes) : await promisify(deflateRaw)(bytes);
    if (!this.#isLive(record)) return;
    if (deflated.length < bytes.length) this.#append(record.hash, Codec.deflated, deflated);
    else this.#append(record.hash, Codec.plain, bytes);
  }

  /** Stops any compaction, flushes, and lets another process open the store. */
  async close(): Promise<void> {
    this.#closing = true;
    try {
      await Promise.all([this.withLock(() => {}), this.#rewriting(() => {})]);
      await this.flush();
    } finally {
      this.lock.release();
    }
  }
}
