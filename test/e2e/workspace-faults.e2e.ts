import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { daemonStatus, stopDaemon } from '#local/daemon';
import { BIN, cleanEnv, describePostgres, postgresUrl, ROOT, runTethered } from '../support/index.js';
import { startServer, tempHome, waitFor } from '../support/index.js';
import { lines, TestWorkspace } from '../support/workspace.js';

/** A longer soak of the property test: `RUNS=50 SEED=1`. */
const RUNS = Number(process.env.RUNS ?? 4);

let server;
beforeAll(async () => (server = await startServer()));

const attach = async (files, home = tempHome()) => TestWorkspace.attach(await server.user(), home, files);

test('a host that is killed at any step of an undo finishes it at its next start, or had not begun', async () => {
  const ws = await attach({ 'a.txt': 'a', 'gone.txt': 'gone' });
  const old = ws.disk();
  const { run } = await ws.agent().turn({ 'a.txt': 'b', 'gone.txt': null, 'new/c.txt': 'c' });
  const edited = ws.disk();
  const seen = { untouched: 0, halfDone: 0 };

  for (let step = 1; ; step++) {
    await stopDaemon(ws.home, 'host');
    const env = cleanEnv({ TURNBACK_HOME: ws.home, FAULT_AT: `${step}` });
    const host = runTethered(
      process.execPath,
      ['--import', join(ROOT, 'test/support/fault-at.js'), BIN, 'host'],
      { env },
    );
    await waitFor('the host to start or die', () => host.stdout || !host.running);
    if (!host.running) continue;
    const command = { id: randomUUID() };
    let answered = false;
    void ws.user.attempt('workspace.undo', { run }, command).then(
      () => (answered = true),
      () => {},
    );
    await waitFor('an answer or a death', () => answered || !host.running);
    await ws.ask('settle').catch(() => {});
    if (!host.stderr.includes('fault at')) break;

    await waitFor('the host to die', () => !host.running);
    await ws.ask('settle');
    const finished = (await ws.user.events()).some((event) => event.command === command.id);
    expect([step, ws.disk()]).toEqual([step, finished ? old : edited]);
    seen[finished ? 'halfDone' : 'untouched']++;
    expect((await ws.user.run('workspace.undo', { run }, command)).events).toHaveLength(3);
    expect(ws.disk()).toEqual(old);
    await ws.run('workspace.redo');
    expect(ws.disk()).toEqual(edited);
  }
  expect(seen.untouched).toBeGreaterThan(0);
  expect(seen.halfDone).toBeGreaterThan(5);
  expect((await ws.log()).filter(({ kind }) => kind === 'outside')).toEqual([]);
});

test('with the host away or frozen, a command is refused, holds up no other stream, and never runs later', async () => {
  const ws = await attach({ 'a.txt': 'a' });
  const { id } = await ws.agent().turn({ 'a.txt': 'b' });
  const { pid } = await daemonStatus(ws.home, 'host');
  process.kill(pid, 'SIGSTOP');
  try {
    const phone = await ws.user.device('phone');
    const { home } = await ws.user.get('/v1/me');
    phone.send('command', { stream: ws.stream, id: 'undo', type: 'workspace.undo', args: { change: id } });
    phone.send('command', {
      stream: home,
      id: 'other',
      type: 'project.create',
      args: { id: 'p', name: 'P' },
    });
    expect(await phone.next('result', 'error')).toMatchObject({ id: 'other', stream: home });
    expect(await phone.next('result', 'error')).toMatchObject({
      id: 'undo',
      status: 409,
      code: 'host_offline',
    });
  } finally {
    process.kill(pid, 'SIGCONT');
  }
  await ws.checkpoint();
  await ws.killHost();
  expect(await ws.undo({ change: id })).toMatchObject({ code: 'host_offline' });
  await ws.ask('settle');
  await ws.checkpoint();
  expect(ws.read('a.txt')).toBe('b');
});

test('with the server away the host goes on recording, through a kill, and sends it all later', async () => {
  const ws = await attach({ 'a.txt': 'a' });
  await server.stop('SIGKILL');
  const agent = ws.agent();
  await agent.prompt('Offline');
  expect(await agent.edit('a.txt', 'b')).toEqual({});
  await agent.stop();
  await ws.killHost();
  await ws.ask('status');
  await server.start();
  const edits = () => ws.user.get(ws.user.route('cards?kinds=edit'));
  const edit = await waitFor('the card', async () => (await edits()).cards[0]);
  await ws.ask('settle');
  await ws.undo({ change: edit.id });
  expect(ws.read('a.txt')).toBe('a');
});

test('saved content that is lost comes from the server; what both have lost deletes nothing', async () => {
  const ws = await attach({ 'a.txt': 'public', '.env': 'A=private' });
  await ws.agent().turn({ 'a.txt': 'b', '.env': 'A=2' });
  const [open, secret] = await ws.log();
  await ws.ask('settle', { trees: true });
  await stopDaemon(ws.home, 'host');
  fs.rmSync(join(ws.home, 'workspaces', ws.stream.split(':')[1], 'store'), { recursive: true });
  await ws.ask('settle');
  await ws.undo({ change: open.id });
  expect((await ws.undo({ change: secret.id })).detail).toContain('.env (its saved content is missing)');
  expect([ws.read('a.txt'), ws.read('.env')]).toEqual(['public', 'A=2']);
  await ws.agent().turn({ 'a.txt': 'c' });
  expect((await ws.ask('status')).trouble).toBeNull();
  expect((await ws.log()).at(-1)).toMatchObject({ kind: 'edit', paths: ['a.txt'] });
});

test(
  'whatever agents, people and commands do, no undo or restore loses a byte, and redo brings back the same',
  async () => {
    const home = tempHome();
    const path = fc.constantFrom('a.txt', 'dir/b.txt', 'dir/deep/c.txt', '.env');
    const act = fc.constantFrom(
      'agent',
      'agent',
      'other',
      'hand',
      'command',
      'change',
      'run',
      'backTo',
      'restore',
    );
    const step = fc.record({
      act,
      path,
      line: fc.integer({ min: 0, max: 20 }),
      pick: fc.nat(),
      keep: fc.boolean(),
    });
    const done = { reversals: 0, merges: 0, conflicts: 0 };
    const files = (disk) => Object.fromEntries(Object.entries(disk).filter(([name]) => !name.endsWith('/')));

    const property = fc.asyncProperty(fc.array(step, { minLength: 30, maxLength: 30 }), async (steps) => {
      const ws = await attach({ 'a.txt': lines(), 'dir/b.txt': lines() }, home);
      const agents = { agent: ws.agent(), other: ws.agent(), command: ws.agent() };
      for (const [at, { act, path, line, pick, keep }] of steps.entries()) {
        const text = ws.read(path);
        const content =
          line === 0 && text !== null
            ? null
            : (text ?? lines()).split('\n').with(line, `${act} ${at}`).join('\n');
        if (act === 'hand') ws.write({ [path]: content });
        else if (act === 'command')
          await agents.command.command({ [path]: content }).then(() => agents.command.stop());
        else if (act in agents) await agents[act].turn({ [path]: content });
        else {
          const cards = await ws.cards(`kinds=${act === 'restore' ? 'checkpoint' : 'edit'}`);
          const card = cards[pick % cards.length];
          if (!card) continue;
          const before = ws.disk();
          const made = await (act === 'restore'
            ? ws.run('workspace.restore', { checkpoint: card.id })
            : ws.undo({ [act]: act === 'change' ? card.id : card.run }));
          const after = ws.disk();
          if (!made || made.code) {
            expect([undefined, 'conflict', 'nothing_to_undo']).toContain(made?.code);
            expect(after).toEqual(before);
            done.conflicts += Number(made?.code === 'conflict');
            continue;
          }
          done.reversals++;
          done.merges += Number(made.files.some(({ merged }) => merged));
          // No undo takes away a line that a person wrote.
          const hands = (disk) => Object.values(disk).flatMap((file) => file.match(/hand \d+/g) ?? []);
          if (act !== 'restore') expect(hands(after)).toEqual(expect.arrayContaining(hands(before)));
          const redone = await ws.run('workspace.redo');
          expect(files(ws.disk())).toEqual(files(before));
          if (!keep) continue;
          await ws.undo({ change: redone.id });
          expect(files(ws.disk())).toEqual(files(after));
        }
      }
    });
    await fc.assert(property, {
      seed: Number(process.env.SEED ?? 7),
      numRuns: RUNS,
      endOnFailure: true,
    });
    expect(Math.min(...Object.values(done))).toBeGreaterThan(0);
    expect(await server.admin.post('/v1/admin/verify', {})).toMatchObject({ status: 'verified' });
  },
  60_000 * RUNS,
);

describePostgres('on two nodes', () => {
  test('an undo asked of one reaches the host on the other', async () => {
    const settings = { home: tempHome(), env: { TURNBACK_DATABASE_URL: await postgresUrl() } };
    const [one, two] = await Promise.all([startServer(settings), startServer(settings)]);
    const ws = await TestWorkspace.attach(await one.user(), tempHome(), { 'a.txt': 'a' });
    const { id } = await ws.agent().turn({ 'a.txt': 'b' });
    const phone = ws.user.via(two);
    expect((await phone.run('workspace.undo', { change: id })).events).toMatchObject([
      { kind: 'undo', entry: id },
    ]);
    expect(ws.read('a.txt')).toBe('a');
    expect(await phone.get(phone.route(`cards/${id}`))).toMatchObject({ undone: true });
  });
});
