import { z } from 'zod';
import { defineKind } from '#engine';

const args = z.looseObject({ id: z.string() });
const change = (label, change) => ({ label, changes: [change] });
const update = (id, fields) => change('Changed', { update: 'issues', id, fields });

/** Version 2 renames `estimate` to `points` and `votes` to `likes`, and joins `first` and `last` as `name`. */
export const toVersion2 = ({ estimate, votes, first, last, ...issue }) => ({
  ...issue,
  points: estimate,
  likes: votes,
  ...(first !== undefined && { name: `${first} ${last}` }),
});

/** A tracker's kind at version 1 or 2. `more` adds to its definition. */
export function trackerKind(version, more = {}) {
  const [size, count] = version === 1 ? ['estimate', 'votes'] : ['points', 'likes'];
  return defineKind({
    name: 'tracker',
    version,
    ...(version > 1 && {
      migrations: {
        2: {
          records: { issues: toVersion2 },
          commands: {
            'issue.estimate': ({ id, estimate }) => ({ type: 'issue.score', args: { id, points: estimate } }),
          },
        },
      },
    }),
    collections: {
      issues: { fields: { [count]: 'counter', updatedBy: { stamp: 'actor' } } },
      comments: { fields: { issue: { ref: 'issues', onRemove: 'cascade' } } },
    },
    history: { revert: 'editor' },
    actions: {
      'issue.add': {
        args,
        run: (_, { id, ...rest }) =>
          change('Added', { put: 'issues', id, record: { [size]: 0, [count]: 0, ...rest } }),
      },
      'issue.set': { args, run: (_, { id, ...fields }) => update(id, fields) },
      [version === 1 ? 'issue.estimate' : 'issue.score']: {
        args: z.object({ id: z.string(), [size]: z.number() }),
        run: (_, { id, ...fields }) => update(id, fields),
      },
      'issue.vote': {
        args,
        run: ({ issues }, { id }) => update(id, { [count]: issues[id]?.[count] + 1 || 1 }),
      },
      'issue.remove': { args, run: (_, { id }) => change('Removed', { remove: 'issues', id }) },
      'comment.add': {
        args,
        run: (_, { id, issue }) => change('Commented', { put: 'comments', id, record: { issue } }),
      },
    },
    ...more,
  });
}
