import { applyPatch } from 'diff';
import fc from 'fast-check';
import { lineStats, patchOf } from './lines.js';
import { mergeBytes } from './merge.js';

const merge = (...texts) =>
  mergeBytes(...texts.map((text) => Buffer.from(text, 'latin1')))?.toString('latin1');

/** The arguments of `patchOf` and `lineStats` for a file that went from one content to another. */
function changed(before, after) {
  const side = (hash) => ({ type: 'file', hash, size: 0, mode: 0o644 });
  const blobs = { get: (hash) => Buffer.from({ before, after }[hash]) };
  return [blobs, { path: 'f', before: side('before'), after: side('after') }];
}

test('edits on either side of an untouched line both survive, whatever the bytes', () => {
  const line = fc.uint8Array({ min: 14, maxLength: 5 }).map((bytes) => Buffer.from(bytes).toString('latin1'));
  const block = (mark) => fc.array(line, { maxLength: 5 }).map((lines) => lines.map((text) => mark + text));
  const end = fc.constantFrom('\n', '\r\n', '\r');
  const property = (top, newTop, bottom, newBottom, eol) => {
    const file = (above, below) => [...above, 'middle', 'still the middle'].join(eol) + eol + below.join(eol);
    expect(merge(file(top, bottom), file(newTop, bottom), file(top, newBottom))).toBe(
      file(newTop, newBottom),
    );
  };
  fc.assert(fc.property(block('<'), block('<'), block('>'), block('>'), end, property), { seed: 1 });
});

test('edits that overlap or touch collide, unless they are the same', () => {
  expect(merge('a\nb\n', 'x\nb\n', 'y\nb\n')).toBeUndefined();
  expect(merge('a\nb\n', 'x\nb\n', 'a\ny\n')).toBeUndefined();
  expect(merge('a\n', 'a\nx\n', 'a\ny\n')).toBeUndefined();
  expect(merge('a\nb\nc\n', 'x\nb\nc\n', 'x\nb\ny\n')).toBe('x\nb\ny\n');
});

test('a change that both sides made among repeated lines is made once, or collides', () => {
  const lines = (...texts) => merge(...texts.map((text) => text.replace(/./g, '$&\n')))?.replaceAll('\n', '');
  expect(lines('ab}}}}cd', 'b}}}}}cd', 'ab}}}}}c')).toBe('b}}}}}c');
  expect(lines('ab....cd', 'Ab...cd', 'ab...cD')).toBe('Ab...cD');
  expect(lines('a....b', 'A...b', 'a...b')).toBeUndefined();
  // A paragraph comes out cleanly, though the one above it was edited.
  expect(lines('a.n.b', 'A.n.b', 'a.b')).toBe('A.b');
});

test('binary files are not merged, and UTF-16 text is', () => {
  expect(merge('\0a\nb\nc\n', '\0x\nb\nc\n', '\0a\nb\ny\n')).toBeUndefined();
  const wide = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');
  expect(mergeBytes(wide('a\r\nb\r\nc'), wide('x\r\nb\r\nc'), wide('a\r\nb\r\ny'))).toEqual(
    wide('x\r\nb\r\ny'),
  );
});

test('a long file full of repeated lines merges', () => {
  const lines = Array.from({ length: 30_000 }, (_, n) => (n % 2 ? '}\n' : `line ${n}\n`));
  const ours = lines.with(2, 'ours\n').with(29_000, 'ours\n');
  const result = merge(lines.join(''), ours.join(''), lines.with(15_000, 'theirs\n').join(''));
  expect(result === ours.with(15_000, 'theirs\n').join('')).toBe(true);
});

test('a patch applies with another tool, and its lines are those counted', () => {
  const text = fc
    .array(fc.constantFrom('a', 'b', 'c', 'd', '', 'é'), { maxLength: 40, size: 'max' })
    .map((lines) => lines.join('\n'));
  const property = (before, after) => {
    fc.pre(before !== after);
    const patch = patchOf(...changed(before, after));
    expect(applyPatch(before, patch)).toBe(after);
    const count = (sign) =>
      patch
        .split('\n')
        .slice(3)
        .filter((line) => line[0] === sign).length;
    expect(lineStats(...changed(before, after))).toEqual({
      added: count('+'),
      removed: count('-'),
      binary: false,
    });
  };
  fc.assert(fc.property(text, text, property), { seed: 2, numRuns: 200 });
  expect(patchOf(...changed('\0', '\0\0'))).toContain('Binary files a/f and b/f differ');
});
