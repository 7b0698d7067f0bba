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
import type { Database } from './database.js';
import type { WorkerRequest, WorkerReport, WorkerSettings } from './worker.js';

/** Long enough for a process that was just killed to finish dying. */
const LOCK_WAIT_MS = 500;

/** Opens the database in `folder`, making it on first use. Only one process can have it open. */
export async function openEmbedded(folder: string, ownsProcess = false): Promise<Database> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const lock = await waitForLock(join(folder, 'lock'), LOCK_WAIT_MS);
  if (!lock) {
    throw new Failure(`The embedded database in ${folder} is locked: another Turnback process is using it.`, {
      code: 'busy',
      hint: 'End it with `turnback stop --all`, or use another TURNBACK_HOME.',
    });
  }

  const backend = new DatabaseThread({ folder: resolve(folder), ownsProcess });
  const [{ Client, Pool }] = await Promise.all([import('./client.js'), backend.running()]).catch(
    (error: unknown) => {
      lock.release();
      throw new Failure(`Cannot open the embedded database in ${folder}: ${errorText(error)}.`);
    },
  );

  const pool = new Pool({
    stream: () => new WorkerSocket(backend),
    Client,
    max: 1,
    idleTimeoutMillis: 0,
    // All are set, so that `PG*` variables meant for the user's own database have no effect.
    host: 'embedded',
    port: 5432,
    user: 'postgres',
    database: 'postgres',
    ssl: false,
  });
  pool.on('error', () => {});
  pool.on('connect', (client) => Object.assign(client, { ownsSession: true }).on('error', () => {}));

  let closing: Promise<void> | undefined;
  const close = async () => {
    await pool.end();
    await backend.close();
    lock.release();
  };
  const removeLeftovers = async () => {
    // While the only connection is checked out here, no transaction is open.
    const client = await pool.connect();
    await backend.cleanUp().finally(() => client.release());
  };
  return { pool, embedded: true, removeLeftovers, close: () => (closing ??= close()) };
}

/**
 * The worker thread. It ends if PostgreSQL panics, as on a full disk, and then the next connection starts
 * another, which recovers from the write-ahead log as PostgreSQL does after any crash.
 */
class DatabaseThread {
  #started: Promise<Worker> | undefined;
  /** Resolves, with the cause, when the latest thread has ended. */
  ended: Promise<Error> | undefined;

  constructor(private readonly settings: WorkerSettings) {}

  running(): Promise<Worker> {
    return (this.#started ??= new Promise((ready, fail) => {
      const script = new URL(import.meta.resolve('#log/database/worker'));
      // Its data is in WebAssembly's memory, so a large JavaScript heap would hold only garbage.
      const resourceLimits = { maxYoungGenerationSizeMb: 3 };
      const worker = new Worker(script, { workerData: this.settings, execArgv: [], resourceLimits });
      let cause = new Error('its thread ended');
      worker.on('error', (error) => (cause = error));
      worker.on('message', (report: WorkerReport) => {
        if (report === 'ready') ready(worker);
        else cause = new Error(report.fatal);
      });
      this.ended = new Promise((ended) => {
        worker.once('exit', () => {
          this.#started = undefined;
          fail(cause);
          ended(cause);
        });
      });
    }));
  }

  async cleanUp(): Promise<void> {
    const worker = await this.running();
    const { port1, port2 } = new MessageChannel();
    worker.postMessage({ cleanUp: port2 } satisfies WorkerRequest, [port2]);
    const answer = once(port1, 'message').then(([cause]) => (cause === null ? null : new Error(`${cause}`)));
    const failure = await Promise.race([answer, this.ended]);
    port1.close();
    if (failure) throw failure;
  }

  async close(): Promise<void> {
    const worker = await this.#started?.catch(() => undefined);
    worker?.postMessage('close' satisfies WorkerRequest);
    await this.ended;
  }
}

/** The part of a socket's API that the driver uses. The driver writes whole messages, and all of a query's at once. */
class WorkerSocket extends Duplex {
  readonly #channel = new MessageChannel();

  constructor(private readonly backend: DatabaseThread) {
    super({ allowHalfOpen: false });
    this.#channel.port1.on('message', (bytes: ArrayBuffer) => this.push(Buffer.from(bytes)));
  }

  connect(): void {
    const { port2 } = this.#channel;
    this.backend.running().then(
      (worker) => {
        void this.backend.ended?.then((cause) => this.destroy(cause));
        worker.postMessage(port2 satisfies WorkerRequest, [port2]);
        this.emit('connect');
      },
      (error: Error) => this.destroy(error),
    );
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
    this.#channel.port1.postMessage(bytes, [bytes.buffer]);
    done();
  }

  override _final(done: () => void): void {
    this.push(null);
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#channel.port1.close();
    done(error);
  }
}
