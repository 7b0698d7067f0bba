import pg from 'pg';

export const { Pool } = pg;

/** Begins a statement that runs so often that it is prepared, on a connection that can keep it. Its next 63 bytes name it. */
export const PREPARED = '/* prepared */';

type Query = (...args: unknown[]) => unknown;

/**
 * The driver's client, with promises made from its callbacks. The driver's own promise hangs from a closure that V8
 * allocates in the old generation, so every query's values and rows would stay in memory until a full collection.
 */
export class Client extends pg.Client {
  /** Whether it has one session for all its life, as it doesn't through a pooler. Unknown until `learnSession`. */
  ownsSession?: boolean;

  /** A pooler makes up the process id that it gives its clients. */
  async learnSession(): Promise<void> {
    const { rows } = await (this as pg.Client).query<{ pid: number }>('select pg_backend_pid() as pid');
    this.ownsSession = rows[0]!.pid === (this as { processID?: number }).processID;
  }

  override query(...args: unknown[]): never {
    const query = super.query.bind(this) as Query;
    const [text, values] = args;
    if (typeof text !== 'string' || args.some((arg) => typeof arg === 'function'))
      return query(...args) as never;
    return new Promise((resolve, reject) => {
      const done = (error: Error | undefined, result: unknown) => (error ? reject(error) : resolve(result));
      const name =
        this.ownsSession && text.startsWith(PREPARED)
          ? text.slice(PREPARED.length, PREPARED.length + 63)
          : undefined;
      // The driver is slow to copy a name from a configuration.
      query(Object.assign(new pg.Query(text, values as unknown[], done), { name }));
    }) as never;
  }
}
