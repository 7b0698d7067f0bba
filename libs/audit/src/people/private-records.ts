import {
  canRead,
  keysOf,
  migratedRecord,
  pathOf,
  whoOf,
  type Fact,
  type JsonObject,
  type Kind,
  type Model,
} from '#engine';
import type { PersonalFields } from './personal-fields.js';

interface Removed {
  readonly collection: string;
  readonly id: string;
  readonly seq: number;
  readonly record: JsonObject;
}

/** Finds the records that are one person's alone: only they can read them, or their id is that person's name. */
export class PrivateRecords {
  private readonly removed: Removed[] = [];

  constructor(
    private readonly kind: Kind,
    private readonly fields: PersonalFields,
    private readonly user: string,
  ) {}

  /** Takes in a stream's next event. A record that is gone is judged as it was when it was removed. */
  read({ inverse, seq, kindVersion = 1 }: Fact): void {
    for (const { path, value } of this.kind.readRules ? inverse : []) {
      const [collection = '', id, field] = keysOf(path);
      if (id === undefined || field !== undefined || !value) continue;
      let record = value as JsonObject;
      try {
        record = migratedRecord(this.kind, kindVersion, { collection, id }, record);
      } catch {
        // The rule is asked about the old shape instead.
      }
      this.removed.push({ collection, id, seq, record });
    }
  }

  /** By path, the last `seq` at which each was theirs: `Infinity` if it is in the state. */
  find(model: Model): Map<string, number> {
    const { kind, user } = this;
    const found = new Map<string, number>();
    // Someone who has left is judged as a member of no group.
    const person = whoOf(model.role(user) ? model : { get: () => ({ role: 'viewer' }) }, user);
    const others = Object.keys(model.state.members ?? {})
      .filter((name) => name !== user && name !== 'system' && name !== 'admin')
      .map((name) => whoOf(model, name));
    const isTheirs = (get: Model['get'], collection: string, id: string) =>
      canRead(kind, person, { get }, collection, id) &&
      !others.some((who) => canRead(kind, who, { get }, collection, id));

    const last = new Map(this.removed.map(({ collection, id, record }) => [pathOf(collection, id), record]));
    const get: Model['get'] = (collection, id) =>
      model.get(collection, id) ?? last.get(pathOf(collection, id));
    for (const { collection, id, seq, record } of this.removed) {
      const asRemoved: Model['get'] = (...key) =>
        key[0] === collection && key[1] === id ? record : get(...key);
      if (kind.readRules!.has(collection) && isTheirs(asRemoved, collection, id))
        found.set(pathOf(collection, id), seq);
    }
    for (const collection of kind.readRules?.keys() ?? []) {
      for (const id in model.state[collection]) {
        if (isTheirs(get, collection, id)) found.set(pathOf(collection, id), Infinity);
      }
    }
    for (const collection of kind.collections) {
      if (collection !== 'members' && this.fields.isKeyedByUser(collection))
        found.set(pathOf(collection, user), Infinity);
    }
    return found;
  }
}
