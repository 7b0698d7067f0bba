import type { Session } from '#kinds/space/records';
import { byPosition, type Row } from './views.js';

type Sessions = Readonly<Record<string, Session>>;

let last: { readonly sessions: Sessions; readonly rows: readonly Row[] } = { sessions: {}, rows: [] };

/**
 * Every session, in order of position. It starts from the last answer, which a change leaves all
 * but sorted, so an action costs one pass over the rows and no full sort.
 */
export function rowsOf(sessions: Sessions): readonly Row[] {
  if (sessions === last.sessions) return last.rows;
  const rows: Row[] = [];
  let isSorted = true;
  for (const row of last.rows) {
    const session = sessions[row.id];
    if (!session) continue;
    isSorted &&= session.position === row.session.position;
    rows.push(session === row.session ? row : { id: row.id, session });
  }
  const ids = Object.keys(sessions);
  if (ids.length > rows.length) {
    isSorted = false;
    for (const id of ids) if (!Object.hasOwn(last.sessions, id)) rows.push({ id, session: sessions[id]! });
  }
  last = { sessions, rows: isSorted ? rows : rows.sort(byPosition) };
  return rows;
}
