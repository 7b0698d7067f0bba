import { faultsOf } from '#engine/check-kind';
import type { Access, ReadRule, Via, WriteRule } from './access/rules.js';
import type { Action } from './action.js';
import { commonActions, textEditAction, type CommonActions } from './common-actions.js';
import { predict } from './decide.js';
import type { Declarations, Field } from './fields/field.js';
import { asStored, bare, isObject, type JsonObject } from './json.js';
import type { Collection, HistoryPolicy, Kind, KindDefinition } from './kind.js';
import { migrate } from './migrations.js';
import { prediction } from './prediction.js';

type Actions<S> = Record<string, Pick<Action<S, never>, 'run'> & Omit<Action<S>, 'run'>>;

/** Checks a kind's definition and fills in its defaults. Throws, naming the kind and the cause. */
export function defineKind<
  S,
  A extends Actions<S>,
  Scope extends HistoryPolicy['scope'] = 'actor',
  I extends Record<string, keyof S> = Record<string, keyof S>,
>(definition: KindDefinition<S, A, Scope, I>): Kind<S, Omit<CommonActions<Scope>, keyof A> & A, I> {
  if (!isObject(definition as unknown)) {
    throw new TypeError(
      `A kind must be made by defineKind({ name, collections, actions }), not be ${typeof definition}`,
    );
  }
  const {
    name,
    version = 1,
    migrations = {},
    collections,
    indexes = {},
    rules = {},
    timer,
    actions,
  } = definition;
  const table = typeof actions === 'function' ? actions((action) => action) : actions;
  const [fault] = faultsOf({ ...definition, actions: table } as unknown as JsonObject);
  if (fault) throw new TypeError(`The kind “${name}” is wrongly defined: ${fault}`);
  const { scope = 'actor', depth = 25, conflict = 'fail', revert = 'owner' } = definition.history ?? {};
  const create = {
    ...commonActions['stream.create'],
    by: definition.create === 'system' ? 'system' : 'editor',
  };
  const access = accessRulesOf(collections, (definition.access ?? {}) as Record<string, Access>);
  const declarations = declarationsOf(collections, version);
  const hasText = Object.values(declarations?.fields ?? {}).some((fields) =>
    Object.values(fields).includes('text'),
  );
  const common = {
    ...commonActions,
    'stream.create': create,
    ...(hasText && { 'text.edit': textEditAction }),
  };

  return {
    name,
    collections: ['members', ...Object.keys(collections)],
    version,
    migrations: migrations as Kind['migrations'],
    declarations: access.readRules ? { fields: {}, ...declarations, restricted: true } : declarations,
    collectionOptions: collections,
    indexes: indexes as Kind['indexes'],
    history: { scope, depth, conflict, revert },
    rules: bare(rules as Kind['rules']),
    ...access,
    timer,
    summary: definition.summary as Kind['summary'],
    mirror: definition.mirror,
    actions: new Map(Object.entries({ ...common, ...table }) as [string, Action][]),
    predict,
    migrate,
    prediction,
  };
}

function accessRulesOf(
  collections: Record<string, Collection<unknown>>,
  access: Record<string, Access>,
): Pick<Kind, 'readRules' | 'writeRules'> {
  const [reads, writes] = [new Map<string, ReadRule | Via>(), new Map<string, WriteRule>()];
  for (const [collection, { read, write }] of Object.entries(access)) {
    if (write) writes.set(collection, write);
    if (typeof read === 'function') reads.set(collection, read);
    else if (read) {
      const { ref } = collections[collection]!.fields![read.via] as { ref: string };
      reads.set(collection, { collection, field: read.via, target: ref });
    }
  }
  return { readRules: reads.size ? reads : undefined, writeRules: writes.size ? writes : undefined };
}

function declarationsOf(
  collections: Record<string, Collection<unknown>>,
  version: number,
): Declarations | undefined {
  const declared = Object.entries(collections)
    .map(([name, options]) => [name, asStored(options?.fields ?? {}) as Record<string, Field>] as const)
    .filter(([, fields]) => Object.keys(fields).length);
  const fields = Object.fromEntries(declared);
  return version > 1 ? { version, fields } : declared.length ? { fields } : undefined;
}
