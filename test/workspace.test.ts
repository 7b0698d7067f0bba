import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { workspace } from 'turnback/plugins';
import { startHostApp } from './support/host-app.js';
import { startServer, tempFolder, tempHome, turnback, waitFor } from './support/index.js';
import { lines, summary, TestWorkspace, writeFiles } from './support/workspace.js';

let server, home;
beforeAll(async () => {
  server = await startServer();
  home = tempHome();
});

const attach = async (files) => TestWorkspace.attach(await server.user(), home, files);
const sha256 = (text) => createHash('sha256').update(text).digest('hex');

test('a checkpoint from the terminal holds a write that no watcher reports, and is on the server at once', async () => {
  const ws = await attach({ 'a.txt': 'one', 'b.txt': 'one' });
  const link = `${tempFolder()}/link`;
  fs.linkSync(ws.path('a.txt'), link);
  const command = async (type, args = {}) => (await ws.ask('command', { noun: 'test', type, args })).card;
  await command('checkpoint.create');

  fs.writeFileSync(link, 'two');
  ws.write({ 'b.txt': 'two' });
  const { id } = await command('checkpoint.create');
  const { cards } = await ws.user.get(ws.user.route('cards'));
  expect(cards.at(-1).id).toBe(id);
  expect(cards.flatMap(({ files = [] }) => files.map(({ path }) => path)).sort()).toEqual(['a.txt', 'b.txt']);

  ws.write({ 'a.txt': 'three', 'b.txt': 'three' });
  await command('workspace.restore', { checkpoint: id });
  expect([ws.read('a.txt'), ws.read('b.txt')]).toEqual(['two', 'two']);
});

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
    // No earlier card holds the merged text, so it had to be uploaded.
    const merged = await ws.user.get(ws.user.route(`blobs/${sha256(ws.read('a.txt'))}`));
    expect(`${merged}`).toBe(ws.read('a.txt'));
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

  test('an admin reads a conversation’s history by the arg that picks it', async () => {
    const ws = await attach({ 'a.txt': 'a' });
    const agent = ws.agent();
    const { id } = await agent.turn({ 'a.txt': 'a1' });
    const route = `/v1/admin/streams/${ws.stream}/history`;
    expect((await server.admin.get(route)).undo).toEqual([]);
    expect((await server.admin.get(`${route}?conversation=${agent.id}`)).undo).toMatchObject([{ entry: id }]);
    const args = ['admin', 'history', ws.stream, '--arg', `conversation=${agent.id}`, '--json'];
    expect((await turnback(args, { home: server.home })).json.undo).toMatchObject([{ entry: id }]);
  });

  test('one undone card is redone alone, and each label says what happened to the files', async () => {
    const ws = await attach({ 'a.txt': 'a', 'b.txt': 'b' });
    const { run } = await ws.agent().turn({ 'a.txt': 'a1', 'b.txt': 'b1' });
    const [a, b] = await ws.log();
    expect(await ws.run('workspace.redo', { change: a.id })).toMatchObject({ code: 'nothing_to_redo' });
    expect(await ws.undo({ run })).toMatchObject({ by: ws.user.name });
    await ws.run('workspace.redo', { change: a.id });
    expect([ws.read('a.txt'), ws.read('b.txt')]).toEqual(['a1', 'b']);
    const alone = await ws.undo({ change: a.id });
    expect(await ws.run('workspace.redo', { change: a.id })).toMatchObject({ undid: [alone.id] });
    await ws.run('workspace.redo', { change: b.id });

    const checkpoint = await ws.run('checkpoint.create');
    ws.write({ 'a.txt': null, 'b.txt': 'b2' });
    const restored = await ws.run('workspace.restore', { checkpoint: checkpoint.id });
    const undone = await ws.undo({ change: restored.id });
    expect(undone.label).toBe('You undid the restore: 1 file deleted, 1 changed');
    const redone = await ws.run('workspace.redo', { change: restored.id });
    expect(redone.label).toBe('You redid the restore: 1 file created, 1 changed');
    expect((await ws.undo({ change: redone.id })).label).toBe(undone.label);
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

  test('pressed twice at once takes the two newest entries, and refuses what the engine refuses', async () => {
    const ws = await attach({});
    const agent = ws.agent();
    await agent.turn({ 'a.txt': 'a', 'b.txt': 'b', 'c.txt': 'c' });
    await Promise.all([ws.run('history.undo'), ws.run('history.undo')]);
    expect(Object.keys(ws.disk())).toEqual(['a.txt']);
    expect(await ws.run('history.undo', { steps: 2 })).toMatchObject({
      code: 'nothing_to_undo',
      detail: "Can't undo 2 steps: the history holds only 1",
    });
    const [a] = await ws.log();
    expect(await ws.run('history.redo', { entry: a.id })).toMatchObject({ code: 'nothing_to_redo' });
    expect(await ws.run('history.undo', { entry: a.id, steps: 1 })).toMatchObject({ code: 'invalid' });
    const selection = { type: 'history.undo', args: {} };
    expect((await ws.user.request('POST', ws.user.route('selection'), { json: selection })).status).toBe(403);
    expect(await ws.run('host.selectUndo', { conversation: agent.id })).toMatchObject({ code: 'forbidden' });
  });

  test('takes a command, and is refused for a person’s edit', async () => {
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
    await ws.undo({ change: command.id });
    expect(Object.keys(ws.disk())).toEqual(['a.txt', 'b.txt', 'mine.txt']);
    expect(await ws.undo({ change: outside.id })).toMatchObject({ code: 'conflict' });
    expect(await ws.undo({ change: 'nope' })).toMatchObject({ code: 'not_found' });
    expect(await ws.undo({ change: edit.id, run: edit.run })).toMatchObject({ code: 'invalid' });
    expect(await ws.undo({})).toMatchObject({ code: 'invalid' });
    await ws.undo({ run: edit.run });
    expect(Object.keys(ws.disk())).toEqual(['a.txt', 'mine.txt']);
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

test('a server without the session list records and undoes, and is sent no session rows', async () => {
  const app = await startHostApp({ home: tempHome(), plugins: [workspace] });
  const user = app.user('ada');
  const ws = await TestWorkspace.attach(user, home, { 'a.txt': 'a' });
  const edit = await ws.agent().turn({ 'a.txt': 'a1' });
  await ws.undo({ change: edit.id });
  expect(ws.read('a.txt')).toBe('a');
  expect(await ws.ask('settle', { trees: true })).toMatchObject({ unsent: 0, trouble: null });
  expect((await user.get('/v1/streams')).streams.map(({ stream }) => stream)).toEqual([ws.stream]);
  await ws.ask('detach');
}, 60_000);
