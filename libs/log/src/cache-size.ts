/** The options of an `LRUCache` of up to this many entries. With its own `max`, it would take the room for all at once. */
export const atMost = (entries: number) => ({ maxSize: entries, sizeCalculation: () => 1 });
