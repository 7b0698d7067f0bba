/** 96 random bits in hex, for a command or a record. Unlike `randomUUID`, it works on pages without TLS. */
export function newId(): string {
  const words = crypto.getRandomValues(new Uint32Array(3));
  return Array.from(words, (word) => word.toString(16).padStart(8, '0')).join('');
}
