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

/** How a collection came from the one before. It names that one by number, so as not to keep it alive. */
interface Origin {
  readonly version: number;
  readonly from?: number;
  readonly changed: readonly string[];
  /** All its ids, if known. Listing those of a large object costs about as much as copying it. */
  readonly ids?: readonly string[];
}

const origins = new WeakMap<object, Origin>();
let versions = 0;

/** The ids whose records differ, if `after` is the collection that directly followed `before`. */
export function changedIds(before: object, after: object): readonly string[] | undefined {
  const origin = origins.get(after);
  return origin?.from !== undefined && origin.from === origins.get(before)?.version
    ? origin.changed
    : undefined;
}

function copy(records: Records, ids: readonly string[] = Object.keys(records)): Records {
  const copied = bare<Records>();
  for (const id of ids) copied[id] = records[id]!;
  return copied;
}

function updated(old: Records, now: Records, touched: Iterable<string>): Records {
  const changed = [...touched].filter((id) => !equal(old[id], now[id]));
  if (!changed.length) return old;
  const origin = origins.get(old);
  const ids = origin?.ids ?? Object.keys(old);
  const next = copy(old, ids);
  for (const id of changed) {
    const record = now[id];
    if (record) next[id] = record;
    else delete next[id];
  }
  const hasSameIds = changed.every((id) => id in old && id in next);
  origins.set(next, {
    version: ++versions,
    from: origin?.version,
    changed,
    ids: hasSameIds ? ids : undefined,
  });
  return next;
}
