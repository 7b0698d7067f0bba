/** What the system stream says of an admin's actions, and which events count as taken back. */
import { join } from 'node:path';
import { ROOT, startServer, turnback, waitFor } from './support/index.js';

let server, admin;
beforeAll(async () => {
  server = await startServer();
  ({ admin } = server);
});

const since = '2020-01-01T00:00:00.000Z';
const post = (route, body = {}) => admin.post(`/v1/admin/${route}`, body);
const search = async (query) => (await admin.get(`/v1/admin/events?${query}`)).events;
const latest = (limit = 1) => search(`stream=system:admin&order=newest&limit=${limit}`);
const rename = (who, id, title) => who.run('session.rename', { id, title });

/** A user with the sessions `a` and `b`, at seq 3, and an agent of theirs. */
async function withAgent() {
  const user = await server.user();
  for (const id of ['a', 'b']) await user.run('session.create', { id, title: id });
  return [user, await user.device('agent:wild'), { actor: user.name, device: 'agent:wild', since }];
}

test('a revert that is refused is recorded as refused, with its range and streams', async () => {
  const [user, agent, request] = await withAgent();
  await rename(agent, 'a', 'junk');
  await rename(user, 'a', 'mine');
  const { id } = await post('reverts', request);
  const [outcome, start] = await latest(2);
  expect(start).toMatchObject({ type: 'admin.start', label: expect.stringMatching(/^Started to revert/) });
  expect(outcome).toMatchObject({
    type: 'admin.revert',
    command: id,
    label: `Could not revert the work of ${user.name} on agent:wild from ${since} until ${outcome.details.until} (${user.stream}: refused)`,
    details: { ...request, outcome: 'refused', outcomes: [{ stream: user.stream, code: 'conflict' }] },
  });
  await post(`reverts/${id}/undo`);
  expect((await latest())[0].label).toMatch(/^Found nothing to undo/);
});

test('an undo and a redo of a revert are recorded as they ended', async () => {
  const [user, agent, request] = await withAgent();
  await rename(agent, 'a', 'junk');
  const { id } = await post('reverts', request);
  const said = async (direction) => {
    await post(`reverts/${id}/${direction}`);
    const [{ type, label, details }] = await latest();
    expect([type, details]).toMatchObject([`admin.${direction}`, { ...request, streams: [user.stream] }]);
    return `${details.outcome}: ${label.split(' the revert of')[0]}`;
  };
  expect(await said('redo')).toBe('refused: Could not redo');
  expect(await said('undo')).toBe('applied: Undid');
  expect(await said('redo')).toBe('applied: Redid');
  await rename(user, 'a', 'mine');
  expect(await said('undo')).toMatch(/^(failed|refused): Could not undo$/);
});

test('a bulk revert is linked to the events that it took back, and not to those that it skipped', async () => {
  const [user, agent, request] = await withAgent();
  await rename(agent, 'a', 'junk');
  await rename(agent, 'b', 'junk');
  await agent.run('session.archive', { ids: ['a', 'b'] });
  await user.run('session.unarchive', { ids: ['b'] });
  await rename(user, 'b', 'mine');
  await post('reverts', request);
  expect((await latest())[0]).toMatchObject({
    label: expect.stringMatching(/^Partly reverted/),
    details: { outcome: 'partial', outcomes: [{ seq: 9, events: 3 }] },
  });
  const takers = async (seq) => (await search(`stream=${user.stream}&target=${seq}`)).map(({ seq }) => seq);
  expect(await Promise.all([3, 4, 5, 6, 7].map(takers))).toEqual([[], [9], [], [9], []]);
  const { stdout } = await turnback(['audit', 'log', '--stream', user.stream], { env: admin.env });
  expect(stdout).toContain('revert of 4; skipped records of 6, 5');
});

test('an export or a backup is recorded as done only once all of it has been sent', async () => {
  await admin.request('POST', '/v1/admin/export', { json: { streams: ['space:none'] } });
  expect(await latest()).toMatchObject([
    { type: 'admin.export', label: 'Could not export space:none', details: { outcome: 'refused' } },
  ]);
  await post('export');
  await post('backup');
  expect((await latest(4)).map(({ label }) => label)).toEqual([
    'Took a backup',
    'Started to take a backup',
    'Exported the log',
    'Started to export the log',
  ]);

  // More than the sockets' buffers hold, so that the server is still sending when the reader leaves.
  const user = await server.user();
  for (let n = 0; n < 30; n++) {
    const writes = [{ op: 'add', path: `/items/i${n}`, value: { text: 'x'.repeat(400_000) } }];
    await user.run('items.write', { label: 'Wrote', writes });
  }
  const response = await fetch(`${server.url}/v1/admin/export`, {
    method: 'POST',
    headers: { authorization: `Bearer ${admin.token}`, 'content-type': 'application/json' },
    body: '{}',
  });
  await response.body.cancel();
  expect(await waitFor('the outcome', async () => (await latest())[0].details.outcome)).toBe('interrupted');
});

test('a revert that a shutdown interrupts says so, and gives the id that undoes it', async () => {
  const own = await startServer({ args: ['--kinds', join(ROOT, 'test/support/stopping-kind.js')] });
  const user = await (await own.user()).create('stopping');
  await user.run('add', { id: 'a' });
  const json = { actor: user.name, since };
  const { status, body } = await own.admin.request('POST', '/v1/admin/reverts', { json });
  expect([status, body.detail]).toEqual([503, expect.stringContaining('may have changed some streams')]);
  await own.stop();
  await own.start();
  expect((await user.state()).notes).toEqual({});
  await own.admin.post(`/v1/admin/reverts/${/id is ([\w-]+)/.exec(body.detail)[1]}/undo`, {});
  expect((await user.state()).notes).toEqual({ a: {} });
});
