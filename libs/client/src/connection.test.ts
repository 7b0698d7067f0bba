import { Connection } from './connection.js';

const { jest } = import.meta;
const pass = (ms = 0) => jest.advanceTimersByTimeAsync(ms);

/** A connection to sockets that say only what the test makes them. */
async function connect(getToken = () => 'token') {
  const sockets = [];
  const socket = (url) => {
    const on = {};
    const made = {
      url,
      on,
      sent: [],
      at: Date.now(),
      addEventListener: (type, listener) => (on[type] = listener),
      send: (text) => made.sent.push(JSON.parse(text)),
      close: () => (made.closed = true),
      say: (event, data = {}) => on.message({ data: JSON.stringify({ event, data }) }),
      welcome(more) {
        on.open();
        made.say('welcome', { user: 'ann', home: 'space:ann', ...more });
      },
    };
    sockets.push(made);
    return made;
  };
  const connection = new Connection({ url: 'https://example.test/undo/', getToken, socket });
  await pass();
  return { connection, sockets };
}

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

test('backs off with jitter up to a limit, and wakes at once', async () => {
  const { connection, sockets } = await connect();
  expect(sockets[0].url).toBe('wss://example.test/undo/v1/sync');
  for (let i = 0; i < 10; i++) {
    sockets.at(-1).on.close();
    await jest.advanceTimersToNextTimerAsync();
  }
  const pauses = sockets.slice(1).map(({ at }, i) => at - sockets[i].at);
  expect(pauses[0]).toBeLessThanOrEqual(250);
  expect(pauses.slice(6).every((pause) => pause >= 7500 && pause <= 15_000)).toBe(true);
  expect(new Set(pauses.slice(6)).size).toBeGreaterThan(1);
  sockets.at(-1).on.close();
  connection.wake();
  await pass();
  expect(sockets).toHaveLength(12);
});

test('pings a quiet socket, and leaves a dead one', async () => {
  const { connection, sockets } = await connect();
  sockets[0].welcome();
  await pass(20_000);
  expect(sockets[0].sent.at(-1).event).toBe('ping');
  sockets[0].say('pong');
  await pass(29_000);
  expect(connection.state).toBe('online');
  await pass(2000);
  expect([connection.state, sockets[0].closed, sockets.length]).toEqual(['offline', true, 2]);
});

test('on waking, it soon leaves a socket that died while it slept', async () => {
  const { connection, sockets } = await connect();
  sockets[0].welcome();
  connection.wake();
  sockets[0].say('pong');
  await pass(6000);
  expect(connection.state).toBe('online');
  connection.wake();
  await pass(6000);
  expect(sockets[0].closed).toBe(true);
});

test('renews in-band before the token ends, once there is a new one', async () => {
  let token = 'first';
  const { sockets } = await connect(() => token);
  sockets[0].welcome({ expiresAt: new Date(Date.now() + 16_000).toISOString() });
  await pass(9000);
  token = 'second';
  await pass(6000);
  expect(sockets[0].sent.map(({ data }) => data.token)).toEqual(['first', 'second']);
  expect(sockets).toHaveLength(1);
});

test('asks once for a fresh token, then stops', async () => {
  const asked = [];
  const { connection, sockets } = await connect(({ refused }) => `token-${asked.push(refused)}`);
  for (const i of [0, 1]) {
    sockets[i].on.open();
    sockets[i].say('error', { code: 'unauthorized', detail: 'Revoked' });
    await pass(1000);
  }
  await pass(100_000);
  expect([connection.state, connection.error.detail, asked]).toEqual([
    'unauthorized',
    'Revoked',
    [false, true],
  ]);
});

test('a failing getToken, a transient error and a stray message are each only a reason to try again', async () => {
  let calls = 0;
  const { connection, sockets } = await connect(() =>
    calls++ ? 'token' : Promise.reject(new Error('No signal')),
  );
  expect(connection.state).toBe('offline');
  await pass(1000);
  sockets[0].welcome();
  sockets[0].say('error', { id: 'c1', code: 'rate_limited', detail: 'Slow down' });
  await pass(1000);
  sockets[1].on.message({ data: '<html>' });
  await pass(2000);
  sockets[2].welcome();
  expect(connection.state).toBe('online');
});
