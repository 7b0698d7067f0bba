import { connect } from 'node:net';
import { describeDatabases, startServer, TestDevice } from './support/index.js';

const nested = (depth) => (depth === 0 ? 1 : [nested(depth - 1)]);
const rename = (title, more = {}) => ({ type: 'session.rename', args: { id: 'a', title }, ...more });
const write = (value, path = '/items/x') => ({
  type: 'items.write',
  args: { label: 'Wrote', writes: [{ op: 'add', path, value }] },
});
const archive = (ids) => ({ type: 'session.archive', args: { ids } });

/** What is wrong, the command, the code, and a word of the cause that the detail must give. */
const BAD_COMMANDS = [
  ['an unknown type', { type: 'session.explode' }, 'invalid', /session\.explode/],
  ['a type that every object has', { type: 'constructor' }, 'invalid', /constructor/],
  ['no type', { type: undefined }, 'invalid', /type/],
  ['an unknown field', rename('t', { dryrun: true }), 'invalid', /dryrun/],
  [
    'an unknown arg',
    { type: 'session.rename', args: { id: 'a', title: 't', colour: 1 } },
    'invalid',
    /colour/,
  ],
  ['args that are a list', { type: 'history.undo', args: [] }, 'invalid', /args/],
  ['a missing arg', { type: 'session.rename', args: { id: 'a' } }, 'invalid', /title/],
  ['a blank title', rename(' \t'), 'invalid', /title/],
  ['a title of 1,001 characters', rename('x'.repeat(1001)), 'invalid', /title/],
  ['a NUL', rename('a\0b'), 'invalid', /NUL/],
  ['a lone surrogate', rename('a\ud800'), 'invalid', /surrogate/],
  ['a NUL in a key', write({ 'a\0': 1 }), 'invalid', /NUL/],
  ['a reserved id', { type: 'session.create', args: { id: '__proto__', title: 't' } }, 'invalid', /id/],
  ['a control character in an id', archive(['a\x1f']), 'invalid', /ids/],
  ['a reserved path', write({}, '/items/constructor'), 'invalid', /constructor|path/],
  ['a path outside the items', write({ role: 'owner' }, '/members/eve'), 'invalid', /items/],
  [
    'bad args for a missing row',
    { type: 'session.rename', args: { id: 'nope', title: '' } },
    'invalid',
    /title/,
  ],
  ['an empty message to no one', { type: 'session.message', args: { id: 'x', text: '' } }, 'invalid', /text/],
  ['steps of 0', { type: 'history.undo', args: { steps: 0 } }, 'invalid', /steps/],
  ['steps as text', { type: 'history.undo', args: { steps: '1' } }, 'invalid', /steps/],
  ['steps with an entry', { type: 'history.undo', args: { steps: 1, entry: 'e' } }, 'invalid', /steps|entry/],
  [
    'a time with no offset',
    { type: 'session.snooze', args: { ids: ['a'], until: '2999-01-01T00:00' } },
    'invalid',
    /until/,
  ],
  [
    'a day that never comes',
    { type: 'session.snooze', args: { ids: ['a'], until: '2999-02-30T00:00:00Z' } },
    'invalid',
    /until/,
  ],
  [
    'a time in the past',
    { type: 'session.snooze', args: { ids: ['a'], until: '2001-01-01T00:00:00Z' } },
    'invalid',
    /until|future/,
  ],
  ['an unknown role', { type: 'member.set', args: { user: 'bo', role: 'king' } }, 'invalid', /role/],
  ['an unconfirmed deletion', { type: 'project.delete', args: { id: 'p' } }, 'invalid', /confirm/],
  ['a malformed expect', rename('t', { expect: [{ path: 'title' }] }), 'invalid', /expect/],
  ['a dryRun that is text', rename('t', { dryRun: 'true' }), 'invalid', /dryRun/],
  ['one unknown id among known ones', archive(['a', 'nope']), 'not_found', /nope/],
  ['a seq past the head', { type: 'history.revert', args: { seq: 1e15 } }, 'not_found', /event/],
  ['an expect that fails', rename('t', { expect: [{ path: '/sessions/a' }] }), 'conflict', /sessions\/a/],
  ['more steps than entries', { type: 'history.undo', args: { steps: 1e9 } }, 'nothing_to_undo', /undo/],
  ['10,001 ids', archive(Array.from({ length: 10_001 }, (_, n) => `${n}`)), 'too_large', /10,?000/],
  ['JSON nested 65 deep', write({ deep: nested(65) }), 'too_large', /64/],
  ['more than 1 MiB', write({ text: 'x'.repeat(1_100_000) }), 'too_large', /MiB/],
];

describeDatabases('bad input', ({ env }) => {
  let server, user;
  beforeAll(async () => {
    server = await startServer({ env: await env() });
    user = await server.user();
    await user.run('session.create', { id: 'a', title: 'First' });
  });

  const head = async () => (await user.get(user.route('state'))).seq;

  test.each(BAD_COMMANDS)('%s is refused over REST', async (_, command, code, cause) => {
    const before = await head();
    const { status, headers, body } = await user.request('POST', user.route('commands'), {
      json: { id: 'c', ...command },
    });
    expect(body).toMatchObject({ status, code, detail: expect.stringMatching(cause) });
    expect(headers['content-type']).toMatch(/^application\/problem\+json/);
    expect(await head()).toBe(before);
  });

  test('on a socket they get the same codes, in order, and spoil none of the commands between them', async () => {
    const [device, before] = [await user.device(), await head()];
    const answers = await Promise.all(
      BAD_COMMANDS.flatMap(([, { type, args, ...more }], n) => [
        device.attempt(type, args, more),
        device.attempt('session.rename', { id: 'a', title: `Good ${n}` }),
      ]),
    );
    expect(answers.map(({ code, seq }) => code ?? seq)).toEqual(
      BAD_COMMANDS.flatMap(([, , code], n) => [code, before + n + 1]),
    );
  });

  test.each([
    ['not JSON', '{"id":'],
    ['empty', ''],
    ['null', 'null'],
    ['a list', '[]'],
    ['not UTF-8', Buffer.from('{"id":"\xff","type":"history.undo"}', 'latin1')],
    ['without an id', '{"type":"history.undo"}'],
    ['a number past a double', '{"id":"c","type":"history.undo","args":{"steps":1e999}}'],
    ['a __proto__ key', '{"id":"c","type":"history.undo","args":{"__proto__":{"steps":1}}}'],
  ])('a body that is %s is invalid', async (_, body) => {
    const answer = await user.request('POST', user.route('commands'), {
      body,
      headers: { 'content-type': 'application/json' },
    });
    expect([answer.status, answer.body.code]).toEqual([400, 'invalid']);
  });

  test('1 MiB is the limit to the byte, over REST and on a socket, and far past it is answered too', async () => {
    const device = await user.device();
    const sized = (id, bytes) => {
      const command = (text) => ({ id, dryRun: true, ...write({ text }) });
      return command('x'.repeat(bytes - JSON.stringify(command('')).length));
    };
    const overRest = async (json) => (await user.request('POST', user.route('commands'), { json })).body;
    const onSocket = ({ type, args, ...more }) => device.attempt(type, args, more);
    for (const send of [overRest, onSocket]) {
      expect((await send(sized('at', 2 ** 20))).preview).toHaveLength(1);
      expect((await send(sized('past', 2 ** 20 + 1))).code).toBe('too_large');
    }
    const headers = { authorization: `Bearer ${user.token}`, 'content-type': 'application/json' };
    const far = { method: 'POST', headers, body: Buffer.alloc(64 << 20, ' ') };
    expect((await fetch(server.url + user.route('commands'), far)).status).toBe(413);
  });

  test('a dry run under an id that has made events shows none', async () => {
    const post = (more) => user.request('POST', user.route('commands'), { json: rename('Once', more) });
    await post({ id: 'once' });
    expect((await post({ id: 'once', dryRun: true })).body).toMatchObject({ events: [], preview: [] });
  });

  test('JSON nested far past the stack is too large, and a byte order mark is no fault', async () => {
    const post = (body) =>
      user.request('POST', user.route('commands'), {
        body,
        headers: { 'content-type': 'application/json; charset=UTF-8' },
      });
    expect((await post(`{"id":"c","args":${'['.repeat(200_000)}${']'.repeat(200_000)}}`)).body.code).toBe(
      'too_large',
    );
    expect(
      (await post(`\ufeff${JSON.stringify({ id: 'bom', ...rename('Saved by Notepad') })}\r\n`)).status,
    ).toBe(200);
  });

  test.each([
    ['state?at=soon', 400],
    ['state?at=-1', 400],
    ['state?at=1&at=2', 400],
    ['state?at=999999', 404],
    ['events?after=1.5', 400],
    ['events?limit=0', 400],
    ['history?limit=x', 400],
    ['nothing', 404],
  ])('GET %s is a %i problem', async (rest, status) => {
    expect((await user.request('GET', user.route(rest))).body).toMatchObject({
      status,
      detail: expect.any(String),
    });
  });

  test.each([
    ['no-kind', 400],
    ['space:a%20b', 400],
    ['space:%00', 400],
    ['space:%E0%A4%A', 400],
    [`space:${'x'.repeat(129)}`, 400],
    ['space:nobodys', 404],
    ['system:admin', 404],
  ])('the stream %s is a %i problem', async (stream, status) => {
    const { body } = await user.request('GET', `/v1/streams/${stream}/state`);
    expect(body).toMatchObject({ status, code: status === 400 ? 'invalid' : 'not_found' });
  });

  test.each([
    [{ authorization: '' }, 'unauthorized'],
    [{ authorization: 'Basic YTpi' }, 'unauthorized'],
    [{ authorization: 'Bearer tb___proto___x' }, 'unauthorized'],
    [{ authorization: 'Bearer tb_constructor_x' }, 'unauthorized'],
    [{ 'turnback-device': 'x'.repeat(129) }, 'invalid'],
    [{ host: 'rebound.example.com' }, 'forbidden'],
    [{ origin: 'https://elsewhere.example.com' }, 'forbidden'],
    [{ origin: 'null' }, 'forbidden'],
  ])('the headers %j are %s', async (headers, code) => {
    expect((await user.request('GET', '/v1/me', { headers })).body.code).toBe(code);
  });

  test.each([
    {},
    { user: '' },
    { user: 'system' },
    { user: 'a\n' },
    { user: 'a', expiresIn: -1 },
    { user: 'a', expiresIn: 1e300 },
    { user: 'a', admin: true },
  ])('a token for %j is invalid', async (json) => {
    expect((await server.admin.request('POST', '/v1/admin/tokens', { json })).body.code).toBe('invalid');
  });

  test('each bad frame is answered, and the socket goes on', async () => {
    const device = await user.device();
    const frame = (event, data) => JSON.stringify({ event, data });
    const frames = [
      '',
      '{',
      'null',
      '[]',
      '{"event":7}',
      Buffer.from('{}'),
      frame('dance', {}),
      frame('command', null),
      frame('command', {}),
      frame('command', { stream: user.stream, id: 7, type: 'history.undo' }),
      frame('subscribe', { stream: 7 }),
      frame('subscribe', { stream: user.stream, after: { seq: -1, hash: '' } }),
      frame('subscribe', { stream: user.stream, pending: ['a\0'] }),
      frame('subscribe', { stream: user.stream, pending: ['a\ud800'] }),
      frame('unsubscribe', {}),
    ];
    for (const text of frames) {
      device.socket.send(text);
      expect([text, await device.next('error', 'snapshot')]).toMatchObject([
        text,
        { status: 400, code: 'invalid' },
      ]);
    }
    await device.caughtUp((await user.run('session.rename', { id: 'a', title: 'Still here' })).seq);
  });

  test.each([
    [
      'a command before hello',
      () => ['command', { stream: user.stream, id: 'c', type: 'history.undo' }],
      'unauthorized',
    ],
    ['a hello with no token', () => ['hello', {}], 'unauthorized'],
    ['a hello with a wrong token', () => ['hello', { token: `${user.token}x` }], 'unauthorized'],
    ['a device that is no name', () => ['hello', { token: user.token, device: {} }], 'invalid'],
    ['a device that cannot be stored', () => ['hello', { token: user.token, device: 'a\ud800' }], 'invalid'],
  ])('%s closes the socket', async (_, frame, code) => {
    const device = await TestDevice.open(server.url);
    device.send(...frame());
    expect((await device.next('error', 'welcome')).code).toBe(code);
    await device.closed();
  });

  test('a socket from another origin is refused', async () => {
    await expect(
      TestDevice.open(server.url, undefined, { origin: 'https://elsewhere.example.com' }),
    ).rejects.toThrow(/403/);
  });

  test('broken HTTP and broken WebSocket bytes leave the server running', async () => {
    const upgrade = (path, host = '127.0.0.1') =>
      `GET ${path} HTTP/1.1\r\nHost: ${host}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n` +
      `Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: ${Buffer.alloc(16).toString('base64')}\r\n\r\n`;
    for (const bytes of [
      '\0\0\0\r\n\r\n',
      upgrade('//'),
      upgrade('/nowhere'),
      upgrade('/v1/sync', '['),
      `${upgrade('/v1/sync')}\xff\xff\xff\xff`,
    ]) {
      const socket = connect(server.port, '127.0.0.1').on('error', () => {});
      socket.end(bytes, 'latin1').resume();
      await new Promise((closed) => socket.once('close', closed));
    }
    expect((await user.request('GET', '/readyz')).status).toBe(200);
  });

  test('the log holds no text and no token of the user', async () => {
    await server.stop();
    for (const secret of [user.token, 'Still here', 'Good 1']) expect(server.log).not.toContain(secret);
    const levels = server.log
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).level);
    expect(Math.max(...levels)).toBeLessThan(50);
  });
});
