import { visitAll, type Steps } from './large/steps.js';

/** The steps that take a model back to where it was when the journal was empty. */
export type Journal = (() => void)[];

/** Takes back all that was applied with this journal, and empties it. */
export function rewind(journal: Journal): void {
  while (journal.length) journal.pop()!();
}

/** The same in steps. */
export const rewindInSteps = (journal: Journal): Steps =>
  visitAll(journal.splice(0).reverse(), (takeBack) => takeBack());
