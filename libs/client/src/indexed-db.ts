/** A browser's storage. The client is compiled without the DOM's types, so the little it uses is declared here. */
import { createStore, promisifyRequest } from 'idb-keyval';
import type { Storage } from './storage.js';

interface Table {
  getAll(range: unknown): unknown;
  put(entry: readonly [string, string], key: string): void;
  delete(key: string): void;
  readonly transaction: { commit(): void };
}

interface Page {
  readonly IDBKeyRange?: { bound(from: string, to: string): unknown };
  readonly navigator?: {
    readonly locks?: { request(name: string, options: object, hold: () => Promise<void>): Promise<void> };
  };
}

const page = globalThis as Page;

/** A page that is being reloaded may let go of its lock a moment after the new one asks. */
const LOCK_WAIT_MS = 300;

/** Storage in the IndexedDB database of this name, shared safely between tabs. Nothing where there is no IndexedDB. */
export function indexedDbStorage(name: string): Storage | undefined {
  const { IDBKeyRange: ranges, navigator: { locks } = {} } = page;
  if (!ranges) return undefined;
  const transact = createStore(name, 'entries');
  return {
    read: async (prefix) =>
      transact('readonly', (table: Table) =>
        promisifyRequest<[string, string][]>(table.getAll(ranges.bound(prefix, `${prefix}\uffff`)) as never),
      ),
    write: async (changes) =>
      transact('readwrite', (table: Table) => {
        for (const [key, value] of changes) {
          if (value === undefined) table.delete(key);
          else table.put([key, value], key);
        }
        // Left to itself it commits only after a round trip to the page, which a reload may cut short.
        table.transaction.commit();
        return promisifyRequest(table.transaction as never);
      }),
    claim:
      locks &&
      ((lock) =>
        new Promise((resolve) => {
          const hold = () => new Promise<void>((release) => resolve(release));
          locks
            .request(`${name} ${lock}`, { signal: AbortSignal.timeout(LOCK_WAIT_MS) }, hold)
            .catch(() => resolve(undefined));
        })),
  };
}
