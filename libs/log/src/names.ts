import { sql, type Kysely } from 'kysely';
import { LRUCache } from 'lru-cache';
import { hashFields, type Envelope } from './chain.js';
import type { Tables } from './tables.js';

const CACHED = 100_000;

/**
 * The opaque ids that envelopes hold in place of the names of users, devices, credentials and
 * histories. An id is a keyed hash, so every node arrives at the same one without asking.
 */
export class Names {
  private readonly ids = new LRUCache<string, string>({ max: CACHED });
  private readonly names = new LRUCache<string, string>({ max: CACHED });
  private readonly unsaved = new Map<string, string>();

  constructor(
    private readonly db: Kysely<Tables>,
    private readonly salt: string,
  ) {}

  /** A name's id, to search by. */
  peek(name: string): string {
    return hashFields(['turnback/1/name', this.salt, name]).slice(0, 20);
  }

  /** A name's id, to store. Call `save` before storing it. */
  readonly idOf = (name: string): string => {
    let id = this.ids.get(name);
    if (id === undefined) {
      this.ids.set(name, (id = this.peek(name)));
      this.unsaved.set(id, name);
    }
    return id;
  };

  get allSaved(): boolean {
    return this.unsaved.size === 0;
  }

  /** Stores the names that `idOf` has met. They go in id order, so that two nodes can't deadlock. */
  async save(): Promise<void> {
    const [ids, names] = [[...this.unsaved.keys()], [...this.unsaved.values()]];
    await sql`
      insert into turnback.names select * from unnest(${ids}::text[], ${names}::text[]) order by 1
      on conflict do nothing`.execute(this.db);
    for (const id of ids) this.unsaved.delete(id);
  }

  /** Stops assuming that any name is stored: the database may have been restored to an earlier point. */
  forget(): void {
    this.ids.clear();
  }

  /** A function that names every id in these envelopes. */
  async resolve(envelopes: readonly Envelope[]): Promise<(id: string) => string> {
    const found = new Map<string | null, string | undefined>();
    for (const { actor, device, credential, scope } of envelopes) {
      for (const id of [actor, device, credential, scope]) {
        if (id !== null && !found.has(id)) found.set(id, this.names.get(id));
      }
    }
    const unknown = [...found].filter(([, name]) => name === undefined).map(([id]) => id);
    if (unknown.length) {
      const query = this.db.selectFrom('turnback.names').selectAll();
      for (const { id, name } of await query.where('id', '=', sql<string>`any(${unknown})`).execute()) {
        this.names.set(id, name);
        found.set(id, name);
      }
    }
    return (id) => found.get(id) ?? id;
  }
}
