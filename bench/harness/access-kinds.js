/** One issue tracker twice: with a read rule, and with none. */
import { z } from 'zod';

const id = z.string();

const access = {
  issues: {
    read: ({ record, who }) => !record.private || record.author === who.user || who.groups.includes('staff'),
  },
  comments: { read: { via: 'issue' } },
};

const tracker = (name, more) => ({
  name,
  collections: { issues: {}, comments: { fields: { issue: { ref: 'issues', onRemove: 'cascade' } } } },
  ...more,
  actions: {
    add: {
      args: z.object({ id, private: z.boolean() }),
      undoable: false,
      run: (_, { id, ...fields }, { actor }) => ({
        label: `Added ${id}`,
        changes: [
          { put: 'issues', id, record: { title: id, author: actor, ...fields } },
          { put: 'comments', id, record: { issue: id, title: id } },
        ],
      }),
    },
    rename: {
      args: z.object({ of: z.enum(['issues', 'comments']), id, title: z.string() }),
      run: (state, { of, id, title }) => ({
        label: `Renamed ${state[of][id].title}`,
        changes: [{ update: of, id, fields: { title } }],
      }),
    },
  },
});

export default [tracker('ruled', { access }), tracker('open')];
