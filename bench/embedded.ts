/** The sync workload on a user's kind, mounted in an Express app with its own pool and sign-in, beside the built-in `space`. */
import { join } from 'node:path';
import {
  alternate,
  cleanEnv,
  durablePostgres,
  median,
  ratio,
  report,
  ROOT,
  runTethered,
  scale,
  TestUser,
  waitFor,
} from './harness/index.js';
import { driver, overSockets, startTurnback } from './sync.js';

async function startApp(databaseUrl: string) {
  const app = runTethered(process.execPath, [join(ROOT, 'bench/harness/own-app.js'), databaseUrl], {
    env: cleanEnv(),
  });
  await waitFor('the app to listen', () => app.stdout.includes('\n') || !app.running);
  if (!app.running) throw new Error(app.stderr);
  const server = { url: `${app.stdout.trim()}/turnback` };
  let users = 0;
  return overSockets(() => new TestUser({ server, token: `user-${users++}` }).create('list'));
}

export default async function embedded() {
  const postgres = await durablePostgres();
  const own = driver('The app', await startApp(await postgres.createDatabase()));
  const builtIn = driver('The server', await startTurnback(await postgres.createDatabase()));
  const crowd = scale(200, 10);
  await Promise.all([own.grow(crowd), builtIn.grow(crowd)]);

  const rows = [];
  for (const users of [crowd, 1]) {
    const rounds = await alternate({ own: () => own.round(users), builtIn: () => builtIn.round(users) });
    const [mine, theirs] = [rounds.own, rounds.builtIn].map((samples) =>
      median(samples.map(({ rate }) => rate)),
    );
    rows.push([users === 1 ? '1 user' : `${users} users`, mine, theirs, ratio(mine, theirs)]);
  }
  await Promise.all([own.check(), builtIn.check()]);
  report('Actions a second', ['', 'Own kind, in an app', '`space`, standalone', 'Ratio'], rows);
}
