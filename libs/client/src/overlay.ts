import { bare, type JsonObject, type RawState } from '#engine';

type Records = RawState[string];

/** A changed record, or `undefined` if it was removed, and when its id was first changed. */
type Change = readonly [record: JsonObject | undefined, rank: number];

const BUCKETS = 512;

const layers = new WeakMap<object, readonly [base: Records, buckets: readonly Map<string, Change>[]]>();
let ranks = 0;

function bucketOf(id: string): number {
  let hash = 0;
  for (let i = 0; i < id.length; i++) hash = (hash * 31 + id.charCodeAt(i)) % BUCKETS;
  return hash;
}

/**
 * A copy of `old` whose `changed` records are those of `now`, at a cost that doesn't grow with the collection.
 * It is a proxy over the first plain collection and a hash table of the changes since. Successive copies
 * share all of that table's buckets but the ones that changed.
 */
export function overlay(old: Records, now: Records, changed: readonly string[]): Records {
  const [base, shared = []] = layers.get(old) ?? [old];
  const buckets = shared.slice();
  for (const id of changed) {
    const at = bucketOf(id);
    const bucket = buckets[at] === shared[at] ? (buckets[at] = new Map(shared[at])) : buckets[at]!;
    if (now[id] ?? base[id]) bucket.set(id, [now[id], bucket.get(id)?.[1] ?? ranks++]);
    else bucket.delete(id);
  }

  const get = (_: unknown, id: string | symbol) =>
    typeof id === 'string' ? (buckets[bucketOf(id)]?.get(id) ?? [base[id]])[0] : undefined;
  const ownKeys = () => {
    const added = buckets.flatMap((bucket) => [...bucket].filter(([id]) => !base[id]));
    const kept = Object.keys(base).filter((id) => get(base, id));
    return kept.concat(added.sort((a, b) => a[1][1] - b[1][1]).map(([id]) => id));
  };
  const records = new Proxy<Records>(bare(), {
    get,
    ownKeys,
    has: (_, id) => !!get(_, id),
    getOwnPropertyDescriptor(target, id) {
      const value = get(target, id);
      return (
        Reflect.getOwnPropertyDescriptor(target, id) ??
        (value && { value, enumerable: true, configurable: true })
      );
    },
    // State libraries freeze what they are given, and a frozen proxy must agree with its target.
    preventExtensions(target) {
      for (const id of ownKeys()) target[id] ??= get(target, id)!;
      return Reflect.preventExtensions(target);
    },
  });
  layers.set(records, [base, buckets]);
  return records;
}
