/** Event search and the feed on a million events, and what their indexes cost each insert. */
import {
  alternate,
  durablePostgres,
  median,
  ratio,
  report,
  scale,
  sql,
  startServer,
  timed,
} from './harness/index.js';

const EVENTS = scale(1_000_000, 20_000);
const SAMPLE = scale(100_000, 5_000);
const USERS = 200;

/** Rows for search only: their hashes mean nothing. One user in `USERS` writes each, in commits of 50. */
const insert = (table: string, from: number, to: number) => `
  with ids as (select array_agg(id order by name) as ids from turnback.names where name like 'user-%')
  insert into ${table}
  select 1, 'space:s' || n % ${USERS}, n / ${USERS} + 1, 'command-' || n, 0, case when n % 5 = 0 then 'undo' else 'do' end,
    case when n % 100000 = 1 then 'project.delete' else 'session.rename' end,
    to_char(timestamp '2026-01-01' + n * interval '1 s', 'YYYY-MM-DD"T"HH24:MI:SS.000Z'),
    ids[n % ${USERS} + 1], null, null, null, 25, false, 'command-' || n, null,
    case when n % 50000 = 0 then 'failed' when n % 5 = 0 then 'applied' end, true, true, null,
    repeat('c', 64), repeat('h', 64), 'salt', '{"label":"' || repeat('x', 180) || '","writes":[],"inverse":[]}', null,
    0, (n / 50 + 3)::text::xid8
  from ids, generate_series(${from}, ${to - 1}) as n`;

export default async function search() {
  const url = await (await durablePostgres()).createDatabase();
  const server = await startServer({ env: { TURNBACK_DATABASE_URL: url } });
  for (let n = 0; n < USERS; n++) await server.user(`user-${n}`);
  await sql(url, insert('turnback.events', 0, EVENTS));
  await sql(url, 'vacuum analyze turnback.events');

  const minute = (n: number) => new Date(Date.UTC(2026, 0, 1) + n * 1000).toISOString();
  const queries = {
    'A common type': 'events?type=session.rename',
    'A rare type': 'events?type=project.delete',
    'A rare outcome': 'events?outcome=failed',
    'One user of 200': 'events?actor=user-7&order=newest',
    'An actor with no events': 'events?actor=nobody',
    'One minute, half way': `events?since=${minute(EVENTS / 2)}&until=${minute(EVENTS / 2 + 60)}`,
    'All since half way': `events?since=${minute(EVENTS / 2)}`,
    'Newest until half way': `events?order=newest&until=${minute(EVENTS / 2)}`,
    'One stream’s undos': 'events?stream=space:s5&kind=undo',
    'The feed, half way': `feed?cursor=0~${EVENTS / 100}~a~0`,
  };
  const rivals = Object.entries(queries).map(([name, query]) => [
    name,
    () => timed(() => server.admin.get(`/v1/admin/${query}`)),
  ]);
  const times = await alternate(Object.fromEntries(rivals));
  report(
    `Milliseconds for a page of 100, in ${EVENTS.toLocaleString('en-US')} events`,
    ['', 'Median'],
    Object.entries(times).map(([name, samples]) => [name, median(samples as number[])]),
  );

  const filling = (drop: string) => async () => {
    await sql(
      url,
      `drop table if exists copy; create table copy (like turnback.events including all); ${drop}`,
    );
    return timed(() => sql(url, insert('copy', 0, SAMPLE)));
  };
  const without = `do $$ declare name text; begin
    for name in select indexname from pg_indexes where tablename = 'copy' and indexdef ~ 'brin|xid' loop
      execute format('drop index %I', name);
    end loop; end $$`;
  const { indexed, bare } = await alternate(
    { indexed: filling(''), bare: filling(without) },
    { rounds: scale(3, 1) },
  );
  const each = (samples: number[]) => (median(samples) * 1000) / SAMPLE;
  report(
    'Microseconds to insert an event',
    ['', 'With their indexes', 'Without', 'Ratio'],
    [['Insert', each(indexed), each(bare), ratio(median(indexed), median(bare))]],
  );
}
