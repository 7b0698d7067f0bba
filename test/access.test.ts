/** Access rules, case by case. `access-marking.test.ts` looks for leaks at random. */
import { hash } from 'node:crypto';
import { SYSTEM } from '#server';
import { testStream } from '#testing';
import { openDatabase } from '#log/database/open';
import { blobHead } from '#protocol/blob-batch';
import { atEnd, tempFolder, waitFor } from './support/index.js';
import { startNetwork } from './support/network.js';
import { officeKind } from './support/office-kind.js';

const put = (collection, id, record) => ({ put: collection, id, record });
const update = (collection, id, fields) => ({ update: collection, id, fields });
const remove = (collection, id) => ({ remove: collection, id });
const of = (...changes) => ({ changes });
const [asBob, asSystem] = [{ actor: 'bob' }, { actor: 'system' }];

describe('in the engine', () => {
  function start(more) {
    const stream = testStream(officeKind(more));
    stream.run('member.set', { user: 'bob', role: 'owner' });
    stream.run('write', of(put('issues', 'open', { text: 'Open', author: 'alice' })));
    stream.run('write', of(put('issues', 'secret', { text: 'Secret', author: 'alice', private: true })));
    return stream;
  }
  const peek = (stream, options) => JSON.parse(stream.refusal('peek', {}, options).detail);

  test('groups stay unless they are given, and an action sees only what its caller can read', () => {
    const stream = start();
    const { state, rows, who } = peek(stream, asBob);
    expect([state, rows.map(({ id }) => id)]).toEqual([stream.visibleTo('bob'), ['open']]);
    expect([Object.keys(state.issues), who]).toEqual([['open'], { user: 'bob', role: 'owner', groups: [] }]);
    expect(peek(stream, asSystem).state).toEqual(stream.state);
    stream.run('member.set', { user: 'bob', role: 'owner', groups: ['staff'] });
    stream.run('member.set', { user: 'bob', role: 'editor' });
    expect(peek(stream, asBob)).toMatchObject({
      state: stream.state,
      who: { role: 'editor', groups: ['staff'] },
    });
  });

  test('a hidden record is as good as missing', () => {
    const stream = start();
    const detailOf = (change, id) => stream.refusal('write', of(change(id)), asBob).detail.replace(id, '?');
    for (const change of [
      (id) => update('issues', id, {}),
      (id) => put('comments', 'c', { issue: id, author: 'bob' }),
    ])
      expect(detailOf(change, 'secret')).toBe(detailOf(change, 'absent'));
    expect(stream.refusal('write', of(put('issues', 'secret', {})), asBob).code).toBe('not_found');
    expect(stream.run('write', of(remove('issues', 'secret')), asBob)).toEqual([]);
    const expecting = (value) => ({ ...asBob, expect: [{ path: '/issues/secret/text', value }] });
    expect(stream.refusal('write', of(), expecting('Secret')).code).toBe('conflict');
    expect(stream.run('write', of(), expecting(undefined))).toEqual([]);
    expect(stream.refusal('history.revert', { seq: 4 }, asBob)).toMatchObject({
      code: 'forbidden',
      detail: 'Event 4 is hidden from you',
    });
  });

  test.each([() => JSON.parse('{'), async () => true])('a rule that throws, or is async, denies', (read) => {
    const stream = testStream(officeKind({ access: { notes: { read } } }));
    stream.run('write', of(put('notes', 'n', {})));
    expect(stream.visibleTo('alice').notes).toEqual({});
  });

  test('`write` binds actions and reverts, but not a cascade or its undo', () => {
    const stream = start();
    const [{ seq }] = stream.run('write', of(put('comments', 'c', { issue: 'open', author: 'alice' })));
    expect(stream.refusal('write', of(remove('comments', 'c')), asBob).code).toBe('forbidden');
    expect(stream.refusal('history.revert', { seq }, asBob).code).toBe('forbidden');
    stream.run('write', of(update('issues', 'secret', { parent: 'open' })));
    const before = stream.state;
    stream.run('write', of(remove('issues', 'open')), asBob);
    const after = stream.state;
    expect([after.comments, after.issues.secret.parent]).toEqual([{}, null]);
    stream.run('history.undo', {}, asBob);
    expect(stream.state).toEqual(before);
    stream.run('history.redo', {}, asBob);
    expect(stream.state).toEqual(after);
  });

  test('a `refuse` names no hidden record', () => {
    const stream = start();
    stream.run('write', of(put('notes', 'n', {}), put('holds', 'alices', { note: 'n', author: 'alice' })));
    expect(stream.refusal('write', of(remove('notes', 'n')), asBob).detail).toBe(
      'The note of a hidden record still points at /notes/n',
    );
  });

  test.each([
    ['skip', 'partial'],
    ['fail', 'failed'],
    ['refuse', 'failed'],
  ])('under %s, an undo of what is forbidden now is %s, and never jams', (conflict, outcome) => {
    const stream = start({ history: { conflict } });
    stream.run('write', of(update('issues', 'open', { text: 'Mine' }), put('notes', 'n', {})), asBob);
    stream.run('write', of(update('issues', 'open', { private: true })));
    expect(stream.history(asBob).nextUndo.label).toBe('');
    const [event] = stream.run('history.undo', {}, asBob);
    expect(event.skipped).toContainEqual({ path: '/issues/open', reason: 'forbidden' });
    expect([event.outcome, stream.state.issues.open.text, stream.history(asBob).undo]).toEqual([
      outcome,
      'Mine',
      0,
    ]);
  });

  test('a revert can’t bring back a value from when its record was hidden', () => {
    const stream = start();
    const [{ seq }] = stream.run('write', of(update('issues', 'secret', { text: 'Harmless' })));
    stream.run('write', of(update('issues', 'secret', { private: false })));
    expect(stream.refusal('history.revert', { seq }, asBob).code).toBe('forbidden');
    expect(stream.run('history.revert', { seq })).toHaveLength(1);
  });

  test('an action pays for the records and rows that it looks at, not for the stream', () => {
    let asked = 0;
    const read = ({ record }) => ++asked && !record.private;
    const ends = {
      run(_state, _args, { index }) {
        const rows = index('issues', 'all');
        const [first] = rows;
        const ids = [first, rows[1], rows.at(-1), ...rows.slice(1, 2), ...rows.slice(-2)].map(({ id }) => id);
        return { refused: true, code: 'conflict', detail: ids.join() };
      },
    };
    const stream = testStream(officeKind({ access: { issues: { read } }, actions: { ends } }));
    const changes = Array.from({ length: 900 }, (_, n) =>
      put('issues', `i${100 + n}`, { private: n % 2 === 1 }),
    );
    stream.run('write', { changes }, asSystem);
    asked = 0;
    expect(stream.refusal('ends').detail).toBe('i100,i102,i998,i102,i996,i998');
    expect(asked).toBeLessThan(20);
  });

  test.each([
    [{ nothing: {} }, 'names no collection'],
    [{ issues: { reed: () => true } }, 'has no field “reed”'],
    [{ issues: { read: undefined } }, 'must be a function, or { via }'],
    [{ issues: { read: { via: 'votes' } } }, 'declared as a ref'],
    [{ issues: { read: { via: 'parent' } } }, 'leads back to issues'],
  ])('the mistake %j is named', (access, cause) => expect(() => officeKind({ access })).toThrow(cause));
});

describe('on the server', () => {
  let network;
  beforeAll(async () => {
    network = await startNetwork({ kinds: [officeKind()] });
  });

  async function start(node = network, kind = 'office') {
    const ada = await (await node.user()).create(kind);
    const bob = (await node.user()).on(ada.stream);
    await ada.run('member.set', { user: bob.name, role: 'editor' });
    const write = (...changes) => ada.run('write', { changes });
    const issue = (id, text, hidden) => put('issues', id, { text, author: ada.name, private: hidden });
    return { ada, bob, write, issue };
  }

  async function upload(user, text) {
    const blob = hash('sha256', text);
    await user.request('PUT', user.route(`blobs/${blob}`), { body: Buffer.from(text) });
    return blob;
  }
  const statusOf = async (user, blob) => (await user.request('GET', user.route(`blobs/${blob}`))).status;

  test('events are hidden whole or in part, and records come and go with their followers', async () => {
    const { ada, bob, write, issue } = await start();
    const socket = await bob.device();
    const comment = { issue: 'a', author: ada.name };
    const { events } = await write(issue('a', 'Secret', true), put('comments', 'c', comment));
    await write(update('issues', 'a', { text: 'Shown' }), put('notes', 'n', {}));
    await write(update('issues', 'a', { private: false }));
    await socket.caughtUp((await ada.run('history.undo')).seq);

    const [hidden, partly, revealed, concealed] = socket.events;
    expect(hidden).toEqual({ stream: ada.stream, seq: 3, hash: events[0].hash, writes: [], hidden: true });
    expect(partly).toMatchObject({
      actor: ada.name,
      type: 'write',
      writes: [{ path: '/notes/n' }],
      inverse: [{ path: '/notes/n' }],
    });
    expect([partly.label, partly.note, concealed.inverse]).toEqual([undefined, undefined, []]);
    expect(revealed.writes).toEqual([
      { op: 'add', path: '/issues/a', value: { text: 'Shown', author: ada.name, private: false } },
      { op: 'add', path: '/comments/c', value: comment },
    ]);
    expect(concealed.writes).toEqual(revealed.writes.map(({ path }) => ({ op: 'remove', path })));

    await ada.run('member.set', { user: bob.name, role: 'editor', groups: ['staff'] });
    await waitFor('the new group to take effect', () => socket.state.issues.a);
    await ada.run('member.set', { user: bob.name, role: 'editor', groups: [] });
    await waitFor('its loss to take effect', () => !socket.state.issues.a);
  });

  test('a skipped record that is hidden is not named, and a cold stream keeps the labels that can be seen', async () => {
    const { ada, bob, write, issue } = await start();
    await write(issue('a', 'A', false), issue('b', 'B', false));
    await bob.run('write', of(update('issues', 'b', { text: 'Kept' })));
    await bob.run('write', of(update('issues', 'a', { text: 'Lost' })));
    await write(update('issues', 'a', { private: true }));
    await network.services.dispatcher.forget(ada.stream);
    expect((await bob.history()).undo.map(({ label }) => label)).toEqual(['', 'Wrote B Kept']);
    const [failed, applied] = (await bob.run('history.undo', { steps: 2 })).events;
    expect([failed.label, failed.skipped, applied.label]).toEqual([
      undefined,
      [{ reason: 'forbidden' }],
      'Wrote B Kept',
    ]);
    expect((await ada.events()).slice(-2).map(({ label }) => label)).toEqual([
      'Wrote A Lost',
      'Wrote B Kept',
    ]);
  });

  test('a catch-up is a snapshot only if it must be', async () => {
    const { ada, bob, write, issue } = await start();
    const answerAfter = async (work) => {
      const { seq, hash } = await bob.get(bob.route('state'));
      await work();
      await network.services.dispatcher.forget(ada.stream);
      return (await bob.device('back', { after: { seq, hash } })).frames[1].event;
    };
    expect(await answerAfter(() => write(issue('a', 'A', true)))).toBe('events');
    expect(await answerAfter(() => write(update('issues', 'a', { private: false })))).toBe('events');
    expect(await answerAfter(() => write(update('issues', 'a', { private: true })))).toBe('snapshot');
    expect(await answerAfter(() => ada.run('member.set', { user: bob.name, role: 'viewer' }))).toBe(
      'snapshot',
    );
  });

  test('a blob is missing to whoever can’t read what declares it', async () => {
    const { ada, bob, write, issue } = await start();
    const child = await upload(ada, 'The child');
    const parent = hash('sha256', 'The parent');
    const putParent = (user, text) =>
      user.request('POST', user.route('blobs/put'), {
        body: Buffer.concat([blobHead(hash('sha256', text), text.length, [child]), Buffer.from(text)]),
      });
    expect([await statusOf(ada, child), await statusOf(bob, child)]).toEqual([200, 404]);
    expect((await putParent(ada, 'The parent')).status).toBe(200);
    await ada.run('write', { changes: [issue('a', parent, true), put('notes', 'n', {})], blobs: [parent] });

    // Knowing its hash is no help.
    await bob.run('write', of(put('notes', 'mine', { parent })));
    expect((await bob.attempt('write', { changes: [put('notes', 'm', {})], blobs: [child] })).code).toBe(
      'not_found',
    );
    expect((await putParent(bob, 'A wrapper')).status).toBe(404);
    expect(await bob.post(bob.route('blobs/missing'), { hashes: [parent] })).toEqual({ missing: [parent] });
    expect(await bob.post(bob.route('blobs/get'), { hashes: [parent, child] })).toHaveLength(0);

    await write(update('issues', 'a', { private: false }));
    expect([await statusOf(bob, parent), await statusOf(bob, child)]).toEqual([200, 200]);
    await write(update('issues', 'a', { private: true }));
    expect([await statusOf(bob, child), await statusOf(network.admin.on(ada.stream), child)]).toEqual([
      404, 200,
    ]);
    await upload(bob, 'The child');
    expect(await statusOf(bob, child)).toBe(200);
  });

  test('after an erasure, the baseline is filtered, and erased events are shown as such', async () => {
    const { ada, bob, write, issue } = await start();
    await write(issue('a', 'Secret', true), issue('b', 'Open', false));
    await write(put('notes', 'n', { text: 'Gone' }));
    await ada.run('history.undo');
    await network.admin.post(`/v1/admin/streams/${ada.stream}/erase`, {});
    const events = await bob.events();
    expect(Object.keys(events.pop().baseline.issues)).toEqual(['b']);
    expect(events.map(({ erased }) => erased)).toEqual([true, true, true, true, true]);
    expect(Object.keys((await ada.events()).at(-1).baseline.issues)).toEqual(['a', 'b']);
  });

  test('events that the tracker has had to forget are still judged', async () => {
    const { ada, bob, write, issue } = await start();
    await write(issue('a', 'Secret', true), issue('b', 'Open', false));
    const { seq } = await write(update('issues', 'b', { text: 'Renamed' }));
    await write(issue('c', 'Gone', false));
    await write(remove('issues', 'c'));
    for (let round = 0; round < 11; round++)
      await write(
        ...Array.from({ length: 10_000 }, (_, n) => put('holds', `h${n}`, { round, author: ada.name })),
      );
    for (const isCold of [false, true]) {
      if (isCold) await network.services.dispatcher.forget(ada.stream);
      const events = [];
      for (const after of [2, 4])
        events.push(...(await bob.get(bob.route(`events?after=${after}&limit=2`))).events);
      expect(events.map(({ label, writes }) => [label, writes.length])).toEqual([
        [undefined, 1],
        ['Wrote Open Renamed', 1],
        ['Wrote Gone', 1],
        ['Wrote Gone', 1],
      ]);
    }
    expect((await ada.run('history.revert', { seq })).events[0].label).toBe('Reverted: Wrote Open Renamed');
  }, 60_000);

  test('a cold stream hides the label of an entry whose record was hidden when it was removed', async () => {
    const node = await startNetwork({ kinds: [officeKind({ history: { scope: 'stream' } })] });
    const { ada, bob, write, issue } = await start(node);
    await write(issue('a', 'A', false));
    const { seq } = await write(issue('b', 'Secret', false));
    await write(update('issues', 'a', { text: 'B' }));
    await write(update('issues', 'b', { private: true }));
    await write(remove('issues', 'b'));
    await node.services.dispatcher.forget(ada.stream);
    // This teaches the node of that event, and not of what came after it.
    await bob.attempt('history.revert', { seq }, { dryRun: true });
    const { undo } = await bob.get(bob.route(`history?before=${seq + 1}`));
    expect(undo.map(({ label }) => label)).toEqual(['', 'Wrote A']);
  });

  test('a cold stream shows a new subscriber the labels of a shared history', async () => {
    const node = await startNetwork({ kinds: [officeKind({ history: { scope: 'stream' } })] });
    const { ada, bob, write, issue } = await start(node);
    await write(issue('a', 'Secret', true));
    await write(issue('b', 'Open', false));
    await node.services.dispatcher.forget(ada.stream);
    const { stacks } = (await bob.device('phone', { stacks: true })).frames[1].data;
    expect(stacks.undo.recent.map(({ label }) => label)).toEqual(['', 'Wrote Open']);
  });

  test('the undo of an entry from before a migration shows nothing of what its cascade removed', async () => {
    const database = await openDatabase({ folder: tempFolder() });
    atEnd(() => database.close());
    const comments = { read: ({ record, who }) => record.author === who.user };
    const node = (more) => {
      const kind = officeKind({ access: { comments }, ...more });
      return startNetwork({ kinds: [kind], database: { ...database, close() {} } });
    };
    const { ada, bob, write, issue } = await start(await node());
    await write(issue('a', 'A'), put('comments', 'c', { issue: 'a', author: ada.name, text: 'Secret' }));
    await bob.run('write', of(remove('issues', 'a'), put('notes', 'n', { text: 'Mine' })));
    await write(update('notes', 'n', { text: 'Changed' }));
    const records = { comments: (comment) => ({ ...comment, pinned: false }) };
    const next = await node({ version: 2, migrations: { 2: { records } } });
    const result = await bob.via(next).run('history.undo');
    expect(result.events.at(-1).outcome).toBe('failed');
    expect(JSON.stringify([result, await bob.via(next).events()])).not.toContain('Secret');
  });

  test('code that reads a member’s stream without the filter fails', async () => {
    const { ada } = await start();
    const read = (sender) =>
      network.services.dispatcher.read(sender, ada.stream, ({ loaded }) => loaded.model.seq);
    await expect(read({ actor: ada.name, device: null, credential: null })).rejects.toThrow('has read rules');
    expect(await read(SYSTEM)).toBe(2);
  });

  test.each([1, 2])(
    'a first rule, at version %i, reaches what was cached, and a node without it shows nothing',
    async (version) => {
      const database = await openDatabase({ folder: tempFolder() });
      atEnd(() => database.close());
      const node = (...kinds) => startNetwork({ kinds, database: { ...database, close() {} } });
      const old = await node(officeKind({ access: {} }));
      const { ada, bob, write, issue } = await start(old);
      const { seq, events } = await write(issue('a', 'Secret', true));
      const next = await node(officeKind({ version }));
      const resume = async () =>
        (await bob.via(next).device('back', { after: { seq, hash: events[0].hash } })).state;
      expect((await resume()).issues).toEqual({});
      await ada.via(next).run('write', of(put('notes', 'n', {})));
      expect((await resume()).issues).toEqual({});
      const past = [await bob.via(next).events(), await bob.via(next).get(bob.route(`state?at=${seq}`))];
      expect(JSON.stringify(past)).not.toContain('Secret');
      for (const unfit of [old, await node()])
        expect((await bob.via(unfit).request('GET', ada.route('state'))).status).toBe(503);
    },
  );
});
