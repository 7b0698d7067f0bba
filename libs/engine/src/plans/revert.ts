import type { Revert } from '../action.js';
import type { Decision, Stop } from '../decision.js';
import { actionsOf, type Fact } from '../event.js';
import { cannot, isForbidden, isTakenBack, restoreInSteps, restoreAllInSteps } from '../guard.js';
import { visitAll, type Steps } from '../large/steps.js';
import { hasOldShape } from '../migrations.js';
import { predatesMerging } from '../plain-reverts.js';
import { byRecord, pathOf } from '../patch.js';
import { conflictPolicy } from '../policy.js';
import { refuse, type Refusal } from '../refusal.js';

/** Applies the inverses of past events, as one new action. `seqs` are newest first. */
export function* revertFetched(decision: Decision, plan: Revert, seqs: number[]): Steps<Stop> {
  const { revert, force, scope = decision.scope } = plan;
  const single = typeof revert === 'number';
  const events = decision.commandContext.fetched!.events!;
  // There may be too many to hold as objects, so each is asked for when it is needed.
  const eventAt = (seq: number) => events.get(seq)!;
  const missing = decision.filter && decision.missingAudiences(seqs.map(eventAt));
  if (missing) return missing;

  // A kind's own command may need a higher role than the events that it reverts.
  const actions = new Set(
    decision.kind.actions.get(decision.command.type)?.by ? [decision.command.type] : [],
  );
  for (const seq of seqs) {
    const each = eventAt(seq);
    const refusal =
      unrevertable(decision, each, force) ?? (single ? undefined : tooOldForBulk(decision, each));
    if (refusal) return refusal;
    for (const action of actionsOf(each)) actions.add(action);
    yield;
  }
  const newest = eventAt(seqs[0]!);
  const migrated = decision.migrated(newest);
  if (migrated instanceof Error) return tooOld(newest, `and can't be migrated. ${migrated.message}`);
  if ('missing' in migrated) return migrated;
  const { target, migratedTarget } = migrated;
  if (single && predatesMerging(decision.model.schema, newest, target)) return tooOld(newest, UNMARKED);
  if (single && isTakenBack(decision.current(), target))
    return refuse('conflict', `Event ${revert} has already been taken back`);
  if (single && !target.inverse.length && !plan.always)
    return refuse('conflict', `Event ${revert} changed nothing that can be restored`);

  const restoration = single
    ? yield* restoreInSteps(decision.current(), target, decision.author, decision.guarding(target, force))
    : yield* restoreAllInSteps(decision.current(), lazily(seqs, eventAt), decision.author, (each) =>
        decision.guarding(each, force),
      );
  const { writes, skipped } = restoration;
  const told = decision.told(skipped);
  const denied = skipped[told.findIndex(isForbidden)];
  if (denied) return cannot('revert', denied.target ? eventAt(denied.target) : target, told);
  const conflicted = [...new Set(skipped.map((skip) => skip.target ?? target.seq))];
  const policies: string[] = [];
  yield* visitAll(conflicted, (seq) => policies.push(conflictPolicy(decision.kind, eventAt(seq))));
  const under = (policy: string) => conflicted.filter((_, at) => policies[at] === policy);
  const [refusing] = writes.length ? under('refuse') : conflicted;
  if (refusing) return cannot('revert', eventAt(refusing), told);
  if (!writes.length && !plan.always) return;
  const label =
    seqs.length > 1
      ? `Reverted ${seqs.length} events`
      : `Reverted${target.kind === 'undo' ? ' the undo of' : ''}: ${target.label}`;
  const failed = under('fail');
  const which: Partial<Fact> = single
    ? {
        target: revert,
        migratedTarget,
        conflict: conflictPolicy(decision.kind, target) === 'fail' ? 'fail' : undefined,
      }
    : { targets: seqs, failed: failed.length ? failed : undefined };
  const entry = decision.claimEntry();
  decision.emit(
    {
      kind: 'do',
      type: 'history.revert',
      label,
      ...restoration,
      actions: [...actions],
      entry,
      scope,
      ...which,
    },
    plan,
  );
}

function* lazily(seqs: readonly number[], eventAt: (seq: number) => Fact): Generator<Fact> {
  for (const seq of seqs) yield eventAt(seq);
}

const UNMARKED = 'before the current declarations of the fields that it changed';

function tooOldForBulk({ kind, model }: Decision, target: Fact): Refusal | undefined {
  // Migrating an event means reading the state as it was then, which is too slow to do for many.
  if (hasOldShape(kind, target)) return tooOld(target, 'so it can only be reverted by itself');
  return predatesMerging(model.schema, target) ? tooOld(target, UNMARKED) : undefined;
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
