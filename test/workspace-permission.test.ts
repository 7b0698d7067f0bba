/** What the user saves while an agent's tool waits for their permission, and which that tool then destroys. */
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { askDaemon } from '#local/daemon';
import { readBytes } from '#local/http';
import { startServer, tempHome } from './support/index.js';
import { TestWorkspace } from './support/workspace.js';

let server, home;
beforeAll(async () => {
  server = await startServer();
  home = tempHome();
});

/** Long enough for the host to see an edit, and to know that it came before the tool. */
const PAUSE_MS = 2500;

/** One turn of one tool, which does `work` once the user has made `edits`. Resolves to the workspace, after its undo. */
async function undone(agent, tool, edits, work) {
  const files = { 'src/a.txt': 'a\n', 'src/b.txt': 'b\n', 'kept.txt': 'kept\n' };
  const ws = await TestWorkspace.attach(await server.user(), home, files);
  const hook = async (event, fields = {}) => {
    const json = ws.agent('session').input(event, fields);
    await readBytes(await askDaemon(home, 'host', 'POST', `/hook/${agent}?wait=45`, { json }));
  };
  const call = { tool_name: tool.name, tool_use_id: 'call', tool_input: { command: tool.command } };
  await hook('UserPromptSubmit', { prompt: 'Go on' });
  await hook('PreToolUse', call);
  if (agent === 'claude-code') await hook('PermissionRequest', call);
  ws.write(edits);
  await sleep(PAUSE_MS);
  const began = Date.now();
  await work(ws);
  await hook('PostToolUse', { ...call, ...(agent === 'claude-code' && { duration_ms: Date.now() - began }) });
  await hook('Stop');
  const after = ws.disk();
  expect(await ws.undo({ last: true })).toMatchObject({ kind: 'undo' });
  const result = (...paths) => paths.map((path) => ws.read(path));
  const texts = result('src/a.txt', 'src/b.txt', 'src/new.txt', 'kept.txt');
  await ws.run('workspace.redo');
  expect(ws.disk()).toEqual(after);
  return texts;
}

const run = (command) => (ws) => execFileSync('sh', ['-ec', command], { cwd: ws.root });
const edits = { 'src/a.txt': 'mine\n', 'src/new.txt': 'new\n', 'kept.txt': 'mine too\n' };
const withEdits = ['mine\n', 'b\n', 'new\n', 'mine too\n'];

test.each([
  ['codex', 'rm -r src'],
  ['claude-code', 'find src -type f -delete'],
  ['claude-code', 'echo a > src/a.txt && echo theirs > src/new.txt'],
])('the undo of %s’s %s brings back what was saved during the wait', async (agent, command) => {
  expect(await undone(agent, { name: 'Bash', command }, edits, run(command))).toEqual(withEdits);
});

test('so does that of a command which overwrites each file once, however slowly', async () => {
  const work = async (ws) => {
    ws.write({ 'src/a.txt': 'a\n', 'src/b.txt': 'theirs\n', 'src/new.txt': null });
    await sleep(PAUSE_MS);
    ws.write({ 'kept.txt': 'theirs\n' });
  };
  const tool = { name: 'Bash', command: 'git reset --hard v1 && git clean -f' };
  expect(await undone('codex', tool, edits, work)).toEqual(withEdits);
});

test('so does that of a patch which deletes one file and replaces another', async () => {
  const command =
    '*** Begin Patch\n*** Delete File: src/a.txt\n*** Add File: kept.txt\n+theirs\n*** End Patch';
  const work = (ws) => ws.write({ 'src/a.txt': null, 'kept.txt': 'theirs\n' });
  expect(await undone('codex', { name: 'apply_patch', command }, edits, work)).toEqual(withEdits);
});

test.each(['codex', 'claude-code'])('what %s’s slow command wrote on its way is its own', async (agent) => {
  const work = async (ws) => {
    ws.write({ 'src/a.txt': 'half\n', 'src/new.txt': 'half\n' });
    await sleep(PAUSE_MS);
    ws.write({ 'src/a.txt': null, 'src/new.txt': null });
  };
  const texts = await undone(agent, { name: 'Bash', command: 'make && rm src/a.txt' }, {}, work);
  expect(texts).toEqual(['a\n', 'b\n', null, 'kept\n']);
});
