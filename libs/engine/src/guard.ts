/**
 * The guard: undo never overwrites a value that has changed since.
 *
 * An inverse is applied record by record. A record is restored only if each field that the inverse touches
 * still holds what the target event left there, or can be merged, and the result obeys the kind's rules.
 */
import type { Fact, Moves, Outcome, Skip } from './event.js';
import type { Value } from './fields/field.js';
import { stamped, type Author } from './fields/schema.js';
import { rewindInSteps, type Journal } from './journal.js';
import { finish, visitAll, type Steps } from './large/steps.js';
import { movesOf, reversal, stands } from './marks.js';
import { restoredRecord } from './merge.js';
import type { Model } from './model.js';
import { byRecord, diff, pathOf, reversed, textCausesOf, type Edit, type Op } from './patch.js';
import { wasReverted } from './plain-reverts.js';
import { danglingInSteps, readAfter, withDependents, withoutDeadLinks } from './references.js';
import { refuse, type Refusal } from './refusal.js';
import { BulkTexts } from './text/bulk.js';

/** What applying an event's inverse comes to. */
export interface Restoration {
  readonly writes: Op[];
  readonly inverse: Op[];
  readonly outcome: Outcome;
  readonly skipped: Skip[];
  readonly marks?: Moves;
  readonly textCauses?: Fact['textCauses'];
}

export interface RestoreOptions {
  /** Overwrites changed values. The rules still hold. */
  readonly force?: boolean;
  /** Restores nothing unless it can restore everything. */
  readonly whole?: boolean;
  /** Picks out the edits that the caller may not make. */
  readonly forbidden?: (edits: readonly Edit[]) => readonly Edit[];
  /** Picks out the edits that would break a rule, were they all made. */
  readonly offenders?: (edits: readonly Edit[]) => Steps<readonly { edit: Edit }[]>;
}

/** The records that an inverse may restore, and those that it must leave. */
interface Guarded {
  readonly edits: readonly Edit[];
  readonly skipped: Skip[];
  readonly marks?: Moves;
}

/** Works out how much of `target`'s inverse can be applied now. The model is left as it was. */
export function restore(...args: Parameters<typeof restoreInSteps>): Restoration {
  return finish(restoreInSteps(...args));
}

/** `restore`, in steps. Nothing else may use the model until they end. */
export function* restoreInSteps(
  model: Model,
  target: Fact,
  author: Author,
  options: RestoreOptions,
): Steps<Restoration> {
  return yield* restoration(yield* guard(model, target, author, options));
}

/** The same for several events, newest first, each on the state that the last left. It gives their net change. */
export function restoreAll(...args: Parameters<typeof restoreAllInSteps>): Restoration {
  return finish(restoreAllInSteps(...args));
}

/** `restoreAll`, in steps. Nothing else may use the model until they end. */
export function* restoreAllInSteps(
  model: Model,
  targets: Iterable<Fact>,
  author: Author,
  optionsFor: (target: Fact) => RestoreOptions,
): Steps<Restoration> {
  const net = new Map<string, Edit>();
  let edits: Edit[];
  const skipped: Skip[] = [];
  let marks: Record<string, Moves[string]> | undefined;
  const journal: Journal = [];
  const texts = model.schema.texts.size ? new BulkTexts(model) : undefined;
  try {
    for (const target of targets) {
      const step = yield* guard(model, target, author, optionsFor(target));
      for (const skip of step.skipped) skipped.push({ ...skip, target: target.seq });
      texts?.suppose(target, yield* restoration(step), journal);
      yield* visitAll(step.edits, (edit) => {
        const path = pathOf(edit.collection, edit.id);
        const earlier = net.get(path);
        net.set(path, earlier ? { ...earlier, after: edit.after } : edit);
        model.suppose([edit]);
      });
      for (const [key, [from, to]] of Object.entries(step.marks ?? {}))
        (marks ??= {})[key] = [marks[key]?.[0] ?? from, to];
      model.marks.move(step.marks ?? {}, journal);
      yield;
    }
  } finally {
    edits = [...net.values()];
    net.clear();
    yield* visitAll(edits, (edit) => model.takeBack([edit]));
    yield* rewindInSteps(journal);
  }
  for (const [at, edit] of edits.entries()) {
    edits[at] = withStamps(model, texts?.net(edit) ?? edit, author);
    yield;
  }
  return yield* restoration({ edits, skipped, marks });
}

/** Whether an event made a merged change that an undo, a redo or a revert has taken back. */
export function isTakenBack(model: Model, event: Fact): boolean {
  const moves = movesOf(model.schema, event);
  return (
    moves !== undefined &&
    (!stands(model.marks, moves) || wasReverted(model.plainReverts, model.schema, event))
  );
}

function* guard(
  model: Model,
  target: Fact,
  author: Author,
  { force = false, whole = false, forbidden, offenders }: RestoreOptions,
): Steps<Guarded> {
  if (isTakenBack(model, target))
    return { edits: [], skipped: skipAll(target, (...key) => (model.get(...key) ? 'changed' : 'gone')) };
  const left = new Map<string, Value>();
  const skipped: Skip[] = [];
  const skip = ({ collection, id }: Pick<Edit, 'collection' | 'id'>, reason: Skip['reason']) =>
    skipped.push({ path: pathOf(collection, id), reason });
  let wanted: Edit[] = [];
  yield* visitAll(target.writes, ({ path, value }) => left.set(path, value));
  yield* visitAll((model.hooks?.byRecord ?? byRecord)(target.inverse), (record) => {
    const restored = restoredRecord(model, record, target, left, force);
    if (restored === 'gone' && model.partial) return;
    if (typeof restored === 'string') skip(record, restored);
    else if (restored) wanted.push(model.texts?.withReturning(restored, target) ?? restored);
  });
  left.clear();

  // Leaving one record out can make another break a rule, such as a task whose list is not restored.
  while (!(whole && skipped.length)) {
    const edits: Edit[] = [];
    const get = readAfter(model, wanted);
    yield* visitAll(wanted, (edit) =>
      edits.push(withStamps(model, withoutDeadLinks(model, edit, get), author)),
    );
    const denied = forbidden?.(edits) ?? [];
    const loose = denied.length ? denied : (yield* danglingInSteps(model, edits)).map(({ edit }) => edit);
    // A kind's rules may rely on its references.
    let broken = new Set(
      loose.length || !offenders ? loose : (yield* offenders(edits)).map(({ edit }) => edit),
    );
    // A long chain of references would otherwise take one round for each record.
    if (loose.length && !whole && !denied.length) broken = yield* withDependents(model, edits, loose);
    if (!broken.size) {
      const moves = edits.length || !skipped.length ? movesOf(model.schema, target) : undefined;
      return { edits, skipped, marks: moves && reversal(moves, model.seq + 1, !skipped.length) };
    }
    for (const edit of broken) skip(edit, denied.length ? 'forbidden' : 'invalid');
    wanted = wanted.filter((_, at) => !broken.has(edits[at]!));
  }
  return { edits: [], skipped };
}

function withStamps({ schema }: Model, edit: Edit, author: Author): Edit {
  const after = schema.declarations ? stamped(schema, edit, author) : edit.after;
  return after === edit.after ? edit : { ...edit, after };
}

function skipAll({ inverse }: Fact, reason: (collection: string, id: string) => Skip['reason']): Skip[] {
  return byRecord(inverse).map(({ collection, id }) => ({
    path: pathOf(collection, id),
    reason: reason(collection, id),
  }));
}

/** What an undo or a redo comes to if its action is `forbidden` now, or its records can't be migrated. */
export function skippedAs(reason: 'forbidden' | 'invalid', target: Fact): Restoration {
  return { writes: [], inverse: [], outcome: 'failed', skipped: skipAll(target, () => reason) };
}

function* restoration({ edits, skipped, marks }: Guarded): Steps<Restoration> {
  const writes: Op[] = [];
  const inverse: Op[] = [];
  yield* visitAll(edits, (edit) => {
    const forward = diff(edit);
    for (const op of forward) writes.push(op);
    // A bulk revert has very many, so the two share their paths.
    for (const [at, op] of diff(reversed(edit)).entries())
      inverse.push(op.path === forward[at]?.path ? Object.assign(op, { path: forward[at].path }) : op);
  });
  return {
    writes,
    inverse,
    outcome: !skipped.length ? 'applied' : edits.length ? 'partial' : 'failed',
    skipped,
    marks,
    textCauses: textCausesOf(edits),
  };
}

const BECAUSE = {
  changed: 'has changed since',
  gone: 'is gone',
  invalid: 'would break a rule',
  forbidden: 'is not yours to change',
};

/** The skipped records in words, for a refusal. */
export function describeSkips(skipped: readonly Skip[]): string {
  const named = skipped
    .slice(0, 5)
    .map(({ path, reason }) => `${path ?? 'a hidden record'} ${BECAUSE[reason]}`);
  return named.join(', ') + (skipped.length > 5 ? `, and ${skipped.length - 5} more` : '');
}

export const isForbidden = ({ reason }: Skip) => reason === 'forbidden';

/** The refusal of an undo, a redo or a revert that records are in the way of. */
export function cannot(verb: string, target: Fact, skipped: readonly Skip[]): Refusal {
  const code = verb === 'revert' && skipped.some(isForbidden) ? 'forbidden' : 'conflict';
  return refuse(code, `Can't ${verb} ${target.type} (event ${target.seq}): ${describeSkips(skipped)}`);
}
