import * as fs from 'node:fs';
import { join } from 'node:path';
import { startServer, tempFolder, tempHome } from '../support/index.js';
import { createBranch, git, liveWorkspace, repository } from '../support/live.js';
import { stdioClient } from '../support/mcp.js';
import { diskOf, writeFiles } from '../support/workspace.js';

let server, home;
beforeAll(async () => {
  server = await startServer();
  home = tempHome();
});

const attach = async (root) => liveWorkspace(await server.user(), home, { root });
const paths = (card) => card.files.map(({ path }) => path);

test('from the terminal: create, apply, undo, and apply only what is new', async () => {
  const ws = await attach(repository({ 'a.txt': 'a', 'gone.txt': 'g', 'own.txt': 'o' }));
  const branch = (...args) => ws.turnback(['branch', ...args, '--json']);
  const made = (await branch('create', 'Fix login')).json;
  expect(made.branch).toBe('turnback/fix-login');
  expect(git(made.path, 'branch', '--show-current')).toBe(made.branch);
  expect((await ws.list.state()).sessions['Fix login']).toMatchObject({
    title: 'Fix login',
    status: 'ended',
  });

  writeFiles(made.path, { 'a.txt': 'A', 'gone.txt': null, 'src/新.txt': 'n' });
  git(made.path, 'commit', '-am', 'Part of it');
  ws.write({ 'own.txt': 'uncommitted' });
  fs.chmodSync(ws.path('a.txt'), 0o600);
  const before = ws.disk();
  expect((await branch('apply', 'Fix login')).stderr).toContain('--yes');
  const applied = (await branch('apply', 'Fix login', '--yes')).json;
  expect(applied.files).toEqual(['a.txt', 'gone.txt', 'src/新.txt']);
  expect(ws.disk()).toMatchObject({ 'a.txt': '600 A', 'own.txt': before['own.txt'] });
  await ws.undo({ change: applied.change });
  expect(ws.disk()).toEqual(before);

  const apply = () => ws.run('branch.apply', { branch: made.branch });
  expect((await apply()).label).toBe('Applied turnback/fix-login to the main workspace: 3 files landed');
  expect(await apply()).toBeUndefined();
  ws.write({ 'src/新.txt': 'edited since' });
  writeFiles(made.path, { 'a.txt': 'a' });
  expect(paths(await apply())).toEqual(['a.txt']);
  expect([ws.read('a.txt'), ws.read('src/新.txt')]).toEqual(['a', 'edited since']);
});

test('a discarded branch comes back whole: commits, index, submodules, ignored and secret files', async () => {
  const ws = await attach(repository({ 'a.txt': 'a', '.gitignore': 'build/\n' }));
  const { path, name } = await createBranch(ws, 'try');
  git(
    path,
    '-c',
    'protocol.file.allow=always',
    'submodule',
    'add',
    repository({ '.gitignore': '*.log' }),
    'lib',
  );
  git(join(path, 'lib'), 'commit', '--allow-empty', '-m', 'Only here');
  writeFiles(path, { 'a.txt': 'committed' });
  git(path, 'commit', '-am', 'Work');
  writeFiles(path, { 'a.txt': 'staged' });
  git(path, 'add', 'a.txt');
  writeFiles(path, { 'a.txt': 'unstaged', '.env': 'KEY=1', 'build/out': 'out' });
  const state = () => [
    diskOf(path),
    git(path, 'log'),
    git(path, 'show', ':a.txt'),
    git(path, 'status', '-sb'),
    git(join(path, 'lib'), 'log'),
  ];
  const before = state();

  await ws.list.run('session.archive', { ids: ['try'] });
  expect(paths(await ws.run('branch.discard', { branch: 'try' }, { dryRun: true }))).toEqual([
    '.gitmodules',
    'a.txt',
    'lib/.gitignore',
  ]);
  expect(await ws.run('branch.discard', { branch: 'try', forever: true })).toMatchObject({
    code: 'conflict',
  });
  expect(state()).toEqual(before);
  await ws.run('branch.discard', { branch: 'try' });
  expect(fs.existsSync(path)).toBe(false);
  expect(git(ws.root, 'branch', '--list') + git(ws.root, 'worktree', 'list')).not.toContain(name);
  expect((await ws.run('branch.apply', { branch: 'try' })).detail).toContain('turnback branch recover');

  git(ws.root, 'gc', '--prune=now');
  await ws.run('workspace.prune', { before: new Date().toISOString() });
  await ws.run('branch.recover', { branch: 'try' });
  expect(state()).toEqual(before);
  expect(paths(await ws.run('branch.apply', { branch: 'try' }))).toEqual([
    '.gitmodules',
    'a.txt',
    'lib/.gitignore',
  ]);

  fs.rmSync(path, { recursive: true });
  await ws.run('branch.discard', { branch: 'try' });
  await ws.run('branch.discard', { branch: 'try', forever: true });
  expect((await ws.user.state()).branches).toEqual({});
  expect(git(ws.root, 'for-each-ref', '--format=%(refname)')).toBe('refs/heads/main');
});

test('with a worktree per chat, two agents work at once, each under its own lease, with a map and helpers', async () => {
  const ws = await attach(repository({ 'src/a.txt': 'a' }));
  await ws.user.run('workspace.configure', {
    worktrees: true,
    worktreePerChat: true,
    helpers: true,
    repositoryMap: true,
  });
  const [one, two] = [await ws.chat('One'), await ws.chat('Two')];
  const until = join(tempFolder(), 'open');
  await one.send([{ write: 'src/a.txt', text: 'one' }, { until }]);
  await one.card('edit');
  await two.turn([{ write: 'src/a.txt', text: 'two' }]);
  expect(ws.read('src/a.txt')).toBe('a');
  expect(await ws.run('branch.apply', { branch: one.id })).toMatchObject({ code: 'busy' });
  expect(ws.heard('prompt')[0].prompt[0].text).toMatch(/map of the repository.*\n.*\nsrc\/: a\.txt/);

  const { cwd, mcpServers } = ws.heard('opened')[0].opened;
  const mcp = await stdioClient({ home, cwd, args: mcpServers[0].args.slice(2) });
  expect(mcp.tools.map(({ name }) => name)).toEqual(['start-helper-branch', 'finish-helper-branch']);
  const [docs, silent] = [
    await mcp.call('start-helper-branch', { name: 'Docs' }),
    await mcp.call('start-helper-branch', { name: 'Docs' }),
  ];
  writeFiles(docs.path, { 'README.md': 'Read me' });
  writeFiles(silent.path, { 'notes.md': 'Notes' });
  expect(
    (await mcp.call('finish-helper-branch', { branch: docs.branch, summary: 'Wrote it.' })).files,
  ).toEqual(['README.md']);
  fs.writeFileSync(until, '');
  await one.card('stop');
  expect((await one.cards()).filter(({ event }) => event === 'left')).toMatchObject([
    {
      label: 'The helper “Docs” used turnback/docs and left 1 changed file there: README.md',
      text: 'Wrote it.',
    },
    { name: 'turnback/docs-2', files: [{ path: 'notes.md' }] },
  ]);

  await ws.run('branch.apply', { branch: one.id });
  await ws.run('branch.apply', { branch: docs.branch });
  await ws.run('branch.discard', { branch: two.id });
  expect([ws.read('src/a.txt'), ws.read('README.md')]).toEqual(['one', 'Read me']);
  await two.becomes('ended');
  await ws.user.run('workspace.configure', { helpers: false });
  expect((await mcp.call('start-helper-branch', { name: 'More' })).error).toMatch(/are off/);
});
