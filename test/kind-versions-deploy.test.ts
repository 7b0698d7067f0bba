/** A new version of a kind is deployed: nodes, clients and projections, on PostgreSQL. */
import { randomUUID } from 'node:crypto';
import { memoryStorage } from '#client';
import { openDatabase } from '#log/database/open';
import { describePostgres, postgresUrl, tempFolder, waitFor } from './support/index.js';
import { startNetwork } from './support/network.js';
import { toVersion2, trackerKind } from './support/versioned-kind.js';

const [v1, v2] = [1, 2].map((version) => trackerKind(version, { mirror: true }));
const broken = trackerKind(2, {
  migrations: { 2: { records: { issues: (issue) => (issue.estimate.x.y, toVersion2(issue)) } } },
});

describePostgres('deploying version 2', () => {
  let url, old, next, database;
  async function node(kind, options?) {
    database = await openDatabase({ url });
    return startNetwork({ database, kinds: [kind], ...options });
  }
  beforeAll(async () => {
    url = await postgresUrl();
    old = await node(v1);
    next = await node(v2, { home: tempFolder() });
  });

  /** A user on the old node, with the issue `a`. */
  async function start() {
    const user = await (await old.user()).create('tracker');
    await user.run('issue.add', { id: 'a', estimate: 1 });
    await user.run('issue.estimate', { id: 'a', estimate: 2 });
    return user;
  }
  const types = async (user) => (await user.via(next).events()).map(({ type }) => type);

  test('racing reads and commands migrate a stream once, and the old node is then unavailable', async () => {
    const [user, third] = [await start(), await node(v2)];
    const [read, , , undo] = await Promise.all([
      user.via(next).state(),
      user.via(third).state(),
      user.via(third).run('issue.set', { id: 'a', title: 'A' }),
      user
        .via(next)
        .state()
        .then(() => user.via(next).run('history.revert', { seq: 3 })),
    ]);
    expect([read.issues.a.points, undo.events[0].writes]).toEqual([
      2,
      [{ op: 'replace', path: '/issues/a/points', value: 1 }],
    ]);
    expect((await types(user)).filter((type) => type === 'stream.migrate')).toHaveLength(2);
    const id = randomUUID();
    expect((await user.attempt('issue.vote', { id: 'a' }, { id })).code).toBe('unavailable');
    expect((await user.request('GET', user.route('state'))).body.code).toBe('unavailable');
    expect((await user.via(next).run('issue.vote', { id: 'a' }, { id, version: 1 })).events).toHaveLength(1);
    expect(await next.admin.post('/v1/admin/verify', { streams: [user.stream] })).toMatchObject({
      status: 'verified',
    });
  });

  test('a command that waited doesn’t overwrite a field that was changed, and then renamed', async () => {
    const user = await start();
    const [changed, unchanged] = await Promise.all(
      [2, 3].map((seenAt) =>
        user
          .via(next)
          .attempt(
            'issue.estimate',
            { id: 'a', estimate: 5 },
            { version: 1, seen: {}, seenAt, dryRun: true },
          ),
      ),
    );
    expect(changed.overwrites).toEqual([{ path: '/issues/a/points', theirs: '2', yours: '5' }]);
    expect(unchanged.preview).toHaveLength(1);
  });

  test('a migration that throws changes nothing, names the record only to members, and loses no command', async () => {
    const [user, bad] = [await start(), await node(broken)];
    const stranger = (await bad.user()).on(user.stream);
    const vote = ['issue.vote', { id: 'a' }, { id: 'vote' }];
    const [refusal, toStranger] = await Promise.all([
      user.via(bad).attempt(...vote),
      stranger.attempt(...vote),
    ]);
    expect(refusal).toMatchObject({ code: 'internal', detail: expect.stringContaining('/issues/a') });
    expect(toStranger.code).toBe('not_found');
    expect((await user.via(bad).request('GET', user.route('state'))).body).toMatchObject(refusal);
    expect([(await user.events()).length, (await user.state()).issues.a.estimate]).toEqual([3, 2]);
    await user.via(next).run(...vote);
    expect((await user.via(next).state()).issues.a).toMatchObject({ points: 2, likes: 1 });
  });

  test('an old client becomes outdated, predicts nothing, and loses nothing', async () => {
    const user = await start();
    const device = old.device(user);
    const stream = device.client.open(user.stream, v1);
    await stream.synced();
    expect(stream.status.outdated).toBe(false);
    device.set('offline');
    const queued = stream.run('issue.estimate', { id: 'a', estimate: 3 });
    await user.via(next).run('issue.vote', { id: 'a' });
    device.network = next;
    device.set('online');
    await queued;
    expect([stream.status.outdated, stream.state.issues.a.points]).toEqual([true, 3]);

    device.set('offline');
    const [later, undo] = [
      stream.run('issue.estimate', { id: 'a', estimate: 4 }),
      stream.run('issue.vote', { id: 'a' }),
    ];
    expect([later.predicted, undo.predicted, stream.state.issues.a.points]).toEqual([[], [], 3]);
    device.set('online');
    await Promise.all([later, undo]);
    await stream.undo();
    expect((await stream.synced()).issues.a).toMatchObject({ points: 4, likes: 1 });
  });

  test.each([
    ['version 1', (text) => text],
    ['no version', (text) => text.replace('"version":1,', '')],
  ])(
    'an updated app shows its stored state and commands of %s in the new shape, offline',
    async (_, stored) => {
      const [user, storage] = [await start(), memoryStorage()];
      const write = storage.write.bind(storage);
      storage.write = (changes) =>
        write(new Map([...changes].map(([key, text]) => [key, text && stored(text)])));
      const device = old.device(user, { storage });
      const before = device.client.open(user.stream, v1);
      await before.synced();
      device.set('offline');
      void before.run('issue.estimate', { id: 'a', estimate: 7 });
      device.network = next;
      await device.reload();
      const stream = device.client.open(user.stream, v2);
      expect((await stream.ready()).issues.a).toEqual({ points: 7, likes: 0, updatedBy: user.name });
      void stream.run('issue.score', { id: 'a', points: 8 });
      device.set('online');
      expect([(await stream.synced()).issues.a.points, device.refusals]).toEqual([8, []]);
      for (const points of [7, 2, 1]) {
        await stream.undo();
        expect(stream.state.issues.a).toEqual({ points, likes: 0, updatedBy: user.name });
      }
    },
  );

  test('a command of the old version still doesn’t overwrite what was set while it waited', async () => {
    const user = await start();
    const device = old.device(user);
    const stream = device.client.open(user.stream, v1);
    await stream.synced();
    device.set('offline');
    const queued = stream.run('issue.estimate', { id: 'a', estimate: 3 });
    await user.via(next).run('issue.score', { id: 'a', points: 5 });
    device.network = next;
    device.set('online');
    await expect(queued).rejects.toMatchObject({ overwrites: [{ path: '/issues/a/points' }] });
  });

  test('a projection has the new shape, whether or not its stream has been migrated yet', async () => {
    const user = await start();
    const select = `select record from turnback.records where stream = $1 and collection = 'issues'`;
    const mirrors = (fields) =>
      waitFor('the mirror', async () => {
        const { rows } = await database.pool.query(select, [user.stream]);
        return JSON.stringify(rows) === JSON.stringify([{ record: { ...fields, updatedBy: user.name } }]);
      });
    await mirrors({ likes: 0, points: 2 });
    await user.run('issue.vote', { id: 'a' });
    await mirrors({ likes: 1, points: 2 });
    await user.via(next).run('issue.score', { id: 'a', points: 3 });
    await mirrors({ likes: 1, points: 3 });
    expect((await next.admin.post(`/v1/admin/streams/${user.stream}/check`)).problems).toEqual([]);
  });

  test('an erasure keeps the version', async () => {
    const user = (await start()).via(next);
    await next.admin.post(`/v1/admin/streams/${user.stream}/erase`, {});
    await user.run('issue.vote', { id: 'a' });
    expect((await user.state()).issues.a).toMatchObject({ points: 2, likes: 1 });
    expect((await next.admin.post('/v1/admin/verify', { streams: [user.stream] })).fault).toBeUndefined();
  });
});
