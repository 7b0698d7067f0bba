/**
 * Many blobs in one HTTP body, end to end. Each is its hash as 64 hex digits, its size and its number
 * of children as 32-bit big-endian numbers, the children's hashes, and its bytes.
 */
import { TurnbackError } from './problem.js';

/** One blob of a batch. A tree's folder names its children. */
export interface BatchBlob {
  hash: string;
  bytes: Uint8Array;
  children?: string[];
}

const HASH = 64;
const HEAD = HASH + 8;
const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];

/** What goes before a blob's bytes. */
export function blobHead(hash: string, size: number, children: readonly string[] = []): Uint8Array {
  const head = encoder.encode(hash.padEnd(HEAD) + children.join(''));
  const view = new DataView(head.buffer, head.byteOffset);
  view.setUint32(HASH, size);
  view.setUint32(HASH + 4, children.length);
  return head;
}

/** The blobs of a batch, as views of it. Their hashes are only what the sender claims. */
export function* readBatch(batch: Uint8Array): Generator<BatchBlob> {
  const view = new DataView(batch.buffer, batch.byteOffset);
  let at = 0;
  const take = (length: number) => {
    if (at + length > batch.length) throw new TurnbackError('invalid', 'The batch of blobs is cut short');
    return batch.subarray(at, (at += length));
  };
  while (at < batch.length) {
    const hash = decoder.decode(take(HEAD).subarray(0, HASH));
    const [size, count] = [view.getUint32(at - 8), view.getUint32(at - 4)];
    const names = take(count * HASH);
    const child = (_: unknown, i: number) => decoder.decode(names.subarray(i * HASH, (i + 1) * HASH));
    yield { hash, children: count ? Array.from({ length: count }, child) : undefined, bytes: take(size) };
  }
}
