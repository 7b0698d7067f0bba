import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { atEnd, BIN, cleanEnv, describeIf, findProgram } from '../support/index.js';
import { startServer, tempFolder, tempHome, waitFor } from '../support/index.js';
import { lines, TestWorkspace } from '../support/workspace.js';

let server, home;
beforeAll(async () => {
  server = await startServer();
  home = tempHome();
});

/** Three turns, of which the last changes nothing. */
async function worked() {
  const ws = await TestWorkspace.attach(await server.user(), home, { 'a.txt': lines() });
  const agent = ws.agent();
  const first = await agent.turn({ 'a.txt': lines({ 2: 'first' }) }, 'Fix the \x1b[2Jlogin');
  await agent.prompt('Build it');
  await agent.command({}, 'ls');
  await agent.command({ 'out\x07.js': 'built\x1b[2J\n' });
  await agent.stop();
  await agent.turn({}, 'Thanks');
  return { ws, first };
}

test('log groups by turn, ids may be cut short, and undo alone takes the last turn', async () => {
  const { ws, first } = await worked();
  const { stdout } = await ws.cli('log');
  expect(stdout.replace(/^\S+ \S+|-[\da-f]{12}/gm, '').split(/ *\n */)).toEqual([
    expect.stringMatching(/run +“Fix the \\u001b\[2Jlogin”/),
    expect.stringMatching(/^edit +Edited a\.txt \(\+1 −1\)$/),
    expect.stringMatching(/^run +“Build it”$/),
    expect.stringMatching(/^command +Ran make \(out\\u0007\.js\)$/),
    '',
  ]);
  const limited = await ws.cli('log', '-n', '1');
  expect([limited.stdout.includes('a.txt'), limited.stderr]).toEqual([
    false,
    expect.stringContaining('--limit'),
  ]);
  const { stdout: checkpoints } = await ws.cli('checkpoint', '--list');
  expect(checkpoints.match(/First checkpoint|Before .*/g)).toEqual([
    'First checkpoint',
    'Before “Build it”',
    'Before “Thanks”',
  ]);

  expect((await ws.cli('diff')).stdout).toContain('+built\x1b[2J\n');
  expect((await ws.cli('diff', first.run.slice(4, 10))).stdout).toContain('-line 2\n+first\n');
  expect(await ws.cli('undo', '--run', 'run-', '--yes')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(first.run),
  });
  expect((await ws.cli('undo', '', '--yes')).code).toBe(2);
  expect((await ws.cli('undo', '--yes')).stdout).toContain('“Build it”');
  expect(Object.keys(ws.disk())).toEqual(['a.txt']);
  await ws.cli('undo', first.id.slice(0, 8), '--yes');
  expect(ws.read('a.txt')).toBe(lines());

  expect(await ws.turnback(['undo'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('`turnback workspace undo`'),
  });
  expect((await ws.turnback(['undo'], { cwd: tempFolder() })).stderr).not.toContain('workspace');
  expect((await ws.cli('rewind')).stderr).toContain('--back-to');
});

describeIf(findProgram('tmux'), 'tmux')('in a real terminal', () => {
  test('rewind shows each prompt’s diff, and undoes back to the chosen one', async () => {
    const { ws } = await worked();
    const socket = join(tempFolder(), 'tmux');
    const env = cleanEnv({ ...ws.env, TURNBACK_HOME: home, LC_ALL: 'C.UTF-8', NO_COLOR: '' });
    const tmux = (...args) =>
      execFileSync('tmux', ['-S', socket, '-f', '/dev/null', ...args], { env, cwd: ws.root }).toString();
    const script = 'for c in rewind diff rewind; do "$0" "$1" workspace $c; echo "$c: $?"; read _; done';
    tmux('new-session', '-d', '-x', '100', '-y', '18', 'sh', '-c', script, process.execPath, BIN);
    atEnd(() => tmux('kill-server'));
    const see = (text) =>
      waitFor(`“${text}” on the screen`, () => tmux('capture-pane', '-p', '-e').includes(text));
    const type = (...keys) => tmux('send-keys', ...keys);

    await see('No files have changed from this prompt on.');
    await see('Fix the \\u001b[2Jlogin');
    type('Escape');
    await see('rewind: 1');
    type('Enter');
    await see('\x1b[32m+built\\u001b[2J');
    await see('diff: 0');
    type('Enter');

    await see('No files have changed');
    type('Up');
    await see('+built\\u001b[2J');
    type('Up');
    await see('+first');
    if (process.env.SHOW) console.log(tmux('capture-pane', '-p'));
    type('PageDown');
    await see('+built');
    type('Enter');
    await see('Undo? [y/N]');
    type('y', 'Enter');
    await see('rewind: 0');
    expect([Object.keys(ws.disk()), ws.read('a.txt')]).toEqual([['a.txt'], lines()]);
  });
});
