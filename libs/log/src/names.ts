import { randomBytes } from 'node:crypto';
import { sql, type Kysely } from 'kysely';
import { LRUCache } from 'lru-cache';
import { atMost } from './cache-size.js';
import { hashFields, type Envelope } from './chain.js';
import type { Tables } from './tables.js';

const CACHED = 100_000;

/** The length of an id tells which salt made it: format 1's one for all, or the name's own. */
const ID_LENGTH = { sharedSalt: 20, ownSalt: 15 };

/** A name with its id, as the table holds it. */
export type NameRow = Tables['turnback.names'];

/** What stands for an erased person. Their devices and histories get the same with a number. */
export const newPseudonym = () => `erased-${randomBytes(8).toString('hex')}`;

export const isPseudonym = (name: string) => /^erased-[0-9a-f]{16}(\.\d+)?$/.test(name);

/** Every event holds four ids, so format 2's are in the denser alphabet. */
function derive(salt: string, name: string, length: number): string {
  const hex = hashFields(['turnback/1/name', salt, name]);
  return (length === ID_LENGTH.sharedSalt ? hex : Buffer.from(hex, 'hex').toString('base64url')).slice(
    0,
    length,
  );
}

/**
 * The opaque ids that envelopes hold in place of the names of users, devices, credentials and histories.
 *
 * An id is a hash of its name and a random salt. While the salt is there, it shows that the name was not changed
 * in the table. Once the salt is erased, no name can be tried against the id.
 */
export class Names {
  private readonly ids = new LRUCache<string, string>(atMost(CACHED));
  private readonly names = new LRUCache<string, string>(atMost(CACHED));
  /** The rows that new names are to get, so that the streams of one commit agree. */
  private readonly proposed = new LRUCache<string, NameRow>(atMost(CACHED));
  private mayDerive = true;

  constructor(private readonly db: Kysely<Tables>) {}

  /** A name's id, if it has one. */
  async find(name: string): Promise<string | undefined> {
    const row = this.db.selectFrom('turnback.names').select('id').where('name', '=', name);
    return (await row.executeTakeFirst())?.id;
  }

  /** A name's id, if this node has used it lately. */
  cached(name: string): string | undefined {
    return this.ids.get(name);
  }

  /** Whether a name has its id from format 1's salt, and so from before any person was erased. */
  async predatesErasures(name: string): Promise<boolean> {
    return (await this.find(name))?.length === ID_LENGTH.sharedSalt;
  }

  /** A name's id, which is made if need be. */
  async idFor(name: string): Promise<string> {
    const unsaved = new Map<string, NameRow>();
    const id = this.idOf(name, unsaved);
    return unsaved.size ? (await this.save([...unsaved.values()])).get(name)! : id;
  }

  /** A name's id, without waiting. If it isn't known here, this proposes one and adds it to `unsaved`, for `save`. */
  idOf(name: string, unsaved: Map<string, NameRow>): string {
    const id = this.ids.get(name);
    if (id !== undefined) return id;
    let row = unsaved.get(name) ?? this.proposed.get(name);
    if (!row) {
      const salt = randomBytes(16).toString('hex');
      this.proposed.set(name, (row = { id: derive(salt, name, ID_LENGTH.ownSalt), name, salt }));
    }
    unsaved.set(name, row);
    return row.id;
  }

  /** Stores the names that are new. Resolves to each one's id, which is not the proposed one if it had one already. */
  async save(rows: readonly NameRow[]): Promise<Map<string, string>> {
    const unique = [...new Map(rows.map((row) => [row.name, row])).values()];
    const proposals = JSON.stringify(this.mayDerive ? await this.derived(unique) : unique);
    // They go in order, so that two nodes can't deadlock.
    const insert = sql<Omit<NameRow, 'salt'>>`
      with given as (select * from json_populate_recordset(null::turnback.names, ${proposals})),
        added as (insert into turnback.names select * from given order by name on conflict do nothing returning *)
      select id, name from added union all
      select id, name from turnback.names where name = any (array(select name from given))`;
    let { rows: stored } = await insert.execute(this.db);
    // A statement doesn't see what another node stored while it ran.
    if (stored.length < unique.length) ({ rows: stored } = await insert.execute(this.db));
    if (stored.length < unique.length) throw new Error('A name’s id is stored under another name');
    const ids = new Map(stored.map(({ name, id }) => [name, id]));
    for (const [name, id] of ids) {
      this.ids.set(name, id);
      this.proposed.delete(name);
    }
    return ids;
  }

  /** Drops what is cached: a person may have been erased, or the database restored to an earlier point. */
  forget(): void {
    this.ids.clear();
    this.names.clear();
  }

  /** Gives new names random ids from now on. Call it once no format 1 node can be running. */
  async stopDeriving(): Promise<void> {
    await sql`update turnback.meta set derives_ids = false where derives_ids`.execute(this.db);
  }

  /** Gives these ids pseudonyms for names, and destroys every salt that could lead back from one. */
  async erase(pseudonyms: ReadonlyMap<string, string>): Promise<void> {
    await sql`
      with salt as (update turnback.meta set salt = null, derives_ids = false)
      update turnback.names set name = value, salt = null
      from json_each_text(${JSON.stringify(Object.fromEntries(pseudonyms))}::json) where id = key`.execute(
      this.db,
    );
    this.forget();
  }

  /** The names of these ids, or of all. The chain covers only ids, so a name that was changed in the table is left out. */
  async lookUp(ids?: readonly string[]): Promise<Map<string, string>> {
    const all = this.db
      .selectFrom('turnback.names')
      .selectAll()
      .select((eb) => eb.selectFrom('turnback.meta').select('salt').as('shared'))
      .orderBy('id');
    const rows = await (ids ? all.where('id', '=', sql<string>`any(${ids})`) : all).execute();
    const fitting = rows.filter(({ id, name, salt, shared }) => {
      const isOld = id.length === ID_LENGTH.sharedSalt;
      const key = isOld ? shared : salt;
      return key === null ? isOld || isPseudonym(name) : derive(key, name, id.length) === id;
    });
    return new Map(fitting.map(({ id, name }) => [id, name]));
  }

  /** A function that names every id in these envelopes. */
  async resolve(envelopes: readonly Envelope[]): Promise<(id: string) => string> {
    const found = new Map<string, string | undefined>();
    for (const { actor, device, credential, scope } of envelopes) {
      for (const id of [actor, device, credential, scope]) {
        if (id !== null && !found.has(id)) found.set(id, this.names.get(id));
      }
    }
    const unknown = [...found].filter(([, name]) => name === undefined).map(([id]) => id);
    for (const [id, name] of unknown.length ? await this.lookUp(unknown) : []) {
      this.names.set(id, name);
      found.set(id, name);
    }
    return (id) => found.get(id) ?? id;
  }

  /** The same names with the ids that a format 1 node would give them, for as long as one may be running. */
  private async derived(rows: NameRow[]): Promise<NameRow[]> {
    const meta = await this.db.selectFrom('turnback.meta').selectAll().executeTakeFirstOrThrow();
    this.mayDerive = meta.derives_ids;
    if (!meta.derives_ids) return rows;
    return rows.map(({ name }) => ({ id: derive(meta.salt!, name, ID_LENGTH.sharedSalt), name, salt: null }));
  }
}
