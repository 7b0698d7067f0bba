/** The embedded database's thread. It answers wire-protocol messages, and runs maintenance between them. */
import { setFlagsFromString } from 'node:v8';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { protocol } from '@electric-sql/pglite';
import { endBackups, removeLeftovers, removeStrayFiles } from './leftovers.js';
import { startPglite } from './pglite.js';
import { Maintenance } from './maintenance.js';
import { queryNow } from './query-now.js';

export interface WorkerSettings {
  folder: string;
  ownsProcess: boolean;
}

/** What the server's thread sends: a new connection, a port to report a clean-up to, or a request to shut down. */
export type WorkerRequest = MessagePort | { cleanUp: MessagePort } | 'close';

/** What this thread sends back: that it is ready, or the error of a backend that has failed. */
export type WorkerReport = 'ready' | { fatal: string };

const STARTUP_MESSAGE = 0;
const READY_AND_IDLE = Buffer.from('Z\0\0\0\x05I');

const { folder, ownsProcess } = workerData as WorkerSettings;

// By default V8 optimises much that PostgreSQL runs only as it starts, on every core at once, which takes a second
// of CPU and 80 MB. With these it compiles a function when it is first called, and optimises only the busy ones.
// They hold for the whole process, where they would slow an app's own WebAssembly and let invalid modules compile.
if (ownsProcess)
  setFlagsFromString('--wasm-lazy-validation --wasm-tiering-budget=500000000 --wasm-num-compilation-tasks=1');

const pglite = await startPglite(folder, (fatal) => {
  parentPort?.postMessage({ fatal } satisfies WorkerReport);
  // In a worker this ends only the thread, and at once.
  process.exit(1);
});

// Optimising the SQL parser, one function of 107 KB, takes V8 600 MB on Node 24. A function is never optimised if the
// filter names another when it is first called, and an empty statement calls little else.
setFlagsFromString('--wasm-tier-up-filter=0');
queryNow(pglite, ';');
setFlagsFromString('--wasm-tier-up-filter=-1');

endBackups(pglite);
removeStrayFiles(pglite);
const maintenance = new Maintenance(pglite);

/**
 * Runs the messages, and says whether they ended outside a transaction. PGlite is synchronous underneath its promises.
 * Each part of the answer is handed over as it comes, since this thread would be slow to collect any copy left here.
 */
function exchange(request: Uint8Array, connection?: MessagePort): boolean {
  let end: number[] = [];
  const onRawData = (part: Uint8Array) => {
    end = [...end, ...part.subarray(-READY_AND_IDLE.length)].slice(-READY_AND_IDLE.length);
    const { buffer } = part.slice();
    connection?.postMessage(buffer, [buffer]);
  };
  void pglite.execProtocolRawStream(request, { syncToFs: false, onRawData });
  return READY_AND_IDLE.equals(Buffer.from(end));
}

function serve(connection: MessagePort): void {
  connection.on('message', (request: Uint8Array) => {
    if (request[0] === STARTUP_MESSAGE) {
      // Every connection gets the same backend, so it must not inherit what the last one left open.
      exchange(protocol.serialize.sync());
      for (const reset of ['rollback', 'discard all']) exchange(protocol.serialize.query(reset));
    }
    maintenance.afterRequest(exchange(request, connection));
  });
}

/** Answers with why it failed, or with null. */
function cleanUp(port: MessagePort): void {
  try {
    removeLeftovers(pglite);
    port.postMessage(null);
  } catch (error) {
    port.postMessage((error as Error).message);
  }
}

parentPort?.on('message', (request: WorkerRequest) => {
  if (request !== 'close') return 'cleanUp' in request ? cleanUp(request.cleanUp) : serve(request);
  maintenance.stop();
  void pglite.close().then(() => process.exit());
});
parentPort?.postMessage('ready' satisfies WorkerReport);
