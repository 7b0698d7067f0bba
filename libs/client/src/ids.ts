/** 24 hex digits, for a command or a record. Unlike `randomUUID`, it works on pages without TLS. */
export function newId(): string {
  // React Native has no `crypto`. An id must be unique, not secret; the time keeps apart launches whose seeds collide.
  const random = () => Math.random() * 2 ** 32;
  const words = globalThis.crypto?.getRandomValues(new Uint32Array(3)) ?? [Date.now(), random(), random()];
  return Array.from(words, (word) => (word >>> 0).toString(16).padStart(8, '0')).join('');
}
