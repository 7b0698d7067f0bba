/**
 * Actions a second beside ShareDB, on one PostgreSQL with fsync on.
 *
 * Each user has a list of 50 sessions and two sockets, and keeps one action in flight. An action counts once
 * it is acknowledged and the other socket has seen it. At the end each log must hold exactly those actions.
 */
import {
  alternate,
  durablePostgres,
  median,
  percentile,
  ratio,
  report,
  scale,
  startServer,
} from './harness/index.js';
import { createSessions, Wire } from './harness/wire.js';
import { startShareDb } from './peers/sharedb.js';

const SESSIONS = 50;
const ROUND_MS = scale(2_000, 300);

/** Renames, archives, undos and redos on varying rows. Every one changes something. */
function* workload(seed: number) {
  const archived = new Set<string>();
  for (let turn = 0; ; turn++) {
    const row = (step: number) => `s${(seed * 13 + turn * 7 + step * 11) % SESSIONS}`;
    yield { verb: 'rename', id: row(0), value: `Fix the login page, take ${turn}` };
    yield { verb: 'archive', id: row(1), value: !archived.has(row(1)) };
    yield { verb: 'undo' };
    yield { verb: 'redo' };
    if (!archived.delete(row(1))) archived.add(row(1));
    yield { verb: 'rename', id: row(2), value: `A slip of the finger ${turn}` };
    yield { verb: 'undo' };
  }
}

export async function startTurnback(databaseUrl: string) {
  const server = await startServer({ env: { TURNBACK_DATABASE_URL: databaseUrl } });
  return overSockets(() => server.user());
}

/** The system to drive, given a way to make a user with a stream that takes the session commands. */
export function overSockets(newAccount) {
  const streams = [];

  async function user() {
    const account = await newAccount();
    const [writer, watcher] = [await Wire.open(account), await Wire.open(account)];
    const { seq: first } = await createSessions(writer, SESSIONS);
    await Promise.all([writer.subscribe(), watcher.subscribe()]);
    streams.push({ account, first });
    let seq = first;
    const command = ({ verb, id, value }) => {
      if (verb === 'rename') return writer.run('session.rename', { id, title: value });
      if (verb === 'archive')
        return writer.run(value ? 'session.archive' : 'session.unarchive', { ids: [id] });
      return writer.run(`history.${verb}`);
    };
    return { act: (action) => Promise.all([watcher.reach(++seq), command(action)]) };
  }

  async function logged() {
    let total = 0;
    for (const { account, first } of streams)
      total += (await account.get(account.route('state'))).seq - first;
    return total;
  }
  return { user, logged };
}

/** Drives a system: adds users to it, runs rounds, and remembers how many actions it was told are done. */
export function driver(name: string, system) {
  const users = [];
  let acknowledged = 0;
  return {
    async grow(total: number) {
      while (users.length < total) users.push({ ...(await system.user()), actions: workload(users.length) });
    },
    async round(total: number) {
      const latencies: number[] = [];
      const start = performance.now();
      const keepBusy = async ({ act, actions }) => {
        for (let sent = performance.now(); sent - start < ROUND_MS;) {
          await act(actions.next().value);
          const now = performance.now();
          latencies.push(now - sent);
          sent = now;
        }
      };
      await Promise.all(users.slice(0, total).map(keepBusy));
      acknowledged += latencies.length;
      const rate = (latencies.length * 1000) / (performance.now() - start);
      return { rate, p50: median(latencies), p99: percentile(latencies, 0.99) };
    },
    async check() {
      const logged = await system.logged();
      if (logged !== acknowledged)
        throw new Error(`${name} acknowledged ${acknowledged} actions and logged ${logged}`);
    },
  };
}

export default async function sync() {
  const postgres = await durablePostgres();
  const ours = driver('Turnback', await startTurnback(await postgres.createDatabase()));
  const peer = driver('ShareDB', await startShareDb(await postgres.createDatabase(), SESSIONS));
  const crowd = scale(200, 10);
  await Promise.all([ours.grow(crowd), peer.grow(crowd)]);

  const rows = [];
  for (const users of [crowd, 1]) {
    const rounds = await alternate({ ours: () => ours.round(users), peer: () => peer.round(users) });
    const both = (figure: 'rate' | 'p50' | 'p99') =>
      [rounds.ours, rounds.peer].map((samples) => median(samples.map((sample) => sample[figure]))) as [
        number,
        number,
      ];
    const who = users === 1 ? '1 user' : `${users} users`;
    rows.push([`${who}, actions a second`, ...both('rate'), ratio(...both('rate'))]);
    for (const figure of ['p50', 'p99'] as const) {
      const [mine, theirs] = both(figure);
      rows.push([`${who}, ${figure} in ms`, mine, theirs, ratio(theirs, mine)]);
    }
  }
  await Promise.all([ours.check(), peer.check()]);
  report('Acknowledged and seen on a second device', ['', 'Turnback', 'ShareDB', 'Lead'], rows);
}
