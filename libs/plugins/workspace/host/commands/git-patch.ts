/** Changes as patches that `git apply` takes. They are valid UTF-8, because any other content goes as binary. */
import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import { deflateSync } from 'node:zlib';
import { pathBytes, type BlobStore, type Content, type Write } from 'turnback/files';
import { formatHunks, hunksBetween, textOf } from 'turnback/files/lines';

export interface FilePatch {
  path: string;
  patch: string;
}

const BASE85 = Buffer.from(
  '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~',
);
const BINARY_LINE_BYTES = 52;

/** A name as git writes it: in C's quotes, if it has anything but visible characters. */
function quoted(path: string): string {
  if (!/["\\\s\p{C}]/u.test(path)) return path;
  const octal = (byte: number) => `\\${byte.toString(8).padStart(3, '0')}`;
  const escaped = path
    .replace(/["\\]/g, '\\$&')
    .replace(/[\p{C}\u2028\u2029]/gu, (character) => Array.from(pathBytes(character), octal).join(''));
  return `"${escaped}"`;
}

const modeOf = ({ type, mode }: Content) => (type === 'link' ? '120000' : mode & 0o100 ? '100755' : '100644');

const objectId = (bytes: Buffer | null) =>
  bytes ? createHash('sha1').update(`blob ${bytes.length}\0`).update(bytes).digest('hex') : '0'.repeat(40);

/** One side of a binary patch: lines of deflated bytes in base 85, each after a letter for its length. */
function literal(bytes: Buffer): string {
  const packed = deflateSync(bytes);
  const padded = Buffer.concat([packed, Buffer.alloc(3)]);
  const text = Buffer.alloc(Math.ceil(packed.length / BINARY_LINE_BYTES) * 67);
  let end = 0;
  for (let start = 0; start < packed.length; start += BINARY_LINE_BYTES) {
    const length = Math.min(BINARY_LINE_BYTES, packed.length - start);
    text[end++] = length <= 26 ? 64 + length : 70 + length;
    for (let at = start; at < start + length; at += 4, end += 5) {
      for (let digit = 4, word = padded.readUInt32BE(at); digit >= 0; digit--, word = Math.floor(word / 85))
        text[end + digit] = BASE85[word % 85]!;
    }
    text[end++] = 0x0a;
  }
  return `literal ${bytes.length}\n${text.toString('latin1', 0, end)}\n`;
}

const exactText = (bytes: Buffer) => (isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : undefined);
const gitLines = (text: string) => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

function patchOf(store: BlobStore, { path, before, after }: Write, from: string, toRead: boolean): string {
  const [a, b] = [quoted(`a/${from}`), quoted(`b/${path}`)];
  let header = '';
  if (!before) header += `new file mode ${modeOf(after!)}\n`;
  else if (!after) header += `deleted file mode ${modeOf(before)}\n`;
  else if (modeOf(before) !== modeOf(after))
    header += `old mode ${modeOf(before)}\nnew mode ${modeOf(after)}\n`;
  if (from !== path)
    header += `similarity index 100%\nrename from ${quoted(from)}\nrename to ${quoted(path)}\n`;
  if (before?.hash === after?.hash) return header && `diff --git ${a} ${b}\n${header}`;

  const [old = null, current = null] = [before, after].map((side) => side && store.get(side.hash));
  const mode = before && after && !header ? ` ${modeOf(after)}` : '';
  const index = toRead ? '' : `index ${objectId(old)}..${objectId(current)}${mode}\n`;
  header = `diff --git ${a} ${b}\n${header}${index}`;
  const sides = [old ?? Buffer.alloc(0), current ?? Buffer.alloc(0)];
  const [oldText, newText] = sides.map(toRead ? textOf : exactText);
  const [oldName, newName] = [before ? a : '/dev/null', after ? b : '/dev/null'];
  if (oldText === undefined || newText === undefined) {
    if (toRead) return `${header}Binary files ${oldName} and ${newName} differ\n`;
    return `${header}GIT binary patch\n${literal(sides[1]!)}${literal(sides[0]!)}`;
  }
  const lines = gitLines(oldText);
  const body = formatHunks(lines, hunksBetween(lines, gitLines(newText)), /\n$/);
  return body ? `${header}--- ${oldName}\n+++ ${newName}\n${body}` : header;
}

/** A patch for each file that git would see as changed. `toRead` leaves out what only `git apply` needs. */
export function gitPatches(store: BlobStore, writes: readonly Write[], toRead: boolean): FilePatch[] {
  // A file that was created with the bytes of one that was deleted is a rename.
  const deleted = new Map<string, Write[]>();
  const keyOf = ({ type, hash }: Content) => type + hash;
  for (const write of writes.filter(({ before, after }) => before?.size && !after)) {
    const key = keyOf(write.before!);
    deleted
      .set(key, deleted.get(key) ?? [])
      .get(key)!
      .push(write);
  }
  const sources = new Map(
    writes.map((write) => [write, write.before ? undefined : deleted.get(keyOf(write.after!))?.pop()]),
  );
  const moved = new Set(sources.values());

  return writes.flatMap((write) => {
    const { path, before, after } = write;
    if (moved.has(write)) return [];
    const source = sources.get(write) ?? write;
    // Git has no patch from a file to a link, or back.
    const parts =
      before && after && before.type !== after.type
        ? [
            { ...write, after: null },
            { ...write, before: null },
          ]
        : [{ ...write, before: source.before }];
    const patch = parts.map((part) => patchOf(store, part, source.path, toRead)).join('');
    return patch ? { path, patch } : [];
  });
}
