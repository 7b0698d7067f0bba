/** The server with no plug-in, and with small ones of the tests' own. */
import { execFileSync } from 'node:child_process';
import { Controller, Get } from '@nestjs/common';
import { z } from 'zod';
import { refuse } from '#engine';
import { SYSTEM, Tokens, createApp } from '#server';
import { ADMIN_TOKEN, ROOT, TestUser, atEnd, describeDatabases, tempFolder } from './support/index.js';
import { notesKind } from './support/notes-kind.js';

const printer = notesKind(
  {},
  {
    name: 'printer',
    actions: { print: { args: z.object({ text: z.string() }), online: true, run: () => [] } },
  },
);

test('the core names no plug-in', () => {
  const names = String.raw`\bstudio|workspace|agent.?versions|session.?list|(?<![\w-])space:|\bcards?\b|session\.[a-z]`;
  const core = [
    'libs',
    'apps/server',
    ':!libs/plugins',
    ':!apps/server/src/plugins.ts',
    ':!*.test.ts',
    ':!*.test.tsx',
  ];
  const search = () =>
    execFileSync('git', ['grep', '-inP', names, '--', ...core], { cwd: ROOT, encoding: 'utf8' });
  let found = '';
  try {
    found = search();
  } catch ({ status }) {
    expect(status).toBe(1);
  }
  expect(found).toBe('');
});

function strayModule() {
  @Controller('stray')
  class Stray {
    @Get()
    get() {}
  }
  return { module: class {}, controllers: [Stray] };
}

describeDatabases('plug-ins', ({ open }) => {
  let database;
  let count = 0;
  beforeAll(async () => (database = await open()));

  async function serve(options) {
    const app = await createApp({ database, adminToken: ADMIN_TOKEN, home: tempFolder(), ...options });
    atEnd(() => app.close());
    await app.listen(0, '127.0.0.1');
    const server = { url: await app.getUrl() };
    const user = async (name = `user-${++count}`) =>
      new TestUser({ server, name, ...(await app.get(Tokens).create(SYSTEM, { user: name })) });
    return { user, admin: new TestUser({ server, token: ADMIN_TOKEN }) };
  }

  test('with none, a user has no home and no built-in kind, and an app’s own kind works throughout', async () => {
    const { user, admin } = await serve({ kinds: [notesKind()] });
    const ann = await user();
    expect([await ann.get('/v1/me'), await ann.get('/v1/streams')]).toEqual([
      { user: ann.name },
      { streams: [] },
    ]);
    for (const kind of ['space', 'studio', 'agent', 'workspace'])
      expect((await ann.on(`${kind}:x`).attempt('stream.create')).code).toBe('invalid');
    const { paths } = await ann.get('/v1/openapi.json');
    expect(Object.keys(paths).filter((path) => /cards|messages|generate/.test(path))).toEqual([]);

    const notes = await ann.create('notes');
    const [laptop, phone] = [await notes.device('laptop'), await notes.device('phone')];
    await laptop.run('set', { notes: { a: { text: 'Jane' }, b: {} } });
    await laptop.run('set', { notes: { b: null } });
    await laptop.caughtUp((await phone.run('history.undo')).seq);
    expect(Object.keys(laptop.state.notes)).toEqual(['a', 'b']);

    expect(await admin.post('/v1/admin/verify', {})).toMatchObject({ status: 'verified' });
    await admin.post(`/v1/admin/streams/${notes.stream}/erase`, { texts: ['Jane'] });
    expect((await notes.state()).notes.a.text).toBe('[erased]');
  });

  test('a first sign-in runs once for a user, on any node, and again if it failed', async () => {
    let runs = 0;
    const plugins = [
      {
        name: 'inbox',
        kinds: [notesKind()],
        identity: (user) => ({ inbox: `notes:${user}` }),
        async onFirstSignIn({ user, ensure }) {
          if (++runs === 1) throw new Error('Not yet');
          await ensure(`notes:${user}`);
        },
      },
    ];
    const ann = await (await serve({ plugins })).user();
    expect((await ann.request('GET', '/v1/me')).body).toMatchObject({
      status: 500,
      detail: expect.stringContaining('onFirstSignIn of the plug-in inbox'),
    });
    const { inbox } = await ann.get('/v1/me');
    const again = await (await serve({ plugins })).user(ann.name);
    expect([await again.get('/v1/streams'), runs]).toEqual([
      { streams: [{ stream: inbox, role: 'owner' }] },
      2,
    ]);
  });

  test.each([() => JSON.parse('{'), async () => {}])(
    'a guard that throws or is async fails its command with the cause: %#',
    async (guard) => {
      const { user } = await serve({ plugins: [{ name: 'faulty', kinds: [notesKind()], guard }] });
      expect(await (await user()).on('notes:x').attempt('stream.create')).toMatchObject({
        code: 'internal',
        detail: expect.stringContaining('guard of the plug-in faulty'),
      });
    },
  );

  test('a remote worker carries out an action, which is recorded as its sender’s', async () => {
    const remote = {
      kind: printer,
      actions: ['print'],
      result: z.object({ pages: z.number() }),
      record: (_, result, { commandId }) => ({
        label: 'Printed',
        changes: [{ put: 'notes', id: commandId, record: result }],
      }),
      checkWorker: ({ members }, { actor }) =>
        members[actor].role === 'owner' ? undefined : refuse('forbidden', 'Not the printer'),
      offline: refuse('printer_offline', 'The printer is off'),
    };
    const { user } = await serve({ plugins: [{ name: 'printing', kinds: [printer], remote }] });
    const worker = await (await user()).create('printer');
    const ann = (await user()).on(worker.stream);
    await worker.run('member.set', { user: ann.name, role: 'editor' });
    expect((await ann.request('GET', ann.route('mailbox'))).status).toBe(403);
    expect(await ann.attempt('print', { text: 'Lost' }, { id: 'early' })).toMatchObject({
      status: 409,
      code: 'printer_offline',
    });

    const printing = ann.run('print', { text: 'Hello' }, { id: 'job' });
    const [errand] = (await worker.get(worker.route('mailbox'))).errands;
    expect(errand).toMatchObject({ type: 'print', args: { text: 'Hello' }, actor: ann.name });
    expect(await worker.post(worker.route('mailbox/claim'), { ticket: errand.ticket })).toEqual({
      claimed: true,
    });
    const answer = (answer) =>
      worker.request('POST', worker.route('mailbox/answer'), { json: { errand, answer } });
    expect((await answer({ pages: 'two' })).status).toBe(400);
    await answer({ pages: 2 });
    expect((await printing).events).toMatchObject([{ actor: ann.name, command: 'job', type: 'print' }]);
    expect((await ann.attempt('print', { text: 'Lost' }, { id: 'early' })).code).toBe('printer_offline');
    expect((await ann.state()).notes).toEqual({ job: { pages: 2 } });
  });

  test.each([
    [[{ name: 'a' }, { name: 'a' }], 'two plug-ins named “a”'],
    [[{ name: 'a', migration: [] }], 'migration'],
    [[{ name: 'a', kinds: printer }], '“a”: kinds must be a list'],
    [[{ name: 'a', remote: {} }], 'remote.kind must be an object'],
    [[{ name: 'a', module: strayModule() }], 'The route /stray must begin with /v1/'],
    [[printer.actions], 'an object with a name'],
  ])('a wrong one stops the server with the cause: %#', (plugins, cause) =>
    expect(serve({ plugins })).rejects.toThrow(cause),
  );
});
