import { randomBytes } from 'node:crypto';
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
import { startServer, tempFolder, tempHome } from '../support/index.js';
import { button, card, openConversation, question, tab } from '../support/conversation.js';
import { git, repository } from '../support/live.js';
import { TestWorkspace, lines } from '../support/workspace.js';

const LOGIN = `import { findUser } from './users';

export async function login(email, password) {
  const user = await findUser(email);
  if (!user) return null;

  const ok = await verify(password, user.hash);
  if (!ok) return null;

  return startSession(user, { days: 1 });
}
`;

describeBrowser('a conversation', () => {
  let server;
  let home;
  beforeAll(async () => ([server, home] = [await startServer(), tempHome()]));
  afterEach(closePages);

  async function attach(files, hostHome = home) {
    const user = await server.user();
    const ws = await TestWorkspace.attach(user, hostHome, files, `${tempFolder()}/shop`);
    return { user, ws, agent: ws.agent() };
  }

  test('a command’s card and the restore name the files that can’t come back', async () => {
    const { user, agent } = await attach({
      '.gitignore': '*.csv',
      '.env': 'A=1',
      'out/a.txt': 'a',
      'out/b.csv': 'b',
    });
    await agent.prompt('Clean up');
    await agent.command({ '.env': null, out: null }, 'rm -rf .env out');
    await agent.stop();
    const phone = await openConversation(user, PHONE, agent.id);
    const lostIn = (where) =>
      where
        .getByRole('region', { name: /can’t come back/ })
        .locator('.path')
        .allTextContents();
    const command = card(phone, 'Ran rm -rf .env out');
    await command.getByText('Files lost').tap();
    await until(() => lostIn(command), ['.env', 'out/b.csv']);
    await screenshot(phone, 'lost');
    // The button is where the badge was, so a tap this soon would count as a double tap.
    await button(command, 'Restore checkpoint…').click();
    await until(() => lostIn(question(phone)), ['.env', 'out/b.csv']);
    await screenshot(phone, 'lost-restore');
  });

  test('from the phone, the first of three turns is undone, and later edits and the user’s own stay', async () => {
    const { user, ws, agent } = await attach({ 'src/login.js': LOGIN, 'README.md': '# Shop\n' });
    const edit = (from, to) => agent.edit('src/login.js', ws.read('src/login.js').replace(from, to));
    const stop = (words) => agent.hook('Stop', { last_assistant_message: words });
    await agent.prompt('Fix the login bug');
    await edit('findUser(email)', 'findUser(email.trim())');
    await stop('A stray space in `email` broke the lookup. It is **trimmed** now.');
    const [phone, desktop] = [
      await openConversation(
        user,
        { ...PHONE, permissions: ['clipboard-read', 'clipboard-write'] },
        agent.id,
      ),
      await openConversation(user, DESKTOP, agent.id),
    ];
    await phone.getByText('It is trimmed now.').waitFor();

    await agent.prompt('Keep people signed in for a month');
    await edit('days: 1', 'days: 30');
    await agent.edit('README.md', '# Shop\n\nSessions last 30 days.\n');
    await stop('Sessions last 30 days, and the README says so.');
    ws.write({ 'src/login.js': `// Reviewed by me\r\n${ws.read('src/login.js')}` });
    await agent.turn({ 'test/login.test.js': 'test("logs in");\n' }, 'Add a test');
    const before = ws.disk();
    await card(phone, 'Created test/login.test.js').waitFor();
    await screenshot(phone, 'chat');

    const first = (page) => card(page, 'Edited src/login.js').first();
    await first(phone).getByRole('button').tap();
    await until(
      () => first(phone).locator('.patch-line.added').allTextContents(),
      ['4+  const user = await findUser(email.trim());'],
    );
    await screenshot(phone, 'card');
    expect(await accessibilityFaults(phone)).toEqual([]);
    await button(first(phone), 'View file').tap();
    await phone.getByRole('dialog').getByText('{ days: 1 }').waitFor();
    await screenshot(phone, 'file');
    await button(phone, 'Close').tap();
    await button(first(phone), 'Copy patch').tap();
    await phone.getByText('Patch copied').waitFor();
    expect(await phone.evaluate('navigator.clipboard.readText()')).toMatch(/^diff --git a\/src\/login.js/);
    await button(phone, 'Close toast').tap();

    await button(first(phone), 'Undo').tap();
    await question(phone).getByText('Undo the change to src/login.js?').waitFor();
    await until(
      () => question(phone).locator('.patch-line.added').allTextContents(),
      ['4+  const user = await findUser(email);'],
    );
    await question(phone).getByRole('region', { name: 'Edits by others that stay' }).waitFor();
    await screenshot(phone, 'question');
    expect(await accessibilityFaults(phone)).toEqual([]);
    expect(ws.disk()).toEqual(before);
    await button(question(phone), 'Undo').tap();

    for (const page of [phone, desktop]) {
      await card(page, 'You undid the change to src/login.js').waitFor();
      const decoration = (element) => getComputedStyle(element).textDecorationLine;
      await until(() => first(page).locator('.path').evaluate(decoration), 'line-through');
    }
    expect(ws.disk()).toEqual({ ...before, 'src/login.js': before['src/login.js'].replace('.trim()', '') });
    await first(phone).getByRole('button', { expanded: true }).tap();
    await card(phone, 'You undid').scrollIntoViewIfNeeded();
    await screenshot(phone, 'undone');
    await first(desktop).getByRole('button', { expanded: false }).click();
    await first(desktop).locator('.patch').waitFor();
    await screenshot(desktop, 'undone');
    expect(await accessibilityFaults(desktop)).toEqual([]);
    expect(await agent.prompt('Thanks')).toContain('src/login.js');
    await stop(`<i>Welcome</i> ![a picture](${server.url}/icon.svg)`);
    await phone.getByText('<i>Welcome</i> a picture').waitFor();

    await button(card(desktop, 'You undid'), 'Redo').click();
    await button(question(desktop), 'Redo').click();
    await card(phone, 'You brought back').waitFor();
    expect(ws.disk()).toEqual(before);

    // Of the four messages, the last has no change after it.
    await until(() => button(phone, 'Undo files back to here').count(), 3);
    await button(phone, 'Undo files back to here').nth(1).tap();
    await question(phone).getByText('3 files across 2 runs').waitFor();
    await screenshot(phone, 'back-to');
    await button(question(phone), 'Undo').tap();
    await card(phone, 'You undid changes to 3 files').waitFor();
    expect([ws.read('README.md'), ws.read('test/login.test.js')]).toEqual(['# Shop\n', null]);
    await screenshot(phone, 'own-redo');
    await button(card(phone, 'Edited README.md'), 'Redo').tap();
    await question(phone).getByText('Redo the change to README.md?').waitFor();
    await button(question(phone), 'Redo').tap();
    await card(phone, 'You brought back the change to README.md').waitFor();
    expect([ws.read('README.md'), ws.read('test/login.test.js')]).toEqual([
      '# Shop\n\nSessions last 30 days.\n',
      null,
    ]);
    await button(card(phone, 'You brought back the change to README.md'), 'Undo').tap();
    await button(question(phone), 'Undo').tap();
    await card(phone, 'You undid the change to README.md').waitFor();

    await tab(phone, 'Changes').tap();
    await button(phone, 'Whole folder').tap();
    await card(phone, 'Changed outside: src/login.js').waitFor();
    await screenshot(phone, 'changes');
    expect(await accessibilityFaults(phone)).toEqual([]);
    await button(phone, 'Undo all in this run').tap();
    await button(question(phone), 'Undo').tap();
    await until(() => ws.read('src/login.js'), `// Reviewed by me\r\n${LOGIN}`);
  });

  test('the lease, a conflict, a late edit and a command each say what stands in the way', async () => {
    const { user, ws, agent } = await attach({ 'a.txt': lines(), '.env': 'KEY=1' });
    await agent.prompt('Tidy up');
    await agent.edit('a.txt', lines({ 3: 'agent' }));
    await agent.command({ 'built.js': 'built' }, 'npm run build');
    await agent.stop();
    const other = ws.agent();
    await other.prompt('Fix the login bug');
    await other.edit('b.txt', 'b');

    const phone = await openConversation(user, PHONE, agent.id);
    const busy = /Computer in use by “Fix the login bug” · expires in \d m/;
    const edit = card(phone, 'Edited a.txt');
    await edit.getByRole('button').tap();
    await edit.getByText(busy).waitFor();
    for (const name of ['Undo', 'Undo all in this run', 'Undo files back to here']) {
      expect(await button(phone.getByRole('log'), name).isDisabled()).toBe(true);
      expect(await button(phone.getByRole('log'), name).getAttribute('title')).toMatch(busy);
    }
    await screenshot(phone, 'lease');
    expect(await accessibilityFaults(phone)).toEqual([]);
    await button(phone.getByRole('status').filter({ hasText: busy }), 'Free the folder').tap();

    ws.write({ 'a.txt': lines({ 3: 'mine' }) });
    await button(edit, 'Undo').tap();
    await question(phone)
      .getByText(/Nothing was changed.*conflict in a\.txt/)
      .waitFor();
    await screenshot(phone, 'conflict');
    ws.write({ 'a.txt': lines({ 3: 'agent' }) });
    await button(question(phone), 'Check again').tap();
    await button(question(phone), 'Undo').waitFor();
    ws.write({ 'a.txt': lines({ 3: 'agent', 15: 'late' }) });
    await button(question(phone), 'Undo').tap();
    await question(phone).getByText('changed since the preview').waitFor();
    expect(ws.read('a.txt')).toBe(lines({ 3: 'agent', 15: 'late' }));
    await phone.keyboard.press('Escape');

    const command = card(phone, 'Ran npm run build');
    await command.getByRole('button').tap();
    await button(command, 'Restore checkpoint…').waitFor();
    await screenshot(phone, 'command');
    await button(command, 'Undo').tap();
    await button(question(phone), 'Undo').tap();
    await until(() => ws.read('built.js'), null);
    await button(command, 'Redo').tap();
    await button(question(phone), 'Redo').tap();
    await button(command, 'Undo').waitFor();
    ws.write({ 'built.js': 'mine' });
    await button(phone, 'Undo all in this run').tap();
    await button(question(phone), 'Restore checkpoint…').tap();
    const taken = question(phone).getByRole('region', { name: 'Edits by others that it takes away' });
    await taken.getByText('“Fix the login bug”').waitFor();
    await question(phone).getByRole('region', { name: 'Uncaptured' }).getByText('.env').waitFor();
    await screenshot(phone, 'restore');
    expect(await accessibilityFaults(phone)).toEqual([]);
    await button(question(phone), 'Restore').tap();
    await card(phone, 'You restored').waitFor();
    expect(['built.js', 'b.txt', '.env'].map((path) => ws.read(path))).toEqual([null, null, 'KEY=1']);

    await tab(phone, 'Checkpoints').tap();
    await button(phone, 'New checkpoint').tap();
    await phone.getByLabel('Name').fill('Known good');
    await button(phone, 'Save').tap();
    await button(phone, 'Restore Known good').waitFor();
    await screenshot(phone, 'checkpoints');
    expect(await accessibilityFaults(phone)).toEqual([]);
    await button(phone, 'Delete Known good').tap();
    await button(question(phone), 'Delete').tap();
    await button(phone, 'Restore Known good').waitFor({ state: 'detached' });
  });

  test('stopping a terminal’s conversation from the list says that its agent goes on', async () => {
    const { user, agent } = await attach({ 'a.txt': 'a' });
    await agent.prompt('Take your time');
    const page = await openConversation(user, DESKTOP, agent.id);
    const status = async () => (await user.state()).sessions[agent.id]?.status;
    const warnings = () => page.getByRole('log').getByText('The agent goes on').count();
    await until(status, 'running');
    for (const [at, [item, after]] of [
      ['Stop', 'running'],
      ['Pause', 'paused'],
    ].entries()) {
      await button(page, 'Actions for this session').click();
      await page.getByRole('menuitem', { name: item }).click();
      await until(warnings, at + 1);
      await until(status, after);
    }
  });

  test('an undo offers to include what else changed during the run', async () => {
    const { user, ws, agent } = await attach({ 'a.txt': 'a' });
    await agent.prompt('Write it');
    await agent.edit('a.txt', 'written');
    ws.write({ 'a.txt': 'rewritten by a hook' });
    await agent.stop();

    const page = await openConversation(user, PHONE, agent.id);
    await button(page, 'Undo all in this run').tap();
    await question(page).getByText('a.txt also changed during the run').waitFor();
    await screenshot(page, 'offer');
    await button(question(page), 'Include those…').tap();
    await question(page).getByRole('region', { name: 'Changed during the run, and undone too' }).waitFor();
    await button(question(page), 'Undo').tap();
    await until(() => ws.read('a.txt'), 'a');
  });

  test('a command’s many files are listed, a restore across branches is forced, and a viewer only looks', async () => {
    const user = await server.user();
    const ws = await TestWorkspace.attach(user, home, {}, repository({ 'a.txt': 'a' }));
    const agent = ws.agent();
    await agent.prompt('Generate the pages');
    await agent.command(
      Object.fromEntries(Array.from({ length: 205 }, (_, at) => [`out/${at}.txt`, 'page'])),
    );
    await agent.stop();
    git(ws.root, 'switch', '-c', 'other');

    const page = await openConversation(user, DESKTOP, agent.id);
    const command = card(page, 'Ran make');
    await command.getByRole('button').click();
    for (const left of [197, 97]) await button(command, `Show more (${left} files left)`).click();
    await until(() => command.locator('.path').count(), 205);
    await button(page, 'Undo files back to here').click();
    await question(page).getByText('Only files are put back').waitFor();
    await button(question(page), 'Cancel').click();
    await button(command, 'Restore checkpoint…').click();
    await button(question(page), 'Restore anyway…').click();
    await question(page).getByText('205 files across 1 run').waitFor();
    await button(question(page), 'Restore').click();
    await card(page, 'You restored the checkpoint “Before make”').waitFor();
    expect(ws.read('out/0.txt')).toBe(null);

    const guest = await server.user();
    await ws.user.run('member.set', { user: guest.name, role: 'viewer' });
    const looking = await openApp(guest, DESKTOP, `#/workspaces/${ws.stream.split(':')[1]}`);
    await looking.getByText('Generate the pages').waitFor();
    await screenshot(looking, 'workspace');
    await tab(looking, 'Changes').click();
    await card(looking, `${user.name} restored the checkpoint`).waitFor();
    expect(await looking.getByRole('button', { name: /^(Undo|Redo|New conversation)/ }).count()).toBe(0);
    await screenshot(looking, 'viewer');

    await button(card(page, 'You restored'), 'Undo').dblclick();
    await button(question(page), 'Undo').dblclick();
    await button(card(page, 'You undid the restore: 205 files created'), 'Redo').waitFor();
    const [{ checkpoint }] = await ws.log();
    await ws.run('checkpoint.delete', { id: checkpoint });
    await button(command, 'Restore checkpoint…').click();
    await question(page).getByText('That checkpoint has been deleted').waitFor();
    expect(await page.locator('body').innerText()).not.toMatch(/checkpoint-|didn’t work/);

    await page.keyboard.press('Escape');
    await user.run('session.rename', { id: agent.id, title: 'Static pages' });
    await page.goto(looking.url());
    await page.getByRole('tabpanel').getByRole('link', { name: 'Static pages' }).waitFor();
  });

  test('a long one opens at its end, and says when its quota is nearly full or its host is away', async () => {
    const { user, ws, agent } = await attach({ 'a.txt': 'a' }, tempHome());
    await agent.prompt('Write many files');
    for (let at = 1; at <= 70; at++) await agent.edit(`file-${at}.txt`, `${at}\n`);
    await agent.stop();
    await ws.ask('settle');
    const phone = await openConversation(user, PHONE, agent.id);
    await card(phone, 'Created file-70.txt').waitFor();
    expect(await phone.getByRole('article').count()).toBeLessThan(70);
    await phone.getByRole('log').evaluate((log) => log.scrollTo(0, -log.scrollHeight));
    await until(() => phone.getByRole('article').count(), 70);

    expect((await ws.cli('quota', '1MB')).code).toBe(0);
    await agent.turn({ 'big.bin': randomBytes(880_000) });
    await phone.getByText(/Saved files take \d+% of the/).waitFor();

    await ws.killHost();
    await button(phone, 'Undo all in this run').last().tap({ force: true });
    await phone.getByText('is offline. Files can’t be undone').waitFor();
    await phone.keyboard.press('Escape');
    await until(() => button(phone, 'Undo all in this run').last().isDisabled(), true);
    await screenshot(phone, 'offline');
    await ensureDaemon(ws.home, 'host');
    await until(() => button(phone, 'Undo all in this run').last().isDisabled(), false);
  });
});
