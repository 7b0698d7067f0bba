import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BIN, cleanEnv, runTethered, startServer, tempHome } from '../support/index.js';

const MINUTES = 60_000;

test(
  'a first start can be killed at any moment',
  async () => {
    const began = performance.now();
    await (await startServer()).stop();
    const whole = performance.now() - began;

    for (let tenths = 1; tenths <= 10; tenths++) {
      const home = tempHome();
      const doomed = runTethered(process.execPath, [BIN, 'serve', '--port', '0'], {
        env: cleanEnv({ TURNBACK_HOME: home }),
      });
      await sleep((whole * tenths) / 10);
      await doomed.stop('SIGKILL');

      const server = await startServer({ home });
      expect((await (await server.user()).run('session.create', { id: 'a', title: 'A' })).seq).toBe(2);
      await server.stop();
    }
  },
  10 * MINUTES,
);

test(
  "the embedded database's write-ahead log stays small through 400 MB of events and four kills",
  async () => {
    const server = await startServer();
    const user = await server.user();
    const wal = join(server.home, 'database/data/pg_wal');
    // Random text, which PostgreSQL can't compress.
    const text = () => Buffer.from(crypto.getRandomValues(new Uint8Array(60_000))).toString('base64');

    for (let round = 0; round < 4; round++) {
      let last;
      for (let n = 0; n < 420; n++) {
        last = await user.run('items.write', {
          label: 'Wrote',
          writes: [{ op: 'add', path: '/items/a', value: { text: text() } }],
        });
      }
      await server.stop('SIGKILL');
      const bytes = readdirSync(wal).reduce((sum, file) => sum + statSync(join(wal, file)).size, 0);
      expect(bytes).toBeLessThan(200 * 1024 * 1024);
      await server.start();
      expect((await user.get(user.route(`events?after=${last.seq - 1}`))).events).toEqual(last.events);
    }
  },
  10 * MINUTES,
);
