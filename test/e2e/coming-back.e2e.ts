import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { startServer, tempFolder, tempHome, turnback, waitFor } from '../support/index.js';
import { allGone, liveWorkspace, processState } from '../support/live.js';
import { diskOf } from '../support/workspace.js';

const SECRET = 'sk-live-0f3a9c51d2';
const FILES = {
  'a.txt': 'a',
  '.env': 'A=1',
  'debug.log': 'x',
  '.gitignore': '*.log\nbuild/\n',
  'build/out': 'o',
};

let server;
beforeAll(async () => {
  server = await startServer();
});

const attach = async (options?) =>
  liveWorkspace(await server.user(), tempHome(), { files: FILES, ...options });
const lastResume = async (ws) => (await ws.cards('kinds=resume')).at(-1);

/** A command that notes its pid and what it was given at each start, and then waits. */
async function start(ws, ...flags) {
  const diary = join(tempFolder(), 'starts');
  const script = `echo "$$ key=$API_KEY port=$PORT" | tee -a ${diary}; exec sleep 600`;
  const env = { ...ws.env, API_KEY: SECRET, PORT: '3000' };
  const { id, pid } = (
    await ws.turnback(['workspace', 'run', '--json', ...flags, '--', 'sh', '-c', script], { env })
  ).json;
  const started = (index) =>
    waitFor(
      'the command to start',
      () => fs.existsSync(diary) && fs.readFileSync(diary, 'utf8').split('\n').slice(0, -1)[index],
    );
  await started(0);
  return { id, pid, started };
}

test('pause freezes and resume thaws; a resume that can’t thaw restores the files and says so', async () => {
  const ws = await attach();
  const app = await start(ws, '--app');
  await ws.cli('pause');
  await waitFor('the app to freeze', () => processState(app.pid) === 'frozen');
  expect((await ws.cli('run', '--', 'true')).stderr).toContain('paused');
  expect((await ws.cli('resume')).stdout).toContain('restored as you left it');
  await waitFor('the app to thaw', () => processState(app.pid) === 'running');

  await ws.run('workspace.pause');
  // The host counts ignored folders once the tree is uploaded.
  await waitFor('the upload', async () => (await ws.user.state()).folders.main.unsavedFolders === 1);
  process.kill(app.pid, 'SIGKILL');
  await allGone([app.pid]);
  for (const name of fs.readdirSync(ws.root)) ws.write({ [name]: null });
  expect((await ws.run('workspace.resume')).label).toBe(
    'Restored your files. Open apps restarted. · 2 files were not saved · 1 ignored folder was not saved',
  );
  expect(ws.read('a.txt')).toBe('a');
  const again = parseInt(await app.started(1));
  await ws.cli('kill', app.id);
  expect(processState(again)).toBe('gone');
});

test('after a killed host nothing is left unsupervised, every count is true, and agents are told once', async () => {
  const ws = await attach({ flags: ['--stubborn'] });
  const [app, job] = [await start(ws, '--app', '--secret', 'API_KEY'), await start(ws)];
  const { id: done } = (await ws.cli('run', '--json', '--', 'sh', '-c', 'exit 7')).json;
  await waitFor('the exit', async () => (await ws.user.state()).background[done]?.exitCode === 7);
  const [chat, overtaken] = [await ws.chat(), await ws.chat('Overtaken')];
  await chat.send([{ spawn: true, deaf: true }, { sh: 'sleep 600' }]);
  await waitFor(
    'the agent’s command',
    async () => Object.values((await ws.user.state()).leases)[0]?.expiresAt === null,
  );
  const family = [...(await ws.family()), app.pid, job.pid];

  await ws.killHost();
  await overtaken.send('Never mind');
  await ws.list.run('session.stop', { id: overtaken.id });
  expect(family.map(processState)).toEqual(Array(6).fill('running'));
  await ws.turnback(['workspace', 'status'], { env: { ...ws.env, API_KEY: SECRET } });
  expect(family.map(processState)).toEqual(Array(6).fill('gone'));
  expect(await app.started(1)).toMatch(/ key= port=3000$/);
  expect((await lastResume(ws)).label).toBe(
    'Your workspace started again, and its files were left as they were. Open apps restarted. · 2 files were not saved (still on this disk) · ' +
      '1 ignored folder was not saved (still on this disk) · 1 secret variable dropped · 1 background command stopped · 1 agent stopped',
  );
  expect((await ws.log()).map(({ status }) => status)).toEqual([
    'running',
    'stopped on resume',
    'exited',
    'stopped on resume',
    undefined,
  ]);
  await chat.becomes('ended');

  await chat.turn('Go on');
  expect(ws.heard('prompt')).toHaveLength(2);
  expect(ws.heard('prompt')[1].prompt[0].text).toMatch(
    /1 background command stopped.*Stopped on resume.*API_KEY/,
  );
  const terminal = ws.agent();
  expect(await terminal.prompt()).toContain('1 secret variable dropped');
  expect(await terminal.prompt()).toBeUndefined();

  await chat.send([{ spawn: true }]);
  const last = [...(await ws.family(1)), parseInt(await app.started(1))];
  await ws.turnback(['stop']);
  expect(last.map(processState)).toEqual(Array(5).fill('gone'));
});

test('an agent that ignores a cancel is ended before an undo writes', async () => {
  const ws = await attach({ flags: ['--stubborn'] });
  const chat = await ws.chat();
  await chat.send([{ write: 'a.txt', text: 'new' }, { until: '/never' }]);
  await ws.undo({ change: (await chat.card('edit')).id, stop: true });
  expect([processState(ws.heard('prompt')[0].pid), ws.read('a.txt')]).toEqual(['gone', 'a']);
});

test('a secret’s value is in no event, blob or log, wherever it is printed or written', async () => {
  const ws = await attach();
  const app = await start(ws, '--secret', 'API_KEY');
  ws.write({ 'leak.txt': `key ${SECRET}\n` });
  const chat = await ws.chat();
  // Escaped, so that the message itself doesn't hold the value.
  const steps = [
    { say: ['It is ', SECRET.slice(0, 9), SECRET.slice(9), '.'], every: 100 },
    { sh: `echo ${SECRET} > /dev/null` },
  ];
  await chat.turn(JSON.stringify(steps).replaceAll('sk-', 's\\u006b-'));
  expect((await chat.card('reply')).text).toBe('It is [secret].');
  expect((await ws.cli('output', app.id)).stdout).toContain('key=[secret] port');
  await ws.killHost();
  await ws.ask('status');
  await ws.checkpoint();
  await ws.ask('settle', { trees: true });

  const hash = createHash('sha256').update(`key ${SECRET}\n`).digest('hex');
  expect((await ws.user.request('GET', ws.user.route(`blobs/${hash}`))).status).toBe(404);
  const events = JSON.stringify(await ws.user.get(ws.user.route('events?limit=1000')));
  expect(events).not.toContain(SECRET.slice(0, 9));
  const files = fs.readdirSync(ws.home, { recursive: true }).map((name) => join(ws.home, name));
  expect(
    files.filter(
      (file) =>
        fs.statSync(file, { throwIfNoEntry: false })?.isFile() && fs.readFileSync(file).includes(SECRET),
    ),
  ).toEqual([]);
});

test.each(['there', 'away'])(
  'a clone takes over with the old host %s, and runs nothing from the log',
  async (old) => {
    const ws = await attach();
    const app = await start(ws, '--app', '--secret', 'API_KEY');
    await ws.ask('settle', { trees: true });
    const agent = ws.agent();
    await agent.prompt();
    await agent.edit('src/late.txt', 'in the middle of a run');
    const [, edit] = await ws.log();
    if (old === 'away') await ws.killHost();

    const [home, dir] = [tempHome(), join(tempFolder(), 'copy')];
    const there = (...args) =>
      turnback(['workspace', ...args], { home, env: ws.env, cwd: fs.existsSync(dir) ? dir : tempFolder() });
    expect((await there('clone', 'workspace:nothing', dir)).code).toBe(1);
    expect((await there('clone', ws.stream, ws.root)).stderr).toContain('not an empty folder');
    expect((await there('clone', ws.stream, dir)).stdout).toBe(
      'Restored your files. · 2 files were not saved · 1 ignored folder was not saved · 1 secret variable dropped · 1 background command stopped\n',
    );
    expect(Object.keys(diskOf(dir)).sort()).toEqual(['.gitignore', 'a.txt', 'src/', 'src/late.txt']);
    expect((await ws.user.state()).background[app.id].status).toBe('stopped on resume');
    expect((await there('undo', edit.id, '--yes')).code).toBe(0);
    expect([fs.existsSync(join(dir, 'src')), ws.read('src/late.txt')]).toEqual([
      false,
      'in the middle of a run',
    ]);
    await ws.ask('status');
    await allGone([app.pid]);
  },
);
