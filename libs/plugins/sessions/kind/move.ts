/** Moving rows: between and within projects, and among the pinned rows. */
import { isRefusal, placeOf, refuse, type Change, type Context, type Refusal } from 'turnback/engine';
import type { Args } from './args.js';
import { positionsBetween } from './position.js';
import type { Space, SpaceAction } from './records.js';
import { describe, noProject, noSession, select } from './rows.js';

type Beside = Args<'session.reorderPinned'>;
type Rows = ReturnType<Context['index']>;

function checkAnchor({ ids, before, after }: Beside): Refusal | undefined {
  if (before !== undefined && after !== undefined) return refuse('invalid', 'Give before or after, not both');
  if (!ids.includes((before ?? after)!)) return undefined;
  return refuse('invalid', `${before === undefined ? 'after' : 'before'} must not be one of ids`);
}

/**
 * New positions, by id, that put `ids` beside the anchor in `rows`, or else at their end. Rows that already
 * stand next to the anchor, in the order asked, stay where they are.
 */
function place(rows: Rows, anchor: Rows[number] | undefined, { ids, after }: Beside, seq: number) {
  const moving = [...new Set(ids)];
  let at = anchor ? placeOf(rows, anchor) : rows.length;
  if (after === undefined) for (; moving.length && rows[at - 1]?.id === moving.at(-1); at--) moving.pop();
  else for (at++; moving.length && rows[at]?.id === moving[0]; at++) moving.shift();
  const positions = positionsBetween(rows[at - 1]?.order, rows[at]?.order, moving.length, seq);
  return moving.map((id, i) => ({ id, position: positions[i]! }));
}

const move: SpaceAction<Args<'session.move'>> = {
  run(state, args, { index, seq }) {
    const { projectId, before, after } = args;
    const selected = checkAnchor(args) ?? select(state, args.ids);
    if (isRefusal(selected)) return selected;
    const project = projectId === null ? undefined : state.projects[projectId];
    if (projectId !== null && !project) return noProject(projectId);

    const anchorId = before ?? after;
    const anchor = anchorId === undefined ? undefined : state.sessions[anchorId];
    if (anchorId !== undefined && !anchor) return noSession(anchorId);
    if (anchor && anchor.projectId !== projectId)
      return refuse('conflict', `The session “${anchorId}” is not in that project`);

    const isInProject = (id: string) => selected.get(id)!.projectId === projectId;
    const ids = anchor ? args.ids : args.ids.filter((id) => !isInProject(id));
    const beside = anchor && { id: anchorId!, order: anchor.position };
    const placed = place(index('rows', projectId), beside, { ids, after }, seq);
    const what = describe(placed.map(({ id }) => selected.get(id)!.title));
    const reordered = placed.every(({ id }) => isInProject(id));
    return {
      label: `Moved ${what}${reordered ? '' : project ? ` to ${project.name}` : ' to no project'}`,
      changes: placed.map(({ id, position }) => ({
        update: 'sessions',
        id,
        fields: { projectId, position },
      })),
    };
  },
};

/** Pinned rows are listed together, in order of position, whatever their projects. */
const reorderPinned: SpaceAction<Beside> = {
  run(state, args, { index, seq }) {
    const anchorId = args.before ?? args.after;
    if (anchorId === undefined) return refuse('invalid', 'Give before or after');
    const rows = checkAnchor(args) ?? select(state, [...args.ids, anchorId]);
    if (isRefusal(rows)) return rows;
    const unpinned = [...rows.values()].find(({ pinned }) => !pinned);
    if (unpinned) return refuse('conflict', `“${unpinned.title}” is not pinned`);
    const anchor = { id: anchorId, order: rows.get(anchorId)!.position };
    const placed = place(index('pinned', 'all'), anchor, args, seq);
    return {
      label: `Moved ${describe(placed.map(({ id }) => rows.get(id)!.title))}`,
      changes: placed.map(({ id, position }): Change<Space> => ({
        update: 'sessions',
        id,
        fields: { position },
      })),
    };
  },
};

export const moveActions = { 'session.move': move, 'session.reorderPinned': reorderPinned };
