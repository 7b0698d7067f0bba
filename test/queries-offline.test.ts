/** Commands that waited on a device with queries, and change records that it had not loaded. */
import { setImmediate as tick } from 'node:timers/promises';
import WebSocket from 'ws';
import { createClient, memoryStorage } from '#client';
import { Reader } from '#log/reader';
import { atEnd, tempFolder, waitFor } from './support/index.js';
import { startNetwork } from './support/network.js';
import { pagesKind } from './support/pages-kind.js';
import { indexedTracker, privateIssues } from './support/queries.js';

const retitle = {
  run: () => ({ label: 'Retitled', changes: [{ update: 'issues', id: 'a', fields: { title: 'New' } }] }),
};
const titleByTime = {
  run: (_, __, { now }) => ({ label: 'Dated', changes: [update({ title: `Made ${now}` }, 'b')] }),
};
const open = indexedTracker({ actions: { retitle, titleByTime } });
const ruled = indexedTracker({ name: 'ruled', access: privateIssues });
const pages = pagesKind();

let network;
beforeAll(async () => {
  network = await startNetwork({ kinds: [open, ruled, pages], home: tempFolder() });
});

const put = (id, record, collection = 'issues') => ['write', { changes: [{ put: collection, id, record }] }];
const set = (fields, id = 'a') => ['set', { id, fields }];
const remove = (id = 'a') => ['write', { changes: [{ remove: 'issues', id }] }];
const update = (fields, id = 'a') => ({ update: 'issues', id, fields });
const permanent = (change) => ['write', { changes: [{ ...change, permanent: true }] }];
const ISSUE = { title: 'First', rank: 'm', votes: 1, watchers: ['x'], style: { color: 'red' } };

async function team(kind = open) {
  const owner = await (await network.user()).create(kind.name);
  const user = (await network.user()).on(owner.stream);
  await owner.run('member.set', { user: user.name, role: 'editor' });
  await owner.run(...put('a', ISSUE));
  return { owner, user };
}

/** A client on a real socket, which a test can take offline. */
async function connect(user, kind, options = { sync: 'queries' }, ids?) {
  let [socket, isOffline] = [undefined, false];
  const client = createClient({
    url: network.url,
    getToken: () => (isOffline ? Promise.reject(new Error('Offline')) : user.token),
    socket: (url) => (socket = new WebSocket(url)),
    storage: memoryStorage(),
  });
  atEnd(() => client.close());
  const stream = client.open(user.stream, kind, options);
  if (ids) stream.query({ collection: 'issues', ids });
  await stream.synced();
  /** Gives commands offline while `meanwhile` runs, and resolves to `ran` or the paths in the way of each. */
  return async (commands, meanwhile) => {
    isOffline = true;
    socket.terminate();
    await waitFor('the drop', () => client.status.connection === 'offline');
    const answers = commands.map((command) => stream.run(...command));
    await meanwhile();
    isOffline = false;
    client.wake();
    const refused = ({ code, overwrites }) => overwrites?.map(({ path }) => path).join() ?? code;
    return Promise.all(answers.map((answer) => answer.then(() => 'ran', refused)));
  };
}

const [MINE, THEIRS] = [set({ title: 'Mine' }), set({ title: 'Theirs' })];
const TITLE = '/issues/a/title';
const style = (key, value) => ['style', { id: 'a', key, value }];
const LONG = 'long '.repeat(500);

describe.each([open, ruled])('a device with queries is answered as a full one is, in $name', (kind) => {
  test.each([
    ['the same field', [MINE], [THEIRS], [TITLE]],
    ['a field that was changed twice', [MINE], [set({ title: LONG }), THEIRS], [TITLE]],
    ['a permanent change', [MINE], [permanent(update({ title: 'Theirs' }))], [TITLE]],
    ['a permanent change of another field', [MINE], [permanent(update({ rank: 'z' }))], ['ran']],
    ['a permanent change of a counter', [['vote', { id: 'a' }]], [permanent(update({ votes: 7 }))], ['ran']],
    [
      'another key than a permanent one',
      [style('size', 2)],
      [permanent(update({ style: { x: 1 } }))],
      ['ran'],
    ],
    ['removing a permanently edited record', [remove()], [permanent(update({ title: 'Theirs' }))], [TITLE]],
    [
      'putting a permanently removed record',
      [put('a', ISSUE)],
      [permanent({ remove: 'issues', id: 'a' })],
      ['/issues/a'],
    ],
    [
      'putting a new permanent record',
      [put('b', { title: 'Mine' })],
      [permanent({ put: 'issues', id: 'b', record: { title: 'Theirs' } })],
      ['/issues/b/title'],
    ],
    ['another field', [MINE], [set({ rank: 'z' })], ['ran']],
    ['another record', [MINE], [put('b', ISSUE)], ['ran']],
    ['the same value', [THEIRS], [THEIRS], ['ran']],
    ['a change that was undone', [MINE], [THEIRS, ['history.undo']], ['ran']],
    ['a removal that was undone', [MINE], [remove(), ['history.undo']], ['ran']],
    ['a counter', [['vote', { id: 'a' }]], [['vote', { id: 'a' }]], ['ran']],
    ['a set', [['watch', { id: 'a', item: 'y' }]], [['watch', { id: 'a', item: 'z' }]], ['ran']],
    ['another key', [style('size', 2)], [style('color', 'blue')], ['ran']],
    ['the same key', [style('color', 'green')], [style('color', 'blue')], ['/issues/a/style/color']],
    ['removing an edited record', [remove()], [THEIRS], [TITLE]],
    ['removing a record with a new comment', [remove()], [put('c', { issue: 'a' }, 'comments')], ['ran']],
    ['putting a removed record', [put('a', ISSUE)], [remove()], ['/issues/a']],
    [
      'putting a new record',
      [put('b', { title: 'Mine' })],
      [put('b', { title: 'Theirs' })],
      ['/issues/b/title'],
    ],
    ['its own changes', [MINE, set({ title: 'Again' }), remove()], [put('b', ISSUE)], ['ran', 'ran', 'ran']],
    ['a refused change, twice', [MINE, set({ title: 'Again' })], [THEIRS], [TITLE, TITLE]],
    ['overwrite', [[...MINE, { overwrite: true }]], [THEIRS], ['ran']],
  ])('%s', async (_, mine, theirs, expected) => {
    for (const options of [{}, { sync: 'queries' }]) {
      const { owner, user } = await team(kind);
      const offline = await connect(user, kind, options);
      const answers = await offline(mine, async () => {
        for (const command of theirs) await owner.run(...command);
      });
      expect([options, answers]).toEqual([options, expected]);
    }
  });
});

describe.each([{}, { sync: 'queries' }])('after a long outbox of its own changes, with %j', (options) => {
  const ids = Array.from({ length: 600 }, (_, at) => `n${at}`);
  const filler = ids.map((id) => put(id, { title: 'x'.repeat(1000), rank: id }));
  const made = ['titleByTime'];

  test.each([
    ['removes a record that got the server’s time', remove('b'), [], 'ran'],
    ['replaces that time', set({ title: 'Mine' }, 'b'), [set({ rank: 'z' }, 'b')], 'ran'],
    ['keeps a field that someone else set', remove('b'), [set({ rank: 'z' }, 'b')], '/issues/b/rank'],
  ])('a device %s', async (_, last, others, expected) => {
    const { owner, user } = await team();
    await owner.run(...put('b', ISSUE));
    const offline = await connect(user, open, options, ['b']);
    const answers = await offline([made, ...filler, last], async () => {
      for (const command of others) await owner.run(...command);
    });
    expect(answers).toEqual([...Array(601).fill('ran'), expected]);
  });
});

test('a record that is too large for a command to describe is checked like any other', async () => {
  const { owner, user } = await team();
  const cells = Object.fromEntries(Array.from({ length: 20_000 }, (_, at) => [`cell${at}`, 'empty']));
  await owner.run(...set({ style: cells }));
  const offline = await connect(user, open, {});
  const answers = await offline([style('cell1', 'mine'), style('cell2', 'mine'), MINE], () =>
    owner.run(...style('cell2', 'theirs')),
  );
  expect(answers).toEqual(['ran', '/issues/a/style/cell2', 'ran']);
});

test('another device of the same user is someone else', async () => {
  const { user } = await team();
  const offline = await connect(user, open);
  expect(await offline([MINE], () => user.run(...THEIRS))).toEqual([TITLE]);
  expect((await user.state()).issues.a.title).toBe('Theirs');
});

test('a change from before the device was last told of the stream is no conflict', async () => {
  const { owner, user } = await team();
  await owner.run(...THEIRS);
  const offline = await connect(user, open);
  expect(await offline([MINE], () => owner.run(...set({ rank: 'z' })))).toEqual(['ran']);
});

test('of two devices that come back together, one is refused', async () => {
  const { owner, user } = await team();
  const devices = [await connect(owner, open), await connect(user, open)];
  const waiting = [];
  const meanwhile = () => new Promise((go) => waiting.push(go) === 2 && waiting.forEach((each) => each()));
  const answers = await Promise.all(
    devices.map((offline, n) => offline([put(`new${n}`, ISSUE), set({ title: `From ${n}` })], meanwhile)),
  );
  expect(answers.flat().filter((answer) => answer !== 'ran')).toEqual([TITLE]);
});

test.each(['an answer', 'no answer'])('its own change is no conflict after %s and a reload', async (got) => {
  const { user } = await team();
  const device = network.device(user);
  const stream = device.client.open(user.stream, open, { sync: 'queries' });
  await stream.synced();
  device.set('manual');
  for (const title of ['One', 'Two', 'Three']) void stream.run(...set({ title }));
  device.link.deliverUp(2);
  await device.link.handled();
  if (got === 'an answer') {
    device.link.deliverDown();
    await device.until('two answers', ({ pending }) => pending === 1);
  }
  device.set('offline');
  await device.reload();
  device.set('online');
  await device.client.open(user.stream, open, { sync: 'queries' }).synced();
  expect([device.refusals, (await user.state()).issues.a.title]).toEqual([[], 'Three']);
});

test('its own changes are no conflict after a reconnect in the middle of a long outbox', async () => {
  const { user } = await team();
  const device = network.device(user);
  const stream = device.client.open(user.stream, open, { sync: 'queries' });
  await stream.synced();
  device.set('manual');
  void stream.run(...MINE);
  for (let n = 0; n < 1100; n++) void stream.run(...put('b', { title: `${n}` }));
  void stream.run(...set({ title: 'Last' }));
  device.link.deliverUp(1101);
  await device.link.handled();
  device.link.deliverDown();
  await device.until('all answers but one', ({ pending }) => pending === 1);
  device.set('offline');
  device.set('online');
  await stream.synced();
  expect([device.refusals, (await user.state()).issues.a.title]).toEqual([[], 'Last']);
});

test.each([
  ['is sent again', [MINE]],
  ['is followed by one that committed', [MINE, put('b', ISSUE)]],
])('a conflict whose answer was lost names both values, if it %s', async (_, commands) => {
  const { owner, user } = await team();
  const device = network.device(user);
  const stream = device.client.open(user.stream, open, { sync: 'queries' });
  await stream.synced();
  device.set('offline');
  for (const command of commands) void stream.run(...command);
  await owner.run(...THEIRS);
  device.set('manual');
  const isSent = () => device.link.sent.some(({ event }) => event === 'command');
  await waitFor('the commands', async () => {
    device.link.deliverUp();
    await device.link.handled();
    device.link.deliverDown();
    await tick();
    return isSent();
  });
  device.link.deliverUp();
  await device.link.handled();
  device.set('offline');
  expect(device.refusals).toEqual([]);
  device.set('online');
  await stream.synced();
  expect(device.refusals.map(({ error }) => error.overwrites)).toEqual([
    [{ path: TITLE, theirs: '"Theirs"', yours: '"Mine"' }],
  ]);
  expect((await user.state()).issues.a.title).toBe('Theirs');
});

test('old values that were hidden from the user are not compared', async () => {
  const { owner, user } = await team(ruled);
  await owner.run(...set({ private: true, assignee: owner.name }));
  const offline = await connect(user, ruled);
  expect(await offline([MINE], () => owner.run(...set({ private: false })))).toEqual([TITLE]);
});

test('after an erasure, a command may add a record but not replace a value', async () => {
  const { owner, user } = await team();
  const other = (await network.user()).on(owner.stream);
  await owner.run('member.set', { user: other.name, role: 'editor' });
  const offline = await connect(user, open);
  const answers = await offline([MINE, put('b', ISSUE)], async () => {
    await other.run(...THEIRS);
    await network.admin.post(`/v1/admin/users/${other.name}/erase`, {});
  });
  expect(answers).toEqual([TITLE, 'ran']);
});

test('what the log can’t tell of one record is no conflict on another, nor on the device’s own changes', async () => {
  const { owner, user } = await team();
  await owner.run(...put('loaded', ISSUE));
  const other = (await network.user()).on(owner.stream);
  await owner.run('member.set', { user: other.name, role: 'editor' });
  const offline = await connect(user, open, undefined, ['loaded']);
  const both = ['write', { changes: [update({ title: 'Mine' }, 'loaded'), update({ note: 'One' })] }];
  const mine = [both, set({ note: 'Two' }), ['vote', { id: 'a' }], style('size', 2), remove()];
  const answers = await offline(mine, async () => {
    await other.run(...THEIRS);
    await network.admin.post(`/v1/admin/users/${other.name}/erase`, {});
  });
  expect(answers).toEqual(['ran', 'ran', 'ran', 'ran', expect.stringContaining(TITLE)]);
});

test('a record that was hidden and then removed is answered as one that never was', async () => {
  const { owner, user } = await team(ruled);
  const { seq: seenAt } = await owner.run(...put('secret', { private: true, assignee: owner.name }));
  await owner.run(...remove('secret'));
  for (const id of ['secret', 'never']) {
    const changes = [{ put: 'issues', id, record: ISSUE }, update({ title: 'Mine' })];
    expect(
      (await user.attempt('write', { changes }, { seen: {}, seenAt, dryRun: true })).code,
    ).toBeUndefined();
  }
});

test('a device that was away too long doesn’t cost another its check, and no event is read twice', async () => {
  const { owner, user } = await team();
  const seqs = [];
  for (let n = 0; n < 52; n++)
    seqs.push((await owner.run(...put('large', { title: `${n}`.padEnd(900_000, 'x') }))).seq);
  await owner.run(...set({ rank: 'z' }));
  const page = import.meta.jest.spyOn(Reader.prototype, 'page');
  atEnd(() => page.mockRestore());
  const codeAt = async (seenAt) => (await user.attempt(...MINE, { seen: {}, seenAt, dryRun: true })).code;
  expect([await codeAt(seqs[50]), await codeAt(seqs[0])]).toEqual([undefined, 'conflict']);
  expect(page).toHaveBeenCalled();
  page.mockClear();
  for (const n of [49, 30, 12]) expect(await codeAt(seqs[n])).toBeUndefined();
  for (const n of [2, 1]) expect(await codeAt(seqs[n])).toBe('conflict');
  expect(page).not.toHaveBeenCalled();
});

test('typing in a text is not replaced, but may be added to', async () => {
  const owner = await (await network.user()).create('pages');
  const { seq } = await owner.run(...put('p', { body: 'One two' }, 'pages'));
  const offline = await connect(owner, pages);
  const answers = await offline(
    [put('p', { body: 'Mine' }, 'pages'), ['append', { text: '!' }]],
    async () => {
      await owner.run('text.edit', { path: '/pages/p/body', base: seq, edits: [[7, 0, ' three']] });
      await owner.run('text.edit', { path: '/pages/p/body', base: seq + 1, edits: [[0, 8, '']] });
    },
  );
  expect([answers, (await owner.state()).pages.p.body]).toEqual([['/pages/p/body', 'ran'], 'three!']);
});

test('a stream that was opened without its kind is checked on records that the args don’t name', async () => {
  const owner = await (await network.user()).create('tracker');
  await owner.run(...put('a', ISSUE));
  const offline = await connect(owner, undefined, {});
  expect(await offline([['retitle']], () => owner.run(...THEIRS))).toEqual([TITLE]);
});

test('over REST, seenAt and follows are checked and used', async () => {
  const { owner, user } = await team();
  const { seq } = await user.run(...THEIRS);
  const codeOf = async (more) => (await user.attempt(...MINE, { seen: {}, dryRun: true, ...more })).code;
  for (const bad of [
    { seenAt: -1 },
    { seenAt: '1' },
    { seenAt: 1.5 },
    { seenAt: 1e300 },
    ...[[1], [['1', 2]], [[1]], [[2, 1]], [[1, 2, 3]]].map((follows) => ({ follows })),
    { follows: 1 },
  ])
    expect(await codeOf(bad)).toBe('invalid');
  for (const seenAt of [seq - 1, seq + 1]) expect(await codeOf({ seenAt })).toBe('conflict');
  for (const fine of [{}, { seenAt: seq }, { seenAt: seq - 1, follows: [[seq, seq]] }])
    expect(await codeOf(fine)).toBeUndefined();
  await owner.run(...set({ title: 'The owner’s' }));
  expect(await codeOf({ seenAt: seq, follows: [[1, seq + 1]] })).toBe('conflict');
});
