import { BIN, cleanEnv, runTethered, startServer, turnback, waitFor } from './support/index.js';

let server;
beforeAll(async () => {
  server = await startServer();
});

const cliOf =
  (user) =>
  (...args) =>
    turnback(['session', ...args], { env: user.env });

test('makes, changes, lists and undoes sessions by title', async () => {
  const user = await server.user();
  const cli = cliOf(user);
  await user.run('project.create', { id: 'p', name: 'Website' });
  await user.run('session.create', { id: 'b', title: 'Line\nbreak \x1b[2J' });
  const id = (await cli('new', 'Fix login', '--project', 'Website')).stdout.trim();
  expect((await cli('move', 'b', '--before', 'Fix login')).code).toBe(0);
  const listed = (await cli('list')).stdout;
  expect(listed).toMatch(new RegExp(`\\nb .*Website.*Line\\\\nbreak \\\\u001b\\[2J\\n${id} .*Fix login\\n$`));

  expect((await cli('archive', 'Fix login', 'b')).stdout).toBe('Archived 2 sessions\n');
  expect((await cli('list', '--archived', '--json')).json.sessions).toHaveLength(2);
  expect((await cli('undo')).stdout).toBe('Undid: Archived 2 sessions\n');
  expect((await cli('history')).stdout).toMatch(/redo next .* Archived 2 sessions\nundo next .* Moved/);
});

test('renames a project, and warns when sharing with an unknown user', async () => {
  const user = await server.user();
  const cli = cliOf(user);
  await user.run('project.create', { id: 'p', name: 'Website' });
  const [renamed, shared] = await Promise.all([
    cli('project', 'rename', 'Website', 'Shop'),
    cli('share', 'bbo', 'editor'),
  ]);
  expect(renamed.stdout).toBe('Renamed the project Website to Shop\n');
  expect(shared).toMatchObject({ code: 0, stderr: expect.stringContaining('Nobody named “bbo”') });
});

test('an owner can step down only for someone who can sign in', async () => {
  const [user, other] = [await server.user(), await server.user()];
  const team = user.on(`space:${user.name}`);
  await team.run('stream.create');
  await team.run('member.set', { user: 'bbo', role: 'owner' });
  const stepDown = (role) => cliOf(user)('share', user.name, role, '--space', team.stream);
  for (const refused of await Promise.all(['viewer', 'none'].map(stepDown)))
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('bbo has never signed in') });
  await team.run('member.set', { user: other.name, role: 'owner' });
  expect(await stepDown('none')).toMatchObject({ code: 0, stdout: `Removed ${user.name}\n` });
});

test('says why it refused, and what an undo left alone', async () => {
  const [user, other] = [await server.user(), await server.user()];
  const cli = cliOf(user);
  await user.run('member.set', { user: other.name, role: 'editor' });
  for (const id of ['a', 'b']) await user.run('session.create', { id, title: 'Twin' });
  const refused = await Promise.all([
    cli('redo'),
    cli('pin', 'Twin'),
    cli('pin', 'Nobody'),
    cli('snooze', 'a'),
  ]);
  expect(refused.map(({ code, stdout, stderr }) => [code, stdout, stderr])).toEqual([
    [1, '', 'turnback: Nothing to redo\n'],
    [1, '', expect.stringContaining('2 sessions are called “Twin”')],
    [1, '', expect.stringContaining('There is no session “Nobody”')],
    [2, '', expect.stringContaining('--for or --until')],
  ]);

  const { seq } = await user.run('session.rename', { id: 'a', title: 'Mine' });
  await other.on(user.stream).run('session.rename', { id: 'a', title: 'Theirs' });
  expect(await cli('undo')).toMatchObject({
    code: 1,
    stdout: 'Could not undo: Renamed “Twin” to “Mine”\n  Left “Theirs”: it has changed since\n',
    stderr: expect.stringContaining(`turnback session revert ${seq} --force`),
  });
  await cli('revert', `${seq}`, '--force');
  expect((await user.state()).sessions.a.title).toBe('Twin');
});

test('watch prints old and new events, and ends when its token does', async () => {
  const user = await server.user();
  const watch = runTethered(process.execPath, [BIN, 'watch', '--after', '0', '--json'], {
    env: cleanEnv(user.env),
  });
  await waitFor('the first event', () => watch.stdout);
  await user.run('session.create', { id: 'a', title: 'Live' });
  await waitFor('the second event', () => watch.stdout.includes('Live'));
  await server.admin.request('DELETE', `/v1/admin/tokens/${user.tokenId}`);
  await waitFor('it to end', () => !watch.running);
  const types = watch.stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line).type);
  expect([types, await watch.stop()]).toEqual([['stream.create', 'session.create'], 1]);
});
