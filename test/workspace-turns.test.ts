import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startServer, tempHome } from './support/index.js';
import { lines, shell, summary, TestWorkspace } from './support/workspace.js';

let server, home;
beforeAll(async () => {
  server = await startServer();
  home = tempHome();
});

const attach = async (files) => TestWorkspace.attach(await server.user(), home, files);
const preview = (ws, args) => ws.run('workspace.undo', args, { dryRun: true });

/** One turn. Resolves to its run. */
async function turn(agent, work, prompt?) {
  await agent.prompt(prompt);
  await work();
  await agent.stop();
  return (await agent.workspace.cards('kinds=message')).at(-1).id;
}

describe('a turn', () => {
  test('of a write and a sed comes back whole, keeps a later edit, and is redone', async () => {
    const ws = await attach({ 'a.txt': 'a', 'b.txt': lines() });
    const agent = ws.agent();
    const run = await turn(agent, async () => {
      await agent.edit('a.txt', 'written');
      await shell(agent, 'sed -i "s/^line 2$/sed/" b.txt');
    });
    ws.write({ 'b.txt': lines({ 2: 'sed', 18: 'mine' }) });
    const after = ws.disk();
    await ws.undo({ run, all: true });
    expect([ws.read('a.txt'), ws.read('b.txt')]).toEqual(['a', lines({ 18: 'mine' })]);
    expect(await agent.prompt()).toMatch(/undid.*b\.txt/);
    await ws.run('history.redo', { steps: 2 });
    expect(ws.disk()).toEqual(after);
    await ws.run('history.undo');
    expect([ws.read('a.txt'), ws.read('b.txt')]).toEqual(['written', lines({ 18: 'mine' })]);
  });

  test('that moves more directories than a card lists is undone and redone with all of them', async () => {
    const ws = await attach(Object.fromEntries(Array.from({ length: 1100 }, (_, at) => [`a/p${at}/f`, 'x'])));
    fs.mkdirSync(ws.path('a/p999/logs/empty'), { recursive: true });
    const [agent, before] = [ws.agent(), ws.disk()];
    await turn(agent, () => shell(agent, 'mv a b'));
    const after = ws.disk();
    await ws.undo({ last: true });
    expect(ws.disk()).toEqual(before);
    await ws.cli('redo', '--yes');
    expect(ws.disk()).toEqual(after);
  });

  test('that moves over a thousand ignored files is undone with all of them', async () => {
    const built = Array.from({ length: 1050 }, (_, at) => [`a/${at}.o`, `object ${at}`]);
    const ws = await attach({ '.gitignore': '*.o', 'a/main.c': 'main', ...Object.fromEntries(built) });
    const [agent, before] = [ws.agent(), ws.disk()];
    await turn(agent, () => shell(agent, 'mv a b'));
    await ws.undo({ last: true });
    expect(ws.disk()).toEqual(before);
  });

  test('of only commands is undone with its modes, links and directories, one turn after another', async () => {
    const ws = await attach({ 'a.txt': 'a', 'src/b.txt': 'b', 'src/c.txt': 'c', swap: 'file' });
    fs.mkdirSync(ws.path('src/empty'));
    fs.mkdirSync(ws.path('kept'));
    const [agent, states] = [ws.agent(), [ws.disk()]];
    for (const scripts of [
      [
        'mkdir -p new/deep new/empty',
        'echo x > new/deep/x; echo y > kept/y; chmod +x a.txt; ln -s a.txt link',
      ],
      ['mv src lib; rm swap; mkdir swap; echo z > swap/z', 'mkdir tmp; touch tmp/t', 'rm -r tmp new'],
    ]) {
      await turn(agent, async () => {
        for (const script of scripts) await shell(agent, script);
      });
      states.push(ws.disk());
    }
    await turn(agent, () => shell(agent, 'ls'));
    for (const state of [states[1], states[0]]) {
      await ws.undo({ last: true });
      expect(ws.disk()).toEqual(state);
    }
    expect(await ws.undo({ last: true })).toMatchObject({ code: 'nothing_to_undo' });
    for (const state of [states[1], states[2]]) {
      await ws.run('workspace.redo');
      expect(ws.disk()).toEqual(state);
    }
    await ws.undo({ backTo: (await ws.log())[0].run });
    expect(ws.disk()).toEqual(states[0]);
  });

  test('that conflicts offers the checkpoint from its prompt', async () => {
    const ws = await attach({ 'a.txt': 'a', 'b.txt': 'b' });
    const agent = ws.agent();
    ws.write({ 'mine.txt': 'before the prompt' });
    const before = ws.disk();
    const run = await turn(agent, async () => {
      await agent.edit('a.txt', 'written');
      await agent.command({ 'b.txt': 'built' });
    });
    ws.write({ 'b.txt': 'mine' });
    const [, command] = (await ws.log()).filter((change) => change.run === run);
    expect((await ws.undo({ change: command.id })).detail).toContain(`restore ${command.checkpoint}`);
    const { code, detail } = await ws.undo({ run, all: true });
    expect(code).toBe('conflict');
    await ws.run('workspace.restore', { checkpoint: /workspace restore (\S+)/.exec(detail)[1] });
    expect(ws.disk()).toEqual(before);
  });

  test('that changed a sibling workspace names it, from either side, until it is undone there', async () => {
    const [app, api] = [await attach({ 'a.txt': 'a' }), await attach({ 'b.txt': 'b' })];
    const agent = app.agent();
    const editApi = (content) =>
      agent.use({ ...agent.editing(''), tool_input: { file_path: api.path('b.txt') } }, () =>
        api.write({ 'b.txt': content }),
      );
    const alone = await turn(agent, () => agent.edit('other.txt', 'other'));
    const run = await turn(agent, () => agent.edit('a.txt', 'a1').then(() => editApi('b1')));
    const [{ run: there }] = await api.log();
    expect((await preview(app, { run: alone })).elsewhere).toBeUndefined();
    const path = `../${basename(api.root)}`;
    expect((await preview(app, { run })).elsewhere).toEqual([{ path, run: there }]);
    expect((await api.undo({ run: there })).elsewhere).toEqual([{ path: `../${basename(app.root)}`, run }]);
    expect((await app.undo({ run })).elsewhere).toBeUndefined();

    const onlyThere = await turn(agent, () => editApi('b2'));
    expect((await app.undo({ run: onlyThere })).detail).toContain(path);
  });

  test('whose command wrote into a sibling workspace names it, but not for an edit at another time', async () => {
    const [app, api] = [await attach({}), await attach({ 'b.txt': 'b' })];
    const agent = app.agent();
    const alone = await turn(agent, async () => {
      await shell(agent, 'touch a.txt');
      await sleep(50);
      api.write({ 'mine.txt': 'mine' });
    });
    expect((await preview(app, { run: alone })).elsewhere).toBeUndefined();
    await turn(agent, () => shell(agent, `touch c.txt; echo b1 > ${api.path('b.txt')}`));
    const { elsewhere } = await app.undo({ last: true });
    expect(elsewhere).toEqual([{ path: `../${basename(api.root)}`, change: (await api.log()).at(-1).id }]);
  });

  test('that only lost a file says so, and doesn’t hide the turns before it', async () => {
    const ws = await attach({ '.env': 'A=1' });
    const agent = ws.agent();
    await agent.turn({ 'a.txt': 'a' });
    const { run } = await agent.turn({ 'b.txt': 'b' });
    await turn(agent, () => shell(agent, 'rm .env'));
    expect((await ws.undo({ last: true })).detail).toMatch(new RegExp(`come back: \\.env.*--run ${run}`));
    await ws.undo({ run });
    await ws.undo({ last: true });
    expect(ws.disk()).toEqual({});
  });

  test('warns of each file that a command doesn’t say it writes, and an edit by hand comes back', async () => {
    const old = { 'test/a.js': 'a\n', 'src/b.js': 'b\n', 'src/c.js': 'c\n', 'app.js': 'app\n' };
    const ws = await attach(old);
    const agent = ws.agent();
    const run = await turn(agent, async () => {
      await agent.command({ 'gen/a.js': 'made\n', 'test/a.js': 'mine\n' }, 'npm test');
      await agent.command({ 'app.js': 'mine\n' }, 'node app.js');
      await agent.command({ 'src/b.js': 'sed\n', 'src/c.js': 'mine\n' }, 'sed -i s/b/sed/ ./src/b.js');
      await shell(agent, 'mkdir out/ && echo a > out/a && echo b >>b.log');
    });
    const after = ws.disk();
    const { stdout, stderr } = await ws.cli('undo', '--yes');
    expect(stdout + stderr).toMatch(/is undone too: src\/c\.js, app\.js, test\/a\.js,? (and )?gen\/a\.js\n/);
    await ws.run('workspace.redo');
    expect(ws.disk()).toEqual(after);

    await ws.undo({ last: true });
    const { stdout: input } = await ws.cli('diff', '--run', run);
    execFileSync('git', ['apply', '--include=src/c.js'], { cwd: ws.root, input });
    expect([ws.read('src/b.js'), ws.read('src/c.js')]).toEqual(['b\n', 'mine\n']);
  });

  test('keeps an edit made during a command that only reads, and takes that of a command beside it', async () => {
    const ws = await attach({ 'a.txt': 'a', 'notes.md': 'notes' });
    const agent = ws.agent();
    const run = await turn(agent, async () => {
      await agent.command({ 'notes.md': 'mine' }, 'sleep 5 && tail dev.log');
      await agent.use(agent.running('make'), () => agent.command({ 'a.txt': 'made' }, 'git status'));
      await agent.command({ 'new/b.md': 'mine' }, 'grep -r a .');
    });
    await ws.undo({ run });
    expect(['a.txt', 'notes.md', 'new/b.md'].map((path) => ws.read(path))).toEqual(['a', 'mine', 'mine']);
  });
});

describe('what changed during a turn, but by none of its tools', () => {
  const [old, written] = ['const a = 1;\n', 'const a = 1\nf("x",\n  2)\n'];
  const formatted = "const a = 1;\nf('x', 2);\n";

  test('is undone if it only reformats the agent’s file, and the rest is offered', async () => {
    const ws = await attach({ 'a.js': old, 'notes.md': 'notes' });
    const agent = ws.agent();
    const run = await turn(agent, async () => {
      await agent.edit('a.js', written);
      ws.write({ 'a.js': formatted });
      await agent.edit('a.js', `${formatted}g( )`);
      ws.write({ 'a.js': `${formatted}g();\n`, 'notes.md': 'mine' });
    });
    const after = ws.disk();
    expect((await ws.undo({ run })).others).toEqual([
      { path: 'a.js', conversation: null, fate: 'taken', during: run },
      { path: 'notes.md', conversation: null, fate: 'kept', during: run },
    ]);
    expect([ws.read('a.js'), ws.read('notes.md')]).toEqual([old, 'mine']);
    expect((await ws.undo({ run })).detail).toMatch(/^[^]*\. notes\.md also changed.*--all/);
    await ws.undo({ run, all: true });
    expect([ws.read('a.js'), ws.read('notes.md')]).toEqual([old, 'notes']);
    await ws.run('workspace.redo');
    await ws.run('workspace.redo');
    expect(ws.disk()).toEqual(after);
    expect((await ws.log()).filter(({ kind, undone }) => undone && kind !== 'undo')).toEqual([]);
  });

  test('is undone after a formatter in a stop hook, but not after the user’s own reformat later', async () => {
    const ws = await attach({ 'a.js': old });
    const { id } = await ws.agent().turn({ 'a.js': written });
    ws.write({ 'a.js': formatted });
    const later = new Date(Date.now() + 60_000);
    expect((await preview(ws, { change: id })).files).toMatchObject([{ path: 'a.js' }]);
    fs.utimesSync(ws.path('a.js'), later, later);
    expect(await preview(ws, { change: id })).toMatchObject({ code: 'conflict' });
  });

  test('is offered after a stop hook that also sorted lines and added brackets', async () => {
    const ws = await attach({ 'a.js': old });
    await ws.agent().turn({ 'a.js': 'import b\nimport a\nx => x\n' });
    ws.write({ 'a.js': 'import a;\nimport b;\n(x) => x;\n' });
    expect((await ws.undo({ last: true })).detail).toMatch(/a\.js also changed.*--all/);
    await ws.undo({ last: true, all: true });
    expect(ws.read('a.js')).toBe(old);
  });

  test('is what `all` takes right after the undo that kept it, and not the turn before', async () => {
    const ws = await attach({});
    const agent = ws.agent();
    await agent.turn({ 'earlier.txt': 'stays' });
    await turn(agent, () => agent.edit('a.txt', 'a').then(() => ws.write({ 'generated.txt': 'g' })));
    await ws.undo({ last: true });
    await ws.undo({ last: true, all: true });
    expect(Object.keys(ws.disk())).toEqual(['earlier.txt']);
    await ws.undo({ last: true, all: true });
    expect(ws.disk()).toEqual({});
  });

  test('needs `all` if it is more than layout, which leaves what was done between turns', async () => {
    const ws = await attach({ 'a.js': old, 'b.py': 'if a:\n  b()\n' });
    const agent = ws.agent();
    const run = await turn(agent, async () => {
      await agent.edit('a.js', written);
      await agent.edit('b.py', 'if a:\n  b()\n  c()\n');
      ws.write({ 'a.js': formatted.replace('2', '3'), 'b.py': 'if a:\n  b()\nc()\n' });
    });
    ws.write({ 'between.txt': 'mine' });
    await turn(agent, () => agent.edit('c.txt', 'c'));
    expect((await ws.undo({ backTo: run })).detail).toMatch(/a\.js, b\.py also changed.*--all/);
    await ws.undo({ backTo: run, all: true });
    expect(Object.keys(ws.disk())).toEqual(['a.js', 'b.py', 'between.txt']);
    expect(ws.read('a.js')).toBe(old);
    expect(summary(await ws.log())).toContain('outside a.js,b.py undone');
  });

  test('is not what the user did while the run had stopped, before a background task woke it', async () => {
    const ws = await attach({});
    const agent = ws.agent();
    const { run } = await agent.turn({ 'a.txt': 'a' });
    ws.write({ 'mine.txt': 'mine' });
    await agent.turn({ 'b.txt': 'b' }, '<task-notification>done</task-notification>');
    await ws.undo({ run, all: true });
    expect(Object.keys(ws.disk())).toEqual(['mine.txt']);
  });

  test('includes the work of an interrupted command, whose turn is then the last', async () => {
    const ws = await attach({ 'a.txt': 'a' });
    const agent = ws.agent();
    await agent.turn({ 'earlier.txt': 'stays' });
    await turn(agent, async () => {
      await agent.hook('PreToolUse', agent.running('make'));
      ws.write({ 'a.txt': 'half' });
    });
    expect((await ws.undo({ last: true })).detail).toMatch(/a\.txt.*--all/);
    await ws.undo({ last: true, all: true });
    expect([ws.read('a.txt'), ws.read('earlier.txt')]).toEqual(['a', 'stays']);
  });
});

describe('a diff', () => {
  async function patchOf(ws, args) {
    const { files } = await ws.ask('diff', { args });
    return files.map(({ patch }) => patch).join('');
  }
  const apply = (ws, input, ...flags) =>
    execFileSync('git', ['apply', ...flags], {
      cwd: ws.root,
      input,
      stdio: 'pipe',
      env: { PATH: process.env.PATH },
    });

  test('is taken by git apply, forwards and backwards, whatever the files', async () => {
    const odd = ['a b.txt', 'end ', '"q" \\', 'tab\tand\nline', '文件 é', '\x1b[2J', '-dash', 'x\u202ey'];
    const contents = {
      binary: [randomBytes(3000), randomBytes(777)],
      'no-newline': ['a\nb', 'a\nb\nc'],
      'gains-newline': ['a', 'a\n'],
      crlf: ['a\r\nb\r\nc\r\n', 'a\r\nB\r\nc\r\n'],
      cr: ['a\rb\r', 'a\rB\r'],
      bom: ['\ufeffa\n', '\ufeffb\n'],
      latin1: [Buffer.from('é\n', 'latin1'), Buffer.from('è\n', 'latin1')],
      utf16: [Buffer.from('\ufeffa\n', 'utf16le'), Buffer.from('\ufeffb\n', 'utf16le')],
      emptied: ['a\n', ''],
      long: [lines({}, 200), lines({ 1: '-- a', 8: '++ b', 100: '', 200: 'z' }, 200)],
      'deleted-empty': ['', null],
      'deleted-binary': [Buffer.of(0, 1), null],
      ...Object.fromEntries(odd.map((name) => [name, ['old\n', 'new\n']])),
    };
    const side = (at) => Object.fromEntries(Object.entries(contents).map(([name, both]) => [name, both[at]]));
    const ws = await attach({
      ...side(0),
      'from here': 'moved\n',
      tool: 'x\n',
      'to-link': 'y\n',
      swap: 's\n',
    });
    fs.symlinkSync('tool', ws.path('link'));
    const [agent, before] = [ws.agent(), ws.disk()];
    const run = await turn(agent, async () => {
      await agent.command({ ...side(1), 'new empty': '', 'dir/new.bin': randomBytes(53) });
      await shell(
        agent,
        'mv "from here" "dir/to there"; chmod +x tool; ln -sf crlf link; ln -sf tool to-link',
      );
      await shell(agent, 'mv swap s; mkdir swap; mv s swap/in');
    });
    const [after, patch] = [ws.disk(), await patchOf(ws, { run })];
    expect(patch).toContain('rename from "from here"');
    await ws.undo({ run });
    expect(await patchOf(ws, { run })).toBe(patch);
    apply(ws, patch);
    expect(ws.disk()).toEqual(after);
    apply(ws, patch, '-R');
    expect(ws.disk()).toEqual(before);
  });

  test('leaves out secrets, and an edit that the user made between two of the agent’s', async () => {
    const ws = await attach({ 'a.txt': lines(), '.env': 'A=1' });
    const agent = ws.agent();
    await turn(agent, async () => {
      await agent.edit('a.txt', lines({ 2: 'one' }));
      ws.write({ 'a.txt': lines({ 2: 'one', 10: 'mine' }) });
      await agent.edit('a.txt', lines({ 2: 'one', 10: 'mine', 19: 'two' }));
      await agent.edit('.env', 'A=2');
    });
    expect((await ws.ask('diff', { args: { last: true } })).omitted).toEqual(['.env']);
    expect(await patchOf(ws, { last: true, all: true })).toContain('+mine');
    apply(ws, await patchOf(ws, { last: true }), '-R');
    expect([ws.read('a.txt'), ws.read('.env')]).toEqual([lines({ 10: 'mine' }), 'A=2']);
  });
});

test('allowing a user shares the workspace, and revoking puts back the role that they had', async () => {
  const ws = await attach({});
  const [guest, viewer] = [await server.user(), await server.user()];
  await ws.user.run('member.set', { user: viewer.name, role: 'viewer' });
  const { id } = await ws.agent().turn({ 'a.txt': 'a' });
  for (const { name } of [guest, viewer, guest]) await ws.ask('allow', { user: name, allow: true });
  await guest.on(ws.stream).run('workspace.undo', { change: id });
  expect(ws.read('a.txt')).toBeNull();
  for (const { name } of [guest, viewer]) await ws.ask('allow', { user: name, allow: false });
  const { members } = await ws.user.state();
  expect([members[guest.name], members[viewer.name].role]).toEqual([undefined, 'viewer']);
});
