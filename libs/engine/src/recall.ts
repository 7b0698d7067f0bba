/** An unlimited history keeps only its newest entries in memory. The others are read from the log when needed. */
import type { Fact } from './event.js';
import { recalled, toRecall } from './history.js';
import type { Model } from './model.js';

/** The events that unlimited histories need from the log in order to name their top entries. */
export function missingEntries({ histories }: Model): number[] {
  return [...histories.values()].flatMap(({ undo, redo }) => [...toRecall(undo, 0), ...toRecall(redo, 0)]);
}

/** Loads older entries of unlimited histories into memory. The histories themselves don't change. */
export function recallEntries(model: Model, events: ReadonlyMap<number, Fact>): void {
  for (const scope of new Set([...events.values()].map((event) => event.scope))) {
    if (scope === undefined) continue;
    const { undo, redo } = model.history(scope);
    model.histories.set(scope, { undo: recalled(undo, events), redo: recalled(redo, events) });
  }
}
