/** Work at a tenth of a large size and at that size, on both databases. A cost that follows its job grows 10× at most. */
import { durablePostgres, median, ratio, report, scale, startServer, timed } from './harness/index.js';
import { createSessions, Wire } from './harness/wire.js';

const LARGE = scale(100_000, 2_000);

async function typical(work: (n: number) => unknown): Promise<number> {
  const times = [];
  for (let n = 0; n < 21; n++) times.push(await timed(() => work(n)));
  return median(times);
}

/** Times everything on a new server whose space has `size` sessions. */
async function measure(env: object, size: number): Promise<Record<string, number>> {
  const times: Record<string, number> = {};
  const time = async (name: string, work: () => unknown) => (times[name] = await timed(work));
  let server;
  await time('First start', async () => (server = await startServer({ env })));
  const user = await server.user();
  const wire = await Wire.open(user);

  await time('Create the N sessions', () => createSessions(wire, size));
  times['Rename one'] = await typical((n) =>
    wire.run('session.rename', { id: `s${n}`, title: `Renamed ${n}` }),
  );
  times['Move one'] = await typical((n) =>
    wire.run('session.move', { ids: [`s${n}`], projectId: null, before: 's99' }),
  );
  times['Undo one'] = await typical(() => wire.run('history.undo'));
  const ids = Array.from({ length: size / 10 }, (_, n) => `s${n * 10}`);
  await time('Archive N/10 in one batch', () => wire.run('session.archive', { ids }));
  await time('Undo that batch', () => wire.run('history.undo'));
  await time('Read the state over REST', () => user.get(user.route('state')));
  await time('Read it as of half way', () => user.get(user.route(`state?at=${size / 2}`)));
  await time('Subscribe, with a snapshot', async () => (await Wire.open(user)).subscribe());

  const head = await wire.run('session.bookmark', { ids: ['s0'] });
  for (const share of [100, 2]) {
    const [behind] = (await user.get(user.route(`events?after=${head.seq - size / share}&limit=1`))).events;
    const cursor = { seq: behind.seq, hash: behind.hash };
    await time(`Catch up from N/${share} events behind`, async () =>
      (await Wire.open(user)).subscribe(cursor, head.seq),
    );
  }

  await server.stop();
  await time('Start again', () => server.start());
  await time('First command on the cold stream', () =>
    user.run('session.rename', { id: 's1', title: 'Cold' }),
  );
  times['N/500 subscribed writers on one stream, 10 renames each'] = await sharedStream(
    server,
    Math.ceil(size / 500),
  );
  await server.stop();
  return times;
}

/** Every writer is sent every other's events, so this job grows with the square of their number. */
async function sharedStream(server, writers: number): Promise<number> {
  const owner = await (await server.user()).create('space');
  await createSessions(await Wire.open(owner), writers);
  const wires: Wire[] = [];
  let head = 0;
  while (wires.length < writers) {
    const member = (await server.user()).on(owner.stream);
    head = (await owner.run('member.set', { user: member.name, role: 'editor' })).seq;
    wires.push(await Wire.open(member));
  }
  await Promise.all(wires.map((wire) => wire.subscribe()));
  const write = async (wire: Wire, at: number) => {
    for (let n = 0; n < 10; n++) await wire.run('session.rename', { id: `s${at}`, title: `Take ${n}` });
    await wire.reach(head + writers * 10);
  };
  return timed(() => Promise.all(wires.map(write)));
}

export default async function wide() {
  const postgres = await durablePostgres();
  const databases = {
    PostgreSQL: async () => ({ TURNBACK_DATABASE_URL: await postgres.createDatabase() }),
    'the embedded database': async () => ({}),
  };
  for (const [name, env] of Object.entries(databases)) {
    const small = await measure(await env(), LARGE / 10);
    const large = await measure(await env(), LARGE);
    report(
      `Milliseconds on ${name}, in a space of N sessions`,
      ['', ...[LARGE / 10, LARGE].map((size) => `N = ${size.toLocaleString('en-US')}`), 'Growth'],
      Object.keys(small).map((work) => [work, small[work], large[work], ratio(large[work], small[work])]),
    );
  }
}
