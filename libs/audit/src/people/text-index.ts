/** A text is looked up by this many of its first characters, or by its first if it is shorter. */
const KEY = 8;

const isAlphanumeric = (code: number) =>
  (code >= 48 && code <= 57) || ((code | 32) >= 97 && (code | 32) <= 122);

/** Whether a place is inside an ASCII word. Any other place may be a word's edge. */
const isInWord = (text: string, at: number) =>
  at > 0 &&
  at < text.length &&
  isAlphanumeric(text.charCodeAt(at - 1)) &&
  isAlphanumeric(text.charCodeAt(at));

/** Finds which of many texts are in another, in a time that doesn't grow with their number. Each has a note. */
export class TextIndex<Note> {
  private readonly notes = new Map<string, Note>();
  /** By how they start, the lengths of the texts. */
  private readonly lengths = new Map<string, Set<number>>();

  /** A text's note. A new text gets `first`. */
  add(text: string, first: Note): Note {
    if (this.notes.has(text)) return this.notes.get(text)!;
    const key = text.slice(0, text.length < KEY ? 1 : KEY);
    this.lengths.set(key, (this.lengths.get(key) ?? new Set<number>()).add(text.length));
    this.notes.set(text, first);
    return first;
  }

  /** The texts that are in this one, but not as part of a longer word. */
  find(text: string): [found: string, note: Note][] {
    const found: [string, Note][] = [];
    const look = (at: number, keyLength: number) => {
      for (const length of this.lengths.get(text.slice(at, at + keyLength)) ?? []) {
        if (at + length > text.length || isInWord(text, at + length)) continue;
        const part = text.slice(at, at + length);
        if (this.notes.has(part)) found.push([part, this.notes.get(part)!]);
      }
    };
    for (let at = 0; at < text.length && this.notes.size; at++) {
      if (isInWord(text, at)) continue;
      look(at, 1);
      if (at + KEY <= text.length) look(at, KEY);
    }
    return found;
  }
}
