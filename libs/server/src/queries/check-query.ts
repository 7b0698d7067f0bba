import { z } from 'zod';
import { Schema, isObject, type IndexDefinition, type Kind } from '#engine';
import { QUERY_LIMITS, TurnbackError } from '#protocol';
import { flag, ids, string, stringsThat, whole } from '#protocol/checks';
import { parse } from '../dispatch/check-args.js';

/** A query that is known to fit its kind. It has an `index` or `ids`. */
export interface CheckedQuery {
  readonly collection: string;
  readonly index?: IndexDefinition;
  readonly group: string | null;
  readonly reverse: boolean;
  readonly limit: number;
  readonly ids?: readonly string[];
  readonly include: readonly { readonly field: string; readonly target: string }[];
}

const MOST = QUERY_LIMITS.most.toLocaleString('en');
const include = stringsThat((field) => typeof field === 'string', 'field names').optional();

const ByIndex = z.strictObject({
  index: string,
  group: z.string('must be a string or null').nullable().optional(),
  limit: whole(1)
    .refine((limit) => limit <= QUERY_LIMITS.most, `must be at most ${MOST}`)
    .optional(),
  reverse: flag.optional(),
  include,
});

const ByIds = z.strictObject({
  collection: string,
  ids: ids.refine((list) => !(list?.length > QUERY_LIMITS.most), `must be at most ${MOST} ids`),
  include,
});

const invalid = (detail: string) => new TurnbackError('invalid', detail);

/** Throws a `TurnbackError` that says what is wrong with the query. */
export function checkQuery(kind: Kind, given: unknown): CheckedQuery {
  if (!isObject(given) || (given.index ?? given.collection) === undefined)
    throw invalid('A query needs an index, or a collection and ids');
  const lacks = (what: string, name: string, names: readonly string[]) =>
    invalid(
      `The kind ${kind.name} has no ${what} “${name.slice(0, 128)}”; it has ${names.join(', ') || 'none'}`,
    );
  const including = (collection: string, fields: readonly string[] = []) => {
    const references = new Schema(kind.declarations).references.filter((it) => it.collection === collection);
    const referenceAt = (field: string) => {
      const found = references.find((reference) => reference.field === field);
      if (found) return found;
      const names = references.map((reference) => reference.field);
      throw lacks(`ref or refs field of ${collection} named`, field, names);
    };
    return { collection, include: [...new Set(fields)].map(referenceAt) };
  };

  if (given.index === undefined) {
    const { collection, ids, include } = parse(ByIds, given, 'The query');
    if (!kind.collections.includes(collection)) throw lacks('collection named', collection, kind.collections);
    const rest = { group: null, reverse: false, limit: Infinity };
    return { ...including(collection, include), ids: [...new Set(ids)], ...rest };
  }
  const query = parse(ByIndex, given, 'The query');
  const { group = null, limit = QUERY_LIMITS.usual, reverse = false } = query;
  if (!Object.hasOwn(kind.indexes, query.index))
    throw lacks('index named', query.index, Object.keys(kind.indexes));
  const index = kind.indexes[query.index]!;
  return { ...including(index.of, query.include), index, group, limit, reverse };
}
