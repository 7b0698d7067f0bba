/**
 * A pack is an append-only file of records, each a header and a blob's bytes:
 *
 *   sha256 (32) | codec (1) | stored length (4) | check (4) | bytes…
 *
 * Beside it, an `.idx` file repeats the headers of the records that are known to be durable, so opening
 * reads little. It is only a cache: whatever it lacks is found again by reading the pack itself.
 */
import { hash as digest } from 'node:crypto';
import {
  appendFileSync,
  closeSync,
  fsyncSync,
  openSync,
  readSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import pLimit from 'p-limit';
import { readIfPresent, syncAndClose } from './disk.js';

/** How a record's bytes are kept. `plain` has been tried and doesn't compress; `fresh` hasn't been tried. */
export const Codec = { fresh: 1, deflated: 2, plain: 3 } as const;

/** The bytes that a record takes besides its blob. */
export const HEADER = 41;

/** Where one blob is. */
export interface PackRecord {
  hash: string;
  pack: Pack;
  codec: number;
  offset: number;
  length: number;
}

/** The SHA-256 of a blob, in hex. */
export const hashOf = (bytes: Uint8Array | string): string => digest('sha256', bytes);

/** The blob that a record's bytes hold, if they are intact. */
export function decode(record: PackRecord, stored: Buffer): Buffer | undefined {
  try {
    const deflated = record.codec === Codec.deflated;
    const bytes = deflated ? process.getBuiltinModule('node:zlib').inflateRawSync(stored) : stored;
    return hashOf(bytes) === record.hash ? bytes : undefined;
  } catch {
    return undefined;
  }
}

/** A checksum that detects a zeroed or torn header. It skips the hash, which every read verifies. */
const checkOf = (codec: number, length: number) => Math.imul(length ^ (codec << 28) ^ 0x011c9dc5, 0x9e3779b1);

function writeHeader(buffer: Buffer, at: number, { hash, codec, length }: PackRecord): void {
  buffer.write(hash, at, 'hex');
  buffer[at + 32] = codec;
  buffer.writeUInt32LE(length, at + 33);
  buffer.writeInt32LE(checkOf(codec, length), at + 37);
}

const BUFFER_BYTES = 1 << 20;

/** One pack file and its index. */
export class Pack {
  readonly records: PackRecord[] = [];
  /** Where the next record goes. */
  end = 0;
  /** A torn or failed write lies past the last record, so nothing more may be added. */
  torn = false;
  #indexed = 0;
  #written = 0;
  #buffer: Buffer | undefined;
  readonly #syncing = pLimit(1);

  constructor(private readonly path: string) {}

  /** Opens an existing pack, and recovers the records that a killed writer added after its last index entry. */
  static load(path: string): Pack {
    const pack = new Pack(path);
    const size = statSync(`${path}.pack`).size;
    const index = readIfPresent(`${path}.idx`) ?? Buffer.alloc(0);
    pack.#indexed = pack.#admit(index, size);
    const at = pack.#indexed * HEADER;
    pack.#written = size;
    if (at < index.length) writeFileSync(`${path}.idx`, index.subarray(0, at));
    if (pack.end < size) pack.#recoverTail(size);
    pack.#written = pack.end;
    return pack;
  }

  /** Loads headers while they are valid and fit in a file of `size` bytes. Returns how many. */
  #admit(headers: Buffer, size: number): number {
    // Every command opens the store, so this loop avoids native calls.
    const hex = headers.toString('hex');
    const view = new DataView(headers.buffer, headers.byteOffset, headers.length);
    let at = 0;
    for (; at + HEADER <= headers.length; at += HEADER) {
      const codec = view.getUint8(at + 32);
      const length = view.getUint32(at + 33, true);
      if (view.getInt32(at + 37, true) !== checkOf(codec, length) || this.end + HEADER + length > size) break;
      this.#push(hex.slice(2 * at, 2 * at + 64), codec, length);
    }
    return at / HEADER;
  }

  #push(hash: string, codec: number, length: number): PackRecord {
    const record = { hash, pack: this, codec, offset: this.end + HEADER, length };
    this.records.push(record);
    this.end += HEADER + length;
    return record;
  }

  #recoverTail(size: number): void {
    while (this.#admit(this.read({ offset: this.end, length: HEADER }), size) > 0) {
      const record = this.records.at(-1)!;
      if (decode(record, this.read(record))) continue;
      // Keep the record under a hash that no blob has, so that later offsets stay right.
      record.hash = '0'.repeat(64);
    }
    this.torn = this.end < size;
    const fd = openSync(`${this.path}.pack`, 'r+');
    fsyncSync(fd);
    closeSync(fd);
    this.#index(this.records.length);
  }

  /** Adds a record. It is durable after the next `sync`. */
  append(hash: string, codec: number, bytes: Uint8Array): PackRecord {
    if (this.end - this.#written + HEADER + bytes.length > BUFFER_BYTES) this.#drain();
    const buffer = (this.#buffer ??= Buffer.allocUnsafeSlow(BUFFER_BYTES));
    const at = this.end - this.#written;
    const record = this.#push(hash, codec, bytes.length);
    writeHeader(buffer, at, record);
    if (HEADER + bytes.length <= BUFFER_BYTES) buffer.set(bytes, at + HEADER);
    else this.#write(buffer.subarray(0, HEADER), bytes);
    return record;
  }

  #drain(): void {
    if (this.#written < this.end) this.#write(this.#buffer!.subarray(0, this.end - this.#written));
  }

  #write(...pieces: Uint8Array[]): void {
    try {
      for (const piece of pieces) appendFileSync(`${this.path}.pack`, piece, { mode: 0o600 });
      this.#written = this.end;
    } catch (error) {
      this.#abandon();
      throw error;
    }
  }

  /** After a failed write or sync, only what was durable before can be trusted. */
  #abandon(): void {
    this.torn = true;
    this.records.length = this.#indexed;
    const last = this.records.at(-1);
    this.end = this.#written = last ? last.offset + last.length : 0;
  }

  /** Resolves once every record so far is durable. */
  async sync(): Promise<void> {
    const count = this.records.length;
    if (count === this.#indexed) return;
    this.#drain();
    if (this.end > BUFFER_BYTES) this.#buffer = undefined;
    await this.#syncing(async () => {
      if (count <= this.#indexed) return;
      try {
        await syncAndClose(openSync(`${this.path}.pack`, 'r+'));
        if (count > this.records.length) throw new Error(`A write to ${this.path}.pack failed.`);
        this.#index(count);
      } catch (error) {
        this.#abandon();
        throw error;
      }
    });
  }

  #index(count: number): void {
    const added = this.records.slice(this.#indexed, count);
    const headers = Buffer.allocUnsafe(added.length * HEADER);
    added.forEach((record, at) => writeHeader(headers, at * HEADER, record));
    appendFileSync(`${this.path}.idx`, headers, { mode: 0o600 });
    this.#indexed = count;
  }

  /** The stored bytes of a record, or as many of them as the file has. */
  read({ offset, length }: { offset: number; length: number }): Buffer {
    if (offset > this.#written && offset <= this.end) {
      return Buffer.from(this.#buffer!.subarray(offset - this.#written, offset - this.#written + length));
    }
    const bytes = Buffer.allocUnsafe(length);
    const fd = openSync(`${this.path}.pack`, 'r');
    try {
      return bytes.subarray(0, readSync(fd, bytes, 0, length, offset));
    } finally {
      closeSync(fd);
    }
  }

  /** Deletes the pack. The index goes first, since one without its pack could be taken for a later one's. */
  remove(): void {
    rmSync(`${this.path}.idx`, { force: true });
    rmSync(`${this.path}.pack`, { force: true });
  }
}
