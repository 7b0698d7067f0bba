import {
  DESKTOP,
  PHONE,
  accessibilityFaults,
  closePages,
  describeBrowser,
  openPage,
  screenshot,
  until,
} from '../support/browser.js';
import { startServer, turnback } from '../support/index.js';

describeBrowser('the audit screen', () => {
  let server;
  beforeAll(async () => {
    server = await startServer();
    const [alice, bob] = [await server.user('alice'), await server.user('bob')].map((user) =>
      user.on('space:team'),
    );
    await alice.run('stream.create');
    await alice.run('member.set', { user: 'bob', role: 'editor' });
    await alice.run('session.create', { id: 's1', title: 'Login' });
    await alice.run('session.create', { id: 's2', title: '<b>Billing</b>' });
    await alice.run('session.rename', { id: 's1', title: 'Fix the login' });
    await alice.run('session.archive', { ids: ['s1', 's2'] });
    await bob.run('session.unarchive', { ids: ['s2'] });
    await alice.run('history.undo', { steps: 2 });
  });
  afterEach(closePages);

  test.each([
    ['a desktop', DESKTOP],
    ['a phone', PHONE],
  ])('on %s, it goes from an undo to its target and back in time', async (_, device) => {
    const { url } = (await turnback(['audit', 'open', '--json'], { home: server.home })).json;
    const page = await openPage(url, device);
    await page.getByRole('button', { name: 'Verify' }).click();
    await page.getByText('Verified').waitFor();
    await screenshot(page, 'audit-streams');
    await page.getByRole('link', { name: /space:team/ }).click();
    await page.getByText('by the server: 9 events').waitFor();

    const [timeline, state] = ['Timeline', 'State'].map((name) => page.getByRole('region', { name }));
    await timeline.getByRole('button', { name: 'Undo of 5' }).click();
    await state.getByText('"Fix the login"').waitFor();
    await state.getByText('<b>Billing</b>').waitFor();
    await page.getByRole('button', { name: 'Undo by alice at 9' }).click();
    await state.getByText('State after event 9').waitFor();

    await page.getByRole('slider').fill('8');
    await page.getByText('Skipped: /sessions/s2 has changed since').waitFor();
    await state.getByText('State after event 8').waitFor();
    await screenshot(page, 'audit-timeline');
    expect(await accessibilityFaults(page)).toEqual([]);

    const seqs = () => timeline.locator('.audit-seq').allTextContents();
    await page.getByLabel('Kind').selectOption('undo');
    await until(seqs, ['9', '8']);
    await page.getByLabel('Kind').selectOption('');
    await page.getByLabel('Actor').fill('bob');
    await until(seqs, ['7']);
  });
});
