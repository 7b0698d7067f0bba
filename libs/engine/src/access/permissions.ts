/** Which changes a member may make. */
import { idsIn } from '../fields/ref.js';
import { difference } from '../fields/set.js';
import { deepFreeze, equal, own } from '../json.js';
import type { Kind } from '../kind.js';
import type { Model } from '../model.js';
import { pathOf, type Edit } from '../patch.js';
import { readAfter } from '../references.js';
import type { MayRestore } from './caller-view.js';
import { permits, type Who } from './rules.js';

/** A member who is running a command. */
export interface Member {
  readonly kind: Kind;
  readonly model: Model;
  readonly who: Who;
}

/** Whether the kind's `write` rule lets a member make an edit. */
export function mayWrite({ kind, who }: Member, { collection, id, before, after }: Edit): boolean {
  const rule = kind.writeRules?.get(collection);
  if (!rule || equal(before, after)) return true;
  return permits(rule, { id, before: deepFreeze(before), after: deepFreeze(after), who });
}

/**
 * Those edits of an undo, a redo or a revert that a member may not make. `mayRead` is given if read rules
 * bind them. What follows by a `ref` from a permitted edit is permitted too.
 */
export function forbiddenEdits(member: Member, edits: readonly Edit[], mayRead?: MayRestore): Edit[] {
  const { kind, model } = member;
  const isRuled = ({ collection }: Edit) =>
    kind.readRules?.has(collection) || kind.writeRules?.has(collection);
  if (!edits.some(isRuled)) return [];
  const restored = { get: readAfter(model, edits) };
  const permitted = new Map<string, Edit>();
  let rest = [...edits];
  const permit = (test: (edit: Edit) => boolean) => {
    const { length } = rest;
    rest = rest.filter((edit) => !(test(edit) && permitted.set(pathOf(edit.collection, edit.id), edit)));
    return rest.length < length;
  };
  permit((edit) => (!mayRead || mayRead(edit, restored)) && mayWrite(member, edit));
  while (permit((edit) => follows(model, edit, permitted)));
  return rest;
}

/** Whether an edit is only the cascade or the clear that these other edits call for, or the reverse of one. */
function follows({ schema }: Model, edit: Edit, others: ReadonlyMap<string, Edit>): boolean {
  const { collection, before, after } = edit;
  const typeOf = (field: string) => schema.typeOf(collection, field);
  const lacks = (side: 'before' | 'after', field: string) => (id: string) => {
    const other = others.get(pathOf(typeOf(field).target!, id));
    return other !== undefined && !other[side];
  };
  if (!before || !after) {
    return Object.entries(before ?? after ?? {}).some(
      ([field, value]) =>
        typeOf(field).onRemove === 'cascade' && idsIn(value).some(lacks(before ? 'after' : 'before', field)),
    );
  }
  return Object.keys({ ...before, ...after }).every((field) => {
    const [old, value] = [own(before, field), own(after, field)];
    if (typeOf(field).same(old, value)) return true;
    return (
      typeOf(field).onRemove === 'clear' &&
      difference(idsIn(old), idsIn(value)).every(lacks('after', field)) &&
      difference(idsIn(value), idsIn(old)).every(lacks('before', field))
    );
  });
}
