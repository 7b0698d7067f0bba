/** What one command, stream or clock can do to the others. The nodes are in this process. */
import { z } from 'zod';
import { searchEvents } from '#audit/search';
import { Log } from '#log';
import { openDatabase } from '#log/database/open';
import { Dispatcher, createApp } from '#server';
import { Metrics } from '#server/metrics/metrics';
import { Reads } from '#server/streams/reads';
import { atEnd, describeDatabases, describePostgres, postgresUrl, waitFor } from './support/index.js';
import { notesKind } from './support/notes-kind.js';

const alice = { actor: 'alice', device: null, credential: 'test' };
const MIB = 1024 * 1024;
const { jest } = import.meta;
let timerRuns = 0;

const anything = {
  args: z.object({ plan: z.any(), scope: z.any().optional() }),
  run: (_, { plan }) => ({ changes: [], always: true, label: 'x', ...plan }),
};
const kinds = [
  notesKind(),
  notesKind({ scope: (_, { scope }) => scope }, { name: 'scoped', actions: { anything } }),
  notesKind({ depth: Infinity }, { name: 'deep' }),
  notesKind(
    {},
    {
      name: 'odd',
      indexes: { due: { of: 'notes', group: ({ due }) => due && 'all', order: ({ due }) => due } },
      timer: { action: 'wake', next: (index) => index('due', 'all')[0]?.order },
      actions: {
        'session.message': {
          run: () => ({
            label: '😀'.slice(0, 1),
            changes: [{ put: 'notes', id: 'a', record: { text: '\ud83d\0' } }],
          }),
        },
        slow: {
          run() {
            Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
            return { label: 'Slow', changes: [], always: true };
          },
        },
        wake: {
          by: 'system',
          run: () => ({ refused: true, code: 'conflict', detail: `Run ${++timerRuns}` }),
        },
      },
    },
  ),
];

describeDatabases('the write path', ({ open }) => {
  let database, node;
  let count = 0;

  async function startNode(options = {}) {
    const app = await createApp({ database, kinds, ...options });
    atEnd(() => app.close());
    const dispatcher = app.get(Dispatcher);
    const on = (stream) => ({
      stream,
      /** The result, or the error. */
      run: (type, args, more) =>
        dispatcher.execute(alice, stream, { type, args, ...more }).catch((error) => error),
      set: (notes, more) => on(stream).run('set', { notes }, more),
      state: (at) => app.get(Reads).state(alice, stream, at),
    });
    const create = async (kind = 'notes') => {
      const made = on(`${kind}:${++count}`);
      await made.run('stream.create');
      return made;
    };
    return { app, on, create };
  }

  beforeAll(async () => {
    database = await open();
    node = await startNode();
  });

  describe('a command that was answered never takes effect later', () => {
    test('if it was refused, on any node', async () => {
      const [notes, other] = [await node.create(), await startNode()];
      const undo = ['history.undo', {}, { id: 'press' }];
      expect((await notes.run(...undo)).code).toBe('nothing_to_undo');
      await notes.set({ a: {} });
      for (const each of [notes, other.on(notes.stream)])
        expect((await each.run(...undo)).code).toBe('nothing_to_undo');
      expect((await notes.state()).state.notes).toEqual({ a: {} });
    });

    test('if it changed nothing, even with its copy in the same commit', async () => {
      const notes = await node.create();
      const remove = () => notes.set({ a: null }, { id: 'remove' });
      const answers = await Promise.all([remove(), notes.set({ a: {} }), remove()]);
      expect([...answers, await remove()].map(({ events }) => events.length)).toEqual([0, 1, 0, 0]);
    });

    test('if its copy has its keys in another order', async () => {
      const notes = await node.create();
      await notes.set({ a: null, b: null }, { id: 'remove' });
      await notes.set({ a: {} });
      expect((await notes.set({ b: null, a: null }, { id: 'remove' })).events).toEqual([]);
    });

    test('if its stream did not exist', async () => {
      const notes = node.on('notes:later');
      expect((await notes.set({ a: {} }, { id: 'early' })).code).toBe('not_found');
      expect((await notes.run('stream.create')).seq).toBe(1);
      expect((await notes.set({ a: {} }, { id: 'early' })).code).toBe('not_found');
    });

    test('but its id is free for other args or a new attempt, which take effect once', async () => {
      const notes = await node.create();
      for (const id of ['one', 'two']) await notes.run('history.undo', {}, { id });
      expect((await notes.set({ a: {} }, { id: 'one' })).seq).toBe(2);
      for (const attempt of [2, 3])
        expect((await notes.run('history.undo', {}, { id: 'two', attempt })).seq).toBe(3);
    });
  });

  describe('only the command at fault fails', () => {
    test.each([
      { scope: null },
      { scope: '' },
      { scope: 7 },
      { scope: 'a\x1eb' },
      { scope: 'a', plan: { type: 'a\x1fb' } },
      { scope: 'a', plan: { blobs: ['a,b'] } },
    ])('when its action gives %j', async (args) => {
      const [scoped, notes] = [await node.create('scoped'), await node.create()];
      const answers = await Promise.all([
        scoped.run('anything', { plan: {}, ...args }),
        scoped.run('anything', { plan: {}, scope: 'fine' }),
        notes.set({ a: {} }),
      ]);
      expect(answers.map(({ code, seq }) => code ?? seq)).toEqual(['internal', 2, 2]);
      expect((await scoped.state()).history.undo).toBe(0);
    });

    test('and none when a label is cut inside an emoji', async () => {
      const { events } = await (await node.create('odd')).run('session.message');
      expect(events[0].label).toBe('\ufffd');
    });

    test.each([
      ['event_rows', "body not like '%poison%'"],
      ['names', "name <> 'poison'"],
    ])('when the database objects to a row of %s', async (table, check) => {
      const streams = await Promise.all([1, 2, 3].map(() => node.create('scoped')));
      await database.pool.query(`alter table turnback.${table} add constraint objection check (${check})`);
      const words = (at) => (at === 1 ? ['a', 'b', 'poison', 'c', 'd'] : ['a']);
      const answers = await Promise.all(
        streams.flatMap(({ run }, at) =>
          words(at).map((word) => run('anything', { scope: word, plan: { label: word } })),
        ),
      );
      await database.pool.query(`alter table turnback.${table} drop constraint objection`);
      await database.pool.query("delete from turnback.names where name = 'poison'");
      node.app.get(Log).names.forget();
      expect(answers.map(({ code, seq }) => code ?? seq)).toEqual([2, 2, 3, 'internal', 4, 5, 2]);
    });
  });

  test.each([365, -365])('times are right again after the clock was off by %i days', async (days) => {
    const start = Date.now() - 3_600_000;
    const minute = (n) => new Date(start + n * 60_000).toISOString();
    const real = [
      'hrtime',
      'nextTick',
      'performance',
      'queueMicrotask',
      'setImmediate',
      'clearImmediate',
      'setInterval',
      'clearInterval',
      'setTimeout',
      'clearTimeout',
    ];
    jest.useFakeTimers({ doNotFake: real, now: start });
    const notes = await node.create();
    const stamps = [];
    for (const n of [1, 2, 3, 4, 5, 6, 7]) {
      jest.useFakeTimers({ doNotFake: real, now: Date.parse(minute(n)) + (n === 4 ? days * 86_400_000 : 0) });
      stamps.push((await notes.set({ a: { n } })).events[0].at);
    }
    jest.useRealTimers();
    expect(stamps.slice(4)).toEqual([5, 6, 7].map(minute));
    const cold = (await startNode()).on(notes.stream);
    for (const n of [1, 2, 5, 6, 7]) expect((await cold.state(minute(n))).state.notes.a.n).toBe(n);
    expect((await cold.state(new Date().toISOString())).seq).toBe(8);
    const found = async (range) => {
      const { events } = await searchEvents(node.app.get(Log), {
        ...range,
        stream: notes.stream,
        type: 'set',
        limit: 10,
      });
      return events.map(({ seq }) => seq - 1);
    };
    expect(await found({ since: minute(6) })).toEqual([6, 7]);
    expect(await found({ until: minute(5) })).toEqual([1, 2, 3, 4, 5]);
  });

  test('a timer that is refused backs off, and shows in the metrics', async () => {
    const odd = await node.create('odd');
    timerRuns = 0;
    await odd.set({ a: { due: '2020-01-01T00:00:00.000Z' } });
    const failures = async () =>
      Number(/timer_failures_total\{cause="refused"\} (\d+)/.exec(await node.app.get(Metrics).text())[1]);
    await waitFor('a second run', async () => (await failures()) >= 2);
    const { rows } = await database.pool.query('select from turnback.answers where stream = $1', [
      odd.stream,
    ]);
    expect([timerRuns > 1, rows]).toEqual([true, []]);
    await odd.set({ a: null });
  });

  test('a burst of slow commands lets another stream’s command go in between', async () => {
    const [odd, notes] = [await node.create('odd'), await node.create()];
    const burst = Array.from({ length: 10 }, () => odd.run('slow'));
    await burst[0];
    const other = notes.set({ a: { text: 'a' } });
    expect((await Promise.race([burst.at(-1), other])).stream).toBe(notes.stream);
    expect((await Promise.all(burst)).map(({ seq }) => seq)).toEqual([2, 3, 4, 5, 6, 7, 8, 9, 10, 11]);
  });

  describe('sizes', () => {
    const text = (letter) => ({ text: letter.repeat(0.9 * MIB) });

    test('a state stops growing at its limit, through a restart, and can still shrink', async () => {
      const limited = () => startNode({ stateLimit: 3 * MIB });
      const notes = await (await limited()).create();
      for (const id of 'abc') await notes.set({ [id]: text(id) });
      for (const { set } of [notes, (await limited()).on(notes.stream)]) {
        expect(await set({ d: text('d') })).toMatchObject({
          code: 'too_large',
          detail: expect.stringContaining('3 MiB'),
        });
      }
      expect((await notes.set({ a: null, d: text('d') })).events).toHaveLength(1);
    });

    test.each(['notes', 'deep'])('large entries of %s stay in the log, and still undo', async (kind) => {
      const notes = await node.create(kind);
      for (const letter of 'abcdefghijklmnopqrst') await notes.set({ a: { text: letter.repeat(100_000) } });
      const cold = await startNode();
      const held = await cold.app
        .get(Dispatcher)
        .read(alice, notes.stream, ({ loaded }) => loaded.model.save().histories);
      expect(JSON.stringify(held).length).toBeLessThan(20_000);
      expect((await cold.on(notes.stream).run('history.undo', { steps: 19 })).events).toHaveLength(19);
      await notes.run('history.redo');
      expect((await notes.state()).state.notes.a.text).toBe('b'.repeat(100_000));
    });
  });
});

describePostgres('a large commit that is slow', () => {
  test('keeps no ordinary command waiting', async () => {
    const database = await openDatabase({ url: await postgresUrl() });
    atEnd(() => database.close());
    const app = await createApp({ database, kinds });
    atEnd(() => app.close());
    const run = (stream, type, args?) => app.get(Dispatcher).execute(alice, stream, { type, args });
    const set = (stream, text) => run(stream, 'set', { notes: { a: { text } } });
    await Promise.all([run('notes:large', 'stream.create'), run('notes:small', 'stream.create')]);

    const blocker = await database.pool.connect();
    await blocker.query(`begin; select from turnback.streams where stream = 'notes:large' for update`);
    const large = set('notes:large', 'x'.repeat(MIB / 2));
    await waitFor('the commit to be sent', async () => {
      const running = `select from pg_stat_activity
        where datname = current_database() and state = 'active' and query like $1`;
      return (await database.pool.query(running, ['%turnback.commit(%'])).rowCount;
    });
    expect((await set('notes:small', 'x')).events).toHaveLength(1);
    await blocker.query('commit').finally(() => blocker.release());
    expect((await large).events).toHaveLength(1);
  });
});
