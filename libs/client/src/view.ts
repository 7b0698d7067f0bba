import { equal, keysOf, type Patch, type RawState } from '#engine';

type Records = RawState[string];

const bare = <T>() => Object.create(null) as T;
const isEmpty = (records: Records) => Object.keys(records).length === 0;

/**
 * Immutable copies of a state that changes in place. A record, a collection or the whole state is
 * the same object as last time unless its value differs, so `===` tells a screen what to redraw.
 */
export class View {
  private shown = bare<RawState>();
  /** The ids that may have changed, by collection; nothing when anything may have. */
  private touched?: Map<string, Set<string>>;

  /** Notes the records of a patch; without one, all of them. */
  touch(patch?: Patch): void {
    if (!patch) this.touched = undefined;
    for (const { path } of patch ?? []) {
      const [collection = '', id] = keysOf(path);
      if (id === undefined) this.touched = undefined;
      else this.touched?.set(collection, (this.touched.get(collection) ?? new Set<string>()).add(id));
    }
  }

  /** A stream lacks the `collections` that its kind gained since its last event; they are shown empty. */
  of(state: RawState, collections: readonly string[] = []): RawState {
    const { shown, touched } = this;
    if (touched?.size === 0 && collections.every((name) => shown[name])) return shown;
    this.touched = new Map();
    const next = bare<RawState>();
    for (const name in state) {
      const [old, now] = [shown[name], state[name]!];
      if (!old) next[name] = copy(now);
      else if (touched) next[name] = updated(old, now, touched.get(name) ?? []);
      else next[name] = updated(old, now, new Set([...Object.keys(old), ...Object.keys(now)]));
    }
    for (const name of collections) next[name] ??= shown[name] && isEmpty(shown[name]) ? shown[name] : bare();
    const same = Object.keys({ ...shown, ...next }).every((name) => shown[name] === next[name]);
    return same ? shown : (this.shown = next);
  }
}

function copy(records: Records): Records {
  const copied = bare<Records>();
  for (const id of Object.keys(records)) copied[id] = records[id]!;
  return copied;
}

function updated(old: Records, now: Records, ids: Iterable<string>): Records {
  let next = old;
  for (const id of ids) {
    const record = now[id];
    if (equal(old[id], record)) continue;
    if (next === old) next = copy(old);
    if (record) next[id] = record;
    else delete next[id];
  }
  return next;
}
