/** Queries on a loaded stream of a million records, on PostgreSQL; and an edit on a client that loads a large one whole. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import WebSocket from 'ws';
import { createClient, memoryStorage } from '../dist/libs/client/src/index.js';
import {
  alternate,
  atEnd,
  median,
  percentile,
  ratio,
  report,
  ROOT,
  scale,
  startPostgres,
  startServer,
  timed,
  waitFor,
} from './harness/index.js';
import org, { ASSIGNEES } from './harness/org-kind.js';
import { jsonSocket, Wire } from './harness/wire.js';

const RECORDS = scale(1_000_000, 5000);
const WHOLE = scale(200_000, 6000);
const OPEN = scale(1000, 20);
const FIRST_50 = { index: 'byAssignee', group: 'u0', limit: 50 };

const count = (number: number) => number.toLocaleString('en-US');
/** The id of a row of `FIRST_50`. */
const rowId = (row: number) => `i${row * ASSIGNEES}`;
let edits = 0;

/** The owner of a new stream of this many issues, with the editor `reader`. */
async function filled(server, records: number) {
  const owner = await (await server.user()).create('org');
  const wire = await Wire.open(owner);
  for (let from = 0; from < records; from += 10_000)
    await wire.run('fill', { from, count: Math.min(10_000, records - from) });
  const reader = (await server.user()).on(owner.stream);
  await owner.run('member.set', { user: reader.name, role: 'editor' });
  // A full history, as someone who uses the app has.
  for (let n = 0; n < 25; n++) await reader.run('rename', { id: `i${n}`, title: `Edit ${++edits}` });
  return Object.assign(owner, { reader });
}

function device(user, sync?: 'queries') {
  const received = { bytes: 0 };
  const socket = (url: string) =>
    new WebSocket(url).on('message', (data: Buffer) => (received.bytes += data.length));
  const client = createClient({
    url: user.server.url,
    getToken: () => user.token,
    socket,
    storage: memoryStorage(),
  });
  atEnd(() => client.close());
  return { client, received, stream: client.open(user.stream, org, { sync }) };
}

async function firstRows(user) {
  const start = performance.now();
  const { client, stream, received } = device(user, 'queries');
  if ((await stream.query(FIRST_50).ready()).length !== 50) throw new Error('Rows are missing');
  const time = performance.now() - start;
  await client.close();
  return { time, bytes: received.bytes };
}

/** From the call to having the new view: the rows of a query with this limit, or else the whole state. */
async function editAndUndo(name: string, user, limit?: number) {
  const { client, stream } = device(user, limit ? 'queries' : undefined);
  const query = limit ? stream.query({ ...FIRST_50, limit }) : undefined;
  (query?.rows$ ?? stream.state$).subscribe();
  await stream.synced();
  const shown = (row: number) => (query ? query.rows[row].record : stream.state.issues[rowId(row)]).title;
  const times = [[], []] as number[][];
  for (let n = 0; n < scale(200, 10); n++) {
    const [row, title] = [n % 50, `Edit ${++edits}`];
    const steps = [
      [() => stream.run('rename', { id: rowId(row), title }), title],
      [() => stream.undo(), shown(row)],
    ] as const;
    for (const [at, [step, expected]] of steps.entries()) {
      const start = performance.now();
      const [answer, seen] = [step(), shown(row)];
      times[at]!.push(performance.now() - start);
      if (seen !== expected) throw new Error('The view was not changed at once');
      await answer;
    }
  }
  await client.close();
  return [name, ...times.flatMap((samples) => [median(samples), percentile(samples, 0.99)])];
}

/** Each query has a socket of its own. They are on the groups that the commands edit, but on other rows. */
async function untouched(owner) {
  const { stream, reader } = owner;
  const frames = { welcome: 0, rows: 0, error: 0 };
  const sockets: WebSocket[] = [];
  while (sockets.length < OPEN)
    sockets.push(await jsonSocket(`ws${owner.server.url.slice(4)}/v1/sync`, ({ event }) => frames[event]++));
  const sendAll = (event: string, data: (at: number) => object) =>
    sockets.forEach((socket, at) => socket.send(JSON.stringify({ event, data: data(at) })));
  sendAll('hello', () => ({ token: reader.token }));
  const wire = await Wire.open(owner);
  const total = scale(10_000, 200);
  const rename = () =>
    ['rename', { id: `i${RECORDS / 2 + (++edits % 1000)}`, title: `Edit ${edits}` }] as const;
  const rate = async () => (total * 1000) / (await timed(() => wire.pipeline(total, rename)));

  async function open() {
    frames.rows = 0;
    const query = (at: number) => ({
      ...FIRST_50,
      group: `u${at % ASSIGNEES}`,
      limit: 20 + (at % 61),
      reverse: at % 3 === 0,
    });
    sendAll('subscribe', (at) => ({ stream, version: 1, queries: { q: query(at) } }));
    await waitFor('the queries', () => frames.rows === OPEN);
    const perSecond = await rate();
    if (frames.rows !== OPEN || frames.error) throw new Error('An untouched query was sent something');
    // A second hello is answered only after the frame before it.
    frames.welcome = 0;
    sendAll('unsubscribe', () => ({ stream }));
    sendAll('hello', () => ({ token: reader.token }));
    await waitFor('their end', () => frames.welcome === OPEN);
    return perSecond;
  }
  const samples = await alternate({ open, none: rate }, { rounds: scale(7, 1) });
  for (const socket of sockets) socket.terminate();
  return [median(samples.open), median(samples.none)] as const;
}

type Device = (onRows?: (titles: string[]) => void) => Promise<(id: string, title: string) => void>;

/** Edits a second in some lanes. A lane makes its next edit once the second device's query shows its last. */
async function reaching(device: Device) {
  const awaited = new Map<number, [title: string, resolve: () => void]>();
  const edit = await device();
  await device((titles) => awaited.forEach(([title, resolve], row) => titles[row] === title && resolve()));
  return async (lanes: number) => {
    const [start, first] = [performance.now(), edits];
    const lane = async (_: unknown, row: number) => {
      while (performance.now() - start < scale(2000, 300)) {
        const title = `Edit ${++edits}`;
        await new Promise<void>((resolve) => [awaited.set(row, [title, resolve]), edit(rowId(row), title)]);
      }
    };
    await Promise.all(Array.from({ length: lanes }, lane));
    return ((edits - first) * 1000) / (performance.now() - start);
  };
}

async function besideZero({ reader }, postgres) {
  const rivals = {
    turnback: await reaching(async (onRows) => {
      const { stream } = device(reader, 'queries');
      const query = stream.query(FIRST_50);
      query.rows$.subscribe((rows) => onRows?.(rows.map(({ record }) => record.title)));
      await query.ready();
      return (id, title) => void stream.run('rename', { id, title });
    }),
    zero: async (_lanes: number) => NaN,
  };
  if (existsSync(join(import.meta.dirname, 'peers/zero/node_modules'))) {
    const { startZero } = await import('./peers/zero/index.js');
    const zeroDevice = await startZero(await postgres.createDatabase(), RECORDS);
    rivals.zero = await reaching((onRows) => zeroDevice('u0', onRows));
  } else console.log('\nZero is not installed: see bench/README.md.');
  const rows = [];
  for (const lanes of [1, 20]) {
    const samples = await alternate({
      turnback: () => rivals.turnback(lanes),
      zero: () => rivals.zero(lanes),
    });
    const [ours, theirs] = [median(samples.turnback), median(samples.zero)];
    rows.push([`${lanes} at a time`, ours, theirs, ratio(ours, theirs)]);
  }
  return rows;
}

export default async function queries() {
  const postgres = await startPostgres({ fsync: 'on', shared_buffers: '256MB', wal_level: 'logical' });
  const server = await startServer({
    env: { TURNBACK_DATABASE_URL: await postgres.createDatabase() },
    args: ['--kinds', join(ROOT, 'bench/harness/org-kind.js')],
  });
  const [large, small] = [await filled(server, RECORDS), await filled(server, 1000)];

  const building = await firstRows(large.reader);
  const first = await alternate(
    { large: () => firstRows(large.reader), small: () => firstRows(small.reader) },
    { rounds: scale(51, 1), warmUps: scale(10, 0) },
  );
  const time = (name: keyof typeof first) => median(first[name].map(({ time }) => time));
  report(
    'The first 50 rows on a new device',
    ['Records', 'Milliseconds', '÷ 1,000 records', 'Kilobytes'],
    [
      ['1,000', time('small'), '', first.small[0]!.bytes / 1000],
      [count(RECORDS), time('large'), ratio(time('large'), time('small')), first.large[0]!.bytes / 1000],
      [`${count(RECORDS)}, the query that builds the index`, building.time, '', building.bytes / 1000],
    ],
  );

  const [open, none] = await untouched(large);
  report(
    'Commands a second',
    ['', `${count(OPEN)} untouched queries`, 'None', 'Ratio'],
    [['Rename', open, none, ratio(open, none)]],
  );
  report(
    'Edits a second that reach a second device’s query',
    ['', 'Turnback', 'Zero', 'Lead'],
    await besideZero(large, postgres),
  );
  report(
    'Milliseconds from the call to the local view',
    ['', 'Edit, p50', 'p99', 'Undo, p50', 'p99'],
    [
      await editAndUndo('A query of 50 rows', large.reader, 50),
      await editAndUndo('A query of up to 10,000 rows', large.reader, 10_000),
      await editAndUndo(`${count(WHOLE)} records, loaded whole`, await filled(server, WHOLE)),
    ],
  );
}
