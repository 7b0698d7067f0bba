/**
 * Long jobs share the event loop with commands. A job works for a few milliseconds and then waits for its turn, and
 * all jobs share that time in each pass of the loop, so commands wait no longer however many jobs there are.
 */
import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';

const SLICE_MS = 5;

/**
 * Some steps can't be divided, as when V8 grows a large hash table, and all are slow while it marks a large heap. A
 * command needs several passes of the loop, so after a slice that took this long its job rests as long, and the
 * commands that waited finish before the next such slice.
 */
const LONG_SLICE_MS = { least: 12, most: 40 };

/** A clock that stands still while the event loop waits. */
const busyTime = () => performance.now() - performance.nodeTiming.idleTime;

const waiting: (() => void)[] = [];

/** Resumes jobs one after another, until they have had one slice between them. */
function resumeJobs(end = performance.now() + SLICE_MS): void {
  waiting[0]!();
  // A tick that a microtask asks for comes after all other microtasks, and so after the job's work.
  queueMicrotask(() =>
    process.nextTick(() => {
      waiting.shift();
      if (waiting.length && performance.now() < end) resumeJobs(end);
      else if (waiting.length) setImmediate(resumeJobs);
    }),
  );
}

/** The time that one job may work without a break. */
export class Slice {
  private end = performance.now() + SLICE_MS;
  private start = busyTime();

  get over(): boolean {
    return performance.now() > this.end;
  }

  /** Resolves when it is this job's turn again. */
  async next(): Promise<void> {
    const took = busyTime() - this.start;
    if (took > LONG_SLICE_MS.least) await sleep(Math.min(took, LONG_SLICE_MS.most));
    await new Promise<void>((resolve) => {
      if (waiting.push(resolve) === 1) setImmediate(resumeJobs);
    });
    this.end = performance.now() + SLICE_MS;
    this.start = busyTime();
  }
}

/** Does all the steps, with breaks. Short work is done before this returns. */
export async function inSlices<Result>(steps: Iterator<unknown, Result>): Promise<Result> {
  for (const slice = new Slice(); ;) {
    const step = steps.next();
    if (step.done) return step.value;
    if (slice.over) await slice.next();
  }
}

/** The same pieces of text, with breaks, and without the empty ones. */
export async function* paced(pieces: Iterable<string>): AsyncGenerator<string> {
  const slice = new Slice();
  for (const piece of pieces) {
    if (piece) yield piece;
    if (slice.over) await slice.next();
  }
}
