import { startPostgres } from '../../test/support/postgres.js';

export * from '../../test/support/index.js';

/** `full`, or `small` in a quick run. */
export function scale<T>(full: T, small: T): T {
  return process.env.BENCH_QUICK ? small : full;
}

/** A PostgreSQL that flushes every commit, as one in production does. */
export function durablePostgres() {
  return startPostgres({ fsync: 'on', shared_buffers: '256MB' });
}

/** How many milliseconds `work` takes. */
export async function timed(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The value that `share` of the samples are at or below: 0.99 gives the p99. */
export function percentile(samples: number[], share: number): number {
  return samples.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(samples.length * share) - 1)] ?? NaN;
}

export const median = (samples: number[]) => percentile(samples, 0.5);

/**
 * Runs the rivals in turn, round after round, so that a noisy spell hits them alike, and returns what each
 * gave in the rounds after the warm-up.
 */
export async function alternate<Name extends string, Sample>(
  rivals: Record<Name, () => Sample | Promise<Sample>>,
  { rounds = scale(5, 1), warmUps = scale(1, 0) } = {},
): Promise<Record<Name, Sample[]>> {
  const names = Object.keys(rivals) as Name[];
  const samples = Object.fromEntries(names.map((name) => [name, [] as Sample[]])) as Record<Name, Sample[]>;
  for (let round = -warmUps; round < rounds; round++) {
    for (const name of round % 2 === 0 ? names : names.toReversed()) {
      const sample = await rivals[name]();
      if (round >= 0) samples[name].push(sample);
    }
  }
  return samples;
}

/** `2.41×`. */
export const ratio = (a: number, b: number) => `${(a / b).toFixed(2)}×`;

/** Prints a Markdown table. Numbers get three significant digits, or all of a larger one's. */
export function report(title: string, headings: string[], rows: (string | number)[][]): void {
  const show = (cell: string | number) =>
    typeof cell === 'string'
      ? cell
      : cell >= 100
        ? Math.round(cell).toLocaleString('en-US')
        : cell.toPrecision(3);
  const cells = [headings, ...rows].map((row) => row.map(show));
  const widths = headings.map((_, at) => Math.max(3, ...cells.map((row) => row[at]?.length ?? 0)));
  const line = (row: string[]) =>
    `| ${widths.map((width, at) => (row[at] ?? '')[at === 0 ? 'padEnd' : 'padStart'](width)).join(' | ')} |`;
  const rule = widths.map((width, at) => (at === 0 ? '-'.repeat(width) : ':'.padStart(width, '-')));
  console.log(`\n${title}\n\n${[cells[0]!, rule, ...cells.slice(1)].map(line).join('\n')}`);
}
