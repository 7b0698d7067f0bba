/** Whether a long log costs more than a short one: undo, a start, and the first command after it. */
import {
  alternate,
  durablePostgres,
  median,
  percentile,
  ratio,
  report,
  scale,
  startServer,
  timed,
} from './harness/index.js';
import { createSessions, Wire } from './harness/wire.js';

const SESSIONS = 50;
const DEPTH = 25;
const LONG = scale(1_000_000, 5_000);

/** A server of its own whose one stream has about `length` events. */
async function serverWithLog(env: object, length: number) {
  const server = await startServer({ env });
  const user = await server.user();
  const wire = await Wire.open(user);
  await createSessions(wire, SESSIONS);
  await wire.pipeline(DEPTH, (n) => ['session.rename', { id: `s${n}`, title: `Renamed ${n}` }]);
  // Undoing and redoing the whole history is the quickest honest way to a long log.
  const sweeps = 2 * Math.floor((length - SESSIONS - DEPTH) / (2 * DEPTH));
  await wire.pipeline(sweeps, (n) => [n % 2 === 0 ? 'history.undo' : 'history.redo', { steps: DEPTH }], 40);
  let renames = 0;
  const rename = () => ({ id: `s${renames % SESSIONS}`, title: `Title ${++renames}` });

  return {
    async restart() {
      await server.stop('SIGKILL');
      const start = await timed(() => server.start());
      return { start, first: await timed(() => user.run('session.rename', rename())) };
    },
    async undos() {
      const device = await Wire.open(user);
      const times: number[] = [];
      for (let n = 0; n < scale(400, 20); n++) {
        await device.run('session.rename', rename());
        times.push(await timed(() => device.run('history.undo')));
      }
      return times;
    },
  };
}

export default async function undo() {
  const postgres = await durablePostgres();
  const onPostgres = async () => ({ TURNBACK_DATABASE_URL: await postgres.createDatabase() });
  const short = await serverWithLog(await onPostgres(), 100);
  const long = await serverWithLog(await onPostgres(), LONG);

  // Restarts come first, while the short log is still short.
  const restarts = await alternate(
    { short: () => short.restart(), long: () => long.restart() },
    { rounds: scale(3, 1) },
  );
  const undos = await alternate({ short: () => short.undos(), long: () => long.undos() });

  const row = (name: string, figure: (log: 'short' | 'long') => number) => [
    name,
    figure('short'),
    figure('long'),
    ratio(figure('long'), figure('short')),
  ];
  report(
    'Milliseconds, on PostgreSQL',
    ['', 'From 100 events', `From ${LONG.toLocaleString('en-US')}`, 'Long ÷ short'],
    [
      row('Undo of one row, p50', (log) => median(undos[log].flat())),
      row('Undo of one row, p99', (log) => percentile(undos[log].flat(), 0.99)),
      row('Start after kill -9', (log) => median(restarts[log].map(({ start }) => start))),
      row('First command after it', (log) => median(restarts[log].map(({ first }) => first))),
    ],
  );
}
