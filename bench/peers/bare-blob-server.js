/** Plain rows behind Node's own HTTP server. It checks hashes, and has no users, quota or compression. */
import { hash } from 'node:crypto';
import { createServer } from 'node:http';
import { readBytes } from '../../dist/libs/local/src/http.js';
import { blobHead, readBatch } from '../../dist/libs/protocol/src/blob-batch.js';
import { plainRows } from './plain-rows.js';

const rows = await plainRows(process.argv[2]);

function checked(blobs) {
  if (blobs.some((blob) => hash('sha256', blob.bytes) !== blob.hash)) throw new Error('A hash is wrong');
  return blobs;
}

async function answer(request) {
  const [route, body] = [request.url.split('/').at(-1), await readBytes(request)];
  if (route === 'get') {
    const blobs = checked(await rows.get(JSON.parse(body).hashes));
    return Buffer.concat(blobs.flatMap((blob) => [blobHead(blob.hash, blob.bytes.length), blob.bytes]));
  }
  await rows.put(checked(route === 'put' ? [...readBatch(body)] : [{ hash: route, bytes: body }]));
  return '{}';
}

const server = createServer((request, response) => void answer(request).then((body) => response.end(body)));
server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
