/** Turnback on a pool that belongs to another app. */
import pg from 'pg';
import { readCommitted } from './isolation.js';
import { viewOf } from './view.js';

type Parser = (text: string) => unknown;

const { builtins, arrayParser } = pg.types as typeof pg.types & {
  arrayParser: { create(text: string, item: Parser): { parse(): unknown[] } };
};
const TEXT_LIST = 1009;
const NAME_LIST = 1003;
const asText: Parser = (text) => text;
const asList: Parser = (text) => arrayParser.create(text, asText).parse();

/** The driver's defaults for the types that Turnback reads. Any other comes as text. */
const PARSERS: Record<number, Parser> = {
  [builtins.BOOL]: (text) => text === 't',
  [builtins.BYTEA]: (text) => Buffer.from(text.slice('\\x'.length), 'hex'),
  [builtins.INT2]: Number,
  [builtins.INT4]: Number,
  [builtins.OID]: Number,
  [builtins.FLOAT4]: Number,
  [builtins.FLOAT8]: Number,
  [builtins.JSON]: JSON.parse,
  [builtins.JSONB]: JSON.parse,
  [builtins.TIMESTAMPTZ]: (text) => new Date(text),
  [TEXT_LIST]: asList,
  [NAME_LIST]: asList,
};
const types = { getTypeParser: (oid: number) => PARSERS[oid] ?? asText } as pg.CustomTypesConfig;

const queryOn = (source: Pick<pg.Pool, 'query'>) => (query: string | pg.QueryConfig, values?: unknown[]) =>
  source.query({ ...(typeof query === 'string' ? { text: query } : query), types }, values);

/** A view of an app's pool whose queries ignore the app's type parsers, be they the pool's or the driver's. */
export async function borrow(pool: pg.Pool): Promise<pg.Pool> {
  // Losing a checked-out connection fails its query. Without a listener, the error would also end the process.
  const ignore = () => {};
  const connect = async () => {
    const client = (await pool.connect()).on('error', ignore);
    const release = (error?: Error | boolean) => client.off('error', ignore).release(error);
    return viewOf(client, { query: queryOn(await readCommitted(client)), release });
  };
  const view = viewOf(pool, { connect, query: queryOn(pool) });
  const client = await connect();
  const { rows } = await client
    .query<{ server_encoding: string }>('show server_encoding')
    .finally(() => client.release());
  if ('native' in client) throw new Error('The pool is of pg-native, and Turnback needs a plain pg.Pool');
  const encoding = rows[0]?.server_encoding;
  if (encoding !== 'UTF8') throw new Error(`The database is encoded as ${encoding}, and Turnback needs UTF8`);
  return view;
}
