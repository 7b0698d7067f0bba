/** The client as React Native bundles it, in a context with no more globals than that has, and its SQLite storage. */
import { createHash } from 'node:crypto';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runInNewContext } from 'node:vm';
import { WebSocket } from 'ws';
import { sqliteStorage } from '#client';
import { sessions } from '#plugins/index';
import { startNetwork } from './support/network.js';
import { atEnd, describeIf, findProgram, ROOT, tempFolder, waitFor } from './support/index.js';
import { openSqlite } from './support/sqlite.js';

const newFile = () => join(tempFolder(), 'client.db');
const withPython = describeIf(findProgram('python3'), 'Python');

/** What V8 has, and Hermes lacks in some or all of its builds. Using one of them throws. */
const NOT_IN_HERMES = `
  for (const name of ['Atomics', 'FinalizationRegistry', 'Intl', 'Iterator', 'SharedArrayBuffer', 'WeakRef', 'WebAssembly'])
    delete globalThis[name];
  const iterators = Object.getPrototypeOf(Object.getPrototypeOf([].values()));
  for (const [owner, names] of [
    [Array, 'fromAsync'],
    [Array.prototype, 'toSorted'],
    [Map, 'groupBy'],
    [Object, 'groupBy'],
    [Promise, 'try withResolvers'],
    [Set.prototype, 'difference intersection isDisjointFrom isSubsetOf isSupersetOf symmetricDifference union'],
    [String.prototype, 'isWellFormed toWellFormed'],
    [iterators, Object.getOwnPropertyNames(iterators).join(' ')],
  ]) for (const name of names.split(' ')) delete owner[name];
  globalThis.window = globalThis.self = globalThis;
`;

/** Every client-side entry, with the packages that they use, resolved as Metro does for a phone. */
function bundle() {
  const folder = tempFolder();
  const entries = ['client/src/index.js', 'plugins/kinds.js'];
  const lines = entries.map((entry) => `export * from ${JSON.stringify(join(ROOT, 'dist/libs', entry))};`);
  writeFileSync(join(folder, 'entry.js'), lines.join('\n'));
  const config = {
    input: join(folder, 'entry.js'),
    external: ['react-native'],
    resolve: { conditionNames: ['react-native', 'import', 'default'] },
    output: { format: 'iife', name: 'turnback', globals: { 'react-native': 'ReactNative' } },
  };
  const script = `import { build } from 'rolldown';
    process.stdout.write((await build({ ...${JSON.stringify(config)}, write: false })).output[0].code);`;
  return execFileSync(process.execPath, ['--input-type=module', '-e', script], {
    cwd: ROOT,
    encoding: 'utf8',
  });
}

withPython('in React Native', () => {
  let network, code;
  beforeAll(async () => ([code, network] = [bundle(), await startNetwork({ plugins: [sessions] })]));

  /** One launch of an app. Its timers never fire, so only the foreground can make it reconnect. */
  async function launch(user, file, isOnline = true) {
    const listeners = new Set();
    const app = { isOnline, listeners, enter: (state) => listeners.forEach((listener) => listener(state)) };
    const addEventListener = (_type, listener) => {
      listeners.add(listener);
      return { remove: () => listeners.delete(listener) };
    };
    const never = () => 0;
    const globals = {
      ReactNative: { AppState: { addEventListener } },
      navigator: { product: 'ReactNative' },
      setTimeout: never,
      setInterval: never,
      clearTimeout: never,
      clearInterval: never,
      TextEncoder,
      // Its responses have no streams.
      async fetch(url, request) {
        const response = await fetch(url, request);
        return {
          status: response.status,
          json: () => response.json(),
          arrayBuffer: () => response.arrayBuffer(),
        };
      },
      // As on a phone, it names the server as its origin.
      WebSocket: function (url) {
        if (!app.isOnline) throw new Error('No network');
        return (app.socket = new WebSocket(url, { origin: network.url }));
      },
    };
    const turnback = runInNewContext(`${NOT_IN_HERMES}; ${code}; turnback`, globals);
    const client = turnback.createClient({
      url: network.url,
      getToken: () => user.token,
      storage: turnback.sqliteStorage(openSqlite(file)),
    });
    atEnd(() => client.close());
    const list = client.open((await client.me()).home, turnback.space);
    const is = (state) => waitFor(state, () => client.status.connection === state);
    return Object.assign(app, { turnback, client, list, is });
  }

  test('offline work outlives the app, and lands once when it comes to the foreground', async () => {
    const [user, file] = [await network.user(), newFile()];
    const first = await launch(user, file);
    for (const id of ['a', 'b']) await first.list.run('session.create', { id, title: `${id} 🙂` });
    first.socket.terminate();
    await first.is('offline');
    first.list.run('session.archive', { ids: ['a'] });
    first.list.run('session.archive', { ids: ['b'] });
    await first.client.saved();

    const second = await launch(user, file, false);
    expect((await second.list.ready()).sessions.b).toMatchObject({ title: 'b 🙂', archived: true });
    const undone = second.list.undo();
    expect(second.list.state.sessions.b.archived).toBe(false);
    second.isOnline = true;
    second.enter('background');
    expect(second.socket).toBeUndefined();
    second.enter('active');
    expect((await undone).outcome).toBe('applied');
    const events = await second.client.rest.events(second.list.name, { after: 3 });
    expect(events.map(({ kind, label }) => `${kind} ${label}`)).toEqual([
      'do Archived “a 🙂”',
      'do Archived “b 🙂”',
      'undo Archived “b 🙂”',
    ]);
    expect(second.client.status.storageError).toBeUndefined();
    await second.client.close();
    expect(second.listeners.size).toBe(0);
  });

  test('ids and hashes need no crypto', async () => {
    const { turnback, client, list } = await launch(await network.user(), newFile());
    const ids = new Set(Array.from({ length: 10_000 }, turnback.newId));
    expect([ids.size, [...ids].every((id) => /^[0-9a-f]{24}$/.test(id))]).toEqual([10_000, true]);

    await list.synced();
    const bytes = new TextEncoder().encode('A picture');
    const hash = await client.rest.upload(list.name, bytes);
    expect(hash).toBe(createHash('sha256').update(bytes).digest('hex'));
    expect([...(await client.rest.download(list.name, hash))]).toEqual([...bytes]);
  });

  test('no path of the code names what React Native lacks', () => {
    const lacking =
      /\b(structuredClone|TextDecoder|URL|URLSearchParams|EventTarget|Intl|WeakRef|Buffer|ReadableStream|crypto\.(subtle|randomUUID))[.(]|\.(toSorted|groupBy|withResolvers|fromAsync|(is|to)WellFormed|getReader)\(/g;
    expect(code.replace(/\/\*[^]*?\*\//g, '').match(lacking)).toBeNull();
  });
});

withPython('sqliteStorage', () => {
  const write = (storage, changes) => storage.write(new Map(Object.entries(changes)));
  const read = async (storage, prefix = '') => Object.fromEntries(await storage.read(prefix));

  test('it sets, replaces and removes any text, and a prefix is no pattern', async () => {
    const storage = sqliteStorage(Promise.resolve(openSqlite(newFile())));
    const kept = { 'a_\n': '', 'a_\n🙂': '{"it":"\'s\\u0000"}', 'a_\n"1"': '007' };
    await write(storage, { ...kept, 'a_\n': 'old', 'a_\ngone': '1', 'ab\n': 'null', 'A_\n': '2' });
    await write(storage, { 'a_\n': '', 'a_\ngone': undefined, never: undefined });
    await write(storage, {});
    expect(await read(storage, 'a_\n')).toEqual(kept);
    expect(await read(storage)).toEqual({ ...kept, 'ab\n': 'null', 'A_\n': '2' });
  });

  test.each([
    ['an error', "RAISE(ABORT, 'disk full')", /disk full/],
    ['a crash', 'crash()', /crashed/],
  ])('%s in the middle of a write leaves none of it', async (_, fault, message) => {
    const file = newFile();
    const db = openSqlite(file);
    const storage = sqliteStorage(db);
    const before = { a: '1', b: '2' };
    await write(storage, before);
    await db.execAsync(
      `CREATE TEMP TRIGGER fault BEFORE INSERT ON turnback WHEN new.key = 'last' BEGIN SELECT ${fault}; END`,
    );
    // More than SQLite's cache holds, so that part of it reaches the file.
    const changes = { a: undefined, b: 'x'.repeat(5_000_000), last: '3' };
    await expect(write(storage, changes)).rejects.toThrow(message);
    expect(await read(sqliteStorage(openSqlite(file)))).toEqual(before);
  });

  test('a database that was locked at first works once it is free', async () => {
    const file = newFile();
    const [other, db] = [openSqlite(file), openSqlite(file)];
    await other.execAsync('BEGIN EXCLUSIVE');
    await db.execAsync('PRAGMA busy_timeout = 0');
    const storage = sqliteStorage(db);
    await expect(write(storage, { a: '1' })).rejects.toThrow(/locked/);
    await other.runAsync('COMMIT', []);
    await write(storage, { a: '1' });
    expect(await read(storage)).toEqual({ a: '1' });
  });
});
