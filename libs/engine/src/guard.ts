/**
 * The guard: undo never overwrites a value that has changed since.
 *
 * An inverse is applied record by record. A record is restored only if every path that the inverse
 * touches still holds what the target event left there, and the result obeys the kind's rules.
 */
import type { Fact, Outcome, Skip } from './event.js';
import { equal, own } from './json.js';
import type { Model } from './model.js';
import { byRecord, diff, patched, pathOf, reversed, type Edit, type Op } from './patch.js';

/** What applying an event's inverse comes to. */
export interface Restoration {
  readonly writes: Op[];
  readonly inverse: Op[];
  readonly outcome: Outcome;
  readonly skipped: Skip[];
}

export interface RestoreOptions {
  /** Overwrites changed values. The rules still hold. */
  readonly force?: boolean;
  /** Picks out the edits that would break a rule, were they all made. */
  readonly offenders?: (edits: readonly Edit[]) => readonly Edit[];
}

/** Works out how much of `target`'s inverse can be applied now. The model is left as it was. */
export function restore(
  model: Model,
  target: Pick<Fact, 'writes' | 'inverse'>,
  { force = false, offenders }: RestoreOptions = {},
): Restoration {
  const left = new Map(target.writes.map(({ path, value }) => [path, value]));
  const skipped: Skip[] = [];
  let edits: Edit[] = [];

  for (const record of byRecord(target.inverse)) {
    const { collection, id, ops } = record;
    const before = model.get(collection, id);
    const untouched = ops.every(({ field, op }) =>
      equal(field === undefined ? before : before && own(before, field), left.get(op.path)),
    );
    const needsRecord = ops[0]!.field !== undefined;
    if ((untouched || force) && (before || !needsRecord)) {
      edits.push({ collection, id, before, after: patched(before, record) });
    } else {
      skipped.push({ path: pathOf(collection, id), reason: before ? 'changed' : 'gone' });
    }
  }

  // Leaving one record out can make another break a rule, such as a card whose column stays away.
  for (;;) {
    const broken = new Set(offenders?.(edits));
    if (!broken.size) break;
    for (const { collection, id } of broken)
      skipped.push({ path: pathOf(collection, id), reason: 'invalid' });
    edits = edits.filter((edit) => !broken.has(edit));
  }

  const writes: Op[] = [];
  const inverse: Op[] = [];
  for (const edit of edits) {
    for (const op of diff(edit)) writes.push(op);
    for (const op of diff(reversed(edit))) inverse.push(op);
  }
  return {
    writes,
    inverse,
    outcome: !skipped.length ? 'applied' : edits.length ? 'partial' : 'failed',
    skipped,
  };
}

const BECAUSE = {
  changed: 'has changed since',
  gone: 'is gone',
  invalid: 'would break a rule',
};

/** The skipped records in words, for a refusal. */
export function describeSkips(skipped: readonly Skip[]): string {
  const named = skipped.slice(0, 5).map(({ path, reason }) => `${path} ${BECAUSE[reason]}`);
  return named.join(', ') + (skipped.length > 5 ? `, and ${skipped.length - 5} more` : '');
}
