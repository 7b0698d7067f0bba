/** A member's part of a large state, worked out in steps. */
import type { ReadFilter } from '../access/read-filter.js';
import { canRead } from '../access/rules.js';
import type { JsonObject } from '../json.js';
import type { StateList } from './record-lists.js';
import type { RecordList } from './record-map.js';
import { visitAll, type Steps } from './steps.js';

/** The records of the ruled collections that `keeps` picks, and all the others. */
export function* narrowedLists(
  { tracker: { kind } }: ReadFilter,
  state: StateList,
  keeps: (collection: string, id: string, record: JsonObject) => boolean,
): Steps<StateList> {
  const narrowed = new Map<string, RecordList>(state);
  for (const [name, list] of state) {
    if (!kind.readRules!.has(name)) continue;
    const [ids, records] = [[] as string[], [] as JsonObject[]];
    yield* visitAll(list.ids, (id, at) => {
      if (!keeps(name, id, list.records[at]!)) return;
      ids.push(id);
      records.push(list.records[at]!);
    });
    if (ids.length < list.ids.length) narrowed.set(name, { ids, records });
  }
  return narrowed;
}

/** What the member can read of a listed state. It never looks at the model, which may move on meanwhile. */
export function* readableLists(filter: ReadFilter, state: StateList): Steps<StateList> {
  const { kind } = filter.tracker;
  const targets = new Map<string, Map<string, JsonObject>>();
  for (const via of kind.readRules!.values()) {
    if (typeof via !== 'object' || targets.has(via.target)) continue;
    const { ids = [], records = [] } = state.get(via.target) ?? {};
    const byId = new Map<string, JsonObject>();
    targets.set(via.target, byId);
    yield* visitAll(ids, (id, at) => byId.set(id, records[at]!));
  }
  return yield* narrowedLists(filter, state, (collection, id, record) => {
    // No `via` leads back to its own collection.
    const get = (name: string, target: string) =>
      name === collection ? record : targets.get(name)!.get(target);
    return canRead(kind, filter.who, { get }, collection, id);
  });
}
