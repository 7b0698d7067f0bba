/** The rules of undo in the app: keys, text boxes, rebinding, toasts, failure and focus. */
import { PHONE, closePages, describeBrowser, openApp, screenshot, until } from '../support/browser.js';
import { startServer } from '../support/index.js';
import {
  answer,
  button,
  keepToasts,
  pick,
  pressOn,
  row,
  saved,
  shows,
  toasts,
  withSessions,
} from '../support/session-list.js';

describeBrowser('undo in the app', () => {
  let server;
  let alice;
  let page;
  beforeAll(async () => (server = await startServer()));
  beforeEach(async () => {
    alice = await withSessions(await server.user(), 'One', 'Two', 'Three');
    page = await openApp(alice);
    await keepToasts(page);
  });
  afterEach(closePages);

  const undoDepth = async () => (await alice.history()).undo.length;

  /** A key as a keyboard layout reports it, with Ctrl held. */
  async function pressRaw(key, code, more = {}) {
    const keyboard = await page.context().newCDPSession(page);
    await keyboard.send('Input.dispatchKeyEvent', { type: 'rawKeyDown', modifiers: 2, key, code, ...more });
    await keyboard.detach();
  }

  test('Ctrl+Z on the desktop moves the row back on the phone, on any layout', async () => {
    const phone = await openApp(alice, PHONE);
    await pick(phone, 'Two', 'Archive');
    await shows(page, ['One', 'Three']);
    await page.keyboard.press('Control+z');
    await shows(phone, ['One', 'Two', 'Three']);

    const presses = [
      [() => page.keyboard.press('Control+y'), () => page.keyboard.press('Meta+z')],
      [() => page.keyboard.press('Control+Shift+Z'), () => pressRaw('Z', 'KeyZ')], // Caps Lock
      [() => pressRaw('н', 'KeyY'), () => pressRaw('я', 'KeyZ')], // Russian
      [() => pressRaw('y', 'KeyZ'), () => pressRaw('z', 'KeyY')], // German
    ];
    for (const [redo, undo] of presses) {
      await redo();
      await shows(page, ['One', 'Three']);
      await undo();
      await shows(page, ['One', 'Two', 'Three']);
    }

    await page.keyboard.press('Control+y');
    await pressRaw('z', 'KeyZ', { windowsVirtualKeyCode: 229 }); // Taken by an input method
    await pressOn(page, 'One', 'b');
    await saved(alice, 'One', 'bookmarked', true);
    await shows(phone, ['One', 'Three']);
  });

  test('text boxes win, and the composer hands the key on once its typing is undone', async () => {
    await pressOn(page, 'One', 'e');
    const search = page.getByRole('searchbox');
    await search.pressSequentially('t');
    await search.press('Control+z');
    await until(() => search.inputValue(), '');
    await search.press('Control+z');
    await shows(page, ['Two', 'Three']);

    await row(page, 'Two').getByRole('link').click();
    const composer = page.getByRole('textbox', { name: 'Message' });
    await composer.fill('draft');
    await composer.press('Control+z');
    await until(() => composer.inputValue(), '');
    await shows(page, ['Two', 'Three']);
    await composer.press('Control+z');
    await shows(page, ['One', 'Two', 'Three']);

    await page.evaluate(() =>
      addEventListener('keydown', (event) => (window.taken = event.defaultPrevented)),
    );
    await composer.press('Control+z');
    expect(await page.evaluate('taken')).toBe(false);
    expect(await composer.inputValue()).toBe('');
    await composer.press('Control+y');
    await until(() => composer.inputValue(), 'draft');
  });

  test('toasts are off until switched on, undo their own action, and show a new binding at once', async () => {
    await pressOn(page, 'One', 'p');
    await pressOn(page, 'One', 'e');
    await saved(alice, 'One', 'archived', true);
    expect(await toasts(page).count()).toBe(0);

    await button(page, 'Settings').click();
    const toggle = (name) => page.getByRole('switch', { name });
    const names = ['Session actions', 'Session archived', 'Deletions'];
    expect(await Promise.all(names.map((name) => toggle(name).isChecked()))).toEqual([false, false, true]);
    await toggle('Session archived').check();
    await page.getByRole('button', { name: 'Change shortcut for Undo' }).click();
    await page.keyboard.press('e');
    await page.getByText('Taken by “Archive or unarchive”').waitFor();
    await page.keyboard.press('Control+v');
    await page.getByText('That key is for editing text').waitFor();
    await page.keyboard.press('Control+u');
    await page.keyboard.press('Escape');

    await pressOn(page, 'Two', 'e');
    expect(await toasts(page).innerText()).toMatch(/Archived “Two”\s+Ctrl\+U/);
    await pressOn(page, 'Three', 'b');
    await page.getByRole('searchbox').focus();
    await button(toasts(page), 'Undo').click();
    await saved(alice, 'Two', 'archived', false);
    await saved(alice, 'Three', 'bookmarked', true);

    await pressOn(page, 'Two', '?');
    await page.getByRole('dialog', { name: 'Keyboard shortcuts' }).getByText('Ctrl+U').waitFor();
    await page.keyboard.press('Escape');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    await page.keyboard.press('Control+z');
    await page.keyboard.press('Control+u');
    await saved(alice, 'Three', 'bookmarked', false);
    expect(await undoDepth()).toBe(2);
  });

  test('a partial or failed undo names the rows and the reason, and can be forced', async () => {
    const bob = (await server.user()).on(alice.stream);
    await alice.run('member.set', { user: bob.name, role: 'editor' });
    await pressOn(page, 'One', 'r');
    await answer(page, 'Mine');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    await pressOn(page, 'Two', 'Control+a');
    await page.keyboard.press('p');
    await saved(alice, 'Three', 'status', 'paused');
    await bob.run('session.unpause', { ids: ['Three'] });
    await bob.run('session.rename', { id: 'One', title: 'Theirs' });
    await shows(page, ['Theirs', 'Two', 'Three']);

    // Below the top, the server refuses it and keeps the entry.
    await button(page, 'History').click();
    await button(page, 'Undo: Renamed “One” to “Mine”').click();
    await toasts(page)
      .filter({ hasText: '“Theirs” has changed since' })
      .getByRole('button', { name: 'Close' })
      .click();

    await page.keyboard.press('Control+z');
    const partial = toasts(page).filter({ hasText: 'partly undo' });
    expect(await partial.innerText()).toMatch(/Paused 3 sessions\s+“Three” was changed since/);

    // Offline it is said at once, and forced on reconnecting.
    await page.context().setOffline(true);
    await page.getByText('Offline.').waitFor();
    await page.keyboard.press('Control+z');
    const failed = toasts(page).filter({ hasText: 'Couldn’t undo: Renamed' });
    await screenshot(page, 'failure');
    await button(failed, 'Force undo').click();
    await page.context().setOffline(false);
    await saved(alice, 'One', 'title', 'One');
    await until(() => failed.count(), 0);
  });

  test('a queued undo that fails says so after the user has gone to another space', async () => {
    const bob = (await server.user()).on(alice.stream);
    await alice.run('member.set', { user: bob.name, role: 'editor' });
    const other = `space:${alice.name}-other`;
    await alice.on(other).run('stream.create');
    await alice.run('session.rename', { id: 'One', title: 'Mine' });
    await shows(page, ['Mine', 'Two', 'Three']);
    await page.context().setOffline(true);
    await page.getByText('Offline.').waitFor();
    await page.keyboard.press('Control+z');
    await page.evaluate((space) => (location.hash = `#/sessions/${space}/all`), other);
    await page.getByText('Not on this device yet').waitFor();
    await bob.run('session.rename', { id: 'One', title: 'Theirs' });

    await page.context().setOffline(false);
    await button(toasts(page).filter({ hasText: '“Theirs” was changed since' }), 'Force undo').click();
    await saved(alice, 'One', 'title', 'One');
  });

  test('undo reopens a session only if it was open when acted on', async () => {
    const open = () =>
      page.getByRole('region', { name: 'Open session' }).getByRole('heading').first().textContent();
    await row(page, 'One').getByRole('link').click();
    await pick(page, 'Two', 'Archive');
    await pressOn(page, 'One', 'e');
    await until(open, 'No session is open');
    await page.keyboard.press('Control+z');
    await until(open, 'One');

    await row(page, 'Three').getByRole('link').click();
    await page.keyboard.press('Control+z');
    await shows(page, ['One', 'Two', 'Three']);
    expect(await open()).toBe('Three');
  });

  test('removing an attachment is on the same history, until the message is sent', async () => {
    const phone = await openApp(alice, PHONE);
    await row(phone, 'One').getByRole('link').tap();
    await row(page, 'One').getByRole('link').click();
    const name = '<img src=x onerror=alert(1)>.txt';
    const files = [name, 'spare.txt'].map((each) => ({
      name: each,
      mimeType: 'text/plain',
      buffer: Buffer.from(each),
    }));
    await page.locator('input[type=file]').setInputFiles(files);
    await button(page, `Remove ${name}`).click();
    await toasts(page).filter({ hasText: 'Removed the attachment' }).waitFor();
    await pressOn(page, 'Two', 'e');
    await page.keyboard.press('Control+z');
    await page.keyboard.press('Control+z');
    await button(phone, `Remove ${name}`).waitFor();

    await button(page, 'Remove spare.txt').click();
    await until(undoDepth, 1);
    await page.getByRole('textbox', { name: 'Message' }).fill('<b>Hello</b>');
    await page.keyboard.press('Enter');
    await until(async () => (await alice.state()).items, {});
    await until(undoDepth, 0);

    await phone.reload();
    await phone.getByRole('log').getByText('<b>Hello</b>').waitFor();
    const [download] = await Promise.all([
      phone.waitForEvent('download'),
      phone.getByRole('log').getByText(name).tap(),
    ]);
    expect(Buffer.concat(await (await download.createReadStream()).toArray()).toString()).toBe(name);
    await page.getByText('No agent is attached').waitFor();
    await screenshot(phone, 'unattached');
    await alice.run('session.report', { id: 'One', status: 'running' });
    await row(page, 'One').getByText('Running').waitFor();
  });
});
