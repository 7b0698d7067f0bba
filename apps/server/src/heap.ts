import { setFlagsFromString } from 'node:v8';

/** Those that the operator gave Node, of the flags that this changes. */
const GIVEN =
  [process.env.NODE_OPTIONS, ...process.execArgv]
    .join(' ')
    .match(
      /--(optimize.for.size|(heap.growing.percent|incremental.marking.hard.trigger|max.semi.space.size)=\d+)/g,
    ) ?? [];

/**
 * V8 sets how far the heap may grow from how many objects are made, but counts buffers against that too. An export
 * or an upload, which makes few objects, would then cause a full collection for every 30 MB that it moves.
 */
const USUAL_GROWTH = '--heap-growing-percent=200';

const FLAGS = {
  // A new growth counts only from the next collection. The trigger, a share of that growth, brings that one forward too.
  small: ['--heap-growing-percent=100', '--incremental-marking-hard-trigger=10', '--optimize-for-size'],
  // Before Node 24, `--optimize-for-size` also sets the semi-space of every thread that starts later to 1 MB.
  usual: [
    USUAL_GROWTH,
    '--incremental-marking-hard-trigger=0',
    '--no-optimize-for-size',
    '--max-semi-space-size=0',
    ...GIVEN,
  ],
};

/** Call it once the server has started, since Node's own modules load more slowly after a flag has changed. */
export function tuneHeap(): void {
  // A command's objects live through one commit. Under load V8 takes them for long-lived, and allocating them in
  // the old generation then costs a tenth of the throughput. It would also collect the young generation before that
  // is full, and each collection copies the commands in flight.
  setFlagsFromString('--no-allocation-site-pretenuring --no-minor-gc-task');
  if (!jobs) for (const flag of FLAGS.usual) setFlagsFromString(flag);
}

let jobs = 0;

/**
 * Runs a job that makes much long-lived garbage. A heap that grows to three times what is live is best for
 * throughput, so this makes V8 collect early and compact only while such a job runs.
 * The flags hold for the whole process, so only `turnback serve` uses this, and never an app that embeds the server.
 */
export async function withSmallHeap<T>(work: () => Promise<T>): Promise<T> {
  if (!jobs++) for (const flag of FLAGS.small) setFlagsFromString(flag);
  try {
    return await work();
  } finally {
    if (!--jobs) for (const flag of FLAGS.usual) setFlagsFromString(flag);
  }
}
