/** Streams that are large enough to be loaded, indexed, filtered, sent and committed in steps. */
import { randomBytes } from 'node:crypto';
import { pino } from 'pino';
import { z } from 'zod';
import { defineKind } from '#engine';
import { checkDerivedData } from '#audit';
import { Log } from '#log';
import { openDatabase } from '#log/database/open';
import { SYSTEM } from '#server';
import {
  describeDatabases,
  describePostgres,
  postgresUrl,
  sql,
  tempFolder,
  waitFor,
} from './support/index.js';
import { startNetwork } from './support/network.js';

const ISSUES = 6000;

const kindAt = (version) =>
  defineKind({
    name: 'big',
    version,
    migrations:
      version === 1 ? {} : { 2: { records: { issues: (issue) => ({ ...issue, body: `${issue.body}é` }) } } },
    collections: { issues: {}, notes: { fields: { issue: { ref: 'issues', onRemove: 'cascade' } } } },
    indexes: { byRank: { of: 'issues', group: () => null, order: ({ rank }) => rank } },
    access: {
      issues: { read: ({ record, who }) => who.role === 'owner' || who.groups.includes(record.team) },
      notes: { read: { via: 'issue' } },
    },
    actions: {
      write: {
        args: z.object({ changes: z.array(z.any()) }),
        run: (_, { changes }) => ({ label: 'Wrote', changes }),
      },
      removeFirst: {
        args: z.object({}),
        run: (_, __, { index }) => ({
          label: 'Removed',
          changes: [{ remove: 'issues', id: index('byRank', null)[0].id }],
        }),
      },
    },
  });

describePostgres('a large stream', () => {
  let url, first, ada;
  const state = { issues: {}, notes: {} };
  const node = async (version = 1) =>
    startNetwork({ database: await openDatabase({ url }), kinds: [kindAt(version)], home: tempFolder() });
  const recordsOf = ({ issues, notes }) => JSON.stringify({ issues, notes });

  beforeAll(async () => {
    url = await postgresUrl();
    first = await node();
    ada = await (await first.user()).create('big');
    for (let from = 0; from < ISSUES; from += 400) {
      const changes = [];
      for (let n = from; n < from + 400; n++) {
        const [id, rank] = [`i${n}`, `${ISSUES - n}`.padStart(5, '0')];
        state.issues[id] = {
          rank,
          team: n % 1000 ? 'core' : 'guests',
          body: randomBytes(1200).toString('base64'),
        };
        state.notes[id] = { issue: id };
        changes.push(
          { put: 'issues', id, record: state.issues[id] },
          { put: 'notes', id, record: state.notes[id] },
        );
      }
      await ada.run('write', { changes });
    }
    await waitFor(
      'a snapshot',
      async () => (await sql(url, 'select from turnback.snapshots where parts > 1')).length,
    );
  });

  test('stores a snapshot in parts, whole or not at all', async () => {
    await Promise.all(first.services.dispatcher.saving);
    const database = await openDatabase({ url });
    const log = await Log.open(database.pool);
    const head = await log.reader.head(ada.stream);
    const load = (seq) => log.load(ada.stream, head, seq);
    const [earlier, latest, same] = [await load(head.seq - 1), await load(head.seq), await load(head.seq)];
    const stored = () => sql(url, 'select seq::int, part, parts from turnback.snapshots order by seq, part');

    // As after a crash before the last write.
    for (const loaded of [earlier, latest]) await log.snapshots.save(loaded);
    await sql(url, 'delete from turnback.snapshots where part = 0');
    expect(await log.snapshots.nearest(ada.stream, head.seq)).toBeUndefined();
    expect(await checkDerivedData(log, ada.stream)).toEqual([]);

    await Promise.all([log.snapshots.save(latest), log.snapshots.save(same)]);
    expect(await stored()).toEqual([
      { seq: head.seq, part: 0, parts: 2 },
      { seq: head.seq, part: 1, parts: null },
    ]);
    expect(await checkDerivedData(log, ada.stream)).toEqual([]);

    // Format 1 has a body of any size in one row.
    const whole = Buffer.concat(await log.snapshots.body(ada.stream, head.seq));
    await sql(url, 'delete from turnback.snapshots');
    await sql(url, 'insert into turnback.snapshots values ($1, $2, $3)', [ada.stream, head.seq, whole]);
    const { model } = await log.snapshots.nearest(ada.stream, head.seq);
    expect(recordsOf(model.state)).toBe(recordsOf(state));

    // As when an erasure overtakes the snapshot.
    await sql(url, 'delete from turnback.snapshots');
    const baseline = 'update turnback.streams set baseline = $2 where stream = $1';
    await sql(url, baseline, [ada.stream, head.seq]);
    await log.snapshots.save(earlier);
    await sql(url, baseline, [ada.stream, head.baseline]);
    expect(await stored()).toEqual([]);
    await log.snapshots.save(latest);
    await database.close();
  });

  test('is whole on a node that loads it, over REST and a socket', async () => {
    const cold = ada.via(await node());
    expect(recordsOf(await cold.state())).toBe(recordsOf(state));
    expect(recordsOf((await cold.device()).state)).toBe(recordsOf(state));
  });

  test('gives a member their records, now, in the past and by query', async () => {
    const bob = (await first.user()).on(ada.stream);
    const { seq } = await ada.run('member.set', { user: bob.name, role: 'viewer', groups: ['guests'] });
    const ids = ['i0', 'i1000', 'i2000', 'i3000', 'i4000', 'i5000'];
    for (const { issues, notes } of [
      await bob.state(),
      (await bob.get(bob.route(`state?at=${seq - 1}`))).state,
    ])
      expect([Object.keys(issues), Object.keys(notes)]).toEqual([ids, ids]);

    const page = await bob.get(bob.route('records?index=byRank&limit=4'));
    const rest = await bob.get(bob.route(`records?index=byRank&limit=4&after=${page.cursor}`));
    expect([page.more, rest.more]).toEqual([true, false]);
    expect([...page.rows, ...rest.rows].map(({ id }) => id)).toEqual(ids.toReversed());

    const device = await bob.device();
    device.send('unsubscribe', { stream: bob.stream });
    device.send('subscribe', { stream: bob.stream, queries: { top: { index: 'byRank', limit: 2 } } });
    const issuesIn = ({ writes }) =>
      writes.map(({ path }) => path).filter((path) => path.startsWith('/issues'));
    expect(issuesIn(await device.next('rows'))).toEqual(['/issues/i5000', '/issues/i4000']);
    device.send('query', {
      stream: bob.stream,
      queries: { end: { index: 'byRank', limit: 1, reverse: true } },
    });
    expect(issuesIn(await device.next('rows'))).toEqual(['/issues/i0']);
  });

  test('runs a command once, and in order, that has to wait for an index', async () => {
    const device = await ada.via(await node()).device();
    const results = await Promise.all([device.run('removeFirst'), device.run('removeFirst')]);
    expect(
      results.map(({ events }) => events.flatMap(({ writes }) => writes.map(({ path }) => path))),
    ).toEqual([
      ['/issues/i5999', '/notes/i5999'],
      ['/issues/i5998', '/notes/i5998'],
    ]);
    for (const id of ['i5999', 'i5998']) for (const records of Object.values(state)) delete records[id];
    expect(recordsOf(await ada.state())).toBe(recordsOf(state));
  });

  test('loads from the log when the end of its snapshot is damaged', async () => {
    await sql(
      url,
      `update turnback.snapshots set body = overlay(body placing 'damaged'::bytea from length(body) - 19) where part > 0`,
    );
    expect(recordsOf(await ada.via(await node()).state())).toBe(recordsOf(state));
  });

  test('is migrated and erased, and then loads and verifies on another node', async () => {
    const next = await node(2);
    for (const issue of Object.values(state.issues)) issue.body += 'é';
    expect(recordsOf(await ada.via(next).state())).toBe(recordsOf(state));

    const follower = await node(2);
    const device = await ada.via(follower).device();
    const { seq } = await next.admin.post(`/v1/admin/streams/${ada.stream}/erase`, {
      paths: ['/issues/i7/body'],
    });
    state.issues.i7.body = '[erased]';
    await device.caughtUp(seq);
    expect(recordsOf(device.state)).toBe(recordsOf(state));
    await ada.via(next).run('removeFirst');
    for (const records of Object.values(state)) delete records.i5997;
    await sql(url, 'delete from turnback.snapshots');
    for (const each of [next, follower, await node(2)])
      expect(recordsOf(await ada.via(each).state())).toBe(recordsOf(state));
    expect((await next.admin.post('/v1/admin/verify', { streams: [ada.stream] })).status).toBe('consistent');
  });
});

describePostgres('an erasure that overtakes a load', () => {
  const write = (user, id) => user.run('write', { changes: [{ put: 'issues', id, record: { rank: id } }] });

  /** A stream on a node that has not loaded it. Its first page of events is read only after an erasure. */
  async function overtaken({ loaded }) {
    const url = await postgresUrl();
    const node = async () =>
      startNetwork({ database: await openDatabase({ url }), kinds: [kindAt(1)], home: tempFolder() });
    const [first, second] = [await node(), await node()];
    const ada = await (await first.user()).create('big');
    for (const id of ['a', 'b', 'c']) await write(ada, id);
    if (loaded) await ada.via(second).state();
    const { reader } = second.services.log;
    const page = reader.page.bind(reader);
    reader.page = async (stream, ...rest) => {
      if (stream === ada.stream) {
        reader.page = page;
        await first.admin.post(`/v1/admin/streams/${stream}/erase`, {});
      }
      return page(stream, ...rest);
    };
    return ada.via(second);
  }

  test('gives a reader of the present the whole state', async () => {
    const ada = await overtaken({ loaded: false });
    expect(Object.keys((await ada.state()).issues)).toEqual(['a', 'b', 'c']);
  });

  test('gives a reader of the past an error, and not a state that lacks records', async () => {
    const ada = await overtaken({ loaded: true });
    const past = async () => (await ada.request('GET', ada.route('state?at=3'))).body.code;
    expect(await past()).toBe('unavailable');
    expect(await past()).toBe('not_found');
  });
});

describePostgres('a bulk revert with very many writes', () => {
  test('is stored as it was hashed, and can be undone on another node', async () => {
    const url = await postgresUrl();
    const node = async () =>
      startNetwork({ database: await openDatabase({ url }), kinds: [kindAt(1)], home: tempFolder() });
    const first = await node();
    const ada = await (await first.user()).create('big');
    const fields = Object.fromEntries(Array.from({ length: 7001 }, (_, n) => [`é/${n}`, n]));
    const ids = ['a', 'b', 'c'];
    await ada.run('write', { changes: ids.map((id) => ({ put: 'issues', id, record: { rank: id } })) });
    const bob = (await first.user()).on(ada.stream);
    await ada.run('member.set', { user: bob.name, role: 'owner' });
    for (const id of ids) await bob.run('write', { changes: [{ update: 'issues', id, fields }] });

    const { id, streams } = await first.admin.post('/v1/admin/reverts', {
      actor: bob.name,
      stream: ada.stream,
      since: '2000-01-01T00:00:00Z',
    });
    expect(streams[0].writes).toHaveLength(21_003);
    const second = await node();
    expect((await ada.via(second).state()).issues.c).toEqual({ rank: 'c' });
    await second.admin.post(`/v1/admin/reverts/${id}/undo`, {});
    expect((await ada.state()).issues.c).toEqual({ rank: 'c', ...fields });
    expect((await second.admin.post('/v1/admin/verify', { streams: [ada.stream] })).status).toBe('verified');
  });
});

describeDatabases('a large stream’s commit', ({ open }) => {
  test('stores an event of many megabytes as it was hashed', async () => {
    const node = await startNetwork({ database: await open(), kinds: [kindAt(1)], home: tempFolder() });
    const ada = await (await node.user()).create('big');
    for (let n = 0; n < 11; n++) {
      const record = { rank: `${n}`, body: `${n}é😀`.padEnd(100, '.').repeat(8000) };
      await ada.run('write', { changes: [{ put: 'issues', id: `i${n}`, record }] });
    }
    const request = { actor: ada.name, stream: ada.stream, since: '2000-01-01T00:00:00Z' };
    await node.admin.post('/v1/admin/reverts', request);
    expect((await ada.state()).issues).toEqual({});
    expect((await node.admin.post('/v1/admin/verify', { streams: [ada.stream] })).status).toBe('verified');
  });

  test('builds its timer’s index without logging a fault', async () => {
    const faults = [];
    const logger = pino({ level: 'error' }, { write: (line) => faults.push(line) });
    const timer = { action: 'removeFirst', next: (index) => index('byRank', null)[0]?.order };
    const kinds = [{ ...kindAt(1), timer }];
    const node = await startNetwork({ database: await open(), kinds, logger, home: tempFolder() });
    const ada = await (await node.user()).create('big');
    const record = { rank: '2999-01-01T00:00:00Z', body: 'x'.repeat(100) };
    const changes = Array.from({ length: 4000 }, (_, n) => ({ put: 'issues', id: `i${n}`, record }));
    await ada.run('write', { changes });
    await node.services.dispatcher.read(SYSTEM, ada.stream, ({ unfiltered }) =>
      unfiltered.model.dropIndexes(),
    );
    await ada.run('removeFirst');
    expect(faults).toEqual([]);
  });
});

describePostgres('a bulk revert that is decided in steps', () => {
  test('waits for an index, shows no trial state, and reaches subscribers, undo and redo whole', async () => {
    const url = await postgresUrl();
    const node = async () =>
      startNetwork({ database: await openDatabase({ url }), kinds: [kindAt(1)], home: tempFolder() });
    const first = await node();
    const ada = await (await first.user()).create('big');
    const bob = (await first.user()).on(ada.stream);
    await ada.run('member.set', { user: bob.name, role: 'owner' });
    for (let page = 0; page < 30; page++) {
      const changes = Array.from({ length: 100 }, (_, n) => `i${page * 100 + n}`).flatMap((id) => [
        { put: 'issues', id, record: { rank: id, body: 'x'.repeat(200) } },
        { put: 'notes', id, record: { issue: id } },
      ]);
      await bob.run('write', { changes });
    }
    await ada.run('write', { changes: [{ put: 'notes', id: 'mine', record: { issue: 'i7' } }] });

    const second = await node();
    const countsOf = ({ issues, notes }) => [issues, notes].map((records) => Object.keys(records).length);
    const counts = async () => countsOf(await ada.via(second).state());
    const request = { actor: bob.name, stream: ada.stream, since: '2000-01-01T00:00:00Z' };
    let preview;
    void second.admin.post('/v1/admin/reverts', { ...request, dryRun: true }).then((r) => (preview = r));
    while (!preview) expect(await counts()).toEqual([3000, 3001]);

    const socket = await ada.via(second).device('phone');
    const { id, streams } = await second.admin.post('/v1/admin/reverts', request);
    expect(streams).toMatchObject([{ outcome: 'partial', writes: preview.streams[0].writes }]);
    const isSeen = async (expected) => {
      expect([await counts(), countsOf(await ada.state())]).toEqual([expected, expected]);
      await waitFor('the subscriber', () => countsOf(socket.state).join() === expected.join());
    };
    // The event that made i7 stays whole.
    await isSeen([100, 101]);
    await second.admin.post(`/v1/admin/reverts/${id}/undo`, {});
    await isSeen([3000, 3001]);
    await first.admin.post(`/v1/admin/reverts/${id}/redo`, {});
    await isSeen([100, 101]);
    expect((await second.admin.post('/v1/admin/verify', { streams: [ada.stream] })).status).toBe('verified');
  });
});
