/** The schemas of args, bodies and queries: their refusals, and the OpenAPI document made from them. */
import { EVENT_FIELDS } from '#engine/event';
import { startServer } from './support/index.js';

let server, ada;
beforeAll(async () => {
  server = await startServer();
  ada = await server.user();
});

test.each([
  ['session.rename', { id: 'a' }, 'title must be text of 1 to 1,000 characters'],
  ['session.rename', { id: 'a', titel: 'A' }, 'has no field “titel”; it takes id, title'],
  ['session.archive', {}, 'ids must be a list of ids'],
  ['session.move', { ids: [] }, 'projectId must be null, or 1 to 128 characters'],
  ['member.set', { user: 'bob' }, 'role must be one of owner, editor, viewer, null'],
  ['history.undo', { steps: null }, 'steps must be a whole number, 1 or more'],
  ['items.write', { label: 'A' }, 'writes must be a list of patch operations'],
  ['items.write', { label: 'A', writes: [{ op: 'add', path: '/items/a' }] }, 'writes.0 must have a value'],
  ['preferences.set', { toasts: { deletions: 1 } }, 'toasts.deletions must be true or false'],
])('%s with %j names the field and the rule', async (type, args, cause) => {
  expect(await ada.attempt(type, args)).toMatchObject({
    code: 'invalid',
    detail: expect.stringContaining(cause),
  });
});

test.each([
  ['users?limit=0', 'limit must be a whole number, 1 or more'],
  ['users?limit=1&limit=2', 'limit must be a whole number, 1 or more'],
  ['users?limt=1', 'has no field “limt”; it takes cursor, limit'],
  ['streams?checked=yes', 'checked must be one of true, false'],
  ['events?since=today', 'since must be an ISO time with an offset'],
])('the query of %s names the field and the rule', async (route, cause) => {
  const { body } = await server.admin.request('GET', `/v1/admin/${route}`);
  expect(body).toMatchObject({ code: 'invalid', detail: expect.stringContaining(cause) });
});

test('OpenAPI describes queries, bodies and every field of an event', async () => {
  const { paths, components } = await ada.get('/v1/openapi.json');
  const { Event, Command, NewToken } = components.schemas;
  expect(Object.keys(Event.properties).sort()).toEqual(
    [...Object.keys(EVENT_FIELDS), 'hidden'].filter((field) => field !== 'unloaded').sort(),
  );
  expect(Event).not.toHaveProperty('additionalProperties');
  expect([Command.required, NewToken.required]).toEqual([['id', 'type'], ['user']]);
  expect(paths['/v1/streams/{stream}/commands'].post.requestBody.content['application/json'].schema).toEqual({
    $ref: '#/components/schemas/Command',
  });
  expect(paths['/v1/streams/{stream}/events'].get.parameters).toContainEqual(
    expect.objectContaining({
      name: 'limit',
      in: 'query',
      required: false,
      schema: expect.objectContaining({ type: 'integer' }),
    }),
  );
});
