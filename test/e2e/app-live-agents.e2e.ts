import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ensureDaemon } from '#local/daemon';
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
import { button, card, openConversation, question, tab } from '../support/conversation.js';
import { startServer, tempFolder, tempHome } from '../support/index.js';
import { liveWorkspace, repository } from '../support/live.js';
import { stdioClient } from '../support/mcp.js';
import { writeFiles } from '../support/workspace.js';

describeBrowser('live agents in the app', () => {
  let server;
  beforeAll(async () => (server = await startServer()));
  afterEach(closePages);

  async function send(page, steps) {
    await page.getByRole('textbox', { name: 'Message' }).fill(JSON.stringify(steps));
    await button(page, 'Send').tap();
  }

  test('from the phone, two conversations get a branch each; one is applied and one discarded', async () => {
    const user = await server.user();
    const ws = await liveWorkspace(user, tempHome(), { root: repository({ 'a.txt': 'a\n' }) });
    const phone = await openApp(user, PHONE, '#/workspaces');
    await phone.locator('.stream-list a').tap();
    await tab(phone, 'Console').tap();
    const setting = (name) => phone.getByRole('switch', { name });
    expect(await setting('Worktree per chat').isDisabled()).toBe(true);
    for (const name of ['Git worktrees', 'Worktree per chat', 'Helpers', 'Repository map'])
      await setting(name).check();
    await until(
      async () => Object.values((await ws.user.state()).settings.current ?? {}),
      Array(4).fill(true),
    );

    async function start(text) {
      await phone.getByLabel('What should the agent do?').fill(text);
      await screenshot(phone, 'start');
      await button(phone, 'Start').tap();
      await phone.getByRole('log').getByText('Done.').waitFor();
      await until(() => phone.locator('.bubble').allTextContents(), [text]);
      return decodeURIComponent(phone.url().split('/').at(-1));
    }
    await button(phone, 'New conversation').tap();
    const id = await start('Fix the login bug');

    const gate = join(tempFolder(), 'gate');
    await send(phone, [
      { say: ['I will ', 'fix it'], every: 100 },
      { until: gate },
      { say: ' now.' },
      { write: 'a.txt', text: 'fixed\n', ask: true },
      { sh: 'echo built > out.txt', ask: true },
    ]);
    const desktop = await openConversation(user, DESKTOP, id);
    for (const page of [phone, desktop]) await page.getByText('I will fix it', { exact: true }).waitFor();
    await screenshot(phone, 'streaming');
    writeFileSync(gate, '');
    const request = (page) => page.getByRole('region', { name: 'Permission request' });
    await until(() => request(phone).locator('.patch-line.added').allTextContents(), ['1+fixed']);
    await screenshot(phone, 'permission-write');
    await screenshot(desktop, 'permission-write');
    await button(request(desktop), 'Allow').dblclick();
    await request(phone).getByText('echo built > out.txt').waitFor();
    await screenshot(phone, 'permission');
    await screenshot(desktop, 'permission');
    expect(await accessibilityFaults(phone)).toEqual([]);
    await button(request(desktop), 'Allow').click();
    await request(phone).waitFor({ state: 'detached' });
    await card(phone, 'Ran echo built').waitFor();
    expect(await phone.locator('.prose').allTextContents()).toEqual(['Done.', 'I will fix it now.']);

    await tab(phone, 'turnback/fix-the-login-bug').tap();
    await card(phone, 'Edited a.txt').waitFor();
    await screenshot(phone, 'branch');
    expect(await accessibilityFaults(phone)).toEqual([]);
    await button(phone, 'Apply to main workspace').tap();
    await question(phone).getByText('2 files from turnback/fix-the-login-bug').waitFor();
    await screenshot(phone, 'apply');
    expect(ws.read('a.txt')).toBe('a\n');
    await button(question(phone), 'Apply').tap();
    await card(desktop, '2 files landed').waitFor();
    expect([ws.read('a.txt'), ws.read('out.txt')]).toEqual(['fixed\n', 'built\n']);

    await button(phone, 'Back').tap();
    await button(phone, 'New session').tap();
    await phone.getByRole('group', { name: 'Workspaces' }).getByRole('button').waitFor();
    await screenshot(phone, 'new');
    await phone.getByRole('group', { name: 'Workspaces' }).getByRole('button').tap();
    const second = await start('Try another way');
    await send(phone, [{ write: 'a.txt', text: 'other\n' }]);
    await card(phone, 'Edited a.txt').waitFor();

    const mcp = await stdioClient({
      home: ws.home,
      env: ws.env,
      cwd: ws.root,
      args: [`--helpers-of=${second}`],
    });
    const helper = await mcp.call('start-helper-branch', { name: 'Docs' });
    writeFiles(helper.path, { 'GUIDE.md': '# Guide\n' });
    await mcp.call('finish-helper-branch', { branch: helper.branch, summary: 'Wrote the guide.' });
    await card(phone, 'used turnback/docs').getByText('Wrote the guide.').waitFor();
    await screenshot(phone, 'helper');

    ws.write({ 'a.txt': 'mine\n' });
    await tab(phone, 'turnback/try-another-way').tap();
    await button(phone, 'Apply to main workspace').tap();
    await question(phone)
      .getByText(/Nothing was changed.*a\.txt/)
      .waitFor();
    await phone.keyboard.press('Escape');
    await button(phone, 'Discard branch').tap();
    await question(phone).getByText('1 file that is not merged').waitFor();
    await screenshot(phone, 'discard');
    await button(question(phone), 'Discard').tap();
    await button(phone, 'Recover branch').tap();
    await button(phone, 'Discard branch').waitFor();
    expect(ws.read('a.txt')).toBe('mine\n');
  });

  test('background commands pause and stop from the console, and a restart says what came back', async () => {
    const user = await server.user();
    const ws = await liveWorkspace(user, tempHome(), { files: { 'a.txt': 'a', '.env': 'A=1' } });
    const chat = await ws.chat();
    await chat.turn('Start the servers');
    const env = { ...ws.env, API_KEY: 'sk-test-123456' };
    await ws.turnback(['workspace', 'run', '--app', '--secret', 'API_KEY', '--', 'sleep', '601'], { env });
    await ws.cli('run', '--', 'sleep', '602');

    const phone = await openConversation(user, PHONE, chat.id);
    const statuses = () =>
      phone.getByRole('region', { name: 'Background' }).locator('.badge').allTextContents();
    await tab(phone, 'Console').tap();
    await button(phone, 'Pause').tap();
    await until(statuses, ['paused', 'paused']);
    // A second tap there so soon would be a double tap, which does nothing.
    await button(phone, 'Resume').click();
    await until(statuses, ['running', 'running']);

    await ws.killHost();
    await ensureDaemon(ws.home, 'host');
    await until(async () => (await statuses()).sort(), ['running', 'stopped on resume']);
    await screenshot(phone, 'console');
    expect(await accessibilityFaults(phone)).toEqual([]);
    await button(phone, 'Stop').tap();
    await until(async () => (await statuses()).sort(), ['stopped', 'stopped on resume']);

    await tab(phone, 'Chat').tap();
    await phone.getByText('restored as you left it').waitFor();
    await phone
      .getByText(/Open apps restarted.*1 secret variable dropped · 1 background command stopped/)
      .waitFor();
    await screenshot(phone, 'resume');
    expect(await accessibilityFaults(phone)).toEqual([]);
  });
});
