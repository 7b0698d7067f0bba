import type { Revert } from '../action.js';
import type { Decision, Stop } from '../decision.js';
import type { Steps } from '../large/steps.js';
import { refuse } from '../refusal.js';

/** Checks which events a revert names, and asks for them unless they have been fetched. */
export function* revert(decision: Decision, plan: Revert): Steps<Stop> {
  const seqs =
    typeof plan.revert === 'number' ? [plan.revert] : [...new Set(plan.revert)].sort((a, b) => b - a);
  const unknown = seqs.find((seq) => !Number.isInteger(seq) || seq < 1 || seq > decision.model.seq);
  if (unknown !== undefined) return refuse('not_found', `There is no event ${unknown}`);
  if (!seqs.length) return;
  const { fetched } = decision.commandContext;
  if (!fetched || !seqs.every((seq) => fetched.events.has(seq))) return { missing: { seqs } };
  return yield* fetched.revert(decision, plan, seqs);
}
