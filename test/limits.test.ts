import { hash } from 'node:crypto';
import fc from 'fast-check';
import { TestDevice, startServer, waitFor } from './support/index.js';

const MiB = 1024 * 1024;
const RUNS = { seed: 5, numRuns: 150 };

describe('a server with a small heap', () => {
  let server, user;
  beforeAll(async () => {
    server = await startServer({ env: { NODE_OPTIONS: '--max-old-space-size=160' } });
    user = await server.user();
  });

  /** A sound message with some of its bytes overwritten, cut out or repeated; or any JSON; or any bytes. */
  const damaged = (sound) => {
    const edit = fc.tuple(
      fc.nat(sound.length),
      fc.nat(12),
      fc.constantFrom('', '"', '\\', '{', ']', ',', '\0', '\\ud800', '1e999', 'null', '"__proto__":'),
      fc.nat(3),
    );
    const edited = fc
      .array(edit, { minLength: 1, maxLength: 3 })
      .map((edits) =>
        edits.reduce(
          (text, [at, cut, put, times]) => text.slice(0, at) + put.repeat(times) + text.slice(at + cut),
          sound,
        ),
      );
    return fc
      .oneof(edited, edited, fc.json(), fc.string({ unit: 'binary' }))
      .map((text) => Buffer.from(text));
  };
  const write = {
    id: 'c',
    type: 'items.write',
    args: { label: 'x', writes: [{ op: 'add', path: '/items/a', value: {} }] },
  };
  const anyArgs = fc.record({
    id: fc.uuid(),
    type: fc.constantFrom(
      'items.write',
      'history.undo',
      'history.revert',
      'member.set',
      'session.create',
      'session.archive',
    ),
    args: fc.dictionary(
      fc.constantFrom(
        'writes',
        'label',
        'steps',
        'entry',
        'seq',
        'user',
        'role',
        'id',
        'ids',
        'title',
        'blobs',
      ),
      fc.jsonValue(),
    ),
  });

  test('answers every malformed frame once, and never with a fault of its own', async () => {
    const device = await user.device();
    const { stream } = user;
    const frames = fc.oneof(
      damaged(JSON.stringify({ event: 'command', data: { stream, ...write } })),
      damaged(
        JSON.stringify({
          event: 'subscribe',
          data: { stream, after: { seq: 1, hash: 'x' }, pending: ['c'] },
        }),
      ),
      anyArgs.map((command) => JSON.stringify({ event: 'command', data: { stream, ...command } })),
    );
    const sent = fc.sample(frames, { ...RUNS, numRuns: 1500 });
    device.frames.length = 0;
    for (const frame of sent) device.socket.send(frame, { binary: false });
    await device.run('session.create', { id: 'last', title: 'Still here' });
    expect(device.frames).toHaveLength(sent.length + 1);
    expect(device.frames.filter(({ data }) => data.status >= 500)).toEqual([]);
  });

  test.each([
    ['commands', fc.oneof(damaged(JSON.stringify(write)), fc.uint8Array()), 'application/json'],
    ['blobs/missing', damaged(JSON.stringify({ hashes: [hash('sha256', '')] })), 'application/json'],
    [
      'blobs/put',
      fc.oneof(damaged(`${hash('sha256', 'hi')}\0\0\0\x02\0\0\0\0hi`), fc.uint8Array({ minLength: 72 })),
      'x/y',
    ],
  ])('refuses a malformed body of %s as the caller’s fault', (route, bodies, type) =>
    fc.assert(
      fc.asyncProperty(bodies, async (body) => {
        const { status } = await user.request('POST', user.route(route), {
          body,
          headers: { 'content-type': type },
        });
        expect(status).toBeLessThan(500);
      }),
      { ...RUNS, numRuns: 80 },
    ),
  );

  test('survives frames that would take far more memory parsed than sent', async () => {
    const device = await user.device();
    const frame = (id, args) =>
      `{"event":"command","data":{"args":${args},"stream":"${user.stream}","id":"${id}"}}`;
    device.socket.send(frame('wide', `[${'{},'.repeat(5 * MiB)}"]\\""]`));
    device.socket.send(frame('deep', '['.repeat(7 * MiB) + ']'.repeat(7 * MiB)));
    for (const id of ['wide', 'deep'])
      expect(await device.next('error')).toMatchObject({ id, code: 'too_large' });
    await device.run('session.create', { id: 'after', title: 'Still here' });
  });

  test.each([
    ['too large', Buffer.alloc(16 * MiB + 1, ' '), 'too_large', 1009],
    ['not UTF-8', Buffer.from([0x22, 0xff, 0x22]), 'invalid', 1007],
  ])('says why it closes a socket whose frame is %s', async (_, frame, code, closeCode) => {
    const device = await user.device();
    device.socket.send(frame, { binary: false });
    expect([(await device.next('error')).code, await device.closed()]).toEqual([code, closeCode]);
  });

  test('closes a stranger who sends much before any hello', async () => {
    const stranger = await TestDevice.open(server.url);
    stranger.socket.send(Buffer.alloc(MiB), { fin: false });
    expect(await stranger.closed()).toBe(1006);
  });

  test('shows metrics to a monitor, who can do nothing else, and not to users', async () => {
    await user.run('session.rename', { id: 'last', title: 'Renamed' });
    await user.run('history.undo');
    const { token } = await server.admin.post('/v1/admin/tokens', { user: 'prometheus', scope: 'monitor' });
    const as = (bearer, path, more?) =>
      user.request('GET', path, { headers: { authorization: `Bearer ${bearer}`, ...more } });
    const text = `${(await as(token, '/metrics', { host: 'node1:4747' })).body}`;
    for (const name of [
      'commit_seconds_count',
      'commit_events_sum',
      'connections',
      'undos_total{outcome="applied"}',
    ]) {
      expect(text).toMatch(new RegExp(`^turnback_${name} [1-9]`, 'm'));
    }
    const refused = [
      await as('', '/metrics'),
      await as(user.token, '/metrics'),
      await as(token, user.route('state')),
    ];
    expect(refused.map(({ status }) => status)).toEqual([401, 403, 403]);
  });
});

test('past its rate, a credential’s requests are refused and its socket is slowed, and nobody else’s', async () => {
  const server = await startServer({ env: { TURNBACK_RATE_LIMIT: '1' } });
  const [noisy, quiet] = [await server.user(), await server.user()];
  const refusal = await waitFor('a refusal', async () => {
    const answers = await Promise.all(Array.from({ length: 30 }, () => noisy.request('GET', '/v1/me')));
    return answers.find(({ status }) => status !== 200);
  });
  expect(refusal).toMatchObject({
    status: 429,
    headers: { 'retry-after': '1' },
    body: { code: 'rate_limited' },
  });
  await quiet.get('/v1/me');
  const device = await noisy.device();
  const results = await Promise.all(
    Array.from({ length: 10 }, (_, n) => device.run('session.create', { id: `s${n}`, title: 'x' })),
  );
  expect(results.map(({ seq }) => seq)).toEqual(results.map((_, n) => n + 2));
});

test('past the quota of the log, a user makes no more events, through a restart, until it is raised', async () => {
  const server = await startServer({ env: { TURNBACK_LOG_QUOTA: '20KB' } });
  const [greedy, modest] = [await server.user(), await server.user()];
  await greedy.run('member.set', { user: modest.name, role: 'editor' });
  const writes = [{ op: 'add', path: '/items/a', value: { text: 'x'.repeat(20_000) } }];
  const big = ['items.write', { label: 'Big', writes }, { id: 'big' }];
  const { events } = await greedy.run(...big);
  const undo = () => greedy.attempt('history.undo', {}, { dryRun: true });
  await waitFor('the quota to be full', async () => (await undo()).code);

  const refusal = { code: 'too_large', detail: expect.stringContaining('TURNBACK_LOG_QUOTA') };
  expect(await greedy.attempt('history.undo')).toMatchObject(refusal);
  expect((await greedy.run(...big)).events).toEqual(events);
  await modest.on(greedy.stream).run('session.create', { id: 'a', title: 'Mine' });
  await greedy.run('member.set', { user: modest.name, role: null });

  await server.stop();
  await server.start();
  expect(await greedy.attempt('history.undo')).toMatchObject(refusal);
  await server.stop();
  server.env = { TURNBACK_LOG_QUOTA: '1MB' };
  await server.start();
  expect((await greedy.run('history.undo')).events).toMatchObject([{ outcome: 'applied' }]);
});
