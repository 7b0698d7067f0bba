/** Who may run an action or take it back, and what its undo does when a record has changed since. */
import { CONFLICT_POLICIES, type Action, type ConflictPolicy } from './action.js';
import { actionsOf, type Origin, type Role } from './event.js';
import type { Kind } from './kind.js';

/** Whether a role is enough for an action's `by`. */
export function allows(role: Role | undefined, by: Action['by'] = 'editor'): boolean {
  return role === 'owner' ? by !== 'system' : role === 'editor' && by === 'editor';
}

/** One of an event's actions that the role may not run now, if there is any. */
export function forbiddenAction(kind: Kind, event: Origin, role: Role | undefined): string | undefined {
  return actionsOf(event).find((type) => !allows(role, kind.actions.get(type)?.by));
}

/** The strictest policy that the kind now gives any of an event's actions. */
export function conflictPolicy(kind: Kind, event: Origin): ConflictPolicy {
  const policies = actionsOf(event).map((type) => kind.actions.get(type)?.conflict ?? kind.history.conflict);
  return CONFLICT_POLICIES.findLast((policy) => policies.includes(policy))!;
}

/** Whether two actions have the same `by` and `conflict`, as those of one group must. */
export function sharePolicies(kind: Kind, a: string, b: string): boolean {
  const by = (type: string) => kind.actions.get(type)?.by ?? 'editor';
  return by(a) === by(b) && conflictPolicy(kind, { type: a }) === conflictPolicy(kind, { type: b });
}
