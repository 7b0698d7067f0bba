import { useSyncExternalStore } from 'react';

/** A value outside React that components can watch a part of. */
export class Store<T> {
  private readonly listeners = new Set<() => void>();

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    for (const listener of this.listeners) listener();
  }

  readonly subscribe = (listener: () => void) => {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  };
}

/** Renders again only when the picked part changes. */
export function useStore<T, Part = T>(store: Store<T>, pick?: (value: T) => Part): Part {
  return useSyncExternalStore(store.subscribe, () =>
    pick ? pick(store.value) : (store.value as unknown as Part),
  );
}
