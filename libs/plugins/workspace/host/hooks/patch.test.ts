import { filesOfPatch } from './patch.js';

const patch = (body) => `*** Begin Patch\n${body}\n*** End Patch\n`;

test('a patch names each file once, and only an added or updated one has a text', () => {
  const body = '*** Add File: a b\n+x\n*** Delete File: c\n*** Update File: d\n*** Move to: e\n@@\n-x\n+y';
  const files = filesOfPatch(patch(body).replaceAll('\n', '\r\n'));
  expect(files.map(({ path, apply }) => [path, apply?.('')])).toEqual([
    ['a b', 'x\n'],
    ['c', undefined],
    ['d', undefined],
    ['e', undefined],
  ]);
  expect(filesOfPatch('no patch')).toEqual([]);
});

test('a moved file’s text comes from the old file’s', () => {
  const [from, to] = filesOfPatch(patch('*** Update File: d\n*** Move to: e\n@@\n-x\n+y'));
  expect([from.apply('a\nx\n'), to.apply('')]).toEqual([undefined, 'a\ny\n']);
});

// Each result is what Codex CLI 0.177 writes.
test.each([
  ['a missing last line end', 'a\nb', '@@\n-a\n+x', 'x\nb\n'],
  ['the first match', 'a\nb\na\n', '@@\n-a\n+x', 'x\nb\na\n'],
  ['a line to find first', 'a\nb\na\n', '@@ b\n-a\n+x', 'a\nb\nx\n'],
  ['the end of the file', 'a\nb\na\n', '@@\n-a\n+x\n*** End of File', 'a\nb\nx\n'],
  ['no context', 'a\nb\n', '@@ a\n+x', 'a\nb\nx\n'],
  ['other spacing', '  a  \nb\n', '@@\n a\n-b\n+x', '  a  \nx\n'],
  ['other quotes', '“a”\nb\n', '@@\n "a"\n-b\n+x', '“a”\nx\n'],
  ['a blank line between hunks', 'a\nb\nc\n', '@@\n-a\n+x\n\n@@\n-c\n+y', 'x\nb\ny\n'],
  ['a header as context', '*** Add File: z\nb\n', '@@\n *** Add File: z\n-b\n+x', '*** Add File: z\nx\n'],
  ['no match', 'a\n', '@@\n-b\n+x', undefined],
])('an update with %s', (_, before, hunks, after) => {
  expect(filesOfPatch(patch(`*** Update File: f\n${hunks}`))[0].apply(before)).toBe(after);
});
