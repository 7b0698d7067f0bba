import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startServer, tempFolder, tempHome, waitFor } from '../support/index.js';
import { allGone, liveWorkspace, processState } from '../support/live.js';

let server, home;
beforeAll(async () => {
  server = await startServer();
  home = tempHome();
});

const attach = async (options?) => liveWorkspace(await server.user(), home, options);
const gate = () => {
  const until = join(tempFolder(), 'open');
  return { step: { until }, open: () => writeFileSync(until, '') };
};

test('pause, stop, archive and close leave no descendant; undo starts nothing; a message resumes', async () => {
  const ws = await attach();
  const chat = await ws.chat();
  const { id } = chat;
  for (const [index, verb] of ['pause', 'stop', 'archive', 'close'].entries()) {
    await chat.send([{ spawn: true }, gate().step]);
    const family = await ws.family(index);
    expect(family.map(processState)).toEqual(Array(4).fill('running'));
    await ws.list.run(`session.${verb}`, verb === 'stop' ? { id } : { ids: [id] });
    await allGone(family);
    if (verb !== 'stop') await ws.list.run('history.undo');
    await chat.agentIs(undefined);
    expect(await chat.status()).toBe('ended');
    expect((await ws.user.state()).leases).toEqual({});
  }
  // Wishes are heard in order, so once this one is granted the undos have been heard too.
  await (await ws.chat('Other')).turn('Hello');
  expect([ws.heard('opened').length, ws.heard('loaded').length]).toEqual([2, 3]);
  expect(new Set(ws.heard('prompt').map(({ sessionId }) => sessionId)).size).toBe(2);
  expect(JSON.stringify(await chat.cards())).not.toContain('An old reply');
});

test('only the machine’s user and those allowed there can prompt, and never a terminal’s conversation', async () => {
  const [owner, guest] = [await server.user(), await server.user()];
  const team = await owner.create('space');
  await team.run('member.set', { user: guest.name, role: 'editor' });
  const ws = await liveWorkspace(owner, home);
  const chat = await ws.chat('Shared', team);
  await chat.send('Run this', guest.on(team.stream));
  expect((await chat.card('warning')).label).toMatch(/refused.*turnback workspace allow/);

  const terminal = ws.agent();
  await terminal.turn({ 'a.txt': 'a' });
  await owner.run('session.message', { id: terminal.id, text: 'Hello' });
  await waitFor('the refusal', async () => (await ws.cards('kinds=warning'))[1]?.label.includes('terminal'));
  expect(ws.heard('opened')).toEqual([]);

  await ws.ask('allow', { user: guest.name, allow: true });
  await chat.send('Now run this', guest.on(team.stream));
  await chat.card('stop');
  expect(ws.heard('prompt').map(({ prompt }) => prompt.at(-1).text)).toEqual(['Now run this']);
});

test('an attachment reaches the agent from outside the folder, and a restart gives a new process and no prompt', async () => {
  const ws = await attach();
  const chat = await ws.chat();
  const { id } = chat;
  const blob = createHash('sha256').update('notes').digest('hex');
  await ws.list.request('PUT', ws.list.route(`blobs/${blob}`), { body: 'notes' });
  await ws.list.run('session.message', {
    id,
    text: 'Read it',
    attachments: [{ blob, name: '../../notes.txt' }],
  });
  await chat.card('stop');
  const [{ pid, prompt }] = ws.heard('prompt');
  expect([readFileSync(new URL(prompt[1].uri).pathname, 'utf8'), ws.disk()]).toEqual(['notes', {}]);
  expect(prompt[1].uri).toContain(blob);

  await ws.list.run('session.restart', { id });
  await chat.becomes('running');
  expect([processState(pid), ws.heard('loaded').length, ws.heard('prompt').length]).toEqual(['gone', 1, 1]);
});

describe('a session ends with the reason on a card', () => {
  test.each([
    ['a missing agent', ['/no/such/agent'], /could not be started: there is no such program/],
    [
      'one that quits at once',
      ['sh', '-c', 'echo not json; echo "Log in first" >&2; exit 41'],
      /exited with code 41: Log in first/,
    ],
    ['no agent', null, /No agent is set up.*turnback workspace agent/],
  ])('%s', async (_name, argv, reason) => {
    const ws = await attach({ argv });
    if (!argv) await ws.ask('agent', { setup: null });
    const chat = await ws.chat();
    await chat.send('Hello');
    expect((await chat.card('warning')).label).toMatch(reason);
    await chat.becomes('ended');
  });

  test('a crash, after which an agent that can’t load a session is given the conversation so far', async () => {
    const ws = await attach({ flags: ['--forgetful'] });
    const chat = await ws.chat();
    await chat.send([
      { say: 'I was saying', spawn: true },
      { write: 'a.txt', text: 'a' },
      { crash: 'Out of memory' },
    ]);
    expect((await chat.card('warning')).label).toMatch(/exited with code 3: Out of memory/);
    await chat.becomes('ended');
    await allGone(await ws.family());
    expect(await ws.log()).toMatchObject([{ kind: 'edit', paths: ['a.txt'] }]);
    await chat.turn('Go on');
    expect(ws.heard('prompt')[1].prompt[0].text).toContain('You: I was saying');
  });
});

test('no agent or command inherits a credential, from the host or from the shell', async () => {
  const ws = await liveWorkspace(await server.user(), tempHome());
  const kept = {
    TURNBACK_IMAGE_KEY: 'image-key-7f3a',
    TURNBACK_DATABASE_URL: 'postgres://u:pw-7f3a@127.0.0.1/x',
  };
  await ws.killHost();
  const dump = join(tempFolder(), 'env');
  const argv = ['sh', '-c', `env > ${dump}.new; mv ${dump}.new ${dump}`];
  await ws.turnback(['workspace', 'run', '--', ...argv], { env: { ...ws.env, ...kept } });
  await (await ws.chat()).turn('Hello');
  await waitFor('the command', () => existsSync(dump));
  const seen = readFileSync(dump, 'utf8') + JSON.stringify(ws.heard('env'));
  expect(seen.match(/TURNBACK_HOME/g)).toHaveLength(2);
  for (const value of [...Object.values(kept), ws.env.TURNBACK_TOKEN]) expect(seen).not.toContain(value);
});
