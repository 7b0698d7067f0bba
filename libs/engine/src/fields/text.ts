import { plain, type FieldType } from './field.js';

/** A string that changes by edits, which `text/texts.ts` takes back. When it comes or goes whole, it is plain. */
export const text: FieldType = {
  ...plain,
  holds: 'a string',
  fits: (value) => typeof value === 'string',
  merges: true,
};
