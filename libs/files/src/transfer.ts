import { mapPaced } from './disk.js';
import { FilesError, type Roots } from './model.js';
import { hashOf } from './pack.js';
import type { BlobStore } from './store.js';
import { childrenOf, readFolder } from './tree.js';

/** A blob to upload. A folder's blob lists its children, which were uploaded before it. */
export interface OutgoingBlob {
  hash: string;
  bytes: Uint8Array;
  children?: string[];
}

/** A remote blob store. If it has a folder's blob, it has everything under that folder. */
export interface Remote {
  /** Which of these it lacks. */
  missing(hashes: string[]): Promise<string[]>;
  put(blobs: OutgoingBlob[]): Promise<void>;
  /** The blobs among these that it has. */
  get(hashes: string[]): Promise<Iterable<{ hash: string; bytes: Uint8Array }>>;
}

const BATCH_BLOBS = 250;
/** A command that comes during a large upload waits for the batch that is under way, so those are smaller. */
const BATCH_BYTES = { up: 512 << 10, down: 2 << 20 };

/** Splits items into requests of a bounded count and size. */
function* batches<T>(
  items: Iterable<T>,
  most = Infinity,
  weigh: (item: T) => number = () => 0,
): Generator<T[]> {
  let [batch, bytes] = [[] as T[], 0];
  for (const item of items) {
    if (batch.length === BATCH_BLOBS || (batch.length > 0 && bytes + weigh(item) > most)) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(item);
    bytes += weigh(item);
  }
  if (batch.length > 0) yield batch;
}

/** Sends what the remote lacks, asking only below the folders that it lacks. Gives what was sent. */
export async function upload(
  store: BlobStore,
  remote: Remote,
  roots: Roots,
): Promise<{ blobs: number; bytes: number }> {
  const asked = new Set<string>();
  const lacking = new Set<string>();
  const children = new Map<string, string[]>();
  const tops = { trees: [...(roots.trees ?? [])], blobs: [...(roots.blobs ?? [])] };

  for (let level = [tops]; level.length > 0;) {
    const fresh = new Set(
      level.flatMap(({ trees, blobs }) => trees.concat(blobs)).filter((hash) => !asked.has(hash)),
    );
    for (const hash of fresh) asked.add(hash);
    for (const batch of batches(fresh)) for (const hash of await remote.missing(batch)) lacking.add(hash);
    const toOpen = new Set(
      level.flatMap(({ trees }) => trees).filter((hash) => lacking.has(hash) && !children.has(hash)),
    );
    level = Array.from(toOpen, (hash) => {
      const named = childrenOf(store, hash);
      children.set(hash, [...new Set(named.trees.concat(named.blobs))]);
      return named;
    });
  }

  function* childrenFirst(hashes: string[]): Generator<OutgoingBlob> {
    for (const hash of hashes) {
      if (!lacking.delete(hash)) continue;
      yield* childrenFirst(children.get(hash) ?? []);
      yield { hash, bytes: store.get(hash), children: children.get(hash) };
    }
  }

  const outgoing = childrenFirst(tops.trees.concat(tops.blobs));
  const sent = { blobs: 0, bytes: 0 };
  for (const batch of batches(outgoing, BATCH_BYTES.up, (blob) => blob.bytes.length)) {
    await remote.put(batch);
    sent.blobs += batch.length;
    for (const { bytes } of batch) sent.bytes += bytes.length;
  }
  return sent;
}

/** How to download. */
export interface DownloadOptions {
  /** Fetch the files of the trees, and not only their folders. Default true. */
  contents?: boolean;
}

/**
 * Durably stores what the store lacks. Folders and single blobs that are here but damaged are fetched again.
 * Throws `missing` if the remote can't supply one, after storing the others.
 */
export async function download(
  store: BlobStore,
  remote: Remote,
  roots: Roots,
  { contents = true }: DownloadOptions = {},
): Promise<void> {
  async function fetchAll(sizes: Map<string, number>): Promise<void> {
    for (const batch of batches(sizes.keys(), BATCH_BYTES.down, (hash) => sizes.get(hash)!)) {
      for (const { hash, bytes } of await remote.get(batch)) if (hashOf(bytes) === hash) store.put(bytes);
    }
    const lost = [...sizes.keys()].find((hash) => !store.has(hash));
    if (lost)
      throw new FilesError('missing', `The server doesn't have the saved content ${lost.slice(0, 12)}.`);
  }
  const unsound = async (hashes: Iterable<string>) =>
    new Map<string, number>(
      await mapPaced(hashes, (hash) => (store.find(hash) ? undefined : ([hash, 0] as const))),
    );

  const files = await unsound(roots.blobs ?? []);
  const seen = new Set(roots.trees);
  for (let level = [...seen]; level.length > 0;) {
    await fetchAll(await unsound(level));
    const entries = level.flatMap((hash) => [...readFolder(store, hash).values()]);
    level = [];
    for (const entry of entries) {
      if (entry.type === 'uncaptured' || 'localCopy' in entry) continue;
      if (entry.type !== 'folder') {
        if (contents && !store.has(entry.hash)) files.set(entry.hash, entry.size);
      } else if (!seen.has(entry.hash)) {
        seen.add(entry.hash);
        level.push(entry.hash);
      }
    }
  }
  await fetchAll(files);
  await store.flush();
}
