/** Text fields through two nodes on PostgreSQL, and through the client. */
import { collection, defineKind, outlineOf } from '#engine';
import { openDatabase } from '#log/database/open';
import { describePostgres, postgresUrl, sql, tempFolder, waitFor } from './support/index.js';
import { startNetwork } from './support/network.js';
import { pagesKind } from './support/pages-kind.js';
import { tracesOf } from './support/traces.js';

const kind = pagesKind({
  access: { pages: { read: ({ record, who }) => (record.only ?? who.user) === who.user } },
});
const path = '/pages/p/body';

const teams = defineKind({
  name: 'teams',
  collections: {
    issues: collection(),
    comments: collection({ fields: { issue: { ref: 'issues' }, body: 'text' } }),
  },
  access: {
    issues: { read: ({ record, who }) => who.role === 'owner' || who.groups.includes(record.team) },
    comments: { read: { via: 'issue' } },
  },
  actions: { write: kind.actions.get('write') },
});

describePostgres('a text', () => {
  let url, one, two;
  const node = async () =>
    startNetwork({ database: await openDatabase({ url }), kinds: [kind, teams], home: tempFolder() });
  beforeAll(async () => {
    url = await postgresUrl();
    [one, two] = [await node(), await node()];
  });

  async function start(body) {
    const ada = await (await one.user()).create('pages');
    const bob = (await two.user()).on(ada.stream);
    await ada.run('member.set', { user: bob.name, role: 'editor' });
    const { seq: base } = await ada.run('write', { changes: [{ put: 'pages', id: 'p', record: { body } }] });
    return { ada, bob, base };
  }
  const textOf = async (user) => (await user.state()).pages.p.body;

  test('keeps every keystroke of two nodes, and is undone on a third that starts from a snapshot', async () => {
    const { ada, bob, base } = await start('<😀>');
    const type = async (user, at, key) => {
      for (let n = 0; n < 300; n++)
        await user.run('text.edit', { path, base, edits: [[at, 0, key]] }, { group: 'g' });
    };
    await Promise.all([type(ada, 1, 'a'), type(bob, 3, 'é')]);
    expect(await textOf(bob)).toBe(`<${'a'.repeat(300)}😀${'é'.repeat(300)}>`);
    await waitFor('a snapshot', async () => (await sql(url, 'select 1 from turnback.snapshots')).length);

    const third = await node();
    await bob.via(third).run('text.edit', { path, base, edits: [[1, 2, '']] });
    await ada.via(third).run('history.undo');
    expect(await textOf(ada)).toBe(`<${'é'.repeat(300)}>`);
    expect((await ada.get(ada.route(`state?at=${base}`))).state.pages.p.body).toBe('<😀>');
    expect((await one.admin.post('/v1/admin/verify', { streams: [ada.stream] })).status).toBe('verified');
  });

  test('of a hidden record is missing, and what was typed meanwhile reaches no reader', async () => {
    const { ada, bob, base } = await start('Open.');
    const only = (user) =>
      ada.run('write', { changes: [{ update: 'pages', id: 'p', fields: { only: user } }] });
    await only(ada.name);
    const { seq } = await ada.run('text.edit', { path, base, edits: [[5, 0, 'SECRET']] });
    const removal = await ada.run('text.edit', { path, base: seq, edits: [[5, 6, '']] });
    expect((await bob.attempt('text.edit', { path, base, edits: [[99, 0, 'x']] })).code).toBe('not_found');
    await only(null);
    const answers = [
      await bob.attempt('history.revert', { seq: removal.seq }),
      await bob.attempt('text.edit', { path, base: seq, edits: [[0, 11, 'Shut.']] }),
      await bob.run('text.edit', { path, base, edits: [[0, 5, 'Shut.']] }),
      await bob.run('history.undo'),
    ];
    expect(JSON.stringify([answers, await bob.events()])).not.toContain('SECRET');
    expect(await textOf(bob)).toBe('Open.');
  });

  describe.each([
    ['on the node that saw it', async (user) => user.via(one)],
    ['on a node that has just loaded the stream', async (user) => user.via(await node())],
    [
      'on such a node, far behind',
      async (user, ada) => {
        const put = (n) => ada.run('write', { changes: [{ put: 'pages', id: `n${n}`, record: {} }] });
        for (let n = 0; n < 1050; n += 50)
          await Promise.all(Array.from({ length: 50 }, (_, at) => put(n + at)));
        return user.via(await node());
      },
    ],
    [
      'after someone else’s erasure',
      async (user, ada) => {
        const carol = (await one.user()).on(ada.stream);
        await ada.run('member.set', { user: carol.name, role: 'editor' });
        await carol.run('write', { changes: [{ put: 'pages', id: 'c', record: { only: carol.name } }] });
        await one.admin.post(`/v1/admin/users/${carol.name}/erase`, {});
        return user.via(one);
      },
    ],
  ])('under a read rule, %s', (_, later) => {
    test('takes typing from before it was hidden, and gives no length from meanwhile', async () => {
      const { ada, bob: first, base } = await start('Open.');
      const set = (fields, id = 'p') => ada.run('write', { changes: [{ update: 'pages', id, fields }] });
      await set({ only: ada.name });
      const { seq } = await set({ body: 'Open. A secret' });
      await set({ body: 'Open. Again' });
      await set({ only: null });
      const record = { body: 'Born a secret', only: ada.name };
      await ada.run('write', { changes: [{ put: 'pages', id: 'q', record }] });
      await set({ body: 'Born', only: null }, 'q');
      const bob = await later(first, ada);

      for (const textAt of [
        { path, seq },
        { path: '/pages/q/body', seq: base },
      ]) {
        for (const at of [0, 99]) {
          const edit = { path: textAt.path, base: textAt.seq, edits: [[at, 0, 'mine']] };
          const refusal = await bob.attempt('text.edit', edit);
          expect(refusal).toMatchObject({ code: 'conflict', detail: expect.stringContaining('“mine”') });
        }
        const asked = await bob.run('write', { changes: [] }, { textAt: { ...textAt, ...outlineOf([]) } });
        expect(asked.missed.edits).toBeUndefined();
      }
      const edits = [[0, 0, 'Wide ']];
      const textAt = { path, seq: base, ...outlineOf(edits) };
      const { missed } = await bob.run('text.edit', { path, base, edits }, { textAt });
      expect(missed.edits).toEqual([[10, 0, ' Again']]);
      expect(await textOf(bob)).toBe('Wide Open. Again');
    });

    test('takes typing whose base is older than its record', async () => {
      const { ada, bob: first, base } = await start('One');
      await ada.run('text.edit', { path, base, edits: [[3, 0, ' two']] });
      const bob = await later(first, ada);
      await bob.run('text.edit', { path, base: base - 1, edits: [[0, 0, 'Zero ']] });
      expect(await textOf(bob)).toBe('Zero One two');
    });
  });

  test('takes typing from when its leader was visible, or its typist was in another group', async () => {
    const ada = await (await one.user()).create('teams');
    const bob = (await one.user()).on(ada.stream);
    const write = (...changes) => ada.run('write', { changes });
    const join = (team) => ada.run('member.set', { user: bob.name, role: 'editor', groups: [team] });
    const moveTo = (team) => write({ update: 'issues', id: 'i', fields: { team } });
    await join('red');
    const { seq: base } = await write(
      { put: 'issues', id: 'i', record: { team: 'red' } },
      { put: 'comments', id: 'c', record: { issue: 'i', body: 'One' } },
    );
    const { seq: hidden } = await moveTo('blue');
    await write({ update: 'comments', id: 'c', fields: { body: 'One two' } });
    await moveTo('red');
    const type = (base, key) => ['text.edit', { path: '/comments/c/body', base, edits: [[0, 0, key]] }];
    await bob.run(...type(base, 'a'));
    await moveTo('green');
    await join('green');
    await bob.run(...type(base, 'b'));
    expect((await bob.attempt(...type(hidden, 'c'))).code).toBe('conflict');
    expect((await bob.state()).comments.c.body).toBe('abOne two');
  });

  test('outlasts a person’s erasure, which leaves nothing of their private one', async () => {
    const { ada, bob, base } = await start('One two.');
    await ada.run('text.edit', { path, base, edits: [[4, 0, 'big ']] });
    const changes = [{ put: 'pages', id: 'diary', record: { body: '', only: bob.name } }];
    const { seq } = await bob.run('write', { changes });
    const typed = await bob.run('text.edit', {
      path: '/pages/diary/body',
      base: seq,
      edits: [[0, 0, 'zq1 zq2']],
    });
    await bob.run('text.edit', { path: '/pages/diary/body', base: typed.seq, edits: [[0, 3, '']] });
    await one.admin.post(`/v1/admin/users/${bob.name}/erase`, {});
    expect(await tracesOf(/zq\d/, one)).toEqual([]);

    await ada.run('history.undo');
    await ada.run('text.edit', { path, base, edits: [[0, 3, 'Één']] });
    expect(await textOf(ada)).toBe('Één two.');
    expect((await one.admin.post('/v1/admin/verify', { streams: [ada.stream] })).status).toBe('consistent');
  });

  test('is live in a query', async () => {
    const { ada, bob, base } = await start('One two.');
    const stream = one.device(ada).client.open(ada.stream, kind, { sync: 'queries' });
    const query = stream.query({ collection: 'pages', ids: ['p'] });
    await query.ready();
    await bob.run('text.edit', { path, base, edits: [[0, 3, 'Twenty']] });
    await stream.run('text.edit', { path, base, edits: [[4, 0, 'big ']] });
    expect(query.rows[0].record.body).toBe('Twenty big two.');
    await stream.undo();
    expect(query.rows[0].record.body).toBe('Twenty two.');
  });

  test('takes a client’s own text.edit as it is given', async () => {
    const { ada, bob, base } = await start('One two.');
    const device = one.device(ada);
    const stream = device.client.open(ada.stream, kind);
    await stream.synced();
    device.set('offline');
    void stream.run('text.edit', { path, base, edits: [[4, 0, 'big ']] });
    expect(stream.state.pages.p.body).toBe('One big two.');
    await bob.run('text.edit', { path, base, edits: [[0, 3, 'Twenty']] });
    device.set('online');
    expect((await stream.synced()).pages.p.body).toBe('Twenty big two.');
    expect((await stream.undo()).outcome).toBe('applied');
    expect(stream.state.pages.p.body).toBe('Twenty two.');
  });

  test('that an action sets offline does not overwrite another’s typing', async () => {
    const { ada, bob, base } = await start('One two.');
    const device = one.device(ada);
    const stream = device.client.open(ada.stream, kind);
    await stream.synced();
    device.set('offline');
    const set = stream.run('write', { changes: [{ update: 'pages', id: 'p', fields: { body: 'Three.' } }] });
    await bob.run('text.edit', { path, base, edits: [[0, 0, 'Mine. ']] });
    device.set('online');
    await expect(set).rejects.toMatchObject({ code: 'conflict' });
    expect(await textOf(ada)).toBe('Mine. One two.');
  });

  test('that one device sets twice offline takes the second value', async () => {
    const { ada } = await start('One');
    const device = one.device(ada);
    const stream = device.client.open(ada.stream, kind);
    await stream.synced();
    device.set('offline');
    for (const body of ['One two', 'One two three'])
      void stream.run('write', { changes: [{ update: 'pages', id: 'p', fields: { body } }] });
    device.set('online');
    expect((await stream.synced()).pages.p.body).toBe('One two three');
  });
});
