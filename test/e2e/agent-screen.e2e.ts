import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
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
import { startServer, tempHome, turnback } from '../support/index.js';

const INSTRUCTIONS = '# Mail\n\nAnswer briefly.\nNever send without asking.\n';

describeBrowser('the agent screen', () => {
  afterEach(closePages);

  test('shows versions with their diffs on every device, and undoes and redoes them', async () => {
    const user = await (await startServer()).user();
    const home = tempHome();
    const folder = join(home, 'agents/mail');
    mkdirSync(folder, { recursive: true });
    const write = (name, text) => writeFileSync(join(folder, name), text);
    async function cli(command, ...args) {
      const ran = await turnback([command, 'mail', ...args], { home, env: user.env });
      expect(ran).toMatchObject({ code: 0 });
    }
    write('instructions.md', INSTRUCTIONS);
    await cli('create');
    write('agent.yaml', 'name: mail\nmemory: true\n');
    await cli('update', '-m', 'Added memory configuration');
    await cli('release', '1.0.0');

    const [desktop, phone] = [
      await openApp(user, DESKTOP, '#/agents'),
      await openApp(user, PHONE, '#/agents/mail'),
    ];
    await desktop.getByRole('link', { name: 'mail' }).click();
    async function bothAreAt(version) {
      for (const page of [desktop, phone]) {
        await until(() => page.locator('.version.current .version-number').textContent(), version);
      }
    }
    await bothAreAt('v2');
    await phone.getByText('Released as 1.0.0').waitFor();

    const friendly = 'Answer warmly, in the <i>sender’s</i> own language, and keep to what they asked about.';
    write('instructions.md', INSTRUCTIONS.replace('Answer briefly.', friendly));
    write('icon.bin', Buffer.from([0, 1, 2]));
    await cli('update', '-m', 'Friendlier tone');
    await bothAreAt('v3');
    for (const page of [desktop, phone]) {
      await until(() => page.locator('.patch-line.added').allTextContents(), [`3+${friendly}`]);
      expect(await page.locator('.patch-line.removed').allTextContents()).toEqual(['3-Answer briefly.']);
      await page.getByText('A binary file').waitFor();
      await screenshot(page, 'agent');
      expect(await accessibilityFaults(page)).toEqual([]);
    }

    await phone.getByRole('button', { name: 'Undo', exact: true }).tap();
    await bothAreAt('v2');
    await desktop.getByRole('button', { name: /Friendlier tone.*Undone/ }).waitFor();
    await screenshot(desktop, 'agent-undone');
    await cli('pull');
    expect(readFileSync(join(folder, 'instructions.md'), 'utf8')).toBe(INSTRUCTIONS);

    await desktop.keyboard.press('Control+y');
    await bothAreAt('v3');
  });
});
