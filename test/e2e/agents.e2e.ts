import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { readFiles, writeFiles } from '../support/folders.js';
import { atEnd, BIN, cleanEnv, describeIf, findProgram, ROOT, startServer } from '../support/index.js';
import { tempFolder, tempHome, turnback, waitFor } from '../support/index.js';
import { httpClient, stdioClient } from '../support/mcp.js';

let server, user;

beforeAll(async () => {
  server = await startServer();
  user = await server.user();
});

/** An agent with one version for each set of edits, the first included. */
async function agentWith(name, ...versions) {
  const home = tempHome();
  const root = join(home, 'agents', name);
  const cli = (command, env = {}) => turnback([command, name], { home, env: { ...user.env, ...env } });
  const states = [];
  for (const edits of versions) {
    writeFiles(root, edits);
    expect((await cli(states.length === 0 ? 'create' : 'update')).code).toBe(0);
    states.push(readFiles(root));
  }
  const phone = user.on(`agent:${name}`);
  return { home, root, cli, states, phone, version: async () => (await phone.state()).head.current.version };
}

const killAt = (step) => ({
  NODE_OPTIONS: `--import "${join(ROOT, 'test/support/fault-at.js')}"`,
  FAULT_AT: String(step),
});

test('an undo killed at any step is finished by the next command, or never began', async () => {
  const agent = await agentWith(
    'killed',
    { edited: 'old', 'swapped/a': 'a', run: { bytes: 'x', mode: 0o755 } },
    { edited: 'new', swapped: 'now a file', run: null, added: { link: 'edited' } },
  );
  let finished = 0;
  for (let step = 1; (await agent.cli('undo', killAt(step))).stderr.includes('fault at'); step++) {
    const next = await agent.cli('log');
    const version = await agent.version();
    expect([step, next.code, readFiles(agent.root)]).toEqual([step, 0, agent.states[version - 1]]);
    if (next.stderr.includes('Finished an interrupted command')) finished++;
    if (version === 1) expect((await agent.cli('redo')).code).toBe(0);
  }
  expect(finished).toBeGreaterThan(8);
});

test('an update killed at any step can simply be run again', async () => {
  const agent = await agentWith('saving', { a: '0' });
  let step = 0;
  for (let killed = true; killed;) {
    writeFiles(agent.root, { a: String(++step) });
    killed = (await agent.cli('update', killAt(step))).stderr.includes('fault at');
    expect((await agent.cli('update')).code).toBe(0);
    expect(await agent.version()).toBe(step + 1);
  }
  expect(step).toBeGreaterThan(4);
});

test('commands that run at once take turns', async () => {
  const agent = await agentWith('busy', { a: '1' }, { a: '2' }, { a: '3' }, { a: '4' });
  const results = await Promise.all([1, 2, 3, 4].map(() => agent.cli('undo')));
  expect(results.map(({ code }) => code).sort((a, b) => a - b)).toEqual([0, 0, 0, 1]);
  expect(readFiles(agent.root)).toEqual(agent.states[0]);
});

test('a builder agent saves and undoes versions over MCP', async () => {
  const mcp = await stdioClient({ home: tempHome(), env: user.env });
  const name = 'built';
  const { path } = await mcp.call('create-agent', { name });
  const first = readFiles(path);
  writeFiles(path, { 'tools/search.json': '{}\n', '.env': 'KEY=1' });
  expect((await mcp.call('diff-agent', { name })).patch).toContain('+{}');
  expect(await mcp.call('save-agent-version', { name, description: 'Added search' })).toMatchObject({
    success: true,
    version: 2,
    notes: ['Not saved: .env (secret)'],
  });

  writeFiles(path, { 'tools/search.json': 'unsaved', '.env': null });
  expect(await mcp.call('undo-agent', { name })).toMatchObject({
    success: false,
    error: expect.stringContaining('tools/search.json'),
  });
  writeFiles(path, { 'tools/search.json': '{}\n' });
  expect(await mcp.call('undo-agent', { name })).toMatchObject({
    version: 1,
    redo: 1,
    files: ['tools/search.json'],
  });
  expect(readFiles(path)).toEqual(first);
  expect(await mcp.call('redo-agent', { name })).toMatchObject({
    changes: [{ description: 'Added search' }],
  });
  expect(await mcp.call('pull-agent', { name })).toMatchObject({ version: 2, path, files: [] });

  const remote = await httpClient(server.url, user.token);
  expect((await remote.call('list-agents', {})).agents).toContain(name);
  expect(await remote.call('list-agent-versions', { name, limit: 1 })).toMatchObject({
    total: 2,
    versions: [{ version: 2, status: 'current' }],
  });
  expect((await remote.call('list-agent-versions', { name: 'nobody' })).success).toBe(false);
});

describeIf(findProgram('tmux'), 'tmux')('in a real terminal', () => {
  test('the view undoes, redoes, picks a version and follows other devices', async () => {
    const agent = await agentWith('shown', { a: 'one\n' }, { a: 'two\n' }, { 'b\x1b[2J': 'three\n' });
    const socket = join(tempFolder(), 'tmux');
    const env = cleanEnv({ ...user.env, TURNBACK_HOME: agent.home, LC_ALL: 'C.UTF-8' });
    const tmux = (...args) =>
      execFileSync('tmux', ['-S', socket, '-f', '/dev/null', ...args], { env }).toString();
    const script = '"$0" "$1" tui shown; echo "exit $?"; read _';
    tmux('new-session', '-d', '-x', '100', '-y', '50', 'sh', '-c', script, process.execPath, BIN);
    atEnd(() => tmux('kill-server'));
    const see = (text) => waitFor(`“${text}” on the screen`, () => tmux('capture-pane', '-p').includes(text));
    const type = (...keys) => tmux('send-keys', ...keys);

    await see('v3 · 2 to undo · 0 to redo · live');
    await see('Added b\\u001b[2J');
    type('/undo 2', 'Enter');
    await see("Undid 2 changes for agent 'shown':");
    expect(readFiles(agent.root)).toEqual(agent.states[0]);
    type('/undo', 'Enter');
    await see('Failed: Nothing to undo');
    type('/redo 2', 'Enter');
    await see('Redid 2 changes');

    type('/undo-to', 'Enter');
    await see('-three');
    type('Down');
    await see('+one');
    type('Up');
    await see('Going back to v2 undoes 1 change');
    type('Enter');
    await see('v2 · 1 to undo · 1 to redo');
    expect(readFiles(agent.root)).toEqual(agent.states[1]);

    await agent.phone.run('history.undo');
    await see('undid: Changed a');
    await see("This machine's folder is at v2");
    type('/pull', 'Enter');
    await see('Pulled v1');
    type('/quit', 'Enter');
    await see('exit 0');
  });
});
