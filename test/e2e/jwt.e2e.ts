import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { jwtCheck } from '#server/auth/jwt';
import { atEnd, startServer, tempHome, TestDevice, TestUser, turnback, waitFor } from '../support/index.js';

const provider = { keys: [], down: false };
const inSeconds = (seconds) => Math.floor(Date.now() / 1000) + seconds;
const claims = (more) => ({
  iss: 'https://id.example',
  aud: 'undo',
  sub: 'auth0|ada',
  exp: inSeconds(600),
  ...more,
});
let server, sign, jwksUrl;

/** Makes a key, and returns the function that signs with it. */
async function newKey(kid, { published = true, named = true, alg = 'ES256' } = {}) {
  const { publicKey, privateKey } = await generateKeyPair(alg);
  if (published) provider.keys.push({ ...(await exportJWK(publicKey)), kid });
  return (more?) =>
    new SignJWT(claims(more)).setProtectedHeader({ alg, ...(named && { kid }) }).sign(privateKey);
}

const me = async (token) =>
  (await new TestUser({ server, token: await token }).request('GET', '/v1/me')).body;

beforeAll(async () => {
  const jwks = createServer((_, response) =>
    response.writeHead(provider.down ? 502 : 200).end(JSON.stringify(provider)),
  );
  await once(jwks.listen(0, '127.0.0.1'), 'listening');
  atEnd(() => jwks.close().closeAllConnections());
  sign = await newKey('first');
  jwksUrl = `http://127.0.0.1:${jwks.address().port}/jwks.json`;
  const env = {
    TURNBACK_JWKS_URL: jwksUrl,
    TURNBACK_JWT_ISSUER: 'https://id.example',
    TURNBACK_JWT_AUDIENCE: 'undo, https://app.example',
  };
  server = await startServer({ env });
});

test('an unreachable provider is unavailable, which signs nobody out', async () => {
  provider.down = true;
  expect(await me(sign())).toMatchObject({ status: 503, code: 'unavailable' });
  expect(await me(sign({ iss: 'https://other.example' }))).toMatchObject({ status: 401 });
  await server.user();
  provider.down = false;
  expect(await me(sign())).toMatchObject({ user: 'auth0|ada' });
});

test('a provider’s user is known to those who share from their first sign-in on', async () => {
  const owner = await server.user();
  expect(await owner.get('/v1/sign-in/known?user=grace')).toEqual({ known: false });
  await me(sign({ sub: 'grace' }));
  expect(await owner.get('/v1/sign-in/known?user=grace')).toEqual({ known: true });
});

test.each([
  ['another issuer', () => sign({ iss: 'https://other.example' }), /iss/],
  ['another audience', () => sign({ aud: 'mail' }), /aud/],
  [
    'another audience, issued to our app',
    () => sign({ aud: 'mail', azp: 'undo', client_id: 'undo' }),
    /"aud" is "mail"/,
  ],
  [
    'Keycloak’s audience from another issuer',
    () => sign({ aud: 'account', azp: 'undo' }),
    /"aud" is "account"/,
  ],
  ['no audience and no app', () => sign({ aud: undefined }), /no "aud", "client_id" or "azp"/],
  ['another origin', () => sign({ aud: undefined, azp: 'https://app.example.org' }), /"azp" is/],
  ['another client', () => sign({ aud: undefined, client_id: 'mail', azp: 'undo' }), /"client_id" is "mail"/],
  ['a pending sign-in', () => sign({ sts: 'pending' }), /pending/],
  ['an expiry that has just passed', () => sign({ exp: inSeconds(-2) }), /expired/],
  ['no expiry', () => sign({ exp: undefined }), /exp/],
  ['a later start', () => sign({ nbf: inSeconds(300) }), /nbf/],
  ['no subject', () => sign({ sub: undefined }), /sub/],
  ['the subject admin', () => sign({ sub: 'admin' }), /reserved/],
  ['no signature', () => new UnsecuredJWT(claims({})).encode(), /refused/],
  [
    'a shared secret',
    () => new SignJWT(claims({})).setProtectedHeader({ alg: 'HS256' }).sign(new Uint8Array(32)),
    /no key/,
  ],
  [
    'a stranger’s key under a known name',
    async () => (await newKey('first', { published: false }))(),
    /signature/,
  ],
  ['an unknown key', async () => (await newKey('strange', { published: false }))(), /no key/],
])('a JWT with %s is refused', async (_, make, cause) => {
  expect(await me(make())).toMatchObject({ status: 401, detail: expect.stringMatching(cause) });
});

test('a JWT with no audience is accepted by the app that it was issued to', async () => {
  for (const app of [{ azp: 'https://app.example' }, { client_id: 'undo' }])
    expect(await me(sign({ aud: undefined, ...app }))).toMatchObject({ user: 'auth0|ada' });
});

const COGNITO = 'https://cognito-idp.eu-west-1.amazonaws.com/eu-west-1_pool';
const KEYCLOAK = 'https://id.example/realms/team';

test.each([
  [
    'Clerk',
    'https://app.example',
    { iss: 'https://clerk.app.example', azp: 'https://app.example', sid: 's', sts: 'active' },
  ],
  ['Cognito, for access', 'web', { iss: COGNITO, client_id: 'web', token_use: 'access' }],
  ['Cognito, for identity', 'web', { iss: COGNITO, aud: 'web', token_use: 'id' }],
  ['Firebase', 'project', { iss: 'https://securetoken.google.com/project', aud: 'project' }],
  ['Keycloak, by default', 'web', { iss: KEYCLOAK, aud: 'account', azp: 'web' }],
  ['Keycloak, with a mapper', 'undo', { iss: KEYCLOAK, aud: ['undo', 'account'], azp: 'web' }],
  ['Supabase', 'authenticated', { iss: 'https://project.supabase.co/auth/v1', aud: 'authenticated' }],
])('a token of %s is accepted for its audience alone', async (name, audience, given) => {
  const token = await (await newKey(name, { alg: 'RS256' }))({ aud: undefined, ...given });
  const check = (listed) => jwtCheck({ jwksUrl, issuer: given.iss, audience: listed })(token);
  expect(await check(audience)).toMatchObject({ user: 'auth0|ada' });
  await expect(check('other,')).rejects.toMatchObject({ code: 'unauthorized' });
});

test('a new key works at once, named or not, and the one that it replaced stops', async () => {
  const old = sign;
  provider.keys = [];
  const unnamed = [await newKey('a', { named: false }), await newKey('b', { named: false })];
  sign = await newKey('second');
  for (const each of [...unnamed, sign]) expect(await me(each())).toMatchObject({ user: 'auth0|ada' });
  expect(await me(old())).toMatchObject({ status: 401 });
  provider.keys = [];
  sign = await newKey('second');
  expect(await me(sign())).toMatchObject({ user: 'auth0|ada' });
});

test('a socket closes when its JWT expires, unless it has renewed it', async () => {
  const [lapsing, renewing] = await waitFor('both to sign in before the expiry', async () => {
    const [brief, lasting] = [await sign({ exp: inSeconds(2) }), await sign()];
    const devices = [await TestDevice.open(server.url), await TestDevice.open(server.url)];
    for (const device of devices) device.send('hello', { token: brief });
    devices[1].send('hello', { token: lasting });
    const answer = (device) => device.next('welcome', 'error');
    for (const device of [...devices, devices[1]]) if ((await answer(device)).code) return false;
    return devices;
  });
  expect(await lapsing.next('error')).toMatchObject({ code: 'unauthorized' });
  await waitFor('the socket to close', () => lapsing.closeCode);
  renewing.send('ping', {});
  await renewing.next('pong');
});

test('the three variables go together', async () => {
  const { code, stderr } = await turnback(['serve', '--port', '0'], {
    home: tempHome(),
    env: { TURNBACK_JWT_ISSUER: 'me' },
  });
  expect([code, stderr]).toEqual([2, expect.stringContaining('TURNBACK_JWKS_URL and TURNBACK_JWT_AUDIENCE')]);
});
