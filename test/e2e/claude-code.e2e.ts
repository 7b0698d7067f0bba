import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { call, ClaudeCode, describeWithClaudeCode } from '../support/claude-code.js';
import { startServer, tempHome, waitFor } from '../support/index.js';
import { liveWorkspace } from '../support/live.js';
import { gate } from '../support/real-agent.js';
import { lines, summary } from '../support/workspace.js';

const bash = (command, more = {}) => call('Bash', { command, ...more });
const delegate = (prompt) => call('Agent', { description: 'Help', prompt, subagent_type: 'general-purpose' });
const ALLOWED = ['--permission-mode', 'acceptEdits', '--allowedTools', 'Bash'];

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
    /** Each prompt, with what changed in its run. */
    const runs = async () => {
      const [messages, log] = [await ws.cards('kinds=message'), await ws.log()];
      return messages.map(({ id, text }) => [text, ...summary(log.filter(({ run }) => run === id))]);
    };
    const replied = (words) =>
      waitFor(words, async () => (await ws.cards('kinds=reply')).some(({ text }) => text === words));
    const lease = async () => (await ws.ask('settle'), (await ws.user.state()).leases.main);
    const idle = () =>
      waitFor('the run to end', async () => {
        const { conversations, leases } = await ws.user.state();
        return !leases.main && Object.values(conversations).every(({ run }) => !run);
      });
    const made = (path) => waitFor(path, () => existsSync(ws.path(path)));
    return { ws, claude, read, edit, write, changes, runs, replied, lease, idle, made };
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

  test('a subagent that outlives its turn, and the next prompt, belongs to the prompt that started it', async () => {
    const { ws, claude, write, runs, replied, idle, made } = await setUp();
    const slow = gate();
    claude.scripts = {
      'Delegate it': [delegate('Do the chore'), 'Started.'],
      'Do the chore': [bash(`touch early.txt; ${slow.wait}; touch late.txt`), write('sub.txt')],
      'Something else': [write('other.txt'), 'That too.'],
      '<task-notification>': [write('after.txt'), 'All finished.'],
    };
    const terminal = await claude.terminal(ws.root, ...ALLOWED);
    await terminal.say('Delegate it');
    await Promise.all([replied('Started.'), made('early.txt')]);
    await terminal.say('Something else');
    await replied('That too.');
    slow.open();
    await replied('All finished.');
    await idle();
    expect(await runs()).toEqual([
      ['Delegate it', 'command early.txt,late.txt', 'edit sub.txt', 'edit after.txt'],
      ['Something else', 'edit other.txt'],
    ]);
    await ws.undo({ run: (await ws.cards('kinds=message'))[0].id });
    expect(Object.keys(ws.disk()).filter((path) => path.endsWith('.txt'))).toEqual(['a.txt', 'other.txt']);
    terminal.close();
  });

  test.each(['hooks', 'ACP'])(
    'the turn that a background command wakes is part of its run: %s',
    async (way) => {
      const { ws, claude, write, runs, replied, idle } = await setUp();
      const slow = gate();
      claude.scripts = {
        'Build it': [bash(slow.wait, { run_in_background: true }), 'Building.'],
        'Something else': ['That too.'],
        '<task-notification>': [write('after.txt'), 'All finished.'],
      };
      const chat = way === 'ACP' && (await ws.chat());
      const terminal = !chat && (await claude.terminal(ws.root, ...ALLOWED));
      for (const [prompt, reply] of [
        ['Build it', 'Building.'],
        ['Something else', 'That too.'],
      ]) {
        await (chat ? chat.send(prompt) : terminal.say(prompt));
        await replied(reply);
        await idle();
      }
      ws.write({ 'mine.txt': 'mine\n' });
      await ws.checkpoint();
      slow.open();
      await replied('All finished.');
      await idle();
      expect(await runs()).toEqual([['Build it', 'command ', 'edit after.txt'], ['Something else']]);
      await ws.undo({ run: (await ws.log()).at(-1).run, all: true });
      expect([ws.read('after.txt'), ws.read('mine.txt')]).toEqual([null, 'mine\n']);
      if (terminal) terminal.close();
    },
  );

  test('Esc ends the run and its command, but not a subagent in the background', async () => {
    const { ws, claude, runs, replied, idle, made } = await setUp();
    const slow = gate();
    claude.scripts = {
      'Run it': [bash(`touch cut.txt; ${gate().wait}`)],
      'Delegate it': [delegate('Do the chore'), () => new Promise(() => {})],
      'Do the chore': [bash(`touch early.txt; ${slow.wait}; touch late.txt`)],
      '<task-notification>': ['All finished.'],
    };
    const terminal = await claude.terminal(ws.root, ...ALLOWED);
    await terminal.say('Run it');
    await made('cut.txt');
    terminal.press('Escape');
    await idle();
    await terminal.say('Delegate it');
    await made('early.txt');
    terminal.press('Escape');
    await waitFor('the interrupt', async () => (await ws.user.state()).leases.main?.expiresAt);
    slow.open();
    await replied('All finished.');
    await idle();
    expect(await runs()).toEqual([
      ['Run it', 'command '],
      ['Delegate it', 'command early.txt,late.txt'],
    ]);
    await ws.undo({ run: (await ws.cards('kinds=message'))[0].id, all: true });
    expect(ws.read('cut.txt')).toBeNull();
    terminal.close();
  });

  test('Esc frees the lease of a subagent that the agent was waiting for', async () => {
    const { ws, claude, idle, made, changes } = await setUp();
    claude.env.CLAUDE_CODE_DISABLE_BACKGROUND_TASKS = '1';
    claude.scripts = {
      'Delegate it': [delegate('Do the chore')],
      'Do the chore': [bash(`touch early.txt; ${gate().wait}`)],
    };
    const terminal = await claude.terminal(ws.root, ...ALLOWED);
    await terminal.say('Delegate it');
    await made('early.txt');
    terminal.press('Escape');
    await idle();
    expect(await changes()).toEqual(['command ', 'outside early.txt']);
    terminal.close();
  });

  test.each(['PostToolUse', 'Stop'])('a turn is undone after a formatter in a %s hook', async (event) => {
    const { ws, claude, read, edit } = await setUp();
    const command = `sleep 1; sed -i "s/'/\\"/g; s/)$/);/" ${ws.path('a.txt')}`;
    const hooks = { [event]: [{ matcher: 'Edit', hooks: [{ type: 'command', command }] }] };
    claude.scripts['Change it'] = [read, edit(2, "say('two')")];
    await claude.print(ws.root, 'Change it', '--settings', JSON.stringify({ hooks }));
    expect(ws.read('a.txt')).toBe(lines({ 2: 'say("two");' }));
    expect(await ws.cli('undo', '--yes')).toMatchObject({ code: 0 });
    expect(ws.read('a.txt')).toBe(lines());
  });

  test('a message typed during a command leaves that command its card', async () => {
    const { ws, claude, write, runs, replied, made } = await setUp();
    const slow = gate();
    claude.scripts = {
      'Run it': [bash(`touch early.txt; ${slow.wait}; touch late.txt`), write('more.txt'), 'Over.'],
    };
    const terminal = await claude.terminal(ws.root, ...ALLOWED);
    await terminal.say('Run it');
    await made('early.txt');
    await terminal.say('And more');
    await waitFor('the message', async () => (await runs()).length === 2);
    slow.open();
    await replied('Over.');
    expect(await runs()).toEqual([
      ['Run it', 'command early.txt,late.txt'],
      ['And more', 'edit more.txt'],
    ]);

    // One that is typed during the last reply gets a turn of its own.
    let answer;
    claude.scripts = {
      'Think hard': [() => new Promise((resolve) => (answer = resolve))],
      'Then write': [write('then.txt'), 'Written.'],
    };
    await terminal.say('Think hard');
    await waitFor('the request', () => answer);
    await terminal.say('Then write');
    await sleep(500);
    answer('Thought.');
    await replied('Written.');
    expect((await runs()).slice(2)).toEqual([['Think hard'], ['Then write', 'edit then.txt']]);
    terminal.close();
  });

  test('an API error or a “No” frees the lease, and a hand edit before a “Yes” is not the command’s', async () => {
    const { ws, claude, write, runs, replied, lease, idle } = await setUp();
    claude.scripts = {
      'Fail now': [write('b.txt'), { status: 400 }],
      'Ask me': [bash('touch no.txt')],
      'Ask again': [bash('touch yes.txt'), 'Touched.'],
    };
    const asks = JSON.stringify({ permissions: { ask: ['Bash'] } });
    const terminal = await claude.terminal(ws.root, '--permission-mode', 'acceptEdits', '--settings', asks);
    await terminal.say('Fail now');
    await replied('API Error: 400 Scripted failure');
    expect(await lease()).toBeUndefined();

    await terminal.say('Ask me');
    await terminal.shows('Do you want to proceed?');
    expect((await ws.undo({ run: (await ws.log()).at(-1).run })).detail).toMatch(/expires in 5\d m/);
    await waitFor('the answer to be taken', async () => {
      terminal.press('2');
      await sleep(300);
      return !terminal.screen().includes('Do you want to proceed?');
    });
    await idle();

    terminal.press('C-u');
    await terminal.say('Ask again');
    await terminal.shows('Do you want to proceed?');
    ws.write({ 'a.txt': 'mine\n' });
    await sleep(1500);
    terminal.press('Enter');
    await replied('Touched.');
    expect(await runs()).toEqual([['Fail now', 'edit b.txt'], ['Ask me'], ['Ask again', 'command yes.txt']]);
    terminal.close();
  });

  test('over ACP, a hand edit is not taken by a later command that asks no permission', async () => {
    const { ws, claude, changes } = await setUp();
    const byHand = async () => {
      ws.write({ 'a.txt': lines({ 18: 'mine' }) });
      await sleep(1500);
      return bash('echo c > c.txt');
    };
    claude.scripts['Change it'] = [byHand];
    await (await ws.chat()).turn('Change it');
    expect(await changes()).toEqual(['outside a.txt', 'command c.txt']);
  });
});
