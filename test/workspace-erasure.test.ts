/** Nothing that a host holds of an erased workspace comes back. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { dataFolder } from '#plugins/workspace/host/storage/config';
import { startServer, tempFolder, tempHome, waitFor } from './support/index.js';
import { createBranch, liveWorkspace, repository } from './support/live.js';
import { summary, TestWorkspace } from './support/workspace.js';

let server, home;
beforeAll(async () => ([server, home] = [await startServer(), tempHome()]));

const erase = (ws, what = { texts: ['zebedee'] }) =>
  server.admin.post(`/v1/admin/streams/${ws.stream}/erase`, what);

/** The workspace's rows that hold the name. A backup has every column, so it shows the requests too. */
async function leaks({ stream }) {
  const rows = gunzipSync(await server.admin.post('/v1/admin/backup'))
    .toString()
    .split('\n');
  const own = rows.filter((row) => row.includes(`"stream":"${stream}"`));
  expect(own.length).toBeGreaterThan(3);
  return own.filter((row) => /zebedee/i.test(row));
}

const heldBy = (ws) =>
  ['ledger', 'sent'].map((name) => readFileSync(join(dataFolder(home, ws.stream), name), 'utf8')).join();

/** Runs `work` while the server is at an address that no host knows. */
async function outOfReach(work) {
  const { port } = server;
  await server.stop();
  server.port = 0;
  await server.start();
  await work();
  await server.stop();
  server.port = port;
  await server.start();
}

test.each([
  ['its text', () => ({ texts: ['zebedee'] })],
  ['its record', (id) => ({ paths: [`/conversations/${id}`, '/leases/main'] })],
])('a run that is open when %s is erased goes on without it', async (_, what) => {
  const ws = await TestWorkspace.attach(await server.user(), home, { 'a.txt': 'a' });
  const agent = ws.agent();
  await agent.prompt('Write to Zebedee');
  await agent.use(agent.running('mail Zebedee'), async () => {
    await ws.ask('settle');
    await erase(ws, what(agent.id));
    ws.write({ 'b.txt': 'b' });
  });
  await agent.turn({ 'a.txt': 'c' }, 'Go on');
  await agent.prompt('And on');
  await ws.run('run.stop', { conversation: agent.id });
  expect(summary(await ws.log())).toEqual(['command b.txt', 'edit a.txt']);
  expect((await ws.cards()).at(-1).label).toMatch(/^You freed the folder from “.*\[erased]”/);
  expect(await leaks(ws)).toEqual([]);
  expect(heldBy(ws)).not.toMatch(/zebedee/i);
});

test('an idle host drops its copies at once', async () => {
  const ws = await TestWorkspace.attach(await server.user(), home, { 'a.txt': 'a' });
  await ws.agent().turn({ 'a.txt': 'b' }, 'Write to Zebedee');
  expect(heldBy(ws)).toMatch(/zebedee/i);
  await erase(ws);
  await waitFor('the host to drop the text', () => !/zebedee/i.test(heldBy(ws)), 15_000);
});

test('a host that was offline drops what it recorded before the erasure, and sends what came after', async () => {
  const ws = await TestWorkspace.attach(await server.user(), home, { 'a.txt': 'a' });
  const [known, unsent, later] = [ws.agent(), ws.agent(), ws.agent()];
  await known.turn({ 'a.txt': 'b' }, 'Write to Zebedee');
  await outOfReach(async () => {
    await unsent.prompt('Call Zebedee');
    await unsent.command({ 'a.txt': 'c' }, 'dial Zebedee');
    await unsent.hook('Stop', { last_assistant_message: 'Zebedee is out' });
    await erase(ws);
    for (const [at, agent] of [known, unsent, later].entries()) {
      await agent.prompt(`Step ${at}`);
      await agent.edit(`${at}.txt`, 'new');
      await agent.stop();
    }
  });
  expect(summary(await ws.log())).toEqual(['edit 0.txt', 'edit 1.txt', 'edit 2.txt']);
  const { conversations } = await ws.user.state();
  const titles = [known, unsent, later].map(({ id }) => conversations[id].title);
  expect(titles).toEqual(['Write to [erased]', '[erased]', 'Step 2']);
  expect(await leaks(ws)).toEqual([]);
  expect(JSON.stringify(await ws.user.on((await ws.user.get('/v1/me')).home).events())).not.toMatch(/Call Z/);
  expect(heldBy(ws)).not.toMatch(/zebedee/i);
}, 240_000);

test('a host that was stopped repeats no command, branch name or path', async () => {
  const root = repository({ 'Zebedee/app/a.txt': 'a' });
  const ws = await TestWorkspace.attach(await server.user(), home, {}, join(root, 'Zebedee/app'));
  await ws.user.run('workspace.configure', { worktrees: true });
  const agent = ws.agent();
  await agent.turn({ 'a.txt': 'b' }, 'Write to Zebedee');
  const { name, path } = await createBranch(ws, agent.id);
  expect((await ws.cli('run', '--', 'sh', '-c', 'sleep 600 # Zebedee')).code).toBe(0);
  await ws.turnback(['stop']);
  await erase(ws);

  await ws.log();
  writeFileSync(join(path, 'new.txt'), 'on the branch');
  expect(await ws.run('branch.apply', { branch: agent.id })).toMatchObject({ kind: 'apply' });
  expect(await ws.run('branch.discard', { branch: agent.id })).toMatchObject({ event: 'discarded' });
  await ws.ask('allow', { user: 'bob', allow: true });
  await ws.ask('settle', { trees: true });
  expect(ws.read('new.txt')).toBe('on the branch');
  expect((await ws.ask('branches')).branches).toMatchObject([{ branch: name }]);
  expect((await ws.cards()).find(({ kind }) => kind === 'resume').stopped).toHaveLength(1);
  expect(await leaks(ws)).toEqual([]);
}, 240_000);

test('a reply that is under way, and a message that waits, are blanked', async () => {
  const ws = await liveWorkspace(await server.user(), home);
  const [chat, gate] = [await ws.chat(), join(tempFolder(), 'gate')];
  await chat.send([{ say: 'Dear Zebedee' }, { until: gate }, { say: ', hello' }]);
  await chat.card('reply');
  await chat.send('Thank Zebedee');
  await waitFor('the queue', async () => (await ws.user.state()).agents[chat.id].queued.length);
  await erase(ws);
  writeFileSync(gate, '');
  await waitFor(
    'both runs',
    async () => (await chat.cards()).filter(({ kind }) => kind === 'stop').length > 1,
  );
  expect(await chat.turn('Go on')).toMatchObject([{ text: 'Go on' }, { text: 'Done.' }, { kind: 'stop' }]);
  expect(await leaks(ws)).toEqual([]);
});
