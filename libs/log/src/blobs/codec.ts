import { promisify } from 'node:util';
import { constants, deflateRaw, deflateRawSync, inflateRaw, inflateRawSync } from 'node:zlib';

/** A piece of content as it is stored. */
export interface Packed {
  readonly codec: 'raw' | 'deflate';
  readonly bytes: Buffer;
}

const FAST = { level: constants.Z_BEST_SPEED };
/** Setting up zlib's usual tables would take longer than compressing a few kilobytes. */
const FAST_AND_SMALL = {
  ...FAST,
  windowBits: 13,
  memLevel: 6,
  chunkSize: 4000,
  finishFlush: constants.Z_SYNC_FLUSH,
};
const TOO_SMALL_TO_GAIN = 256;
/** Up to this size, handing the work to another thread costs more than doing it. */
const SMALL = 8 * 1024;

/**
 * Small content ends with a flush and then this empty last block. Without the block, such streams can be put end to
 * end, and inflated as one.
 */
const LAST_BLOCK = Buffer.of(3, 0);
const JOINABLE_END = Buffer.of(0, 0, 255, 255, ...LAST_BLOCK);

const gains = (packed: Buffer, plain: Buffer) => packed.length < plain.length * 0.9;

/** Compresses content if that saves space. A sample is tried first, which skips images and archives cheaply. */
export async function pack(plain: Buffer): Promise<Packed> {
  const raw = { codec: 'raw', bytes: plain } as const;
  if (plain.length < TOO_SMALL_TO_GAIN) return raw;
  if (plain.length > 8 * SMALL) {
    const sample = plain.subarray(plain.length >> 1).subarray(0, SMALL / 2);
    if (!gains(deflateRawSync(sample, FAST_AND_SMALL), sample)) return raw;
  }
  const bytes =
    plain.length <= SMALL
      ? Buffer.concat([deflateRawSync(plain, FAST_AND_SMALL), LAST_BLOCK])
      : await promisify(deflateRaw)(plain, { ...FAST, chunkSize: plain.length });
  return gains(bytes, plain) ? { codec: 'deflate', bytes } : raw;
}

/** `size`, if it is known, spares a buffer that is larger than the content. */
export function unpack({ codec, bytes }: Packed, size?: number): Buffer | Promise<Buffer> {
  if (codec === 'raw') return bytes;
  if (bytes.length <= SMALL)
    return inflateRawSync(bytes, { chunkSize: size && size + constants.Z_MIN_CHUNK });
  return promisify(inflateRaw)(bytes, { chunkSize: 4 * bytes.length });
}

/** Whether `unpackTogether` can take this. */
export const isJoinable = (deflated: Buffer) => deflated.subarray(-JOINABLE_END.length).equals(JOINABLE_END);

/** Inflates small contents end to end, with one set-up of zlib for all. Undefined unless they have `size` bytes in all. */
export async function unpackTogether(deflated: readonly Buffer[], size: number): Promise<Buffer | undefined> {
  const stream = Buffer.concat([...deflated.map((each) => each.subarray(0, -LAST_BLOCK.length)), LAST_BLOCK]);
  const options = { chunkSize: size + constants.Z_MIN_CHUNK, maxOutputLength: size };
  const plain = await promisify(inflateRaw)(stream, options).catch(() => undefined);
  return plain?.length === size ? plain : undefined;
}

/** `Buffer.concat`, but a lone piece is not copied. */
export function joined(pieces: readonly Uint8Array[]): Buffer {
  if (pieces.length !== 1) return Buffer.concat(pieces);
  const { buffer, byteOffset, length } = pieces[0]!;
  return Buffer.from(buffer, byteOffset, length);
}
