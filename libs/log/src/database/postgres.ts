import type { Socket } from 'node:net';
import pg from 'pg';
import { errorText, Failure, usageFailure } from '#local/failure';
import type { Database } from './open.js';

const CONNECT_TIMEOUT_MS = 5_000;
const SILENCE_TIMEOUT_MS = 30_000;

/**
 * Connects to PostgreSQL. Nothing here sets session state or sends start-up options, so a pooler in
 * transaction mode may stand in between.
 */
export async function openPostgres(url: string, silenceMs = SILENCE_TIMEOUT_MS): Promise<Database> {
  const place = placeOf(url);
  const pool = new pg.Pool({
    connectionString: url,
    fallback_application_name: 'turnback',
    max: 10,
    idleTimeoutMillis: 60_000,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
  });
  // A lost connection fails its query, if it has one, and is replaced. Unheard, it would end the process.
  pool.on('error', () => {});
  pool.on('connect', (client) => {
    client.on('error', () => {});
    dropWhenSilent(client, silenceMs);
  });

  let closing: Promise<void> | undefined;
  const close = () => (closing ??= pool.end());
  try {
    await requireUtf8(pool, place);
  } catch (error) {
    await close();
    if (error instanceof Failure) throw error;
    throw new Failure(`Cannot reach the database at ${place}: ${errorText(error)}.`, {
      code: 'unavailable',
      hint: 'Check TURNBACK_DATABASE_URL, or unset it to use the embedded database.',
    });
  }
  return { pool, embedded: false, close };
}

/** The host and database that a URL names, without its password. */
function placeOf(url: string): string {
  try {
    if (/^postgres(ql)?:\/\//.test(url)) {
      const { host, port, database } = new pg.Client(url);
      return `${host}:${port}/${database}`;
    }
  } catch {
    // The driver's own message can quote the password.
  }
  throw usageFailure('TURNBACK_DATABASE_URL must be a URL like postgres://user:password@host:5432/database.');
}

async function requireUtf8(pool: pg.Pool, place: string): Promise<void> {
  const { rows } = await pool.query<{ server_encoding: string }>('show server_encoding');
  const encoding = rows[0]?.server_encoding;
  if (encoding === 'UTF8') return;
  throw new Failure(`The database at ${place} is encoded as ${encoding}, and Turnback needs UTF8.`, {
    hint: 'Make one with `createdb --encoding UTF8 --template template0`.',
  });
}

/**
 * Ends a connection whose query has gone unanswered. The driver's `query_timeout` only rejects the
 * query: the stuck connection would return to the pool and swallow the next one too.
 */
function dropWhenSilent(client: pg.PoolClient, silenceMs: number): void {
  const driver = client as unknown as { connection: { stream: Socket }; readyForQuery: boolean };
  const socket = driver.connection.stream;
  socket.setTimeout(silenceMs);
  socket.on('timeout', () => {
    if (driver.readyForQuery) return;
    const error = new Error(`The database did not answer within ${silenceMs / 1000} s`);
    socket.destroy(Object.assign(error, { code: 'ETIMEDOUT' }));
  });
}
