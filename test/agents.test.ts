import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { diffAgent, readLog } from '#plugins/agent-versions/folder/history';
import { moveAgent } from '#plugins/agent-versions/folder/move';
import { pullAgent } from '#plugins/agent-versions/folder/pull';
import { releaseAgent } from '#plugins/agent-versions/folder/release';
import { createAgent, updateAgent } from '#plugins/agent-versions/folder/save';
import { ServerLink } from '#local/link';
import { anyEdits, readFiles, writeFiles } from './support/folders.js';
import { startServer, tempFolder, tempHome, turnback } from './support/index.js';

let server, user;
let agents = 0;

beforeAll(async () => {
  server = await startServer();
  user = await server.user();
});

/** One machine's view of an agent. */
function machine(name = `agent-${++agents}`, who = user) {
  const home = tempHome();
  const context = {
    server: new ServerLink(who.server.url, who.token),
    home,
    device: 'test',
    notify: () => {},
  };
  const root = join(home, 'agents', name);
  return {
    name,
    home,
    root,
    context,
    phone: who.on(`agent:${name}`),
    files: () => readFiles(root),
    edit: (files) => writeFiles(root, files),
    cli: (command, ...args) => turnback([command, name, ...args], { home, env: who.env }),
    undo: (steps) => moveAgent(context, name, 'undo', { steps }),
    redo: (steps) => moveAgent(context, name, 'redo', { steps }),
    pull: (merge) => pullAgent(context, name, merge),
    save(files, description) {
      writeFiles(root, files);
      return updateAgent(context, name, description);
    },
  };
}

async function created(files) {
  const agent = machine();
  if (files) agent.edit(files);
  await createAgent(agent.context, agent.name);
  return agent;
}

test('the commands rewind the folder, say so, and the phone sees it', async () => {
  const agent = machine('email-assistant');
  expect((await agent.cli('create')).code).toBe(0);
  const first = agent.files();
  expect(Object.keys(first)).toEqual(['agent.yaml', 'instructions.md', 'mcp', 'tools']);
  const phone = await agent.phone.device('phone');

  agent.edit({ 'mcp/memory.json': '{}' });
  await agent.cli('update', '-m', 'Added memory configuration');
  await agent.save({ 'instructions.md': null, 'tools/run': { bytes: '#!/bin/sh', mode: 0o755 } });
  const last = agent.files();
  const [v3, v2] = (await agent.cli('log', '--json')).json.versions;

  const listed = `  - v3  Added tools/run; removed instructions.md  (${v3.at})\n  - v2  Added memory configuration  (${v2.at})\n`;
  expect(await agent.cli('undo', '--steps', '2')).toEqual({
    code: 0,
    stdout: `Undid 2 changes for agent 'email-assistant':\n${listed}\nUse \`turnback redo\` to bring the changes back.\n`,
    stderr: '',
  });
  expect(agent.files()).toEqual(first);
  await phone.caughtUp(6);
  expect(phone.state.head.current.version).toBe(1);

  const redone = await agent.cli('redo', '--steps', '2');
  expect(redone.stdout).toContain(`Redid 2 changes for agent 'email-assistant':\n${listed}`);
  expect(agent.files()).toEqual(last);
});

test('bad input names its cause and changes nothing', async () => {
  const agent = await created();
  await agent.save({ a: '1' });
  const [events, files] = [await agent.phone.events(), agent.files()];
  const { name, home } = agent;
  const cases = [
    [['undo', 'nobody'], 1, "no agent 'nobody'"],
    [['undo', '../x'], 2, 'no slash'],
    [['create', '..'], 2, "can't be an agent's name"],
    [['undo', name, '--steps', '0'], 2, '--steps must be'],
    [['undo', name, '--steps', '2'], 1, 'holds only 1'],
    [['redo', name], 1, 'Nothing to redo'],
    [['create', name], 1, 'exists already'],
    [['release', name, '1.2'], 2, 'not a valid version number'],
    [['release', name, '1.0.0', '--out', join(home, 'no/such/folder.tgz')], 1, 'Nothing was released'],
    [['diff', name, 'v9'], 1, 'no version v9'],
  ];
  for (const [args, code, cause] of cases) {
    const stderr = expect.stringContaining(cause);
    expect(await turnback(args, { home, env: user.env })).toEqual({ code, stdout: '', stderr });
  }
  expect([await agent.phone.events(), agent.files()]).toEqual([events, files]);
  expect(existsSync(join(home, 'agent-state/nobody'))).toBe(false);
});

test('v1 cannot be undone, a save ends redo, and numbers are never reused', async () => {
  const agent = await created({ 'mine.md': 'adopted' });
  expect(agent.files()).toEqual({ 'mine.md': '644 adopted' });
  await expect(agent.undo()).rejects.toMatchObject({ code: 'nothing_to_undo' });
  await agent.save({ a: '2' });
  await agent.undo();
  expect(await agent.save({ '.env': 'KEY=1' })).toMatchObject({ saved: false, version: 1 });
  expect((await readLog(agent.context, agent.name)).versions[0].status).toBe('undone');
  expect((await agent.save({ a: '3' })).version).toBe(3);
  await expect(agent.redo()).rejects.toMatchObject({ code: 'nothing_to_redo' });
  const { versions } = await readLog(agent.context, agent.name);
  expect(versions.map(({ status }) => status)).toEqual(['current', 'dropped', 'applied']);
  await agent.undo();
  expect(agent.files()).toEqual({ '.env': '644 KEY=1', 'mine.md': '644 adopted' });
});

test('unsaved edits stay, and one in the way refuses the undo', async () => {
  const agent = await created({ a: '1\n2\n3\n4\n', b: '1' });
  await agent.save({ a: 'x\n2\n3\n4\n' });
  agent.edit({ a: 'x\n2\n3\nmine\n', b: 'mine', c: 'new' });
  const refused = await agent.cli('undo');
  expect(refused.code).toBe(1);
  expect(refused.stderr).toMatch(/:\n {2}a\n.*turnback update/);
  expect((await agent.phone.history()).undo).toHaveLength(1);
  expect((await diffAgent(agent.context, agent.name)).map(({ path }) => path)).toEqual(['a', 'b', 'c']);

  agent.edit({ a: 'x\n2\n3\n4\n' });
  await agent.undo();
  expect(agent.files()).toEqual({ a: '644 1\n2\n3\n4\n', b: '644 mine', c: '644 new' });
});

test('after an undo elsewhere, update refuses until pull', async () => {
  const laptop = await created({ a: '1', b: '1' });
  await laptop.save({ a: '2' });
  const desktop = machine(laptop.name);
  await expect(desktop.save({})).rejects.toMatchObject({ hint: expect.stringContaining('turnback pull') });
  await desktop.pull();
  expect(desktop.files()).toEqual(laptop.files());

  await laptop.phone.run('history.undo');
  await expect(desktop.save({ b: '2' })).rejects.toMatchObject({
    hint: expect.stringContaining('turnback pull'),
  });
  await desktop.pull();
  await desktop.save({});
  rmSync(laptop.root, { recursive: true });
  await laptop.pull();
  expect(laptop.files()).toEqual({ a: '644 1', b: '644 2' });
});

test('files that are no longer ignored reach a machine that never had them, and overwrite none', async () => {
  const laptop = await created({ '.gitignore': 'data/\n*.log', 'data/a': '1', 'run.log': 'laptop' });
  const desktop = machine(laptop.name);
  await desktop.pull();
  desktop.edit({ 'run.log': 'desktop' });
  await laptop.save({ '.gitignore': null });
  await desktop.pull();
  expect(desktop.files()).toEqual({ ...laptop.files(), 'run.log': '644 desktop' });
});

test('a pull that meets unsaved edits refuses, or on request keeps both sides', async () => {
  const agent = await created({ a: '1\n2\n3\n', b: 'old' });
  await agent.save({ a: 'x\n2\n3\n', b: 'new' });
  await agent.phone.run('history.undo');
  agent.edit({ a: 'x\n2\nmine\n', b: 'mine' });
  await expect(agent.pull()).rejects.toMatchObject({ details: { files: ['a', 'b'] } });
  expect(await agent.pull(true)).toMatchObject({ merged: ['a'], setAside: ['b.unsaved'] });
  expect(agent.files()).toEqual({ a: '644 1\n2\nmine\n', b: '644 old', 'b.unsaved': '644 mine' });
});

test("a folder from another server's log is never taken to be saved", async () => {
  const here = await created({ a: 'only here' });
  const other = await created({ b: 'theirs' });
  execFileSync('cp', ['-r', here.root, join(here.home, 'agents', other.name)]);
  execFileSync('cp', [
    '-r',
    join(here.home, 'agent-state', here.name),
    join(here.home, 'agent-state', other.name),
  ]);
  await pullAgent(here.context, other.name);
  expect(readFiles(join(here.home, 'agents', other.name))).toEqual({ a: '644 only here', b: '644 theirs' });
});

test('a release lists what came and what was undone, and can be unpacked', async () => {
  const agent = await created({ a: '1' });
  await agent.save({ a: '2' }, 'Kept');
  await agent.save({ a: '3' }, 'Regretted');
  await releaseAgent(agent.context, agent.name, '1.9.0');
  await agent.undo();
  await agent.save({ a: '4' }, 'Never released');
  await agent.undo();
  const long = `${'d'.repeat(120)}/${'é'.repeat(90)}`;
  await agent.save(
    { [long]: { bytes: 'x', mode: 0o755 }, link: { link: long }, empty: { folder: true } },
    'New',
  );

  for (const notHigher of ['1.9.0', '1.9.0-rc.1', '1.8.11']) {
    await expect(releaseAgent(agent.context, agent.name, notHigher)).rejects.toThrow('not higher');
  }
  const unpacked = tempFolder();
  const out = join(tempFolder(), 'agent.tar.gz');
  const { stdout } = await agent.cli('release', '1.10.0', '--out', out);
  expect(stdout.replace(/ {2}\(.*\)/g, '')).toBe(
    `Released agent '${agent.name}' 1.10.0, at v5.\n\nChanges since 1.9.0:\n  - v5  New\nUndone since 1.9.0:\n  - v3  Regretted\n`,
  );
  execFileSync('tar', ['-xpzf', out, '-C', unpacked]);
  expect(readFiles(unpacked)).toEqual(agent.files());

  expect((await agent.undo()).changes).toMatchObject([{ description: 'New' }]);
  expect((await agent.cli('releases', '--json')).json.releases.map(({ semver }) => semver)).toEqual([
    '1.10.0',
    '1.9.0',
  ]);
  expect((await agent.cli('diff', 'v2', '1.9.0')).stdout).toMatch(/^-2\n.*\n\+3\n/m);
});

test('a damaged local store heals from the server', async () => {
  const agent = await created({ a: 'the first text' });
  await agent.save({ a: 'the second text' });
  const pack = join(agent.home, 'agent-state', agent.name, 'store/1.pack');
  writeFileSync(pack, readFileSync(pack).reverse());
  await agent.undo();
  expect(agent.files()).toEqual({ a: '644 the first text' });
});

test('random trees come back with their bytes and modes, on both machines', async () => {
  let versions = 0;
  const property = async (steps) => {
    const agent = await created();
    const states = [agent.files()];
    for (const edits of steps) if ((await agent.save(edits)).saved) states.push(agent.files());
    const other = machine(agent.name);
    for (const state of states.toReversed().slice(1)) {
      await agent.undo();
      await other.pull();
      expect([agent.files(), other.files()]).toEqual([state, state]);
      versions++;
    }
    if (states.length > 1) await other.redo(states.length - 1);
    await other.pull();
    expect(other.files()).toEqual(states.at(-1));
  };
  await fc.assert(fc.asyncProperty(fc.array(anyEdits, { minLength: 3, maxLength: 5 }), property), {
    seed: 3,
    numRuns: 6,
  });
  expect(versions).toBeGreaterThan(15);
});

test('an admin sees the whole of a history that is longer than a page', async () => {
  const agent = await created();
  const { tree } = await agent.save({ 'notes.md': 'a' }, 'v2');
  const trees = [tree, (await agent.save({ 'notes.md': 'b' }, 'v3')).tree];
  for (let n = 4; n <= 1103; n++)
    await agent.phone.run('agent.save', { tree: trees[n % 2], description: `v${n}` });
  await agent.phone.run('history.undo');

  const args = ['admin', 'history', `agent:${agent.name}`, '--json'];
  const { undo, redo } = (await turnback(args, { home: server.home })).json;
  expect(undo.map(({ label }) => label)).toEqual(Array.from({ length: 1101 }, (_, n) => `v${1102 - n}`));
  expect(redo.map(({ label }) => label)).toEqual(['v1103']);
});
