/** Erasing a person: on a small server, and on one with many streams and a long log. */
import { durablePostgres, report, scale, startServer, timed } from './harness/index.js';

const IN_FLIGHT = 200;

async function erasing(
  env: Record<string, string>,
  { streams, events }: { streams: number; events: number },
) {
  const server = await startServer({ env: { ...env, TURNBACK_RATE_LIMIT: '1000000' } });
  const [owner, person] = [await server.user('owner'), await server.user('person')];
  const shared = async () => {
    const space = await owner.create('space');
    await space.run('member.set', { user: person.name, role: 'editor' });
    return [space, person.on(space.stream)];
  };
  for (let n = 1; n < streams; n++)
    await (await shared())[1]!.run('session.create', { id: 'a', title: `Theirs ${n}` });

  // One event in ten of the long stream is the person's.
  const [own, theirs] = await Promise.all((await shared()).map((user) => user.device()));
  for (let from = 0; from < events; from += IN_FLIGHT) {
    const commands = Array.from({ length: Math.min(IN_FLIGHT, events - from) }, (_, at) => {
      const type = from < 10 * IN_FLIGHT ? 'session.create' : 'session.rename';
      const args = { id: `s${(from + at) % (10 * IN_FLIGHT)}`, title: `Title number ${from + at}` };
      return (at % 10 ? own : theirs).run(type, args);
    });
    await Promise.all(commands);
  }

  const erase = (dryRun: boolean) => server.admin.post('/v1/admin/users/person/erase', { dryRun });
  const preview = await timed(() => erase(true));
  let [done, longest, turn] = [false, 0, 0];
  const working = timed(() => erase(false)).finally(() => (done = true));
  while (!done) {
    longest = Math.max(
      longest,
      await timed(() => own.run('session.rename', { id: 's1', title: `Meanwhile ${++turn}` })),
    );
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  const total = await working;
  await server.stop();
  return [preview, total, longest];
}

export default async function erasure() {
  const postgres = await durablePostgres();
  const rows = [];
  for (const size of [
    { streams: 2, events: 100 },
    { streams: scale(200, 10), events: scale(50_000, 3000) },
  ]) {
    const title = `${size.streams} streams, one of ${size.events} events`;
    rows.push([
      `${title}: PostgreSQL`,
      ...(await erasing({ TURNBACK_DATABASE_URL: await postgres.createDatabase() }, size)),
    ]);
    rows.push([`${title}: embedded`, ...(await erasing({}, size))]);
  }
  report('Erasing a person, in ms', ['', 'Preview', 'Erasure', 'Another member’s longest wait'], rows);
}
