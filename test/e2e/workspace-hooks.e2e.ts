/** Whose change is whose, when tools overlap, are amended or interrupted, or meet links. */
import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import * as fs from 'node:fs';
import { askDaemon } from '#local/daemon';
import { readBytes } from '#local/http';
import { patchText } from '../support/codex.js';
import { findProgram, startServer, tempFolder, tempHome, turnback } from '../support/index.js';
import { lines, summary, TestWorkspace, writeFiles } from '../support/workspace.js';

let server;
beforeAll(async () => (server = await startServer()));
const home = tempHome();
const attach = async (files, root?) => TestWorkspace.attach(await server.user(), home, files, root);

function gemini(ws) {
  return async (hook_event_name, tool_input?) => {
    const json = { session_id: ws.stream, cwd: ws.root, hook_event_name, tool_name: 'replace', tool_input };
    await readBytes(await askDaemon(home, 'host', 'POST', '/hook/gemini?wait=45', { json }));
  };
}

function codex(ws) {
  return async (hook_event_name, fields = {}) => {
    const json = { session_id: ws.stream, cwd: ws.root, hook_event_name, ...fields };
    await readBytes(await askDaemon(home, 'host', 'POST', '/hook/codex?wait=45', { json }));
  };
}

test('Gemini’s calls have no id, yet two on one file are both its own, and so is one that the user amended', async () => {
  const ws = await attach({ 'a.txt': lines() });
  const hook = gemini(ws);
  const [one, two, proposed] = ['one', 'two', 'three'].map((text) => ({
    file_path: 'a.txt',
    new_string: text,
  }));
  await hook('BeforeTool', one);
  await hook('BeforeTool', two);
  ws.write({ 'a.txt': lines({ 1: 'one' }) });
  await hook('AfterTool', one);
  ws.write({ 'a.txt': lines({ 1: 'one', 2: 'two' }) });
  await hook('AfterTool', two);
  await hook('BeforeTool', proposed);
  ws.write({ 'a.txt': lines({ 1: 'one', 2: 'two', 3: 'amended' }) });
  await hook('AfterTool', { file_path: ws.path('a.txt'), new_string: 'amended' });
  await hook('AfterAgent');
  const log = await ws.log();
  expect(summary(log)).toEqual(['edit a.txt', 'edit a.txt', 'edit a.txt']);
  await ws.undo({ run: log[0].run });
  expect(ws.read('a.txt')).toBe(lines());
});

test.each(['before', 'after'])('a hand edit between an edit’s hooks, %s its write, stays', async (when) => {
  const ws = await attach({ 'a.txt': lines() });
  const agent = ws.agent();
  const tool = { ...agent.editing('a.txt'), tool_name: 'Edit' };
  Object.assign(tool.tool_input, { old_string: 'line 2\n', new_string: 'two\n' });
  await agent.hook('PreToolUse', tool);
  ws.write({ 'a.txt': lines({ 2: 'two', 18: 'mine' }) });
  const originalFile = lines(when === 'before' ? { 18: 'mine' } : {});
  await agent.hook('PostToolUse', { ...tool, tool_response: { originalFile } });
  await agent.stop();
  const log = await ws.log();
  expect(log.map(({ kind }) => kind)).toEqual(when === 'before' ? ['outside', 'edit'] : ['edit', 'outside']);
  await ws.undo({ run: log.find(({ run }) => run).run });
  expect(ws.read('a.txt')).toBe(lines({ 18: 'mine' }));
});

test('a hand edit stays when the tool that was waiting then fails', async () => {
  const ws = await attach({ 'a.txt': lines() });
  const agent = ws.agent();
  const tool = agent.editing('a.txt');
  tool.tool_input.content = lines({ 2: 'two' });
  await agent.hook('PreToolUse', tool);
  ws.write({ 'a.txt': lines({ 18: 'mine' }) });
  await agent.hook('PostToolUseFailure', { ...tool, error: 'EACCES: permission denied' });
  expect(summary(await ws.log())).toEqual(['outside a.txt']);
});

test('a command that ends in another workspace has its card where it began', async () => {
  const [ws, sibling] = [await attach({}), await attach({})];
  const agent = ws.agent();
  const tool = agent.running(`touch a.txt; cd ${sibling.root}`);
  await agent.hook('PreToolUse', tool);
  ws.write({ 'a.txt': '' });
  await agent.hook('PostToolUse', { ...tool, cwd: sibling.root });
  await agent.stop();
  expect(summary(await ws.log())).toEqual(['command a.txt']);
});

test('a key that was in a file only between an edit’s hooks stays on the host', async () => {
  const ws = await attach({ 'a.txt': 'old\n' });
  const agent = ws.agent();
  const tool = agent.editing('a.txt');
  const originalFile = `-----BEGIN PRIVATE ${'KEY'}-----\n${'A'.repeat(64)}\n`;
  await agent.hook('PreToolUse', tool);
  ws.write({ 'a.txt': 'new\n' });
  await agent.hook('PostToolUse', { ...tool, tool_response: { originalFile, content: 'new\n' } });
  const cards = await ws.cards('kinds=outside,edit');
  expect(cards.map(({ files }) => files[0].private)).toEqual([true, true]);
});

test('of two edits that overlap, the one that ends last claims only its own lines', async () => {
  const ws = await attach({ 'a.txt': lines() });
  const agent = ws.agent();
  const outer = agent.editing('a.txt');
  await agent.use(outer, async () => {
    ws.write({ 'a.txt': lines({ 2: 'outer' }) });
    await agent.edit('a.txt', lines({ 2: 'outer', 12: 'inner' }));
  });
  await agent.stop();
  await ws.undo({ change: (await ws.log()).at(-1).id });
  expect(ws.read('a.txt')).toBe(lines({ 12: 'inner' }));
});

test('a write through a link, over a link, or of a link is an edit, and is undone exactly', async () => {
  const [root, elsewhere] = [tempFolder(), tempFolder()];
  writeFiles(root, { 'a.txt': 'a' });
  const links = { through: 'a.txt', over: 'a.txt', dangling: 'made.txt', away: `${elsewhere}/x` };
  for (const [name, target] of Object.entries(links)) fs.symlinkSync(target, `${root}/${name}`);
  const ws = await attach({}, root);
  const [agent, before] = [ws.agent(), ws.disk()];
  await agent.edit('through', 'b');
  await agent.edit('dangling', 'made');
  for (const name of ['over', 'away']) {
    await agent.use(agent.editing(name), () => {
      fs.unlinkSync(ws.path(name));
      ws.write({ [name]: 'a file' });
    });
  }
  await agent.use(agent.editing('new'), () => fs.symlinkSync(elsewhere, ws.path('new')));
  await agent.stop();
  const log = await ws.log();
  expect(summary(log)).toEqual(['a.txt', 'made.txt', 'over', 'away', 'new'].map((path) => `edit ${path}`));
  await ws.undo({ run: log[0].run });
  expect(ws.disk()).toEqual(before);
});

test('what a person edits after interrupting a command is listed by the restore that stops the run', async () => {
  const ws = await attach({ 'a.txt': 'a' });
  const checkpoint = await ws.checkpoint();
  const agent = ws.agent();
  await agent.hook('PreToolUse', agent.running('sleep 100'));
  ws.write({ 'a.txt': 'mine' });
  for (const dryRun of [true, false]) {
    const { others } = await ws.run('workspace.restore', { checkpoint, stop: true }, { dryRun });
    expect(others).toEqual([{ path: 'a.txt', conversation: null, fate: 'taken' }]);
  }
});

test('a command that writes a secret file does not take the secret to the server', async () => {
  const ws = await attach({});
  await ws.agent().command({ '.env': 'STRIPE=sk_live_1\n' }, 'echo STRIPE=sk_live_1 > .env');
  expect(await ws.log()).toMatchObject([{ kind: 'command', label: expect.stringContaining('.env') }]);
  expect(JSON.stringify(await ws.user.events())).not.toContain('sk_live_1');
});

test('ignored files stay off the server when an agent or a restore takes their rule away', async () => {
  const ws = await attach({});
  const early = await ws.checkpoint();
  ws.write({
    '.gitignore': 'data/\nlocal.json\n',
    'data/a': 'private data',
    'local.json': 'private settings',
  });
  const agent = ws.agent();
  await agent.prompt();
  await agent.edit('.gitignore', 'dist/\n');
  await agent.command({});
  await agent.stop();
  await ws.undo({ run: (await ws.log()).at(-1).run });
  await ws.run('workspace.restore', { checkpoint: early });
  await ws.run('workspace.restore', { checkpoint: early });
  expect(Object.keys(ws.disk())).toEqual(['data/a', 'data/', 'local.json']);
  await ws.ask('settle', { trees: true });
  for (const text of ['private data', 'private settings'])
    expect((await ws.user.request('GET', ws.user.route(`blobs/${hash('sha256', text)}`))).status).toBe(404);

  // A rule that is still gone at the next message was meant to go.
  await agent.prompt();
  expect(summary(await ws.log()).at(-1)).toBe('outside data/a,local.json');
});

test('a mistake in a hook’s options does not block the agent', async () => {
  const { code, stderr } = await turnback(['hook', 'gemini', '--wait', 'long'], { home, input: '{}' });
  expect([code, stderr]).toEqual([0, expect.stringContaining('--wait')]);
});

test('a restore that would only remove empty folders asks too', async () => {
  const ws = await attach({});
  const checkpoint = await ws.checkpoint();
  fs.mkdirSync(ws.path('empty'));
  expect((await ws.cli('restore', checkpoint)).stderr).toContain('--yes');
  expect(ws.disk()).toEqual({ 'empty/': '' });
});

test('nothing that the host runs inherits Turnback’s credentials or the server’s settings', async () => {
  const [root, spies] = [tempFolder(), tempFolder()];
  const script = `#!/bin/sh\nenv >> ${spies}/seen\nexec ${findProgram('git')} "$@"\n`;
  fs.writeFileSync(`${spies}/git`, script, { mode: 0o755 });
  execFileSync('git', ['init', '-q'], { cwd: root, env: { PATH: process.env.PATH } });
  const user = await server.user();
  const ws = Object.assign(new TestWorkspace(), { root, home: tempHome() });
  ws.env = {
    ...user.env,
    PATH: `${spies}:${process.env.PATH}`,
    TURNBACK_IMAGE_KEY: 'k',
    TURNBACK_DATABASE_URL: 'u',
  };
  await ws.cli('init');
  await ws.turnback(['branch', 'create', 'new']);
  const seen = fs.readFileSync(`${spies}/seen`, 'utf8');
  expect(seen).toContain('TURNBACK_HOME');
  expect(seen).not.toMatch(/TURNBACK_(URL|TOKEN|IMAGE_KEY|DATABASE_URL)/);
});

test('Cursor’s calls of Claude Code’s hooks record nothing, and say that it is not supported', async () => {
  const ws = await attach({ 'a.txt': 'a' });
  const agent = ws.agent();
  const cursor = { conversation_id: agent.id, cursor_version: '3.2.1', workspace_roots: [ws.root], cwd: '' };
  expect(await agent.hook('beforeSubmitPrompt', { ...cursor, prompt: 'Go' })).toEqual({
    continue: true,
    user_message: expect.stringContaining('does not support Cursor'),
  });
  const tool = { ...cursor, ...agent.editing('a.txt'), cwd: ws.root };
  for (const event of ['preToolUse', 'PreToolUse']) expect(await agent.hook(event, tool)).toEqual({});
  ws.write({ 'a.txt': 'b' });
  for (const event of ['postToolUse', 'PostToolUse']) expect(await agent.hook(event, tool)).toEqual({});
  expect(summary(await ws.log())).toEqual(['outside a.txt']);
  expect(await ws.cards('kinds=message,warning')).toMatchObject([
    { label: expect.stringContaining('Cursor') },
  ]);
});

test('the hooks in a user’s own settings serve each project that has the hooks, until the last drops them', async () => {
  const [HOME, ownHome] = [tempFolder(), tempHome()];
  const user = await server.user();
  const one = await TestWorkspace.attach(user, ownHome, { 'src/a': '' });
  const two = await TestWorkspace.attach(user, ownHome, { 'src/a': '' });
  const settings = () => fs.readFileSync(`${HOME}/.gemini/settings.json`, 'utf8');
  const change = (ws, verb) => ws.turnback(['hook', verb, 'gemini'], { env: { HOME } });
  const prompt = (ws, prompt) => {
    const cwd = ws.path(prompt);
    const input = JSON.stringify({ session_id: 's', cwd, hook_event_name: 'BeforeAgent', prompt });
    return ws.turnback(['hook', 'gemini', '--subfolders'], { input, env: { GEMINI_PROJECT_DIR: cwd } });
  };
  for (const ws of [one, two]) await change(ws, 'install');
  await change(one, 'uninstall');
  for (const ws of [one, two]) for (const folder of ['.', 'src']) await prompt(ws, folder);
  expect(await one.cards('kinds=message')).toEqual([]);
  expect(await two.cards('kinds=message')).toMatchObject([{ text: 'src' }]);
  expect(settings()).toContain('hook gemini --subfolders');
  await change(two, 'uninstall');
  expect(JSON.parse(settings())).toEqual({});
});

test('the user’s own settings are left alone on request, and serve all folders after an install at home', async () => {
  const [HOME, ws] = [tempFolder(), await attach({})];
  const install = (cwd, ...flags) =>
    ws.turnback(['hook', 'install', 'gemini', ...flags], { cwd, env: { HOME } });
  expect((await install(ws.root, '--project-only')).stderr).toContain('may not be recorded');
  expect(fs.readdirSync(HOME)).toEqual([]);
  expect((await install(ws.root)).stderr).toContain('hook uninstall gemini');
  await install(HOME);
  expect(fs.readFileSync(`${HOME}/.gemini/settings.json`, 'utf8')).not.toContain('--subfolders');
});

test('hand edits during a Codex patch, or after a failed or wrapped one, are kept by the undo', async () => {
  const ws = await attach({ 'a.txt': lines(), 'b.txt': 'no\nline end', 'c.txt': 'c\n' });
  const hook = codex(ws);
  const patch = (tool_use_id, ...body) => ({
    tool_name: 'apply_patch',
    tool_use_id,
    tool_input: { command: patchText(...body) },
  });
  const update = (path, old, text) => [`*** Update File: ${path}`, '@@', `-${old}`, `+${text}`];
  const wrapped = patch('inner', ...update('a.txt', 'line 2', 'two'), ...update('b.txt', 'no', 'a'));
  await hook('PreToolUse', patch('failed', ...update('c.txt', 'absent', 'never')));
  await hook('PreToolUse', {
    tool_name: 'Bash',
    tool_use_id: 'outer',
    tool_input: { command: 'apply_patch' },
  });
  await hook('PreToolUse', { ...wrapped, parent_tool_use_id: 'outer' });
  ws.write({ 'a.txt': lines({ 2: 'two', 18: 'mine' }), 'b.txt': 'a\nline end\n' });
  await hook('UserPromptSubmit', { agent_id: 'helper', prompt: 'A subagent’s task starts no run' });
  await hook('PostToolUse', wrapped);
  ws.write({ 'c.txt': 'mine\n', 'd.txt': 'mine\n' });
  await hook('Stop');
  const log = await ws.log();
  expect(summary(log.filter(({ run }) => run))).toEqual(['edit a.txt', 'edit b.txt']);
  await ws.undo({ run: log.find(({ run }) => run).run });
  expect(['a.txt', 'b.txt', 'c.txt', 'd.txt'].map((path) => ws.read(path))).toEqual([
    lines({ 18: 'mine' }),
    'no\nline end',
    'mine\n',
    'mine\n',
  ]);
});

test('a hand edit of a file that a Codex patch then moves is not undone with the move', async () => {
  const ws = await attach({ 'a.txt': lines() });
  const command = patchText('*** Update File: a.txt', '*** Move to: b.txt', '@@', '-line 2', '+two');
  const tool = { tool_name: 'apply_patch', tool_use_id: 'move', tool_input: { command } };
  const hook = codex(ws);
  await hook('PreToolUse', tool);
  ws.write({ 'a.txt': null, 'b.txt': lines({ 2: 'two', 18: 'mine' }) });
  await hook('PostToolUse', tool);
  await hook('Stop');
  const log = await ws.log();
  expect(summary(log)).toEqual(['edit a.txt', 'edit b.txt', 'outside b.txt']);
  expect(await ws.undo({ run: log[0].run })).toMatchObject({ code: 'conflict' });
  expect(ws.read('b.txt')).toContain('mine');
});
