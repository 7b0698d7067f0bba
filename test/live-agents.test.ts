import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startServer, tempFolder, tempHome, waitFor } from './support/index.js';
import { liveWorkspace } from './support/live.js';
import { lines } from './support/workspace.js';

let server, home;
beforeAll(async () => {
  server = await startServer();
  home = tempHome();
});

const attach = async (options?) => liveWorkspace(await server.user(), home, options);
const summary = (cards) =>
  cards.map(({ kind, text, files = [] }) =>
    `${kind} ${kind === 'reply' ? text : files.map(({ path }) => path)}`.trim(),
  );
const gate = () => {
  const until = join(tempFolder(), 'open');
  return { step: { until }, open: () => writeFileSync(until, '') };
};

test('a message starts the agent, whose tools make cards that undo, whether or not it waits for us', async () => {
  const ws = await attach({ files: { 'a.txt': lines() } });
  const chat = await ws.chat();
  const cards = await chat.turn([
    { say: ['Looking', ' now.'] },
    { write: 'a.txt', text: lines({ 2: 'one' }), early: true },
    { write: 'new/b.txt', text: 'b' },
    { sh: 'echo built > out.txt' },
    { say: 'Done.' },
  ]);
  expect(summary(cards)).toEqual([
    'message',
    'reply Looking now.',
    'edit a.txt',
    'edit new/b.txt',
    'command out.txt',
    'reply Done.',
    'stop',
  ]);
  expect(await chat.status()).toBe('running');
  expect(Object.keys(ws.heard('env')[0].env).filter((name) => /^TURNBACK_(TOKEN|URL)/.test(name))).toEqual(
    [],
  );

  const before = await ws.run('workspace.restore', { checkpoint: cards[4].checkpoint }, { dryRun: true });
  expect(before.files.map(({ path }) => path)).toEqual(['out.txt']);
  await ws.undo({ run: cards[0].id });
  expect(Object.keys(ws.disk()).sort()).toEqual(['a.txt']);
  expect(ws.read('a.txt')).toBe(lines());

  await chat.turn('Go on');
  await chat.turn('And again');
  const [, second, third] = ws.heard('prompt').map(({ prompt }) => JSON.stringify(prompt));
  expect(second).toMatch(/undid.*a\.txt.*Do not re-apply/);
  expect(third).not.toMatch(/undid/);
});

test('streamed text is coalesced, and a page holds the whole reply once', async () => {
  const ws = await attach();
  const words = Array.from({ length: 2000 }, (_, n) => `word${n} `);
  const hold = gate();
  const chat = await ws.chat();
  await chat.send([{ say: words }, hold.step]);
  const said = async () => (await chat.cards()).filter(({ kind }) => kind === 'reply');
  await waitFor(
    'the text to stream',
    async () => (await said()).map(({ text }) => text).join('') === words.join(''),
  );
  expect((await said()).length).toBeLessThan(words.length / 4);
  hold.open();
  await chat.card('stop');
  expect((await said()).map(({ text }) => text)).toEqual([words.join('')]);
});

test('any device answers a permission request, and a hand edit made meanwhile is not the agent’s', async () => {
  const ws = await attach({ files: { 'a.txt': 'old' } });
  const chat = await ws.chat();
  await chat.send([
    { write: 'a.txt', text: 'new', ask: true },
    { sh: 'touch never', ask: true },
  ]);
  const first = await chat.question();
  ws.write({ 'a.txt': 'mine' });
  expect(await ws.run('permission.answer', { id: first.id, option: 'maybe' })).toMatchObject({
    code: 'invalid',
  });
  const phone = await ws.user.device('phone');
  await phone.run('permission.answer', { id: first.id, option: 'yes' });
  expect(await ws.run('permission.answer', { id: first.id, option: 'no' })).toMatchObject({
    code: 'not_found',
  });
  const second = await chat.question();
  expect(second.detail).toBe('touch never');
  await ws.cli('approve', second.id.slice(0, -4), '--deny');
  const { run } = await chat.card('stop');

  expect((await ws.log()).map(({ kind, paths }) => `${kind} ${paths}`)).toEqual([
    'outside a.txt',
    'edit a.txt',
  ]);
  await ws.undo({ run });
  expect(ws.disk()).toEqual({ 'a.txt': expect.stringMatching(/ mine$/) });
});

test('a request to write has its diff, but never the lines of a private file', async () => {
  const ws = await attach({ files: { 'a.txt': 'old\n', '.gitignore': 'local/\n', '.env': 'A=hunter1\n' } });
  const chat = await ws.chat();
  const paths = ['a.txt', '.env', 'local/notes.txt', `${tempFolder()}/outside.txt`];
  await chat.send(paths.map((write, at) => ({ write, text: at ? 'hunter2\n' : 'new\n', ask: true })));
  for (const expected of [/\n-old\n\+new\n$/, /likely secret/, /is ignored/, /not among/]) {
    const { id, diff } = await chat.question();
    expect(diff).toMatch(expected);
    await ws.run('permission.answer', { id, option: 'no' });
  }
  const writes = (await ws.user.events()).flatMap(({ writes }) => writes);
  expect(JSON.stringify(writes.filter(({ path }) => path.startsWith('/permissions/')))).not.toContain(
    'hunter',
  );
});

test('a message waits for the lease and for its own conversation, and undo is busy meanwhile', async () => {
  const ws = await attach();
  const [terminal, chat] = [ws.agent(), await ws.chat('Second')];
  await terminal.prompt('Fix the login bug');
  await terminal.edit('a.txt', 'a');
  await chat.send([{ write: 'b.txt', text: 'b' }]);
  await chat.send([{ write: 'c.txt', text: 'c' }]);
  await chat.agentIs('waiting');
  expect(ws.heard('prompt')).toEqual([]);
  expect(await ws.undo({ change: (await ws.log())[0].id })).toMatchObject({ code: 'busy' });
  await terminal.stop();
  await chat.agentIs('idle');
  const log = await ws.log();
  expect(log.flatMap(({ paths }) => paths)).toEqual(['a.txt', 'b.txt', 'c.txt']);
  expect(new Set(log.map(({ run }) => run)).size).toBe(3);
});

test('stopping a run cancels the turn and its question, and keeps the agent', async () => {
  const ws = await attach();
  const chat = await ws.chat();
  await chat.send([{ write: 'a.txt', text: 'a' }, { write: 'b.txt', text: 'b', ask: true }, gate().step]);
  await chat.question();
  const [edit] = await ws.log();
  await ws.undo({ change: edit.id, stop: true });
  expect(ws.disk()).toEqual({});
  expect((await ws.user.state()).permissions).toEqual({});

  await chat.send([gate().step]);
  await waitFor('the second prompt', () => ws.heard('prompt')[1]);
  expect(await ws.run('run.stop', { conversation: chat.id })).toMatchObject({ kind: 'stop' });
  await chat.turn('Go on');
  expect(new Set(ws.heard('prompt').map(({ pid }) => pid)).size).toBe(1);
});
