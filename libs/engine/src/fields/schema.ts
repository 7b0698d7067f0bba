/** A stream's declarations, in the form that the engine looks them up in. */
import type { Fact } from '../event.js';
import { equal, own, type JsonObject } from '../json.js';
import { pointerOf, type Edit } from '../patch.js';
import { counter } from './counter.js';
import { plain, type Declarations, type Field, type FieldType, type Value } from './field.js';
import { map } from './map.js';
import { ref, refs } from './ref.js';
import { set } from './set.js';
import { stamp } from './stamp.js';
import { text } from './text.js';

/** A field that points at records. */
export interface Reference {
  readonly collection: string;
  readonly field: string;
  readonly target: string;
  readonly onRemove: NonNullable<FieldType['onRemove']>;
}

/** Who changes a record, and when. */
export type Author = Pick<Fact, 'actor' | 'at'>;

/** Declarations, and the `seq` of the event that made them. */
export type DeclaredAt = readonly [declarations: Declarations, seq: number];

function typeFor(field: Field): FieldType {
  if (typeof field === 'string') return { counter, set, map, text }[field];
  return 'stamp' in field
    ? stamp(field.stamp)
    : 'ref' in field
      ? ref(field.ref, field.onRemove)
      : refs(field.refs);
}

export class Schema {
  readonly references: Reference[] = [];
  /** The text fields of each collection that has any. */
  readonly texts = new Map<string, string[]>();
  /** `/field`, for each field that merges. */
  readonly merging: string[] = [];
  readonly types = new Map<string, Map<string, FieldType>>();

  constructor(
    readonly declarations?: Declarations,
    /** The `seq` of the event that made them. */
    readonly declaredAt?: number,
    /** The stream's declarations before that event, if it had any. */
    readonly previous?: Schema,
  ) {
    for (const [collection, fields] of Object.entries(declarations?.fields ?? {})) {
      const types = new Map(Object.entries(fields).map(([name, field]) => [name, typeFor(field)]));
      this.types.set(collection, types);
      const texts = Object.keys(fields).filter((name) => fields[name] === 'text');
      if (texts.length) this.texts.set(collection, texts);
      for (const [field, { target, onRemove, merges }] of types) {
        if (target && onRemove) this.references.push({ collection, field, target, onRemove });
        if (merges) this.merging.push(pointerOf([field]));
      }
    }
  }

  /** The schema once the event `seq` has made these declarations. */
  next(declarations: Declarations | undefined, seq: number): Schema {
    const previous = this.declarations && this.declaredAt !== seq ? this : this.previous;
    return new Schema(declarations, seq, previous);
  }

  /** The declarations before these, oldest first. */
  earlier(): DeclaredAt[] {
    const { previous } = this;
    return previous ? [...previous.earlier(), [previous.declarations!, previous.declaredAt ?? 0]] : [];
  }

  /** The version of the kind whose shape the records have. */
  get version(): number {
    return this.declarations?.version ?? 1;
  }

  /** A field's type. It is plain if any of these values doesn't fit, as one from before the declaration may not. */
  typeOf(collection: string, field: string, ...values: Value[]): FieldType {
    const type = this.types.get(collection)?.get(field);
    return type && values.every((value) => value === undefined || type.fits(value)) ? type : plain;
  }

  isText(collection: string, field: string): boolean {
    return this.typeOf(collection, field) === text;
  }

  /** Whether two versions of a record are the same, but for their stamps and the order of their sets. */
  same(collection: string, a: JsonObject | undefined, b: JsonObject | undefined): boolean {
    if (!a || !b || !this.types.has(collection)) return equal(a, b);
    const isSame = (field: string) => {
      const [x, y] = [own(a, field), own(b, field)];
      return x === y || this.typeOf(collection, field, x, y).same(x, y);
    };
    return (
      Object.keys(a).every(isSame) &&
      Object.keys(b).every((field) => Object.hasOwn(a, field) || isSame(field))
    );
  }
}

export const NO_SCHEMA = /* @__PURE__ */ new Schema();

/** The record that an edit leaves, with new stamps. If nothing else changes, it is the old record. */
export function stamped(
  schema: Schema,
  { collection, before, after }: Edit,
  { actor, at }: Author,
): JsonObject | undefined {
  const types = after && schema.types.get(collection);
  if (!types) return after;
  if (schema.same(collection, before, after)) return before;
  let copy: Record<string, Value> | undefined;
  for (const [field, type] of types)
    if (type.stamp) (copy ??= { ...after })[field] = type.stamp === 'time' ? at : actor;
  return copy ?? after;
}

/** Says which value that an edit writes doesn't fit its declaration, if any. */
export function misfitOf(schema: Schema, { collection, id, before, after }: Edit): string | undefined {
  for (const [field, type] of (after && schema.types.get(collection)) ?? []) {
    const value = own(after!, field);
    if (value !== undefined && !equal(value, before && own(before, field)) && !type.fits(value))
      return `the field ${field} of “${id}” in ${collection} must be ${type.holds}`;
  }
}

/** The first declared field that `next` changes or drops, which only a new version may do. */
export function firstRedeclared(
  { declarations }: Schema,
  next: Declarations | undefined,
): { collection: string; field: string } | undefined {
  for (const [collection, fields] of Object.entries(declarations?.fields ?? {}))
    for (const field in fields)
      if (!equal(next?.fields[collection]?.[field], fields[field])) return { collection, field };
}
