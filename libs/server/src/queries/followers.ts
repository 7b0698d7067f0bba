/** The records whose visibility follows, by `via`, that of one which a commit changed. */
import { pathOf, referrersOf, type Kind, type Model, type Trace } from '#engine';
import type { Address } from './reader.js';

export type Mention = Trace['mentions'][number];

/** Whether a record that stays may have become visible or hidden to anyone. */
export function mayFlip({ was, is }: Mention): boolean {
  if (was === undefined || is === undefined) return false;
  return typeof was === 'object' && typeof is === 'object' ? was.record !== is.record : was !== is;
}

/** Yields the followers of these records at any depth, in the given collections. */
export function* followersOf(
  { readRules }: Kind,
  model: Model,
  leaders: readonly Address[],
  collections: ReadonlySet<string>,
): Generator<Address> {
  const found = new Map(leaders.map((leader) => [pathOf(leader.collection, leader.id), leader]));
  // The map grows as it is read.
  for (const leader of found.values()) {
    for (const via of readRules!.values()) {
      if (typeof via !== 'object' || via.target !== leader.collection) continue;
      const { collection } = via;
      for (const id of collections.has(collection) ? referrersOf(model, via, leader.id) : []) {
        found.set(pathOf(collection, id), { collection, id });
        yield { collection, id };
      }
    }
  }
}
