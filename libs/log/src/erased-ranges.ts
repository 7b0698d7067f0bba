/** The list of the events whose bodies an erasure removes. */
import type { Fact } from '#engine';

/** Runs of `seq`, both ends included, in order and with no overlap. */
export type Ranges = NonNullable<Fact['erases']>;

/** All that is erased as of an erasure's event. One without a list erases all before it. */
export function erasedBy({ seq, erases }: Pick<Fact, 'seq' | 'erases'>): Ranges {
  return erases ?? (seq > 1 ? [[1, seq - 1]] : []);
}

export function covers(ranges: Ranges, seq: number): boolean {
  let [low, high] = [0, ranges.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (ranges[middle]![1] < seq) low = middle + 1;
    else high = middle;
  }
  return low < ranges.length && ranges[low]![0] <= seq;
}

/** Any runs as `Ranges`. */
export function merged(runs: Ranges): Ranges {
  const ranges: [number, number][] = [];
  for (const [from, to] of runs.toSorted((a, b) => a[0] - b[0])) {
    const last = ranges.at(-1);
    if (last && from <= last[1] + 1) last[1] = Math.max(last[1], to);
    else ranges.push([from, to]);
  }
  return ranges;
}

export const countOf = (ranges: Ranges) => ranges.reduce((sum, [from, to]) => sum + to - from + 1, 0);

/** The `seq` just before the first event that keeps its body. */
export const erasedUpTo = ([first]: Ranges) => (first?.[0] === 1 ? first[1] : 0);
