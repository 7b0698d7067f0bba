import { collection, defineKind } from 'turnback/engine';
import { anyArgs } from './tracker-kind.js';

export const readsIssue = (record, who) =>
  !record.private || record.author === who.user || who.groups.includes('staff');

const collectionOf = (change) => change.put ?? change.update ?? change.remove;

/** Its label and its extra field repeat the text of each record that it changes, old and new. */
const write = {
  args: anyArgs,
  run(state, { changes, blobs }) {
    const texts = changes.flatMap((change) => [
      state[collectionOf(change)][change.id]?.text,
      (change.record ?? change.fields)?.text,
    ]);
    const label = ['Wrote', ...texts.filter(Boolean)].join(' ');
    return { label, changes, blobs, data: { note: label } };
  },
};

/** A tracker with private issues, whose comments and their reactions follow them. `more` adds to its definition. */
export function officeKind(more = {}) {
  return defineKind({
    name: 'office',
    collections: {
      notes: collection(),
      issues: collection({ fields: { parent: { ref: 'issues', onRemove: 'clear' }, votes: 'counter' } }),
      comments: collection({ fields: { issue: { ref: 'issues', onRemove: 'cascade' } } }),
      reactions: collection({ fields: { comment: { ref: 'comments', onRemove: 'cascade' } } }),
      holds: collection({ fields: { note: { ref: 'notes' } } }),
    },
    indexes: { issues: { of: 'issues', group: () => 'all', order: ({ text }) => text ?? '' } },
    access: {
      issues: { read: ({ record, who }) => readsIssue(record, who) },
      comments: {
        read: { via: 'issue' },
        write: ({ before, after, who }) => [before, after].every((one) => !one || one.author === who.user),
      },
      reactions: { read: { via: 'comment' } },
      holds: { read: ({ record, who }) => record.author === who.user },
    },
    summary: ({ issues }) => ({ texts: Object.values(issues).map(({ text }) => text ?? null) }),
    ...more,
    actions: {
      write,
      /** Refuses with all that it was shown. */
      peek: {
        args: anyArgs,
        run: (state, _args, { index, history: { undo, redo }, who }) => ({
          refused: true,
          code: 'conflict',
          detail: JSON.stringify({ state, rows: index('issues', 'all'), undo, redo, who }),
        }),
      },
      ...more.actions,
    },
  });
}
