/** Checks a query against its kind. The server does so, and so does a client, which may never ask the server. */
import { Schema } from './fields/schema.js';
import { isObject, type JsonObject } from './json.js';
import type { Kind } from './kind.js';
import { ID_RULE, isId } from './patch.js';

const BY_INDEX = ['index', 'group', 'limit', 'reverse', 'include'];
const BY_IDS = ['collection', 'ids', 'include'];

const isListOf = (value: unknown, test: (item: unknown) => boolean) =>
  Array.isArray(value) && value.every(test);

function lacks(kind: Kind, what: string, name: unknown, names: readonly string[]): string | undefined {
  if (names.includes(name as string)) return undefined;
  const shown = typeof name === 'string' ? name : JSON.stringify(name);
  return `The kind ${kind.name} has no ${what} named “${shown.slice(0, 128)}”; it has ${names.join(', ') || 'none'}`;
}

function indexFault(kind: Kind, { index, group, limit = 1, reverse = false }: JsonObject, most: number) {
  if (typeof (group ?? '') !== 'string') return 'A query’s group must be a string or null';
  if (!Number.isInteger(limit) || (limit as number) < 1 || (limit as number) > most)
    return `A query’s limit must be a whole number from 1 to ${most}`;
  if (typeof reverse !== 'boolean') return 'A query’s reverse must be true or false';
  return lacks(kind, 'index', index, Object.keys(kind.indexes));
}

function idsFault(kind: Kind, { collection, ids }: JsonObject, most: number) {
  if (!isListOf(ids, isId)) return `A query’s ids must be a list of ids, each ${ID_RULE}`;
  if ((ids as string[]).length > most) return `A query may name at most ${most} ids`;
  return lacks(kind, 'collection', collection, kind.collections);
}

function includeFault(kind: Kind, { index, collection, include }: JsonObject) {
  if (include === undefined) return undefined;
  if (!isListOf(include, (field) => typeof field === 'string'))
    return 'A query’s include must be a list of field names';
  const of = (collection ?? kind.indexes[index as string]!.of) as string;
  const { references } = new Schema(kind.declarations);
  const fields = references.filter((it) => it.collection === of).map(({ field }) => field);
  const what = `ref or refs field of ${of}`;
  return (include as string[]).map((field) => lacks(kind, what, field, fields)).find(Boolean);
}

/** What is wrong with a query, if anything. `most` is the largest number of rows that it may ask for. */
export function queryFault(kind: Kind, query: unknown, most: number): string | undefined {
  if (!isObject(query) || (query.index ?? query.collection) === undefined)
    return 'A query needs an index, or a collection and ids';
  const [by, fields, fault] =
    query.index === undefined ? ['ids', BY_IDS, idsFault] : ['index', BY_INDEX, indexFault];
  const extra = Object.keys(query).find((key) => query[key] !== undefined && !fields.includes(key));
  if (extra !== undefined)
    return `A query by ${by} has no field “${extra.slice(0, 128)}”; it has ${fields.join(', ')}`;
  return fault(kind, query, most) ?? includeFault(kind, query);
}
