/** Real sockets through a link of 10 kB/s. Its seconds pass as fast as the bytes do, on the heartbeats' clocks. */
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import WebSocket from 'ws';
import { createClient } from '#client';
import { TestDevice } from './support/device.js';
import { startNetwork } from './support/network.js';
import { tasks } from './support/tasks-kind.js';
import { atEnd } from './support/scratch.js';

const { jest } = import.meta;
const BYTES_PER_SECOND = 10_000;

let network;
beforeAll(async () => {
  const clocks = ['Date', 'hrtime', 'performance', 'nextTick', 'queueMicrotask'];
  jest.useFakeTimers({
    doNotFake: [...clocks, 'setImmediate', 'clearImmediate', 'setTimeout', 'clearTimeout'],
  });
  network = await startNetwork();
});
afterAll(() => jest.useRealTimers());

/** Like a router with a large buffer, it takes all that it is given at once, so a sender sees no backlog. */
async function slowLink() {
  const link = { sockets: 0, closed: 0, slow: false, queues: [] };
  const join = (from, to) => {
    const queue = { to, bytes: Buffer.alloc(0) };
    link.queues.push(queue);
    from.on('data', (bytes) =>
      link.slow ? (queue.bytes = Buffer.concat([queue.bytes, bytes])) : to.write(bytes),
    );
    from.on('error', () => {}).on('close', () => to.destroy());
    atEnd(() => void from.destroy());
  };
  const proxy = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: Number(new URL(network.url).port), host: '127.0.0.1', noDelay: true });
    link.sockets++;
    far.on('close', () => link.closed++);
    join(near, far);
    join(far, near);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  atEnd(() => void proxy.close());

  /** Lets seconds pass until `done`, or until a socket closes, and says how many did. */
  const passUntil = async (done, rate = BYTES_PER_SECOND) => {
    let seconds = 0;
    for (; !done() && !link.closed; seconds++) {
      for (const queue of link.queues) {
        queue.to.write(queue.bytes.subarray(0, rate));
        queue.bytes = queue.bytes.subarray(rate);
      }
      // While the server works, there is nothing on the link to count seconds by.
      await sleep(link.queues.some(({ bytes }) => bytes.length) ? 5 : 100);
      jest.advanceTimersByTime(1000);
    }
    return seconds;
  };
  return Object.assign(link, { url: `http://127.0.0.1:${proxy.address().port}`, passUntil });
}

async function start() {
  const [user, link] = [await network.user(), await slowLink()];
  const client = createClient({
    url: link.url,
    getToken: () => user.token,
    socket: (url) => new WebSocket(url),
  });
  atEnd(() => client.close());
  return { user, link, client, home: user.stream };
}

// The emoji fall across the cuts of a frame.
const text = '"a😀'.repeat(130_000);
const add = (id) => ({ label: 'Added', writes: [{ op: 'add', path: `/items/${id}`, value: { text } }] });

async function withItems(user, home) {
  const { client } = network.device(user);
  for (const id of ['a', 'b']) await client.rest.command(home, { type: 'items.write', args: add(id) });
  await client.close();
}

test('a command that takes minutes to send and to answer keeps its socket', async () => {
  const { link, client, home } = await start();
  const stream = client.open(home, tasks);
  await stream.synced();
  link.slow = true;
  const pending = stream.run('items.write', add('a'));
  const seconds = await link.passUntil(() => !stream.status.pending);
  expect(link).toMatchObject({ sockets: 1, closed: 0 });
  expect(seconds).toBeGreaterThan(180);
  expect((await pending).events[0].writes[0].value.text === text).toBe(true);
});

test('so does a snapshot', async () => {
  const { user, link, client, home } = await start();
  await withItems(user, home);
  link.slow = true;
  const stream = client.open(home, tasks);
  const seconds = await link.passUntil(() => stream.state);
  expect(link).toMatchObject({ sockets: 1, closed: 0 });
  expect(seconds).toBeGreaterThan(180);
  expect(stream.state.items.b.text === text).toBe(true);
});

test('the server keeps a client that only reads, and sends it whole frames', async () => {
  const { user, link, client, home } = await start();
  await withItems(user, home);
  const own = await slowLink();
  await client.close();
  const device = await TestDevice.open(own.url, home);
  device.send('hello', { token: user.token });
  await device.next('welcome');
  own.slow = true;
  device.send('subscribe', { stream: home });
  await own.passUntil(() => device.state);
  expect([own.closed, link.sockets]).toEqual([0, 1]);
  expect(device.frames.map(({ event }) => event)).toEqual(['welcome', 'snapshot']);
});

test('a link that stops in the middle of an upload is still given up', async () => {
  const { link, client, home } = await start();
  const stream = client.open(home, tasks);
  await stream.synced();
  link.slow = true;
  void stream.run('items.write', add('a'));
  let seconds = 0;
  await link.passUntil(() => seconds++ === 10);
  expect(await link.passUntil(() => client.status.connection !== 'online', 0)).toBeLessThanOrEqual(31);
});
