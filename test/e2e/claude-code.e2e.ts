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
});
