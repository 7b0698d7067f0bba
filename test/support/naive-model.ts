/**
 * The rules of undo, written as plainly as possible: whole copies of the state, and lists. It shares no code
 * with the product.
 *
 * The state is notes by id. A note's `parent` must exist. `grant` is like `set`, but only for owners.
 */
import { isDeepStrictEqual as same } from 'node:util';

export const idsOf = (...states) => [...new Set(states.flatMap(Object.keys))].sort();
export const pathOf = (id) => `/notes/${id.replace('/', '~1')}`;
export const without = (object) => JSON.parse(JSON.stringify(object));

/** The JSON Patch from one state to another. */
export function patch(from, to) {
  const op = (path, old, value) => {
    if (same(old, value)) return [];
    return value === undefined
      ? { op: 'remove', path }
      : { op: old === undefined ? 'add' : 'replace', path, value };
  };
  return idsOf(from, to).flatMap((id) =>
    from[id] && to[id]
      ? idsOf(from[id], to[id]).flatMap((field) =>
          op(`${pathOf(id)}/${field}`, from[id][field], to[id][field]),
        )
      : op(pathOf(id), from[id], to[id]),
  );
}

/** The ids, among those changed, that break the rule about parents. */
function offenders(notes, changed) {
  const hasChild = (id) => Object.values(notes).some(({ parent }) => parent === id);
  return changed.filter((id) => (notes[id] ? notes[id].parent && !notes[notes[id].parent] : hasChild(id)));
}

export class NaiveModel {
  notes = {};
  roles = { alice: 'owner', bob: 'editor', carol: 'editor' };
  /** Every event that has an entry, oldest first. */
  log = [];
  #stacks = {};

  constructor(policy) {
    Object.assign(this, policy);
  }

  stacksOf(actor) {
    return (this.#stacks[actor] ??= { undo: [], redo: [] });
  }

  /** Each method returns a refusal's code, nothing for a no-op, or `{before, after, outcome, skipped}`. */
  set(actor, type, changes) {
    if (!this.#may(actor, type)) return 'forbidden';
    const after = Object.fromEntries(
      Object.entries({ ...this.notes, ...changes }).filter(([, note]) => note),
    );
    const changed = idsOf(this.notes, after).filter((id) => !same(this.notes[id], after[id]));
    if (offenders(after, changed).length) return 'conflict';
    return changed.length ? this.act(actor, { type, after }) : undefined;
  }

  move(actor, direction, fromTop) {
    if (this.roles[actor] === 'viewer') return 'forbidden';
    const stack = this.stacksOf(actor)[direction];
    const entry = stack.at(-1 - fromTop);
    if (!entry) return `nothing_to_${direction}`;
    const allowed = this.#may(actor, entry.type);
    const result = allowed ? this.restore(entry) : this.#forbid(entry);
    if (allowed && this.conflict === 'refuse' && result.skipped.length && !result.repeated) return 'conflict';
    if (result.outcome === 'failed' && fromTop) return 'conflict';
    stack.splice(stack.indexOf(entry), 1);
    const event = this.append({ ...result, actor, type: entry.type, first: entry.first, target: entry });
    if (result.outcome !== 'failed') this.stacksOf(actor)[direction === 'undo' ? 'redo' : 'undo'].push(event);
    return event;
  }

  revertEvent(actor, target, force) {
    if (!this.#may(actor, target.type)) return 'forbidden';
    const needsOwner = this.revert === 'owner' && (force || target.actor !== actor);
    if (needsOwner && this.roles[actor] !== 'owner') return 'forbidden';
    if (same(target.before, target.after)) return 'conflict';
    const result = this.restore(target, { force });
    const unchanged = same(result.after, this.notes);
    if (result.skipped.length && (unchanged || this.conflict === 'refuse')) return 'conflict';
    return unchanged ? undefined : this.act(actor, { ...result, type: target.type, target });
  }

  /** What taking an event back would do to the state `now`. */
  restore({ before, after }, { force = false, whole = this.conflict === 'fail', now = this.notes } = {}) {
    const [restored, skipped] = [{}, []];
    for (const id of idsOf(before, after).filter((id) => !same(before[id], after[id]))) {
      const fields =
        before[id] &&
        after[id] &&
        idsOf(before[id], after[id]).filter((field) => before[id][field] !== after[id][field]);
      const untouched = fields
        ? fields.every((field) => now[id]?.[field] === after[id][field])
        : same(now[id], after[id]);
      if ((fields && !now[id]) || !(untouched || force))
        skipped.push({ path: pathOf(id), reason: now[id] ? 'changed' : 'gone' });
      else if (!fields) restored[id] = before[id];
      else
        restored[id] = without({
          ...now[id],
          ...Object.fromEntries(fields.map((field) => [field, before[id][field]])),
        });
    }
    while (!(whole && skipped.length)) {
      const invalid = offenders(without({ ...now, ...restored }), Object.keys(restored));
      if (!invalid.length) break;
      for (const id of invalid) {
        delete restored[id];
        skipped.push({ path: pathOf(id), reason: 'invalid' });
      }
    }
    const failed = skipped.length && (whole || !Object.keys(restored).length);
    const outcome = failed ? 'failed' : skipped.length ? 'partial' : 'applied';
    return { after: failed ? now : without({ ...now, ...restored }), outcome, skipped };
  }

  #may(actor, type) {
    return this.roles[actor] === 'owner' || (this.roles[actor] === 'editor' && type === 'set');
  }

  #forbid({ before, after }) {
    const ids = idsOf(before, after).filter((id) => !same(before[id], after[id]));
    return {
      after: this.notes,
      outcome: 'failed',
      skipped: ids.map((id) => ({ path: pathOf(id), reason: 'forbidden' })),
    };
  }

  act(actor, fields) {
    const event = this.append({ ...fields, actor });
    event.first = event;
    this.#stacks[actor] = { undo: [...this.stacksOf(actor).undo, event].slice(-this.depth), redo: [] };
    return event;
  }

  append(fields) {
    const event = { ...fields, before: this.notes };
    this.notes = event.after;
    this.log.push(event);
    return event;
  }
}
