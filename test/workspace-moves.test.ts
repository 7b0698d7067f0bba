/** A workspace whose folder is moved, renamed or made again. */
import * as fs from 'node:fs';
import { join } from 'node:path';
import { stopDaemon } from '#local/daemon';
import { askHost } from '#plugins/workspace/host/ask';
import { startServer, tempFolder, tempHome } from './support/index.js';
import { git, repository } from './support/repository.js';
import { waitFor } from './support/scratch.js';
import { summary, TestWorkspace } from './support/workspace.js';

let server, home;
beforeAll(async () => {
  server = await startServer();
  home = tempHome();
});

const attach = async (files, root?) => TestWorkspace.attach(await server.user(), home, files, root);

describe('a folder that is moved', () => {
  const moveTo = (ws, root) => {
    const old = ws.root;
    fs.renameSync(old, root);
    ws.root = root;
    return old;
  };

  test('keeps its history and its branches, while a copy and a new folder at the old path have none', async () => {
    const ws = await attach({}, repository({ 'a.txt': 'a' }, join(tempFolder(), 'shop')));
    const edit = await ws.agent().turn({ 'a.txt': 'b' });
    await ws.run('branch.create', { conversation: 'side' });
    const old = moveTo(ws, join(tempFolder(), 'store'));
    fs.cpSync(ws.root, old, { recursive: true });

    await expect(askHost(home, 'log', { cwd: old })).rejects.toThrow('not in a workspace');
    await ws.undo({ change: edit.id });
    expect([ws.read('a.txt'), fs.readFileSync(join(old, 'a.txt'), 'utf8')]).toEqual(['a', 'b']);
    const [branch] = (await ws.ask('branches')).branches;
    expect(git(branch.path, 'rev-parse', '--git-common-dir')).toContain(ws.root);
    await ws.ask('settle');
    expect((await ws.user.state()).folders.main.path).toBe(ws.root);
    expect((await attach({}, old)).stream).not.toBe(ws.stream);
  });

  test('while the host is stopped is found by the next hook, even under a renamed parent', async () => {
    const base = tempFolder();
    const ws = await attach({ 'a.txt': 'a' }, join(base, 'work', 'shop'));
    await ws.agent().turn({ 'a.txt': 'b' });
    await stopDaemon(home, 'host');
    fs.renameSync(join(base, 'work'), join(base, 'jobs'));
    fs.mkdirSync(ws.root, { recursive: true });
    await expect(ws.ask('status')).rejects.toThrow('not in a workspace');

    await stopDaemon(home, 'host');
    ws.root = join(base, 'jobs', 'shop');
    moveTo(ws, join(tempFolder(), 'far'));
    const agent = ws.agent();
    const input = JSON.stringify(agent.input('UserPromptSubmit', { prompt: 'Again' }));
    await ws.turnback(['hook', 'claude-code'], { input });
    await agent.edit('a.txt', 'c');
    expect(summary(await ws.log())).toEqual(['edit a.txt', 'edit a.txt']);
  });

  test('starts its apps again in the new place, from a PATH inside it', async () => {
    const ws = await attach({ 'bin/app': '#!/bin/sh\npwd; exec sleep 600\n' }, join(tempFolder(), 'shop'));
    fs.chmodSync(ws.path('bin/app'), 0o755);
    const env = { PATH: `${ws.path('bin')}:${process.env.PATH}` };
    const { id } = await ws.ask('run', { argv: ['app'], env, app: true, secrets: [] });
    await stopDaemon(home, 'host');
    moveTo(ws, `${ws.root}-renamed`);
    const start = id.slice('command-'.length, -6);
    await waitFor('its output', async () => (await ws.cli('output', start)).stdout.includes(ws.root));
    expect((await ws.cli('kill', start, '--json')).json).toEqual({ id });
    expect((await ws.ask('background')).commands).toMatchObject([{ status: 'stopped' }]);
  });

  test('is not confused with one that was deleted and made again', async () => {
    const ws = await attach({ 'a.txt': 'a' });
    const first = await ws.checkpoint();
    fs.rmSync(ws.root, { recursive: true });
    fs.mkdirSync(ws.root);
    await ws.run('workspace.restore', { checkpoint: first });
    moveTo(ws, join(tempFolder(), 'moved'));
    await ws.agent().turn({ 'a.txt': 'b' });
    expect(summary(await ws.log())).toEqual(['outside a.txt', 'restore a.txt', 'edit a.txt']);
  });
});
