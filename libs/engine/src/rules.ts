import type { Context } from './action.js';
import { deepFreeze } from './json.js';
import type { Kind, RuleInput } from './kind.js';
import { endsStep, type Steps } from './large/steps.js';
import type { Model } from './model.js';
import type { Edit } from './patch.js';
import { READ_ONLY, stateViewOf } from './read-only.js';
import { RecordIndex, type IndexDefinition, type IndexRow } from './record-index.js';

/** The rows of one group of an index, in order. The index is built when it is first read. */
export function rowsOf(model: Model, definition: IndexDefinition, group: string | null): readonly IndexRow[] {
  const records = model.state[definition.of];
  if (!records) return [];
  let index = model.indexes.get(definition);
  if (!index) {
    index = model.hooks?.newIndex(definition, records) ?? new RecordIndex(definition, records);
    model.indexes.set(definition, index);
  }
  return new Proxy(index.rows(group), READ_ONLY);
}

/** Reads a kind's indexes, by name, on one model. */
export function indexesOf(kind: Kind, model: Model): Context['index'] {
  return (name, group) => {
    const definition = kind.indexes[name];
    if (!definition) throw new TypeError(`the kind has no index named ${name}`);
    return rowsOf(model, definition, group);
  };
}

/** An edit that can't be made, and why. */
export interface Breach {
  readonly edit: Edit;
  readonly reason: string;
}

/** The edits that would break one of the kind's rules, were they all made. */
export function* breaches(
  kind: Kind,
  model: Model,
  edits: readonly Edit[],
  compensating: boolean,
): Steps<Breach[]> {
  const ruled = edits.filter(({ collection }) => kind.rules[collection]);
  if (!ruled.length) return [];
  const [state, index] = [stateViewOf(model) as RuleInput['state'], indexesOf(kind, model)];
  const found: Breach[] = [];
  // Every command comes through here, and `visitAll` would cost it three more generators.
  let count = 0;
  try {
    for (const edit of edits) {
      model.suppose([edit]);
      if (endsStep(++count)) yield;
    }
    for (const edit of ruled) {
      const [before, after] = [deepFreeze(edit.before), deepFreeze(edit.after)];
      const reason = kind.rules[edit.collection]!({ id: edit.id, before, after, state, index, compensating });
      if (reason) found.push({ edit, reason });
      if (endsStep(++count)) yield;
    }
    return found;
  } finally {
    for (const edit of edits) {
      model.takeBack([edit]);
      if (endsStep(++count)) yield;
    }
  }
}
