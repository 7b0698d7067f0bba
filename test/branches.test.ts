import * as fs from 'node:fs';
import { join } from 'node:path';
import { startServer, tempFolder, tempHome } from './support/index.js';
import { createBranch, git, liveWorkspace, repository } from './support/live.js';
import { lines, writeFiles } from './support/workspace.js';

let server, home;
beforeAll(async () => {
  server = await startServer();
  home = tempHome();
});

const attach = async (root) => liveWorkspace(await server.user(), home, { root });
const paths = (card) => card.files.map(({ path }) => path);

test('apply names the files changed on both sides and changes none, even where lines would merge', async () => {
  const ws = await attach(repository({ 'a.txt': lines(), 'b.txt': 'b' }));
  const { path } = await createBranch(ws, 'both');
  writeFiles(path, { 'a.txt': lines({ 2: 'theirs' }), 'b.txt': 'B', 'new.txt': 'theirs' });
  ws.write({ 'a.txt': lines({ 18: 'mine' }), 'new.txt': 'mine' });
  const before = ws.disk();
  const refusal = await ws.run('branch.apply', { branch: 'both' });
  expect(refusal).toMatchObject({ code: 'conflict', detail: expect.stringMatching(/: a\.txt, new\.txt$/) });
  expect(ws.disk()).toEqual(before);
});

test('a workspace inside a larger repository gets the same folder of the worktree, and no hook runs', async () => {
  const root = repository({ 'app/a.txt': 'a', 'other.txt': 'o' });
  fs.mkdirSync(join(root, '.git/hooks'), { recursive: true });
  fs.writeFileSync(join(root, '.git/hooks/post-checkout'), `#!/bin/sh\ntouch ${root}/ran\n`, { mode: 0o755 });
  const { path } = await createBranch(await attach(join(root, 'app')), '../$(odd) name');
  expect(fs.readdirSync(path)).toEqual(['a.txt']);
  expect(fs.existsSync(join(root, 'ran'))).toBe(false);
});

test('a folder that is no repository, has no commit or is in a merge is refused, and nothing is made', async () => {
  const ws = await attach(tempFolder());
  const refusal = async () => (await ws.run('branch.create', { conversation: 'x' })).detail;
  expect(await refusal()).toMatch(/not a git repository/);
  git(ws.root, 'init', '-b', 'main');
  expect(await refusal()).toMatch(/no commit/);
  ws.write({ 'a.txt': 'a' });
  git(ws.root, 'add', '-A');
  git(ws.root, 'commit', '-m', 'First');
  git(ws.root, 'switch', '-c', 'side');
  git(ws.root, 'commit', '--allow-empty', '-m', 'Side');
  git(ws.root, 'switch', 'main');
  git(ws.root, 'merge', '--no-ff', '--no-commit', 'side');
  expect(await refusal()).toMatch(/middle of a merge/);
  expect((await ws.list.state()).sessions).toEqual({});
});

test.each([
  ['files', {}],
  ['files and ignore rules', { '.gitignore': 'kept/\n' }],
])('%s that change before a new branch is first captured are its changes', async (_, rules) => {
  const files = { 'a.txt': 'a', 'gone.txt': 'g', 'dir/x': 'x', 'kept/k': 'k', 'old.pem': 'p', '.env': 'K=1' };
  const root = repository({ ...files, '.gitignore': '*.log\n' });
  const ws = await attach(root);
  // Git runs this filter as it writes the last file, so these edits are sure to come before any capture.
  const early = 'echo A > a.txt; rm -r gone.txt dir .env; echo d > dir; echo n > new.txt; echo l > x.log';
  const rule = rules['.gitignore'] ? 'echo kept/ >> .gitignore' : ':';
  ws.write({ zz: 'z', '.gitattributes': '* filter=early\n' });
  git(root, 'add', '-A');
  git(root, 'commit', '-m', 'Filter');
  git(
    root,
    'config',
    'filter.early.smudge',
    `case $PWD/%f in */worktrees/*/zz) ${early}; ${rule};; esac; cat`,
  );

  await createBranch(ws, 'early');
  const landed = [...Object.keys(rules), 'a.txt', 'dir', 'dir/x', 'gone.txt', 'new.txt'];
  expect(paths(await ws.run('branch.apply', { branch: 'early' })).sort()).toEqual(landed);
  expect(['a.txt', 'dir', '.env', 'kept/k'].map((path) => ws.read(path))).toEqual(['A\n', 'd\n', 'K=1', 'k']);
});

test('an apply that git took back lands again, and a conflict is settled by merging into the branch', async () => {
  const ws = await attach(repository({ 'a.txt': 'a' }));
  git(ws.root, 'branch', 'turnback');
  const title = `A  long name ${'x'.repeat(150)}`;
  const { path, name } = await createBranch(ws, title);
  expect(name).toMatch(/^turnback-a-long-name/);
  const apply = () => ws.run('branch.apply', { branch: title });
  writeFiles(path, { 'a.txt': 'theirs' });
  await apply();
  git(ws.root, 'stash');
  expect(paths(await apply())).toEqual(['a.txt']);

  ws.write({ 'a.txt': 'mine' });
  git(ws.root, 'commit', '-am', 'Mine');
  writeFiles(path, { 'a.txt': 'theirs again' });
  git(path, 'commit', '-am', 'Theirs');
  expect((await apply()).detail).toMatch(/both.*a\.txt/);
  expect(() => git(path, 'merge', 'main')).toThrow();
  expect((await apply()).detail).toMatch(/middle of a merge/);
  writeFiles(path, { 'a.txt': 'settled' });
  git(path, 'commit', '-am', 'Settled');
  ws.write({ 'a.txt': 'uncommitted' });
  expect((await apply()).detail).toMatch(/both.*a\.txt/);
  ws.write({ 'a.txt': 'mine' });
  await apply();
  expect(ws.read('a.txt')).toBe('settled');
});

test('line endings that git converts are no conflict, and a new executable bit is', async () => {
  const root = repository({ 'app/é.txt': 'a\n', '.gitattributes': '*.txt text eol=crlf\n' });
  const ws = await attach(join(root, 'app'));
  writeFiles((await createBranch(ws, 'crlf')).path, { 'é.txt': 'b\r\n' });
  fs.chmodSync(ws.path('é.txt'), 0o755);
  expect(await ws.run('branch.apply', { branch: 'crlf' })).toMatchObject({ code: 'conflict' });
  fs.chmodSync(ws.path('é.txt'), 0o644);
  expect(paths(await ws.run('branch.apply', { branch: 'crlf' }))).toEqual(['é.txt']);
});
