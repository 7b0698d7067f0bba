import pg from 'pg';
import { describeDatabases } from '../../../test/support/databases.js';
import {
  describePgbouncer,
  describePostgres,
  postgresUrl,
  throughPgbouncer,
} from '../../../test/support/postgres.js';
import { atEnd } from '../../../test/support/scratch.js';
import { copyOut } from './copy-out.js';
import { borrow } from './database/borrowed.js';

function appPool(connectionString, options = {}) {
  const pool = new pg.Pool({ connectionString, max: 1, ...options }).on('error', () => {});
  atEnd(() => pool.end());
  return borrow(pool);
}

const texts = (pool, select) => copyOut(pool, select, (row) => row.text());

async function expectRows(pool) {
  expect(await texts(pool, 'select 1 where false')).toEqual([]);
  await expect(texts(pool, 'select (1 / n)::text from generate_series(-9, 0) as n')).rejects.toThrow('zero');
  const long = `select nullif(repeat('é😀', n * n), '') from generate_series(0, 200) as n`;
  expect(await texts(pool, long)).toEqual(Array.from({ length: 201 }, (_, n) => 'é😀'.repeat(n * n) || null));
}

describeDatabases('COPY', ({ open }) => {
  test('gives rows of any size, and goes on after an error', async () => expectRows((await open()).pool));
});

describePgbouncer('COPY behind a transaction pooler', () => {
  test('gives the same rows', async () =>
    expectRows(await appPool(await throughPgbouncer(await postgresUrl()))));
});

describePostgres('COPY on an app’s pool', () => {
  test('gives the same rows at a stricter isolation level', async () => {
    const options = '-c default_transaction_isolation=serializable';
    await expectRows(await appPool(await postgresUrl(), { options }));
  });

  test('is not possible with pg-native, whose pool is refused', async () => {
    class Client extends pg.Client {
      native = {};
    }
    await expect(appPool(await postgresUrl(), { Client })).rejects.toThrow('pg-native');
  });

  test('never gives the rows of an earlier query that timed out', async () => {
    const url = await postgresUrl();
    const [pool, other] = [await appPool(url, { query_timeout: 1000 }), await appPool(url)];
    await other.query('select pg_advisory_lock(1)');
    await expect(texts(pool, `select 'theirs' from pg_advisory_xact_lock(1)`)).rejects.toThrow('timeout');
    const mine = texts(pool, `select 'mine'`);
    await other.query('select pg_advisory_unlock(1)');
    expect(await mine).toEqual(['mine']);
  });
});
