/** Queries, through the client, REST and the app's service. */
import { createElement } from 'react';
import { renderToString } from 'react-dom/server';
import { openDatabase } from '#log/database/open';
import { useQuery } from '#react';
import { startHostApp } from './support/host-app.js';
import { describePostgres, postgresUrl, tempFolder, waitFor } from './support/index.js';
import { startNetwork } from './support/network.js';
import { idsOf, kind, MINE, network, serve, start, tracker } from './support/queried-tracker.js';

beforeAll(serve);

describe('a live query', () => {
  test('loads its window and what it includes, and lets go when it closes', async () => {
    const { org, mine, wire } = await start();
    expect([idsOf(mine), mine.more, org.state.teams]).toEqual([['i0', 'i2', 'i4'], true, {}]);
    expect(wire()).not.toContain('Title 00006');
    const last = org.query({ ...MINE, limit: 1, reverse: true, include: ['team'] });
    const named = org.query({ collection: 'issues', ids: ['i7', 'none', 'i1'] });
    await Promise.all([last.ready(), named.ready()]);
    expect([idsOf(last), idsOf(named), org.state.teams.core.name]).toEqual([['i18'], ['i7', 'i1'], 'Core']);

    mine.setLimit(10);
    expect([mine.loaded, mine.rows.length]).toEqual([false, 3]);
    expect([(await mine.ready()).length, mine.more]).toEqual([10, false]);
    for (const query of [mine, last]) query.close();
    expect(Object.keys((await org.synced()).issues).sort()).toEqual(['i1', 'i7']);
  });

  test('that was never loaded shows, offline, the rows that the device holds', async () => {
    const { org, device } = await start();
    const newest = { ...MINE, reverse: true };
    const online = org.query(newest);
    expect(idsOf(online)).toEqual([]);
    online.close();
    device.set('offline');
    await waitFor('the outage', () => device.client.status.connection === 'offline');
    const query = org.query(newest);
    void org.run('claim', { id: 'new' });
    void org.run('set', { id: 'i2', fields: { assignee: 'bob' } });
    expect([idsOf(query), query.loaded]).toEqual([['i4', 'i0', 'new'], false]);
    device.set('online');
    expect(idsOf({ rows: await query.ready() })).toEqual(['i18', 'i16', 'i14']);
  });

  test('moves with the others, and hears nothing of events outside its window', async () => {
    const { owner, org, mine, device } = await start();
    const theirs = org.query({ ...MINE, group: 'bob' });
    await theirs.ready();
    const [seen, [, kept]] = [[], mine.rows];
    mine.rows$.subscribe(() => seen.push([idsOf(mine), idsOf(theirs)]));
    const frames = device.link.received.length;
    await owner.run('set', { id: 'i12', fields: { title: 'Far away' } });
    await owner.run('set', { id: 'i0', fields: { assignee: 'bob' } });
    await waitFor('the move', () => seen.length > 1);
    expect(seen.slice(1)).toEqual([
      [
        ['i2', 'i4', 'i6'],
        ['i0', 'i1', 'i3'],
      ],
    ]);
    expect([device.link.received.length - frames, mine.rows[0] === kept]).toEqual([1, true]);
  });

  test('says what is wrong with it, and fails alone', async () => {
    const { org, mine, owner, user } = await start();
    expect(() => mine.setLimit(10_001)).toThrow('from 1 to 10000');
    const bare = network.device(user).client.open(user.stream, undefined, { sync: 'queries' });
    const whole = network.device(user).client.open(user.stream, kind);
    const offline = network
      .device(user, { mode: 'offline' })
      .client.open(user.stream, kind, { sync: 'queries' });
    const faults = [
      [undefined, 'needs an index'],
      [{ index: 'constructor' }, 'no index named “constructor”'],
      [{ ...MINE, group: 5 }, 'group must be a string'],
      [{ ...MINE, reverse: 'yes' }, 'reverse must be true or false'],
      [{ ...MINE, where: {} }, 'no field “where”'],
      [{ ...MINE, include: 'team' }, 'include must be a list'],
      [{ ...MINE, include: ['title'] }, 'it has team, parent, labels'],
      [{ collection: 'nope', ids: [] }, 'no collection named “nope”'],
      [{ collection: 'issues', ids: 'i1' }, 'ids must be a list'],
    ];
    for (const stream of [org, bare, whole, offline]) {
      for (const [query, detail] of faults) {
        const refused = stream.query(query);
        await expect(refused.ready()).rejects.toThrow(detail);
        expect([refused.error.code, refused.rows]).toEqual(['invalid', []]);
      }
    }
    await owner.run('set', { id: 'i0', fields: { title: 'Still live' } });
    await waitFor('the edit', () => mine.rows[0].record.title === 'Still live');
  });

  test('works without the kind, on a stream that is loaded whole, and in React', async () => {
    const { user, org } = await start();
    const bare = network.device(user).client.open(user.stream, undefined, { sync: 'queries' });
    const whole = network.device(user).client.open(user.stream, kind);
    for (const query of [bare.query(MINE), whole.query(MINE)]) {
      await query.ready();
      expect([idsOf(query), query.more]).toEqual([['i0', 'i2', 'i4'], true]);
    }
    const List = () => idsOf(useQuery(org, { ...MINE, limit: 2 })).join();
    expect(renderToString(createElement(List))).toBe('i0,i2');
  });

  test('drops a record that becomes hidden from storage and from the history, and all when the member goes', async () => {
    const { owner, user, org, mine, stored } = await start();
    await org.run('set', { id: 'i0', fields: { title: 'Secret' } });
    await owner.run('set', { id: 'i0', fields: { private: true } });
    await waitFor('the next row', () => idsOf(mine).join() === 'i2,i4,i6');
    expect(await stored()).not.toContain('Secret');
    await owner.run('member.set', { user: user.name, role: 'editor', groups: ['staff'] });
    await waitFor('the row to return', () => mine.rows[0].record.title === 'Secret');
    await owner.run('member.set', { user: user.name, role: null });
    await waitFor('the end', () => mine.error?.code === 'not_found');
    expect([mine.rows, (await stored()).includes('Title')]).toEqual([[], false]);
  });

  test('follows the visibility of the record that its rows point at', async () => {
    const { owner, org } = await start();
    const changes = [1, 2, 3, 4, 5].map((n) => ({ put: 'comments', id: `c${n}`, record: { issue: 'i9' } }));
    await owner.run('write', { changes });
    await owner.run('member.set', { user: owner.name, role: 'owner', groups: ['staff'] });
    const comments = org.query({ index: 'byIssue', group: 'i9' });
    expect(await comments.ready()).toHaveLength(5);
    await owner.run('set', { id: 'i9', fields: { private: true } });
    await waitFor('them to go', () => comments.rows.length !== 5);
    expect(org.state.comments).toEqual({});
    await owner.run('history.undo');
    await waitFor('them to return', () => comments.rows.length);
    expect(comments.rows).toHaveLength(5);
  });

  test('loses erased text', async () => {
    const { owner, mine, stored } = await start();
    await network.admin.post(`/v1/admin/streams/${owner.stream}/erase`, { texts: ['Title 00000'] });
    await waitFor('the erasure', () => !JSON.stringify(mine.rows).includes('Title 00000'));
    expect(await stored()).not.toContain('Title 00000');
  });
});

describe('records', () => {
  test('come in pages over REST, without the hidden ones', async () => {
    const { owner, user } = await start({ count: 10 });
    await owner.run('set', { id: 'i4', fields: { private: true } });
    const get = async (query) => (await user.request('GET', user.route(`records?${query}`))).body;
    const first = await get('index=byAssignee&group=ada&limit=2&reverse=true&include=team');
    expect([idsOf(first), first.more, first.included]).toEqual([
      ['i8', 'i6'],
      true,
      { teams: { core: { name: 'Core' } } },
    ]);
    await owner.run('write', { changes: [{ remove: 'issues', id: 'i6' }] });
    const next = await get(`index=byAssignee&group=ada&limit=2&reverse=true&after=${first.cursor}`);
    expect([idsOf(next), next.more, next.seq]).toEqual([['i2', 'i0'], false, first.seq + 1]);
    expect(idsOf(await get(`index=byId&limit=1&after=${(await get('index=byId&limit=1')).cursor}`))).toEqual([
      'i1',
    ]);
    expect(idsOf(await get('collection=issues&ids=i3,i4,i1'))).toEqual(['i3', 'i1']);
    const bad = [
      '',
      'index=constructor',
      'index=byId&after=x',
      'index=byId&limit=0',
      'index=byId&limit=10001',
      'collection=issues',
      'index=byId&ids=a',
    ];
    for (const query of bad) expect([query, (await get(query)).code]).toEqual([query, 'invalid']);
  });

  test('come from the app’s service as copies', async () => {
    const { service: turnback } = await startHostApp({ kinds: [kind], home: tempFolder() });
    for (const command of [{ type: 'stream.create' }, { type: 'fill', args: { count: 10 } }])
      await turnback.execute('ada', 'tracker:org', command);
    const first = await turnback.records('ada', 'tracker:org', MINE);
    first.rows[0].record.title = 'Mine to change';
    expect(idsOf(await turnback.records('ada', 'tracker:org', { ...MINE, after: first.cursor }))).toEqual([
      'i6',
      'i8',
    ]);
    expect((await turnback.records('ada', 'tracker:org', MINE)).rows[0].record.title).toBe('Title 00000');
    await expect(turnback.records('eve', 'tracker:org', MINE)).rejects.toMatchObject({ code: 'not_found' });
  });
});

describePostgres('a migration', () => {
  test('reaches the stored windows of a new client, and the queries of an outdated one', async () => {
    const issues = ({ assignee, ...issue }) => ({ ...issue, owner: assignee });
    const indexes = { byAssignee: { of: 'issues', group: ({ owner }) => owner, order: ({ rank }) => rank } };
    const [v1, v2] = [
      tracker(),
      tracker({ version: 2, migrations: { 2: { records: { issues } } }, indexes }),
    ];
    const url = await postgresUrl();
    const node = async (of) => startNetwork({ database: await openDatabase({ url }), kinds: [of] });
    const [old, next] = [await node(v1), await node(v2)];
    const { user, device, open } = await start({ of: v1, on: old });
    device.set('offline');
    device.network = next;
    await device.reload();
    const mine = open(v2).query(MINE);
    expect((await mine.ready()).map(({ record }) => record.owner)).toEqual(['ada', 'ada', 'ada']);

    const outdated = next.device(user).client.open(user.stream, v1, { sync: 'queries' });
    const theirs = outdated.query(MINE);
    await user.via(next).run('set', { id: 'i0', fields: { owner: 'bob' } });
    device.set('online');
    await waitFor('both', () => [mine, theirs].every((query) => idsOf(query).join() === 'i2,i4,i6'));
    expect(outdated.status.outdated).toBe(true);
  });
});
