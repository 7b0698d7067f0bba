import { describePostgres, postgresUrl, startServer, tempHome } from '../support/index.js';

describePostgres('two nodes on one PostgreSQL, sharing a home folder', () => {
  let one, two;
  beforeAll(async () => {
    const settings = { home: tempHome(), env: { TURNBACK_DATABASE_URL: await postgresUrl() } };
    [one, two] = await Promise.all([startServer(settings), startServer(settings)]);
  });

  test('what one has answered, the other knows at once', async () => {
    const user = await one.user();
    const elsewhere = user.via(two);
    await user.run('session.create', { id: 'a', title: 'First' });
    expect((await elsewhere.attempt('history.undo')).code).toBe('nothing_to_undo');
    await user.run('session.archive', { ids: ['a'] });
    expect((await elsewhere.run('history.undo')).events[0].outcome).toBe('applied');
    expect((await user.run('session.archive', { ids: ['a'] })).events).toHaveLength(1);
    expect((await elsewhere.state()).sessions.a.archived).toBe(true);
  });

  test('the same commands, sent to both at once, each take effect once, in one log', async () => {
    const user = await one.user();
    const devices = [await user.device(), await user.via(two).device()];
    const ids = Array.from({ length: 150 }, (_, n) => `s${n}`);
    const send = (device, order) =>
      Promise.all(order.map((id) => device.run('session.create', { id, title: id }, { id })));
    const [forward, backward] = await Promise.all([
      send(devices[0], ids),
      send(devices[1], ids.toReversed()),
    ]);
    expect(backward.map(({ events }) => events).toReversed()).toEqual(forward.map(({ events }) => events));

    const [, ...log] = await user.events();
    expect(log).toHaveLength(ids.length);
    for (const device of devices) {
      await device.caughtUp(log.at(-1).seq);
      expect(device.events).toEqual(log);
    }
  });

  test('a token revoked on one closes its socket on the other', async () => {
    const user = await one.user();
    const device = await user.via(two).device();
    await one.admin.must('DELETE', `/v1/admin/tokens/${user.tokenId}`);
    await device.closed();
    expect((await user.via(two).request('GET', '/v1/me')).status).toBe(401);
  });
});
