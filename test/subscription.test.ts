import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { board } from './support/board-kind.js';
import { startHostApp } from './support/host-app.js';
import { tasks } from './support/tasks-kind.js';
import { atEnd, describePostgres, postgresUrl, waitFor } from './support/index.js';

describePostgres('a durable subscription', () => {
  let pool, one, two;
  beforeAll(async () => {
    pool = new pg.Pool({ connectionString: await postgresUrl() });
    atEnd(() => pool.end());
    [one, two] = [await startHostApp({ pool, kinds: [board, tasks] }), await startHostApp({ pool })];
  });

  async function newBoard(name) {
    const stream = `board:${name}`;
    await one.service.execute('ada', stream, { type: 'stream.create' });
    const run = ({ service }, type, args?) => service.execute('ada', stream, { type, args });
    return { stream, run, add: (node, id) => run(node, 'card.add', { id, title: id }) };
  }

  test('gets each stream in order from every node, on one node at a time, and retries a failure', async () => {
    const boards = [await newBoard('a'), await newBoard('b')];
    const seen = [];
    let [busy, overlaps, failures] = [false, 0, 0];
    const handle = async (event) => {
      if (event.seq === 5 && failures++ < 2) throw new Error('not now');
      if (busy) overlaps++;
      busy = true;
      await sleep(1);
      seen.push(event);
      busy = false;
    };
    const stops = await Promise.all(
      [one, two].map(({ service }) => service.subscribe('order', handle, { kinds: [board] })),
    );
    await one.user('ada').get('/v1/me');
    await Promise.all(
      boards.flatMap(({ add }) => Array.from({ length: 20 }, (_, i) => add(i % 2 ? one : two, `c${i}`))),
    );
    await boards[0].run(two, 'history.undo');

    await waitFor('every event', () => seen.length >= 43);
    for (const { stream } of boards) {
      expect(seen.filter((event) => event.stream === stream)).toEqual(
        await one.service.events('ada', stream),
      );
    }
    expect(seen.at(-1)).toMatchObject({ kind: 'undo', writes: [{ op: 'remove' }] });
    expect([seen.length, overlaps]).toEqual([43, 0]);
    await expect(one.service.subscribe('order', handle)).rejects.toThrow('already running');
    await Promise.all(stops.map((stop) => stop()));
  });

  test('begins now if asked, and goes on after a restart from where it stopped', async () => {
    const { add } = await newBoard('restart');
    const seen = [];
    const start = async () => {
      const node = await startHostApp({ pool });
      await node.service.subscribe('mail', ({ label }) => seen.push(label), { from: 'now' });
      return node;
    };
    const first = await start();
    await add(one, 'before');
    await first.service.createToken('bob');
    await waitFor('the first event', () => seen.length);
    await first.app.close();
    await add(one, 'meanwhile');
    await start();
    await waitFor('the second event', () => seen.length > 1);
    expect(seen).toEqual(['Added before', 'Added meanwhile']);
  });

  test('keeps its place kind by kind, so a change of its kinds loses and repeats nothing', async () => {
    const { add } = await newBoard('kinds');
    await one.service.execute('ada', 'tasks:kinds', { type: 'stream.create' });
    const note = (id) =>
      one.service.execute('ada', 'tasks:kinds', { type: 'task.create', args: { id, title: id } });
    let round = 0;
    /** Writes to both streams, then runs the subscription until it has the board's event. */
    async function deploy(kinds) {
      await note(`s${++round}`);
      await add(one, `c${round}`);
      const seen = [];
      const hear = ({ stream, seq }) =>
        stream.endsWith(':kinds') && seen.push(`${stream.split(':')[0]} ${seq}`);
      const stop = await one.service.subscribe('growing', hear, { kinds });
      await waitFor('the card', () => seen.includes(`board ${round + 1}`));
      await stop();
      return seen.join();
    }
    expect(await deploy(['board', 'spaec'])).toBe('board 1,board 2');
    expect(await deploy(['board', 'tasks'])).toBe('tasks 1,tasks 2,tasks 3,board 3');
    expect(await deploy(['board'])).toBe('board 4');
    expect(await deploy(undefined)).toBe('tasks 4,tasks 5,board 5');
    expect(await deploy(['board', 'tasks'])).toBe('tasks 6,board 6');
  });

  test.each([
    [{ kind: 'board' }, /no field “kind”/],
    [{ kinds: [] }, /one or more kinds/],
    [{ kinds: ['board:a'] }, /kinds.0 must be a kind/],
  ])('refuses the options %j', async (options, cause) => {
    await expect(one.service.subscribe('wrong', () => {}, options)).rejects.toThrow(cause);
  });

  test('moves to another node when its own is cut off, and repeats the event in hand', async () => {
    const { add } = await newBoard('crash');
    let cut = false;
    const connect = () => (cut ? Promise.reject(new Error('cut off')) : pool.connect());
    const doomed = await startHostApp({
      pool: Object.assign(Object.create(pool), { connect, query: pool.query.bind(pool) }),
    });
    const [began, seen] = [[], []];
    const options = { from: 'now', leaseMs: 1000 };
    await doomed.service.subscribe('model', ({ label }) => ((cut = true), began.push(label)), options);
    await add(one, 'first');
    await waitFor('the doomed node to begin', () => began.length);
    await add(one, 'second');
    await two.service.subscribe('model', ({ label }) => seen.push(label), options);
    await waitFor('the other node to take over', () => seen.includes('Added second'));
    expect([...new Set(seen)]).toEqual(['Added first', 'Added second']);
    expect(began).toEqual(['Added first']);
  });
});
