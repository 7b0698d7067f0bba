/** Small values in the browser's storage. When that is full or blocked, the app says so and goes on. */
import { Atom, messageOf } from '../controls/index.js';

/** Why the last write failed, if it did. */
export const storageError = new Atom<string | undefined>(undefined);

export interface Stored<T> {
  readonly key: string;
  read(): T | undefined;
  /** Without a value, removes it. */
  write(value?: T): void;
  /** Calls `listener` whenever another tab has changed it, until the returned function is called. */
  watch(listener: () => void): () => void;
}

/** One JSON value, in `localStorage` or in this tab's `sessionStorage`. */
export function stored<T>(name: string, area: 'localStorage' | 'sessionStorage' = 'localStorage'): Stored<T> {
  const key = `turnback ${name}`;
  return {
    key,
    read() {
      try {
        return (JSON.parse(window[area].getItem(key) ?? 'null') as T | null) ?? undefined;
      } catch {
        return undefined;
      }
    },
    write(value) {
      try {
        if (value === undefined) return window[area].removeItem(key);
        window[area].setItem(key, JSON.stringify(value));
        storageError.set(undefined);
      } catch (error) {
        storageError.set(`This device's storage is full or blocked: ${messageOf(error)}`);
      }
    },
    watch(listener) {
      const onStorage = (event: StorageEvent) => event.key === key && listener();
      addEventListener('storage', onStorage);
      return () => removeEventListener('storage', onStorage);
    },
  };
}

/** A value that belongs to one user. `clearStored` removes it when they sign out. */
export const storedFor = <T>(user: string, name: string) => stored<T>(`user\n${user}\n${name}`);

export function clearStored(user: string): void {
  const prefix = storedFor(user, '').key;
  try {
    for (const key of Object.keys(localStorage)) if (key.startsWith(prefix)) localStorage.removeItem(key);
  } catch {
    // Blocked storage holds nothing.
  }
}
