/** Finds the mistakes in a kind's definition. Plain JavaScript has no compiler to catch them. */
import { CONFLICT_POLICIES } from './action.js';
import { EVENT_FIELDS } from './event.js';
import { ON_REMOVE } from './fields/field.js';
import { isObject, type JsonObject } from './json.js';
import { isId, pointerOf, valueAt } from './patch.js';

const KIND_FIELDS = [
  'name',
  'version',
  'migrations',
  'create',
  'collections',
  'indexes',
  'history',
  'rules',
  'access',
  'timer',
  'summary',
  'mirror',
  'actions',
];
const ACTION_FIELDS = ['args', 'run', 'undoable', 'by', 'conflict', 'online'];
const HISTORY_FIELDS = ['scope', 'depth', 'conflict', 'revert'];

/** Whether a value can name a kind, a collection or an action. */
export const isName = (text: unknown) => isId(text) && /^[A-Za-z][\w.-]*$/.test(text);
const isFunction = (value: unknown) => typeof value === 'function';
const isOneOf = (value: unknown, ...allowed: unknown[]) => value === undefined || allowed.includes(value);

/** A Standard Schema, or a class. An arrow function has no prototype. */
const isSchema = (args: unknown) =>
  '~standard' in Object(args) || (typeof args === 'function' && args.prototype !== undefined);

/** Says what is wrong with a definition whose actions are a table, one thing at a time. */
export function* faultsOf(definition: JsonObject): Generator<string> {
  const { name, collections, actions, indexes = {}, rules = {}, history = {}, timer, summary } = definition;
  yield* unknownFields(definition, KIND_FIELDS, 'a kind');
  if (!isName(name)) yield 'its name must be a letter, then letters, digits, “.”, “_” or “-”';
  if (!isOneOf(definition.create, 'anyone', 'system')) yield 'create must be “anyone” or “system”';
  if (!isObject(collections)) return yield 'collections must be an object, such as { notes: collection() }';
  if (!isObject(actions)) return yield 'actions must be an object, by type';
  if (!isObject(indexes) || !isObject(rules) || !isObject(history))
    return yield 'indexes, rules and history must be objects';

  const names: unknown[] = Object.keys(collections);
  for (const each in collections) {
    if (!isName(each) || each === 'members') yield `“${each}” can't name a collection`;
    yield* faultsOfCollection(each, collections[each], names);
  }
  for (const type in actions) yield* faultsOfAction(type, actions[type]);
  for (const each in indexes) {
    const { of, group, order } = Object(indexes[each]) as Record<string, unknown>;
    if (!names.includes(of)) yield `the index ${each} is of an unknown collection, ${String(of)}`;
    if (!isFunction(group)) yield `the index ${each} has no group function`;
    if (order !== undefined && !isFunction(order)) yield `the order of the index ${each} is not a function`;
  }
  for (const each in rules) {
    if (!names.includes(each)) yield `a rule names no collection: ${each}`;
    if (!isFunction(rules[each])) yield `the rule for ${each} is not a function`;
  }
  if (timer !== undefined) {
    const { action, next } = Object(timer) as { action: string; next: unknown };
    if (!Object.hasOwn(actions, action)) yield `its timer runs an unknown action, ${action}`;
    if (!isFunction(next)) yield 'its timer has no next function';
  }
  if (summary !== undefined && !isFunction(summary)) yield 'summary is not a function';
  if (!isOneOf(definition.mirror, true, false)) yield 'mirror must be true or false';
  yield* faultsOfAccess(definition.access ?? {}, collections);
  yield* faultsOfHistory(history);
  yield* faultsOfMigrations(definition, names);
}

function* faultsOfMigrations(
  { version = 1, migrations = {} }: JsonObject,
  collections: unknown[],
): Generator<string> {
  if (!Number.isSafeInteger(version) || Number(version) < 1)
    yield 'version must be a whole number, 1 or more';
  if (!isObject(migrations)) return yield 'migrations must be an object, by the version that each leads to';
  for (const [to, migration] of Object.entries(migrations)) {
    const what = `the migration ${to}`;
    if (!/^[1-9]\d*$/.test(to) || to === '1' || Number(to) > Number(version))
      yield `${what} must be named by a version from 2 up to the kind's, which is ${Number(version)}`;
    if (!isObject(migration)) return yield `${what} must be an object, such as { records, commands }`;
    yield* unknownFields(migration, ['records', 'commands'], what);
    for (const [part, table = {}] of Object.entries(migration))
      if (!isObject(table) || !Object.values(table).every(isFunction))
        yield `the ${part} of ${what} must be functions, by name`;
    for (const name of Object.keys(migration.records ?? {}))
      if (!collections.includes(name)) yield `${what} names no collection: ${name}`;
  }
}

function* faultsOfCollection(name: string, options: unknown, collections: unknown[]): Generator<string> {
  if (isFunction(options)) yield `the collection ${name} is a function; call it, as in collection()`;
  if (!isObject(options)) return;
  yield* unknownFields(options, ['fields', 'personal', 'users'], `the collection ${name}`);
  const { fields = {}, personal = [], users = [] } = options;
  for (const [list, listed] of Object.entries({ personal, users })) {
    if (!Array.isArray(listed) || !listed.every((field) => typeof field === 'string'))
      return yield `${list} of ${name} must be a list of its fields, such as ['title']`;
  }
  for (const field of personal as string[]) {
    if (isObject(Object(fields)[field]) || (users as string[]).includes(field))
      yield `the field ${field} of ${name} is a link, a stamp or one of its users, so it can't be personal`;
  }
  if (!isObject(fields)) return yield `the fields of ${name} must be an object, such as { votes: 'counter' }`;
  for (const [field, declared] of Object.entries(fields)) {
    const what = `the field ${field} of ${name}`;
    if (field === '__proto__') yield 'a field cannot be named __proto__';
    if (isOneOf(declared, 'counter', 'set', 'map', 'text')) continue;
    const sort = isObject(declared) && ['stamp', 'ref', 'refs'].find((key) => key in declared);
    if (!sort)
      return yield `${what} is declared as ${JSON.stringify(declared)}; it must be “counter”, “set”, “map”, “text”, {stamp}, {ref} or {refs}`;
    yield* unknownFields(
      declared,
      sort === 'ref' ? [sort, 'onRemove'] : [sort],
      `the declaration of ${what}`,
    );
    const value = declared[sort];
    if (sort === 'stamp') {
      if (value !== 'time' && value !== 'actor')
        yield `the stamp of ${what} must be “time” or “actor”, not ${JSON.stringify(value)}`;
    } else if (!collections.includes(value)) {
      yield `${what} points at ${JSON.stringify(value)}, which is not one of the kind's own collections`;
    }
    if (!isOneOf(declared.onRemove, ...ON_REMOVE))
      yield `onRemove of ${what} must be “refuse”, “clear” or “cascade”, not ${JSON.stringify(declared.onRemove)}`;
  }
}

function* faultsOfAccess(access: unknown, collections: JsonObject): Generator<string> {
  if (!isObject(access)) return yield 'access must be an object, by collection';
  const targetOf = (name: string) => {
    const via = valueAt(access, pointerOf([name, 'read', 'via']));
    return typeof via === 'string' && valueAt(collections, pointerOf([name, 'fields', via, 'ref']));
  };
  for (const [name, rules] of Object.entries(access)) {
    const what = `the access to ${name}`;
    if (!Object.hasOwn(collections, name)) yield `an access rule names no collection: ${name}`;
    if (!isObject(rules)) return yield `${what} must be an object, such as { read, write }`;
    yield* unknownFields(rules, ['read', 'write'], what);
    if ('write' in rules && !isFunction(rules.write)) yield `“write” of ${what} must be a function`;
    if (!('read' in rules) || isFunction(rules.read)) continue;
    if (!targetOf(name))
      return yield `“read” of ${what} must be a function, or { via } with a field that is declared as a ref`;
    yield* unknownFields(rules.read as JsonObject, ['via'], `“read” of ${what}`);
    const chain = new Set([name]);
    for (const each of chain) {
      const target = targetOf(each) as string | false | undefined;
      if (target === name) yield `“via” of ${what} leads back to ${name}, and so to no rule`;
      if (target) chain.add(target);
    }
  }
}

function* faultsOfAction(type: string, action: unknown): Generator<string> {
  if (!isName(type) || /^(stream|member)\./.test(type)) yield `“${type}” can't name an action`;
  if (!isObject(action) || !isFunction(action.run)) return yield `the action ${type} has no run function`;
  yield* unknownFields(action, ACTION_FIELDS, `the action ${type}`);
  if (action.args !== undefined && !isSchema(action.args))
    yield `the args of ${type} must be a Standard Schema, such as z.object({ … }), or a class-validator class`;
  if (!isOneOf(action.by, 'editor', 'owner', 'system'))
    yield `“by” of the action ${type} must be “editor”, “owner” or “system”`;
  if (!isOneOf(action.conflict, ...CONFLICT_POLICIES))
    yield `“conflict” of the action ${type} must be “fail”, “skip” or “refuse”`;
  if (!isOneOf(action.undoable, true, false) || !isOneOf(action.online, true, false))
    yield `“undoable” and “online” of the action ${type} must be true or false`;
}

function* faultsOfHistory(history: JsonObject): Generator<string> {
  const { scope, depth = 1, conflict, revert } = history;
  yield* unknownFields(history, HISTORY_FIELDS, 'history');
  if (!isFunction(scope) && !isOneOf(scope, 'actor', 'stream'))
    yield 'history.scope is unknown; it must be “actor”, “stream” or a function';
  // A finite depth is stored in an `integer` column.
  if (depth !== Infinity && !(Number.isInteger(depth) && Number(depth) > 0 && Number(depth) < 2 ** 31))
    yield 'history.depth must be 1 or more, or Infinity';
  if (!isOneOf(conflict, ...CONFLICT_POLICIES)) yield 'history.conflict must be “fail”, “skip” or “refuse”';
  if (!isOneOf(revert, 'owner', 'editor')) yield 'history.revert must be “owner” or “editor”';
}

function unknownFields(value: JsonObject, known: readonly string[], what: string): string[] {
  return Object.keys(value)
    .filter((field) => !known.includes(field))
    .map((field) => `${what} has no field “${field}”; it takes ${known.join(', ')}`);
}

/** A field of an action's `data` that an event has already, if there is any. */
export const reservedFieldOf = (data: object) => Object.keys(data).find((field) => field in EVENT_FIELDS);
