import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createClient } from 'turnback/client';
import { collection, defineKind } from 'turnback/engine';
import { testStream } from 'turnback/testing';
import WebSocket from 'ws';
import { z } from 'zod';
import { board } from './support/board-kind.js';
import { atEnd, ROOT, startServer, tempFolder, tempHome, turnback } from './support/index.js';

const set = (of) => ({
  args: z.object({ id: z.string(), fields: z.record(z.string(), z.any()) }),
  run: (state, { id, fields }) => ({
    label: 'Set',
    changes: [state[of][id] ? { update: of, id, fields } : { put: of, id, record: fields }],
  }),
});

/** The board of a later release: a collection, a rule and two actions more, and every old action gone. */
const laterBoard = defineKind({
  name: 'board',
  collections: { cards: collection(), labels: collection() },
  rules: { cards: ({ after }) => (after?.title === '' ? 'A card needs a title' : undefined) },
  actions: { 'card.set': set('cards'), 'label.set': set('labels') },
});

function file(name, text) {
  const path = join(tempFolder(), name);
  writeFileSync(path, text);
  return path;
}

test('undo is safe across a change of the kind', () => {
  const before = testStream(board);
  before.run('card.add', { id: 'a', title: '' });
  before.run('card.rename', { id: 'a', title: 'Named' });
  before.run('card.add', { id: 'b', title: 'Plain' });
  before.run('card.add', { id: 'c', title: 'Coloured later' });
  before.run('member.set', { user: 'bob', role: 'editor' });

  const after = testStream(laterBoard, before.events);
  const made = after.run('card.set', { id: 'c', fields: { colour: 'red' } }, { actor: 'bob' });
  expect(made.map(({ type }) => type)).toEqual(['stream.upgrade', 'card.set']);
  after.run('label.set', { id: 'bug', fields: {} }, { actor: 'bob' });
  expect(after.run('history.undo', { steps: 3 }).map(({ skipped }) => skipped)).toEqual([
    [{ path: '/cards/c', reason: 'changed' }],
    [],
    [{ path: '/cards/a', reason: 'invalid' }],
  ]);
  expect(Object.keys(after.state.cards)).toEqual(['a', 'c']);
  expect(after.events.slice(0, 6)).toEqual(before.events);
});

test('serve --kinds serves a kind; without it, its streams are still read, exported and verified', async () => {
  const bare = file('tally.cjs', `exports.tally = { name: 'tally', collections: {}, actions: {} };`);
  const server = await startServer({ args: ['--kinds', join(ROOT, 'test/support/board-kind.js'), bare] });
  const ada = await (await server.user()).create('board');
  await ada.create('tally');
  await ada.run('card.add', { id: 'a', title: 'A' });
  await server.stop();

  server.args = [];
  await server.start();
  expect((await ada.state()).cards.a.title).toBe('A');
  expect((await ada.history()).undo).toMatchObject([{ label: 'Added A' }]);
  expect(await ada.attempt('history.undo')).toMatchObject({
    code: 'invalid',
    detail: expect.stringContaining('“board”'),
  });
  const exported = join(tempFolder(), 'log');
  expect(await turnback(['audit', 'export', '--out', exported], { env: server.admin.env })).toMatchObject({
    code: 0,
  });
  expect(await turnback(['audit', 'verify', exported], { home: server.home })).toMatchObject({ code: 0 });

  // A newer app is shown the collection that the stream has yet to gain.
  const client = createClient({
    url: server.url,
    getToken: () => ada.token,
    socket: (url) => new WebSocket(url),
  });
  atEnd(() => client.close());
  expect((await client.open(ada.stream, laterBoard).synced()).labels).toEqual({});
});

test.each([
  [
    `export default [{ name: 'tasks', collections: [], actions: {} }]`,
    /“tasks” is wrongly defined: collections/,
  ],
  [`export const answer = 42`, /exports no kind/],
  [`export default {`, /Cannot load .*kinds\.mjs/],
])('serve --kinds refuses %s', async (text, cause) => {
  const { code, stderr } = await turnback(['serve', '--port', '0', '--kinds', file('kinds.mjs', text)], {
    home: tempHome(),
  });
  expect([code, stderr]).toEqual([2, expect.stringMatching(cause)]);
});

const run = () => [];
test.each([
  [{ action: {} }, 'a kind has no field “action”'],
  [{ actions: { go: { run, by: 'admin' } } }, '“by” of the action go'],
  [{ actions: { go: { run, schema: z.object({}) } } }, 'the action go has no field “schema”'],
  [{ actions: { go: { run, args: { id: z.string() } } } }, 'the args of go must be a Standard Schema'],
  [{ indexes: { lanes: { of: 'cards' } } }, 'the index lanes has no group function'],
  [{ rules: { cards: 'no' } }, 'the rule for cards is not a function'],
  [{ history: { depth: 0 } }, 'history.depth'],
])('defineKind names the kind and the cause: %#', (more, cause) => {
  const definition = { name: 'tasks', collections: { cards: collection() }, actions: {}, ...more };
  expect(() => defineKind(definition)).toThrow(`The kind “tasks” is wrongly defined: ${cause}`);
});
