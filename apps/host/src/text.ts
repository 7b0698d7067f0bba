/** Prompts, replies and commands on their way to the server. */

const MOST_CHARACTERS = 100_000;
const TITLE_CHARACTERS = 80;

const PRIVATE_KEY = /-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY[\s\S]*?(-----END [A-Z0-9 ]{0,60}-----|$)/g;
const SECRET_VARIABLE =
  /\b([A-Z0-9_]{0,64}(?:KEY|TOKEN|SECRET|PASSWORD)=)("[^"\n]*"|'[^'\n]*'|[^\s"'$][^\s"']*)/g;

const cut = (text: string, most: number) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** Text that the log can store, without the private keys and secret variables that were pasted into it. */
export function storable(text: string): string {
  const hidden = cut(text, MOST_CHARACTERS)
    .replace(PRIVATE_KEY, '[private key]')
    .replace(SECRET_VARIABLE, '$1[secret]');
  return hidden.replaceAll('\0', '\ufffd').toWellFormed();
}

/** The start of a text as one short line. */
export function headline(text: string): string {
  return cut(storable(text).trim().replace(/\s+/g, ' '), TITLE_CHARACTERS).toWellFormed();
}
