/** Blobs through HTTP, beside plain `bytea` rows written straight to the same PostgreSQL, with fsync on. */
import { hash, randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { remoteBlobs } from '../dist/libs/local/src/blobs.js';
import { ServerLink } from '../dist/libs/local/src/link.js';
import {
  alternate,
  atEnd,
  durablePostgres,
  median,
  ratio,
  report,
  runTethered,
  scale,
  startServer,
  timed,
  waitFor,
} from './harness/index.js';
import { plainRows } from './peers/plain-rows.js';

const MiB = 1024 * 1024;

const blobOf = (bytes: Buffer) => ({ hash: hash('sha256', bytes), bytes });
/** Compresses about as well as source code. */
const text = (size: number) =>
  Buffer.from(
    randomBytes(size / 8)
      .toString('hex')
      .replace(/.{8}/g, '  const v$& = f(x, y);\n\n '),
  );

const many = (count: number, bytes: () => Buffer) => Array.from({ length: count }, () => blobOf(bytes()));

/** Each load's blobs, and how many of them go in one request. */
const LOADS = {
  'Images of 200 KiB, one at a time': {
    batch: 1,
    make: () => many(scale(100, 5), () => randomBytes(200 * 1024)),
  },
  'Source files of 4 KiB': { batch: 1000, make: () => many(scale(5000, 200), () => text(4096)) },
  'One large random file': { batch: 1, make: () => many(1, () => randomBytes(scale(100, 5) * MiB)) },
};

type Blob = ReturnType<typeof blobOf>;

/** The least that a server can add to the plain rows. */
async function bareServer(database: string) {
  const running = runTethered(process.execPath, [
    join(import.meta.dirname, 'peers/bare-blob-server.js'),
    database,
  ]);
  await waitFor('the bare server to listen', () => running.stdout.includes('\n'));
  return remoteBlobs(new ServerLink(running.stdout.trim(), 'none'), 'none');
}

async function roundTrip(store, blobs: Blob[], size: number) {
  const batches = Array.from({ length: Math.ceil(blobs.length / size) }, (_, at) =>
    blobs.slice(at * size, (at + 1) * size),
  );
  const up = await timed(async () => {
    for (const batch of batches) await store.put(batch);
  });
  const got: Blob[] = [];
  const down = await timed(async () => {
    for (const batch of batches) got.push(...(await store.get(batch.map((blob) => blob.hash))));
  });
  if (got.length !== blobs.length || got.some((blob) => hash('sha256', blob.bytes) !== blob.hash)) {
    throw new Error('The blobs did not come back as they were sent');
  }
  return { up, down };
}

export default async function blobs() {
  const postgres = await durablePostgres();
  const server = await startServer({ env: { TURNBACK_DATABASE_URL: await postgres.createDatabase() } });
  const user = await server.user();
  const ours = remoteBlobs(new ServerLink(server.url, user.token), user.stream);
  const plain = await plainRows(postgres.url);
  atEnd(plain.close);
  const bare = await bareServer(await postgres.createDatabase());

  const rows = [];
  for (const [name, { batch, make }] of Object.entries(LOADS)) {
    const rivals = {
      ours: () => roundTrip(ours, make(), batch),
      plain: () => roundTrip(plain, make(), batch),
      bare: () => roundTrip(bare, make(), batch),
    };
    const samples = await alternate(rivals, { rounds: scale(5, 1) });
    for (const way of ['up', 'down'] as const) {
      const [mine, theirs, least] = [samples.ours, samples.plain, samples.bare].map((all) =>
        median(all.map((sample) => sample[way])),
      );
      rows.push([`${name}, ${way}`, mine, theirs, ratio(theirs, mine), least, ratio(theirs, least)]);
    }
  }
  report('Milliseconds', ['', 'Turnback', 'Plain rows', 'Lead', 'Those behind bare HTTP', 'Its lead'], rows);
}
