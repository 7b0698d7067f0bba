import { hash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { Log } from '#log';
import { Dispatcher, SYSTEM, createApp } from '#server';
import { atEnd, describeDatabases } from './support/index.js';
import { agentVersions, sessions } from '#plugins/index';

const HOUR = 3600_000;

describeDatabases('what blobs are kept', ({ open }) => {
  let [count, pool, store, dispatcher] = [0];
  const blob = (children?, padding = 0) => {
    const bytes = Buffer.from(`blob ${++count}`.padEnd(padding));
    return { hash: hash('sha256', bytes), bytes, children: children?.map((child) => child.hash) };
  };
  const rows = async (table) => (await pool.query(`select from turnback.${table}`)).rowCount;
  const stored = async (one) =>
    (await pool.query('select from turnback.blobs where hash = $1', [one.hash])).rowCount === 1;

  async function newStream() {
    const name = `agent:s${++count}`;
    const run = (type, args?) => dispatcher.execute({ ...SYSTEM, actor: name }, name, { type, args });
    await run('stream.create');
    return {
      name,
      put: (...blobs) => store.put(name, blobs, 2 ** 30),
      declare: ({ hash }) => run('agent.save', { tree: hash, description: 'A version' }),
      async holds(...blobs) {
        const lacking = await store.lacking(
          name,
          blobs.map(({ hash }) => hash),
        );
        return blobs.map(({ hash }) => !lacking.includes(hash));
      },
    };
  }

  /** Moves every upload so far two hours into the past. */
  async function age() {
    for (const [table, column] of [
      ['blob_refs', 'wanted'],
      ['blob_accounts', 'unswept'],
      ['blob_uploads', 'started'],
    ]) {
      // Citus takes only immutable functions of a column.
      const earlier = `(${column} at time zone 'UTC' - interval '2 hours') at time zone 'UTC'`;
      await pool.query(`update turnback.${table} set ${column} = ${earlier}`);
    }
  }

  beforeAll(async () => {
    const database = await open();
    const app = await createApp({ database, plugins: [sessions, agentVersions] });
    atEnd(() => app.close());
    [pool, store, dispatcher] = [database.pool, app.get(Log).blobs, app.get(Dispatcher)];
  });

  test('a sweep takes only what is old and that nothing leads to', async () => {
    const stream = await newStream();
    const [file, stray, askedAbout, underNew] = [blob(), blob(undefined, 3_000_000), blob(), blob()];
    const folder = blob([file]);
    const tree = blob([folder]);
    await stream.put(file, folder, tree, stray, askedAbout, underNew);
    await stream.declare(tree);
    await age();
    await store.want(stream.name, [askedAbout.hash]);
    await stream.put(blob([underNew]));
    const before = await store.usage(stream.name);

    await store.sweep(HOUR);
    expect(await stream.holds(file, folder, tree, askedAbout, underNew, stray)).toEqual([
      true,
      true,
      true,
      true,
      true,
      false,
    ]);
    expect([await stored(stray), await rows('blob_chunks')]).toEqual([false, 0]);
    expect(before - (await store.usage(stream.name))).toBeGreaterThan(3_000_000);

    await age();
    await store.sweep(HOUR);
    expect(await stream.holds(file, askedAbout, underNew)).toEqual([true, false, false]);
  });

  test('releasing keeps the roots, later events, uploads in progress and other streams’ copies', async () => {
    const [stream, other] = [await newStream(), await newStream()];
    const [common, dropped, shared, later, uploading] = [blob(), blob(), blob(), blob(), blob()];
    const [oldTree, keptTree] = [blob([common, dropped, shared]), blob([common])];
    await stream.put(common, dropped, shared, oldTree, keptTree, later, uploading);
    await other.put(shared);
    await stream.declare(oldTree);
    const { seq } = await stream.declare(keptTree);
    await stream.declare(later);

    expect(await store.retain(stream.name, [keptTree.hash], seq, HOUR)).toBeGreaterThan(0);
    expect(await stream.holds(keptTree, common, later, uploading)).not.toContain(false);
    expect(await stream.holds(oldTree, dropped, shared)).not.toContain(true);
    expect([await stored(dropped), await stored(shared)]).toEqual([false, true]);
    await store.retain(stream.name, [], seq + 1, 0);
    expect([await stored(uploading), await store.usage(stream.name)]).toEqual([false, 0]);
  });

  test('a command that races a sweep is refused, or keeps its blob', async () => {
    const stream = await newStream();
    for (let delay = 0; delay < 12; delay++) {
      const tree = blob();
      await stream.put(tree);
      const sweepSoon = async () => {
        for (let query = 0; query < delay % 4; query++) await pool.query('select');
        await pool.query(`select turnback.sweep_blobs($1, '0')`, [stream.name]);
      };
      const [{ code }] = await Promise.all([stream.declare(tree).catch((error) => error), sweepSoon()]);
      expect([code, await stored(tree)]).toEqual(code ? ['not_found', false] : [undefined, true]);
    }
  });

  test('an upload that breaks off leaves nothing, and damage is never served', async () => {
    const stream = await newStream();
    async function* breaking() {
      yield Buffer.alloc(2_500_000);
      throw new Error('cut');
    }
    await expect(stream.put({ ...blob(), bytes: breaking() })).rejects.toThrow('cut');
    expect([await rows('blob_chunks'), await rows('blob_uploads')]).toEqual([0, 0]);

    const small = blob();
    await stream.put(small);
    await pool.query(`update turnback.blobs set tail = 'other' where hash = $1`, [small.hash]);
    const { value } = await store.read(stream.name, [small.hash]).next();
    await expect(value.content().next()).rejects.toThrow('damaged');
  });

  test('many small blobs are read together, beside those of format 1 and a damaged one', async () => {
    const stream = await newStream();
    const blobs = Array.from({ length: 60 }, (_, at) => blob(undefined, at * 150));
    await stream.put(...blobs);
    const tailOf = async (one) =>
      (await pool.query('select tail from turnback.blobs where hash = $1', [one.hash])).rows[0].tail;
    const setTail = (one, tail) =>
      pool.query('update turnback.blobs set tail = $2 where hash = $1', [one.hash, tail]);
    async function read() {
      const found = [];
      for await (const { content } of store.read(
        stream.name,
        blobs.map(({ hash }) => hash),
      ))
        found.push(await buffer(content()).then(String, () => 'damaged'));
      return found;
    }
    const texts = blobs.map(({ bytes }) => bytes.toString());

    // A node of format 1 inflates each by itself, and writes no flush.
    expect(inflateRawSync(await tailOf(blobs[20])).toString()).toBe(texts[20]);
    await setTail(blobs[20], deflateRawSync(blobs[20].bytes));
    expect(await read()).toEqual(texts);

    for (const tail of [await tailOf(blobs[31]), (await tailOf(blobs[30])).subarray(3)]) {
      await setTail(blobs[30], tail);
      expect(await read()).toEqual(texts.with(30, 'damaged'));
    }
  });
});
