/** What declared fields cost, and whether a removal or a group's undo costs more than its own change. */
import { join } from 'node:path';
import {
  alternate,
  durablePostgres,
  median,
  ratio,
  report,
  scale,
  startServer,
  timed,
} from './harness/index.js';
import { Wire } from './harness/wire.js';

const USERS = scale(50, 4);
const ROUNDS_EACH = scale(10, 3);
const ISSUES = 20;
const COMMENTS = 10;
const [SMALL, LARGE] = [1000, scale(100_000, 3000)];
const GESTURE = scale(2000, 100);

type Server = Awaited<ReturnType<typeof startServer>>;

async function trackerOf(server: Server, kind: string, issues: number, comments = 0): Promise<Wire> {
  const wire = await Wire.open(await (await server.user()).create(kind));
  await wire.pipeline(issues, (n) => ['add', { id: `i${n}`, comments }]);
  return wire;
}

/** Each user keeps one command in flight. */
async function throughput(server: Server, kind: string) {
  const wires: Wire[] = [];
  for (let n = 0; n < USERS; n++) wires.push(await trackerOf(server, kind, ISSUES));
  let turn = 0;
  const work = async (wire: Wire) => {
    for (let n = 0; n < ROUNDS_EACH; n++) {
      const id = `i${n % ISSUES}`;
      await wire.run('watch', { id, value: `user${n % 3}` });
      await wire.run('paint', { id, value: `#${++turn}` });
      await wire.run('move', { id, value: 'i0' });
      await wire.run('vote', { id });
      await wire.run('history.undo');
      await wire.run('history.redo');
    }
  };
  return async () => (USERS * ROUNDS_EACH * 6 * 1000) / (await timed(() => Promise.all(wires.map(work))));
}

async function removals(server: Server, comments: number) {
  const wire = await trackerOf(server, 'declared', comments / COMMENTS, COMMENTS);
  let turn = 0;
  const next = async () => {
    const time = await timed(() => wire.run('remove', { id: `i${++turn % ISSUES}` }));
    await wire.run('history.undo');
    return time;
  };
  return { first: await next(), next };
}

async function gesture(server: Server, commands: number) {
  const wire = await trackerOf(server, 'declared', 1);
  await wire.pipeline(commands, () => ['vote', { id: 'i0' }, 'drag']);
  return wire;
}

export default async function fields() {
  const postgres = await durablePostgres();
  const server = await startServer({
    env: { TURNBACK_DATABASE_URL: await postgres.createDatabase() },
    args: ['--kinds', join(import.meta.dirname, 'harness/tracker-kinds.js')],
  });

  const rates = await alternate(
    { declared: await throughput(server, 'declared'), plain: await throughput(server, 'plain') },
    { rounds: scale(25, 1), warmUps: scale(2, 0) },
  );
  const [declared, plain] = [median(rates.declared), median(rates.plain)];
  // The machine's speed drifts, so each round is compared with the one beside it.
  const paired = median(rates.declared.map((rate, round) => rate / rates.plain[round]!));
  report(
    'Actions a second, on PostgreSQL',
    ['', 'Declared fields', 'None', 'Ratio'],
    [[`${USERS} users`, declared, plain, ratio(paired, 1)]],
  );

  const [small, large] = [await removals(server, SMALL), await removals(server, LARGE)];
  const removed = await alternate({ small: small.next, large: large.next }, { rounds: scale(200, 5) });
  const undone = await alternate(
    {
      small: () => gesture(server, 2).then((wire) => timed(() => wire.run('history.undo'))),
      large: () => gesture(server, GESTURE).then((wire) => timed(() => wire.run('history.undo'))),
    },
    { rounds: scale(7, 1) },
  );
  const row = (name: string, small: number, large: number) => [name, small, large, ratio(large, small)];
  report(
    'Milliseconds',
    ['', 'Small', 'Large', 'Large ÷ small'],
    [
      row(
        `Remove an issue and its ${COMMENTS} comments, of ${SMALL} or ${LARGE}`,
        median(removed.small),
        median(removed.large),
      ),
      row('The first such removal, which builds the index', small.first, large.first),
      row(`Undo a group of 2 commands, or ${GESTURE}`, median(undone.small), median(undone.large)),
    ],
  );
}
