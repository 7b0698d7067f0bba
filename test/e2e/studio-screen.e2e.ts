import {
  DESKTOP,
  PHONE,
  accessibilityFaults,
  closePages,
  describeBrowser,
  openApp,
  screenshot,
  until,
} from '../support/browser.js';
import { png, startImageService } from '../support/images.js';
import { startServer } from '../support/index.js';
import { MCP_CLIENTS } from '../support/mcp.js';
import { keepToasts, toasts } from '../support/session-list.js';

const PROMPTS = [
  'Hills at dawn',
  'Hills at noon, <b>bold</b> light',
  'A violet dusk over the same hills, with a low sun',
  'Dunes',
];

describeBrowser('the studio screen', () => {
  afterEach(closePages);

  test('tells a user who may not generate what to do', async () => {
    const env = { ...(await startImageService()).env, TURNBACK_IMAGE_USERS: 'ann' };
    const user = await (await (await startServer({ env })).user('bob')).create('studio');
    const page = await openApp(user, PHONE, `#/${user.stream.replace(':', '/')}`);
    await page.getByLabel('Prompt').fill('A lighthouse');
    await page.getByRole('button', { name: 'Generate' }).tap();
    await page.getByRole('alert').getByText('add “bob” to TURNBACK_IMAGE_USERS').waitFor();
    await screenshot(page, 'studio-forbidden');
  });

  test('keeps a call through leaving and a reload, pays for it once, and cancels it', async () => {
    const service = await startImageService();
    const user = await (await (await startServer({ env: service.env })).user()).create('studio');
    const page = await openApp(user, PHONE, `#/${user.stream.replace(':', '/')}`);
    const button = (name) => page.getByRole('button', { name, exact: true });
    async function generate() {
      let answer;
      service.next.push(() => new Promise((resolve) => (answer = resolve)));
      await button('Generate').dblclick();
      await until(() => !!answer, true);
      return answer;
    }
    await page.getByLabel('Prompt').fill('A lighthouse');

    let answer = await generate();
    await button('Back').tap();
    answer([400, { error: { message: 'Too dark' } }]);
    await page.getByText('Too dark').waitFor();
    await button('Open').tap();
    await page.getByRole('alert').getByText('Too dark').waitFor();
    expect(await page.getByLabel('Prompt').inputValue()).toBe('A lighthouse');

    answer = await generate();
    await page.reload();
    await page
      .getByRole('timer')
      .getByText(/0:(?!00)/)
      .waitFor();
    expect(await button('Generating…').isDisabled()).toBe(true);
    await screenshot(page, 'studio-generating');
    expect(await accessibilityFaults(page)).toEqual([]);
    answer();
    await page.getByRole('region', { name: 'Iteration 0' }).waitFor();

    await generate();
    await button('Cancel').tap();
    await page.getByRole('alert').getByText('cancelled. The service may still charge').waitFor();
    await screenshot(page, 'studio-cancelled');
    (await generate())([502, {}]);
    await page
      .getByRole('alert')
      .getByText(/502.*may still charge/)
      .waitFor();
    await button('Generate').tap();
    await page.getByRole('region', { name: 'Iteration 1' }).waitFor();
    expect(service.calls).toHaveLength(5);
  });

  test('another tab shows the call, offers no second one, and sees it end after the first is closed', async () => {
    const service = await startImageService();
    const user = await (await (await startServer({ env: service.env })).user()).create('studio');
    const page = await openApp(user, DESKTOP, `#/${user.stream.replace(':', '/')}`);
    const other = await page.context().newPage();
    await other.goto(page.url());
    await other.getByLabel('Prompt').waitFor();
    let answer;
    service.next.push(() => new Promise((resolve) => (answer = resolve)));
    await page.getByLabel('Prompt').fill('A lighthouse');
    await page.getByRole('button', { name: 'Generate' }).click();
    await until(() => !!answer, true);
    expect(await other.getByRole('button', { name: 'Generating…' }).isDisabled()).toBe(true);
    await screenshot(other, 'studio-generating');
    await page.close();
    answer([400, { error: { message: 'Too dark' } }]);
    await other.getByRole('alert').getByText('Too dark').waitFor();
    expect(await other.getByLabel('Prompt').inputValue()).toBe('A lighthouse');
    expect(service.calls).toHaveLength(1);
  });

  test('shows an agent’s iterations as pictures on every device, and undoes, redoes and generates', async () => {
    const service = await startImageService();
    const user = await (await startServer({ env: service.env })).user();
    const mcp = await MCP_CLIENTS.HTTP(user);
    const sessionId = 'landscapes';
    await mcp.call('create-session', { sessionId });
    const [desktop, phone] = [
      await openApp(user, DESKTOP, '#/studio'),
      await openApp(user, PHONE, '#/studio/landscapes'),
    ];
    await desktop.getByRole('link', { name: sessionId }).waitFor();
    await screenshot(desktop, 'studio-list');
    await desktop.getByRole('link', { name: sessionId }).click();
    await phone.getByText('No iterations yet').waitFor();

    /** Waits until both devices show this iteration large, and its image has been decoded. */
    async function bothShow(index, prompt) {
      for (const page of [desktop, phone]) {
        const image = page
          .getByRole('region', { name: `Iteration ${index}` })
          .getByRole('img', { name: prompt });
        await until(() => image.evaluate((element) => element.naturalWidth > 0), true);
      }
    }

    for (const [n, prompt] of PROMPTS.entries()) {
      await mcp.call('record-iteration', { sessionId, prompt, image: png(n, 384).toString('base64') });
    }
    await bothShow(3, PROMPTS[3]);
    await desktop.keyboard.press('Control+z');
    await bothShow(2, PROMPTS[2]);
    await phone.getByRole('button', { name: 'Redo' }).tap();
    await bothShow(3, PROMPTS[3]);

    await phone.getByRole('button', { name: PROMPTS[1] }).tap();
    await phone.getByRole('button', { name: 'Make current' }).tap();
    await bothShow(1, PROMPTS[1]);
    for (const page of [desktop, phone]) {
      await screenshot(page, 'studio');
      expect(await accessibilityFaults(page)).toEqual([]);
    }

    await desktop.getByRole('button', { name: 'Parameters' }).click();
    await desktop.getByLabel('Guidance').fill('12');
    await screenshot(desktop, 'studio-parameters');
    await desktop.getByRole('button', { name: 'Save' }).click();
    await phone.getByText(/Next image.*guidance 12\.0/).waitFor();
    expect((await mcp.call('undo', { sessionId })).undoneAction.type).toBe('parameter_change');
    await desktop.getByText(/Next image.*guidance 7\.5/).waitFor();

    // Only an undo whose effect is out of view has a receipt.
    expect([await toasts(desktop).count(), await toasts(phone).count()]).toEqual([0, 0]);
    const redo = desktop.getByRole('button', { name: 'Redo' });
    await until(() => redo.getAttribute('title'), 'Redo: Changed guidance from 7.5 to 12.0 (Ctrl+Y)');
    await keepToasts(phone);
    await phone.setViewportSize({ width: 390, height: 500 });
    await phone.getByRole('button', { name: PROMPTS[0] }).scrollIntoViewIfNeeded();
    await phone.getByRole('button', { name: 'Undo' }).tap();
    const receipt = toasts(phone).filter({ hasText: 'Undone: Rolled back to iteration 1' });
    await receipt.waitFor();
    await screenshot(phone, 'studio-receipt');
    await receipt.getByRole('button', { name: 'Redo' }).tap();
    await phone.setViewportSize(PHONE.viewport);
    await bothShow(1, PROMPTS[1]);

    service.next.push(() => [429, { error: { message: 'Slow down' } }]);
    await phone.getByLabel('Prompt').fill('A lighthouse');
    await phone.getByRole('button', { name: 'Generate' }).tap();
    await phone.getByRole('alert').getByText('Slow down').waitFor();
    await screenshot(phone, 'studio-failure');
    // Another tap this soon would count as a double tap, which pays only once.
    await phone.getByLabel('Prompt').press('Enter');
    await bothShow(4, 'A lighthouse');

    await desktop.evaluate(() => (location.hash = '#/studio/nowhere'));
    await desktop.getByText('Not found').waitFor();
  });
});
