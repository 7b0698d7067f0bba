/**
 * Puts a refused message's text into a draft: below the `earlier` ones that came back, if the draft still
 * starts with them, and above what has been typed since. Returns the draft, and the part of it that came back.
 */
export function withReturned(text: string, draft = '', earlier = '') {
  const kept = `${draft}\n`.startsWith(`${earlier}\n`) ? earlier : '';
  const returned = [kept, text].filter(Boolean).join('\n');
  const typed = kept ? draft.slice(kept.length + 1) : draft;
  return { returned, draft: [returned, typed].filter(Boolean).join('\n') };
}
