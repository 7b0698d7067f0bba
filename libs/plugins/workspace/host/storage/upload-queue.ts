import pLimit from 'p-limit';
import { upload, type Remote } from 'turnback/files';
import { errorCode, errorText } from 'turnback/local/failure';
import { pause, retry } from 'turnback/protocol/retry';
import type { Outbox, OutboxParts } from './outbox.js';
import type { Table } from './state-file.js';

const BATCH_DELAY_MS = 1_000;
const RETRY_MS = 5_000;
const FULL_RETRY_MS = 10 * 60_000;
const BATCH_SIZE = 200;

/** The server has no room for a tree, or the store has lost part of it. */
const isLasting = (error: unknown) => ['too_large', 'missing'].includes(errorCode(error) ?? '');

interface Parts extends Pick<OutboxParts, 'stateFile' | 'store' | 'api' | 'warn'> {
  outbox: Outbox;
  commit(trees: string[]): void;
}

/** Trees waiting to be uploaded. They can be large, so they don't go through the outbox. */
export class UploadQueue {
  /** Each tree's folder, oldest first. */
  readonly trees: Table<string>;
  onUploaded: ((folder: string, tree: string) => void) | undefined;
  readonly #queue = pLimit(1);
  readonly #closed = new AbortController();
  #running = false;
  #paused: Promise<unknown> | undefined;

  constructor(private readonly parts: Parts) {
    this.trees = parts.stateFile.table('backlog');
  }

  add(folder: string, tree: string): void {
    this.trees.delete(tree);
    this.trees.set(tree, folder);
  }

  /** Starts uploading in the background, with retries. */
  wake(): void {
    if (this.#running || !this.trees.size) return;
    this.#running = true;
    void this.#run().finally(() => (this.#running = false));
  }

  /** Uploads every waiting tree now, and tells the server to keep them. */
  flush(): Promise<void> {
    return this.#queue(async () => {
      const { store, outbox } = this.parts;
      if (this.trees.size) await outbox.check();
      while (this.trees.size && !this.#closed.signal.aborted) {
        const batch = [...this.trees].slice(0, BATCH_SIZE);
        const trees = batch.map(([tree]) => tree);
        await upload(store, await this.#remote(), { trees });
        if (this.#closed.signal.aborted) return;
        for (const [tree, folder] of batch) {
          this.trees.delete(tree);
          this.onUploaded?.(folder, tree);
        }
        this.parts.commit(trees);
        await outbox.flush();
      }
    });
  }

  /** Sends no further request until `work` ends, so that the requests of `work` don't wait behind them. */
  pauseFor<T>(work: () => Promise<T>): Promise<T> {
    const result = work();
    this.#paused = result.catch(() => {});
    return result;
  }

  close(): void {
    this.#closed.abort();
  }

  async #remote(): Promise<Remote> {
    const remote = await this.parts.api.blobs();
    // It waits after a request too, since the upload would go on to read its next batch from the disk.
    const inTurn = async <T>(request: () => Promise<T>) => {
      await this.#paused;
      return request().finally(() => this.#paused);
    };
    return {
      ...remote,
      missing: (hashes) => inTurn(() => remote.missing(hashes)),
      put: (blobs) => inTurn(() => remote.put(blobs)),
    };
  }

  async #run(): Promise<void> {
    const { signal } = this.#closed;
    await pause(BATCH_DELAY_MS, signal);
    while (this.trees.size && !signal.aborted) {
      const options = { firstMs: RETRY_MS, signal, retryIf: (error: unknown) => !isLasting(error) };
      await retry(() => this.flush(), options).catch((error: unknown) => {
        if (!signal.aborted)
          this.parts.warn(`Checkpoints are saved only on this machine: ${errorText(error)}`);
        return pause(FULL_RETRY_MS, signal);
      });
    }
  }
}
