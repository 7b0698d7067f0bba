import { call, ClaudeCode, describeWithClaudeCode } from '../support/claude-code.js';
import { startServer, tempHome } from '../support/index.js';
import { liveWorkspace } from '../support/live.js';
import { lines, summary } from '../support/workspace.js';

describeWithClaudeCode('the real Claude Code', () => {
  const home = tempHome();
  let server;
  beforeAll(async () => (server = await startServer()));

  /** A workspace with the hooks installed and the adapter set up. */
  async function setUp() {
    const claude = await ClaudeCode.start(home);
    const argv = claude.acp({ permissions: { defaultMode: 'acceptEdits', allow: ['Bash'] } });
    const ws = await liveWorkspace(await server.user(), home, { files: { 'a.txt': lines() }, argv });
    await ws.turnback(['hook', 'install', 'claude-code']);
    await ws.checkpoint();
    const file_path = ws.path('a.txt');
    const read = call('Read', { file_path });
    const edit = (line, text) =>
      call('Edit', { file_path, old_string: `line ${line}\n`, new_string: `${text}\n` });
    const write = (path) => call('Write', { file_path: ws.path(path), content: 'new\n' });
    const changes = async () => summary((await ws.log()).slice(1));
    return { ws, claude, read, edit, write, changes };
  }

  test.each(['hooks', 'ACP'])('its edits and commands are recorded through %s', async (way) => {
    const { ws, claude, read, edit, write, changes } = await setUp();
    claude.scripts['Change it'] = [
      read,
      edit(2, 'two'),
      write('b.txt'),
      call('Bash', { command: 'echo c > c.txt' }),
    ];
    if (way === 'ACP') await (await ws.chat()).turn('Change it');
    else expect(await claude.print(ws.root, 'Change it')).toMatchObject({ code: 0, stdout: 'Done.\n' });
    expect(await changes()).toEqual(['edit a.txt', 'edit b.txt', 'command c.txt']);
  });

  test.each(['hooks', 'ACP'])('a hand edit between its edits of a file is never undone: %s', async (way) => {
    const { ws, claude, read, edit, changes } = await setUp();
    const byHand = () => {
      ws.write({ 'a.txt': ws.read('a.txt').replace('line 18', 'mine') });
      return read;
    };
    const notebook = (source) =>
      JSON.stringify({ cells: [{ cell_type: 'code', id: 'c', source }], metadata: {} });
    ws.write({ 'n.ipynb': notebook('old') });
    const notebook_path = ws.path('n.ipynb');
    claude.scripts['Change it'] = [
      read,
      edit(2, 'two'),
      byHand,
      [edit(8, 'eight'), edit(10, 'ten'), call('Read', { file_path: notebook_path })],
      call('NotebookEdit', { notebook_path, cell_id: 'c', new_source: 'new' }),
    ];
    await (way === 'ACP' ? (await ws.chat()).turn('Change it') : claude.print(ws.root, 'Change it'));
    expect(await changes()).toEqual([
      'outside n.ipynb',
      'edit a.txt',
      'outside a.txt',
      'edit a.txt',
      'edit a.txt',
      'edit n.ipynb',
    ]);
    await ws.undo({ run: (await ws.log()).at(-1).run });
    expect([ws.read('a.txt'), ws.read('n.ipynb')]).toEqual([lines({ 18: 'mine' }), notebook('old')]);
  });
});
