/**
 * Another user's longest wait for a command, on PostgreSQL, while the same node does a big job on a large stream.
 * `BENCH_JOBS` is a pattern that picks among the jobs.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { alternate, durablePostgres, median, ratio, report, scale, sql, timed } from './harness/index.js';
import { download, filled, serveLarge, subscribe } from './harness/large.js';
import { Wire } from './harness/wire.js';

const RECORDS = scale(500_000, 5000);
const WANTED = new RegExp(process.env.BENCH_JOBS ?? '', 'i');

let renames = 0;
const rename = (wire: Wire) => wire.run('rename', { title: `Take ${++renames}` });

async function bigJobs(url: string) {
  const rows = [];
  let node;
  let other: Wire;
  async function restart(env = {}) {
    await node?.stop();
    node = await serveLarge(url, env);
    other = await Wire.open(await filled(await node.user(), 'large', 1));
    for (let round = 0; round < 100; round++) await rename(other);
  }
  async function beside<T>(name: string, work: () => Promise<T>, user = other): Promise<T> {
    let [done, longest] = [false, 0];
    const start = performance.now();
    const working = work().finally(() => (done = true));
    working.catch(() => {});
    for (; !done; await sleep(2)) longest = Math.max(longest, await timed(() => rename(user)));
    rows.push([name, performance.now() - start, longest]);
    return working;
  }
  const job = (name: string, work: () => Promise<unknown>) => WANTED.test(name) && beside(name, work);
  const byRank = { top: { index: 'byRank', limit: 100 } };

  await restart();
  const plain = await beside('Import, with its snapshots', async () =>
    filled(await node.user(), 'large', RECORDS),
  );
  await restart();
  const owner = () => plain.via(node);
  await beside('Load', () => owner().history());
  if (WANTED.test('Snapshot')) {
    await sql(url, 'delete from turnback.snapshots');
    await restart();
    const isStored = `select from turnback.snapshots where stream = '${plain.stream}' and part = 0`;
    await beside('Load from the log, and list the records for a snapshot', () => owner().history());
    await beside('Store that snapshot', async () => {
      while (!(await sql(url, isStored)).length) await sleep(500);
    });
  }
  await job('Send over a socket', async () => (await subscribe(owner())).close());
  await job('Send over REST', () => download(owner(), plain.route('state')));
  await job('Send to five at once', () =>
    Promise.all(Array.from({ length: 5 }, () => download(owner(), plain.route('state')))),
  );
  if (WANTED.test('Same stream')) {
    const send = () => download(owner(), plain.route('state'));
    await beside('Send, while the other works in the same stream', send, await Wire.open(owner()));
  }
  await job('Send a past state', () => download(owner(), plain.route(`state?at=${RECORDS / 1000}`)));
  await job('Index for a first query', async () => (await subscribe(owner(), byRank)).close());
  await job('Index of references, for a first removal', () => owner().run('remove', { id: 'issue-10' }));

  if (WANTED.test('Read rules')) {
    await restart();
    const guarded = await filled(await node.user(), 'guarded', RECORDS);
    const guest = (await node.user()).on(guarded.stream);
    const join = (...groups: string[]) =>
      guarded.run('member.set', { user: guest.name, role: 'viewer', groups });
    await join('guests');
    const whole = await beside('Read rules: a snapshot of few records', () => subscribe(guest));
    await beside('Read rules: a change of groups', () => Promise.all([whole.answer(), join('core')]));
    whole.close();
    await join('guests');
    (await beside('Read rules: a query that finds few', () => subscribe(guest, byRank))).close();
  }

  await restart({ KIND_VERSION: '2' });
  await job('Load and migrate', () => owner().history());
  if (WANTED.test('Mirror')) {
    await restart({ KIND_VERSION: '2', KIND_MIRROR: '1' });
    const hasLast = `select from turnback.records
      where stream = '${plain.stream}' and collection = 'issues' and id = 'issue-${RECORDS - 1}'`;
    await beside('Fill the mirror', async () => {
      while (!(await sql(url, hasLast)).length) await sleep(500);
    });
    await restart({ KIND_VERSION: '2' });
  }
  await job('Erase the history', () => download(node.admin, `/v1/admin/streams/${plain.stream}/erase`, {}));
  await restart({ KIND_VERSION: '2' });
  await job('Erased stream: load', () => owner().history());
  await node.stop();
  report(`${RECORDS} records, in ms`, ['', 'Time', 'Another user’s longest wait'], rows);
}

async function takingTurns(url: string) {
  const node = await serveLarge(url);
  const wires: Wire[] = [];
  for (const records of [scale(115_000, 2000), scale(115_000, 2000), 1])
    wires.push(await Wire.open(await filled(await node.user(), 'large', records)));
  const each = (streams: Wire[]) => async () => {
    const time = await timed(async () => {
      for (let turn = 0; turn < 30; turn++) await rename(streams[turn % streams.length]!);
    });
    return time / 30;
  };
  const rivals = { alone: each(wires.slice(0, 1)), together: each(wires) };
  const samples = await alternate(rivals, { rounds: scale(25, 1) });
  const [alone, together] = [median(samples.alone), median(samples.together)];
  await node.stop();
  report(
    'A command, in ms',
    ['', 'One stream alone', 'In turn', 'Ratio'],
    [['Two 35 MB streams and a small one', alone, together, ratio(together, alone)]],
  );
}

export default async function stalls() {
  const postgres = await durablePostgres();
  await bigJobs(await postgres.createDatabase());
  if (WANTED.test('Turns')) await takingTurns(await postgres.createDatabase());
}
