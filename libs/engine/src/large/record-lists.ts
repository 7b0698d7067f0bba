/**
 * `Object.keys` takes a quarter of a second on a million records, and can't be interrupted. So a large collection
 * is also kept in a `RecordMap`, which is copied in a few milliseconds.
 */
import type { RawState } from '../event.js';
import { equal, type JsonObject } from '../json.js';
import { MOST_IN_A_TABLE, RecordMap, type RecordList } from './record-map.js';
import { visitAll, type Steps } from './steps.js';

type Records = Readonly<RawState[string]>;

/** A state as it was at one moment, by collection. */
export type StateList = ReadonlyMap<string, RecordList>;

const listed = new WeakMap<Records, RecordMap>();

/** The collections whose records are in their `RecordMap` alone. */
const proxies = new WeakSet<Records>();

/** Notes a change to a collection, which is listed from then on. Every later change must be noted too. */
export function noteRecord(records: Records, id: string, record: JsonObject | undefined): void {
  if (proxies.has(records)) return;
  let kept = listed.get(records);
  if (!kept) listed.set(records, (kept = new RecordMap(records)));
  kept.set(id, record);
}

/** Sets or removes a record of a collection that is being made, and lists it. */
export function putRecord(records: RawState[string], id: string, record: JsonObject | undefined): void {
  // Going through the proxy would take twice as long.
  if (proxies.has(records)) return listed.get(records)!.set(id, record);
  if (record) records[id] = record;
  else delete records[id];
  noteRecord(records, id, record);
}

/** The collection itself, or once it is too large to grow quickly, one to use in its place from now on. */
export function growable(records: RawState[string]): RawState[string] {
  const kept = listed.get(records);
  if (!kept || kept.size <= MOST_IN_A_TABLE || proxies.has(records)) return records;
  const proxy = kept.asObject();
  listed.set(proxy, kept);
  proxies.add(proxy);
  return proxy;
}

/** Gives a model a state. It shares the listed collections, which would take long to copy. */
export function adoptState(model: { readonly state: RawState }, state: RawState): void {
  for (const [name, records] of Object.entries(state))
    model.state[name] = listed.has(records)
      ? records
      : Object.assign(Object.create(null) as Records, records);
}

/** How many records a collection has, if it is listed. */
export const listedCount = (records: object): number | undefined => listed.get(records as Records)?.size;

export function listOf(records: Records): RecordList {
  const kept = listed.get(records);
  if (kept) return kept.list();
  const ids = Object.keys(records);
  return { ids, records: ids.map((id) => records[id]!) };
}

export function listState(state: RawState): StateList {
  return new Map(Object.entries(state).map(([name, records]) => [name, listOf(records)]));
}

/** The state that was listed. */
export function* stateOf(lists: StateList): Steps<RawState> {
  const state: RawState = {};
  for (const [name, { ids, records }] of lists) {
    let copy = Object.create(null) as RawState[string];
    yield* visitAll(ids, (id, at) => putRecord((copy = growable(copy)), id, records[at]));
    state[name] = copy;
  }
  return state;
}

/** `equal`, in steps, for two states that don't change meanwhile. */
export function* equalStates(a: RawState, b: RawState): Steps<boolean> {
  let same = Object.keys(a).length === Object.keys(b).length;
  for (const [name, { ids, records }] of listState(a)) {
    const other = b[name];
    if (!same || !other || (listedCount(other) ?? Object.keys(other).length) !== ids.length) return false;
    yield* visitAll(ids, (id, at) => (same &&= equal(records[at], other[id])));
  }
  return same;
}
