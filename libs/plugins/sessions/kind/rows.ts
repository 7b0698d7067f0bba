/** The undoable actions on rows of the session list, and pinning, which works on a selection too. */
import { isRefusal, refuse, type Change, type Refusal, type State } from 'turnback/engine';
import { utcOf } from 'turnback/protocol/time';
import type { Args, IdsArgs } from './args.js';
import { isLive, type Session, type Space, type SpaceAction } from './records.js';

/** What an action does to one row; nothing if the row is already as asked. */
type Update = { fields: Partial<Session>; undoTo?: Partial<Session> } | undefined;

export const noSession = (id: string) => refuse('not_found', `There is no session “${id}”`);
export const noProject = (id: string) => refuse('not_found', `There is no project “${id}”`);

export function select({ sessions }: State<Space>, ids: readonly string[]): Map<string, Session> | Refusal {
  const rows = new Map<string, Session>();
  for (const id of ids) {
    const session = sessions[id];
    if (!session) return noSession(id);
    rows.set(id, session);
  }
  return rows;
}

/** “Fix login”, or 3 sessions. */
export function describe(titles: readonly string[]): string {
  return titles.length === 1 ? `“${titles[0]}”` : `${titles.length.toLocaleString('en')} sessions`;
}

/** Updates each row of a selection, as one entry. */
export function updateRows(
  state: State<Space>,
  ids: readonly string[],
  verb: string,
  update: (row: Session) => Update,
) {
  const rows = select(state, ids);
  if (isRefusal(rows)) return rows;
  const changes: Change<Space>[] = [];
  const titles: string[] = [];
  for (const [id, row] of rows) {
    const change = update(row);
    if (!change) continue;
    changes.push({ update: 'sessions', id, fields: change.fields, undoTo: change.undoTo });
    titles.push(row.title);
  }
  return { label: `${verb} ${describe(titles)}`, changes };
}

const onRows = (verb: string, update: (row: Session) => Update): SpaceAction<IdsArgs> => ({
  run: (state, { ids }) => updateRows(state, ids, verb, update),
});

type Flag = 'archived' | 'closed' | 'bookmarked' | 'pinned';

const setFlag = (verb: string, flag: Flag, value: boolean) =>
  onRows(verb, (row) => (row[flag] === value ? undefined : { fields: { [flag]: value } }));

/** Undo restores the row but not the agent's process, so the restored status is `ended`. */
const ENDED = { status: 'ended' } as const;

const putAway = (verb: string, flag: Flag) =>
  onRows(verb, (row) => {
    if (row[flag]) return undefined;
    return isLive(row) ? { fields: { [flag]: true, ...ENDED }, undoTo: ENDED } : { fields: { [flag]: true } };
  });

const snooze: SpaceAction<Args<'session.snooze'>> = {
  run(state, { ids, until }, { now }) {
    const snoozedUntil = utcOf(until);
    if (!snoozedUntil || snoozedUntil <= now)
      return refuse('invalid', `until must be in the future: ${until}`);
    return updateRows(state, ids, 'Snoozed', (row) =>
      row.snoozedUntil === snoozedUntil ? undefined : { fields: { snoozedUntil } },
    );
  },
};

const rename: SpaceAction<Args<'session.rename'>> = {
  run({ sessions }, { id, title }) {
    const session = sessions[id];
    if (!session) return noSession(id);
    return {
      label: `Renamed “${session.title}” to “${title}”`,
      changes: [{ update: 'sessions', id, fields: { title } }],
    };
  },
};

export const rowActions = {
  'session.pause': onRows('Paused', ({ status }) =>
    status === 'paused' ? undefined : { fields: { status: 'paused' }, undoTo: ENDED },
  ),
  'session.unpause': onRows('Unpaused', ({ status }) =>
    status === 'paused' ? { fields: ENDED } : undefined,
  ),
  'session.snooze': snooze,
  'session.unsnooze': onRows('Unsnoozed', (row) =>
    row.snoozedUntil ? { fields: { snoozedUntil: null } } : undefined,
  ),
  'session.archive': putAway('Archived', 'archived'),
  'session.unarchive': setFlag('Unarchived', 'archived', false),
  'session.close': putAway('Closed', 'closed'),
  'session.reopen': setFlag('Reopened', 'closed', false),
  'session.rename': rename,
  'session.bookmark': setFlag('Bookmarked', 'bookmarked', true),
  'session.unbookmark': setFlag('Unbookmarked', 'bookmarked', false),
  'session.pin': { ...setFlag('Pinned', 'pinned', true), undoable: false },
  'session.unpin': { ...setFlag('Unpinned', 'pinned', false), undoable: false },
};
