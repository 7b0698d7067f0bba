/** Every route that a member can call, against a space that holds another member's draft attachment. */
import { hash } from 'node:crypto';
import { startServer } from './support/index.js';
import { httpClient } from './support/mcp.js';

const SECRET = 'a-secret-of-adas';
const blob = hash('sha256', SECRET);
let server, ada, bob, socket;

const attach = (id) =>
  ada.run('items.write', {
    writes: [{ op: 'add', path: `/items/${id}`, value: { id, blob, name: SECRET, user: ada.name } }],
    label: `Attached ${SECRET}`,
    blobs: [blob],
  });

beforeAll(async () => {
  server = await startServer();
  ada = await (await server.user()).create('space');
  bob = (await server.user()).on(ada.stream);
  await ada.run('session.create', { id: 's', title: 'Shared' });
  await ada.request('PUT', ada.route(`blobs/${blob}`), { body: Buffer.from(SECRET) });
  await attach('attachment-removed');
  await ada.run('history.undo');
  await ada.run('member.set', { user: bob.name, role: 'editor' });
  socket = await bob.device('phone', { stacks: true });
  await attach('attachment-kept');
});

const text = (answer) => (Buffer.isBuffer(answer) ? answer.toString() : JSON.stringify(answer));

/**
 * The queries or bodies to try on each route under a stream. A new route fails the test until it is listed here, with
 * input that would bring the secret if the route had no filter.
 */
const PROBES = {
  'get state': ['', 'at=3', 'at=6'],
  'get events': ['', 'after=3'],
  'get history': [''],
  'get records': ['collection=items&ids=attachment-kept'],
  'post commands': [
    { id: 'dry', type: 'history.revert', args: { seq: 4, force: true }, dryRun: true },
    {
      id: 'edit',
      type: 'items.write',
      args: { label: 'Edit', writes: [{ op: 'remove', path: '/items/attachment-kept' }] },
    },
  ],
  'get blobs/{sha256}': [''],
  'put blobs/{sha256}': [],
  'post blobs/put': [],
  'post blobs/get': [{ hashes: [blob] }],
  'post blobs/missing': [{ hashes: [blob] }],
  'get messages': ['session=s'],
  'post generate': [{ requestId: 's', prompt: 'A cat' }],
  'get generations/{requestId}': [''],
  'delete generations/{requestId}': [],
  'get cards': [''],
  'get cards/{id}': [''],
  'post selection': [{ type: 'history.undo', args: {} }],
  'post release': [{}],
  'get mailbox': [''],
  'post mailbox/check': [{}],
  'post mailbox/claim': [{ ticket: 't' }],
  'post mailbox/answer': [{}],
  'post mailbox/report': [{}],
  'post mailbox/missing': [{ ids: [] }],
};

test('no route under a stream gives it away', async () => {
  const { paths } = await bob.get('/v1/openapi.json');
  const prefix = '/v1/streams/{stream}/';
  const routes = Object.entries(paths)
    .filter(([path]) => path.startsWith(prefix))
    .flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => `${method} ${path.slice(prefix.length)}`),
    );
  expect(routes.sort()).toEqual(Object.keys(PROBES).sort());

  const ask = async (user, route, input) => {
    const [method, template] = route.split(' ');
    const path = user.route(template.replace('{sha256}', blob).replace(/\{\w+\}/, 's'));
    const { body } = await (method === 'get'
      ? user.request('GET', `${path}?${input}`)
      : user.request('POST', path, { json: input }));
    return text(body);
  };
  for (const route of routes)
    for (const input of PROBES[route])
      expect(`${route}: ${await ask(bob, route, input)}`).not.toContain(SECRET);
  // The same probes do find it for its owner.
  for (const route of [
    'get state',
    'get events',
    'get history',
    'get records',
    'get blobs/{sha256}',
    'post blobs/get',
  ])
    expect(await ask(ada, route, PROBES[route][0])).toContain(SECRET);
  await socket.caughtUp(6);
  expect(text(socket.frames)).not.toContain(SECRET);
});

test('nor does any MCP tool that only reads', async () => {
  const answersTo = async ({ token, stream }) => {
    const { tools, raw } = await httpClient(server.url, token);
    const reading = tools.filter(({ annotations }) => annotations?.readOnlyHint);
    const argsOf = ({ properties = {} }) =>
      Object.fromEntries(
        Object.keys(properties)
          .filter((name) => /^(stream|space)$/.test(name))
          .map((name) => [name, stream]),
      );
    return text(await Promise.all(reading.map(({ name, inputSchema }) => raw(name, argsOf(inputSchema)))));
  };
  const answers = await answersTo(bob);
  expect(answers).toContain('Shared');
  expect(answers).not.toContain(SECRET);
});

test('a message that takes a file out of a draft is seen whole, and shares the file', async () => {
  expect((await bob.request('GET', bob.route(`blobs/${blob}`))).status).toBe(404);
  await ada.run('session.message', {
    id: 's',
    text: 'Look',
    attachments: [{ item: 'attachment-kept', blob }],
  });
  expect((await ada.state()).items).toEqual({});
  expect((await bob.get(bob.route('messages?session=s'))).events).toMatchObject([{ text: 'Look' }]);
  expect(text(await bob.get(bob.route(`blobs/${blob}`)))).toBe(SECRET);
});
