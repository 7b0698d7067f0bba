/** The client and its hooks where unit tests can't go: IndexedDB, Web Locks, React and the compiler. */
import { execFileSync, spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { chromium } from 'playwright-core';
import * as library from '#client';
import { atEnd, describeIf, findProgram, ROOT, startServer, tempFolder, waitFor } from '../support/index.js';

const bin = (name) => join(ROOT, 'node_modules/.bin', name);
const fixture = (name) => join(ROOT, 'test/e2e/fixtures', name);

test('a wrong action or argument does not compile', () => {
  const flags =
    '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --target es2024 --types node';
  const { status, stdout } = spawnSync(bin('tsc'), [...flags.split(' '), fixture('client-types.ts')], {
    cwd: ROOT,
    encoding: 'utf8',
  });
  expect([stdout, status]).toEqual(['', 0]);
});

/** The minified bundle of the client, and of these exports of the engine. */
function pageBundle(...engineNames) {
  const entry = join(tempFolder(), 'entry.js');
  const exported = (names, file) =>
    `export { ${names.join()} } from ${JSON.stringify(join(ROOT, 'dist/libs', file))};`;
  const names = Object.keys(library).filter((name) => name !== 'sqliteStorage');
  writeFileSync(
    entry,
    exported(names, 'client/src/index.js') + exported(engineNames, 'engine/src/public.js'),
  );
  return execFileSync(bin('rolldown'), [entry, '--minify'], { cwd: ROOT });
}

test('in a page, the client with RxJS is under 27 KB gzipped, and has nothing that is for phones or needs a kind', () => {
  const bundle = pageBundle();
  expect(bundle.toString()).toContain('createClient');
  expect(bundle.toString()).not.toMatch(/CREATE TABLE|react-native|history\.clearTag/);
  expect(gzipSync(bundle).length).toBeLessThan(27_000);
});

test('with defineKind it is under 43 KB, and has nothing that only a server runs', () => {
  const bundle = pageBundle('defineKind', 'collection');
  expect(bundle.toString()).toContain('must not be async');
  expect(bundle.toString()).not.toMatch(
    /has no run function|has already been taken back|while this command waited|Not saved/,
  );
  expect(gzipSync(bundle).length).toBeLessThan(43_000);
});

describe('where packages are resolved as for a browser, as some test runners do', () => {
  const outputOf = ({ bundled } = {}) => {
    const script = join(tempFolder(), 'script.mjs');
    const from = (file) => `from ${JSON.stringify(join(ROOT, 'dist/libs', file))}`;
    const program = `import { testStream } ${from('plugins/testing.js')};
      import { collection, defineKind } ${from('engine/src/public.js')};
      const run = () => ({ label: 'Added', changes: [{ put: 'notes', id: 'a', record: {} }] });
      const pad = { name: 'pad', collections: { notes: collection() }, actions: { add: { run } } };
      const stream = testStream(defineKind(pad));
      console.log(stream.run('history.revert', { seq: stream.run('add')[0].seq })[0].label);
      try { defineKind({ ...pad, actions: { add: {} } }); } catch ({ message }) { console.log(message); }`;
    writeFileSync(script, program);
    if (bundled) execFileSync(bin('rolldown'), [script, '--file', script], { stdio: 'pipe' });
    return execFileSync(process.execPath, ['--conditions=browser', script], { timeout: 20_000 }).toString();
  };

  test('Node reverts in a test stream, and checks a definition', () => {
    expect(outputOf()).toMatch(/^Reverted: Added\n.*has no run function/);
  });

  test('a bundle reverts in a test stream', () => {
    expect(outputOf({ bundled: true })).toMatch(/^Reverted: Added\n/);
  });
});

const executablePath = findProgram('chromium');

describeIf(executablePath, 'Chromium')('in a browser', () => {
  const bundled = (name) => {
    const script = join(tempFolder(), 'page.js');
    execFileSync(bin('rolldown'), [fixture(name), '--file', script, '--minify'], { cwd: ROOT });
    return script;
  };
  let server, browser, listScript;
  beforeAll(async () => {
    listScript = bundled('list-page.tsx');
    [server, browser] = await Promise.all([startServer(), chromium.launch({ executablePath })]);
    atEnd(() => browser.close());
  });

  /** A browser profile of a new user who has three sessions. Its sockets can be refused, and its pages still load. */
  async function profile(script = listScript) {
    const user = await server.user();
    for (const id of ['a', 'b', 'c']) await user.run('session.create', { id, title: id });
    const context = await browser.newContext({ permissions: ['local-network-access'] });
    const body = '<main></main><script type="module" src="/list.js"></script>';
    await context.route('**/list', (route) => route.fulfill({ contentType: 'text/html', body }));
    await context.route('**/list.js', (route) => route.fulfill({ path: script }));
    const open = async () => {
      const page = await context.newPage();
      await page.goto(`${server.url}/list#${user.token}`);
      await page.locator('li').first().waitFor();
      return page;
    };
    return { user, context, open };
  }

  const rename = (page, id, title) =>
    page.evaluate((args) => void stream.run('session.rename', args), { id, title });
  const says = (page, status) => page.getByText(status, { exact: true }).waitFor();
  const shows = (page, titles) =>
    waitFor(titles, async () => (await page.locator('li').allTextContents()).join(' ') === titles);

  test('a change to one row renders one row, and the keys undo it unless a text box has them', async () => {
    const { user, open } = await profile();
    const page = await open();
    await says(page, 'online 0');
    await page.evaluate(() => renders.splice(0));
    await page.evaluate(() => stream.run('session.rename', { id: 'b', title: 'mine' }));
    await user.run('session.rename', { id: 'c', title: 'remote' });
    await shows(page, 'a mine remote');
    expect(await page.evaluate(() => renders)).toEqual(['b', 'c']);

    await page.getByRole('searchbox').fill('typed');
    await page.keyboard.press('Control+z');
    expect(await page.evaluate(() => stream.history.undo)).toBe(2);
    await page.getByRole('searchbox').fill('kept');
    await page.getByRole('button').click();
    await page.keyboard.press('Control+z');
    await shows(page, 'a b c');
    await page.keyboard.press('Control+z');
    expect(await page.getByRole('searchbox').inputValue()).toBe('kept');
    await page.keyboard.press('Alt+r');
    await shows(page, 'a mine c');
  });

  test('useQuery loads a window, grows it, finds it after a reload with no server, and lets go on unmounting', async () => {
    const { user, context, open } = await profile(bundled('query-page.tsx'));
    const sessions = Object.entries((await user.state()).sessions);
    const [first, ...rest] = sessions
      .sort(([, a], [, b]) => (a.position < b.position ? -1 : 1))
      .map(([id]) => id);
    const page = await open();
    const held = (page) => page.evaluate(async () => Object.keys((await stream.synced()).sessions));
    expect(await held(page)).toEqual([first]);
    await page.getByRole('button').click();
    await user.run('session.rename', { id: first, title: 'remote' });
    await shows(page, ['remote', ...rest].join(' '));
    expect(await page.getByRole('button').count()).toBe(0);

    await page.evaluate(() => client.saved());
    await context.setOffline(true);
    await page.reload();
    await shows(page, 'remote');
    await context.setOffline(false);
    await page.evaluate(() => root.unmount());
    expect(await held(page)).toEqual([]);
  });

  test.each(['online', 'offline'])(
    'a controlled text box keeps its caret and its input method, %s',
    async (state) => {
      const { context, open } = await profile();
      const page = await open();
      const devtools = await context.newCDPSession(page);
      for (const id of ['a', 'b', 'c']) await rename(page, id, 'MIDDLE');
      await says(page, 'online 0');
      await context.setOffline(state === 'offline');
      await says(page, `${state} 0`);
      for (const id of ['a', 'b', 'c']) {
        await page.locator(`[name=${id}]`).press('Home');
        await page.keyboard.type('abc');
        for (const text of ['n', 'ni'])
          await devtools.send('Input.imeSetComposition', { text, selectionStart: 1, selectionEnd: 1 });
        await page.keyboard.insertText('に');
      }
      expect(await page.locator('li').allTextContents()).toEqual(Array(3).fill('abcにMIDDLE'));
    },
  );

  test('offline work survives a reload and a closed tab, and lands once', async () => {
    const { user, context, open } = await profile();
    const [first, second] = [await open(), await open()];
    await context.setOffline(true);
    await Promise.all([says(first, 'offline 0'), says(second, 'offline 0')]);
    await rename(first, 'a', 'first');
    await rename(second, 'b', 'second');
    await rename(second, 'c', 'mistake');
    for (const page of [first, second]) await page.evaluate(() => client.saved());

    await second.reload();
    await shows(second, 'a second mistake');
    await second.getByRole('button').click();
    await says(second, 'offline 3');
    await first.close();
    await context.setOffline(false);
    await shows(second, 'first second c');
    await says(second, 'online 0');
    const labels = (await user.events()).slice(4).map(({ kind, label }) => `${kind} ${label}`);
    expect(labels.sort()).toEqual([
      'do Renamed “a” to “first”',
      'do Renamed “b” to “second”',
      'do Renamed “c” to “mistake”',
      'undo Renamed “c” to “mistake”',
    ]);
  });

  test('blocked IndexedDB is reported, and the list works', async () => {
    const { context, open } = await profile();
    await context.addInitScript(() => {
      IDBFactory.prototype.open = () => {
        throw new DOMException('Access is denied', 'SecurityError');
      };
    });
    const page = await open();
    expect(await page.evaluate(() => client.status.storageError)).toMatch(/Access is denied/);
  });
});
