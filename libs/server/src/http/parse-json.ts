import { refuse, type Refusal } from '#engine';

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Reads a body or frame. Bytes that are not UTF-8 are refused, since they could not come back as sent. */
export function parseJson(bytes: Uint8Array, what: string): { json: unknown } | Refusal {
  try {
    return { json: JSON.parse(utf8.decode(bytes)) };
  } catch (error) {
    return refuse('invalid', `${what} is not JSON in UTF-8: ${(error as Error).message.toWellFormed()}`);
  }
}
