/** What keeps a user's own work safe: databases, secrets, unsaved files, damaged stores and failed commands. */
import { execFileSync, spawn } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer, request as httpRequest } from 'node:http';
import { join } from 'node:path';
import { stopDaemon } from '#local/daemon';
import { readBytes } from '#local/http';
import { startServer, tempFolder, tempHome } from './support/index.js';
import { git, repository } from './support/repository.js';
import { atEnd } from './support/scratch.js';
import { diskOf, shell, summary, TestWorkspace, writeFiles } from './support/workspace.js';

let server, home;
beforeAll(async () => {
  server = await startServer();
  home = tempHome();
});

const attach = async (files, root?) => TestWorkspace.attach(await server.user(), home, files, root);
const sha256 = (text) => createHash('sha256').update(text).digest('hex');
const restore = (ws, checkpoint, paths?) => ws.run('workspace.restore', { checkpoint, paths });
const storeOf = (ws) => join(ws.home, 'workspaces', ws.stream.split(':')[1], 'store');

async function isOnServer(ws, content) {
  await ws.ask('settle', { trees: true });
  const { missing } = await ws.user.post(ws.user.route('blobs/missing'), { hashes: [sha256(content)] });
  return missing.length === 0;
}

describe('a SQLite database', () => {
  const OPEN = `import os, sqlite3, sys\ndb = sqlite3.connect(sys.argv[1], isolation_level=None)\n`;
  const insert = (rows) =>
    `with recursive n(i) as (select 1 union all select i + 1 from n where i < ${rows}) insert into t select randomblob(300) from n;`;
  const python = (code, ...args) => execFileSync('python3', ['-c', OPEN + code, ...args]).toString();
  /** With `killed`, it ends without closing the database, and so leaves its journal. */
  const sql = (ws, script, killed = false) =>
    python(
      `db.executescript(sys.argv[2])\n${killed ? 'os._exit(0)' : 'db.close()'}`,
      ws.path('app.db'),
      script,
    );
  /** Reads a copy, since reading merges the journal. */
  function rowsIn(ws) {
    const copy = tempFolder();
    fs.cpSync(ws.root, copy, { recursive: true });
    const ask = `print(*db.execute('pragma integrity_check').fetchone(), *db.execute('select count(*) from t').fetchone())`;
    return python(ask, join(copy, 'app.db')).trim();
  }
  const CREATE = `pragma journal_mode = wal; create table t (x); ${insert(10)}`;

  test('and its ignored journal are restored, undone and redone as one, and the journal stays on the host', async () => {
    const ws = await attach({ '.gitignore': '*-wal\n*-shm\n' });
    sql(ws, CREATE);
    const closed = await ws.checkpoint();
    sql(ws, insert(5), true);
    const open = await ws.checkpoint();
    expect(await isOnServer(ws, fs.readFileSync(ws.path('app.db-wal')))).toBe(false);
    sql(ws, insert(500));
    sql(ws, insert(1), true);

    const back = await restore(ws, closed, ['app.db']);
    expect(rowsIn(ws)).toBe('ok 10');
    await restore(ws, open);
    expect(rowsIn(ws)).toBe('ok 15');
    await ws.run('workspace.redo');
    expect(rowsIn(ws)).toBe('ok 10');
    await ws.undo({ change: back.id });
    expect(rowsIn(ws)).toBe('ok 516');
  });

  test('is not written while it is open, nor under a journal that came later', async () => {
    const ws = await attach({ '.gitignore': '*-wal\n*-shm\n*-journal\n' });
    sql(ws, CREATE);
    const first = await ws.checkpoint();
    sql(ws, insert(500));
    const hold = `db.execute('select * from t')\nprint(flush=True)\nsys.stdin.read()\ndb.close()`;
    const program = spawn('python3', ['-c', OPEN + hold, ws.path('app.db')]);
    await once(program.stdout, 'data');
    const refused = await restore(ws, first);
    program.stdin.end();
    await once(program, 'exit');
    expect(refused.detail).toMatch(/app\.db \(a program has this database open/);

    const { id } = await restore(ws, first);
    sql(ws, insert(1), true);
    expect((await ws.undo({ change: id })).detail).toMatch(/app\.db \(.*journal/);
    expect(rowsIn(ws)).toBe('ok 11');
  });

  test('is undone with a turn, unless that would put a journal beside another version of it', async () => {
    const ws = await attach({ '.gitignore': '*-wal\n*-shm\n' });
    sql(ws, CREATE);
    const agent = ws.agent();
    await agent.prompt();
    for (const killed of [false, true, false])
      await agent.use(agent.running('seed'), () => sql(ws, insert(200), killed));
    await agent.stop();
    const { id, run } = (await ws.log()).at(-1);
    const { detail } = await ws.undo({ run });
    expect([detail, rowsIn(ws)]).toEqual([expect.stringMatching(/its journal.*workspace restore/), 'ok 610']);
    await ws.undo({ change: id });
    expect(rowsIn(ws)).toBe('ok 410');
  });

  test('that is ignored takes its journal with it', async () => {
    const ws = await attach({ '.gitignore': '*.db\n', 'a.txt': 'a' });
    sql(ws, CREATE, true);
    const first = await ws.checkpoint();
    expect(await isOnServer(ws, fs.readFileSync(ws.path('app.db-wal')))).toBe(false);
    sql(ws, insert(500));
    ws.write({ 'a.txt': 'b' });
    await restore(ws, first);
    expect([ws.read('a.txt'), rowsIn(ws)]).toEqual(['a', 'ok 510']);
  });
});

test('obeys the excludes file that git’s configuration names, wherever and whenever it says so', async () => {
  const [root, settings] = [repository({ 'a.txt': 'a' }), tempFolder()];
  writeFiles(settings, { one: 'one.txt\n', 'tw o': 'TWO.txt\n' });
  git(root, 'config', 'core.excludesFile', join(settings, 'one'));
  git(root, 'config', 'include.path', join(settings, 'included'));
  const ws = await attach({ 'one.txt': 'hidden one' }, root);
  expect(await isOnServer(ws, 'hidden one')).toBe(false);

  writeFiles(settings, { included: `[core]\nignoreCase\nexcludesFile = "${settings}/tw o" # mine\n` });
  ws.write({ 'two.txt': 'hidden two' });
  await ws.checkpoint();
  expect([await isOnServer(ws, 'hidden two'), await isOnServer(ws, 'hidden one')]).toEqual([false, true]);
});

test('obeys the excludes of a repository inside the folder, in captures and in edits', async () => {
  const [root, settings] = [tempFolder(), tempFolder()];
  const inner = join(root, 'inner');
  fs.renameSync(repository({ 'a.txt': 'a' }), inner);
  writeFiles(inner, { '.git/info/exclude': '*.one' });
  const ws = await attach({ 'inner/src/a.one': 'excluded', 'b.one': 'not in it' }, root);
  await ws.agent().turn({ 'inner/b.one': 'edited' });
  writeFiles(settings, { excludes: '*.two' });
  git(inner, 'config', 'core.excludesFile', join(settings, 'excludes'));
  ws.write({ 'inner/src/a.two': 'configured' });
  await ws.checkpoint();
  for (const text of ['excluded', 'edited', 'configured']) expect(await isOnServer(ws, text)).toBe(false);
  expect(await isOnServer(ws, 'not in it')).toBe(true);
});

test('a secret that git tracks comes back from a copy that never leaves the host', async () => {
  const key = (body) => `-----BEGIN PRIVATE KEY-----\n${body.repeat(16)}\n-----END PRIVATE KEY-----\n`;
  const mention = '// Keys begin with -----BEGIN RSA PRIVATE KEY----- and are skipped.\n';
  const root = repository({
    '.gitignore': '.env\n',
    '.env': 'A=1',
    'test/key.txt': key('AAAA'),
    'scan.js': '',
  });
  const ws = await attach({}, root);
  const edits = { '.env': 'A=edited', 'test/key.txt': key('BBBB'), 'scan.js': mention, 'new.key': 'added' };
  ws.write(edits);
  await ws.checkpoint();
  git(root, 'add', 'new.key');
  const agent = ws.agent();
  await agent.prompt();
  await agent.use(agent.running('git reset --hard'), () => git(root, 'reset', '--hard'));
  await agent.stop();
  const command = (await ws.log()).at(-1);
  expect(command.paths).toEqual(['.env', 'new.key', 'scan.js', 'test/key.txt']);

  const extra = await ws.checkpoint();
  await ws.run('checkpoint.delete', { id: extra });
  await stopDaemon(home, 'host');
  await ws.ask('settle');
  await restore(ws, command.checkpoint);
  for (const [path, content] of Object.entries(edits)) {
    expect(ws.read(path)).toBe(content);
    expect([path, await isOnServer(ws, content)]).toEqual([path, path === 'scan.js']);
  }
  const { tree } = (await ws.cards()).find(({ id }) => id === command.checkpoint);
  const sent = JSON.stringify([await ws.cards(), await ws.user.get(ws.user.route(`blobs/${tree}`))]);
  expect(sent).not.toContain(sha256('A=edited'));
  await ws.run('workspace.redo');
  expect([ws.read('.env'), ws.read('new.key')]).toEqual(['A=1', null]);
  await ws.undo({ run: command.run });
  expect([ws.read('.env'), ws.read('new.key')]).toEqual(['A=edited', 'added']);
});

test('files that were never saved are named as lost, by the card, its undo and the restore', async () => {
  const ws = await attach({
    '.gitignore': '*.csv',
    '.env': 'A=1',
    'out/a.txt': 'a',
    'out/b.csv': 'b',
    'my.csv': '',
  });
  ws.write({ 'my.csv': null });
  const agent = ws.agent();
  await agent.prompt();
  await agent.command({ '.env': null }, 'rm .env');
  await agent.command({ out: null }, 'rm -rf out');
  await agent.stop();
  const [secret, folder] = await ws.log();
  expect(summary([secret, folder])).toEqual(['command .env', 'command out/a.txt,out/b.csv']);
  expect((await ws.cli('log')).stdout).toMatch(/can’t come back: \.env[^]*can’t come back: out\/b\.csv/);
  expect((await ws.undo({ change: secret.id })).detail).toMatch(/can’t come back: \.env/);

  const partly = await ws.cli('restore', folder.checkpoint, 'out', '--yes');
  expect(partly.stdout).toMatch(/You restored out .*can’t come back: out\/b\.csv/);
  expect(partly.stdout + partly.stderr).not.toContain('left alone');
  const nothing = await ws.cli('restore', secret.checkpoint, '--yes');
  expect(nothing.stdout).toMatch(/Nothing was changed.*can’t come back: \.env, out\/b\.csv/);
  await ws.run('workspace.redo');
  expect((await ws.undo({ run: folder.run })).label).toMatch(/can’t come back: out\/b\.csv, \.env/);
  expect(ws.read('out/a.txt')).toBe('a');
});

test('a deletion inside an ignored folder that stays is named as lost', async () => {
  const files = ['out/data/a', 'out/b c.csv', 'out/d.tmp', 'out/kept', 'out/rebuilt'];
  const ws = await attach({ '.gitignore': 'out', ...Object.fromEntries(files.map((path) => [path, 'x'])) });
  const agent = ws.agent();
  await agent.prompt();
  await shell(agent, 'rm -rf out/data "out/b c.csv" out/none; cd out && rm *.tmp rebuilt && touch rebuilt');
  await agent.stop();
  const [{ paths, label, checkpoint }] = await ws.log();
  expect(paths.sort()).toEqual(['out/b c.csv', 'out/d.tmp', 'out/data']);
  expect(label).toMatch(/can’t come back: out\/data/);
  expect((await ws.cli('restore', checkpoint, '--yes')).stdout).toMatch(/can’t come back: .*out\/d\.tmp/);
  ws.write({ 'out/kept': null });
  expect((await ws.cli('restore', checkpoint, 'out/kept', '--yes')).stdout).toMatch(/come back: out\/kept/);
});

describe('files that were never saved, and that a command moved', () => {
  const files = { '.gitignore': '/dist\ndeps', '.env': 'A=1', 'ui/a.js': 'a', 'ui/.env': 'B=hidden' };

  async function afterMoves(more, ...scripts) {
    const ws = await attach({ ...files, ...more });
    const [agent, before] = [ws.agent(), ws.disk()];
    await agent.prompt();
    for (const script of scripts) await shell(agent, script);
    await agent.stop();
    return { ws, before };
  }

  test('are moved back by an undo and forth by a redo, and stay on the host', async () => {
    const { ws, before } = await afterMoves({}, 'mv .env settings.txt; mv ui app', 'mv app web');
    const after = ws.disk();
    expect(JSON.stringify(await ws.log())).not.toContain('come back');
    expect(await ws.undo({ last: true })).toMatchObject({ uncaptured: [] });
    expect(ws.disk()).toEqual(before);
    await ws.run('workspace.redo');
    expect(ws.disk()).toEqual(after);
    await ws.run('workspace.restore', { checkpoint: (await ws.log())[0].checkpoint });
    expect([ws.read('.env'), ws.read('ui/.env'), ws.read('web/.env')]).toEqual([
      'A=1',
      'B=hidden',
      'B=hidden',
    ]);
    expect(await isOnServer(ws, 'B=hidden')).toBe(false);
  });

  test('are named and stay whole, if they are folders', async () => {
    const { ws } = await afterMoves({ 'dist/x': 'x', 'ui/deps/y': 'y' }, 'mv dist old; mv ui web');
    const { stdout, stderr } = await ws.cli('undo', '--yes');
    expect(stdout + stderr).toMatch(/yourself:\n {2}ui\/deps {2}\(now web\/deps\)\n {2}dist {2}\(now old\)/);
    expect(['old/x', 'web/deps/y', 'ui/a.js'].map((path) => ws.read(path))).toEqual(['x', 'y', 'a']);
  });

  test('are not confused with a new file that gets the inode of a deleted one', async () => {
    const { ws } = await afterMoves({}, 'rm .env; echo new > new.txt');
    expect((await ws.undo({ last: true })).label).toMatch(/can’t come back: \.env/);
    expect([ws.read('.env'), ws.read('new.txt')]).toEqual([null, null]);
  });
});

test.each([
  ['overwritten', (file) => fs.writeFileSync(file, Buffer.alloc(fs.statSync(file).size, 7))],
  ['emptied', (file) => fs.truncateSync(file)],
  ['deleted', (file) => fs.rmSync(file)],
  [
    'damaged in a subfolder’s listing',
    (file) =>
      fs.writeFileSync(file, fs.readFileSync(file, 'latin1').replaceAll('"b.txt"', '"?.txt"'), 'latin1'),
  ],
])('a restore works the first time after the host’s packs were %s', async (_, damage) => {
  const ws = await attach({ 'a.txt': 'a', 'deep/er/b.txt': 'b', 'same/c.txt': 'c' });
  const [first, before] = [await ws.checkpoint(), ws.disk()];
  await ws.agent().turn({ 'a.txt': 'a2', 'deep/er/b.txt': 'b2' });
  const after = ws.disk();
  await ws.ask('settle', { trees: true });
  for (const name of fs.readdirSync(storeOf(ws))) if (name.endsWith('.pack')) damage(join(storeOf(ws), name));

  expect(await restore(ws, first)).toMatchObject({ kind: 'restore' });
  expect(ws.disk()).toEqual(before);
  await ws.run('workspace.redo');
  expect(ws.disk()).toEqual(after);
});

describe('a command that fails leaves nothing behind:', () => {
  const gitState = (root) => [git(root, 'for-each-ref'), git(root, 'worktree', 'list')];

  test('an init that runs out of quota', async () => {
    const ws = await attach({});
    const root = repository({ 'big.bin': randomBytes(2 << 20) });
    const traces = async () => [
      diskOf(root),
      fs.readdirSync(join(home, 'workspaces')),
      await ws.user.get('/v1/streams'),
    ];
    const before = await traces();
    expect((await ws.turnback(['workspace', 'init', '--quota', '1MB'], { cwd: root })).stderr).toMatch(
      /quota/,
    );
    expect(await traces()).toEqual(before);
  });

  test('making or recovering a branch that git can’t check out', async () => {
    const root = repository({ '.gitattributes': '*.bin filter=big\n', 'a.bin': 'a' });
    const ws = await attach({}, root);
    await ws.run('branch.create', { conversation: 'kept' });
    fs.rmSync((await ws.ask('branches')).branches[0].path, { recursive: true });
    await ws.run('branch.discard', { branch: 'kept' });
    git(root, 'config', 'filter.big.smudge', 'false');
    git(root, 'config', 'filter.big.required', 'true');
    const before = gitState(root);

    expect((await ws.run('branch.create', { conversation: 'side' })).code).toBe('conflict');
    expect(gitState(root)).toEqual(before);
    await ws.ask('settle');
    expect(Object.keys((await ws.user.state()).conversations)).toEqual(['kept']);
    expect((await ws.run('branch.recover', { branch: 'kept' })).code).toBe('conflict');
    expect(gitState(root)).toEqual(before);
  });

  test('a clone that is refused after its files were written, with the folders that were made for it', async () => {
    const ws = await attach({ 'deep/a.txt': 'a' });
    await ws.ask('settle', { trees: true });
    const base = tempFolder();
    let written;
    async function relay(request, response) {
      const body = await readBytes(request);
      if (body.includes('workspace.attach')) {
        written = diskOf(base);
        return response.writeHead(403).end('{"code":"forbidden","detail":"No"}');
      }
      const { method, headers } = request;
      const forward = httpRequest(server.url + request.url, { method, headers });
      forward.on('response', (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
      forward.end(body);
    }
    const proxy = createServer((request, response) => void relay(request, response));
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    atEnd(() => proxy.close().closeAllConnections());

    const env = { ...ws.env, TURNBACK_URL: `http://127.0.0.1:${proxy.address().port}` };
    const clone = ['workspace', 'clone', ws.stream, join(base, 'new/shop')];
    expect((await ws.turnback(clone, { env, home: tempHome() })).code).not.toBe(0);
    expect(Object.keys(written)).toContain('new/shop/deep/a.txt');
    expect(diskOf(base)).toEqual({});
  });
});

test('an ignored folder is counted as it was at the capture, even if it goes before the upload', async () => {
  const ws = await attach({ '.gitignore': 'cache\n', 'cache/a': '' });
  ws.write({ 'a.txt': 'a' });
  await ws.checkpoint();
  ws.write({ cache: null });
  await ws.ask('settle', { trees: true });
  expect((await ws.user.state()).folders.main.unsavedFolders).toBe(1);
});
