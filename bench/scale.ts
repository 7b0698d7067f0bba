/**
 * How one node bears many sockets and many streams, and what a second node adds. The load, the nodes and
 * PostgreSQL share the same cores, so two nodes show the cost of sharing a database and not a gain.
 */
import { execFileSync } from 'node:child_process';
import {
  alternate,
  durablePostgres,
  median,
  percentile,
  ratio,
  report,
  scale,
  startServer,
  timed,
  waitFor,
} from './harness/index.js';
import { createSessions, Wire } from './harness/wire.js';

const range = (length: number) => Array.from({ length }, (_, at) => at);
const megabytes = (node) =>
  Number(execFileSync('ps', ['-o', 'rss=', '-p', `${node.process.child.pid}`])) / 1024;

let renames = 0;
const rename = (wire: Wire) => wire.run('session.rename', { id: 's0', title: `Take ${++renames}` });

/** Maps with a bounded number at work, and keeps the order. */
async function inParallel<T, R>(items: T[], width: number, work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  let next = 0;
  const worker = async () => {
    for (let at = next++; at < items.length; at = next++) results[at] = await work(items[at]);
  };
  await Promise.all(range(width).map(worker));
  return results;
}

const follow = async (user) => (await Wire.open(user)).subscribe();

async function idleSockets(start) {
  const node = await start();
  const users = await inParallel(range(scale(2500, 50)), 50, () => node.user());
  const devices = users.flatMap((user) => [user, user, user, user]);
  await inParallel(devices, 200, follow);
  const memory = megabytes(node);
  let wires: Wire[] = [];
  await node.stop('SIGKILL');
  const back = await timed(async () => {
    await node.start();
    wires = await Promise.all(devices.map(follow));
  });
  const rows = [
    [`${devices.length} idle sockets on ${users.length} streams, MB resident`, memory],
    ['All subscribed again after kill -9, seconds', back / 1000],
    ['MB resident after that', megabytes(node)],
  ];
  for (const { socket } of wires) socket.terminate();
  await node.stop();
  return rows;
}

/** The milliseconds from sending each of some commands until all the watchers have its event. */
async function delays(user, watchers: Wire[], rounds: number) {
  const writer = await Wire.open(user);
  let { seq } = await createSessions(writer, 1);
  const samples: number[] = [];
  for (const _ of range(rounds)) {
    seq++;
    const heard = watchers.map((watcher) => watcher.reach(seq));
    samples.push(await timed(() => Promise.all([rename(writer), ...heard])));
  }
  for (const { socket } of watchers) socket.terminate();
  const warm = samples.slice(rounds / 5);
  return [median(warm), percentile(warm, 0.99)];
}

async function delivery(one, two) {
  const crowd = scale(1000, 50);
  const [a, b, c] = [await one.user(), await one.user(), await one.user()];
  return [
    ['One subscriber, same node', ...(await delays(a, [await follow(a)], scale(500, 20)))],
    ['One subscriber, other node', ...(await delays(b, [await follow(b.via(two))], scale(500, 20)))],
    [
      `${crowd} subscribers`,
      ...(await delays(c, await inParallel(range(crowd), 100, () => follow(c)), scale(100, 10))),
    ],
  ];
}

async function throughput(one, two) {
  const roundMs = scale(1500, 200);
  async function crowdOn(nodes) {
    const wires = await inParallel(range(scale(200, 10)), 20, async (at) => {
      const wire = await Wire.open(await nodes[at % nodes.length].user());
      await createSessions(wire, 1);
      return wire;
    });
    return async () => {
      const [before, end] = [renames, performance.now() + roundMs];
      const keepBusy = async (wire: Wire) => {
        while (performance.now() < end) await rename(wire);
      };
      const ms = await timed(() => Promise.all(wires.map(keepBusy)));
      return ((renames - before) * 1000) / ms;
    };
  }
  const rivals = { one: await crowdOn(one), two: await crowdOn(two) };
  const samples = await alternate(rivals, { rounds: scale(3, 1) });
  const [single, pair] = [median(samples.one), median(samples.two)];
  return [['Commands a second', single, pair, ratio(pair, single)]];
}

async function metric(node, name: string): Promise<number> {
  const { body } = await node.admin.request('GET', '/metrics');
  return Number(new RegExp(`^${name} (.*)`, 'm').exec(body)?.[1]);
}

/** Writes to ever more streams, until they are ten times what the cache holds, and then to all of them again. */
async function soak(start) {
  const cache = scale(4, 0.25) * 1024 * 1024;
  const node = await start({ TURNBACK_CACHE_SIZE: `${cache}` });
  const user = await node.user();
  const wires = await inParallel(range(50), 50, () => Wire.open(user));
  async function touch(at: number, fresh: boolean) {
    const wire = Object.assign(wires.pop()!, { stream: `space:soak${at}` });
    if (fresh) await Promise.all([wire.run('stream.create'), createSessions(wire, 3)]);
    await rename(wire);
    wires.push(wire);
  }
  await touch(-1, true);
  const before = await metric(node, 'turnback_cache_bytes');
  await touch(-2, true);
  const held = Math.ceil(cache / ((await metric(node, 'turnback_cache_bytes')) - before));
  const memory: number[] = [];
  for (const step of range(20)) {
    await inParallel(range(held), 50, (at) => touch((step % 10) * held + at, step < 10));
    if (step % 5 === 4) memory.push(megabytes(node));
  }
  await node.stop();
  return [[`${10 * held} streams, ${held} cached`, ...memory]];
}

export default async function scaling() {
  const postgres = await durablePostgres();
  const starter = async () => {
    const url = await postgres.createDatabase();
    return (env = {}) => startServer({ env: { TURNBACK_DATABASE_URL: url, ...env } });
  };
  report('One node', ['', 'Turnback'], await idleSockets(await starter()));
  report('MB resident over a soak', ['', '25%', '50%', '75%', '100%'], await soak(await starter()));

  const [alone, paired] = [await starter(), await starter()];
  const [lone, one, two] = await Promise.all([alone(), paired(), paired()]);
  await waitFor('the nodes to meet', () => metric(one, 'turnback_peers'));
  report('From command to subscribers, in milliseconds', ['', 'p50', 'p99'], await delivery(one, two));
  report('Sharing a database', ['', 'One node', 'Two nodes', 'Ratio'], await throughput([lone], [one, two]));
}
