import { readFileSync } from 'node:fs';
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

  test.each([
    ['a desktop', DESKTOP],
    ['a phone', PHONE],
  ])(
    'on %s, a title leads to who archived that session, to its story, and to an export',
    async (_, device) => {
      const { url } = (await turnback(['audit', 'open', '--json'], { home: server.home })).json;
      const page = await openPage(url, { ...device, timezoneId: 'Asia/Tokyo' });
      await page.getByText('Times are in Asia/Tokyo (GMT+9)').waitFor();
      await page.getByLabel('Search', { exact: true }).fill('billing');
      await page.getByRole('link', { name: /^Archived 2 sessions alice/ }).waitFor();
      await page.getByRole('link', { name: /^Partial undo: Archived 2 sessions/ }).waitFor();
      await screenshot(page, 'audit-search');
      await page.getByLabel('Actor').fill('BO');
      await until(
        () => page.locator('datalist option').evaluateAll((all) => all.map(({ value }) => value)),
        ['bob'],
      );
      await page.getByLabel('Actor').fill('bob');
      await page.getByLabel('Since').fill('2020-01-01T09:00');
      await page.waitForURL(/q=billing&actor=bob&since=2020-01-01T00%3A00/);
      await page.reload();
      await until(() => page.getByRole('list', { name: 'Events' }).getByRole('link').count(), 1);
      expect(await page.getByLabel('Since').inputValue()).toBe('2020-01-01T09:00');
      expect(await accessibilityFaults(page)).toEqual([]);

      await page.getByRole('navigation', { name: 'Records' }).getByRole('link').click();
      await page.getByRole('heading', { name: 'The story of “<b>Billing</b>”' }).waitFor();
      await until(() => page.locator('.audit-seq').allTextContents(), ['8', '7', '6', '4']);
      await page.getByRole('heading', { name: 'Partial undo: Archived 2 sessions' }).waitFor();
      await screenshot(page, 'audit-story');

      const downloading = page.waitForEvent('download');
      await page.getByRole('button', { name: 'Export' }).click();
      const file = await (await downloading).path();
      expect(readFileSync(file, 'utf8').trimEnd().split('\n')).toHaveLength(10);
      expect((await turnback(['audit', 'verify', file], { home: server.home })).code).toBe(0);
      await page.goBack();
      await until(() => page.getByLabel('Actor').inputValue(), 'bob');
    },
  );

  test('a step either way shows what the server has there, and fetches the state again only past an erasure', async () => {
    const carol = (await server.user('carol')).on('space:steps');
    await carol.run('stream.create');
    await carol.run('session.create', { id: 'old', title: 'Old' });
    await server.admin.must('POST', `/v1/admin/streams/${carol.stream}/erase`, {});
    await carol.run('session.create', { id: 's1', title: 'First' });
    await carol.run('session.rename', { id: 's1', title: 'Second' });
    await carol.run('session.archive', { ids: ['old', 's1'] });
    const { seq: head } = await carol.run('history.undo', { steps: 2 });

    const { url } = (await turnback(['audit', 'open', '--json'], { home: server.home })).json;
    const page = await openPage(url, DESKTOP);
    await page.getByRole('link', { name: /space:steps/ }).click();
    await page.getByText(/by the server: \d+ events/).waitFor();
    const state = page.getByRole('region', { name: 'State' });
    await state.getByText(`State after event ${head}`).waitFor();
    const fetched = [];
    page.on('request', (request) =>
      fetched.push(...(/\/state\?at=(\d+)/.exec(request.url())?.slice(1) ?? [])),
    );

    async function step(button, seq) {
      await page.getByRole('button', { name: button }).click();
      await state.getByText(`State after event ${seq}`).waitFor();
      const { sessions } = (await carol.get(carol.route(`state?at=${seq}`))).state;
      const shown = await state
        .locator('.audit-collection', { hasText: 'sessions' })
        .locator('.audit-record')
        .allTextContents();
      const fieldsOf = (record) =>
        Object.entries(record).map(([field, value]) => `${field} ${JSON.stringify(value)}`);
      expect(shown.sort()).toEqual(
        Object.keys(sessions)
          .sort()
          .map((id) => id + fieldsOf(sessions[id]).join('')),
      );
    }
    for (let seq = head - 1; seq >= 3; seq--) await step('Earlier event', seq);
    expect(fetched).toEqual([]);
    await page.getByRole('button', { name: 'Earlier event' }).click();
    await page.getByText('An admin has erased it').waitFor();
    for (let seq = 3; seq <= head; seq++) await step('Later event', seq);
    expect(fetched).toEqual(['2', '3']);
  });

  test('a search that waits says why, in place of the last one’s results', async () => {
    const { url } = (await turnback(['audit', 'open', '--json'], { home: server.home })).json;
    const page = await openPage(url, { ...PHONE, serviceWorkers: 'block' });
    const [box, events] = [
      page.getByLabel('Search', { exact: true }),
      page.getByRole('list', { name: 'Events' }),
    ];
    await box.fill('billing');
    await events.getByRole('link').first().waitFor();
    let release;
    const released = new Promise((resolve) => (release = resolve));
    await page.route(/q=login/, (route) => released.then(() => route.continue()));
    await box.fill('login');
    await events.getByText('waits until the log is indexed').waitFor();
    await until(() => page.getByRole('link', { name: /Billing|Archived/ }).count(), 0);
    await screenshot(page, 'audit-waiting');
    release();
    await events.getByRole('link', { name: /^Renamed “Login”/ }).waitFor();
  });

  test('pages a bulk revert’s targets', async () => {
    const user = await server.user();
    await user.run('session.create', { id: 'a', title: 'a' });
    for (let n = 0; n < 52; n++) await user.run('session.rename', { id: 'a', title: `Title ${n}` });
    await server.admin.post('/v1/admin/reverts', { actor: user.name });
    const page = await openPage(
      (await turnback(['audit', 'open', '--json'], { home: server.home })).json.url,
      DESKTOP,
    );
    await page.getByRole('link', { name: user.stream }).click();
    await page.getByText('1–50 of 52 targets').waitFor();
    await screenshot(page, 'audit-targets');
    await page.getByRole('button', { name: 'Next targets' }).click();
    await until(
      () => page.getByRole('article').locator('.audit-link').allTextContents(),
      ['Revert of 4', 'Revert of 3'],
    );
  });

  test.each([
    ['a desktop', DESKTOP],
    ['a phone', PHONE],
  ])('on %s, it marks what a bulk revert took back, and not what it skipped', async (_, device) => {
    const user = await server.user();
    const agent = await user.device('agent:wild');
    for (const id of ['a', 'b']) await user.run('session.create', { id, title: id });
    for (const id of ['a', 'b']) await agent.run('session.rename', { id, title: 'Junk' });
    await agent.run('session.archive', { ids: ['a', 'b'] });
    await user.run('session.unarchive', { ids: ['b'] });
    await user.run('session.rename', { id: 'b', title: 'Mine' });
    await server.admin.post('/v1/admin/reverts', { actor: user.name, device: 'agent:wild' });

    const page = await openPage(
      (await turnback(['audit', 'open', '--json'], { home: server.home })).json.url,
      device,
    );
    await page.getByRole('link', { name: user.stream }).click();
    const links = (within) => () => within.locator('.audit-link').allTextContents();
    const timeline = page.getByRole('region', { name: 'Timeline' });
    await until(links(page.getByRole('article')), ['Partial revert of 6', 'Skipped 5', 'Revert of 4']);
    await until(links(timeline), ['Partly reverted at 9', 'Reverted at 9']);
    await screenshot(page, 'audit-bulk-revert');
    await page.getByRole('button', { name: 'Revert of 4' }).click();
    await until(links(page.getByRole('article')), ['Revert by admin at 9']);

    await page.evaluate(() => (location.hash = '#/audit/system:admin'));
    await timeline.getByText(`Partly reverted the work of ${user.name}`).click();
    await page.getByRole('heading', { name: /^Partly reverted the work of/ }).waitFor();
    await screenshot(page, 'audit-admin-record');
  });
});
