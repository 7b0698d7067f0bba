/** What a search for words matches, in the database and in an export alike. */
import type { Fact } from '#engine';
import { mentionsOf, titleOf } from './inquiry.js';
import { LETTER } from './whole-words.js';

/** A UUID or its start is one word. In a script without spaces each character is, and so is an emoji. */
const WORD = new RegExp(String.raw`[0-9a-f]{8}-[0-9a-f\-]+(?!${LETTER})|${LETTER}+|[\p{L}\p{N}\p{So}]`, 'gv');
const ASCII = /^[ -~]*$/;

const withoutAccents = (text: string) =>
  text
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .toUpperCase()
    .toLowerCase()
    .replaceAll('ς', 'σ')
    .normalize('NFC');

/** The words of a text, without case or accents. */
export function wordsOf(text: string): string[] {
  return (ASCII.test(text) ? text.toLowerCase() : withoutAccents(text)).match(WORD) ?? [];
}

/** Whether a word that is searched for also finds those that begin with it. `7` doesn't find `70`. */
export const isPrefix = (word: string): boolean => word.length > 2 && /\D/.test(word);

/** A record with the title that a search found, which it may have lost since. */
export interface TitledRecord {
  readonly stream: string;
  readonly path: string;
  readonly id: string;
  readonly title: string;
}

/** A search for events that have all of some words, or that wrote a record with those in its title. */
export class WordSearch {
  readonly words: readonly string[];
  /** By stream and path. */
  readonly records = new Map<string, TitledRecord>();

  constructor(text: string) {
    this.words = [...new Set(wordsOf(text))];
  }

  /** Notes the records to which an event gave a title with all the words, up to `most` in all. */
  noteTitles(event: Fact, most = Infinity): void {
    const { stream } = event;
    for (const { path, id, title } of mentionsOf(event)) {
      if (title === undefined || this.records.size >= most || this.records.has(stream + path)) continue;
      if (this.areIn(title)) this.records.set(stream + path, { stream, path, id, title });
    }
  }

  matches(event: Fact): boolean {
    if (event.erased) return false;
    const mentions = mentionsOf(event);
    return (
      mentions.some(({ path }) => this.records.has(event.stream + path)) ||
      this.areIn([titleOf(event), ...mentions.flatMap(({ id, title }) => [id, title])].join(' '))
    );
  }

  private areIn(text: string): boolean {
    const found = wordsOf(text);
    const has = (word: string) =>
      isPrefix(word) ? found.some((each) => each.startsWith(word)) : found.includes(word);
    return this.words.length > 0 && this.words.every(has);
  }
}
