/** Real agents that are started elsewhere than at the top of the workspace. */
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { call, ClaudeCode, describeWithClaudeCode } from '../support/claude-code.js';
import { Codex, patch } from '../support/codex.js';
import { prepareGemini } from '../support/gemini.js';
import { startServer, tempFolder, tempHome } from '../support/index.js';
import { git, repository } from '../support/live.js';
import { ISOLATE } from '../support/real-agent.js';
import { ROOT, waitFor } from '../support/scratch.js';
import { lines, summary, TestWorkspace, writeFiles } from '../support/workspace.js';

let server;
beforeAll(async () => (server = await startServer()));
const home = tempHome();
const FILES = { 'src/a.txt': 'old\n', 'src/b.txt': 'b\n', 'src/long.txt': lines() };

async function setUp(agent, HOME, root?) {
  const ws = await TestWorkspace.attach(await server.user(), home, FILES, root);
  await ws.turnback(['hook', 'install', agent], { env: { HOME } });
  await ws.checkpoint();
  const earlier = (await ws.log()).length;
  return { ws, changes: async () => summary((await ws.log()).slice(earlier)) };
}

test('Gemini CLI is recorded from a subfolder, without a hand edit during its `replace`', async () => {
  const HOME = tempFolder();
  const root = repository(FILES);
  const replacement = {
    file_path: 'long.txt',
    instruction: 'Spell it',
    old_string: 'line 2\n',
    new_string: 'two\n',
  };
  prepareGemini(HOME, 'rm b.txt', root, replacement);
  // A hook of its own stands in for the user, and edits after Turnback's has seen the file.
  const command = `sleep 2; sed -i 's/line 18/mine/' ${root}/src/long.txt`;
  const settings = JSON.parse(readFileSync(join(HOME, '.gemini/settings.json'), 'utf8'));
  settings.hooks = { BeforeTool: [{ matcher: 'replace', hooks: [{ type: 'command', command }] }] };
  writeFiles(HOME, { '.gemini/settings.json': JSON.stringify(settings) });
  const { ws, changes } = await setUp('gemini', HOME, root);
  const gemini = [join(ROOT, 'test/e2e/agents/node_modules/.bin/gemini'), '-m', 'gemini-2.5-flash'];
  const [program, ...args] = [...ISOLATE, ...gemini, '--fake-responses', join(HOME, 'model'), '--yolo'];
  const env = { PATH: process.env.PATH, HOME, TURNBACK_HOME: home, GEMINI_API_KEY: 'not-a-real-key' };
  const running = promisify(execFile)(program, [...args, '-p', 'Change it'], { cwd: ws.path('src'), env });
  running.child.stdin.end();
  await running;
  expect(await changes()).toEqual([
    'edit src/a.txt',
    'outside src/long.txt',
    'edit src/long.txt',
    'command src/b.txt',
  ]);
  await ws.cli('undo', '--yes');
  expect(ws.read('src/long.txt')).toBe(lines({ 18: 'mine' }));
});

function withSubmodule() {
  const root = repository(FILES);
  git(root, '-c', 'protocol.file.allow=always', 'submodule', 'add', repository({ 'a.txt': 'a' }), 'lib');
  return root;
}

test('Codex CLI is recorded once, at the top and in a submodule', async () => {
  const codex = await Codex.start(home);
  const { ws, changes } = await setUp('codex', codex.home, withSubmodule());
  await codex.trust(ws.root);
  for (const folder of ['.', 'lib'])
    await codex.exec(ws.path(folder), 'Add one', [patch('*** Add File: c.txt', '+c')]);
  expect(await changes()).toEqual(['edit c.txt', 'edit lib/c.txt']);
  expect(await ws.cards('kinds=message')).toHaveLength(2);
});

describeWithClaudeCode('Claude Code', () => {
  test.each(['a repository', 'a plain folder'])(
    'is recorded once, at the top of %s and below',
    async (kind) => {
      const claude = await ClaudeCode.start(home);
      const { ws, changes } = await setUp(
        'claude-code',
        claude.home,
        kind === 'a repository' ? repository(FILES) : undefined,
      );
      claude.scripts['At the top'] = [call('Write', { file_path: ws.path('c.txt'), content: 'c' })];
      claude.scripts['Below'] = [call('Bash', { command: 'rm b.txt' })];
      await claude.print(ws.root, 'At the top');
      await claude.print(ws.path('src'), 'Below');
      expect(await changes()).toEqual(['edit c.txt', 'command src/b.txt']);
      expect(await ws.cards('kinds=message')).toMatchObject([{ text: 'At the top' }, { text: 'Below' }]);
    },
  );

  test('is recorded once in a submodule, and in a subfolder beside it', async () => {
    const claude = await ClaudeCode.start(home);
    const { ws, changes } = await setUp('claude-code', claude.home, withSubmodule());
    claude.scripts['Remove it'] = [call('Bash', { command: 'rm a.txt' })];
    for (const folder of ['lib', 'src']) await claude.print(ws.path(folder), 'Remove it');
    expect(await changes()).toEqual(['command lib/a.txt', 'command src/a.txt']);
    expect(await ws.cards('kinds=message')).toHaveLength(2);
  });

  test('works in two worktrees at once, each a folder of its own', async () => {
    const claude = await ClaudeCode.start(home);
    const { ws, changes } = await setUp('claude-code', claude.home, repository(FILES));
    const checkpoint = await ws.checkpoint();
    const inside = (name, path = '') => join('.claude/worktrees', name, path);
    const leases = async () => Object.keys((await ws.user.state()).leases).length;
    let both;
    const bothHaveALease = () => (both ??= waitFor('two leases', async () => (await leases()) === 2));
    for (const name of ['one', 'two']) {
      claude.scripts[`Work on ${name}`] = [
        call('Write', { file_path: ws.path(inside(name, 'c.txt')), content: name }),
        () => bothHaveALease().then(() => call('Bash', { command: 'rm src/b.txt' })),
      ];
    }
    const work = (name) => claude.print(ws.root, `Work on ${name}`, '--worktree', name);
    // Git can't add two worktrees at the same moment.
    await Promise.all([work('one'), waitFor('a lease', leases).then(() => work('two'))]);
    await bothHaveALease();
    const logOf = async (name) => (await ws.ask('log', { cwd: ws.path(inside(name)) })).changes;
    const [one, two] = [await logOf('one'), await logOf('two')];
    for (const log of [one, two]) expect(summary(log)).toEqual(['edit c.txt', 'command src/b.txt']);
    expect(await changes()).toEqual([]);

    await ws.run('workspace.restore', { checkpoint });
    await ws.run('workspace.restore', { checkpoint: one[1].checkpoint });
    expect(['one', 'two'].map((name) => ws.read(inside(name, 'src/b.txt')))).toEqual(['b\n', null]);
    expect(ws.read(inside('two', 'c.txt'))).toBe('two');

    git(ws.root, 'worktree', 'remove', '--force', '--force', inside('two'));
    await ws.killHost();
    await ws.cli('status');
    await ws.agent().turn({ [inside('one', 'c.txt')]: 'by its path' });
    expect(summary(await logOf('one')).at(-1)).toBe('edit c.txt');
    expect(await ws.undo({ change: two[0].id })).toMatchObject({ code: 'not_found' });
    expect(await ws.cards('kinds=warning')).toEqual([]);
  });
});
