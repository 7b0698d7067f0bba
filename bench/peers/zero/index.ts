/**
 * Zero over a table of the same issues. It uses Zero's built-in mutators and queries, which skip the
 * round trip to an app's own API server. Zero listens on every interface: see bench/README.md.
 */
import { join } from 'node:path';
import * as zero from '@rocicorp/zero';
import WebSocket from 'ws';
import { atEnd, cleanEnv, freePort, runTethered, sql, tempFolder, waitFor } from '../../harness/index.js';
import { ASSIGNEES } from '../../harness/org-kind.js';

const { ANYONE_CAN_DO_ANYTHING, Zero, createSchema, definePermissions, string, table } = zero;

const columns = { id: string(), title: string(), assignee: string(), rank: string(), team: string() };
const schema = createSchema({
  tables: [table('issues').columns(columns).primaryKey('id')],
  enableLegacyQueries: true,
  enableLegacyMutators: true,
});

export async function startZero(databaseUrl: string, issues: number) {
  await sql(
    databaseUrl,
    `create table issues as
       select 'i' || n as id, 'Issue number ' || n as title, 'u' || n % ${ASSIGNEES} as assignee,
         lpad(n::text, 7, '0') as rank, 'core'::text as team
       from generate_series(0, ${issues - 1}) n;
     alter table issues add primary key (id);
     create index on issues (assignee, rank, id)`,
  );
  const [folder, port] = [tempFolder(), await freePort()];
  const env = cleanEnv({
    HOME: folder,
    ZERO_UPSTREAM_DB: databaseUrl,
    ZERO_REPLICA_FILE: join(folder, 'replica.db'),
    ZERO_ADMIN_PASSWORD: 'for-the-benchmark',
    ZERO_PORT: `${port}`,
    ZERO_CHANGE_STREAMER_PORT: `${await freePort()}`,
    ZERO_ALLOW_LEGACY_QUERIES: 'true',
    ZERO_ENABLE_CRUD_MUTATIONS: 'true',
    ZERO_NUM_SYNC_WORKERS: '1',
    ZERO_ENABLE_TELEMETRY: 'false',
    ZERO_LOG_LEVEL: 'error',
  });
  const program = join(import.meta.dirname, 'node_modules/@rocicorp/zero/out/zero/src/cli.js');
  const server = runTethered(process.execPath, [program], { env, cwd: folder });
  const url = `http://127.0.0.1:${port}`;
  await waitFor('Zero', async () => !server.running || fetch(url).catch(() => false), 200_000);
  if (!server.running) throw new Error(server.stdout + server.stderr);
  const permissions = await definePermissions(schema, () => ({ issues: ANYONE_CAN_DO_ANYTHING }));
  await sql(databaseUrl, 'update zero.permissions set permissions = $1', [JSON.stringify(permissions)]);
  Object.assign(globalThis, { WebSocket });

  /** A device with the first 50 issues of an assignee. */
  return async function device(assignee: string, onRows: (titles: string[]) => void = () => {}) {
    const client = new Zero({ schema, cacheURL: url, kvStore: 'mem', logLevel: 'error' });
    atEnd(() => client.close());
    const view = client.query.issues
      .where('assignee', assignee)
      .orderBy('rank', 'asc')
      .limit(50)
      .materialize();
    view.addListener((rows) => onRows(rows.map(({ title }) => title)));
    await waitFor('Zero’s rows', () => view.data.length === 50);
    return (id: string, title: string) => void client.mutate.issues.update({ id, title });
  };
}
