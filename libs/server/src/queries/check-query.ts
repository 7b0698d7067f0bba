import { Schema, type IndexDefinition, type Kind } from '#engine';
import { QUERY_LIMITS, TurnbackError, type IdsQuery, type IndexQuery } from '#protocol';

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

/** Throws a `TurnbackError` that says what is wrong with the query. */
export function checkQuery(kind: Kind, given: unknown): CheckedQuery {
  const fault = kind.prediction.queryFault(kind, given, QUERY_LIMITS.most);
  if (fault) throw new TurnbackError('invalid', fault);
  const query = given as Partial<IndexQuery & IdsQuery>;
  const { ids, group = null, limit = ids ? Infinity : QUERY_LIMITS.usual, reverse = false } = query;
  const index = ids ? undefined : kind.indexes[query.index!];
  const collection = index?.of ?? query.collection!;
  const include = new Schema(kind.declarations).references.filter(
    (it) => it.collection === collection && query.include?.includes(it.field),
  );
  return { collection, index, group, limit, reverse, include, ids: ids && [...new Set(ids)] };
}
