/** Finds texts as whole words: `Eve` is in `Eve’s`, `_Eve_` and `Eveさん`, and not in `Events` or `Steve`. */
import { BLANK } from '#engine';

/** In these scripts, words or their particles follow each other without a space, so any place is an edge. */
const UNSPACED = ['Han', 'Hiragana', 'Katakana', 'Hangul', 'Thai', 'Lao', 'Khmer', 'Myanmar', 'Tibetan'];

/** A letter or digit of a script that separates its words. */
export const LETTER = String.raw`[[\p{L}\p{N}]--[${UNSPACED.map((script) => String.raw`\p{sc=${script}}`).join('')}ー]]`;
/** An accent or a vowel sign. A variation selector only picks how a character is drawn. */
const MARK = String.raw`[\p{M}--\p{Variation_Selector}]`;
const STARTS_WITH_LETTER = new RegExp(`^${LETTER}`, 'v');
const ENDS_WITH_LETTER = new RegExp(`${LETTER}${MARK}*$`, 'v');
const ADDRESS = /^[^\s@]+@[^\s@]+$/;

/** A text as a pattern. Any white space stands for any other, and so do the two apostrophes. */
const literal = (text: string) =>
  text
    .replace(/[$()*+.?[\\\]^{|}]/g, String.raw`\$&`)
    .replace(/\s+/g, String.raw`\s+`)
    .replace(/['’]/g, `['’]`);

function whole(text: string): string {
  const [before, after] = [[] as string[], [`(?!${MARK})`]];
  // An escape in a URL, such as %20, is no part of the next word.
  if (STARTS_WITH_LETTER.test(text)) before.push(`(?:(?<!${LETTER}${MARK}*)|(?<=%[0-7][0-9a-f]))`);
  // Don is not in “don’t”.
  if (ENDS_WITH_LETTER.test(text)) after.push(`(?!${LETTER}|(?<=n)['’]t(?!${LETTER}))`);
  // mary.eve@example.com and eve@example.com.au are other people's addresses.
  if (ADDRESS.test(text)) {
    before.push(String.raw`(?<!${LETTER}[._+\-])`);
    after.push(String.raw`(?![.\-]${LETTER})`);
  }
  return [...before, literal(text), ...after].join('');
}

/** The ways to write a text that ignoring case doesn't cover: ß as SS, the Turkish i, and separate accents. */
const spellingsOf = (text: string) =>
  [text, text.toUpperCase(), text.toLocaleUpperCase('tr'), text.toLocaleLowerCase('tr')].flatMap((cased) => [
    cased,
    cased.normalize('NFC'),
    cased.normalize('NFD'),
  ]);

export class WholeWords {
  private readonly anywhere: RegExp;
  private readonly words: RegExp;

  constructor(texts: readonly string[]) {
    const spellings = [...new Set(texts.flatMap((text) => spellingsOf(text.trim())))];
    spellings.sort((a, b) => b.length - a.length);
    this.anywhere = new RegExp(spellings.map(literal).join('|') || '(?!)', 'iv');
    // An earlier erasure's blank matches as a whole, and so stays as it is.
    this.words = new RegExp([...spellings.map(whole), literal(BLANK)].join('|'), 'giv');
  }

  /** The value with a blank for each whole occurrence. */
  blank(value: string): string {
    return this.anywhere.test(value) ? value.replace(this.words, BLANK) : value;
  }

  /** Whether one of the texts is in the value, if only as part of a longer word. */
  occurIn(value: string): boolean {
    return this.anywhere.test(value) && value.split(BLANK).some((part) => this.anywhere.test(part));
  }
}
