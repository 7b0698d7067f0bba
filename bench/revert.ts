/**
 * The time, the server's memory and another user's longest wait for a bulk revert of many events in one stream, and
 * for its undo. `BENCH_JOBS` is a pattern that picks among the cases. Needs Linux.
 */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { durablePostgres, report, scale, startServer, timed } from './harness/index.js';
import { Wire, createSessions } from './harness/wire.js';

const EVENTS = scale(100_000, 5000);
const FEW = 1000;
const WANTED = new RegExp(process.env.BENCH_JOBS ?? '', 'i');

const megabytes = (pid: number, field: 'VmRSS' | 'VmHWM') =>
  Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024;

const renames = (records: number) => async (wire: Wire) => {
  await createSessions(wire, records);
  await wire.pipeline(EVENTS, (n) => ['session.rename', { id: `s${n % records}`, title: `Title ${n}` }]);
};

/** Seeds some records, and then makes one change in each event. */
const writes =
  (seeds: number, seed: (n: number) => object, change: (n: number) => object) => async (wire: Wire) => {
    for (let from = 0; from < seeds; from += FEW)
      await wire.run('seed', { changes: Array.from({ length: FEW }, (_, n) => seed(from + n)) });
    await wire.pipeline(EVENTS, (n) => ['write', { changes: [change(n)] }]);
  };

const item = (n: number) => ({
  put: 'items',
  id: `i${n}`,
  record: { title: `Item ${n}`, done: false, rank: n },
});
const note = (n: number) => ({ put: 'notes', id: `n${n}`, record: { body: '' } });
const word = (n: number) => ({
  update: 'notes',
  id: `n${n % FEW}`,
  fields: { body: 'word '.repeat(Math.floor(n / FEW) + 1) },
});

async function scatteredEdits(wire: Wire) {
  const { seq } = await wire.run('seed', { changes: [note(0)] });
  await wire.pipeline(EVENTS, (n) => [
    'text.edit',
    {
      path: '/notes/n0/body',
      base: seq + n,
      edits: [[(Math.imul(n, 2_654_435_761) >>> 0) % (n + 1), 0, 'x']],
    },
  ]);
}

const CASES = [
  { name: `Renames of ${FEW} records`, fill: renames(FEW) },
  { name: 'Renames, each of its own record', fill: renames(EVENTS) },
  { name: `Renames of ${FEW} records, embedded`, fill: renames(FEW), embedded: true },
  { name: 'Renames, each of its own record, embedded', fill: renames(EVENTS), embedded: true },
  { name: 'Creations', fill: writes(0, item, item), kind: 'items' },
  { name: 'Removals', fill: writes(EVENTS, item, (n) => ({ remove: 'items', id: `i${n}` })), kind: 'items' },
  { name: `Edits of ${FEW} texts`, fill: writes(FEW, note, word), kind: 'items' },
  { name: 'Edits all over one text', fill: scatteredEdits, kind: 'items' },
];

async function reverting(url: string | undefined, { fill, kind }: (typeof CASES)[number]) {
  const server = await startServer({
    env: { TURNBACK_DATABASE_URL: url, TURNBACK_RATE_LIMIT: '1000000' },
    args: kind ? ['--kinds', join(import.meta.dirname, 'harness/items-kind.js')] : [],
  });
  const user = kind ? await (await server.user()).create(kind) : await server.user();
  await fill(await Wire.open(user));
  // A new process, so that its peak is that of starting, loading the stream and reverting.
  await server.stop();
  await server.start();
  await user.history();

  const other = await Wire.open(await server.user());
  await createSessions(other, 1);
  const { pid } = server.process.child;
  let takes = 0;
  const rename = () => other.run('session.rename', { id: 's0', title: `Take ${++takes}` });
  async function measured(route: string, request: object) {
    let [done, longest] = [false, 0];
    const start = performance.now();
    const working = server.admin.post(route, request).finally(() => (done = true));
    working.catch(() => {});
    for (; !done; await sleep(10)) longest = Math.max(longest, await timed(rename));
    const ms = performance.now() - start;
    const { id, streams } = await working;
    const { outcome, events = EVENTS, detail } = streams[0];
    if (outcome !== 'applied' || events !== EVENTS)
      throw new Error(`${route} of ${events} events was ${outcome}: ${detail}`);
    // A snapshot may follow.
    await sleep(1000);
    return { id, figures: [ms, megabytes(pid, 'VmHWM'), longest] };
  }

  const before = megabytes(pid, 'VmRSS');
  const revert = await measured('/v1/admin/reverts', { actor: user.name, since: '2000-01-01T00:00:00Z' });
  // This has the kernel count the peak afresh.
  writeFileSync(`/proc/${pid}/clear_refs`, '5');
  const undo = await measured(`/v1/admin/reverts/${revert.id}/undo`, {});
  await server.stop();
  return [before, ...revert.figures, ...undo.figures];
}

export default async function revert() {
  const postgres = await durablePostgres();
  const rows = [];
  for (const each of CASES.filter(({ name }) => WANTED.test(name)))
    rows.push([
      each.name,
      ...(await reverting(each.embedded ? undefined : await postgres.createDatabase(), each)),
    ]);
  const figures = ['MB at the peak', 'Another user’s longest wait, ms'];
  report(
    `A bulk revert of ${EVENTS} events`,
    ['', 'Server’s MB before', 'Revert, ms', ...figures, 'Undo, ms', ...figures],
    rows,
  );
}
