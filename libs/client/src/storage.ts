import { messageOf } from './options.js';
import { Serial } from './serial.js';

/** Where a client keeps its state and its outbox: text by key. Use one for each server. */
export interface Storage {
  /** Every entry whose key starts with `prefix`, in any order. */
  read(prefix: string): Promise<(readonly [key: string, value: string])[]>;
  /** Makes all of the changes or none. `undefined` removes a key. */
  write(changes: ReadonlyMap<string, string | undefined>): Promise<void>;
  /**
   * For storage that several clients use at once, as tabs do. Takes a lock that ends with this
   * client, and returns what releases it; or nothing, if another client holds it.
   */
  claim?(name: string): Promise<(() => void) | undefined>;
}

/** Storage that lasts as long as its map does. */
export function memoryStorage(entries = new Map<string, string>()): Storage {
  return {
    read: async (prefix) => [...entries].filter(([key]) => key.startsWith(prefix)),
    async write(changes) {
      for (const [key, value] of changes) {
        if (value === undefined) entries.delete(key);
        else entries.set(key, value);
      }
    },
  };
}

/** A key, which is also the prefix of all keys with more parts. No id or name holds a line break. */
export function keyOf(...parts: (string | number)[]): string {
  return `${parts.join('\n')}\n`;
}

/** The first part of the keys that can't be fetched again from the server. */
export const OUTBOX = 'outbox';

/** A database that another program has blocked may never answer. */
const READ_DEADLINE_MS = 10_000;

/** JSON over a `Storage`. The changes of one tick are one write. Failures are reported, never thrown. */
export class JsonStore {
  /** Why storage is failing, while it is. */
  error?: string;
  private unsaved = new Map<string, string | undefined>();
  private readonly writes = new Serial();
  private scheduled = false;

  constructor(
    readonly storage: Storage | undefined,
    private readonly onError: () => void,
  ) {}

  /** `onSize` is told how large each entry is. */
  async read<T>(prefix: string, onSize?: (key: string, size: number) => void): Promise<Map<string, T>> {
    const found = new Map<string, T>();
    if (!this.storage) return found;
    let timer;
    try {
      const deadline = new Promise<never>((_, reject) => {
        timer = setTimeout(reject, READ_DEADLINE_MS, 'it does not answer');
      });
      const entries = await Promise.race([this.saved().then(() => this.storage!.read(prefix)), deadline]);
      for (const [key, text] of entries) {
        try {
          found.set(key, JSON.parse(text) as T);
          onSize?.(key, text.length);
        } catch {
          this.report('one of its entries is damaged');
        }
      }
    } catch (error) {
      this.report(error);
    }
    clearTimeout(timer);
    return found;
  }

  /** Saves a value as it is now, or removes the key. Returns the size of what it saved. */
  set(key: string, value?: unknown): number {
    if (!this.storage) return 0;
    const text = JSON.stringify(value) as string | undefined;
    this.unsaved.set(key, text);
    if (!this.scheduled) {
      this.scheduled = true;
      void this.writes.add(() => this.write());
    }
    return text?.length ?? 0;
  }

  /** Resolves once all that was set has been written, or has failed. */
  saved(): Promise<unknown> {
    return this.writes.last;
  }

  private async write(): Promise<void> {
    const changes = this.unsaved;
    [this.unsaved, this.scheduled] = [new Map(), false];
    const error = await this.attempt(changes);
    this.report(error);
    if (error === undefined) return;
    // The next write retries all of it. Meanwhile there may be room for the commands alone.
    this.unsaved = new Map([...changes, ...this.unsaved]);
    await this.attempt(new Map([...changes].filter(([key]) => key.startsWith(OUTBOX))));
  }

  /** Returns why the write failed, if it did. */
  private async attempt(changes: JsonStore['unsaved']): Promise<string | undefined> {
    try {
      await this.storage!.write(changes);
      return undefined;
    } catch (error) {
      return messageOf(error);
    }
  }

  private report(cause: unknown): void {
    const error =
      cause === undefined ? cause : `This device's storage is full or blocked: ${messageOf(cause)}`;
    if (error === this.error) return;
    this.error = error;
    this.onError();
  }
}
