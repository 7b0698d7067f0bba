import { collection, defineKind } from 'turnback/engine';

export const anyArgs = { '~standard': { version: 1, vendor: 'test', validate: (value) => ({ value }) } };

const editing = (change) => ({
  args: anyArgs,
  run: ({ issues }, args) => ({
    label: `Edited ${args.id}`,
    changes: [{ update: 'issues', id: args.id, fields: change(issues[args.id] ?? {}, args) }],
  }),
});

const write = { args: anyArgs, run: (_, { label = 'Wrote', changes }) => ({ label, changes }) };

/** An issue tracker with every sort of field. `more` adds to its definition. */
export function trackerKind(more = {}) {
  return defineKind({
    name: 'tracker',
    collections: {
      teams: collection(),
      labels: collection(),
      issues: collection({
        fields: {
          votes: 'counter',
          watchers: 'set',
          style: 'map',
          updatedAt: { stamp: 'time' },
          updatedBy: { stamp: 'actor' },
          team: { ref: 'teams' },
          parent: { ref: 'issues', onRemove: 'clear' },
          labels: { refs: 'labels' },
        },
      }),
      comments: collection({
        fields: {
          issue: { ref: 'issues', onRemove: 'cascade' },
          replyTo: { ref: 'comments', onRemove: 'cascade' },
        },
      }),
    },
    ...more,
    actions: {
      write,
      set: editing((_, { fields }) => fields),
      vote: editing(({ votes = 0 }, { by = 1 }) => ({ votes: votes + by })),
      toggle: editing((issue, { field, item }) => {
        const items = issue[field] ?? [];
        return { [field]: items.includes(item) ? items.filter((each) => each !== item) : [...items, item] };
      }),
      watch: editing(({ watchers = [] }, { item }) => ({ watchers: [...new Set([...watchers, item])] })),
      style: editing(({ style }, { key, value }) => ({ style: { ...style, [key]: value } })),
      'owner.write': { ...write, by: 'owner' },
      'lenient.write': { ...write, conflict: 'skip' },
      // What an admin's bulk revert does.
      revertAll: { args: anyArgs, run: (_, { seqs }) => ({ revert: seqs }) },
      ...more.actions,
    },
  });
}
