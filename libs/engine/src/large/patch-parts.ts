import { keysOf, type Patch } from '../patch.js';
import { STEP } from './steps.js';

/** Cuts a patch into parts of about this length, between records. An event of the log keeps each record's operations together. */
export function* partsOf(patch: Patch, length = STEP): Generator<Patch> {
  const recordAt = (at: number) => keysOf(patch[at]!.path).slice(0, 2).join('/');
  for (let from = 0, to; from < patch.length; from = to) {
    for (to = from + length; to < patch.length && recordAt(to) === recordAt(to - 1);) to++;
    yield patch.slice(from, to);
  }
}
