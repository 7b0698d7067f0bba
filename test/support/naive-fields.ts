/**
 * The naive model, with declared fields and groups. It too shares no code with the product.
 *
 * A note is flat here: each item of a set, and each key of a map, is a cell of its own, such as `tags/a`.
 */
import { isDeepStrictEqual as same } from 'node:util';
import { NaiveModel, idsOf, pathOf, without } from './naive-model.js';

export const FIELDS = {
  count: 'counter',
  tags: 'set',
  style: 'map',
  by: { stamp: 'actor' },
  parent: { ref: 'notes' },
  owner: { ref: 'notes', onRemove: 'cascade' },
  link: { ref: 'notes', onRemove: 'clear' },
  links: { refs: 'notes' },
};
export const BLANK_NOTE = { count: 0, link: null };

const fieldOf = (cell) => cell.split('/')[0];
const keyOf = (cell) => cell.split('/')[1];
const isItem = (cell) => /^(tags|links)\//.test(cell);
const differing = (a, b) => idsOf(a, b).filter((key) => !same(a[key], b[key]));
const cellsOf = (note, field) => Object.keys(note).filter((cell) => fieldOf(cell) === field);
const targetOf = (note, cell) =>
  fieldOf(cell) === 'links' ? note[cell] && keyOf(cell) : /^(parent|owner|link)$/.test(cell) && note[cell];
const targetsOf = (note = {}) =>
  Object.keys(note)
    .map((cell) => targetOf(note, cell))
    .filter(Boolean);

/** A note as the product holds it, with its sets sorted. */
export function recordOf(note) {
  const plain = Object.entries(note).filter(([cell]) => !keyOf(cell));
  const items = (field) =>
    cellsOf(note, field)
      .map(keyOf)
      .sort((a, b) => a.localeCompare(b));
  const style = Object.fromEntries(cellsOf(note, 'style').map((cell) => [keyOf(cell), note[cell]]));
  return { ...Object.fromEntries(plain), tags: items('tags'), links: items('links'), style };
}

/** The notes without their `link` and `links` to those for which `isGone` holds. */
function unlink(notes, isGone) {
  const copy = without(notes);
  for (const note of Object.values(copy)) {
    if (note.link && isGone(note.link)) note.link = null;
    for (const cell of cellsOf(note, 'links')) if (isGone(keyOf(cell))) delete note[cell];
  }
  return copy;
}

/** A note with the change from `before` to `after` taken back, but for the cells that have been overwritten. */
function takeBack(before, after, now, force) {
  const note = { ...now };
  for (const cell of differing(before, after)) {
    if (cell === 'count') note.count -= after.count - before.count;
    else if (force || now[cell] === after[cell]) note[cell] = before[cell];
  }
  return without(note);
}

/** One note's `[before, after]` in a group, after one more command. */
function extend([before, after], [from, to]) {
  if (same(before, after) || !from !== !after) return [from, to];
  if (!after) return [before, to];
  if (!before) return to ? [before, takeBack(to, from, after)] : [same(after, from) ? undefined : from, to];
  const old = takeBack(before, after, from);
  if (!to) return [old, to];
  // The fields that this command leaves alone stay as the group had them.
  const written = new Set(differing(from, to).map(fieldOf));
  const mix = (fresh, kept) =>
    without(
      Object.fromEntries(
        idsOf(fresh, kept).map((cell) => [cell, (written.has(fieldOf(cell)) ? fresh : kept)[cell]]),
      ),
    );
  return [mix(old, before), mix(to, after)];
}

const merges = ({ before, after }) =>
  idsOf(before).some(
    (id) => after[id] && differing(before[id], after[id]).some((cell) => cell === 'count' || keyOf(cell)),
  );

export class NaiveFields extends NaiveModel {
  stamps = {};
  /** By actor, the entry that their next command may join. */
  open = {};

  /** The model knows no shapes. A migration ends every group. */
  migrate() {
    [this.migrated, this.open] = [true, {}];
  }

  edit(actor, changes, group) {
    const asked = without({ ...this.notes, ...changes });
    const wasLinked = (id, target) => targetsOf(this.notes[id]).includes(target);
    const added = (id) =>
      Object.keys(asked[id]).filter(
        (cell) => targetOf(asked[id], cell) && asked[id][cell] !== this.notes[id]?.[cell],
      );
    for (let more = true; more;) {
      const orphan = idsOf(asked).find(
        (id) =>
          asked[id].owner &&
          !asked[asked[id].owner] &&
          wasLinked(id, asked[id].owner) &&
          !added(id).includes('owner'),
      );
      more = orphan !== undefined && delete asked[orphan];
    }
    if (idsOf(asked).some((id) => added(id).some((cell) => !asked[targetOf(asked[id], cell)])))
      return 'conflict';
    const after = unlink(asked, (id) => !asked[id]);
    if (Object.values(after).some((note) => targetsOf(note).some((id) => !after[id]))) return 'conflict';
    if (same(after, this.notes)) return undefined;

    const open = this.open[actor];
    const joins = group && open?.group === group;
    if (joins) this.stacksOf(actor).undo.pop();
    const event = this.act(actor, { type: 'set', after, group });
    if (joins) {
      const entry = {
        ...open,
        before: { ...open.before },
        after: { ...open.after },
        members: [...(open.members ?? [open]), event],
      };
      for (const id of differing(event.before, after))
        [entry.before[id], entry.after[id]] = extend(
          [open.before[id], open.after[id]],
          [event.before[id], after[id]],
        );
      [entry.before, entry.after] = without([entry.before, entry.after]);
      const whole = { parts: entry.members.flatMap(({ mark }) => mark?.change ?? []) };
      for (const part of whole.parts) part.parts = [whole];
      entry.mark = whole.parts.length ? { change: whole } : undefined;
      this.stacksOf(actor).undo.splice(-1, 1, entry);
    }
    this.open[actor] = this.stacksOf(actor).undo.at(-1);
    return event;
  }

  restore(target, { force = false, whole = this.conflict === 'fail', now = this.notes } = {}) {
    const { before, after, mark } = target;
    const ids = differing(before, after);
    const skip = (id, reason = now[id] ? 'changed' : 'gone') => ({ path: pathOf(id), reason });
    const isBlocked =
      mark && (mark.change.state !== mark.to || mark.change.parts?.some(({ state }) => state));
    if (isBlocked)
      return { after: now, outcome: 'failed', skipped: ids.map((id) => skip(id)), repeated: true };

    const [restored, skipped] = [{}, []];
    for (const id of ids) {
      if (!before[id] || !after[id]) {
        if (force || same(now[id], after[id])) restored[id] = before[id];
        else skipped.push(skip(id));
        continue;
      }
      const left = { ...after[id] };
      const cells = differing(before[id], left);
      if (now[id]?.link === null && !now[left.link] && cells.includes('link')) left.link = null;
      const isOptional = (cell) => {
        const dropped = targetOf(left, cell);
        return (
          cell.startsWith('link') &&
          (targetOf(before[id], cell) || !dropped || (!before[dropped] && after[dropped]))
        );
      };
      const clashes = (cell) =>
        !now[id] || !(force || cell === 'count' || isItem(cell) || now[id][cell] === left[cell]);
      if (cells.some((cell) => clashes(cell) && !isOptional(cell))) skipped.push(skip(id));
      else if (!cells.every(clashes)) restored[id] = takeBack(before[id], left, now[id], force);
    }
    let next;
    while (!(whole && skipped.length)) {
      const asked = without({ ...now, ...restored });
      const linked = unlink(asked, (id) => !asked[id]);
      const isNew = (id, cell) => targetOf(asked[id], cell) && asked[id][cell] !== now[id]?.[cell];
      // Only a link that the undo itself would make is left out.
      next = without(asked);
      for (const id of idsOf(asked))
        for (const cell of Object.keys(asked[id])) if (isNew(id, cell)) next[id][cell] = linked[id][cell];
      next = without(next);
      const isHeld = (gone) =>
        idsOf(next).some((id) =>
          Object.keys(next[id]).some((cell) => targetOf(next[id], cell) === gone && !isNew(id, cell)),
        );
      const dangles = (id) =>
        Object.keys(next[id]).some(
          (cell) => isNew(id, cell) && targetOf(next[id], cell) && !next[targetOf(next[id], cell)],
        );
      const invalid = Object.keys(restored).filter((id) => (next[id] ? dangles(id) : isHeld(id)));
      if (!invalid.length) break;
      for (const id of invalid) {
        delete restored[id];
        skipped.push(skip(id, 'invalid'));
      }
    }
    const failed = skipped.length && (whole || !Object.keys(restored).length);
    return {
      after: failed ? now : next,
      outcome: failed ? 'failed' : skipped.length ? 'partial' : 'applied',
      skipped,
    };
  }

  append(fields) {
    const event = super.append(fields);
    const { actor, before, after, target, outcome } = event;
    this.open[actor] = undefined;
    for (const id of differing(before, after)) this.stamps[id] = actor;
    // A change is in the state `undefined` while it stands.
    if (target?.mark && outcome !== 'failed') {
      const { change, from, to } = target.mark;
      change.state = outcome === 'applied' && 'from' in target.mark ? from : event;
      event.mark = { change, from: to, to: change.state };
    } else if (merges(event)) {
      event.mark = { change: {} };
    }
    return event;
  }
}
