/** A stream that is opened without its kind, and with it only later. */
import fc from 'fast-check';
import { memoryStorage } from '#client';
import { tempFolder } from './support/index.js';
import { startNetwork } from './support/network.js';
import { indexedTracker, privateIssues } from './support/queries.js';

const [open, ruled] = [indexedTracker(), indexedTracker({ name: 'ruled', access: privateIssues })];

let network;
beforeAll(async () => {
  network = await startNetwork({ kinds: [open, ruled], home: tempFolder() });
});

const put = (id, record) => ['write', { changes: [{ put: 'issues', id, record }] }];
const ALL = { collection: 'issues', ids: ['a', 'b'] };

async function start(kind, options?) {
  const owner = await (await network.user()).create(kind.name);
  const user = (await network.user()).on(owner.stream);
  await owner.run('member.set', { user: user.name, role: 'editor' });
  for (const id of ALL.ids) await owner.run(...put(id, { title: 'First' }));
  const entries = new Map();
  const device = network.device(user, { storage: memoryStorage(entries) });
  const openOn = (on, as?) => {
    const stream = on.client.open(user.stream, as, options);
    if (options) stream.query(ALL);
    return stream;
  };
  await openOn(device).synced();
  return { owner, user, device, openOn, stored: () => [...entries.values()].join() };
}

/** Waits until a stream has all that was committed. */
const caughtUp = (stream) => stream.run('write', { changes: [] });

const step = fc.tuple(fc.boolean(), fc.constantFrom('a', 'b'), fc.nat(7));
const commandOf = (id, n, at) =>
  [
    ['vote', { id }],
    ['vote', { id }, { group: 'drag' }],
    ['set', { id, fields: { title: `Title ${at}` } }, { group: 'drag' }],
    ['set', { id, fields: { rank: `${at}` } }],
    ['set', { id: 'b', fields: { private: id === 'a' } }],
    ['history.undo'],
    ['history.redo'],
  ][n];

test.each([
  ['whole', open, undefined],
  ['under read rules', ruled, undefined],
  ['with queries', open, { sync: 'queries' }],
])('%s, it undoes offline as if it had had the kind all along', async (_, kind, options) => {
  let undone = 0;
  for (const steps of fc.sample(fc.array(step, { minLength: 12, maxLength: 20 }), { seed: 3, numRuns: 4 })) {
    const { owner, user, device, openOn } = await start(kind, options);
    const other = network.device(user);
    const expected = openOn(other, kind);
    await expected.synced();
    for (const [at, [isOwn, id, n]] of steps.entries()) {
      const command = commandOf(id, n, at);
      if (command) await (isOwn ? user : owner).attempt(...command);
      else await device.reload();
      await caughtUp(openOn(device));
    }
    await caughtUp(expected);
    for (const each of [device, other]) each.set('offline');
    const late = openOn(device, kind);
    for (let left = expected.history.undo; left >= 0; left--, undone++) {
      expect(late.history.entries.undo).toEqual(expected.history.entries.undo);
      const values = ({ state }) => Object.values(state.issues).map((issue) => ({ ...issue, updatedAt: 0 }));
      expect(values(late)).toEqual(values(expected));
      for (const stream of [late, expected]) void stream.undo();
    }
  }
  expect(undone).toBeGreaterThan(8);
});

test('a record that becomes hidden leaves its storage', async () => {
  const { owner, device, openOn, stored } = await start(ruled);
  await owner.run('set', { id: 'a', fields: { title: 'Secret' } });
  await owner.run('set', { id: 'b', fields: { title: 'x'.repeat(200_000) } });
  await caughtUp(openOn(device));
  await device.client.saved();
  expect(stored()).toContain('Secret');
  await owner.run('set', { id: 'a', fields: { private: true } });
  await caughtUp(openOn(device));
  await device.reload();
  expect(stored()).not.toContain('Secret');
});

test.each([false, true])('it drops many events, and fetches the history (reloaded: %s)', async (reloaded) => {
  const { owner, user, device, openOn, stored } = await start(open);
  await user.run('vote', { id: 'a' });
  for (const letter of 'abcdefghijkl')
    await owner.run('set', { id: 'b', fields: { title: letter.repeat(200_000) } });
  await caughtUp(openOn(device));
  await device.client.saved();
  expect(stored().length).toBeLessThan(1_000_000);
  if (reloaded) await device.reload();
  const late = openOn(device, open);
  await late.ready();
  expect((await late.undo()).outcome).toBe('applied');
  await late.synced();
  expect(late.history.entries.redo).toHaveLength(1);
  device.set('offline');
  void late.redo();
  expect(late.state.issues.a.votes).toBe(1);
});
