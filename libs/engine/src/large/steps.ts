/** Long work that yields after each small part, so that its caller can do other things in between. */
export type Steps<Result = void> = Generator<undefined, Result>;

/** How many small items, such as records, make one step. */
export const STEP = 256;

export const endsStep = (count: number) => count % STEP === 0;

/** Visits every item, in steps. */
export function* visitAll<T>(items: Iterable<T>, visit: (item: T, at: number) => unknown): Steps {
  let at = 0;
  for (const item of items) {
    visit(item, at);
    if (endsStep(++at)) yield;
  }
}

/** Does all the steps without a break. */
export function finish<Result>(steps: Steps<Result>): Result {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/** A sorted copy, by merge sort. */
export function* sorted<T>(items: readonly T[], compare: (a: T, b: T) => number): Steps<T[]> {
  yield;
  if (items.length <= 8 * STEP) return items.toSorted(compare);
  const middle = items.length >> 1;
  const left = yield* sorted(items.slice(0, middle), compare);
  const right = yield* sorted(items.slice(middle), compare);
  const merged = left.concat(right);
  if (compare(left.at(-1)!, right[0]!) <= 0) return merged;
  // Once the left half is used up, the rest of the right one is in place.
  for (let l = 0, r = 0; l < left.length;) {
    merged[l + r] = r === right.length || compare(left[l]!, right[r]!) <= 0 ? left[l++]! : right[r++]!;
    if ((l + r) % (8 * STEP) === 0) yield;
  }
  return merged;
}
