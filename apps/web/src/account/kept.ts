/** Small values in the browser's storage. When that is full or blocked, the app says so and goes on. */
import { Store, reasonOf } from '../ui/index.js';

/** Why the last write failed, if it did. */
export const keepError = new Store<string | undefined>(undefined);

export interface Kept<T> {
  readonly key: string;
  read(): T | undefined;
  /** Without a value, removes it. */
  write(value?: T): void;
}

/** One value, for the whole browser or for this tab alone. */
export function kept<T>(name: string, area: 'localStorage' | 'sessionStorage' = 'localStorage'): Kept<T> {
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
        keepError.set(undefined);
      } catch (error) {
        keepError.set(`This device's storage is full or blocked: ${reasonOf(error)}`);
      }
    },
  };
}

/** A value of one user's, which is erased when they sign out. */
export const keptFor = <T>(user: string, name: string) => kept<T>(`user\n${user}\n${name}`);

export function forget(user: string): void {
  const prefix = keptFor(user, '').key;
  try {
    for (const key of Object.keys(localStorage)) if (key.startsWith(prefix)) localStorage.removeItem(key);
  } catch {
    // Blocked storage holds nothing.
  }
}
