import { own, type JsonObject } from '../json.js';
import { Model } from '../model.js';
import type { Edit } from '../patch.js';
import { referrersOf } from '../referrers.js';
import type { Via } from './rules.js';

/** A model's records with some of them as they were earlier. It costs only those, and the model is not changed. */
export class EarlierState {
  private readonly replaced = new Map<string, Map<string, JsonObject | undefined>>();

  constructor(private readonly model: Pick<Model, 'get'>) {}

  get(collection: string, id: string): JsonObject | undefined {
    const records = this.replaced.get(collection);
    return records?.has(id) ? records.get(id) : this.model.get(collection, id);
  }

  /** Puts each record as it is on one side of its edit. */
  set(edits: readonly Edit[], side: 'before' | 'after'): this {
    for (const edit of edits) {
      const records = this.replaced.get(edit.collection) ?? new Map<string, JsonObject | undefined>();
      this.replaced.set(edit.collection, records.set(edit.id, edit[side]));
    }
    return this;
  }

  /** The records that follow this one by a `via`. Only a whole `Model` has an index of them. */
  followers(via: Via, id: string): string[] {
    const { collection, field } = via;
    const candidates = [
      ...(this.model instanceof Model ? referrersOf(this.model, via, id) : []),
      ...(this.replaced.get(collection)?.keys() ?? []),
    ];
    return [...new Set(candidates)].filter((each) => own(this.get(collection, each) ?? {}, field) === id);
  }
}
