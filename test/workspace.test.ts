import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { startServer, tempFolder, tempHome, waitFor } from './support/index.js';
import { diskOf, lines, summary, TestWorkspace, writeFiles } from './support/workspace.js';

let server, home;
beforeAll(async () => {
  server = await startServer();
  home = tempHome();
});

const attach = async (files, root?) => TestWorkspace.attach(await server.user(), home, files, root);
const sha256 = (text) => createHash('sha256').update(text).digest('hex');

describe('undo', () => {
  test('takes the first of three turns out from another device, keeps all the rest, and tells the agent once', async () => {
    const ws = await attach({ 'a.txt': lines() });
    const [agent, other] = [ws.agent(), ws.agent()];
    const first = await agent.turn({ 'a.txt': lines({ 2: 'one' }) }, 'Fix the login bug');
    await agent.turn({ 'a.txt': lines({ 2: 'one', 8: 'two' }) });
    ws.write({ 'a.txt': lines({ 2: 'one', 8: 'two', 14: 'mine' }) });
    await agent.turn({ 'a.txt': lines({ 2: 'one', 8: 'two', 14: 'mine', 19: 'three' }) });
    const before = ws.disk();

    const preview = await ws.run('workspace.undo', { change: first.id }, { dryRun: true });
    expect(preview).toMatchObject({
      files: [{ path: 'a.txt', added: 1, removed: 1, merged: true }],
      runs: [first.run],
      others: [{ path: 'a.txt', conversation: null, fate: 'kept' }],
    });
    expect(ws.disk()).toEqual(before);

    const phone = await ws.user.device('phone');
    const command = { id: 'from-the-phone' };
    const result = await phone.run('workspace.undo', { change: first.id, plan: preview.plan }, command);
    expect(result.events).toMatchObject([
      { kind: 'undo', entry: first.id, command: command.id, actor: ws.user.name, device: 'phone' },
    ]);
    expect(ws.read('a.txt')).toBe(lines({ 8: 'two', 14: 'mine', 19: 'three' }));
    const again = await ws.user.run('workspace.undo', { change: first.id, plan: preview.plan }, command);
    expect(again.events).toEqual(result.events);
    expect(summary(await ws.log())).toEqual([
      'edit a.txt undone',
      'edit a.txt',
      'outside a.txt',
      'edit a.txt',
      'undo a.txt',
    ]);

    expect(await other.prompt()).toBeUndefined();
    expect(await agent.prompt()).toMatch(/undid.*"a\.txt".*not re-apply/);
    expect(await agent.prompt()).toBeUndefined();
    await ws.run('workspace.redo');
    expect(ws.disk()).toEqual(before);
    expect(await agent.prompt()).toMatch(/brought back/);
    const { sessions } = await ws.user.on((await ws.user.get('/v1/me')).home).state();
    expect(sessions[agent.id]).toMatchObject({ title: 'Fix the login bug', workspace: ws.stream });
  });

  test('of a run, or back to a message, leaves other conversations and people alone', async () => {
    const ws = await attach({ 'a.txt': 'a', 'b.txt': 'b' });
    const [agent, other] = [ws.agent(), ws.agent()];
    const first = await agent.turn({ 'a.txt': 'a1', 'new/deep/文件 "x".txt': 'made' });
    await other.turn({ 'b.txt': 'theirs' }, 'Another chat');
    ws.write({ 'mine.txt': 'mine' });
    const second = await agent.turn({ 'a.txt': 'a2' });

    await ws.undo({ run: second.run });
    expect(ws.read('a.txt')).toBe('a1');
    await ws.run('workspace.redo');
    expect(await agent.prompt()).toBeUndefined();
    const card = await ws.undo({ backTo: first.run });
    expect(card.runs).toEqual([second.run, first.run]);
    expect(card.others).toMatchObject([{ path: 'b.txt', title: 'Another chat' }, { path: 'mine.txt' }]);
    expect(Object.keys(ws.disk())).toEqual(['a.txt', 'b.txt', 'mine.txt']);
    expect(['a.txt', 'b.txt'].map((path) => ws.read(path))).toEqual(['a', 'theirs']);
    expect(await ws.undo({ run: first.run })).toMatchObject({ code: 'nothing_to_undo' });
  });

  test('that conflicts names the files, changes none, and can be tried again', async () => {
    const ws = await attach({ 'a.txt': lines(), 'b.txt': lines() });
    const { run } = await ws.agent().turn({ 'a.txt': lines({ 2: 'x' }), 'b.txt': lines({ 2: 'x' }) });
    ws.write({ 'b.txt': lines({ 2: 'mine' }) });
    const before = ws.disk();
    expect(await ws.undo({ run })).toMatchObject({
      code: 'conflict',
      detail: expect.stringContaining('b.txt'),
    });
    expect(ws.disk()).toEqual(before);

    ws.write({ 'b.txt': lines({ 2: 'x' }) });
    const { plan } = await ws.run('workspace.undo', { run }, { dryRun: true });
    ws.write({ 'b.txt': lines({ 2: 'x', 15: 'after the preview' }) });
    expect(await ws.undo({ run, plan })).toMatchObject({ code: 'conflict' });
    expect(ws.read('a.txt')).toBe(lines({ 2: 'x' }));
    await ws.undo({ run });
    expect(ws.read('b.txt')).toBe(lines({ 15: 'after the preview' }));
  });

  test('can itself be undone after a new edit has cleared the redo stack', async () => {
    const ws = await attach({ 'a.txt': 'a' });
    const agent = ws.agent();
    const edit = await agent.turn({ 'a.txt': 'a1' });
    await ws.undo({ change: edit.id });
    await agent.turn({ 'b.txt': 'b' });
    expect(await ws.run('history.redo')).toMatchObject({ code: 'nothing_to_redo' });
    await ws.run('workspace.redo');
    expect(ws.read('a.txt')).toBe('a1');
    await ws.undo({ change: edit.id });
    expect(ws.read('a.txt')).toBe('a');
  });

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

  test('is refused for a command, which offers its checkpoint, and for a person’s edit', async () => {
    const ws = await attach({ 'a.txt': 'a' });
    const agent = ws.agent();
    await agent.prompt();
    await agent.edit('b.txt', 'b');
    ws.write({ 'mine.txt': 'mine' });
    await agent.command({ 'a.txt': null, 'built.txt': 'built' });
    await agent.stop();
    const [edit, outside, command] = await ws.log();
    expect(command).toMatchObject({ kind: 'command', paths: ['a.txt', 'built.txt'], run: edit.run });
    expect(outside).toMatchObject({ paths: ['mine.txt'], run: null, conversation: null });
    expect((await ws.undo({ change: command.id })).detail).toContain(command.checkpoint);
    expect(await ws.undo({ change: outside.id })).toMatchObject({ code: 'conflict' });
    expect(await ws.undo({ change: 'nope' })).toMatchObject({ code: 'not_found' });
    expect(await ws.undo({ change: edit.id, run: edit.run })).toMatchObject({ code: 'invalid' });
    expect((await ws.undo({ run: edit.run })).commands).toEqual({ count: 1, checkpoint: command.checkpoint });
    expect(Object.keys(ws.disk())).toEqual(['built.txt', 'mine.txt']);
  });

  test('never takes a person’s edit for that of a tool which was denied', async () => {
    const ws = await attach({ 'a.txt': 'a', 'b.txt': 'b' });
    const agent = ws.agent();
    await agent.prompt();
    await agent.hook('PreToolUse', agent.editing('a.txt'));
    ws.write({ 'a.txt': 'mine' });
    await agent.hook('PreToolUse', agent.editing('b.txt'));
    await agent.command({});
    await agent.hook('PreToolUse', agent.editing('c.txt'));
    await agent.command({ 'c.txt': 'by sed' });
    await agent.stop();
    expect(summary(await ws.log())).toEqual(['command ', 'command c.txt', 'outside a.txt']);
  });
});

test('an edit that fails because the user got there first is the user’s', async () => {
  const ws = await attach({ 'a.txt': 'a' });
  const agent = ws.agent();
  const tool = agent.editing('a.txt');
  await agent.hook('PreToolUse', tool);
  ws.write({ 'a.txt': 'mine' });
  await agent.hook('PostToolUseFailure', { ...tool, error: 'The file has been modified since it was read' });
  expect(summary(await ws.log())).toEqual(['outside a.txt']);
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

describe('what is not captured', () => {
  test('stays on the host, where an agent’s edit of it can still be undone', async () => {
    const [secret, ignored] = ['TOKEN=first-secret\n', 'an ignored log\n'];
    const ws = await attach({ '.gitignore': 'logs/\n', '.env': secret, 'logs/a.log': ignored });
    const [checkpoint, before] = [await ws.checkpoint(), ws.disk()];
    const edits = { '.env': 'TOKEN=second-secret\n', 'logs/a.log': 'rewritten', 'logs/new.log': 'new' };
    const { run } = await ws.agent().turn(edits, 'Set API_TOKEN=third-secret');
    const after = ws.disk();
    expect(await ws.run('workspace.restore', { checkpoint })).toBeUndefined();
    expect(ws.disk()).toEqual(after);
    await ws.undo({ run });
    expect(ws.disk()).toEqual(before);
    await ws.run('workspace.redo');
    expect(ws.disk()).toEqual(after);

    await ws.ask('settle', { trees: true });
    const log = JSON.stringify(await ws.user.events());
    expect(log).not.toMatch(/-secret/);
    for (const hash of [secret, ignored, ...Object.values(edits)].map(sha256)) {
      expect(log).not.toContain(hash);
      expect((await ws.user.request('GET', ws.user.route(`blobs/${hash}`))).status).toBe(404);
    }
  });

  test('is reported and never deleted', async () => {
    const ws = await attach({ 'a.txt': 'a' });
    const checkpoint = await ws.checkpoint();
    const agent = ws.agent();
    await agent.use(agent.editing('huge.bin'), () => {
      ws.write({ 'huge.bin': '' });
      fs.truncateSync(ws.path('huge.bin'), 101 << 20);
    });
    await agent.edit('a.txt', 'b');
    await agent.stop();
    const [huge] = await ws.log();
    expect(huge.uncaptured).toEqual(['huge.bin']);
    expect((await ws.undo({ change: huge.id })).detail).toContain('huge.bin (too large)');
    const left = [{ path: 'huge.bin', reason: 'too_large' }];
    expect((await ws.undo({ run: huge.run })).uncaptured).toEqual(left);
    ws.write({ 'a.txt': 'c' });
    expect((await ws.run('workspace.restore', { checkpoint })).uncaptured).toEqual(left);
    expect([ws.read('a.txt'), fs.statSync(ws.path('huge.bin')).size]).toEqual(['a', 101 << 20]);
  });

  test('includes all beyond a link that has taken a directory’s place', async () => {
    const ws = await attach({ 'dir/a.txt': 'a' });
    const edit = await ws.agent().turn({ 'dir/a.txt': 'b' });
    const elsewhere = tempFolder();
    writeFiles(elsewhere, { 'a.txt': 'b' });
    ws.write({ dir: null });
    fs.symlinkSync(elsewhere, ws.path('dir'));
    expect(await ws.undo({ change: edit.id })).toMatchObject({ code: 'conflict' });
    expect(fs.readFileSync(`${elsewhere}/a.txt`, 'utf8')).toBe('b');
  });
});

describe('the lease', () => {
  test('refuses undo, restore and deletion by name, until its run is stopped', async () => {
    const ws = await attach({ 'a.txt': 'a' });
    const checkpoint = await ws.checkpoint();
    const agent = ws.agent();
    await agent.prompt('Fix the login bug');
    await agent.edit('a.txt', 'b');
    const [{ id, run }] = await ws.log();
    const busy = {
      status: 409,
      code: 'busy',
      detail: 'Computer in use by “Fix the login bug” · expires in 4 m',
    };
    expect(await ws.undo({ change: id })).toMatchObject(busy);
    expect(await ws.run('workspace.restore', { checkpoint })).toMatchObject(busy);
    expect(await ws.run('checkpoint.delete', { id: checkpoint })).toMatchObject(busy);
    expect((await ws.user.state()).leases.main).toMatchObject({ run, title: 'Fix the login bug' });

    await ws.run('workspace.undo', { change: id, stop: true }, { dryRun: true });
    expect(await ws.undo({ change: id })).toMatchObject(busy);
    expect(await ws.run('run.stop', { run })).toMatchObject({ kind: 'stop', run });
    expect((await ws.user.state()).leases).toEqual({});
    await agent.edit('b.txt', 'b');
    await ws.undo({ change: id, stop: true });
    expect(ws.read('a.txt')).toBe('a');
  });

  test('makes other conversations’ tools wait their turn, and denies one that waits too long', async () => {
    const ws = await attach({});
    const [first, second, late] = [ws.agent(), ws.agent(), ws.agent()];
    await first.prompt('First');
    await first.edit('a.txt', 'first');
    const waiting = second.edit('a.txt', 'second');
    await waitFor('the second run', async () => (await ws.user.state()).conversations[second.id]);
    const { hookSpecificOutput } = await late.hook('PreToolUse', late.editing('a.txt'), 0);
    expect(hookSpecificOutput).toMatchObject({ permissionDecision: 'deny' });
    expect(hookSpecificOutput.permissionDecisionReason).toContain('Computer in use by “First”');
    expect(ws.read('a.txt')).toBe('first');
    // After Esc there is no stop hook, only the next prompt.
    await first.prompt('Never mind');
    await waiting;
    expect((await ws.log()).map(({ conversation }) => conversation)).toEqual([first.id, second.id]);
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
    'message,edit,edit,edit,stop',
  );
  expect((await page('after=0')).cards[0]).toEqual(older.cards[0]);
  expect((await ws.user.request('GET', ws.user.route('cards?after=x'))).status).toBe(400);
});
