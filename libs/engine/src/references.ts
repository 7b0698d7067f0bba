/** No reference ever dangles. An action follows `onRemove`; an undo, a redo or a revert never does. */
import type { CallerView } from './access/caller-view.js';
import type { Drafts } from './changes.js';
import { idsIn, unlinked } from './fields/ref.js';
import type { Reference } from './fields/schema.js';
import { difference } from './fields/set.js';
import { own, type JsonObject } from './json.js';
import { finish, visitAll, type Steps } from './large/steps.js';
import type { Model } from './model.js';
import { pathOf, type Edit } from './patch.js';
import { referrersOf } from './referrers.js';
import type { Breach } from './rules.js';

const linksOf = (record: JsonObject | undefined, { field }: Reference) => idsIn(record && own(record, field));

/** The ids that an edit makes its record point at, and that `get` doesn't find. */
function brokenLinks({ collection, before, after }: Edit, reference: Reference, get: Model['get']): string[] {
  const { field, target } = reference;
  if (collection !== reference.collection || !after || after[field] === before?.[field]) return [];
  return difference(linksOf(after, reference), linksOf(before, reference)).filter((id) => !get(target, id));
}

/** The records that pointed at the one that an edit removes, and still do in `get`. */
function* holdersOf(model: Model, { collection, id, after }: Edit, get: Model['get']) {
  for (const reference of after ? [] : model.schema.references) {
    if (reference.target !== collection) continue;
    for (const holder of referrersOf(model, reference, id)) {
      const record = get(reference.collection, holder);
      const isUntouched = record === model.get(reference.collection, holder);
      if (isUntouched || linksOf(record, reference).includes(id)) yield { reference, holder };
    }
  }
}

/** Finds the edit of a record. */
function lookUp(edits: readonly Edit[]): (collection: string, id: string) => Edit | undefined {
  const edited = new Map<string, Map<string, Edit>>();
  return (collection, id) => {
    let byId = edited.get(collection);
    if (!byId) {
      edited.set(collection, (byId = new Map()));
      for (const edit of edits) if (edit.collection === collection) byId.set(edit.id, edit);
    }
    return byId.get(id);
  };
}

/** Reads the records as these edits would leave them. Those that a partial model lacks are taken to exist. */
export function readAfter(
  model: Pick<Model, 'get'> & { readonly partial?: boolean },
  edits: readonly Edit[],
): Model['get'] {
  const editOf = lookUp(edits);
  return (collection, id) => {
    const edit = editOf(collection, id);
    return edit ? edit.after : (model.get(collection, id) ?? (model.partial ? {} : undefined));
  };
}

/** Adds to an action's changes the cascades and the clears that its removals call for. */
export function followRemovals(model: Model, drafts: Drafts): void {
  const removed = drafts.all().filter(({ before, after }) => before && !after);
  if (!removed.length) return;
  const clears = new Map<string, { reference: Reference; id: string; gone: string[]; permanent: boolean }>();
  // The list grows as it is read. A removed record points at nothing, so none is visited twice.
  for (const draft of removed) {
    const permanent = !draft.restored;
    for (const { reference, holder: id } of holdersOf(model, draft, drafts.get)) {
      const { collection, field, onRemove } = reference;
      if (onRemove === 'cascade')
        removed.push(drafts.change(collection, { remove: collection, id, permanent }));
      if (onRemove !== 'clear') continue;
      const key = JSON.stringify([collection, id, field]);
      const clear = clears.get(key) ?? { reference, id, gone: [], permanent };
      clears.set(key, clear);
      clear.gone.push(draft.id);
      clear.permanent &&= permanent;
    }
  }
  for (const { reference, id, gone, permanent } of clears.values()) {
    const { collection, field } = reference;
    const record = drafts.get(collection, id);
    const fields = record && { [field]: unlinked(record[field], gone) };
    if (fields) drafts.change(collection, { update: collection, id, fields, permanent });
  }
}

/** The edits that would leave a reference dangling, were they all made. So does a new link to a record that `filter` hides. */
export function dangling(model: Model, edits: readonly Edit[], filter?: CallerView): Breach[] {
  return model.schema.references.length ? finish(danglingInSteps(model, edits, filter)) : [];
}

/** The same in steps. */
export function* danglingInSteps(model: Model, edits: readonly Edit[], filter?: CallerView): Steps<Breach[]> {
  const { references } = model.schema;
  const mayDangle = ({ collection, before, after }: Edit) =>
    !after ||
    references.some((each) => each.collection === collection && after[each.field] !== before?.[each.field]);
  if (!references.length || !edits.some(mayDangle)) return [];
  const get = readAfter(model, edits);
  const getVisible = filter ? readAfter(filter, edits) : get;
  const name = (collection: string, id: string) =>
    filter?.hides(collection, id) ? 'a hidden record' : pathOf(collection, id);
  const reasonFor = (edit: Edit) => {
    const path = () => name(edit.collection, edit.id);
    for (const { reference, holder } of holdersOf(model, edit, get))
      return `The ${reference.field} of ${name(reference.collection, holder)} still points at ${path()}`;
    for (const reference of references)
      for (const id of brokenLinks(edit, reference, getVisible))
        return `The ${reference.field} of ${path()} points at ${pathOf(reference.target, id)}, which doesn't exist`;
  };
  const found: Breach[] = [];
  yield* visitAll(edits, (edit) => {
    const reason = reasonFor(edit);
    if (reason) found.push({ edit, reason });
  });
  return found;
}

/** Those of the edits that are left out, and all that would then leave a reference dangling, however indirectly. */
export function* withDependents(
  model: Model,
  edits: readonly Edit[],
  leftOut: readonly Edit[],
): Steps<Set<Edit>> {
  const editOf = lookUp(edits);
  const dependents = new Map<Edit | undefined, Edit[]>();
  const add = (edit: Edit | undefined, dependent: Edit) =>
    dependents.get(edit)?.push(dependent) ?? dependents.set(edit, [dependent]);
  for (const reference of model.schema.references) {
    const { target, onRemove } = reference;
    yield* visitAll(edits, (edit) => {
      if (edit.collection !== reference.collection) return;
      // A holder that stays as it is keeps its targets from being removed.
      for (const id of linksOf(edit.before, reference)) {
        const removal = editOf(target, id);
        if (removal && !removal.after) add(edit, removal);
      }
      // A target that isn't added keeps its holders from pointing at it.
      if (onRemove === 'clear') return;
      for (const id of brokenLinks(edit, reference, (...key) => model.get(...key)))
        add(editOf(target, id), edit);
    });
  }
  const found = new Set(leftOut);
  for (const edit of found) for (const dependent of dependents.get(edit) ?? []) found.add(dependent);
  return found;
}

/** The same edit, without the `clear` and `refs` links that it would restore to a record that `get` doesn't find. */
export function withoutDeadLinks(model: Model, edit: Edit, get: Model['get']): Edit {
  for (const reference of model.schema.references) {
    const { field, onRemove } = reference;
    const gone = onRemove === 'clear' ? brokenLinks(edit, reference, get) : [];
    if (gone.length)
      edit = { ...edit, after: { ...edit.after, [field]: unlinked(edit.after![field], gone) } };
  }
  return edit;
}
