/** The session list: its actions, views and size, and how each screen looks and reads. */
import {
  DESKTOP,
  PHONE,
  accessibilityFaults,
  closePages,
  describeBrowser,
  openApp,
  screenshot,
  swipe,
  until,
} from '../support/browser.js';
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

const LONG =
  'Find out why the nightly export of very_long_table_names_without_any_spaces_in_them_at_all stalls '
    .repeat(4)
    .trim();

/** A space as it is after a week of use. */
async function furnish(user, last) {
  const projects = {
    Checkout: [
      'Fix the login redirect loop',
      'Retry failed card payments',
      'Move tax rules to the new API',
      'Add Apple Pay to the cart',
    ],
    'Mobile app': [
      'Offline mode for order history',
      'Crash on rotating the scanner',
      'Dark mode for settings',
    ],
    Platform: ['Upgrade to PostgreSQL 18', 'Speed up the test suite', 'Write the release notes', last],
  };
  for (const [name, titles] of Object.entries(projects)) {
    await user.run('project.create', { id: name, name });
    for (const title of titles)
      await user.run('session.create', { id: title.slice(0, 40), title, projectId: name });
  }
  const id = projects.Checkout[0];
  await user.run('session.message', {
    id,
    text: 'After a password reset, people bounce between /login and /account. Find the cause and add a test.',
  });
  await user.run('session.message', {
    id,
    text: 'It only happens in Safari, and only when the tab was already open.',
  });
  await user.run('session.message', {
    id,
    text: last === LONG ? LONG : 'Keep the session cookie’s name as it is.',
  });
  await user.run('session.restart', { id: projects.Platform[0] });
  for (const each of [id, projects.Platform[0]])
    await user.run('session.report', { id: each, status: 'running' });
  await user.run('session.pin', { ids: [id] });
  await user.run('session.bookmark', { ids: ['Retry failed card payments', last.slice(0, 40)] });
  await user.run('session.pause', {
    ids: ['Move tax rules to the new API', 'Crash on rotating the scanner'],
  });
  await user.run('session.snooze', { ids: ['Add Apple Pay to the cart'], until: '2099-01-04T09:00:00Z' });
  await user.run('session.archive', { ids: ['Dark mode for settings'] });
  await user.run('session.archive', { ids: [last.slice(0, 40)] });
  await user.run('history.undo');
  return user;
}

describeBrowser('the session list', () => {
  let server;
  beforeAll(async () => (server = await startServer()));
  afterEach(closePages);

  test('a newcomer gets to their first undo', async () => {
    const page = await openApp(await server.user());
    await screenshot(page, 'welcome');
    await button(page, 'Try it with samples').click();
    await page.getByText('Archive a session from').waitFor();
    await screenshot(page, 'tour');
    await page.keyboard.press('e');
    await page.getByText('Now press Ctrl+Z').waitFor();
    await page.keyboard.press('Control+z');
    await page.getByText('It’s back').waitFor();
    await shows(page, ['Fix the login redirect', 'Write the release notes', 'Speed up the test suite']);
  });

  test('every action works by key', async () => {
    const alice = await withSessions(await server.user(), 'One', 'Two', 'Three');
    const page = await openApp(alice);
    const goTo = (name) => page.getByRole('navigation').getByRole('link', { name }).click();
    const toggles = [
      ['b', 'bookmarked', true, 'b', false],
      ['Alt+p', 'pinned', true, 'Alt+p', false],
      ['p', 'status', 'paused', 'p', 'ended'],
      ['Alt+r', 'status', 'starting', 'Alt+s', 'ended'],
    ];
    for (const [on, field, value, off, old] of toggles) {
      await pressOn(page, 'Two', on);
      await saved(alice, 'Two', field, value);
      await page.keyboard.press(off);
      await saved(alice, 'Two', field, old);
    }
    await pressOn(page, 'One', 'Alt+ArrowDown');
    await shows(page, ['Two', 'One', 'Three']);
    await page.keyboard.press('Alt+ArrowDown');
    await shows(page, ['Two', 'Three', 'One']);
    await row(page, 'One').dragTo(row(page, 'Two'));
    await shows(page, ['One', 'Two', 'Three']);

    // The focus moves on to the next row each time.
    await pressOn(page, 'One', 'e');
    await page.keyboard.press('c');
    await page.keyboard.press('s');
    await page.getByRole('button', { name: 'In an hour' }).press('Enter');
    for (const [view, title, key] of [
      ['Archived', 'One', 'e'],
      ['Closed', 'Two', 'c'],
      ['Snoozed', 'Three', 's'],
    ]) {
      await goTo(view);
      await shows(page, [title]);
      await pressOn(page, title, key);
      await shows(page, []);
    }

    await page.keyboard.press('n');
    await answer(page, 'Crème brûlée');
    await shows(page, ['One', 'Two', 'Three', 'Crème brûlée']);
    await page.getByRole('searchbox').fill('BRULEE cre');
    await shows(page, ['Crème brûlée']);
  });

  test('a selection moves as one entry, and deleting a project is confirmed', async () => {
    const alice = await withSessions(await server.user(), 'One', 'Two', 'Three', 'Four');
    const page = await openApp(alice);
    await page.getByRole('checkbox', { name: 'Select Two' }).check();
    await row(page, 'Four')
      .getByRole('link')
      .click({ modifiers: ['Shift'] });
    await pick(page, 'Three', 'Move to project…');
    await button(page, 'New project…').click();
    await answer(page, 'Work');
    await shows(page, ['Two', 'Three', 'Four', 'One']);
    await until(
      async () => (await alice.history()).undo.map(({ label }) => label),
      ['Moved 3 sessions to Work'],
    );

    await keepToasts(page);
    await button(page, 'Options for Work').click();
    await page.getByRole('menuitem', { name: 'Delete project…' }).click();
    await button(page.getByRole('alertdialog'), 'Delete project').click();
    expect(await toasts(page).innerText()).toBe('Deleted the project Work');
    await saved(alice, 'Two', 'projectId', null);
  });

  test('on a phone, a swipe archives one way and offers every action the other', async () => {
    const alice = await withSessions(await server.user(), 'One', 'Two');
    const phone = await openApp(alice, PHONE);
    await swipe(row(phone, 'One'), -40);
    await swipe(row(phone, 'Two'), -200);
    await shows(phone, ['One']);
    await button(phone, 'Undo').tap();
    await shows(phone, ['One', 'Two']);
    await swipe(row(phone, 'One'), 200);
    await phone.getByRole('menuitem', { name: 'Pause' }).tap();
    await saved(alice, 'One', 'status', 'paused');
  });

  test('a shared space opens for its members, read-only for a viewer', async () => {
    const [alice, bob] = [await withSessions(await server.user(), 'One'), await server.user()];
    const [hers, his] = [await openApp(alice), await openApp(bob)];
    await button(hers, 'Share this space').click();
    await hers.getByRole('textbox', { name: 'User name' }).fill(bob.name);
    await hers.getByRole('combobox', { name: 'Role', exact: true }).selectOption('viewer');
    await button(hers, 'Add').click();
    await until(async () => (await alice.state()).members[bob.name], { role: 'viewer' });
    await screenshot(hers, 'share');

    await button(his, 'My space').click();
    await his.getByRole('menuitem', { name: `${alice.name}’s space` }).click();
    await his.getByText('You can view this space').waitFor();
    await keepToasts(his);
    await pressOn(his, 'One', 'e');
    await toasts(his).filter({ hasText: 'You can view this space, but' }).waitFor();
    await shows(his, ['One']);

    await button(hers, `Remove ${bob.name}`).click();
    await his.getByText('you are not a member').waitFor();
  });

  test('a long list draws only what is in sight, and keys reach its end', async () => {
    const alice = await server.user();
    const device = await alice.device();
    await Promise.all(
      Array.from({ length: 1000 }, (_, n) =>
        device.run('session.create', { id: `s${n}`, title: `Row ${n}` }),
      ),
    );
    const page = await openApp(alice);
    await pressOn(page, 'Row 0', 'End');
    await row(page, 'Row 999').waitFor();
    expect(await page.getByRole('listitem').count()).toBeLessThan(50);
    await page.keyboard.press('e');
    await saved(alice, 's999', 'archived', true);
  });

  test.each([
    ['a desktop', DESKTOP, 'dark', 'Rotate the signing keys'],
    ['a phone', PHONE, 'light', LONG],
  ])('each screen passes axe and fits %s', async (_, device, colorScheme, last) => {
    const alice = await furnish(await server.user(device === PHONE ? 'bob' : 'alice'), last);
    const page = await openApp(alice, { ...device, colorScheme });
    const check = async (name) => {
      expect(await accessibilityFaults(page)).toEqual([]);
      expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(device.viewport.width);
      await screenshot(page, name);
    };
    const navigation = async () => device === PHONE && button(page, 'Menu').click();

    await check('list');
    await button(row(page, 'Speed up the test suite'), 'More actions').click();
    await screenshot(page, 'menu');
    await page.getByRole('menuitem', { name: 'Select', exact: true }).click();
    await screenshot(page, 'selection');
    await button(page, 'Clear selection').click();

    await row(page, 'Fix the login redirect loop').getByRole('link').click();
    await page.getByRole('log').getByText('Safari').waitFor();
    await page
      .locator('input[type=file]')
      .setInputFiles({ name: 'safari-network.har', mimeType: 'text/plain', buffer: Buffer.alloc(48_000) });
    await button(page, 'Remove safari-network.har').waitFor();
    await check('session');
    if (device === PHONE) await button(page, 'Back').click();
    await button(page, 'History').click();
    await check('history');
    await button(page, 'Close history').click();

    for (const [name, ready] of [
      ['Settings', 'Notifications'],
      ['Pair a device', 'It works once'],
    ]) {
      await navigation();
      if (name === 'Settings') await screenshot(page, 'navigation');
      await button(page, name).click();
      await page.getByRole('dialog').getByText(ready).waitFor();
      await check(name.split(' ')[0].toLowerCase());
      await button(page, 'Close').click();
    }
  });
});
