/** A tracker whose second version renames a field. `KIND_VERSION` says which one a server has. */
import { z } from 'zod';

const version = Number(process.env.KIND_VERSION);
const size = version === 1 ? 'estimate' : 'points';
const toPoints = ({ estimate, ...issue }) => ({ ...issue, points: estimate });
const issue = (n) => ({
  title: `The login page fails, case ${n}`,
  body: 'Steps to see it. '.repeat(12),
  [size]: n % 8,
});

export default {
  name: 'tracker',
  version,
  migrations: version === 1 ? {} : { 2: { records: { issues: toPoints } } },
  collections: { issues: {} },
  actions: {
    fill: {
      args: z.object({ from: z.number(), count: z.number() }),
      undoable: false,
      run: (_, { from, count }) => ({
        label: 'Imported issues',
        changes: Array.from({ length: count }, (_, n) => ({
          put: 'issues',
          id: `i${from + n}`,
          record: issue(n),
        })),
      }),
    },
    size: {
      args: z.object({ to: z.number() }),
      run: (_, { to }) => ({
        label: 'Sized',
        changes: [{ update: 'issues', id: 'i0', fields: { [size]: to } }],
      }),
    },
  },
};
