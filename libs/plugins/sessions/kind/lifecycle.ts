/** Creating, starting, stopping and waking sessions. Starting an agent costs money, so none of it is undoable. */
import { placeOf, refuse, type Refusal, type Write } from 'turnback/engine';
import type { Args, IdArgs } from './args.js';
import { positionsBetween } from './position.js';
import { isLive, type Session, type Space, type SpaceAction, type Status } from './records.js';
import { noProject, noSession, updateRows } from './rows.js';

/** How many sessions one `session.wake` event wakes. The rest follow at once, in the next. */
const WAKE_AT_ONCE = 10_000;

function onSession<A extends IdArgs>(
  run: (session: Session, args: A) => Write<Space> | Refusal,
): SpaceAction<A> {
  return {
    undoable: false,
    run({ sessions }, args) {
      const session = sessions[args.id];
      return session ? run(session, args) : noSession(args.id);
    },
  };
}

const setStatus = (id: string, status: Status, label: string): Write<Space> => ({
  label,
  changes: [{ update: 'sessions', id, fields: { status } }],
});

export function whyNotStart({ archived, closed, title }: Session): Refusal | undefined {
  if (archived) return refuse('conflict', `“${title}” is archived; unarchive it first`);
  return closed ? refuse('conflict', `“${title}” is closed; reopen it first`) : undefined;
}

const create: SpaceAction<Args<'session.create'>> = {
  undoable: false,
  run({ sessions, projects }, { id, title, projectId = null, workspace }, { index, seq }) {
    if (sessions[id]) return refuse('conflict', `There is already a session “${id}”`);
    if (projectId !== null && !projects[projectId]) return noProject(projectId);
    const [position] = positionsBetween(index('rows', projectId).at(-1)?.order, undefined, 1, seq);
    const record: Session = {
      title,
      projectId,
      position: position!,
      status: 'ended',
      archived: false,
      closed: false,
      bookmarked: false,
      pinned: false,
      snoozedUntil: null,
      workspace,
    };
    return { label: `Created “${title}”`, changes: [{ put: 'sessions', id, record }] };
  },
};

const report = onSession<Args<'session.report'>>((session, { id, status }) => {
  if (!isLive(session) && status === 'running') {
    return refuse('conflict', `“${session.title}” is ${session.status}; a report can't start it`);
  }
  const label = `“${session.title}” ${status === 'running' ? 'is running' : 'ended'}`;
  return setStatus(id, isLive(session) ? status : session.status, label);
});

const wake: SpaceAction<Record<string, never>> = {
  undoable: false,
  by: 'system',
  run(state, _args, { index, now }) {
    const snoozed = index('snoozed', 'all');
    const due = snoozed.slice(0, Math.min(WAKE_AT_ONCE, placeOf(snoozed, { id: '', order: `${now}~` })));
    const ids = due.map(({ id }) => id);
    return updateRows(state, ids, 'Woke', () => ({ fields: { snoozedUntil: null } }));
  },
};

export const lifecycleActions = {
  'session.create': create,
  'session.stop': onSession<IdArgs>((session, { id }) =>
    setStatus(id, isLive(session) ? 'ended' : session.status, `Stopped “${session.title}”`),
  ),
  'session.restart': onSession<IdArgs>(
    (session, { id }) => whyNotStart(session) ?? setStatus(id, 'starting', `Restarted “${session.title}”`),
  ),
  'session.report': report,
  'session.wake': wake,
};
