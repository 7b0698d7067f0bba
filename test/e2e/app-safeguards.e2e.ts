/** The app does only what the user meant: stray keys and clicks, interruptions, and changes made meanwhile. */
import { PHONE, closePages, describeBrowser, openApp, screenshot, until } from '../support/browser.js';
import { TestUser, startServer } from '../support/index.js';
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

const LAPTOP = { viewport: { width: 1280, height: 720 } };

const composerOf = (page) => page.getByRole('textbox', { name: 'Message' });
const fileNamed = (name) => ({ name, mimeType: 'text/plain', buffer: Buffer.from(name) });

async function goOffline(page) {
  await until(() => page.evaluate('!!navigator.serviceWorker.controller'), true);
  await page.context().setOffline(true);
  await page.getByText('Offline.').waitFor();
}

/** The names of the controls in sight that a toast or the history lies over. */
const covered = (page) =>
  page.locator('button:visible, textarea:visible').evaluateAll((controls) =>
    controls.flatMap((control) => {
      const { x, y, width, height } = control.getBoundingClientRect();
      const [top, ...below] = document.elementsFromPoint(x + width / 2, y + height / 2);
      const cover = top?.closest('.toasts, .history-panel');
      return cover && !cover.contains(control) && below.includes(control) ? control.ariaLabel : [];
    }),
  );

/** How many entries the page holds in IndexedDB. */
const STORED_COUNT = `indexedDB.databases().then(([{ name }]) => new Promise((resolve) => {
  indexedDB.open(name).onsuccess = ({ target: { result } }) => {
    result.transaction('entries').objectStore('entries').count().onsuccess = ({ target }) => {
      result.close();
      resolve(target.result);
    };
  };
}))`;

describeBrowser('the app’s safeguards', () => {
  let server;
  let alice;
  beforeAll(async () => (server = await startServer()));
  beforeEach(async () => (alice = await withSessions(await server.user(), 'One', 'Two', 'Three')));
  afterEach(closePages);

  const labels = async () => (await alice.history()).undo.map(({ label }) => label);

  test('typing reaches the composer or does nothing, and no key acts behind a dialog or a menu', async () => {
    const page = await openApp(alice);
    const composer = composerOf(page);
    await page.getByRole('searchbox').fill('Two');
    await button(page, 'New session').dblclick();
    await answer(page, 'Four');
    await page.keyboard.type('check');
    expect(await composer.inputValue()).toBe('check');
    await shows(page, ['One', 'Two', 'Three', 'Four']);

    await row(page, 'One').getByRole('link').dblclick();
    await page.keyboard.type('ch');
    await page.getByRole('log').click();
    await page.keyboard.type('eck');
    expect(await composer.inputValue()).toBe('check');

    // The composer goes away under the user's fingers.
    await alice.run('session.archive', { ids: ['One'] });
    await shows(page, ['Two', 'Three', 'Four']);
    await page.keyboard.type('check ');

    await row(page, 'Two').getByRole('link').click();
    await page.keyboard.press('Escape');
    await page.keyboard.press('b');
    for (const [key, role] of [
      ['.', 'menu'],
      ['?', 'dialog'],
    ]) {
      await pressOn(page, 'Three', key);
      await page.getByRole(role).waitFor();
      if (key === '?') await screenshot(page, 'shortcuts');
      await page.keyboard.press('Control+z');
      await page.evaluate('document.activeElement.blur()');
      for (const each of ['Control+z', 'Alt+r']) await page.keyboard.press(each);
      await page.keyboard.press('Escape');
      await page.getByRole(role).waitFor({ state: 'detached' });
    }
    await pressOn(page, 'Three', 'b');
    await until(labels, ['Bookmarked “Three”', 'Bookmarked “Two”', 'Archived “One”']);
    expect((await alice.state()).sessions.Two.status).toBe('ended');

    // A held key takes one step, and the row in view needs no receipt.
    await page.keyboard.down('Control');
    for (let n = 0; n < 3; n++) await page.keyboard.down('z');
    await page.keyboard.up('z');
    await page.keyboard.up('Control');
    await pressOn(page, 'Four', 'b');
    await until(labels, ['Bookmarked “Four”', 'Bookmarked “Two”', 'Archived “One”']);
    expect(await toasts(page).count()).toBe(0);
  });

  test('typing still reaches the composer after a search, a menu, a button, a drag or Back', async () => {
    const page = await openApp(alice);
    async function typesIntoComposer() {
      await page.keyboard.type('check');
      expect(await composerOf(page).inputValue()).toBe('check');
      await composerOf(page).clear();
    }
    await page.getByRole('searchbox').fill('One');
    await page.keyboard.press('Enter');
    await composerOf(page).waitFor();
    await typesIntoComposer();
    await page.getByRole('searchbox').clear();
    await pick(page, 'Two', 'Bookmark');
    await typesIntoComposer();
    await button(page, 'History').click();
    await typesIntoComposer();
    await button(page, 'Settings').click();
    await button(page.getByRole('dialog'), 'Close').click();
    await typesIntoComposer();
    await pick(page, 'One', 'Rename…');
    await answer(page, 'Uno');
    await typesIntoComposer();
    await pick(page, 'Uno', 'Move down');
    await typesIntoComposer();
    await row(page, 'Two').dragTo(row(page, 'Three'));
    await shows(page, ['Uno', 'Three', 'Two']);
    await typesIntoComposer();

    await row(page, 'Two').getByRole('link').click();
    await page.keyboard.press('Escape');
    await page.goBack();
    await page.getByRole('heading', { name: 'Uno' }).waitFor();
    await typesIntoComposer();
    await until(async () => (await labels()).length, 4);
  });

  test('on a phone, an undo out of view has a receipt, and Back closes what is on top', async () => {
    await alice.run('session.bookmark', { ids: ['Three'] });
    const phone = await openApp(alice, PHONE);
    await keepToasts(phone);
    const back = () => phone.evaluate('history.back()');
    await row(phone, 'One').getByRole('link').tap();
    await composerOf(phone).press('Control+z');
    const receipt = toasts(phone).filter({ hasText: 'Undone: Bookmarked “Three”' });
    await receipt.waitFor();
    await until(() => covered(phone), []);
    await screenshot(phone, 'receipt');
    await button(receipt, 'Redo').tap();
    await toasts(phone).filter({ hasText: 'Redone' }).waitFor();
    await until(labels, ['Bookmarked “Three”']);

    await button(phone, 'Back').tap();
    for (const [opener, panel] of [
      ['History', phone.getByRole('complementary', { name: 'History' })],
      ['Menu', phone.getByRole('dialog')],
    ]) {
      await button(phone, opener).tap();
      await panel.waitFor();
      await screenshot(phone, `toast-and-${opener}`);
      await back();
      await panel.waitFor({ state: 'detached' });
      expect(phone.url()).toMatch(/all$/);
    }
    // A panel that was closed by its button costs no press of Back.
    await button(phone, 'History').tap();
    await button(phone, 'Close history').tap();
    await back();
    await composerOf(phone).waitFor();
  });

  test('a drag lands where it is dropped and keeps pinned rows’ projects; projects are renamed', async () => {
    await alice.run('project.create', { id: 'p', name: 'Work' });
    const page = await openApp(alice);
    await row(page, 'One').dragTo(row(page, 'Three'));
    await shows(page, ['Two', 'Three', 'One']);
    await until(labels, ['Moved “One”']);
    await alice.run('session.move', { ids: ['Two'], projectId: 'p' });
    await alice.run('session.pin', { ids: ['One', 'Two', 'Three'] });
    await until(() => page.getByRole('img', { name: 'Pinned' }).count(), 3);
    await row(page, 'Two').dragTo(row(page, 'One'));
    await shows(page, ['Three', 'One', 'Two']);

    await button(page, 'Options for Work').click();
    await page.getByRole('menuitem', { name: 'Rename project…' }).click();
    await answer(page, 'Play');
    await until(
      async () => (await labels()).slice(0, 2),
      ['Renamed the project Work to Play', 'Moved “Two”'],
    );
    expect((await alice.state()).sessions.Two.projectId).toBe('p');
  });

  test('a message waits for its upload, goes without a removed file, and comes back in order', async () => {
    const page = await openApp(alice, { ...LAPTOP, serviceWorkers: 'block' });
    await keepToasts(page);
    const composer = composerOf(page);
    const open = (title) => row(page, title).getByRole('link').click();
    const send = (text) => composer.fill(text).then(() => composer.press('Enter'));
    const setOffline = async (isOffline) => {
      await page.context().setOffline(isOffline);
      await page.getByText('Offline.').waitFor({ state: isOffline ? 'visible' : 'detached' });
    };
    for (let n = 0; n < 4; n++) await alice.run('session.message', { id: 'One', text: 'Line\n'.repeat(20) });

    let release;
    const released = new Promise((resolve) => (release = resolve));
    await page.route('**/blobs/*', (route) => released.then(() => route.continue()));
    await open('One');
    await page.locator('input[type=file]').setInputFiles(['kept.txt', 'removed.txt'].map(fileNamed));
    await open('Two');
    await open('One');
    await send('With files');
    expect(await composer.inputValue()).toBe('With files');
    release();
    const items = async () => Object.values((await alice.state()).items);
    await until(async () => (await items()).length, 2);
    await until(() => button(page, 'Send').isEnabled(), true);

    await setOffline(true);
    const { id } = (await items()).find(({ name }) => name === 'removed.txt');
    await alice.run('items.write', { label: 'Removed', writes: [{ op: 'remove', path: `/items/${id}` }] });
    const log = page.getByRole('log');
    await log.evaluate((element) => (element.scrollTop = -1000));
    await composer.press('Enter');
    await until(() => log.evaluate(({ scrollTop }) => scrollTop), 0);
    await open('Two');
    for (const text of ['first', 'second', 'third']) await send(text);
    await alice.run('session.archive', { ids: ['Two'] });
    await setOffline(false);

    await button(page, 'Unarchive').click();
    await until(() => composer.inputValue(), 'first\nsecond\nthird');
    expect(await items()).toEqual([]);
    const sent = (await alice.events()).find(({ text }) => text === 'With files');
    expect(sent.attachments.map(({ name }) => name)).toEqual(['kept.txt']);

    await button(page, 'History').click();
    await until(() => toasts(page).count(), 3);
    await screenshot(page, 'history-and-toasts');
    for (const width of [1280, 1100, 900]) {
      await page.setViewportSize({ width, height: 720 });
      await until(() => covered(page), []);
    }
    await screenshot(page, 'history-and-toasts');
  });

  test('what was typed into a dialog comes back, if the server refuses it after it has closed', async () => {
    const bob = await server.user();
    await alice.run('member.set', { user: bob.name, role: 'editor' });
    const page = await openApp(bob, LAPTOP, `#/sessions/${alice.stream}/all`);
    await shows(page, ['One', 'Two', 'Three']);
    await goOffline(page);
    await pick(page, 'One', 'Rename…');
    await answer(page, 'A better title');
    await button(page, 'New session').click();
    await answer(page, 'A new one');
    await alice.run('member.set', { user: bob.name, role: 'viewer' });
    await page.context().setOffline(false);
    await until(() => button(toasts(page), 'Edit').count(), 2);
    await screenshot(page, 'refused-dialogs');

    await alice.run('member.set', { user: bob.name, role: 'editor' });
    await page.locator('main').getByText('You can view this space').waitFor({ state: 'detached' });
    for (const text of ['A better title', 'A new one']) {
      await button(toasts(page).filter({ hasText: text }), 'Edit').click();
      const field = page.getByRole('dialog').getByRole('textbox');
      expect(await field.inputValue()).toBe(text);
      await field.press('Enter');
    }
    const titles = async () => Object.values((await alice.state()).sessions).map(({ title }) => title);
    await until(
      async () => (await titles()).sort((a, b) => a.localeCompare(b)),
      ['A better title', 'A new one', 'Three', 'Two'],
    );
  });

  test('a failed undo stays in History, and forcing it overwrites only the value that it named', async () => {
    const bob = (await server.user()).on(alice.stream);
    await alice.run('member.set', { user: bob.name, role: 'editor' });
    await alice.run('session.rename', { id: 'One', title: 'Mine' });
    await bob.run('session.rename', { id: 'One', title: 'Theirs' });
    const page = await openApp(alice);
    await button(page, 'Undo').click();
    await toasts(page).filter({ hasText: '“Theirs” was changed since' }).waitFor();
    await goOffline(page);
    await page.reload();
    await button(page, 'History').click();
    const failed = page.getByRole('list', { name: 'Didn’t go through' });
    await button(failed, 'Force undo').click();
    await button(failed, 'Waiting to force…').waitFor();
    await page.reload();
    await bob.run('session.rename', { id: 'One', title: 'Newer' });
    await page.context().setOffline(false);

    await button(page, 'History').click();
    await failed.getByText('“Newer” was changed since').waitFor();
    await screenshot(page, 'failed-undo');
    await saved(alice, 'One', 'title', 'Newer');
    await bob.run('session.bookmark', { ids: ['One'] });
    await button(failed, 'Force undo').dblclick();
    await saved(alice, 'One', 'title', 'One');
    await failed.waitFor({ state: 'detached' });
    await until(() => toasts(page).count(), 0);
  });

  test('signing out offline warns, erases what was unsent, and ends the token on reconnecting', async () => {
    const page = await openApp(alice);
    const { token } = JSON.parse(await page.evaluate(() => localStorage['turnback sign-in']));
    await goOffline(page);
    await pick(page, 'One', 'Archive');
    await button(page, 'Settings').click();
    await button(page, 'Sign out').click();
    const warning = page.getByRole('alertdialog');
    await warning.getByText('1 change has not been sent').waitFor();
    await screenshot(page, 'sign-out');
    await button(warning, 'Sign out').click();
    await until(() => page.evaluate(STORED_COUNT), 0);

    await page.context().setOffline(false);
    await until(async () => (await new TestUser({ server, token }).request('GET', '/v1/me')).status, 401);
    await until(() => page.evaluate('Object.keys(localStorage)'), ['turnback device']);
  });

  test('sharing catches a misspelt name and a lock-out; a member leaves, and is added again', async () => {
    const bob = await server.user();
    const [page, his] = [await openApp(alice), await openApp(bob, PHONE)];
    const dialog = page.locator('.dialog');
    await button(page, 'My space').click();
    await page.getByRole('menuitem', { name: 'New space…' }).click();
    await bob.on(`space:${bob.name}`).run('stream.create');
    for (const [name, problem] of [
      ['Café', 'A space’s name takes'],
      [bob.name, `The name “${bob.name}” is taken`],
    ]) {
      await answer(page, name);
      await dialog.getByRole('alert').getByText(problem).waitFor();
      expect(await dialog.getByRole('textbox').inputValue()).toBe(name);
    }
    await answer(page, alice.name);
    await dialog.waitFor({ state: 'detached' });
    const team = alice.on(`space:${alice.name}`);
    const members = async () => Object.keys((await team.state()).members);

    await button(page, 'Share this space').click();
    await dialog.getByRole('combobox', { name: 'Role', exact: true }).selectOption('owner');
    await answer(page, 'bbo');
    await dialog.getByText('Nobody named “bbo”').waitFor();
    await screenshot(page, 'share-misspelt');
    await button(dialog, 'Add anyway').click();
    await dialog.getByText('never signed in').waitFor();
    await dialog.getByRole('combobox', { name: `Role of ${alice.name}` }).selectOption('viewer');
    await button(dialog, 'Change my role').click();
    await dialog.getByRole('alert').getByText('bbo has never signed in').waitFor();

    await team.run('member.set', { user: bob.name, role: 'viewer' });
    const visit = () => his.evaluate((space) => (location.hash = `#/sessions/${space}/all`), team.stream);
    await visit();
    await his.getByText('You can view this space').waitFor();
    await his.keyboard.press('n');
    await toasts(his).filter({ hasText: 'You can view this space' }).waitFor();
    await button(his, 'Menu').tap();
    await button(his, 'Share this space').tap();
    await screenshot(his, 'share-viewer');
    await button(his, 'Leave this space').tap();
    await button(his, 'Leave').tap();
    await until(members, [alice.name, 'bbo']);
    await his.getByText('No sessions yet').waitFor();
    await team.run('member.set', { user: bob.name, role: 'editor' });
    await withSessions(team, 'Shared');
    await visit();

    // A refused command is explained in its dialog alone.
    await pick(his, 'Shared', 'Rename…');
    await team.run('member.set', { user: bob.name, role: 'viewer' });
    await his.locator('main').getByText('You can view this space').waitFor();
    await answer(his, 'Typed');
    await his.getByRole('dialog').getByText('You can view this space, but not change it').waitFor();
    expect(await his.getByRole('dialog').getByRole('textbox').inputValue()).toBe('Typed');
    expect(await toasts(his).filter({ hasText: 'That didn’t work' }).count()).toBe(0);

    await button(his, 'Cancel').tap();
    await row(his, 'Shared').getByRole('link').tap();
    await team.run('member.set', { user: bob.name, role: null });
    await his.getByText('You have no access to this session').waitFor();
  });
});
