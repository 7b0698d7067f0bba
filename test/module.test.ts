import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { text } from 'node:stream/consumers';
import { Body, Catch, Controller, Get, Logger, Post, UnauthorizedException } from '@nestjs/common';
import { WsAdapter } from '@nestjs/platform-ws';
import { SubscribeMessage, WebSocketGateway } from '@nestjs/websockets';
import { errors } from 'jose';
import pg from 'pg';
import supertest from 'supertest';
import { SYSTEM, TurnbackError, TurnbackService } from 'turnback';
import { createClient, Rest } from 'turnback/client';
import WebSocket from 'ws';
import { board } from './support/board-kind.js';
import { startHostApp } from './support/host-app.js';
import { atEnd, describePostgres, postgresUrl, tempFolder, TestDevice, waitFor } from './support/index.js';

@Controller()
class OwnController {
  constructor(private readonly turnback: TurnbackService) {}

  @Post('echo')
  echo(@Body() body) {
    return body;
  }

  @Get('secret')
  secret() {
    return this.turnback.state('eve', 'board:nobodys');
  }
}

@WebSocketGateway({ path: '/chat' })
class OwnGateway {
  @SubscribeMessage('shout')
  shout() {
    return { event: 'heard' };
  }
}

@Catch()
class TeapotFilter {
  catch(_, host) {
    host.switchToHttp().getResponse().status(418).send('teapot');
  }
}

const add = (id, title = id) => ({ type: 'card.add', args: { id, title } });

/** A pool that reads every type its own way. */
async function oddPool() {
  const types = { getTypeParser: () => (value) => `odd ${value}` };
  const pool = new pg.Pool({ connectionString: await postgresUrl(), types, max: 2 });
  atEnd(() => pool.end());
  return pool;
}

describePostgres('in an app with its own pool', () => {
  let pool;
  beforeAll(async () => (pool = await oddPool()));

  test.each(['Express', 'Fastify'])(
    'on %s, the app’s globals and Turnback’s leave each other alone',
    async (platform) => {
      const [lines, passed] = [[], []];
      const logger = { log: (line) => lines.push(line), error() {}, warn() {} };
      const prepare = (app) => {
        app.setGlobalPrefix('api');
        app.useWebSocketAdapter(new WsAdapter(app));
        app.use((request, _, next) => (passed.push(request.originalUrl), next()));
        app.useGlobalPipes({
          transform: (value, { type }) => (type === 'body' ? { ...value, piped: true } : value),
        });
        app.useGlobalGuards({
          canActivate: (context) =>
            context.getType() === 'ws' || 'x-pass' in context.switchToHttp().getRequest().headers,
        });
        app.useGlobalFilters(new TeapotFilter());
      };
      const more = { controllers: [OwnController], providers: [OwnGateway] };
      const { app, origin, user } = await startHostApp(
        { pool, prefix: '/api/undo' },
        { platform, more, prepare, logger },
      );

      const ada = await user('ada').create('board');
      const phone = await ada.device();
      const title = 'x'.repeat(500_000);
      await ada.run('card.add', { id: 'a', title });
      await phone.caughtUp((await ada.run('card.rename', { id: 'a', title: 'short' })).seq);
      await phone.run('history.undo');
      expect(phone.state.cards).toEqual({ a: { title, lane: 'todo' } });
      expect(await ada.attempt('card.add', {})).toMatchObject({ status: 400, code: 'invalid' });
      const http = supertest(app.getHttpServer());
      await http
        .get('/api/undo/v1/me')
        .set({ authorization: 'Bearer as:ada', host: 'app.example' })
        .expect(200);
      expect((await ada.get('/v1/openapi.json')).servers).toMatchObject([{ url: '/api/undo' }]);
      expect((await ada.request('POST', '/v1/sign-in/links', { json: {} })).status).toBe(404);
      expect(passed).toEqual([]);

      await http.post('/api/echo').send({ a: 1 }).expect(418);
      await http.post('/api/echo').set('x-pass', '').send({ a: 1 }).expect(201, { a: 1, piped: true });
      const chat = new WebSocket(`ws${origin.slice(4)}/chat`);
      await once(chat, 'open');
      chat.send('{"event":"shout"}');
      expect(String((await once(chat, 'message'))[0])).toBe('{"event":"heard"}');
      chat.close();
      if (platform === 'Fastify')
        expect((await app.inject({ url: '/api/undo/readyz' })).json()).toEqual({ ready: true });

      new Logger().log('still heard');
      expect(lines).toContain('still heard');
      expect(lines.filter((line) => /v1|CoreModule/.test(line))).toEqual([]);
      await app.close();
      await waitFor('the socket to close', () => phone.closeCode === 1001);
      expect((await pool.query('select 1 as one')).rows).toEqual([{ one: 'odd 1' }]);
    },
  );

  test('every part of the server reads past the pool’s type parsers', async () => {
    const adminToken = 'a'.repeat(32);
    const { user, url } = await startHostApp({ pool, adminToken, home: tempFolder() });
    const ada = await user('ada').create('board');
    const client = new Rest({ url, getToken: () => 'as:ada' });
    const hash = await client.upload(ada.stream, new Uint8Array([0, 92, 255]));
    expect([...(await client.download(ada.stream, hash))]).toEqual([0, 92, 255]);
    const admin = user('admin', adminToken);
    expect((await admin.get(`/v1/admin/events?stream=${ada.stream}`)).events).toMatchObject([
      { seq: 1, actor: 'ada' },
    ]);
  });

  test('a JWT library’s refusal is one, and a socket that can’t be vouched for is closed', async () => {
    let fault;
    const authenticate = () => (fault ? Promise.reject(fault) : { user: 'ada' });
    const { user } = await startHostApp({ pool, authenticate, recheckMs: 20 });
    const ada = await user('ada', 'tb_of-the-app').create('board');
    const device = await ada.device();
    fault = new Error('The session store is down');
    expect(await waitFor('the socket to close', () => device.closeCode)).toBe(1013);
    for (fault of [{ name: 'TokenExpiredError' }, new errors.JWTExpired('expired', {}), { statusCode: 401 }])
      expect((await ada.request('GET', '/v1/me')).status).toBe(401);
  });

  test('a cookie signs in the app’s own pages only, and signing out closes their sockets', async () => {
    const sessions = new Map([['sid=1', { user: 'ada' }]]);
    const authenticate = (token, { headers }) => {
      if (token === 'refused') throw new UnauthorizedException();
      if (token === 'broken') throw new Error('The session store is down');
      return sessions.get(headers.cookie);
    };
    const { url, origin, user } = await startHostApp({ pool, authenticate, recheckMs: 20 });
    const status = async (headers, token = 'cookie') =>
      (await user('ada', token).request('GET', '/v1/me', { headers: { cookie: 'sid=1', ...headers } }))
        .status;
    expect(await status({ origin })).toBe(200);
    expect(await status({ origin: 'https://app.example', host: 'app.example' })).toBe(200);
    expect(
      await status({ origin: 'http://app.example', host: 'app.example', 'x-forwarded-proto': 'https' }),
    ).toBe(403);
    expect(await status({ origin: 'https://other.example' })).toBe(403);
    expect(await status({ cookie: 'sid=2' })).toBe(401);
    expect([await status({}, 'refused'), await status({}, 'broken')]).toEqual([401, 503]);

    const link = await user('ada').request('POST', '/v1/sign-in/links', {
      json: {},
      headers: { cookie: 'sid=1' },
    });
    expect(link.body).toMatchObject({ code: 'not_found' });

    const open = (origin) => TestDevice.open(url, undefined, { origin, headers: { cookie: 'sid=1' } });
    await expect(open('https://other.example')).rejects.toThrow('403');
    const page = await open(origin);
    page.send('hello', { token: 'cookie' });
    expect(await page.next('welcome')).toMatchObject({ user: 'ada' });
    sessions.clear();
    expect(await page.next('error')).toMatchObject({ code: 'unauthorized' });
  });
});

describe('in an app with no database', () => {
  let host;
  beforeAll(async () => {
    host = await startHostApp({ home: tempFolder() }, { more: { controllers: [OwnController] } });
  });

  test('the service acts as a user, with a user’s rights', async () => {
    const { service, user } = host;
    const seen = [];
    service.events$.subscribe(({ kind, type }) => seen.push(`${kind} ${type}`));
    await service.execute('ada', 'board:own', { type: 'stream.create' });
    const { events } = await service.execute({ user: 'ada', device: 'cron' }, 'board:own', add('a'));
    expect(events).toMatchObject([{ actor: 'ada', device: 'cron' }]);
    expect((await service.history('ada', 'board:own')).undo).toMatchObject([{ label: 'Added a' }]);
    await service.execute('ada', 'board:own', { type: 'history.undo' });
    await waitFor('the feed', () => seen.length >= 3);
    expect(seen).toEqual(['do stream.create', 'do card.add', 'undo card.add']);

    expect((await service.state('ada', 'board:own')).state.cards).toEqual({});
    expect((await service.state(SYSTEM, 'board:own', 2)).state.cards).toHaveProperty('a');
    expect(await service.events('ada', 'board:own', { after: 2 })).toMatchObject([{ seq: 3 }]);
    expect(await service.streams('ada')).toEqual([{ stream: 'board:own', role: 'owner' }]);
    await expect(service.execute('eve', 'board:own', add('b'))).rejects.toBeInstanceOf(TurnbackError);
    for (const nobody of ['system', undefined, 7])
      await expect(service.state(nobody, 'board:own')).rejects.toMatchObject({ code: 'invalid' });
    await supertest(host.app.getHttpServer()).get('/secret').expect(404);

    const { id, token } = await service.createToken('bob');
    expect(await user('bob', token).get('/v1/me')).toMatchObject({ user: 'bob' });
    await service.revokeToken(id);
    expect((await user('bob', token).request('GET', '/v1/me')).status).toBe(401);
  });

  test('the service shares no object with its caller, and has a client’s limit on size', async () => {
    const { service } = host;
    await service.execute('ada', 'board:copies', { type: 'stream.create' });
    const command = add('a');
    const answer = service.execute('ada', 'board:copies', command);
    command.args.title = 'reused';
    Reflect.set((await answer).events[0].writes[0].value, 'title', 'scribbled');
    expect((await service.state('ada', 'board:copies')).state.cards.a.title).toBe('a');
    await expect(service.execute('ada', 'board:copies', add('b', 'x'.repeat(2 ** 24)))).rejects.toMatchObject(
      { code: 'too_large' },
    );
  });

  test('the client predicts with the schema’s defaults', async () => {
    const { stream } = await host.user('ada').create('board');
    const client = createClient({
      url: host.url,
      getToken: () => 'as:ada',
      socket: (url) => new WebSocket(url),
    });
    atEnd(() => client.close());
    const cards = client.open(stream, board);
    await cards.ready();
    const pending = cards.run('card.add', { id: 'a', title: 'A' });
    expect(cards.state.cards.a).toEqual({ title: 'A', lane: 'todo' });
    expect((await pending).events[0].writes).toEqual(pending.predicted[0].writes);
    await expect(cards.run('card.add', { id: 'b' })).rejects.toMatchObject({ code: 'invalid' });
  });

  test.each([
    ['/echo', '{"a":1}'],
    ['/turnback/v1/streams/board:h2c/commands', '{"id":"c","type":"stream.create"}'],
  ])('a request to %s that offers HTTP/2 is answered as usual', async (path, body) => {
    const headers = {
      connection: 'upgrade',
      upgrade: 'h2c',
      'content-type': 'application/json',
      authorization: 'Bearer as:ada',
    };
    const [response] = await once(
      httpRequest(host.origin + path, { method: 'POST', headers, agent: false }).end(body),
      'response',
    );
    expect([response.statusCode < 300, await text(response)]).toEqual([
      true,
      expect.stringMatching(/"a":1|"seq":1/),
    ]);
  });

  test.each([
    ['throws', /misbehave of the kind board failed: out of luck/],
    ['mutates', /read only/],
    ['sorts', /read-only/],
    ['freezes', /read-only/],
    ['strays', /outside its collections/],
    ['waits', /async/],
    ['miscounts', /votes is NaN/],
    ['collects', /tags is a Set/],
    ['misspells', /a change must be/],
    ['spreads', /read only/],
    ['mumbles', /takes a code/],
    [undefined, /schema of misparse of the kind board failed: out of luck/],
  ])('an action that %s fails alone', async (how, cause) => {
    const ada = await host.user('ada').create('board');
    const device = await ada.device();
    const [, , failed, after] = await Promise.all([
      device.run('card.add', { id: 'a', title: 'A' }),
      device.run('card.add', { id: 'b', title: 'B' }),
      device.attempt(how ? 'misbehave' : 'misparse', { how }),
      device.run('card.add', { id: 'c', title: 'C' }),
    ]);
    expect(failed).toMatchObject({ code: 'internal', detail: expect.stringMatching(cause) });
    expect(after.seq).toBe(4);
    expect((await ada.state()).cards.a.title).toBe('A');
  });
});

test.each([
  [
    { kinds: [{ name: 'tasks', collections: {}, actions: { go: {} } }] },
    /“tasks” is wrongly defined: the action go has no run/,
  ],
  [{ kinds: [undefined] }, /must be made by defineKind/],
  [{ pool: 'postgres://' }, /pool must be a Pool/],
  [{ prefix: '/:tenant' }, /prefix must be a plain path/],
  [{ auth() {} }, /no field “auth”/],
  [{ adminToken: 'short' }, /32 characters/],
])('wrong options stop the app from starting: %#', async (options, cause) => {
  await expect(startHostApp({ home: tempFolder(), ...options })).rejects.toThrow(cause);
});
