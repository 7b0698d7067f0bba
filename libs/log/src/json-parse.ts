/** Parses large JSON a part at a time: `JSON.parse` is given runs of an object's or a list's members. */
import { growable, putRecord } from '#engine/large/index';
import type { JsonObject, RawState } from '#engine';
import { Slice } from './slices.js';

const RUN_BYTES = 64 * 1024;

const [QUOTE, BACKSLASH, COMMA] = Buffer.from('"\\,');
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('[]{}');

/** An object or a list that is too large for one run, and has been read in part. */
interface Open {
  value: Record<string, unknown> | unknown[];
  /** Its keys from the root. */
  readonly path: readonly string[];
  readonly isCollection?: boolean;
  hasMembers?: boolean;
}

/** Where the string that opens at `at` closes, or else the end of the bytes. */
function endOfString(bytes: Buffer, at: number): number {
  while (++at < bytes.length && bytes[at] !== QUOTE) if (bytes[at] === BACKSLASH) at++;
  return at;
}

/**
 * Where to cut bytes that start between two members: at the container's closing bracket, or else at the last comma
 * between its members, or else at the bracket that opens its first member. -1 if it is all one string or number.
 */
function cutOf(bytes: Buffer, hasMembers = false): number {
  let [depth, comma, open] = [0, -1, -1];
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) at = endOfString(bytes, at);
    else if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
      if (!depth++) open = at;
    } else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) {
      if (!depth--) return at;
    } else if (byte === COMMA && !depth) {
      if (hasMembers) hasMembers = false;
      else comma = at;
    }
  }
  return comma < 0 ? open : comma;
}

function put({ value, isCollection }: Open, key: string, member: unknown): void {
  if (Array.isArray(value)) value.push(member);
  else if (isCollection) putRecord(value as RawState[string], key, member as JsonObject);
  // The key may be `__proto__`.
  else
    Object.defineProperty(value, key, {
      value: member,
      enumerable: true,
      writable: true,
      configurable: true,
    });
}

/** The members in a run's text, as an object or a list like their container. */
function parseRun(open: Open, text: string): object {
  const { hasMembers } = open;
  const run = hasMembers ? /^\s*,(?=\s*\S)/.exec(text) : undefined;
  if (run === null) throw new SyntaxError('The JSON lacks a comma or a value');
  const members = text.slice(run?.[0].length);
  open.hasMembers = true;
  return JSON.parse(Array.isArray(open.value) ? `[${members}]` : `{${members}}`) as object;
}

/**
 * What `JSON.parse` gives, with breaks. The large collections of the state at `statePath` are listed, and have no
 * prototype.
 */
export async function parseInSlices(
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
  statePath: readonly string[] = [],
): Promise<unknown> {
  const root: unknown[] = [];
  const stack: Open[] = [{ value: root, path: [] }];
  // The path of the document itself is `0`.
  const isCollection = (path: readonly string[]) =>
    statePath.length > 0 &&
    path.length === statePath.length + 2 &&
    statePath.every((key, at) => key === path[at + 1]);

  /** Reads up to a cut, and returns how many bytes that was. */
  function read(bytes: Buffer): number {
    const open = stack.at(-1);
    if (!open) throw new SyntaxError('The JSON goes on after its end');
    const cut = cutOf(bytes, open.hasMembers);
    if (cut < 0) return 0;
    const [byte, text] = [bytes[cut], bytes.toString('utf8', 0, cut)];
    if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
      const key = Object.keys(parseRun(open, `${text} null`))[0]!;
      const path = [...open.path, key];
      const listed = byte === OPEN_OBJECT && isCollection(path);
      const value = byte === OPEN_LIST ? [] : listed ? (Object.create(null) as Open['value']) : {};
      stack.push({ value, path, isCollection: listed });
      return cut + 1;
    }
    if (text.trim()) {
      const members = parseRun(open, text) as Record<string, unknown>;
      if (Array.isArray(members)) for (const member of members) put(open, '', member);
      else for (const key of Object.keys(members)) put(open, key, members[key]);
    } else if (byte === COMMA) throw new SyntaxError('The JSON has a comma too many');
    if (open.isCollection) open.value = growable(open.value as RawState[string]);
    if (byte === COMMA) return cut;
    if (Array.isArray(stack.pop()!.value) !== (byte === CLOSE_LIST))
      throw new SyntaxError('The JSON has brackets that don’t match');
    if (stack.length) put(stack.at(-1)!, open.path.at(-1)!, open.value);
    return cut + 1;
  }

  const slice = new Slice();
  let [held, length, wanted] = [[] as Buffer[], 0, RUN_BYTES];
  async function readHeld(isAll: boolean): Promise<void> {
    let bytes = Buffer.concat(held);
    while (bytes.length >= (isAll ? 1 : wanted)) {
      const used = read(bytes.subarray(0, wanted));
      if (!used && isAll && wanted >= bytes.length) break;
      [bytes, wanted] = [bytes.subarray(used), used ? RUN_BYTES : 2 * wanted];
      if (slice.over) await slice.next();
    }
    [held, length] = [[bytes], bytes.length];
  }
  for await (const chunk of chunks) {
    held.push(chunk);
    if ((length += chunk.length) >= wanted) await readHeld(false);
  }
  held.push(Buffer.from(']'));
  await readHeld(true);
  if (stack.length || root.length !== 1) throw new SyntaxError('The JSON is not one whole value');
  return root[0];
}
