/**
 * The embedded database: PGlite in a worker thread, so that a query never stalls the server.
 *
 * The ordinary `pg` driver talks to it in PostgreSQL's wire protocol, over the thread's message port in
 * place of a socket. PGlite is a single backend, so the pool has a single connection.
 */
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Duplex } from 'node:stream';
import { MessageChannel, Worker } from 'node:worker_threads';
import { errorText, Failure } from '#local/failure';
import { waitForLock } from '#local/lock';
import type { Database } from './open.js';
import type { WorkerOrder } from './worker.js';

/** Long enough for a process that was just killed to finish dying. */
const LOCK_PATIENCE_MS = 500;

/** Opens the database in `folder`, making it on first use. Only one process can have it open. */
export async function openEmbedded(folder: string): Promise<Database> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const lock = await waitForLock(join(folder, 'lock'), LOCK_PATIENCE_MS);
  if (!lock) {
    throw new Failure(`The embedded database in ${folder} is locked: another Turnback process is using it.`, {
      code: 'busy',
      hint: 'End it with `turnback stop --all`, or use another TURNBACK_HOME.',
    });
  }

  const worker = new Worker(new URL(import.meta.resolve('#log/database/worker')), {
    workerData: resolve(folder),
    execArgv: [],
  });
  const exited = new Promise<void>((done) => worker.once('exit', () => done(lock.release())));
  const [{ default: pg }] = await Promise.all([import('pg'), once(worker, 'message')]).catch(
    async (error) => {
      await worker.terminate();
      throw new Failure(`Cannot open the embedded database in ${folder}: ${errorText(error)}.`);
    },
  );
  // From here on the worker's `error` has no listener, on purpose. A backend that panics, as on a failed
  // fsync, takes the process with it, and the next start recovers from the write-ahead log.

  const pool = new pg.Pool({
    stream: () => new WorkerSocket(worker),
    max: 1,
    idleTimeoutMillis: 0,
    // All given, so that the `PG*` variables meant for the user's own database have no say.
    host: 'embedded',
    port: 5432,
    user: 'postgres',
    database: 'postgres',
    ssl: false,
  });
  pool.on('error', () => {});
  pool.on('connect', (client) => client.on('error', () => {}));

  let closing: Promise<void> | undefined;
  const close = async () => {
    await pool.end();
    worker.postMessage('close' satisfies WorkerOrder);
    await exited;
  };
  return { pool, embedded: true, close: () => (closing ??= close()) };
}

/** As much of a socket as the driver uses. It writes whole messages, and a query's together. */
class WorkerSocket extends Duplex {
  readonly #port;

  constructor(worker: Worker) {
    super({ allowHalfOpen: false });
    const { port1, port2 } = new MessageChannel();
    worker.postMessage(port2 satisfies WorkerOrder, [port2]);
    this.#port = port1;
    port1.on('message', (bytes: Uint8Array) => {
      this.push(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
    });
  }

  connect(): void {
    process.nextTick(() => this.emit('connect'));
  }

  setNoDelay(): void {}
  ref(): void {}
  unref(): void {}

  override _read(): void {}

  override _writev(writes: { chunk: Buffer }[], done: () => void): void {
    const bytes = new Uint8Array(writes.reduce((size, { chunk }) => size + chunk.length, 0));
    let offset = 0;
    for (const { chunk } of writes) {
      bytes.set(chunk, offset);
      offset += chunk.length;
    }
    this.#port.postMessage(bytes, [bytes.buffer]);
    done();
  }

  override _final(done: () => void): void {
    this.push(null);
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#port.close();
    done(error);
  }
}
