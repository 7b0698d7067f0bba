/** The app across devices and networks: pairing, working offline, and losing the sign-in or the storage. */
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import {
  PHONE,
  WRITES_DONE,
  accessibilityFaults,
  closePages,
  describeBrowser,
  openApp,
  openPage,
  screenshot,
  until,
} from '../support/browser.js';
import { atEnd, startServer, tempFolder, turnback } from '../support/index.js';
import {
  answer,
  button,
  pick,
  pressOn,
  saved,
  shows,
  toasts,
  withSessions,
} from '../support/session-list.js';

/** A TLS proxy on loopback, with a certificate made for it. It passes bytes on to `target()`. */
async function startTlsProxy(target) {
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(tempFolder(), name));
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=localhost';
  execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'pipe' });
  const proxy = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (outer) => {
    const inner = connect(target(), '127.0.0.1');
    outer.on('error', () => inner.destroy()).pipe(inner);
    inner.on('error', () => outer.destroy()).pipe(outer);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  atEnd(() => void proxy.close());
  return `https://localhost:${proxy.address().port}`;
}

/** The first part of each key that the page holds in IndexedDB. */
const STORED_KINDS = `indexedDB.databases().then(([{ name }]) => new Promise((resolve) => {
  indexedDB.open(name).onsuccess = ({ target: { result } }) => {
    result.transaction('entries').objectStore('entries').getAllKeys().onsuccess = ({ target }) => {
      result.close();
      resolve(target.result.map((key) => key.split('\\n')[0]));
    };
  };
}))`;

const linkFor = async (user) => (await user.post('/v1/sign-in/links', {})).url;

describeBrowser('the app on several devices', () => {
  let server;
  beforeAll(async () => (server = await startServer()));
  afterEach(closePages);

  test('the link that serve prints opens the app, under a strict policy', async () => {
    const page = await openPage(JSON.parse(server.process.stdout).signInUrl);
    await page.getByText('No sessions yet').waitFor();
    expect(page.url()).toBe(`${server.url}/`);
    const { headers } = await server.admin.request('GET', '/');
    expect(headers['content-security-policy']).toMatch(/default-src 'none'; script-src 'self';/);
    const { errors } = await (await page.context().newCDPSession(page)).send('Page.getAppManifest');
    expect(errors).toEqual([]);
  });

  test('a newly paired phone undoes offline, reloads offline, and the undo lands once', async () => {
    const alice = await withSessions(await server.user(), 'One', 'Two');
    const desktop = await openApp(alice);
    await pressOn(desktop, 'One', 'e');
    await saved(alice, 'One', 'archived', true);
    await button(desktop, 'Pair a device').click();
    const link = await desktop.getByRole('textbox', { name: 'Pairing link' }).inputValue();
    await desktop.keyboard.press('Escape');

    const phone = await openPage(link, PHONE);
    await shows(phone, ['Two']);
    await until(() => phone.evaluate('!!navigator.serviceWorker.controller'), true);
    await server.stop();
    await phone.getByText('Offline.').waitFor();
    await button(phone, 'Undo').tap();
    await pick(phone, 'Two', 'Bookmark');
    await phone.getByText('2 changes waiting').waitFor();
    await screenshot(phone, 'offline');
    await phone.evaluate(WRITES_DONE);
    await phone.reload();
    await shows(phone, ['One', 'Two']);
    await phone.getByText('2 changes waiting').waitFor();

    await server.start();
    await saved(alice, 'Two', 'bookmarked', true);
    await shows(desktop, ['One', 'Two']);
    expect((await alice.events()).filter(({ kind }) => kind === 'undo')).toHaveLength(1);

    const late = await openPage(link, PHONE);
    await late.getByRole('alert').getByText('already been used').waitFor();
    expect(await accessibilityFaults(late)).toEqual([]);
    await screenshot(late, 'sign-in');
  });

  test('a rename that waited offline doesn’t replace a later one, unless it is applied anyway', async () => {
    const alice = await withSessions(await server.user(), 'One');
    const phone = await openApp(alice, PHONE);
    await shows(phone, ['One']);
    await phone.context().setOffline(true);
    await phone.getByText('Offline.').waitFor();
    for (const [from, to] of [
      ['One', 'Draft'],
      ['Draft', 'From the "phone"'],
    ]) {
      await pick(phone, from, 'Rename…');
      await answer(phone, to);
    }
    await alice.run('session.rename', { id: 'One', title: 'From the laptop' });
    await phone.context().setOffline(false);
    await phone
      .getByText('changed to “From the laptop” on another device. Yours is “From the "phone"”.')
      .waitFor();
    await shows(phone, ['From the laptop']);
    expect(await toasts(phone).count()).toBe(1);
    await screenshot(phone, 'offline-conflict');
    await button(toasts(phone), 'Apply anyway').tap();
    await saved(alice, 'One', 'title', 'From the "phone"');
  });

  test('a message that waits offline shows after a reload, and if refused goes back into its draft', async () => {
    const alice = await withSessions(await server.user(), 'One');
    const page = await openApp(alice);
    await page.getByRole('link', { name: 'One' }).click();
    const file = { name: 'notes.txt', mimeType: 'text/plain', buffer: Buffer.from('notes') };
    await page.locator('input[type=file]').setInputFiles(file);
    await until(async () => Object.keys((await alice.state()).items).length, 1);
    await until(() => page.evaluate('!!navigator.serviceWorker.controller'), true);
    await page.context().setOffline(true);
    await page.getByText('Offline.').waitFor();
    const composer = page.getByRole('textbox', { name: 'Message' });
    await composer.fill('Carry on');
    await composer.press('Enter');
    await page.getByText('Waiting to send').waitFor();
    await page.evaluate(WRITES_DONE);
    await page.reload();
    await page.getByRole('log').getByText('Carry on').waitFor();
    await page.getByText('Waiting to send').waitFor();
    await alice.run('session.archive', { ids: ['One'] });

    await page.context().setOffline(false);
    await toasts(page).filter({ hasText: '“One” is archived; unarchive it first' }).waitFor();
    await screenshot(page, 'refused');
    await button(page, 'Unarchive').click();
    await until(() => composer.inputValue(), 'Carry on');
    await button(page, 'Remove notes.txt').waitFor();
  });

  test('a revoked sign-in asks for a new one, and keeps the outbox for that user only', async () => {
    const alice = await withSessions(await server.user(), 'One');
    const bob = await withSessions(await server.user(), 'Bob’s');
    await alice.run('member.set', { user: bob.name, role: 'editor' });
    const page = await openApp(alice);
    await page.context().setOffline(true);
    await page.getByText('Offline.').waitFor();
    await pressOn(page, 'One', 'e');
    await server.admin.must('DELETE', `/v1/admin/tokens/${alice.tokenId}`);
    await page.context().setOffline(false);
    await page.getByRole('alert').getByText('expired or was revoked').waitFor();
    await until(() => page.evaluate(STORED_KINDS), ['outbox']);

    await page.getByRole('textbox', { name: 'Link or token' }).fill(` ${bob.token} `);
    await page.keyboard.press('Enter');
    await pressOn(page, 'Bob’s', 'b');
    await saved(bob, 'Bob’s', 'bookmarked', true);
    const again = await server.user(alice.name);
    expect((await again.state()).sessions.One.archived).toBe(false);

    await page.goto(await linkFor(again));
    await saved(again, 'One', 'archived', true);
    expect((await again.events()).at(-1).actor).toBe(alice.name);

    await button(page, 'Settings').click();
    await button(page, 'Sign out').click();
    await page.getByRole('heading', { name: 'Sign in to Turnback' }).waitFor();
    await page.reload();
    await page.getByRole('heading', { name: 'Sign in to Turnback' }).waitFor();
  });

  test('blocked storage is reported, and the app still works', async () => {
    const alice = await withSessions(await server.user(), 'One');
    const page = await openPage(`${server.url}/icon.svg`);
    await page.addInitScript(() => {
      const refuse = () => {
        throw new DOMException('Access is denied', 'SecurityError');
      };
      for (const name of ['localStorage', 'sessionStorage'])
        Object.defineProperty(window, name, { get: refuse });
      IDBFactory.prototype.open = refuse;
    });
    await page.goto(await linkFor(alice));
    await page.getByRole('alert').getByText('storage is full or blocked').waitFor();
    await pressOn(page, 'One', 'e');
    await saved(alice, 'One', 'archived', true);
  });

  test('a phone pairs through a TLS proxy', async () => {
    const publicUrl = await startTlsProxy(() => behind.port);
    const behind = await startServer({ env: { TURNBACK_PUBLIC_URL: publicUrl } });
    const alice = await withSessions(await behind.user(), 'One');
    const { json, stderr } = await turnback(['pair', '--json'], { env: alice.env });
    expect(json.url.startsWith(`${publicUrl}/#code=`)).toBe(true);
    expect(stderr).toBe('');

    const phone = await openPage(json.url, { ...PHONE, ignoreHTTPSErrors: true });
    await pick(phone, 'One', 'Archive');
    await saved(alice, 'One', 'archived', true);
    await alice.run('history.undo');
    await shows(phone, ['One']);
  });
});
