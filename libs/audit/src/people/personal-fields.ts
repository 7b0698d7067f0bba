import { Schema, type Kind, type Model } from '#engine';
import { listOf } from '#engine/large/index';

/** In `personal`: every field. */
const EVERY_FIELD = '*';

/** In `users`: the record's id, which makes the record that user's own. */
const ID = '$id';

/** How many of a collection's records are looked at to learn which fields it has today. */
const SAMPLE = 1000;

/** What a kind's `personal` and `users` lists say of each field, in events of any of its versions. */
export class PersonalFields {
  readonly schema: Schema;
  /** By collection, the personal fields that are declared as `text`, or have been in this stream. */
  readonly texts = new Map<string, Set<string>>();
  /** By collection, the fields that its records have today. */
  private readonly current = new Map<string, Set<string>>();

  constructor(
    private readonly kind: Kind,
    { state, schema }: Pick<Model, 'state' | 'schema'>,
  ) {
    this.schema = new Schema(kind.declarations);
    for (const [collection, records] of Object.entries(kind.version > 1 ? state : {})) {
      const sample = listOf(records).records.slice(0, SAMPLE);
      this.current.set(collection, new Set(sample.flatMap(Object.keys)));
    }
    const earlier = schema.earlier().map(([declarations]) => new Schema(declarations));
    for (const [collection, all] of [...earlier, schema, this.schema].flatMap(({ texts }) => [...texts])) {
      for (const field of all.filter((each) => this.isPersonal(collection, each, 1)))
        this.texts.set(collection, (this.texts.get(collection) ?? new Set<string>()).add(field));
    }
  }

  /** Whether any field is personal. */
  get any(): boolean {
    return Object.values(this.kind.collectionOptions ?? {}).some((options) => options?.personal?.length);
  }

  /** Whether a field holds what people write. */
  isPersonal(collection: string, field: string, version = this.kind.version): boolean {
    const listed = this.kind.collectionOptions?.[collection]?.personal;
    if (!listed?.length || !field) return false;
    if (listed.includes(field)) return true;
    const wanted = listed.includes(EVERY_FIELD) || this.isFormer(collection, field, version);
    return wanted && !this.isStructural(collection, field);
  }

  /** Whether a field's characters each have an author. */
  isText(collection: string, field: string): boolean {
    return this.texts.get(collection)?.has(field) ?? false;
  }

  /** Whether a field holds users' names. */
  namesUsers(collection: string, field: string, version = this.kind.version): boolean {
    const listed = this.kind.collectionOptions?.[collection]?.users;
    if (listed?.includes(field) || this.schema.typeOf(collection, field).stamp === 'actor') return true;
    return this.isFormer(collection, field, version);
  }

  /** Whether a collection's ids are users' names. */
  isKeyedByUser(collection: string): boolean {
    return (
      collection === 'members' || (this.kind.collectionOptions?.[collection]?.users?.includes(ID) ?? false)
    );
  }

  /** Whether a field holds a link, a stamp or users' names, none of which can be blanked. */
  isStructural(collection: string, field: string): boolean {
    const { stamp, target } = this.schema.typeOf(collection, field);
    return Boolean(stamp ?? target) || this.namesUsers(collection, field);
  }

  /** The lists name today's fields. One that a migration has taken away may have been any of them. */
  isFormer(collection: string, field: string, version: number): boolean {
    return this.mayMigrate(collection, version) && !this.current.get(collection)?.has(field);
  }

  /** Whether a collection's records have been migrated since a version. */
  mayMigrate(collection: string, version: number): boolean {
    if (version >= this.kind.version) return false;
    return Object.entries(this.kind.migrations).some(
      ([to, { records = {} }]) => Number(to) > version && Object.hasOwn(records, collection),
    );
  }
}
