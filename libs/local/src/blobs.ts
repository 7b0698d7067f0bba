import { blobHead, readBatch, type BatchBlob } from '#protocol/blob-batch';
import type { ServerLink } from './connect.js';
import { readBytes } from './http.js';

/** A larger blob goes by itself, so that the server can store it as it arrives. */
const BATCHED_BYTES = 4 * 1024 * 1024;

/** A stream's blobs, as the `Remote` that the file store uploads to and downloads from. */
export function remoteBlobs(server: ServerLink, stream: string) {
  const route = `/v1/streams/${encodeURIComponent(stream)}/blobs`;
  return {
    async missing(hashes: string[]): Promise<string[]> {
      return (await server.json<{ missing: string[] }>('POST', `${route}/missing`, { hashes })).missing;
    },

    async put(blobs: BatchBlob[]): Promise<void> {
      const parts: Uint8Array[] = [];
      for (const { hash, bytes, children } of blobs) {
        if (children || bytes.length <= BATCHED_BYTES)
          parts.push(blobHead(hash, bytes.length, children), bytes);
        else await server.json('PUT', `${route}/${hash}`, undefined, { body: bytes });
      }
      if (parts.length) await server.json('POST', `${route}/put`, undefined, { body: Buffer.concat(parts) });
    },

    async get(hashes: string[]): Promise<Iterable<BatchBlob>> {
      return readBatch(await readBytes(await server.request('POST', `${route}/get`, { json: { hashes } })));
    },
  };
}
