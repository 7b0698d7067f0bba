/** Queries on values that an index doesn't expect, on text, at their limits, and through a person's erasure. */
import { memoryStorage } from '#client';
import { collection } from '#engine';
import { QUERY_LIMITS } from '#protocol';
import { tempFolder, waitFor } from './support/index.js';
import { startNetwork } from './support/network.js';
import { trackerKind } from './support/tracker-kind.js';

const ORDERS = ['', 'a', 'B', 0, 2, 10, -1.5, Infinity, NaN, null, undefined, true, [1], new Date(5)];

const kind = trackerKind({
  collections: { issues: collection({ fields: { body: 'text' }, personal: ['title'] }) },
  indexes: {
    open: { of: 'issues', group: ({ closed }) => (closed ? undefined : null), order: ({ at }) => ORDERS[at] },
    byTitle: { of: 'issues', group: () => null, order: ({ title }) => title.toLowerCase() },
  },
});
const idsOf = ({ rows }) => rows.map(({ id }) => id);
const put = (id, record) => ({ changes: [{ put: 'issues', id, record }] });

let network;
beforeAll(async () => {
  network = await startNetwork({ kinds: [kind], home: tempFolder() });
});

async function start() {
  const owner = await (await network.user()).create(kind.name);
  const entries = new Map();
  const device = network.device(owner, { storage: memoryStorage(entries) });
  const org = device.client.open(owner.stream, kind, { sync: 'queries' });
  return { owner, device, org, entries };
}

test('windows and pages agree on one order, whatever values an untyped kind orders by', async () => {
  const { owner, org } = await start();
  const [first, last] = [false, true].map((reverse) => org.query({ index: 'open', limit: 4, reverse }));
  await org.synced();
  let seed = 7;
  const below = (count) => (seed = (seed * 48271) % 2147483647) % count;
  const page = (rest) => owner.get(owner.route(`records?index=open${rest}`));
  for (let round = 0; round < 60; round++) {
    await org.run('write', put(`i${below(14)}`, { round, at: below(ORDERS.length), closed: !below(6) }));
    const all = idsOf(await page(''));
    expect([idsOf(first), idsOf(last)]).toEqual([all.slice(0, 4), all.toReversed().slice(0, 4)]);
  }
  const paged = [];
  for (let next = await page('&limit=1'); next.cursor; next = await page(`&limit=1&after=${next.cursor}`))
    paged.push(...idsOf(next));
  expect(paged).toEqual(idsOf(await page('')));
});

test('a query whose index throws fails alone', async () => {
  const { owner, org } = await start();
  await owner.run('write', put('untitled', {}));
  await expect(org.query({ index: 'byTitle' }).ready()).rejects.toThrow(
    'An index of the kind tracker failed',
  );
  expect(await org.query({ index: 'open' }).ready()).toHaveLength(1);
});

test('one query too many is refused, and the others are answered', async () => {
  const { org } = await start();
  const queries = Array.from({ length: QUERY_LIMITS.open + 1 }, (_, n) =>
    org.query({ index: 'open', group: `${n}` }),
  );
  await org.synced();
  expect(queries.flatMap(({ error }) => error?.code ?? [])).toEqual(['too_large']);
});

test('an undo shows the text of a record that left its window as it was left', async () => {
  const { owner, org } = await start();
  await owner.run('write', put('a', { body: 'one' }));
  await org.query({ index: 'open' }).ready();
  await org.run('set', { id: 'a', fields: { body: 'one two', closed: true } });
  const undone = org.undo();
  expect(org.state.issues.a.body).toBe('one two');
  await undone;
  expect(org.state.issues.a).toEqual({ body: 'one' });
});

test('erasing a person reaches the open queries and the storage of the others', async () => {
  const { owner, device, org, entries } = await start();
  const author = (await network.user()).on(owner.stream);
  await owner.run('member.set', { user: author.name, role: 'editor' });
  await author.run('write', put('a', { title: 'Personal words' }));
  const open = org.query({ index: 'open' });
  expect((await open.ready())[0].record.title).toBe('Personal words');
  await network.admin.post(`/v1/admin/users/${author.name}/erase`, {});
  await waitFor('the erasure', () => open.rows[0].record.title !== 'Personal words');
  await device.client.saved();
  expect([...entries].join()).not.toMatch(new RegExp(`Personal words|${author.name}`));
});
