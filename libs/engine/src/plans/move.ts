import type { Move } from '../action.js';
import type { Decision, Stop } from '../decision.js';
import { cannot, isForbidden, isTakenBack, restoreInSteps, skippedAs } from '../guard.js';
import type { Steps } from '../large/steps.js';
import { isTextEdit } from '../patch.js';
import { conflictPolicy } from '../policy.js';
import { refuse } from '../refusal.js';

/** Undo and redo are this one function. */
export function* move(decision: Decision, plan: Move): Steps<Stop> {
  const { move: direction, steps = 1, entry, scope = decision.scope } = plan;
  const nothing = (detail: string) => refuse(`nothing_to_${direction}`, detail);
  const { size } = decision.current().history(scope)[direction];
  if (size === 0) return nothing(`Nothing to ${direction}`);
  if (size < steps) return nothing(`Can't ${direction} ${steps} steps: the history holds only ${size}`);

  for (let step = 0; step < steps; step++) {
    const stack = decision.current().history(scope)[direction];
    const left = steps - step;
    if (stack.older && stack.recent.length <= left) return { missing: { recall: stack, steps: left } };

    const top = stack.recent.at(-1)!;
    let target = entry === undefined ? top : stack.recent.find((event) => event.entry === entry);
    if (!target && stack.older) {
      const { fetched } = decision.commandContext;
      const latest = fetched?.entries.get(entry!);
      if (latest === undefined) return { missing: { entry: entry! } };
      if (latest) target = fetched!.entryOn(stack, latest);
    }
    if (!target) return nothing(`Nothing to ${direction}: the entry ${entry} is not on that stack`);

    if (target.unloaded) {
      const { seq } = target;
      target = decision.commandContext.fetched?.events.get(seq);
      if (!target) return { missing: { seqs: [seq] } };
    }

    // Only a client can lack `texts`, and it then leaves the undo to the server.
    if (!decision.model.texts && target.inverse.some(isTextEdit)) return { missing: { seqs: [target.seq] } };
    // A caller saw the old values of their own entry when they made it.
    const isOwn = target.actor === decision.author.actor;
    // The answer has the label of the entry that comes to the top, so that must be judged too.
    const toJudge = [target, ...stack.recent.slice(-2, -1)];
    const missing = decision.missingAudiences(toJudge.filter(({ actor }) => actor !== decision.author.actor));
    if (missing) return missing;

    const policy = conflictPolicy(decision.kind, target);
    const migrated = decision.forbiddenAction(target) ? undefined : decision.migrated(target);
    if (migrated && 'missing' in migrated) return migrated;
    const allowed = migrated instanceof Error ? undefined : migrated;
    let restoration = allowed
      ? yield* restoreInSteps(
          decision.current(),
          allowed.target,
          decision.author,
          decision.guarding(target, false, isOwn),
        )
      : skippedAs(migrated ? 'invalid' : 'forbidden', target);
    const told = decision.told(restoration.skipped);
    // Trying again could never help with a change that is taken back already, or forbidden, so its entry is used up.
    let refused =
      allowed && policy === 'refuse' && told.length > 0 && !isTakenBack(decision.model, allowed.target);
    if (refused && told.some(isForbidden)) [refused, restoration] = [false, skippedAs('forbidden', target)];
    // An entry below the top is not used up by failing: the press may have come from a stale toast.
    if (refused || (restoration.outcome === 'failed' && target.seq !== top.seq)) {
      return cannot(direction, target, told);
    }
    const { type, label, tag, redoable, actions, madeAt = target.at } = target;
    const { writes, inverse, outcome, skipped, marks, textCauses } = restoration;
    decision.emit(
      {
        kind: direction,
        type,
        label,
        writes,
        inverse,
        entry: target.entry,
        scope,
        tag,
        redoable,
        actions,
        conflict: policy === 'fail' ? policy : undefined,
        target: target.seq,
        outcome,
        skipped,
        marks,
        textCauses,
        madeAt,
        migratedTarget: allowed?.migratedTarget,
      },
      plan,
    );
  }
}
