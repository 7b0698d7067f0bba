import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { startServer, tempFolder, tempHome, waitFor } from '../support/index.js';
import { diskOf, TestWorkspace } from '../support/workspace.js';

let server, home;
beforeAll(async () => {
  server = await startServer();
  home = tempHome();
});

const attach = async (files, root?) => TestWorkspace.attach(await server.user(), home, files, root);
const sha256 = (text) => createHash('sha256').update(text).digest('hex');

describe('undo', () => {
  test('is the engine’s too: history.undo, redo and revert reach the files, however deep the entry', async () => {
    const ws = await attach({});
    const agent = ws.agent();
    const files = Object.fromEntries(Array.from({ length: 20 }, (_, at) => [`${at}.txt`, 'x']));
    const { run } = await agent.turn(files);
    const [oldest] = await ws.log();
    const undone = await ws.user.run('history.undo', { steps: 2 });
    expect(undone.history).toMatchObject({ undo: 18, redo: 2 });
    expect(['17.txt', '18.txt'].map((path) => ws.read(path))).toEqual(['x', null]);
    await ws.run('history.redo', { conversation: agent.id });
    expect(ws.read('18.txt')).toBe('x');
    const { events } = await ws.user.run('history.undo', { entry: oldest.id });
    expect(ws.read('0.txt')).toBeNull();
    const reverted = await ws.user.run('history.revert', { seq: events[0].seq });
    expect(reverted.events).toMatchObject([{ kind: 'do', target: events[0].seq, outcome: 'applied' }]);
    expect(ws.read('0.txt')).toBe('x');
    await ws.undo({ run });
    expect(ws.disk()).toEqual({});
  });
});

describe('restore', () => {
  test('says so if it takes the hooks away', async () => {
    const ws = await attach({});
    const checkpoint = await ws.checkpoint();
    ws.write({ '.gemini/settings.json': '{"command": "turnback hook gemini"}' });
    const { warning } = await ws.run('workspace.restore', { checkpoint }, { dryRun: true });
    expect(warning).toContain('turnback hook install gemini');
  });

  test('brings back bytes, modes, links and empty folders, and can be redone, whole or by path', async () => {
    const ws = await attach({ 'crlf.txt': 'a\r\nb', 'bin/blob': Buffer.of(0, 255, 10), 'run.sh': 'x' });
    fs.chmodSync(ws.path('run.sh'), 0o755);
    fs.symlinkSync('crlf.txt', ws.path('link'));
    fs.mkdirSync(ws.path('empty'));
    const [checkpoint, then] = [await ws.checkpoint('then'), ws.disk()];
    const agent = ws.agent();
    await agent.turn({ 'crlf.txt': 'a\nb\n' }, 'Tidy');
    ws.write({ bin: null, link: null, empty: null, 'new/mine.txt': 'mine' });
    fs.chmodSync(ws.path('run.sh'), 0o644);
    const now = ws.disk();

    const card = await ws.run('workspace.restore', { checkpoint });
    expect(ws.disk()).toEqual(then);
    expect(card.others).toContainEqual({ path: 'new/mine.txt', conversation: null, fate: 'taken' });
    expect(card.others).toContainEqual({
      path: 'crlf.txt',
      conversation: agent.id,
      title: 'Tidy',
      fate: 'taken',
    });
    expect((await ws.log())[1]).toMatchObject({ kind: 'edit', undone: true });
    expect(await agent.prompt()).toContain('crlf.txt');
    await ws.run('workspace.redo');
    expect(ws.disk()).toEqual(now);
    expect((await ws.log())[1].undone).toBe(false);

    const part = await ws.run('workspace.restore', { checkpoint, paths: ['bin'] });
    expect(ws.disk()).toEqual({ ...now, 'bin/': '', 'bin/blob': then['bin/blob'] });
    expect(part.others).toContainEqual({ path: 'new/mine.txt', conversation: null, fate: 'kept' });
    expect(await ws.run('workspace.restore', { checkpoint, paths: ['nope'] })).toMatchObject({
      code: 'not_found',
    });
    expect(await ws.run('workspace.restore', { checkpoint, paths: ['../x'] })).toMatchObject({
      code: 'invalid',
    });
  });

  test('of more files than a card lists is complete, and so is its redo', async () => {
    const ws = await attach({});
    const agent = ws.agent();
    await agent.command(Object.fromEntries(Array.from({ length: 230 }, (_, at) => [`out/${at}`, `${at}`])));
    await agent.stop();
    const [built, [{ paths, checkpoint }]] = [ws.disk(), await ws.log()];
    expect(paths).toHaveLength(230);
    await ws.run('workspace.restore', { checkpoint });
    expect(ws.disk()).toEqual({});
    await ws.run('workspace.redo');
    expect(ws.disk()).toEqual(built);
  });

  test('leaves .git as it is, treats a nested repository’s files as files, and minds a git switch', async () => {
    const root = tempFolder();
    const git = (...args) =>
      execFileSync('git', args, { cwd: root, env: { PATH: process.env.PATH }, stdio: 'ignore' });
    git('init', '-b', 'main');
    git('init', 'vendor');
    const ws = await attach({ 'a.txt': 'a', 'vendor/v.txt': 'v' }, root);
    const checkpoint = await ws.checkpoint();
    ws.write({ 'a.txt': 'staged', 'vendor/v.txt': 'changed' });
    git('add', 'a.txt');
    git('switch', '-c', 'other');
    const gits = () => [diskOf(ws.path('.git')), diskOf(ws.path('vendor/.git'))];
    const before = gits();
    expect((await ws.run('workspace.restore', { checkpoint })).detail).toMatch(/main.*other.*--force/);
    await ws.run('workspace.restore', { checkpoint, force: true });
    expect([ws.read('a.txt'), ws.read('vendor/v.txt')]).toEqual(['a', 'v']);
    expect(gits()).toEqual(before);
  });
});

describe('trust', () => {
  test('only the attaching credential reports, and only those allowed on the machine change files', async () => {
    const ws = await attach({ 'a.txt': 'a' });
    const edit = await ws.agent().turn({ 'a.txt': 'b' });
    const [sameUser, guest] = [await server.user(ws.user.name), await server.user()].map((user) =>
      user.on(ws.stream),
    );
    const report = { label: 'Forged', records: [] };
    expect(await sameUser.attempt('host.report', report)).toMatchObject({ code: 'forbidden' });
    expect((await sameUser.request('GET', sameUser.route('mailbox'))).status).toBe(403);
    expect((await guest.request('GET', guest.route('cards'))).status).toBe(404);

    await ws.user.run('member.set', { user: guest.name, role: 'owner' });
    expect(await guest.attempt('workspace.attach', { machine: 'mine', path: '/x' })).toMatchObject({
      code: 'forbidden',
    });
    expect(await guest.attempt('workspace.undo', { change: edit.id })).toMatchObject({ code: 'forbidden' });
    await ws.ask('allow', { user: guest.name, allow: true });
    expect((await guest.run('workspace.undo', { change: edit.id })).events[0].actor).toBe(guest.name);
    expect(ws.read('a.txt')).toBe('a');
  });

  test('a card that names a path outside the folder writes nothing', async () => {
    const outer = tempFolder();
    const ws = await attach({ 'a.txt': 'a' }, `${outer}/inner`);
    const edit = await ws.agent().turn({ 'a.txt': 'b' });
    const [{ seq: _seq, undone: _undone, ...card }] = await ws.cards('kinds=edit');
    const headers = { 'turnback-device': (await ws.user.state()).host.current.device };
    for (const path of ['../escaped', `${outer}/escaped`, '.git/hooks/pre-commit']) {
      const forged = { ...card, files: [{ path, before: card.files[0].before, after: null }] };
      const json = { id: `${edit.id}${path}`, type: 'card.record', args: { card: forged } };
      expect((await ws.user.request('POST', ws.user.route('commands'), { json, headers })).status).toBe(200);
      expect(await ws.undo({ change: json.id })).toMatchObject({ code: 'conflict' });
    }
    expect(Object.keys(diskOf(outer))).toEqual(['inner/a.txt', 'inner/']);
  });
});

describe('space', () => {
  const noise = (seed) => createHash('shake256', { outputLength: 40_000 }).update(seed).digest();

  test('comes back when checkpoints are deleted and history is pruned, here and on the server', async () => {
    const ws = await attach({ 'keep.txt': 'keep' });
    const held = async (bytes) =>
      (await ws.user.request('GET', ws.user.route(`blobs/${sha256(bytes)}`))).status === 200;
    const agent = ws.agent();
    const old = await agent.turn({ 'a.bin': noise('old') });
    await agent.turn({ 'a.bin': noise('named') });
    const checkpoint = await ws.checkpoint('named');
    await agent.turn({ 'a.bin': 'small' });
    const { bytes } = await ws.ask('settle', { trees: true });
    expect(await held(noise('old'))).toBe(true);

    const before = new Date(Date.now() + 1).toISOString();
    await waitFor('the clock to move', () => new Date().toISOString() > before);
    const recent = await agent.turn({ 'keep.txt': 'edited' });
    await ws.run('workspace.prune', { before });
    expect(bytes - (await ws.ask('settle')).bytes).toBeGreaterThan(39_000);
    expect([await held(noise('old')), await held(noise('named'))]).toEqual([false, true]);
    expect(await ws.undo({ change: old.id })).toMatchObject({ code: 'not_found' });
    await ws.undo({ change: recent.id });
    expect(ws.read('keep.txt')).toBe('keep');

    await ws.run('checkpoint.delete', { id: checkpoint });
    expect((await ws.ask('settle')).bytes).toBeLessThan(5_000);
    expect(await held(noise('named'))).toBe(false);
  });

  test('warns at 80%, tells user and agent at once when recording stops, and overwrites nothing unsaved', async () => {
    const ws = await attach({ 'a.bin': noise('a'), 'b.txt': 'b' });
    const checkpoint = await ws.checkpoint();
    await ws.ask('quota', { quota: 48_000 });
    const agent = ws.agent();
    expect((await agent.hook('UserPromptSubmit', { prompt: 'Go' })).systemMessage).toMatch(/8\d% of/);
    const told = await agent.edit('b.txt', noise('b'));
    expect(told.systemMessage).toMatch(/not recording.*quota/);
    expect(told.hookSpecificOutput.additionalContext).toMatch(/not recording/);
    await agent.stop();
    expect((await ws.cards('kinds=warning')).map(({ label }) => label.slice(0, 11))).toEqual([
      'Saved files',
      'Recording h',
    ]);

    const [edit] = await ws.log();
    const before = ws.disk();
    expect(await ws.undo({ change: edit.id })).toMatchObject({ code: 'conflict' });
    expect((await ws.run('workspace.restore', { checkpoint })).detail).toContain('quota');
    expect(ws.disk()).toEqual(before);
    expect((await ws.ask('quota', { quota: 1e6 })).trouble).toBeNull();
    await ws.run('workspace.restore', { checkpoint });
    expect(ws.read('b.txt')).toBe('b');
  });
});

test('cards come in pages from either end', async () => {
  const ws = await attach({});
  const agent = ws.agent();
  await agent.turn({ a: '1', b: '2', c: '3' });
  await ws.agent().turn({ d: '4' });
  const page = (query) => ws.user.get(ws.user.route(`cards?conversation=${agent.id}&limit=3&${query}`));
  const newest = await page('');
  const older = await page(`before=${newest.cards[0].seq}`);
  expect([newest.more, older.more]).toEqual([true, false]);
  expect([...older.cards, ...newest.cards].map(({ kind }) => kind).join()).toBe(
    'message,checkpoint,edit,edit,edit,stop',
  );
  expect((await page('after=0')).cards[0]).toEqual(older.cards[0]);
  expect((await ws.user.request('GET', ws.user.route('cards?after=x'))).status).toBe(400);
});
