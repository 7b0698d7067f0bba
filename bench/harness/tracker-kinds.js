/** One issue tracker twice: with declared fields, and with none. Both write the same records. */
import { z } from 'zod';

const id = z.string();

function tracker(name, declared) {
  const stamps = ({ now, actor }) => (declared ? {} : { updatedAt: now, updatedBy: actor });
  const editing = (change) => ({
    args: z.object({ id, value: z.string().default('') }),
    run: ({ issues }, { id, value }, context) => ({
      label: `Edited ${id}`,
      changes: [{ update: 'issues', id, fields: { ...change(issues[id], value), ...stamps(context) } }],
    }),
  });
  const toggled = (items, item) =>
    items.includes(item) ? items.filter((it) => it !== item) : [...items, item];
  const fields = {
    votes: 'counter',
    watchers: 'set',
    style: 'map',
    updatedAt: { stamp: 'time' },
    updatedBy: { stamp: 'actor' },
    parent: { ref: 'issues', onRemove: 'clear' },
  };
  return {
    name,
    collections: declared
      ? { issues: { fields }, comments: { fields: { issue: { ref: 'issues', onRemove: 'cascade' } } } }
      : { issues: {}, comments: {} },
    actions: {
      add: {
        args: z.object({ id, comments: z.number().default(0) }),
        undoable: false,
        run: (_, { id, comments }, context) => ({
          label: `Added ${id}`,
          changes: [
            {
              put: 'issues',
              id,
              record: { title: id, votes: 0, watchers: [], style: {}, parent: null, ...stamps(context) },
            },
            ...Array.from({ length: comments }, (_, n) => ({
              put: 'comments',
              id: `${id}.${n}`,
              record: { issue: id },
            })),
          ],
        }),
      },
      remove: {
        args: z.object({ id }),
        run: (_, { id }) => ({ label: `Removed ${id}`, changes: [{ remove: 'issues', id }] }),
      },
      vote: editing(({ votes }) => ({ votes: votes + 1 })),
      watch: editing(({ watchers }, user) => ({ watchers: toggled(watchers, user) })),
      paint: editing(({ style }, color) => ({ style: { ...style, color } })),
      move: editing(({ parent }, to) => ({ parent: parent ? null : to })),
    },
  };
}

export default [tracker('declared', true), tracker('plain', false)];
