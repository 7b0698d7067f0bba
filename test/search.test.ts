/** An auditor's search by words, over REST and in an export, on a log of several blocks of the index. */
import { join } from 'node:path';
import {
  describeDatabases,
  sql,
  startServer,
  tempFolder,
  tempHome,
  turnback,
  waitFor,
} from './support/index.js';

const TOPICS = ['login', 'billing', 'export', 'Zürich', '会議メモ'];
const UUID = '3f2b8c1e-77aa-4c0d-9e21-5b6f0a9d4c33';

describeDatabases('a search', ({ env }) => {
  let server, url, alice, bob;
  beforeAll(async () => {
    const variables = await env();
    url = variables.TURNBACK_DATABASE_URL;
    server = await startServer({ env: variables });
    [alice, bob] = [await server.user('alice'), await server.user('bob')].map((user) =>
      user.on('space:team'),
    );
    await alice.run('stream.create');
    await alice.run('member.set', { user: 'bob', role: 'editor' });
    const fill = async (from, to) => {
      for (let at = from; at < to; at += 50) {
        const numbers = Array.from({ length: 50 }, (_, n) => at + n);
        await Promise.all(
          numbers.map((n) =>
            alice.run('session.create', { id: `s${n}`, title: `${TOPICS[n % 5]} task ${n}` }),
          ),
        );
      }
    };
    await alice.run('session.create', { id: UUID, title: 'Quarterly budget' });
    await fill(0, 300);
    await alice.run('session.rename', { id: UUID, title: 'Plans' });
    await bob.run('session.archive', { ids: [UUID, 's1'] });
    await fill(300, 600);
    await bob.run('history.undo');
  });

  /** Every page of a search. */
  async function search(query) {
    const events = [];
    for (let cursor; cursor !== null;) {
      const page = await server.admin.get(
        `/v1/admin/events?${new URLSearchParams({ ...query, ...(cursor && { cursor }) })}`,
      );
      events.push(...page.events);
      ({ cursor } = page);
    }
    return events;
  }
  const steps = (events) => events.map(({ actor, kind, type }) => `${actor} ${kind} ${type}`);
  const STORY = [
    'alice do session.create',
    'alice do session.rename',
    'bob do session.archive',
    'bob undo session.archive',
  ];

  test('finds a record’s events by its title, an earlier title, its id or its path', async () => {
    const byPath = { stream: 'space:team', record: `/sessions/${UUID}` };
    for (const query of [
      { q: 'BUDGET quart' },
      { q: 'plans' },
      { q: UUID },
      { q: UUID.slice(0, 11) },
      byPath,
    ]) {
      expect(steps(await search(query))).toEqual(STORY);
      expect(steps(await search({ ...query, order: 'newest', limit: 1, checked: true }))).toEqual(
        STORY.toReversed(),
      );
    }
    expect(steps(await search({ q: 'budget', actor: 'bob', kind: 'do' }))).toEqual([STORY[2]]);
    expect(steps(await search({ q: 'undo archived' }))).toEqual([STORY[3]]);
    expect(await search({ stream: 'space:team', record: '/sessions/s1' })).toHaveLength(3);
    expect(await search({ q: 'budget', until: '2020-01-01T00:00:00Z' })).toEqual([]);
    expect((await server.admin.get('/v1/admin/records?q=budget')).records).toEqual([
      { stream: 'space:team', path: `/sessions/${UUID}`, id: UUID, title: 'Quarterly budget' },
    ]);
  });

  test.each([
    ['zurich', 120],
    ['会議', 120],
    ['task 7', 1],
    ['login billing', 0],
    ["' | \\ :* (", 0],
  ])('“%s” finds %i events, page by page, as it does in an export', async (q, amount) => {
    const found = await search({ q, limit: 7 });
    expect(found).toHaveLength(amount);
    expect(await search({ q, limit: 50, order: 'newest' })).toEqual(found.toReversed());
    if (q !== 'zurich') return;
    const file = join(tempFolder(), 'log.jsonl');
    const cli = async (...args) => (await turnback(['audit', ...args, '--json'], { home: server.home })).json;
    await cli('export', '--out', file);
    expect((await cli('log', file, '--search', q)).events.map(({ seq }) => seq)).toEqual(
      found.map(({ seq }) => seq),
    );
    expect(steps((await cli('log', file, '--search', 'budget')).events)).toEqual(STORY);
    expect(steps((await cli('log', '--search', 'budget')).events)).toEqual(STORY);
    expect((await cli('records', 'plans')).records).toMatchObject([{ id: UUID }]);
  });

  test('the command finds the events of every record with such a title, and the list says that it is cut', async () => {
    const cli = async (...args) => (await turnback(['audit', ...args, '--json'], { home: server.home })).json;
    // Of the 120 sessions about billing, the one that was archived is among the oldest.
    expect(steps((await cli('log', '--search', 'billing', '--actor', 'bob')).events)).toEqual(STORY.slice(2));
    expect((await cli('log', '--search', 'billing')).events).toHaveLength(122);
    expect((await cli('log', '--search', 'login', '--actor', 'bob')).events).toEqual([]);
    const { records, more } = await cli('records', 'billing');
    expect([records.length, more]).toEqual([20, true]);
    expect((await cli('records', 'budget')).more).toBe(false);
  });

  test('suggests the values of each filter', async () => {
    const suggested = async (query) => (await server.admin.get(`/v1/admin/suggestions?${query}`)).suggestions;
    expect(await suggested('field=actor&stream=space:team')).toEqual(['alice', 'bob']);
    expect(await suggested('field=type&q=ARCH')).toEqual(['session.archive']);
  });

  test('a link downloads an export once, is no sign-in code, and ends with its token', async () => {
    const auditor = await server.admin.post('/v1/admin/tokens', { user: 'carol', scope: 'auditor' });
    async function link() {
      const headers = { authorization: `Bearer ${auditor.token}`, 'content-type': 'application/json' };
      const body = JSON.stringify({ streams: ['space:team'] });
      return `${server.url}/${(await (await fetch(`${server.url}/v1/admin/export/links`, { method: 'POST', headers, body })).json()).path}`;
    }
    const [first, second] = [await link(), await link()];
    const asSignIn = {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ code: first.split('/').at(-1) }),
    };
    expect((await fetch(`${server.url}/v1/sign-in`, asSignIn)).status).toBe(401);
    const response = await fetch(first);
    expect(response.headers.get('content-disposition')).toMatch(
      /^attachment; filename="turnback-space-team-/,
    );
    expect((await response.text()).trimEnd().split('\n')).toHaveLength(607);
    expect(steps(await search({ type: 'admin.export', actor: 'carol' }))).toHaveLength(1);
    expect((await fetch(first)).status).toBe(401);
    await server.admin.must('DELETE', `/v1/admin/tokens/${auditor.id}`);
    expect((await fetch(second)).status).toBe(401);
  });

  test('the index is in a backup, and goes on from there after a restore', async () => {
    const [file, home] = [join(tempFolder(), 'backup'), tempHome()];
    await turnback(['backup', file], { home: server.home });
    expect((await turnback(['restore', file], { home })).code).toBe(0);
    const restored = await startServer({ home });
    await alice.via(restored).run('session.archive', { ids: [UUID, 's2'] });
    const { events } = await restored.admin.get('/v1/admin/events?q=budget');
    expect(steps(events)).toEqual([...STORY, 'alice do session.archive']);
    await restored.stop();
  });

  test('the index is made again in the background, with no search to ask for it', async () => {
    await server.admin.post('/v1/admin/streams/space:team/rebuild', {});
    const blocks = () => sql(url, 'select block from turnback.search_blocks');
    if (url) await waitFor('the index', async () => (await blocks()).length === 2, 60_000);
    expect(steps(await search({ q: 'budget' }))).toEqual(STORY);
  });

  test('an erasure takes its words out of the index, and what it kept is still found', async () => {
    const indexed = async () =>
      JSON.stringify(await sql(url, 'select words::text from turnback.search_blocks'));
    if (url) expect(await indexed()).toContain('quarterly');
    await server.admin.post('/v1/admin/streams/space:team/erase', {});
    if (url) expect(await indexed()).not.toContain('quarterly');
    expect(await search({ q: 'quarterly' })).toEqual([]);
    expect(steps(await search({ q: 'plans' }))).toEqual(['admin do stream.erase']);
  });
});
