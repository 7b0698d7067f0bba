/** The kind from which the tests erase a person. */
import { collection, defineKind } from '#engine';
import { anyArgs } from './network.js';

export const action = (run) => ({ args: anyArgs, run });

/** Version 2 renames `title` to `heading`, in capitals. */
export function deskKind(version = 1, more = {}) {
  const title = version === 1 ? 'title' : 'heading';
  const update = (issues, id, fields) => ({
    label: `Edited “${issues[id]?.[title]}”`,
    changes: [{ update: 'issues', id, fields }],
  });
  const toVersion2 = ({ title, ...issue }) => ({ ...issue, heading: title.toUpperCase() });
  return defineKind({
    name: 'desk',
    version,
    migrations: version > 1 ? { 2: { records: { issues: toVersion2 } } } : {},
    mirror: true,
    collections: {
      issues: collection({
        fields: { votes: 'counter', watchers: 'set' },
        personal: [title, 'body'],
        users: ['author', 'watchers'],
      }),
      notes: collection({
        fields: { issue: { ref: 'issues', onRemove: 'cascade' }, by: { stamp: 'actor' } },
        personal: ['text'],
      }),
    },
    access: {
      issues: { read: ({ record, who }) => !record.private || record.author === who.user },
      notes: { read: { via: 'issue' } },
    },
    history: { depth: Infinity, conflict: 'skip', revert: 'editor' },
    actions: {
      add: action((_, { id, text, ...rest }, { actor }) => ({
        label: `Added “${text}”`,
        changes: [
          { put: 'issues', id, record: { [title]: text, author: actor, votes: 0, watchers: [], ...rest } },
        ],
      })),
      draft: action((_, { id }) => ({
        label: 'Drafted',
        changes: [{ put: 'issues', id, record: { [title]: 'A new draft' } }],
      })),
      rename: action(({ issues }, { id, text }) => update(issues, id, { [title]: text })),
      set: action(({ issues }, { id, ...fields }) => update(issues, id, fields)),
      vote: action(({ issues }, { id }) => ({
        ...update(issues, id, { votes: (issues[id]?.votes ?? 0) + 1 }),
        label: 'Voted',
      })),
      watch: action(({ issues }, { id }, { actor }) =>
        update(issues, id, { watchers: [...new Set([...(issues[id]?.watchers ?? []), actor])] }),
      ),
      copy: action(({ issues }, { id, to }, { actor }) => ({
        label: 'Copied',
        changes:
          issues[id] && !issues[id].private
            ? [{ put: 'issues', id: to, record: { ...issues[id], author: actor } }]
            : [],
      })),
      remove: action((_, { id }) => ({ label: 'Removed', changes: [{ remove: 'issues', id }] })),
      note: action((_, { id, issue, text }) => ({
        label: 'Noted',
        changes: [{ put: 'notes', id, record: { issue, text } }],
      })),
    },
    ...more,
  });
}
