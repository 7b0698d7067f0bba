import { describeDatabases, startServer, tempHome, turnback, waitFor, TestUser } from './support/index.js';

const codeOf = (url) => new URL(url).hash.replace('#code=', '');
const linkBy = async (issuer, request = {}) => (await issuer.post('/v1/sign-in/links', request)).url;

function redeem(server, url) {
  return new TestUser({ server, token: 'none' }).request('POST', '/v1/sign-in', {
    json: { code: codeOf(url) },
  });
}

async function pair(issuer, request = {}) {
  const { body } = await redeem(issuer.server, await linkBy(issuer, request));
  return new TestUser({ server: issuer.server, name: body.user, token: body.token, tokenId: body.id });
}

const statusOf = async (user, path = '/v1/me') => (await user.request('GET', path)).status;

describeDatabases('the app’s routes', ({ env, embedded }) => {
  const home = tempHome();
  let server;
  let other;
  beforeAll(async () => {
    const shared = await env();
    server = await startServer({ home, env: shared });
    other = embedded ? server : await startServer({ env: shared });
  });

  test('a link signs in one of those who race for it, on any node', async () => {
    const alice = await server.user();
    const url = await linkBy(alice);
    const answers = await Promise.all([other, server, other, server].map((node) => redeem(node, url)));
    expect(answers.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 401, 401, 401]);
    expect(answers.find(({ status }) => status === 200).body).toMatchObject({
      user: alice.name,
      home: alice.stream,
    });
    expect(answers.find(({ status }) => status === 401).body.detail).toMatch(/already been used/);
  });

  test('a link expires', async () => {
    const { url, expiresAt } = await (await server.user()).post('/v1/sign-in/links', { expiresIn: 0.01 });
    await waitFor('the link to expire', () => Date.now() > Date.parse(expiresAt));
    expect((await redeem(server, url)).body.detail).toMatch(/expired/);
  });

  test('a link grants no more than its maker has, and never admin', async () => {
    const alice = await server.user();
    const ask = async (who, json) => (await who.request('POST', '/v1/sign-in/links', { json })).body.code;
    expect(await ask(alice, { user: 'bob' })).toBe('forbidden');
    expect(await ask(alice, { scope: 'auditor' })).toBe('forbidden');
    expect(await ask(server.admin, { scope: 'admin' })).toBe('invalid');
    expect(await ask(server.admin, { user: 'admin' })).toBe('invalid');

    const auditor = await pair(server.admin, { scope: 'auditor' });
    expect(await ask(auditor, { scope: 'user' })).toBe('forbidden');
    expect((await auditor.request('POST', '/v1/admin/tokens', { json: { user: 'x' } })).status).toBe(403);
  });

  test('a paired device expires with the token that paired it', async () => {
    const { token } = await server.admin.post('/v1/admin/tokens', { user: 'brief', expiresIn: 3600 });
    const phone = await pair(new TestUser({ server, token }));
    const { expiresAt } = await phone.post('/v1/sign-in/links', { expiresIn: 7200 });
    expect(Date.parse(expiresAt) - Date.now()).toBeLessThan(3_660_000);
  });

  test('a user can ask whether a name is anyone’s', async () => {
    const [alice, bob] = [await server.user(), await server.user()];
    const ask = (name) => alice.must('GET', `/v1/sign-in/known?user=${name}`);
    expect([await ask(bob.name), await ask(`${bob.name}x`)]).toEqual([{ known: true }, { known: false }]);

    await bob.get('/v1/me');
    await server.admin.must('DELETE', `/v1/admin/users/${bob.name}`);
    expect(await ask(bob.name)).toEqual({ known: false });
  });

  test('after 50 unknown names, a user learns nothing of any other', async () => {
    const [alice, bob] = [await server.user(), await server.user()];
    const status = async (asker, name) =>
      (await asker.request('GET', `/v1/sign-in/known?user=${name}`)).status;
    for (let n = 0; n < 50; n++) expect(await status(alice, `nobody${n}`)).toBe(200);
    expect([await status(alice, 'nobody'), await status(alice, bob.name)]).toEqual([429, 429]);
    expect([await status(alice, 'nobody7'), await status(bob, 'nobody')]).toEqual([200, 200]);
  });

  test('signing out leaves paired devices in; revoking takes them, and unused links, along', async () => {
    const alice = await server.user();
    const laptop = await pair(alice);
    const phone = await pair(laptop);
    await laptop.must('DELETE', '/v1/sign-in');
    expect([await statusOf(laptop), await statusOf(phone)]).toEqual([401, 200]);

    const unused = await linkBy(phone);
    await server.admin.must('DELETE', `/v1/admin/tokens/${alice.tokenId}`);
    expect(await statusOf(phone)).toBe(401);
    expect((await redeem(server, unused)).status).toBe(401);
  });

  test('serve and pair print links for the local user', async () => {
    const served = await redeem(server, JSON.parse(server.process.stdout).signInUrl);
    const paired = await redeem(server, (await turnback(['pair', '--json'], { home })).json.url);
    expect([served.status, paired.status]).toEqual([200, 200]);
    expect(paired.body.user).toBe(served.body.user);

    const { stdout, stderr } = await turnback(['pair'], { home });
    expect(stdout).toMatch(/█[^]*\/#code=/);
    expect(stderr).toMatch(/TLS.*TURNBACK_PUBLIC_URL/);
  });

  test('a session’s messages come in pages, to members only', async () => {
    const alice = await server.user();
    for (const id of ['a/ü "1"', 'b']) await alice.run('session.create', { id, title: id });
    for (const text of ['one', 'two', 'three']) {
      await alice.run('session.message', { id: 'a/ü "1"', text });
      await alice.run('session.message', { id: 'b', text: 'other' });
    }
    const route = alice.route(`messages?session=${encodeURIComponent('a/ü "1"')}&limit=2`);
    const { events } = await alice.get(route);
    expect(events.map(({ text }) => text)).toEqual(['three', 'two']);
    expect((await alice.get(`${route}&before=${events[1].seq}`)).events.map(({ text }) => text)).toEqual([
      'one',
    ]);
    expect(await statusOf(await server.user(), route)).toBe(404);
  });
});
