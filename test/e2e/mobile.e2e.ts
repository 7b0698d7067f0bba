/** The Expo example on the packed tarball: compiled for Hermes, and its web build used against a real server. */
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, extname, join } from 'node:path';
import { promisify } from 'node:util';
import {
  closePages,
  describeBrowser,
  openPage,
  PHONE,
  screenshot,
  swipe,
  until,
} from '../support/browser.js';
import { ISOLATE } from '../support/real-agent.js';
import { atEnd, pack, ROOT, startServer, tempFolder } from '../support/index.js';
import { button, saved, withSessions } from '../support/session-list.js';

const TYPES = { '.html': 'text/html', '.js': 'text/javascript', '.wasm': 'application/wasm' };
const HERMES_MAGIC = 'c61fbc03c103191f';

/** Installs the example in a new folder as its README says, checks its types and exports it. Returns the output. */
async function exportExample() {
  const [cwd, HOME] = [tempFolder(), tempFolder()];
  const run = ([program, ...args], env?) =>
    promisify(execFile)(program, args, { cwd, env }).catch(({ message, stdout }) => {
      throw new Error(message + stdout);
    });
  const filter = (path) => !['node_modules', 'dist', '.expo'].includes(basename(path));
  cpSync(join(ROOT, 'examples/mobile'), cwd, { recursive: true, filter });
  const quietly = ['--prefer-offline', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
  await run(['npm', 'install', '--no-save', `--prefix=${cwd}`, ...quietly, await pack(cwd)]);
  const env = {
    PATH: process.env.PATH,
    HOME,
    TMPDIR: HOME,
    CI: '1',
    EXPO_OFFLINE: '1',
    EXPO_NO_TELEMETRY: '1',
  };
  await Promise.all([
    run(['node_modules/.bin/tsc']),
    run([...ISOLATE, 'node_modules/.bin/expo', 'export', '-p', 'web', '-p', 'android', '--source-maps'], env),
  ]);
  return join(cwd, 'dist');
}

async function serveFiles(folder) {
  const site = createServer(({ url }, response) => {
    const path = join(folder, url === '/' ? 'index.html' : url);
    const type = TYPES[extname(path)];
    if (type && existsSync(path)) response.writeHead(200, { 'content-type': type }).end(readFileSync(path));
    else response.writeHead(404).end();
  });
  await once(site.listen(0, '127.0.0.1'), 'listening');
  atEnd(() => void site.close());
  return `http://127.0.0.1:${site.address().port}`;
}

/** Keeps in `queries` how many requests SQLite's worker has yet to answer, which the page doesn't show. */
function countQueries() {
  const post = Object.getOwnPropertyDescriptor(Worker.prototype, 'postMessage').value;
  window.queries = 0;
  Worker.prototype.postMessage = function (...args) {
    queries++;
    this.addEventListener('message', () => queries--, { once: true });
    post.apply(this, args);
  };
}

describeBrowser('the mobile example', () => {
  let dist, site, server;
  beforeAll(async () => {
    dist = await exportExample();
    site = await serveFiles(dist);
    server = await startServer({ env: { TURNBACK_ORIGINS: site } });
  }, 600_000);
  afterEach(closePages);

  const row = (page, name) => page.getByRole('listitem', { name });
  const shows = (page, ...titles) =>
    until(() => page.getByRole('listitem').evaluateAll((rows) => rows.map((it) => it.ariaLabel)), titles);
  const says = (page, status) => until(() => page.getByRole('status').textContent(), status);
  const enter = async (page, name, text) => {
    await page.getByRole('textbox', { name }).fill(text);
    await page.keyboard.press('Enter');
  };
  const open = () => openPage(site, PHONE, [server.url]);
  const linkFor = async (user) => (await user.post('/v1/sign-in/links', {})).url;

  test('for Android it compiles to Hermes bytecode, with the client’s React Native code', () => {
    const { bundle } = JSON.parse(readFileSync(join(dist, 'metadata.json'), 'utf8')).fileMetadata.android;
    const bytecode = readFileSync(join(dist, bundle));
    expect(bytecode.subarray(0, 8).toString('hex')).toBe(HERMES_MAGIC);
    const { sources } = JSON.parse(readFileSync(join(dist, `${bundle}.map`), 'utf8'));
    const chosen = sources.filter((path) => path.includes('/client/src/platform'));
    expect(chosen.map((path) => basename(path))).toEqual(['platform-native.js']);
  });

  test('a swipe archives, and an undo made offline outlives a restart and lands once', async () => {
    const alice = await withSessions(await server.user(), 'Fix login', 'Write the release notes');
    const page = await open();
    await enter(page, 'Pairing link', await linkFor(alice));
    await enter(page, 'New session', 'Speed up search');
    await shows(page, 'Fix login', 'Write the release notes', 'Speed up search');
    await swipe(row(page, 'Write the release notes'), -60);
    await swipe(row(page, 'Fix login'), -240);
    await shows(page, 'Write the release notes', 'Speed up search');
    await saved(alice, 'Fix login', 'archived', true);
    await says(page, 'Up to date');
    await screenshot(page, 'mobile');

    await server.stop();
    await says(page, 'Offline');
    await page.evaluate(countQueries);
    await button(page, 'Undo').tap();
    await says(page, 'Offline · 1 change waiting');
    await until(() => page.evaluate('queries'), 0);
    await page.reload();
    await shows(page, 'Fix login', 'Write the release notes', 'Speed up search');
    await says(page, 'Offline · 1 change waiting');
    await screenshot(page, 'mobile-offline');
    expect(await page.evaluate('indexedDB.databases()')).toEqual([]);

    await server.start();
    await page.evaluate('document.dispatchEvent(new Event("visibilitychange", { bubbles: true }))');
    await says(page, 'Up to date');
    expect((await alice.events()).filter(({ kind }) => kind === 'undo')).toHaveLength(1);
    await alice.run('history.redo');
    await shows(page, 'Write the release notes', 'Speed up search');
  });

  test('it says when a link or an undo fails, and signing out ends its token', async () => {
    const [alice, bob] = [await withSessions(await server.user(), 'One'), await server.user()];
    await alice.run('member.set', { user: bob.name, role: 'editor' });
    await alice.run('session.rename', { id: 'One', title: 'Mine' });
    await bob.on(alice.stream).run('session.rename', { id: 'One', title: 'Theirs' });
    const [page, link] = [await open(), await linkFor(alice)];
    await enter(page, 'Pairing link', link);
    await shows(page, 'Theirs');
    await button(page, 'Undo').tap();
    await page.getByRole('alert').getByText('it has changed since').waitFor();
    await says(page, 'Up to date');
    await screenshot(page, 'mobile-failed');

    const { token } = JSON.parse(await page.evaluate('localStorage.account'));
    await button(page, 'Sign out').tap();
    await enter(page, 'Pairing link', link);
    await page.getByRole('alert').getByText('already been used').waitFor();
    await screenshot(page, 'mobile-pairing');
    const headers = { authorization: `Bearer ${token}` };
    expect((await alice.request('GET', '/v1/me', { headers })).status).toBe(401);
    await enter(page, 'Pairing link', await linkFor(bob));
    await page.getByText('No sessions yet').waitFor();
    expect(await page.getByRole('alert').count()).toBe(0);
  });
});
