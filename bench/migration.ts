/** A stream's migration to its kind's next version, on PostgreSQL, while another user works in another stream. */
import { join } from 'node:path';
import { durablePostgres, report, ROOT, scale, startServer, timed } from './harness/index.js';

const PAGE = 1000;

export default async function migration() {
  const databaseUrl = await (await durablePostgres()).createDatabase();
  const serve = (version: number) =>
    startServer({
      env: { TURNBACK_DATABASE_URL: databaseUrl, KIND_VERSION: `${version}` },
      args: ['--kinds', join(ROOT, 'bench/harness/versioned-kind.js')],
    });
  const [old, next] = [await serve(1), await serve(2)];
  const other = await (await next.user()).create('tracker');
  await other.run('fill', { from: 0, count: 1 });
  const device = await other.device();
  let turn = 0;

  /** How long `work` takes, and the other user's longest wait meanwhile. */
  async function beside(work: () => Promise<unknown>) {
    let [done, longest] = [false, 0];
    const working = timed(work).finally(() => (done = true));
    while (!done) longest = Math.max(longest, await timed(() => device.run('size', { to: ++turn })));
    return [await working, longest];
  }

  const rows = [];
  for (const records of [PAGE, scale(100_000, 3 * PAGE)]) {
    const user = await (await old.user()).create('tracker');
    for (let from = 0; from < records; from += PAGE) await user.run('fill', { from, count: PAGE });
    await user.run('size', { to: 13 });
    const moved = user.via(next);
    rows.push([`${records} records: load and migrate`, ...(await beside(() => moved.history()))]);
    rows.push([
      `${records} records: undo an older entry`,
      ...(await beside(() => moved.run('history.undo'))),
    ]);
    const { issues } = await moved.state();
    if (issues.i0.points !== 0 || 'estimate' in issues[`i${records - 1}`])
      throw new Error('A record has the old shape');
  }
  report('A migration, in ms', ['', 'Time', 'Another user’s longest wait'], rows);
}
