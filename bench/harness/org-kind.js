/** An organisation's issues, spread evenly over its assignees. */
import { z } from 'zod';
import { defineKind } from '../../dist/libs/engine/src/public.js';

export const ASSIGNEES = 10;

const issue = (n) => ({
  title: `Issue number ${n}`,
  assignee: `u${n % ASSIGNEES}`,
  rank: `${n}`.padStart(7, '0'),
  team: 'core',
});

export default defineKind({
  name: 'org',
  collections: { issues: {} },
  indexes: { byAssignee: { of: 'issues', group: ({ assignee }) => assignee, order: ({ rank }) => rank } },
  actions: {
    fill: {
      args: z.object({ from: z.number(), count: z.number() }),
      undoable: false,
      run: (_, { from, count }) => ({
        label: 'Filled',
        changes: Array.from({ length: count }, (_, n) => ({
          put: 'issues',
          id: `i${from + n}`,
          record: issue(from + n),
        })),
      }),
    },
    rename: {
      args: z.object({ id: z.string(), title: z.string() }),
      run: (_, { id, title }) => ({
        label: 'Renamed',
        changes: [{ update: 'issues', id, fields: { title } }],
      }),
    },
  },
});
