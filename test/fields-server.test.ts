/** Declared fields and groups through the server and the client. */
import { startNetwork } from './support/network.js';
import { trackerKind } from './support/tracker-kind.js';

const kind = trackerKind();
const drag = { group: 'drag' };
let network;
beforeAll(async () => {
  network = await startNetwork({ kinds: [kind] });
});

async function start() {
  const ada = await (await network.user()).create('tracker');
  const bob = (await network.user()).on(ada.stream);
  await ada.run('member.set', { user: bob.name, role: 'owner' });
  const changes = [
    { put: 'teams', id: 't', record: {} },
    { put: 'issues', id: 'a', record: { votes: 0, watchers: [], team: 't' } },
  ];
  await bob.run('write', { changes });
  return { ada, bob };
}

async function offline(user) {
  const device = network.device(user);
  const stream = device.client.open(user.stream, kind);
  await stream.synced();
  device.set('offline');
  return { device, stream };
}

const admin = (user, verb, body = {}) =>
  network.admin.request('POST', `/v1/admin/streams/${user.stream}/${verb}`, { json: body });

test('a client goes on with a gesture from a snapshot, and predicts its undo offline', async () => {
  const { ada, bob } = await start();
  await ada.run('vote', { id: 'a' }, drag);
  await bob.run('vote', { id: 'a', by: 10 });
  await ada.run('vote', { id: 'a' }, drag);
  const { device, stream } = await offline(ada);
  void stream.run('vote', { id: 'a' }, drag);
  expect([stream.state.issues.a.votes, stream.history.undo]).toEqual([13, 1]);
  const undone = stream.undo();
  expect(stream.state.issues.a.votes).toBe(10);
  device.set('online');
  expect((await undone).outcome).toBe('applied');
  expect((await ada.state()).issues.a).toMatchObject({ votes: 10, updatedBy: ada.name });
});

test('a client knows from a snapshot what has been taken back', async () => {
  const { ada, bob } = await start();
  const { seq } = await ada.run('vote', { id: 'a' });
  await bob.run('history.revert', { seq });
  const { stream } = await offline(ada);
  expect([stream.undo().predicted[0].outcome, stream.state.issues.a.votes]).toEqual(['failed', 0]);
});

test.each([
  ['after it loaded the stream', true],
  ['on a stream that it never loaded', false],
])('offline %s, a device builds on a counter or a set, and never overwrites one', async (_, loaded) => {
  const { ada, bob } = await start();
  await bob.run('set', { id: 'a', fields: { watchers: ['ada'] } });
  const device = loaded ? (await offline(ada)).device : network.device(ada, { mode: 'offline' });
  const stream = device.client.open(ada.stream, kind);
  const sent = [
    stream.run('set', { id: 'a', fields: { votes: 0 } }),
    stream.run('set', { id: 'a', fields: { watchers: ['ada'] } }),
    stream.run('watch', { id: 'a', item: 'ada' }),
    stream.run('vote', { id: 'a' }),
  ];
  await bob.run('set', { id: 'a', fields: { votes: 5, watchers: ['bob'] } });
  device.set('online');
  const answers = await Promise.allSettled(sent);
  expect(answers.map(({ reason }) => reason?.overwrites[0].path)).toEqual([
    '/issues/a/votes',
    '/issues/a/watchers',
    undefined,
    undefined,
  ]);
  expect((await ada.state()).issues.a).toMatchObject({ votes: 6, watchers: ['bob', 'ada'] });
});

test('offline, adding an item that someone removed meanwhile is no overwrite, nor is a new order', async () => {
  const { ada, bob } = await start();
  await bob.run('set', { id: 'a', fields: { watchers: [1] } });
  await bob.run('write', { changes: [{ put: 'issues', id: 'b', record: { watchers: [1, 2] } }] });
  const { device, stream } = await offline(ada);
  const sent = [
    stream.run('watch', { id: 'a', item: 1 }),
    stream.run('set', { id: 'b', fields: { watchers: [3] } }),
  ];
  await bob.run('set', { id: 'a', fields: { watchers: [] } });
  await bob.run('set', { id: 'b', fields: { watchers: [2, 1], title: 'B' } });
  device.set('online');
  await Promise.all(sent);
  expect((await ada.state()).issues).toMatchObject({ a: { watchers: [1] }, b: { watchers: [3] } });
});

test('offline, only a key of a map that both wrote is an overwrite', async () => {
  const { ada, bob } = await start();
  const { device, stream } = await offline(ada);
  const sent = [
    stream.run('vote', { id: 'a' }),
    stream.run('toggle', { id: 'a', field: 'watchers', item: 'ada' }),
    stream.run('style', { id: 'a', key: 'size', value: 1 }),
    stream.run('style', { id: 'a', key: 'color', value: 'red' }),
  ];
  await bob.run('set', { id: 'a', fields: { votes: 5, watchers: ['bob'], style: { color: 'blue' } } });
  device.set('online');
  const answers = await Promise.allSettled(sent);
  expect(answers.map(({ reason }) => reason?.overwrites[0].path)).toEqual([
    undefined,
    undefined,
    undefined,
    '/issues/a/style/color',
  ]);
  expect((await ada.state()).issues.a).toMatchObject({
    votes: 6,
    watchers: ['bob', 'ada'],
    style: { color: 'blue', size: 1 },
  });
});

test('a group must be an id', async () => {
  const { ada } = await start();
  expect(await ada.attempt('vote', { id: 'a' }, { group: '' })).toMatchObject({
    code: 'invalid',
    detail: expect.stringContaining('group'),
  });
});

test('an erasure leaves no reference dangling and no set with an item twice, and keeps the declarations', async () => {
  const { ada, bob } = await start();
  await ada.run('set', { id: 'a', fields: { watchers: ['Eve', 'Mallory'] } });
  expect((await admin(ada, 'erase', { paths: ['/teams/t'] })).body.detail).toContain(
    'Its team points at /teams/t',
  );
  expect((await admin(ada, 'erase', { texts: ['Eve', 'Mallory'] })).status).toBe(200);
  expect((await ada.state()).issues.a.watchers).toEqual(['[erased]']);
  expect((await ada.events()).at(-1).declarations).toEqual(kind.declarations);
  await ada.run('vote', { id: 'a' });
  await bob.run('vote', { id: 'a' });
  expect((await ada.run('history.undo')).events[0].outcome).toBe('applied');
});

test('a group and what is taken back outlast a snapshot and a restart', async () => {
  const { ada, bob } = await start();
  const { seq } = await bob.run('vote', { id: 'a', by: 1000 });
  await bob.run('history.undo');
  const stream = network.device(ada).client.open(ada.stream, kind);
  await stream.ready();
  await Promise.all(Array.from({ length: 600 }, () => stream.run('vote', { id: 'a' }, drag)));
  // It stores a snapshot, and has the server drop the stream from memory.
  await admin(ada, 'rebuild');
  const snapshots = await network.services.log.db
    .selectFrom('turnback.snapshots')
    .where('stream', '=', ada.stream)
    .select('seq')
    .execute();
  expect(snapshots).not.toEqual([]);
  expect((await admin(ada, 'check')).body.problems).toEqual([]);

  expect(await bob.attempt('history.revert', { seq })).toMatchObject({ code: 'conflict' });
  expect((await ada.run('vote', { id: 'a' }, drag)).history.undo).toBe(1);
  await ada.run('history.undo');
  expect((await ada.state()).issues.a.votes).toBe(0);
});
