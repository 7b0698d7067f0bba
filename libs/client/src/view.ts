import { bare, equal, keysOf, type RawState } from '#engine';
import { overlay } from './overlay.js';

type Records = RawState[string];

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
  touch(patch?: readonly { readonly path: string }[]): void {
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
      next[name] = old ? updated(old, now, touched && (touched.get(name) ?? [])) : copy(now);
    }
    for (const name of collections) next[name] ??= shown[name] && isEmpty(shown[name]) ? shown[name] : bare();
    const same = Object.keys({ ...shown, ...next }).every((name) => shown[name] === next[name]);
    return same ? shown : (this.shown = next);
  }
}

/** How a collection came from the one before. It names that one by number, so as not to keep it alive. */
interface Origin {
  readonly version: number;
  readonly size: number;
  readonly from?: number;
  readonly changed?: readonly string[];
}

/** A collection of more records than this is not copied when it changes. */
const LARGE = 5000;

const origins = new WeakMap<object, Origin>();
let versions = 0;

/** The ids whose records differ, if `after` is the collection that directly followed `before`. */
export function changedIds(before: object, after: object): readonly string[] | undefined {
  const origin = origins.get(after);
  return origin?.from && origin.from === origins.get(before)?.version ? origin.changed : undefined;
}

function copy(records: Records): Records {
  const [copied, ids] = [bare<Records>(), Object.keys(records)];
  for (const id of ids) copied[id] = records[id]!;
  origins.set(copied, { version: ++versions, size: ids.length });
  return copied;
}

/** Without `touched`, any record may have changed. */
function updated(old: Records, now: Records, touched?: Iterable<string>): Records {
  const ids = touched ?? new Set([...Object.keys(old), ...Object.keys(now)]);
  const changed = [...ids].filter((id) => !equal(old[id], now[id]));
  if (!changed.length) return old;
  const origin = origins.get(old);
  let size = origin?.size ?? 0;
  const isLarge = touched && size > LARGE;
  const next = isLarge ? overlay(old, now, changed) : copy(old);
  for (const id of changed) {
    size += Number(id in now) - Number(id in old);
    if (isLarge) continue;
    if (now[id]) next[id] = now[id];
    else delete next[id];
  }
  origins.set(next, { version: ++versions, size, from: origin?.version, changed });
  return next;
}
