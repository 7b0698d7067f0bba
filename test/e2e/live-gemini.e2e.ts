import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { prepareGemini } from '../support/gemini.js';
import { startServer, tempFolder, tempHome } from '../support/index.js';
import { allGone, git, liveWorkspace, repository } from '../support/live.js';
import { ROOT, waitFor } from '../support/scratch.js';

test('the real Gemini CLI works on its own branch, asks a phone, and is recorded once despite its hooks', async () => {
  const [server, userHome] = [await startServer(), tempFolder()];
  const ws = await liveWorkspace(await server.user(), tempHome(), { root: repository({ 'a.txt': 'old\n' }) });
  prepareGemini(userHome, 'echo $PPID > pid.txt', ws.root);
  // Gemini reads a project's settings only in a folder that it trusts.
  const theirs = { hooks: [{ type: 'command', command: 'touch "$HOME/trusted"' }] };
  ws.write({ '.gemini/settings.json': JSON.stringify({ hooks: { BeforeAgent: [theirs] } }) });
  const PATH = `${join(ROOT, 'test/e2e/agents/node_modules/.bin')}:${process.env.PATH}`;
  const run = (...args) =>
    ws.turnback(args, { env: { ...ws.env, PATH, HOME: userHome, GEMINI_API_KEY: 'not-a-real-key' } });
  await run('hook', 'install', 'gemini');
  git(ws.root, 'add', '-A');
  git(ws.root, 'commit', '-m', 'Add the hooks');
  const canned = ['-m', 'gemini-2.5-flash', '--fake-responses', join(userHome, 'model')];
  await run('workspace', 'agent', '--env', 'HOME', '--env', 'GEMINI_API_KEY', '--', 'gemini', ...canned);
  await run('workspace', 'settings', '--worktrees', 'on', '--worktree-per-chat', 'on', '--helpers', 'on');

  const chatting = run('workspace', 'chat', 'Change it');
  const phone = await ws.user.device('phone');
  for (const wanted of [/a\.txt/, /pid\.txt/]) {
    const [id, { detail, options }] = await waitFor(
      'a question',
      async () => Object.entries((await ws.user.state()).permissions)[0],
      100_000,
    );
    expect(detail).toMatch(wanted);
    await phone.run('permission.answer', {
      id,
      option: options.find(({ kind }) => kind === 'allow_once').id,
    });
  }
  expect(await chatting).toMatchObject({ code: 0, stdout: expect.stringContaining('Both are done.') });
  const cards = await ws.cards('kinds=message,edit,command,reply,warning');
  expect(cards.map(({ kind }) => kind)).toEqual(['message', 'edit', 'command', 'reply']);
  expect(ws.read('a.txt')).toBe('old\n');
  expect(existsSync(join(userHome, 'trusted'))).toBe(true);

  expect((await run('branch', 'apply', 'Change it', '--yes', '--json')).json.files).toEqual([
    'a.txt',
    'pid.txt',
  ]);
  expect(ws.read('a.txt')).toBe('new\n');
  const { conversation: id } = cards[0];
  await ws.list.run('session.pause', { ids: [id] });
  await allGone([Number(ws.read('pid.txt'))]);
  await ws.list.run('history.undo');
  expect((await ws.list.state()).sessions[id].status).toBe('ended');
});
