/**
 * Several users with moving windows, on two nodes, over a network that delays and loses frames, with reloads and
 * changes of who may read what. Set `SEEDS` for a longer run.
 */
import { setImmediate as tick } from 'node:timers/promises';
import { memoryStorage } from '#client';
import { byRecord, patched } from '#engine';
import { openDatabase } from '#log/database/open';
import { describePostgres, postgresUrl } from './support/index.js';
import { startNetwork } from './support/network.js';
import { indexedTracker, naiveAnswer, pathsIn, privateIssues, readableBy } from './support/queries.js';

const SEEDS = Array.from({ length: Number(process.env.SEEDS ?? 6) }, (_, n) => n + 1);
const STEPS = 600;
const USERS = ['ada', 'bob', 'cy'];
const kind = indexedTracker({ access: privateIssues });

function randomOf(seed) {
  const next = () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  const below = (count) => Math.floor(next() * count);
  return { below, pick: (list) => list[below(list.length)] };
}

/** The state after each event, by `seq`. */
function statesOf(events) {
  const states = [Object.fromEntries(kind.collections.map((name) => [name, {}]))];
  for (const { writes } of events) {
    const state = { ...states.at(-1) };
    for (const record of byRecord(writes)) {
      const { collection, id } = record;
      const { [id]: before, ...others } = state[collection];
      const after = patched(before, record);
      state[collection] = after ? { ...others, [id]: after } : others;
    }
    states.push(state);
  }
  return states;
}

const mustHold = (state, queries) =>
  new Set([
    ...pathsIn({ members: state.members }),
    ...queries.flatMap((query) => naiveAnswer(state, query).paths),
  ]);

/** Checks that no frame of a socket brought a record that its queries at the time didn't call for. */
function checkWire({ sent, received }, user, states) {
  const requests = sent.filter(({ event }) => event === 'subscribe' || event === 'query');
  const asked = new Map();
  for (const { data } of requests)
    for (const [name, query] of Object.entries(data.queries))
      if (query) asked.set(name, { ...query, limit: Math.max(query.limit, asked.get(name)?.limit ?? 0) });
  let open = new Map();
  for (const { event, data } of received.map((text) => JSON.parse(text))) {
    expect(['welcome', 'rows', 'resubscribe', 'result', 'error', 'pong']).toContain(event);
    if (event !== 'rows') continue;
    if (data.committed) open = new Map();
    for (const [name, window] of Object.entries(data.windows)) {
      if (window) open.set(name, { ...asked.get(name), limit: window.limit });
      else open.delete(name);
    }
    const allowed = mustHold(readableBy(user, states[data.seq]), [...open.values()]);
    const written = byRecord(data.writes.filter(({ op, path }) => op !== 'remove' || path.split('/')[3]));
    const extra = written.filter(({ collection, id }) => !allowed.has(`/${collection}/${id}`));
    expect(extra).toEqual([]);
    for (const [scope] of data.histories ?? []) expect(scope).toBe(`user:${user}`);
  }
}

describePostgres('queries in a simulation', () => {
  const nodes = [];
  beforeAll(async () => {
    const url = await postgresUrl();
    while (nodes.length < 2)
      nodes.push(await startNetwork({ database: await openDatabase({ url }), kinds: [kind] }));
  });

  test.each(SEEDS)(
    'every query ends equal to its naive answer, and loads nothing else: seed %i',
    async (seed) => {
      const { below, pick } = randomOf(seed * 7919);
      const owner = await (await nodes[0].user()).create('tracker');
      const someIssue = () => `i${below(30)}`;
      const rank = () => `${below(20)}`.padStart(2, '0');
      const issue = () => ({
        title: `t${below(1e6)}`,
        assignee: pick(USERS),
        rank: rank(),
        team: `t${below(3)}`,
      });
      const put = (collection, count, record) =>
        Array.from({ length: count }, (_, n) => ({
          put: collection,
          id: collection[0] + n,
          record: record(),
        }));
      const comment = () => ({ issue: `i${below(6)}` });
      const changes = [put('teams', 3, Object), put('labels', 3, Object), put('issues', 25, issue)].flat();
      await owner.run('write', { changes: [...changes, ...put('comments', 15, comment)] });

      const set = (fields) => ['set', { id: someIssue(), fields }];
      const write = (...changes) => ['write', { changes }];
      const commands = [
        () => set({ title: `t${below(1e6)}` }),
        () => set({ rank: rank() }),
        () => set({ assignee: pick(USERS) }),
        () => ['set', { id: `i${below(8)}`, fields: { private: below(2) === 0 } }],
        () => set({ parent: someIssue(), labels: [`l${below(3)}`] }),
        () => ['vote', { id: someIssue() }],
        () => write({ put: 'issues', id: someIssue(), record: issue() }),
        () => write({ remove: 'issues', id: someIssue() }),
        () => write({ put: 'comments', id: `c${below(20)}`, record: comment() }),
        () => write({ put: 'teams', id: `t${below(3)}`, record: { name: below(100) } }),
        () =>
          write(...[1, 2, 3].map(() => ({ update: 'issues', id: someIssue(), fields: { rank: rank() } }))),
      ];
      const include = () => pick([undefined, ['parent'], ['team', 'labels']]);
      const queries = [
        () => ({
          index: 'byAssignee',
          group: pick(USERS),
          limit: 1 + below(6),
          reverse: !below(2),
          include: include(),
        }),
        () => ({ index: 'byId', limit: 1 + below(5), reverse: !below(2) }),
        () => ({
          index: 'byIssue',
          group: `i${below(6)}`,
          limit: 1 + below(3),
          include: pick([undefined, ['issue']]),
        }),
        () => ({ collection: 'issues', ids: [someIssue(), someIssue(), someIssue()], include: include() }),
      ];

      const devices = [];
      for (const [at, name] of [...USERS, 'ada'].entries()) {
        await owner.run('member.set', { user: name, role: 'editor' });
        const entries = new Map();
        const options = { storage: memoryStorage(entries) };
        const device = nodes[at % 2].device(await nodes[at % 2].user(name), options);
        const open = () => {
          device.org = device.client.open(owner.stream, kind, { sync: 'queries' });
          for (const each of device.open) each.live = device.org.query(each.query);
        };
        devices.push(Object.assign(device, { entries, open: [], reopen: open }));
        open();
        await device.org.ready();
        device.set('manual');
      }

      const steps = [
        ...Array(5).fill(({ org }) => void org.run(...pick(commands)())),
        ({ org }) => void org.undo(),
        ({ org }) => void org[pick(['undo', 'redo'])](),
        ...Array(4).fill(async ({ link }) => (link?.deliverUp(1 + below(8)), link?.handled())),
        ...Array(4).fill(({ link }) => link?.deliverDown(1 + below(12))),
        ({ org, open }) => {
          const query = pick(queries)();
          open.push({ query, live: org.query(query) });
          if (open.length > 4) open.splice(below(5), 1)[0].live.close();
        },
        ({ open }) => {
          const each = pick(open);
          if (each?.query.index) each.live.setLimit((each.query.limit = 1 + below(8)));
        },
        () => owner.attempt(...pick(commands)()),
        async (device) => {
          const choice = below(4);
          if (choice === 0) await device.reload().then(device.reopen);
          if (choice === 1) {
            device.link?.cut();
            device.client.wake();
          }
          const groups = pick([[], ['staff']]);
          if (choice === 2) await owner.run('member.set', { user: device.user.name, role: 'editor', groups });
        },
      ];
      for (let step = 0; step < STEPS; step++) {
        const device = pick(devices);
        await pick(steps)(device);
        await tick();
        for (const { live, query } of device.open)
          expect(live.rows.length).toBeLessThanOrEqual(query.limit ?? 3);
      }

      for (const device of devices) device.set('online');
      await Promise.all(devices.map(({ org }) => org.synced()));
      // A member's change reaches every device, so all are at the head after it.
      const { seq } = await owner.run('member.set', { user: 'last', role: 'viewer' });
      const states = statesOf(
        (await nodes[0].services.log.reader.page(owner.stream, 0, seq)).map(({ event }) => event),
      );
      expect(seq).toBeGreaterThan(60);

      for (const device of devices) {
        await device.until('the head', () => device.org.seq === seq);
        const state = readableBy(device.user.name, states[seq]);
        const check = () => {
          for (const { live, query } of device.open) {
            const { rows, more } = naiveAnswer(state, query);
            expect({ query, rows: live.rows, more: live.more }).toEqual({ query, rows, more });
          }
          const held = mustHold(
            state,
            device.open.map(({ query }) => query),
          );
          expect(new Set(pathsIn(device.org.state))).toEqual(held);
          const stored = [...device.entries.keys()].map((key) => key.split('\n').at(-1));
          expect(new Set(stored.filter((key) => key.startsWith('/')))).toEqual(held);
        };
        await device.client.saved();
        check();
        const history = await device.user.on(owner.stream).history();
        for (const stack of ['undo', 'redo'])
          expect(device.org.history.entries[stack].map(({ seq }) => seq)).toEqual(
            history[stack].map(({ seq }) => seq),
          );
        for (const link of device.links) checkWire(link, device.user.name, states);

        device.set('offline');
        await device.reload().then(device.reopen);
        await Promise.all([device.org.ready(), ...device.open.map(({ live }) => live.ready())]);
        await device.client.saved();
        check();
        await device.client.close();
      }
    },
  );
});
