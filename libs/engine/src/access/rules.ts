/** A kind's access rules, and whom they are asked about. */
import type { Role } from '../event.js';
import { deepFreeze, own, type JsonObject } from '../json.js';
import type { Model } from '../model.js';

/** A user, as a stream's `members` has them. */
export interface Who {
  readonly user: string;
  /** Absent if they are no member: the server itself, an admin, or whoever is creating the stream. */
  readonly role: Role | undefined;
  readonly groups: readonly string[];
}

/** Says whether a member can read a record. It may depend on nothing but its input. */
export type ReadRule<R = JsonObject> = (input: {
  readonly id: string;
  readonly record: Readonly<R>;
  readonly who: Who;
}) => boolean | undefined;

/** Says whether a member may change a record so. `undefined` is absent. */
export type WriteRule<R = JsonObject> = (input: {
  readonly id: string;
  readonly before: Readonly<R> | undefined;
  readonly after: Readonly<R> | undefined;
  readonly who: Who;
}) => boolean | undefined;

/** Who may read and change the records of one collection. By default every member may, as their role allows. */
export interface Access<R = JsonObject> {
  /** A rule, or the `ref` field whose target decides: a record is visible when the one that it points at is. */
  readonly read?: ReadRule<R> | { readonly via: keyof R & string };
  readonly write?: WriteRule<R>;
}

/** A `via`, with the collection that its field points into. */
export interface Via {
  readonly collection: string;
  readonly field: string;
  readonly target: string;
}

/** By collection. */
export type ReadRules = ReadonlyMap<string, ReadRule | Via>;

/** Records by collection and id: a model, or some other state. */
export type Records = Pick<Model, 'get'>;

const NO_GROUPS = /* @__PURE__ */ Object.freeze([]);
const known = new WeakMap<object, Who>();

/** It is the same object for as long as the member's record is. */
export function whoOf(records: Records, user: string): Who {
  const member = records.get('members', user) as Partial<Who> | undefined;
  let who = member && known.get(member);
  if (who?.user === user) return who;
  who = Object.freeze({ user, role: member?.role, groups: deepFreeze(member?.groups) ?? NO_GROUPS });
  if (member) known.set(member, who);
  return who;
}

/** A rule that throws denies, and so does an async one. */
export function permits<Input>(rule: (input: Input) => unknown, input: Input): boolean {
  try {
    const answer = rule(input);
    if (!(answer instanceof Promise)) return Boolean(answer);
    answer.catch(() => {});
    return false;
  } catch {
    return false;
  }
}

/** Whether a record exists in a state, and `who` can read it there. One whose `via` names nothing is hidden. */
export function canRead(
  kind: { readonly readRules?: ReadRules },
  who: Who,
  records: Records,
  collection: string,
  id: string,
): boolean {
  const [rule, record] = [kind.readRules?.get(collection), records.get(collection, id)];
  if (!record || !rule) return record !== undefined;
  if (typeof rule === 'function') return permits(rule, { id, record: deepFreeze(record), who });
  const target = own(record, rule.field);
  return typeof target === 'string' && canRead(kind, who, records, rule.target, target);
}
