/** A server is restored from a backup that is older than what its hosts have recorded. */
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { askHost } from '#plugins/workspace/host/ask';
import { dataFolder } from '#plugins/workspace/host/storage/config';
import { ensureDaemon } from '#local/daemon';
import { startServer, tempFolder, tempHome, turnback, waitFor } from './support/index.js';
import { diskOf, lines, summary, TestWorkspace, writeFiles } from './support/workspace.js';

let server, user, home;
beforeAll(async () => {
  server = await startServer();
  [user, home] = [await server.user(), tempHome()];
});

/** Takes a backup. Resolves to a function that restores it at the same address, after `meanwhile`. */
async function backUp() {
  const file = join(tempFolder(), 'backup');
  expect(await turnback(['backup', file], { home: server.home })).toMatchObject({ code: 0 });
  return async (meanwhile?) => {
    await server.stop();
    server.home = tempHome();
    expect(await turnback(['restore', file], { home: server.home })).toMatchObject({ code: 0 });
    await meanwhile?.();
    await server.start();
  };
}

async function verifies(...workspaces) {
  for (const { stream } of workspaces) {
    const file = join(tempFolder(), 'export');
    await turnback(['audit', 'export', stream, '--out', file], { home: server.home });
    expect(await turnback(['audit', 'verify', file], { home: server.home })).toMatchObject({ code: 0 });
  }
}

const withoutSeq = (cards) => cards.map((card) => ({ ...card, seq: undefined }));

test('the host sends again the cards, files, undos and workspaces that the backup lacks', async () => {
  const ws = await TestWorkspace.attach(user, home, { 'a.txt': lines() });
  const agent = ws.agent();
  const early = await agent.turn({ 'a.txt': lines({ 2: 'early' }) });
  const deleted = await ws.checkpoint('deleted later');
  const restore = await backUp();

  const late = await ws.agent().turn({ 'b.txt': 'only here', '.env': 'KEY=1' }, 'A later conversation');
  const checkpoint = await ws.checkpoint('later');
  await ws.run('checkpoint.delete', { id: deleted });
  await ws.undo({ change: early.id });
  const reverted = await agent.turn({ 'b.txt': 'changed' });
  await ws.run('history.revert', { seq: (await ws.cards()).find(({ id }) => id === reverted.id).seq });
  await agent.turn({ 'b.txt': null });
  const fresh = await TestWorkspace.attach(user, home, { 'c.txt': 'one' });
  const edit = await fresh.agent().turn({ 'c.txt': 'two' });
  await ws.ask('settle', { trees: true });
  const [cards, freshCards, state] = [await ws.cards(), await fresh.cards(), await ws.user.state()];
  const entries = async () => {
    const { undo, redo } = await ws.user.get(ws.user.route(`history?conversation=${agent.id}`));
    return [undo, redo].map((stack) => stack.map(({ entry }) => entry));
  };
  const stacks = await entries();

  await restore(async () => {
    expect((await ws.cli('status')).stdout).toMatch(/Server +not confirmed/);
    await agent.prompt('While the server is away');
    await agent.stop();
  });
  expect(await ws.cli('prune', '--before', '90d', '--yes')).toMatchObject({ code: 0 });
  expect((await ws.cli('status', '--sync')).stdout).toMatch(/has everything/);
  expect(withoutSeq(await ws.cards()).slice(0, -3)).toEqual(withoutSeq(cards));
  expect(await entries()).toEqual(stacks);
  expect(Object.keys((await ws.user.state()).conversations)).toEqual(Object.keys(state.conversations));
  expect((await user.state()).sessions[late.conversation]).toMatchObject({ title: 'A later conversation' });
  await ws.run('workspace.restore', { checkpoint });
  expect([ws.read('a.txt'), ws.read('b.txt')]).toEqual([lines({ 2: 'early' }), 'only here']);
  await ws.undo({ change: late.id });
  expect(ws.read('.env')).toBe(null);

  // Nobody asks this one's host for anything.
  await waitFor('the workspace to be made again', async () => {
    const { body } = await fresh.user.request('GET', fresh.user.route('cards'));
    return body.cards?.length === freshCards.length;
  });
  expect(withoutSeq(await fresh.cards())).toEqual(withoutSeq(freshCards));
  await fresh.undo({ change: edit.id });
  expect(fresh.read('c.txt')).toBe('one');

  // A machine that has none of the bytes gets them from the server.
  const [other, cwd] = [tempHome(), tempFolder()];
  await ensureDaemon(other, 'host');
  await askHost(other, 'clone', { cwd, stream: ws.stream, url: server.url, token: user.token });
  writeFiles(cwd, { 'b.txt': 'lost' });
  await ws.run('workspace.restore', { checkpoint });
  expect(readFileSync(join(cwd, 'b.txt'), 'utf8')).toBe('only here');
  await verifies(ws, fresh);
}, 240_000);

test('a host that was stopped catches up, and so does a clone, but what was pruned or erased stays gone', async () => {
  const own = tempHome();
  const ws = await TestWorkspace.attach(user, own, { 'a.txt': 'a' });
  const erased = await TestWorkspace.attach(user, own, { 'a.txt': 'a' });
  const moved = await TestWorkspace.attach(user, home, { 'a.txt': 'a' });
  const restore = await backUp();

  await ws.agent().turn({ 'a.txt': 'b' }, 'Pruned words');
  await ws.run('workspace.prune', { before: new Date().toISOString() });
  await ws.agent().turn({ 'a.txt': 'c' });
  await ws.ask('settle');
  expect(readFileSync(join(dataFolder(own, ws.stream), 'sent'), 'utf8')).not.toContain('Pruned words');
  await erased.agent().turn({ 'a.txt': 'b' }, 'Write to Zebedee');
  await server.admin.post(`/v1/admin/streams/${erased.stream}/erase`, { texts: ['zebedee'] });
  await erased.agent().turn({ 'after.txt': 'c' });
  const checkpoint = await moved.checkpoint();
  await moved.undo({ change: (await moved.agent().turn({ 'a.txt': 'first machine' })).id });
  await moved.run('workspace.redo');
  await moved.run('workspace.restore', { checkpoint });
  const clone = Object.assign(new TestWorkspace(), moved, { home: own, root: tempFolder() });
  await clone.ask('clone', { stream: moved.stream, url: server.url, token: user.token });
  await moved.ask('detach');
  await clone.agent().turn({ 'b.txt': 'second machine' });
  const log = await clone.log();

  await ws.killHost();
  await restore();
  expect(summary(await ws.log())).toEqual(['edit a.txt']);
  expect(summary(await erased.log())).toEqual(['edit after.txt']);
  expect(JSON.stringify(await erased.user.events())).not.toMatch(/zebedee/i);
  expect((await erased.cards()).at(-1).label).toMatch(/before an erasure/);
  expect(await clone.log()).toEqual(log);
  await verifies(clone);
}, 240_000);

test('an agent’s next update saves again the versions that the backup lacks', async () => {
  const cli = (...args) => turnback(args, { home, env: user.env });
  const root = join(home, 'agents', 'helper');
  const save = (text) => {
    writeFiles(root, { 'instructions.md': text });
    return cli('update', 'helper', '--json');
  };
  await cli('create', 'helper');
  const restore = await backUp();
  await save('two');
  await save('three');
  await restore();

  const before = diskOf(root);
  expect(await cli('pull', 'helper')).toMatchObject({ code: 1, stderr: expect.stringContaining('update') });
  expect(diskOf(root)).toEqual(before);
  expect((await cli('log', 'helper')).stderr).toContain('`turnback update helper`');
  expect(await save('four')).toMatchObject({
    json: { version: 4 },
    stderr: expect.stringMatching(/Releases.*undone versions.*can’t be brought back/),
  });
  rmSync(join(home, 'agent-state', 'helper', 'store'), { recursive: true });
  for (const text of ['three', 'two']) {
    await cli('undo', 'helper');
    expect(readFileSync(join(root, 'instructions.md'), 'utf8')).toBe(text);
  }
}, 240_000);
