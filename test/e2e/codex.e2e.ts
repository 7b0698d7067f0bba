import { Codex, patch, patchText, shell } from '../support/codex.js';
import { startServer, tempHome } from '../support/index.js';
import { repository } from '../support/live.js';
import { lines, summary, TestWorkspace } from '../support/workspace.js';

let server;
beforeAll(async () => (server = await startServer()));
const home = tempHome();

/** A workspace whose hooks are installed and trusted. */
async function setUp(files, root?) {
  const ws = await TestWorkspace.attach(await server.user(), home, files, root);
  const codex = new Codex(home);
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
