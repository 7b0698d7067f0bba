import { collection, defineKind, type JsonObject, type Rule } from 'turnback/engine';
import { erasable } from 'turnback/protocol/erasable';
import { writeItems } from './items.js';
import { lifecycleActions } from './lifecycle.js';
import { sendMessage } from './message.js';
import { moveActions } from './move.js';
import { setPreferences } from './preferences.js';
import { projectActions } from './projects.js';
import {
  DRAFT_FILE_PREFIX,
  isLive,
  type Preferences,
  type Project,
  type Session,
  type Space,
} from './records.js';
import { rowActions } from './rows.js';

export * from './records.js';

const sessionRule: Rule<Space, Session> = ({ before, after, compensating }) => {
  if (!after) return undefined;
  if (isLive(after) && (after.archived || after.closed))
    return 'An archived or closed session cannot be live';
  const startsOrStops = isLive(after) !== (before !== undefined && isLive(before));
  return compensating && startsOrStops ? 'Undo never starts or stops an agent' : undefined;
};

/** The session list, and an app's own items on the same history. */
export const space = defineKind({
  name: 'space',
  collections: {
    sessions: collection<Session>({ fields: { projectId: { ref: 'projects' } }, personal: ['title'] }),
    projects: collection<Project>({ personal: ['name'] }),
    preferences: collection<Preferences>({ users: ['$id'] }),
    items: collection<JsonObject>({ personal: ['*'], users: ['user'] }),
  },
  indexes: {
    rows: { of: 'sessions', group: (row) => row.projectId, order: (row) => row.position },
    pinned: {
      of: 'sessions',
      group: (row) => (row.pinned ? 'all' : undefined),
      order: (row) => row.position,
    },
    snoozed: {
      of: 'sessions',
      group: (row) => (row.snoozedUntil ? 'all' : undefined),
      order: (row) => row.snoozedUntil!,
    },
  },
  history: { scope: 'actor', depth: 25, conflict: 'skip', revert: 'editor' },
  rules: {
    sessions: erasable(['title'], sessionRule),
    projects: erasable(['name']),
    preferences: erasable([]),
  },
  access: {
    items: {
      read: ({ id, record, who }) =>
        !id.startsWith(DRAFT_FILE_PREFIX) || typeof record.user !== 'string' || record.user === who.user,
    },
  },
  timer: { next: (index) => index('snoozed', 'all')[0]?.order, action: 'session.wake' },
  actions: {
    ...rowActions,
    ...moveActions,
    ...lifecycleActions,
    'session.message': sendMessage,
    ...projectActions,
    'items.write': writeItems,
    'preferences.set': setPreferences,
  },
});
