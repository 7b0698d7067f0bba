import { Codex, patch, patchText, shell, tool } from '../support/codex.js';
import { startServer, tempHome, waitFor } from '../support/index.js';
import { repository } from '../support/live.js';
import { gate } from '../support/real-agent.js';
import { lines, summary, TestWorkspace } from '../support/workspace.js';

let server;
beforeAll(async () => (server = await startServer()));
const home = tempHome();

/** A workspace whose hooks are installed and trusted. */
async function setUp(files, root?) {
  const ws = await TestWorkspace.attach(await server.user(), home, files, root);
  const codex = await Codex.start(home);
  const hook = (verb) => ws.turnback(['hook', verb, 'codex'], { env: { HOME: codex.home } });
  expect((await hook('install')).stderr).toMatch(/trust the project.*trust each hook/);
  expect(await codex.trust(ws.root)).toEqual([]);
  await ws.checkpoint();
  const earlier = (await ws.log()).length;
  return { ws, codex, hook, changes: async () => (await ws.log()).slice(earlier) };
}

test('the real Codex CLI’s patches are recorded from a subfolder and undone, and it is told so', async () => {
  const files = {
    'src/a.txt': lines(),
    'src/old.txt': lines(),
    'src/gone.txt': 'gone\n',
    'top.txt': 'top\n',
  };
  const { ws, codex, hook, changes } = await setUp({}, repository(files));
  const before = ws.disk();
  const wrapped = patchText('*** Add File: wrapped.txt', '+wrapped');
  await codex.exec(ws.path('src'), 'Tidy up', [
    patch(
      '*** Add File: new/b.txt\n+b\n*** Delete File: gone.txt',
      '*** Update File: a.txt\n@@\n line 1\n-line 2\n+two\n@@ line 7\n-line 8\n+eight',
      '*** Update File: old.txt\n*** Move to: moved name.txt\n@@\n-line 20\n+last',
    ),
    patch('*** Update File: a.txt', '@@', '-no such line', '+never'),
    patch(`*** Update File: ${ws.path('top.txt')}`, '@@', '-top', '+changed'),
    shell(`cd new && apply_patch <<'END'\n${wrapped}\nEND`),
  ]);
  const log = await changes();
  const inSource = ['new/b.txt', 'gone.txt', 'a.txt', 'old.txt', 'moved name.txt'];
  expect(summary(log)).toEqual([
    ...inSource.map((path) => `edit src/${path}`),
    'edit top.txt',
    'edit src/new/wrapped.txt',
  ]);
  expect(await ws.cards('kinds=message,reply,command')).toMatchObject([
    { text: 'Tidy up' },
    { text: 'Done.' },
  ]);
  expect((await ws.user.state()).leases).toEqual({});

  await ws.undo({ run: log[0].run });
  expect(ws.disk()).toEqual(before);
  const sent = await codex.exec(ws.root, 'Go on', [], 'resume', log[0].conversation);
  expect(/The user undid.*?re-apply/.exec(sent)?.[0]).toContain('top.txt');

  await hook('uninstall');
  await codex.exec(ws.root, 'Once more', [patch('*** Add File: c.txt', '+c')]);
  expect((await changes()).at(-1)).toMatchObject({ kind: 'outside' });
});

test('its commands are recorded once, with no repository, and one that still runs frees the folder', async () => {
  const { ws, codex, changes } = await setUp({ 'src/a.txt': 'a' });
  await codex.exec(ws.root, 'At the top', [
    shell('echo b > b.txt; false'),
    shell('echo c > c.txt', { workdir: ws.path('src') }),
  ]);
  await codex.exec(ws.path('src'), 'Below', [
    shell('rm a.txt'),
    shell('echo d > d.txt; sleep 60', { yield_time_ms: 2000 }),
  ]);
  expect(summary(await changes())).toEqual([
    'command b.txt',
    'command src/c.txt',
    'command src/a.txt',
    'command ',
    'outside src/d.txt',
  ]);
  expect(await ws.cards('kinds=message')).toMatchObject([{ text: 'At the top' }, { text: 'Below' }]);
  expect((await ws.user.state()).leases).toEqual({});
});

describe('a subagent', () => {
  const spawn = tool('spawn_agent', { message: 'Do the chore' }, 'multi_agent_v1');
  const made = (ws, path) => waitFor(path, () => ws.read(path) !== null);
  const ended = (ws) => waitFor('the run to end', async () => (await ws.cards('kinds=stop')).length);
  const slowly = ({ wait }) => shell(`touch early.txt; ${wait}; touch late.txt`, { yield_time_ms: 30_000 });

  test('that outlives its turn keeps its cards in that run, which ends with it', async () => {
    const { ws, codex, changes } = await setUp({}, repository({ 'a.txt': 'a' }));
    const slow = gate();
    codex.scripts = {
      'Delegate it': [spawn, () => made(ws, 'early.txt').then(() => 'Started.')],
      'Do the chore': [slowly(slow), patch('*** Add File: sub.txt', '+sub')],
    };
    const terminal = await codex.terminal(ws.root);
    await terminal.say('Delegate it');
    await waitFor('the reply', async () => (await ws.cards('kinds=reply')).length);
    slow.open();
    await ended(ws);
    expect(summary(await changes())).toEqual(['command early.txt,late.txt', 'edit sub.txt']);
    expect(await ws.cli('undo', '--yes')).toMatchObject({ code: 0 });
    expect(Object.keys(ws.disk()).filter((path) => /^\w+\.txt$/.test(path))).toEqual(['a.txt']);
    terminal.close();
  });

  test('that is closed during a command frees the folder', async () => {
    const { ws, codex } = await setUp({}, repository({ 'a.txt': 'a' }));
    const close = async () => {
      await made(ws, 'early.txt');
      const [, target] = /agent_id\W+([\w-]+)/.exec(JSON.stringify(codex.requests.map(({ input }) => input)));
      return tool('close_agent', { target }, 'multi_agent_v1');
    };
    codex.scripts = { 'Delegate it': [spawn, close], 'Do the chore': [slowly(gate())] };
    const terminal = await codex.terminal(ws.root);
    await terminal.say('Delegate it');
    await ended(ws);
    expect((await ws.user.state()).leases).toEqual({});
    terminal.close();
  });
});

test('a patch is denied while another conversation has the lease, and the model is told why', async () => {
  const { ws, codex } = await setUp({}, repository({ 'a.txt': 'a' }));
  ws.write({ '.codex/hooks.json': ws.read('.codex/hooks.json').replaceAll('hook codex', '$& --wait 1') });
  await codex.trust(ws.root);
  const other = ws.agent();
  await other.prompt('First come');
  await other.edit('a.txt', 'b');
  const sent = await codex.exec(ws.root, 'Add one', [patch('*** Add File: c.txt', '+c')]);
  expect(sent).toMatch(/in use by “First come”.*Nothing was run/);
  expect(ws.read('c.txt')).toBeNull();
});
