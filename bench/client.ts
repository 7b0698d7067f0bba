/** The client library: its size, how a queue syncs, what one action costs in a long list, and the CLI's undo. */
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { createClient, memoryStorage } from '../dist/libs/client/src/index.js';
import { space } from '../dist/libs/plugins/sessions/kind/index.js';
import { connect } from '../dist/libs/local/src/connect.js';
import {
  alternate,
  BIN,
  cleanEnv,
  durablePostgres,
  median,
  percentile,
  ratio,
  report,
  ROOT,
  scale,
  startServer,
  tempFolder,
  timed,
} from './harness/index.js';

const QUEUES = scale([1000, 4000, 16_000], [1000, 4000]);
const ROWS = 10_000;

type Server = Awaited<ReturnType<typeof startServer>>;

/** The kilobytes that these libraries add to a page, minified and gzipped, with RxJS and without React. */
function size(...files: string[]): number {
  const entry = join(tempFolder(), 'entry.js');
  const lines = files.map((file) => `export * from ${JSON.stringify(join(ROOT, `dist/libs/${file}.js`))};`);
  writeFileSync(entry, lines.join('\n'));
  const bundle = execFileSync(join(ROOT, 'node_modules/.bin/rolldown'), [
    entry,
    '--minify',
    '--external',
    'react',
  ]);
  return gzipSync(bundle).length / 1000;
}

async function listOf(server: Server, rows: number) {
  const user = await server.user();
  const client = createClient({
    ...(await connect({ env: user.env })).options,
    storage: memoryStorage(),
  });
  const stream = client.open(user.stream, space);
  for (let n = 0; n < rows; n++) void stream.run('session.create', { id: `s${n}`, title: `Session ${n}` });
  await stream.synced();
  // A screen would be watching.
  stream.state$.subscribe();
  stream.history$.subscribe();
  const rename = (n: number) => stream.run('session.rename', { id: `s${n % rows}`, title: `Title ${n}` });
  return { client, stream, rename };
}

/** From regaining the network to the last answer. */
async function syncQueue(server: Server, length: number): Promise<number> {
  const { client, stream, rename } = await listOf(server, 100);
  client.connection.suspend();
  const answers = Array.from({ length }, (_, n) => rename(n));
  await client.saved();
  const time = await timed(() => {
    client.wake();
    return Promise.all(answers);
  });
  if (stream.seq !== 101 + length) throw new Error('Not every command took effect once');
  await client.close();
  return time;
}

/** From the call to having the new state, which is all that stands between a key and React. */
async function actions(server: Server) {
  const { client, stream, rename } = await listOf(server, ROWS);
  const times = { 'An action': [] as number[], 'Its undo': [] as number[] };
  for (let n = 0; n < scale(200, 30); n++) {
    times['An action'].push(await timed(() => [rename(n), stream.state]));
    await stream.synced();
    times['Its undo'].push(await timed(() => [stream.undo(), stream.state]));
    await stream.synced();
  }
  await client.close();
  return Object.entries(times).map(([name, samples]) => [name, median(samples), percentile(samples, 0.99)]);
}

async function commandLine(server: Server) {
  const user = await server.user();
  await user.run('session.create', { id: 's', title: 'Session' });
  const node = (...args: string[]) =>
    timed(() => execFileSync(process.execPath, args, { env: cleanEnv(user.env) }));
  const undo = async () => {
    await user.run('session.rename', { id: 's', title: 'Renamed' });
    return node(BIN, 'session', 'undo');
  };
  const list = () => node(BIN, 'session', 'list');
  const samples = await alternate({ bare: () => node('-e', '0'), undo, list }, { rounds: scale(15, 5) });
  const bare = median(samples.bare);
  return (['undo', 'list'] as const).map((name) => {
    const time = median(samples[name]);
    return [`turnback session ${name}`, time, time - bare];
  });
}

export default async function client() {
  report(
    'Kilobytes, minified and gzipped',
    ['', 'Size'],
    [
      ['turnback/client', size('client/src/index')],
      ['with defineKind', size('client/src/index', 'engine/src/define-kind')],
      [
        'with the hooks and the space kind',
        size('client/src/index', 'react/src/index', 'plugins/sessions/kind/index'),
      ],
    ],
  );

  const postgres = await durablePostgres();
  const server = await startServer({ env: { TURNBACK_DATABASE_URL: await postgres.createDatabase() } });
  const rivals = Object.fromEntries(QUEUES.map((length) => [length, () => syncQueue(server, length)]));
  const samples = await alternate(rivals, { rounds: scale(3, 1) });
  const each = (length: number) => median(samples[length]!) / length;
  report(
    'Syncing a queue, on PostgreSQL',
    ['Commands', 'Milliseconds', 'Cost of one ÷ that in the shortest queue'],
    QUEUES.map((length) => [length, median(samples[length]!), ratio(each(length), each(QUEUES[0]!))]),
  );
  report(
    `Milliseconds to the new state, with ${ROWS.toLocaleString('en-US')} rows`,
    ['', 'p50', 'p99'],
    await actions(server),
  );
  report('Milliseconds', ['', 'In all', 'Over node -e 0'], await commandLine(server));
}
