import pg from 'pg';

/** Blobs as `bytea` rows, written straight to PostgreSQL. */
export async function plainRows(url) {
  const client = new pg.Client(url);
  await client.connect();
  await client.query('create table blobs (hash text primary key, bytes bytea)');
  return {
    put: (blobs) =>
      client.query(
        `insert into blobs values ${blobs.map((_, at) => `($${2 * at + 1}, $${2 * at + 2})`).join()}`,
        blobs.flatMap((blob) => [blob.hash, blob.bytes]),
      ),
    get: async (hashes) => (await client.query('select * from blobs where hash = any($1)', [hashes])).rows,
    close: () => client.end(),
  };
}
