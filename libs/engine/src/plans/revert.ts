import type { Revert } from '../action.js';
import type { Decision, Stop } from '../decision.js';
import { actionsOf, type Fact } from '../event.js';
import { cannot, isForbidden, isTakenBack, restore, restoreAll } from '../guard.js';
import { hasOldShape } from '../migrations.js';
import { predatesMerging } from '../plain-reverts.js';
import { byRecord, pathOf } from '../patch.js';
import { conflictPolicy } from '../policy.js';
import { refuse, type Refusal } from '../refusal.js';

/** Applies the inverses of past events, as one new action. */
export function revert(decision: Decision, plan: Revert): Stop {
  const { revert, force, scope = decision.scope } = plan;
  const single = typeof revert === 'number';
  const seqs = single ? [revert] : [...new Set(revert)].sort((a, b) => b - a);
  const unknown = seqs.find((seq) => !Number.isInteger(seq) || seq < 1 || seq > decision.model.seq);
  if (unknown !== undefined) return refuse('not_found', `There is no event ${unknown}`);
  const targets = seqs.flatMap((seq) => decision.commandContext.fetched?.events.get(seq) ?? []);
  if (targets.length < seqs.length) return { missing: { seqs } };
  const missing = decision.missingAudiences(targets);
  if (missing) return missing;
  for (const target of targets) {
    const refusal = unrevertable(decision, target, force);
    if (refusal) return refusal;
  }
  if (!targets[0]) return;
  // Migrating an event means reading the state as it was then, which is too slow to do for many.
  const old = !single && targets.find((each) => hasOldShape(decision.kind, each));
  if (old) return tooOld(old, 'so it can only be reverted by itself');
  const migrated = decision.migrated(targets[0]);
  if (migrated instanceof Error) return tooOld(targets[0], `and can't be migrated. ${migrated.message}`);
  if ('missing' in migrated) return migrated;
  const { target, migratedTarget } = migrated;
  const unmarked = targets.find((each) =>
    predatesMerging(decision.model.schema, each, single ? target : each),
  );
  if (unmarked) return tooOld(unmarked, 'before the current declarations of the fields that it changed');
  if (single && isTakenBack(decision.current(), target))
    return refuse('conflict', `Event ${revert} has already been taken back`);
  if (single && !target.inverse.length && !plan.always)
    return refuse('conflict', `Event ${revert} changed nothing that can be restored`);

  const restoration = single
    ? restore(decision.current(), target, decision.author, decision.guarding(target, force))
    : restoreAll(decision.current(), targets, decision.author, (each) => decision.guarding(each, force));
  const { writes, skipped } = restoration;
  const told = decision.told(skipped);
  const denied = skipped[told.findIndex(isForbidden)];
  if (denied) return cannot('revert', targets.find(({ seq }) => seq === denied.target) ?? target, told);
  const inTheWay = new Set(skipped.map((skip) => skip.target ?? target.seq));
  const conflicted = targets.filter(({ seq }) => inTheWay.has(seq));
  const under = (policy: string) =>
    conflicted.filter((each) => conflictPolicy(decision.kind, each) === policy);
  const [refusing] = writes.length ? under('refuse') : conflicted;
  if (refusing) return cannot('revert', refusing, told);
  if (!writes.length && !plan.always) return;
  const label =
    targets.length > 1
      ? `Reverted ${targets.length} events`
      : `Reverted${target.kind === 'undo' ? ' the undo of' : ''}: ${target.label}`;
  const failed = under('fail').map(({ seq }) => seq);
  const which: Partial<Fact> = single
    ? {
        target: revert,
        migratedTarget,
        conflict: conflictPolicy(decision.kind, target) === 'fail' ? 'fail' : undefined,
      }
    : { targets: seqs, failed: failed.length ? failed : undefined };
  // A kind's own command may need a higher role than the events that it reverts.
  const own = decision.kind.actions.get(decision.command.type)?.by ? [decision.command.type] : [];
  const actions = [...new Set([...own, ...targets.flatMap(actionsOf)])];
  const entry = decision.claimEntry();
  decision.emit(
    { kind: 'do', type: 'history.revert', label, ...restoration, actions, entry, scope, ...which },
    plan,
  );
}

const tooOld = ({ seq, kindVersion = 1 }: Fact, why: string) =>
  refuse('conflict', `Event ${seq} was made under version ${kindVersion} of its kind, ${why}`);

/** Whether the caller sees nothing of an event, so that a refusal may not describe it. */
function isHidden({ filter }: Decision, target: Fact): boolean {
  if (!filter || !target.writes.length) return false;
  const hiddenThen = new Set(filter.hiddenIn(target)!.map(({ collection, id }) => pathOf(collection, id)));
  return byRecord(target.writes).every(
    ({ collection, id }) => filter.hides(collection, id) || hiddenThen.has(pathOf(collection, id)),
  );
}

/** Why this caller can't revert an event, whatever the state is. */
function unrevertable(decision: Decision, target: Fact, force: boolean | undefined): Refusal | undefined {
  const { seq, type, erased, entry } = target;
  if (erased) return refuse('conflict', `Event ${seq} was erased, and its inverse with it`);
  if (isHidden(decision, target)) return refuse('forbidden', `Event ${seq} is hidden from you`);
  const action = decision.forbiddenAction(target);
  if (action) return refuse('forbidden', `You may not run ${action}, so you can't revert event ${seq}`);
  if (entry === undefined) return refuse('conflict', `Event ${seq}, ${type}, can't be undone`);

  const { actor, privileged, stream } = decision.commandContext;
  if (privileged || decision.kind.history.revert === 'editor' || decision.model.role(actor) === 'owner')
    return;
  if (force) return refuse('forbidden', `Only an owner of ${stream} may force a revert`);
  if (target.actor !== actor)
    return refuse('forbidden', `Only an owner of ${stream} may revert someone else's event`);
}
