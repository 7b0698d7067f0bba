/** A filled tracker, and a device with a query on it. */
import { memoryStorage } from '#client';
import { tempFolder } from './index.js';
import { anyArgs, startNetwork } from './network.js';
import { indexedTracker, privateIssues } from './queries.js';

const fill = {
  args: anyArgs,
  undoable: false,
  run: (_, { count, from = 0 }) => ({
    label: 'Filled',
    changes: [
      { put: 'teams', id: 'core', record: { name: 'Core' } },
      ...Array.from({ length: count }, (_, n) => {
        const rank = `${from + n}`.padStart(5, '0');
        const record = { title: `Title ${rank}`, rank, assignee: n % 2 ? 'bob' : 'ada', team: 'core' };
        return { put: 'issues', id: `i${from + n}`, record };
      }),
    ],
  }),
};
const copy = {
  args: anyArgs,
  run: ({ issues }, { id, as }) => ({
    label: 'Copied',
    changes: [{ put: 'issues', id: as, record: issues[id] }],
  }),
};
const claim = {
  args: anyArgs,
  run: ({ issues }, { id }) => ({
    label: 'Claimed',
    changes: [
      issues[id]
        ? { update: 'issues', id, fields: { claimed: true } }
        : { put: 'issues', id, record: { assignee: 'ada', rank: '' } },
    ],
  }),
};
export const tracker = (more) => indexedTracker({ actions: { fill, copy, claim }, ...more });
export const kind = tracker({ access: privateIssues });
export const perIssue = tracker({ name: 'scoped', history: { scope: (_, { id }) => id } });
export const unlimited = tracker({ name: 'unlimited', history: { depth: Infinity } });
export const MINE = { index: 'byAssignee', group: 'ada', limit: 3 };
export const idsOf = ({ rows }) => rows.map(({ id }) => id);

export let network;
/** Starts `network`. Give it to `beforeAll`. */
export async function serve() {
  network = await startNetwork({ kinds: [kind, perIssue, unlimited], home: tempFolder() });
}

/** A filled stream, its owner over REST, and a device of another member's with `MINE` loaded. */
export async function start({ count = 20, of = kind, on = network, ...options } = {}) {
  const owner = await (await on.user()).create(of.name);
  const user = (await on.user()).on(owner.stream);
  await owner.run('fill', { count });
  await owner.run('member.set', { user: user.name, role: 'editor' });
  const entries = new Map();
  const device = on.device(user, { storage: memoryStorage(entries), ...options });
  const open = (as = of) => device.client.open(owner.stream, as, { sync: 'queries' });
  const org = open();
  const mine = org.query(MINE);
  await mine.ready();
  const stored = () => device.client.saved().then(() => [...entries.values()].join());
  return { owner, user, device, open, org, mine, stored, wire: () => device.link.received.join() };
}
