/** Erasing a person from an app's own kind. All that Zelda writes has `zq` in it, and must be nowhere afterwards. */
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { z } from 'zod';
import { collection } from '#engine';
import { Log } from '#log';
import { action, deskKind } from './support/desk-kind.js';
import { serveKinds } from './support/erasing.js';
import { TestUser, atEnd, describeDatabases, waitFor } from './support/index.js';
import { anyArgs } from './support/network.js';
import { filesWith, rowsOf, tracesOf } from './support/traces.js';

const serve = (database, options = { kinds: [deskKind()] }) => serveKinds(database, options);

const labels = async (user) => (await user.history()).undo.map(({ label }) => label);

describeDatabases('erasing a person', (backend) => {
  let database, server;
  beforeAll(async () => {
    database = await backend.open();
    server = await serve(database);
  });

  test('what is theirs goes, and the rest of the team’s work stays and can be undone', async () => {
    const [zelda, bob, carol] = await server.team('zq-zelda', '77', '5');
    const [phone, shared] = [await zelda.device('zq-phone'), await zelda.device('laptop')];
    await (await bob.device('laptop')).run('add', { id: 'b', text: 'Bob’s own' });
    await phone.run('add', { id: 'z', text: 'zq title of hers', state: 'open' });
    await shared.run('add', { id: 'secret', text: 'zq secret', private: true, extra: 'zq unlisted' });
    await zelda.run('note', { id: 'n', issue: 'secret', text: 'zq note' });
    await zelda.run('add', { id: 'gone', text: 'x', private: true, extra: 'zq removed' });
    await zelda.run('remove', { id: 'gone' });
    await zelda.run('note', { id: 'm', issue: 'b', text: 'zq public note' });
    await bob.run('vote', { id: 'z' });
    await bob.run('set', { id: 'z', body: 'Bob’s body' });
    await carol.run('copy', { id: 'z', to: 'copy' });
    await carol.run('rename', { id: 'z', text: 'zq title of hers, and Carol’s' });
    const alone = await zelda.create('desk');
    await alone.run('add', { id: 'a', text: 'a', extra: 'zq alone' });

    const before = await server.state(zelda);
    const preview = await server.erase(zelda.name, { dryRun: true });
    expect(await server.state(zelda)).toEqual(before);
    const { pseudonym, streams, ...erased } = await server.erase(zelda.name);
    expect(erased).toMatchObject({ tokens: 1, devices: 1 });
    const ofDesks = (all) => all.filter(({ stream }) => stream.startsWith('desk:'));
    expect(ofDesks(streams)).toEqual(ofDesks(preview.streams));
    expect(streams).toContainEqual(
      expect.objectContaining({ stream: zelda.stream, successor: '77', dropped: 2 }),
    );

    expect(await tracesOf(/zq/, server)).toEqual([]);
    expect(
      ['zq ', 'zq-zelda', 'zq-phone']
        .flatMap((text) => filesWith(text, server.home))
        .filter((file) => file.includes('revocations')),
    ).toEqual([]);
    await waitFor('her socket to close', () => phone.closeCode);
    expect((await zelda.request('GET', '/v1/me')).status).toBe(401);
    expect(await server.state(alone)).toEqual({
      members: { [pseudonym]: { role: 'owner' } },
      issues: {},
      notes: {},
    });
    const state = await server.state(bob);
    expect(state.members).toEqual({ 77: { role: 'owner' }, 5: { role: 'editor' } });
    expect(state.notes).toEqual({ m: { issue: 'b', text: '[erased]', by: pseudonym } });
    expect(state.issues).toEqual({
      b: before.issues.b,
      z: { ...before.issues.z, title: '[erased], and Carol’s', author: pseudonym },
      copy: { ...before.issues.copy, title: '[erased]' },
    });

    const { events } = await server.admin.get(`/v1/admin/streams/${bob.stream}/events?checked=true`);
    expect(events.filter(({ erased }) => !erased).map(({ type }) => type)).toEqual([
      'member.set',
      'member.set',
      'add',
      'vote',
      'stream.erase',
    ]);
    expect(events.slice(4, 6).map(({ actor, device }) => [actor, device])).toEqual([
      [pseudonym, expect.stringContaining(pseudonym)],
      [pseudonym, 'laptop'],
    ]);
    expect(await labels(bob)).toEqual(['Voted', 'Added “Bob’s own”']);
    await bob.run('history.undo');
    expect((await bob.state()).issues.z.votes).toBe(0);
    await server.isSound(bob);

    // Bob's body was written by an event that is erased by now.
    await server.erase('77');
    expect(await tracesOf(/Bob’s/, server)).toEqual([]);
    expect((await carol.state()).members).toEqual({ 5: { role: 'owner' } });
    await server.isSound(bob);
  });

  test('members still read, of the events that stay, just what they could before', async () => {
    const [bob, zelda, carol, dan] = await server.team('bob', 'zq-reader', 'carol', 'dan');
    await bob.run('add', { id: 'open', text: 'Open' });
    await bob.run('add', { id: 'own', text: 'Secret', private: true });
    await bob.run('note', { id: 'hidden', issue: 'own', text: 'Secret note' });
    await bob.run('set', { id: 'own', private: false, title: 'Shown' });
    await zelda.run('add', { id: 'z', text: 'zq title' });
    const { seq: voted } = await bob.run('vote', { id: 'z' });
    for (const id of ['before', 'after']) {
      await bob.run('add', { id, text: `Goes ${id}` });
      await bob.run('note', { id, issue: 'open', text: `Note ${id}` });
    }
    await bob.run('history.undo');
    await bob.run('remove', { id: 'before' });
    const seenBy = async (user) =>
      (await user.events()).map(({ erased, hidden, label }) => (erased ? null : hidden ? 'hidden' : label));

    for (const person of [zelda, dan]) {
      const before = [await seenBy(bob), await seenBy(carol)];
      await server.erase(person.name);
      if (person === zelda) await bob.run('remove', { id: 'after' });
      await server.start();
      for (const [at, user] of [bob, carol].entries()) {
        const now = (await seenBy(user)).slice(0, before[at].length);
        // The event that showed Carol a record needs the whole of it as it was then.
        expect(now).toEqual(before[at].map((label, n) => (now[n] === null ? null : (label ?? 'hidden'))));
      }
      expect(await seenBy(carol)).toEqual(
        expect.arrayContaining(['Added “Goes before”', 'Added “Goes after”', 'Voted']),
      );
      expect(JSON.stringify(await carol.events())).not.toMatch(/Secret(?! note)/);
    }
    await carol.run('history.revert', { seq: voted });
    expect((await carol.state()).issues.z.votes).toBe(0);
    expect(await tracesOf(/zq/, server)).toEqual([]);
  });

  test.each([
    ['asks for a field', ({ record }) => !Object.hasOwn(record, 'private')],
    ['lists the fields', ({ record }) => !Object.keys(record).includes('private')],
    ['copies the record', ({ record }) => !{ ...record }.title?.startsWith('Secret')],
  ])('a rule that %s hides the same past afterwards', async (_, isOpen) => {
    const access = { issues: { read: (input) => input.who.role === 'owner' || isOpen(input) } };
    const own = await serve(await backend.open(), { kinds: [deskKind(1, { access })] });
    const [bob, zelda, carol] = await own.team('bob', 'zelda', 'carol');
    await bob.run('add', { id: 'gone', text: 'Secret', private: true });
    await bob.run('remove', { id: 'gone' });
    await own.erase(zelda.name);
    expect(JSON.stringify(await carol.events())).not.toContain('Secret');
    expect(JSON.stringify(await bob.events())).toContain('Secret');
  });

  test('a member from the time of format 1 keeps their token when someone else is erased', async () => {
    const issuedAt = new Date(Date.now() - 1000);
    const authenticate = (user) => ({ user, issuedAt });
    const own = await serve(await backend.open(), { kinds: [deskKind()], authenticate });
    // Format 1 gave these ids, and noted no sign-ins.
    const { db } = own.app.get(Log);
    const rows = ['bob', 'zelda'].map((name) => ({ id: name.padEnd(20, '0'), name, salt: null }));
    await db.updateTable('turnback.meta').set({ salt: null }).execute();
    await db.insertInto('turnback.names').values(rows).execute();
    await own.team('owner', 'bob', 'zelda');
    await own.erase('zelda');
    await own.start();
    const statusOf = async (token) =>
      (await new TestUser({ server: own, token }).request('GET', '/v1/me')).status;
    expect(await Promise.all(['bob', 'zelda'].map(statusOf))).toEqual([200, 401]);
  });

  test('no name can be tried against their id, and a new user of that name is someone else', async () => {
    const [user] = await server.team('zq-again', 'other');
    const { names } = server.app.get(Log);
    const id = await names.find(user.name);
    const { pseudonym } = await server.erase(user.name);
    const rows = await rowsOf(server);
    expect(rows).toContainEqual({ table: 'names', id, name: pseudonym, salt: null });
    expect(rows.find(({ table }) => table === 'meta').salt).toBeNull();
    expect(
      (await server.admin.request('POST', '/v1/admin/tokens', { json: { user: pseudonym } })).status,
    ).toBe(400);
    await expect(server.erase(user.name)).rejects.toThrow(/404/);

    const [again] = await server.team(user.name);
    expect(await names.find(user.name)).not.toBe(id);
    expect((await again.events())[0].actor).toBe(user.name);
    await server.erase(user.name);
  });

  test('their text is still found after the stream’s past was erased', async () => {
    const [bob, zelda] = await server.team('bob', 'zq-earlier');
    await zelda.run('add', { id: 'z', text: 'zq lunch with Eve' });
    await bob.run('set', { id: 'z', body: 'Kept' });
    await server.admin.post(`/v1/admin/streams/${bob.stream}/erase`, { texts: ['Eve'] });
    await server.erase(zelda.name);
    expect((await bob.state()).issues.z).toMatchObject({ title: '[erased]', body: 'Kept' });
    expect(await tracesOf(/zq/, server)).toEqual([]);
  });

  test('someone who left, or was only ever named, is erased too, and a namesake is not', async () => {
    const [bob, left, namesake] = await server.team('bob', 'zq', 'zq.b');
    await left.run('add', { id: 'z', text: 'Written by the one who left' });
    await left.run('member.set', { user: left.name, role: null });
    await namesake.run('add', { id: 'n', text: 'The namesake’s' });
    await bob.run('set', { id: 'n', watchers: ['zq-stranger'] });
    await server.erase('zq-stranger');
    await server.erase(left.name);
    expect(await tracesOf(/zq(?!\.b)|who left/, server)).toEqual([]);
    expect((await bob.events()).map(({ label }) => label)).toContain('Made zq.b editor');
    expect(await labels(namesake)).toHaveLength(1);
    await server.erase(namesake.name);
  });

  test.each(['mark', 'a', '7'])('the name “%s” takes no event that has it by chance', async (name) => {
    const nudge = action(({ issues }, { id, about }) => ({
      label: `Nudged ${issues[about].author}`,
      changes: [{ update: 'issues', id, fields: { nudged: true } }],
    }));
    const actions = { add: deskKind().actions.get('add'), note: deskKind().actions.get('note'), nudge };
    const history = { scope: name === '7' ? () => 'page:7' : 'actor', depth: Infinity };
    const own = await serve(await backend.open(), { kinds: [deskKind(1, { actions, history })] });
    const [bob, person] = await own.team('bob', name);
    await person.run('add', { id: 'z', text: 'zq theirs' });
    await bob.run('add', { id: '7', text: 'Mark a page as 7 of 9' });
    await bob.run('note', { id: 'n', issue: '7', text: 'Soon' });
    await bob.run('nudge', { id: '7', about: 'z' });
    await bob.run('history.undo');

    const { unreached } = await own.erase(name);
    expect(await tracesOf(/zq|Nudged/, own)).toEqual([]);
    expect(await labels(bob)).toEqual(['Noted', 'Added “Mark a page as 7 of 9”']);
    expect(await tracesOf(/Made a token for bob/, own)).not.toEqual([]);
    expect(unreached.join()).not.toMatch(/names of streams/);
    await own.isSound(bob);
  });

  test.each(['editor', 'user', 'completed', 'stream'])(
    'the name “%s” takes no event with that value',
    async (name) => {
      const history = { scope: 'stream', depth: Infinity };
      const own = await serve(await backend.open(), { kinds: [deskKind(1, { history })] });
      const [bob, person] = await own.team('bob', name, 'carol');
      await bob.run('add', { id: 'b', text: 'Bob’s' });
      await bob.run('set', { id: 'b', state: 'completed' });
      await (await person.device('open')).run('add', { id: 'z', text: 'zq theirs' });
      const { unreached } = await own.erase(name);
      expect(await tracesOf(/zq/, own)).toEqual([]);
      expect(unreached.join().includes('name of a shared history')).toBe(name === 'stream');
      expect((await bob.events()).map(({ label }) => label)).toContain('Made carol editor');
      expect(await tracesOf(/Made a token for bob/, own)).not.toEqual([]);
      expect(await labels(bob)).toEqual(['Edited “Bob’s”', 'Added “Bob’s”']);
      await bob.run('history.undo');
      await own.isSound(bob);
    },
  );

  test('the keys that they wrote go, and the names of a value’s parts stay', async () => {
    const change = (args, fields) => ({
      args,
      run: ({ issues }, { id, ...rest }) => ({
        label: 'Changed',
        changes: [{ update: 'issues', id, fields: fields(rest, issues[id]) }],
      }),
    });
    const actions = {
      ...Object.fromEntries(['add', 'set', 'copy'].map((type) => [type, deskKind().actions.get(type)])),
      link: change(z.object({ id: z.string(), link: z.object({ address: z.string() }) }), ({ link }) => ({
        link,
      })),
      tag: change(anyArgs, ({ tag }, { tags }) => ({
        tags: { ...tags, [tag.toLowerCase()]: { count: true } },
      })),
    };
    const collections = {
      issues: collection({ fields: { tags: 'map' }, personal: ['tags', 'link', 'body'], users: ['author'] }),
    };
    const own = await serve(await backend.open(), {
      kinds: [deskKind(1, { actions, collections, access: {} })],
    });
    const [bob, zelda, carol] = await own.team('bob', 'zelda', 'carol');
    await bob.run('add', { id: 'a', text: 'A' });
    await bob.run('add', { id: 'b', text: 'B' });
    for (const [user, tag] of [
      [zelda, 'ZQone'],
      [bob, 'bobs'],
      [zelda, 'zq two'],
    ])
      await user.run('tag', { id: 'a', tag });
    await zelda.run('link', { id: 'a', link: { address: 'zq link of hers' } });
    await zelda.run('set', { id: 'a', body: { answer: [{ 'zq three': true, b: true }] } });
    await bob.run('set', { id: 'b', body: { answer: [], 'Bob’s key': true } });
    await bob.run('copy', { id: 'a', to: 'c' });

    await own.erase(zelda.name);
    expect(await tracesOf(/zq ?(one|two|three|link)/i, own)).toEqual([]);
    const { issues } = await carol.state();
    const count = { count: true };
    for (const { tags, link, body } of [issues.a, issues.c]) {
      expect(tags).toEqual({ '[erased]': count, bobs: count, '[erased] 2': count });
      expect([Object.keys(link), body]).toEqual([['address'], { answer: [{ '[erased]': true, b: true }] }]);
    }
    await own.admin.post(`/v1/admin/streams/${bob.stream}/erase`, {});
    await own.erase(bob.name);
    expect(await tracesOf(/bobs|Bob’s key/i, own)).toEqual([]);
  });

  test('a default title, or the same words typed by someone else, is not theirs', async () => {
    const [bob, zelda] = await server.team('bob', 'zq-default');
    for (const user of [zelda, bob]) {
      await user.run('draft', { id: `${user.name.length}` });
      await user.run('add', { id: `typed${user.name.length}`, text: 'Weekly planning' });
    }
    await server.erase(zelda.name);
    expect(Object.values((await bob.state()).issues).map(({ title }) => title)).toEqual([
      'A new draft',
      '[erased]',
      '[erased]',
      'Weekly planning',
    ]);
    expect(await labels(bob)).toHaveLength(2);
  });

  test('commands that arrive meanwhile are kept', async () => {
    const [bob, zelda] = await server.team('bob', 'zq-busy');
    await zelda.run('add', { id: 'z', text: 'zq busy title' });
    let [votes, done] = [0, false];
    const erasing = server.erase(zelda.name).finally(() => (done = true));
    for (; !done; votes++) {
      await bob.run('vote', { id: 'z' });
      await bob.run('set', { id: 'z', state: votes });
    }
    await erasing;
    expect((await bob.state()).issues.z.votes).toBe(votes);
    expect(await tracesOf(/zq/, server)).toEqual([]);
    await server.isSound(bob);
  });

  test('an erasure that fails half way keeps them out, and the next start finishes it', async () => {
    const [bob, zelda] = await server.team('bob', 'zq-halfway');
    await zelda.run('add', { id: 'z', text: 'zq halfway' });
    for (const table of ['names', 'purges']) {
      await database.pool.query(`alter table turnback.${table} add constraint fault check (false) not valid`);
      await expect(server.erase(zelda.name)).rejects.toThrow(/50\d/);
      await database.pool.query(`alter table turnback.${table} drop constraint fault`);
      await expect(server.user(zelda.name)).rejects.toThrow(/being erased/);
      if (table === 'purges') break;
      await (await bob.create('desk')).run('member.set', { user: zelda.name, role: 'editor' });
    }
    await server.start();
    await waitFor(
      'the erasure to finish',
      async () => !(await tracesOf(/zq/, server).catch(() => [1])).length,
    );
    await server.isSound(bob);
  });

  test('a rule that objects stops it before anything changes', async () => {
    const issues = ({ after, state }) =>
      after?.title === '[erased]' && after.strict
        ? 'It needs a title'
        : after && !state.members[after.author]
          ? 'No such author'
          : undefined;
    await server.start({ kinds: [deskKind(1, { rules: { issues } })] });
    const [bob, zelda] = await server.team('bob', 'zq-rules');
    await zelda.run('add', { id: 'z', text: 'zq strict', strict: true });
    await expect(server.erase(zelda.name)).rejects.toThrow(/409.*would break \/issues\/z: It needs a title/);
    await zelda.run('set', { id: 'z', strict: false });
    const { pseudonym } = await server.erase(zelda.name);
    expect((await bob.state()).members[pseudonym]).toEqual({ role: 'viewer' });
    expect(await tracesOf(/zq/, server)).toEqual([]);
  });

  test('a private record that a reference holds is blanked, and the reference stays', async () => {
    const collections = {
      issues: collection({ personal: ['title'], users: ['author'] }),
      notes: collection({ fields: { issue: { ref: 'issues', onRemove: 'refuse' } } }),
    };
    const access = { issues: { read: ({ record, who }) => !record.private || record.author === who.user } };
    const own = await serve(await backend.open(), { kinds: [deskKind(1, { collections, access })] });
    const [bob, zelda] = await own.team('bob', 'zq-held');
    await zelda.run('add', { id: 'z', text: 'zq held', extra: 'zq unlisted' });
    await bob.run('note', { id: 'n', issue: 'z', text: 'Bob’s note' });
    await zelda.run('set', { id: 'z', private: true });
    await own.erase(zelda.name);
    expect(await own.state(bob)).toMatchObject({
      issues: { z: { title: '[erased]' } },
      notes: { n: { issue: 'z', text: 'Bob’s note' } },
    });
    expect(await tracesOf(/zq/, own)).toEqual([]);
    await own.isSound(bob);
  });

  test('users of an app’s own sign-in, and of an identity provider, are listed, removed and erased', async () => {
    const { publicKey, privateKey } = await generateKeyPair('ES256');
    const keys = JSON.stringify({ keys: [await exportJWK(publicKey)] });
    const provider = createServer((_, response) => response.end(keys)).listen(0, '127.0.0.1');
    await once(provider, 'listening');
    atEnd(() => provider.close().closeAllConnections());
    const jwt = { jwksUrl: `http://127.0.0.1:${provider.address().port}`, issuer: 'id', audience: 'desk' };
    const issuedAt = new Date();
    const authenticate = (token) => (token === 'session' ? { user: 'zq/app@example.com', issuedAt } : null);
    // Earlier tests have erased people, and a JWT is dated by the second.
    await sleep(1000);
    await server.start({ jwt, authenticate });
    const sign = (sub) =>
      new SignJWT({ iss: 'id', aud: 'desk', sub })
        .setProtectedHeader({ alg: 'ES256' })
        .setIssuedAt()
        .setExpirationTime('1h')
        .sign(privateKey);
    const statusOf = async (token) => (await new TestUser({ server, token }).request('GET', '/v1/me')).status;
    const [token, colleague] = [await sign('zq|jwt'), await sign('colleague')];
    for (const each of [token, colleague]) expect(await statusOf(each)).toBe(200);

    for (const given of [
      { name: 'zq/app@example.com', token: 'session' },
      { name: 'zq|jwt', token },
    ]) {
      const user = await new TestUser({ server, ...given }).create('desk');
      const device = await user.device();
      await device.run('add', { id: 'a', text: 'zq outside' });
      expect((await server.admin.get('/v1/admin/users')).users).toContainEqual({ user: user.name });
      if (given.token === 'session') {
        await server.admin.must('DELETE', `/v1/admin/users/${encodeURIComponent(user.name)}`);
        await waitFor('the socket to close', () => device.closeCode);
      }
      await server.erase(user.name);
      await waitFor('the socket to close', () => device.closeCode);
    }
    expect(await statusOf(token)).toBe(401);
    expect(await statusOf(await sign('newcomer'))).toBe(200);

    await server.start({ jwt, authenticate });
    expect(await Promise.all([token, 'session', colleague].map(statusOf))).toEqual([401, 401, 200]);
    expect(await tracesOf(/zq/, server)).toEqual([]);
    // A new account of that name doesn't bring the old token back.
    expect(await statusOf(await sign('zq|jwt'))).toBe(200);
    expect(await statusOf(token)).toBe(401);
    await server.erase('zq|jwt');
  });

  test('a blob that they attached goes, though no record has its hash', async () => {
    const attach = action((_, { id, file, blob }) => ({
      label: 'Attached',
      changes: [{ put: 'issues', id, record: { title: file, author: 'bob' } }],
      blobs: [blob],
    }));
    await server.start({ kinds: [deskKind(1, { actions: { attach } })] });
    const [bob, zelda] = await server.team('bob', 'zq-files');
    const hashes = [];
    for (const [id, user] of [bob, zelda].entries()) {
      const [body, blob] = [Buffer.from(user.name), createHash('sha256').update(user.name).digest('hex')];
      await user.request('PUT', user.route(`blobs/${blob}`), { body });
      await user.run('attach', { id: `${id}`, file: `${user.name}.png`, blob });
      hashes.push(blob);
    }
    await server.erase(zelda.name);
    expect((await rowsOf(server)).filter(({ table }) => table === 'blobs').map(({ hash }) => hash)).toEqual([
      hashes[0],
    ]);
  });
});
