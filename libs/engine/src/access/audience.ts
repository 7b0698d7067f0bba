/** Who can read one version of a record, in a form that stays true when the state has moved on. */
import { deepFreeze, own, type JsonObject } from '../json.js';
import type { Kind } from '../kind.js';
import { migratedRecord } from '../migrations.js';
import { permits, type ReadRule, type Records, type Who } from './rules.js';

/** Every member, nobody, or those whom a rule admits to a record: the one itself, or the one that it follows. */
export type Audience =
  boolean | { readonly rule: ReadRule; readonly id: string; readonly record: JsonObject };

/**
 * A rule depends on its input alone, so an answer that didn't look at a part of it holds whatever that part
 * is. These stand-ins note a look.
 */
let looked = false;
function look<T>(value: T): T {
  looked = true;
  return value;
}
const ANYONE: Who = {
  get user() {
    return look('');
  },
  get role() {
    return look(undefined);
  },
  get groups() {
    return look([]);
  },
};
const ANY_RECORD: JsonObject = /* @__PURE__ */ new Proxy(
  {},
  {
    get: () => look(undefined),
    has: () => look(false),
    ownKeys: () => look([]),
    getOwnPropertyDescriptor: () => look(undefined),
  },
);

function admitsAnyone(rule: ReadRule, input: Parameters<ReadRule>[0]): boolean {
  looked = false;
  return permits(rule, input) && !looked;
}

const usesId = new WeakMap<ReadRule, boolean>();

/** Whether a rule can tell anything from an id before it looks at the record or the member. */
function startsWithId(rule: ReadRule): boolean {
  let found = usesId.get(rule);
  if (found !== undefined) return found;
  found = false;
  const admits = admitsAnyone(rule, {
    get id() {
      found ||= !looked;
      return '';
    },
    record: ANY_RECORD,
    who: ANYONE,
  });
  usesId.set(rule, (found ||= admits));
  return found;
}

/** Whether every member can read a record with this id, whatever it holds. Its past then needs no checking. */
export function isAlwaysOpen({ readRules }: Kind, collection: string, id: string): boolean {
  const rule = readRules?.get(collection);
  if (!rule || id === '') return true;
  return (
    typeof rule === 'function' &&
    startsWithId(rule) &&
    admitsAnyone(rule, { id, record: ANY_RECORD, who: ANYONE })
  );
}

/** The audience of a record in a state whose shape is that of `version`. Undefined if it is absent. */
export function audienceOf(
  kind: Kind,
  records: Records,
  version: number,
  collection: string,
  id: string,
): Audience | undefined {
  const rule = kind.readRules?.get(collection);
  if (!rule) return true;
  let record = records.get(collection, id);
  if (!record) return undefined;
  try {
    if (version < kind.version) record = migratedRecord(kind, version, { collection, id }, record);
  } catch {
    return false;
  }
  if (typeof rule === 'function')
    return admitsAnyone(rule, { id, record: deepFreeze(record), who: ANYONE }) || { rule, id, record };
  const target = own(record, rule.field);
  return typeof target === 'string' && (audienceOf(kind, records, version, rule.target, target) ?? false);
}

export function includes(audience: Audience, who: Who): boolean {
  if (typeof audience === 'boolean') return audience;
  return permits(audience.rule, { id: audience.id, record: audience.record, who });
}
