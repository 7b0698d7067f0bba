import { createHash } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { describeDatabases, startServer, turnback, waitFor } from './support/index.js';

const now = () => new Date().toISOString();

describeDatabases('the admin API', (backend) => {
  let server, admin;
  beforeAll(async () => {
    server = await startServer({ env: await backend.env() });
    ({ admin } = server);
  });

  const get = (route) => admin.get(`/v1/admin/${route}`);
  const post = (route, body = {}) => admin.post(`/v1/admin/${route}`, body);
  const cli = (...args) => turnback(args, { home: server.home, env: admin.env });
  const titles = async (user) => Object.values((await user.state()).sessions).map(({ title }) => title);
  const rename = (who, id, title) => who.run('session.rename', { id, title });

  async function pages(route, list) {
    const items = [];
    for (let cursor = ''; cursor !== null;) {
      const page = await get(route + (cursor && `&cursor=${encodeURIComponent(cursor)}`));
      items.push(...page[list]);
      ({ cursor } = page);
    }
    return items;
  }

  async function withSessions(user, ...ids) {
    for (const id of ids) await user.run('session.create', { id, title: id });
    return user;
  }

  test('each route answers only the credentials that it is for', async () => {
    const user = await server.user();
    const scoped = async (scope) => (await post('tokens', { user: scope, scope })).token;
    const tokens = {
      none: 'wrong',
      user: user.token,
      auditor: await scoped('auditor'),
      minter: await scoped('minter'),
      admin: admin.token,
    };
    const readers = ['auditor', 'admin'];
    const special = {
      'post tokens': ['minter', 'admin'],
      'post export': readers,
      'post export/links': readers,
      'post verify': readers,
      'post manifests': readers,
      'post streams/{stream}/check': readers,
    };
    const { paths } = await admin.get('/v1/openapi.json');
    const routes = Object.entries(paths)
      .filter(([path]) => path.startsWith('/v1/admin/'))
      .flatMap(([path, methods]) =>
        Object.keys(methods).map((method) => [method, path.slice('/v1/admin/'.length)]),
      );
    expect(routes.length).toBeGreaterThanOrEqual(28);

    for (const [method, route] of routes) {
      const allowed = special[`${method} ${route}`] ?? (method === 'get' ? readers : ['admin']);
      for (const [scope, token] of Object.entries(tokens)) {
        const { status } = await admin.request(
          method.toUpperCase(),
          `/v1/admin/${route.replace(/{\w+}/, 'space:none')}`,
          {
            headers: { authorization: `Bearer ${token}` },
            json: method === 'post' ? { unknown: true } : undefined,
          },
        );
        // A download link's code is its only credential.
        const isUnknown = scope === 'none' || route === 'export/links/{code}';
        const expected = isUnknown ? [401] : allowed.includes(scope) ? [200, 400, 404] : [403];
        expect({ method, route, scope, fits: expected.includes(status) || status }).toEqual({
          method,
          route,
          scope,
          fits: true,
        });
      }
    }
  });

  test('users, tokens and streams come in pages, and each admin action is an event', async () => {
    const user = await server.user('paged');
    await post('users', { user: 'tokenless' });
    expect((await pages('users?limit=1', 'users')).map((each) => each.user)).toEqual(
      expect.arrayContaining(['paged', 'tokenless']),
    );
    expect((await get('users/paged')).streams).toEqual([{ stream: user.stream, role: 'owner' }]);
    const { tokens } = await get('tokens?user=paged');
    expect(tokens).toEqual([
      { id: user.tokenId, user: 'paged', scope: 'user', createdAt: expect.any(String), expiresAt: null },
    ]);
    const streams = await pages('streams?limit=1&prefix=space:', 'streams');
    expect(streams).toEqual((await get('streams?prefix=space:')).streams);
    expect(streams).toContainEqual(
      expect.objectContaining({ stream: user.stream, seq: 1, creator: 'paged' }),
    );

    const device = await user.device('phone');
    expect((await get('devices?user=paged')).devices).toMatchObject([
      { device: 'phone', streams: [user.stream] },
    ]);
    await admin.must('DELETE', '/v1/admin/users/paged');
    await device.closed();
    const { events } = await get('events?stream=system:admin&order=newest&limit=2');
    expect(events.map(({ actor, type }) => `${actor} ${type}`)).toEqual([
      'admin user.remove',
      'admin user.create',
    ]);
  });

  test('events are found by actor, type, kind, outcome, time and target', async () => {
    const user = await withSessions(await server.user(), 'a');
    await rename(user, 'a', 'one');
    const [{ at }] = (await user.run('history.undo')).events;
    const seqs = async (query) =>
      (await pages(`events?limit=2&actor=${user.name}&${query}`, 'events')).map(({ seq }) => seq);
    expect(await seqs('order=oldest')).toEqual([1, 2, 3, 4]);
    expect(await seqs('order=newest')).toEqual([4, 3, 2, 1]);
    expect(await seqs('type=session.rename&kind=do')).toEqual([3]);
    expect(await seqs(`outcome=applied&since=${at}&until=${at}`)).toEqual([4]);
    expect(await seqs('until=2020-01-01T01:00:00+01:00')).toEqual([]);
    expect(await seqs(`stream=${user.stream}&target=3`)).toEqual([4]);
    expect((await get(`streams/${user.stream}/history?user=${user.name}`)).redo).toMatchObject([
      { type: 'session.rename' },
    ]);
    for (const query of [
      'since=2030-01-01T10:00',
      'cursor=x',
      'kind=do&kind=undo',
      'actr=bob',
      'actor=%00',
    ]) {
      expect((await admin.request('GET', `/v1/admin/events?${query}`)).body.code).toBe('invalid');
    }
  });

  test('a bulk revert takes back one agent’s work and nobody else’s, and can be undone', async () => {
    const user = await withSessions(await server.user(), 'a', 'b', 'c');
    const second = await withSessions(await user.create('space'), 'd');
    const [agent, elsewhere] = [await user.device('agent:wild'), await second.device('agent:wild')];
    const [early] = (await rename(agent, 'c', 'wanted')).events;
    const since = await waitFor('a later time', () => now() > early.at && now());
    for (const title of ['1', '2', '3']) await rename(agent, 'a', title);
    await agent.run('history.undo');
    await rename(agent, 'b', 'junk');
    await agent.run('session.pin', { ids: ['a'] });
    await rename(elsewhere, 'd', 'junk');
    await rename(user, 'b', 'mine');

    const request = { actor: user.name, device: 'agent:wild', since };
    const preview = await post('reverts', { ...request, dryRun: true });
    expect(await titles(user)).toEqual(['2', 'mine', 'wanted']);
    const { id, streams } = await post('reverts', request);
    expect(streams).toEqual(preview.streams);
    expect(streams.find(({ stream }) => stream === user.stream)).toMatchObject({
      events: 5,
      permanent: 1,
      outcome: 'partial',
      skipped: [{ path: '/sessions/b', reason: 'changed' }],
    });
    expect([await titles(user), await titles(second)]).toEqual([['a', 'mine', 'wanted'], ['d']]);
    await agent.caughtUp(13);
    expect(agent.state.sessions.a.title).toBe('a');
    expect((await get(`streams/${user.stream}/history`)).undo).toMatchObject([
      { entry: id, label: 'Reverted 5 events' },
    ]);
    expect((await user.history()).undo).toHaveLength(1);

    expect((await cli('admin', 'undo', id)).code).toBe(0);
    expect([await titles(user), await titles(second)]).toEqual([['2', 'mine', 'wanted'], ['junk']]);
    await post(`reverts/${id}/redo`);
    expect(await titles(second)).toEqual(['d']);
    expect(await post('verify', { streams: [user.stream, second.stream] })).toMatchObject({
      status: 'verified',
      streams: 2,
    });
  });

  test('erasure leaves the text and its files nowhere, and the chain holds', async () => {
    const user = await withSessions(await server.user(), 'a', 'b');
    const attach = async (text) => {
      const hash = createHash('sha256').update(text).digest('hex');
      await user.request('PUT', user.route(`blobs/${hash}`), { body: Buffer.from(text) });
      await user.run('session.message', { id: 'b', text, attachments: [hash] });
      return hash;
    };
    const [secret, kept] = [await attach('Zebedee’s scan'), await attach('a logo')];
    const writes = Object.entries({ logo: { blob: kept }, note: { text: 'private' } }).map(([id, value]) => ({
      op: 'add',
      path: `/items/${id}`,
      value,
    }));
    await user.run('items.write', { label: 'Wrote', writes });
    const device = await user.device();
    await Promise.all(Array.from({ length: 300 }, (_, n) => rename(device, 'a', `Call ZEBEDEE ${n}`)));
    await user.run('session.rename', { id: 'a', title: 'Call Zebedee' }, { id: 'resent' });

    const request = { texts: ['zebedee'], paths: ['/items/note'] };
    const preview = await post(`streams/${user.stream}/erase`, { ...request, dryRun: true });
    expect(await titles(user)).toContain('Call Zebedee');
    const erased = await post(`streams/${user.stream}/erase`, request);
    expect(erased).toEqual({ ...preview, dryRun: false, scrubbed: ['/sessions/a', '/items/note'] });

    await device.caughtUp(erased.seq);
    expect(device.state).toEqual(await user.state());
    expect(await titles(user)).toEqual(['Call [erased]', 'b']);
    expect((await user.attempt('history.undo')).code).toBe('nothing_to_undo');
    expect((await user.attempt('history.revert', { seq: 10 })).code).toBe('conflict');
    expect((await user.run('session.rename', { id: 'a', title: 'Call Zebedee' }, { id: 'resent' })).seq).toBe(
      erased.seq - 1,
    );
    const status = async (hash) => (await user.request('GET', user.route(`blobs/${hash}`))).status;
    expect([await status(secret), await status(kept)]).toEqual([404, 200]);

    // A backup is every table. Snapshots and file contents are in it as hex, so those are looked for by name.
    const everything = gunzipSync(await post('backup')).toString();
    expect(everything).not.toMatch(/zebedee/i);
    expect(everything).not.toContain(`"hash":"${secret}"`);
    expect(everything).not.toMatch(new RegExp(`"stream":"${user.stream}","seq":\\d+,"body"`));
    await rename(user, 'b', 'after');
    await user.run('history.undo');
    expect(await post('verify', { streams: [user.stream] })).toMatchObject({
      status: 'consistent',
      erased: [{ stream: user.stream, from: 1, to: erased.seq - 1 }],
    });
    expect((await post(`streams/${user.stream}/check`)).problems).toEqual([]);
  });
});
