/**
 * A revert of plain fields moves no mark, and a later declaration may make those fields merge. So the model lists
 * such reverts, and the entries that they may have taken back are not taken back again.
 */
import type { Fact } from './event.js';
import type { Schema } from './fields/schema.js';
import { movesOf } from './marks.js';

/** A path that goes past its record. */
const TO_FIELD = /^\/[^/]*\/[^/]*\//;

/** The `seq` of a revert, and then those of its targets. */
export type PlainRevert = readonly [seq: number, ...targets: number[]];

/** Undefined unless the event is a revert that wrote fields, and has a target that its marks don't cover. */
export function plainRevertOf(event: Fact): PlainRevert | undefined {
  const { kind, seq, target, targets, failed, marks, writes } = event;
  if (kind !== 'do' || (!targets && (target === undefined || marks))) return;
  const standing = new Set(failed);
  const unmarked = (targets ?? [target!]).filter((each) => !marks?.[each] && !standing.has(each));
  return unmarked.length && writes.some(({ path }) => TO_FIELD.test(path)) ? [seq, ...unmarked] : undefined;
}

/** Whether one of these reverts, made before the current declarations, may have taken an entry's change back. */
export function wasReverted(
  reverts: readonly PlainRevert[],
  { declaredAt = 0 }: Schema,
  entry: Fact,
): boolean {
  // It merged from the start, so its marks tell.
  if (entry.marks) return false;
  // An undo or a redo doesn't say which earlier events made the same change, so any of them may have.
  const first = entry.kind === 'do' ? (entry.joins ?? entry.seq) : 0;
  const isOwn = (target: number) => first <= target && target <= entry.seq;
  const from = entry.joins ?? entry.seq;
  return (
    from < declaredAt &&
    reverts.some(([seq, ...targets]) => from < seq && seq < declaredAt && targets.some(isOwn))
  );
}

/**
 * Whether an event changed fields that merge now, and that were plain at some time since. It can't be reverted: no
 * mark says whether it was undone then. `migrated` is the event in the current shape.
 */
export function predatesMerging(schema: Schema, event: Fact, migrated = event): boolean {
  if (event.marks || event.seq >= (schema.declaredAt ?? 0) || !movesOf(schema, migrated)) return false;
  for (let then = schema.previous; then; then = then.previous) {
    if (!movesOf(then, then.version === (event.kindVersion ?? 1) ? event : migrated)) break;
    if (then.declaredAt! <= event.seq) return false;
  }
  return true;
}
