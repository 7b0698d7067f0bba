/** A tracker with indexes, and the plainest way to answer a query, to compare the real answers with. */
import { trackerKind } from './tracker-kind.js';

const indexes = {
  byAssignee: { of: 'issues', group: ({ assignee }) => assignee, order: ({ rank }) => rank },
  byId: { of: 'issues', group: () => null },
  byIssue: { of: 'comments', group: ({ issue }) => issue },
};

export const indexedTracker = (more = {}) => trackerKind({ indexes, ...more });

/** Private issues are for their assignee and the staff, and comments follow their issue. */
export const privateIssues = {
  issues: {
    read: ({ record, who }) =>
      !record.private || record.assignee === who.user || who.groups.includes('staff'),
  },
  comments: { read: { via: 'issue' } },
};

const TARGETS = { team: 'teams', parent: 'issues', labels: 'labels', issue: 'issues' };

/** The part of a state that a user can read under `privateIssues`. */
export function readableBy(user, state) {
  const who = { user, groups: state.members[user]?.groups ?? [] };
  const only = (records, test) => Object.fromEntries(Object.entries(records).filter(([, it]) => test(it)));
  const issues = only(state.issues, (record) => privateIssues.issues.read({ record, who }));
  return { ...state, issues, comments: only(state.comments, ({ issue }) => issues[issue]) };
}

/** A query's `rows` and `more`, and the `paths` of all the records that it loads. */
export function naiveAnswer(state, { index, group = null, limit = 100, reverse, include = [], ...query }) {
  const { of = query.collection, group: groupOf, order = () => '' } = indexes[index] ?? {};
  const records = state[of];
  const key = (id) => `${order(records[id])}\0${id}`;
  const ids = index
    ? Object.keys(records)
        .filter((id) => groupOf(records[id]) === group)
        .sort((a, b) => (key(a) < key(b) !== Boolean(reverse) ? -1 : 1))
    : [...new Set(query.ids)].filter((id) => records[id]);
  const rows = ids.slice(0, index ? limit : Infinity).map((id) => ({ id, record: records[id] }));
  const named = (record, field) =>
    [record[field]].flat().flatMap((id) => (state[TARGETS[field]][id] ? `/${TARGETS[field]}/${id}` : []));
  const paths = rows.flatMap(({ id, record }) => [
    ['', of, id].join('/'),
    ...include.flatMap((it) => named(record, it)),
  ]);
  return { rows, more: ids.length > rows.length, paths };
}

export const pathsIn = (state) =>
  Object.entries(state).flatMap(([name, records]) => Object.keys(records).map((id) => `/${name}/${id}`));
