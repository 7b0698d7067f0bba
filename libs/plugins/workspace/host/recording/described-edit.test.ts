import { locateEdit } from './described-edit.js';
import { editOfCall } from './tool-edits.js';

const lines = (changed = {}) =>
  Array.from({ length: 20 }, (_, at) => `${changed[at + 1] ?? `line ${at + 1}`}\n`).join('');
const edit = (old_string, new_string, more = {}) => ({ old_string, new_string, ...more });
const TWO = edit('line 2\n', 'two\n');

function locate(earlier, later, input, response = {}, encode = (text) => Buffer.from(text)) {
  const [a, b] = [earlier, later].map((text) => (text === null ? null : encode(text)));
  return locateEdit(a, b, editOfCall(input, response));
}
const texts = (sides) => sides?.map((bytes) => bytes && bytes.toString());

const [START, HAND, AGENT, BOTH] = [{}, { 18: 'mine' }, { 2: 'two' }, { 2: 'two', 18: 'mine' }].map(lines);

test.each([
  ['an Edit that says it came last', TWO, { originalFile: HAND }, [HAND, BOTH]],
  ['an Edit that says it came first', TWO, { originalFile: START }, [START, AGENT]],
  ['an Edit that doesn’t say', TWO, {}, [HAND, BOTH]],
  [
    'a MultiEdit',
    { edits: [edit('line 2\n', 'x\n'), edit('x', 'two')] },
    { originalFile: START },
    [START, AGENT],
  ],
  ['a replacement of all', { ...TWO, replace_all: true }, {}, [START, AGENT]],
  ['a Write that came first', { content: AGENT }, {}, [START, AGENT]],
  ['a Write that kept the hand edit', { content: BOTH }, { originalFile: HAND }, [HAND, BOTH]],
  ['a NotebookEdit', { new_source: '' }, { original_file: HAND, updated_file: BOTH }, [HAND, BOTH]],
  [
    'Gemini’s replace',
    edit('?', '!'),
    { returnDisplay: { originalContent: START, newContent: AGENT } },
    [START, AGENT],
  ],
  ['a replacement that matched loosely', edit('  line 2\n  line 3', '  two\n  line 3'), {}, [START, AGENT]],
])('a hand edit is told from %s', (_, input, response, sides) => {
  expect(texts(locate(START, BOTH, input, response))).toEqual(sides);
});

test('a diff of the whole file is found between two hand edits', () => {
  const later = lines({ 2: 'two', 10: 'mine too', 18: 'mine' });
  expect(texts(locate(START, later, edit(HAND, BOTH)))).toEqual([START, AGENT]);
});

test('a diff from a permission request owns the hand edit that it overwrote, so that an undo brings it back', () => {
  const stale = { stale: true, replacements: [{ old: START, new: AGENT }] };
  expect(texts(locateEdit(Buffer.from(HAND), Buffer.from(AGENT), stale))).toEqual([HAND, AGENT]);
  expect(texts(locateEdit(Buffer.from(HAND), Buffer.from(BOTH), stale))).toEqual([HAND, BOTH]);
});

test('a file that the user made or deleted meanwhile', () => {
  expect(texts(locate(null, BOTH, TWO, { originalFile: HAND }))).toEqual([HAND, BOTH]);
  expect(texts(locate(START, null, TWO))).toEqual([START, AGENT]);
  expect(texts(locate(START, AGENT, { content: AGENT }, { type: 'create' }))).toEqual([null, AGENT]);
});

test.each([
  ['a deleted line', 'a\nb\nc\n', edit('b', ''), 'a\nc\n'],
  ['curly quotes', 'say “hi”\nz', edit('say "hi"', 'say "yo"'), 'say “yo”\nz'],
  ['a dollar sign', 'a\n\tb\n', edit('\tb', '\t$& b'), 'a\n\t$& b\n'],
  ['every occurrence', 'a a\nb\na\n', edit('a', 'c', { replace_all: true }), 'c c\nb\nc\n'],
])('with no hand edit, all of the change is the tool’s: %s', (_, earlier, input, later) => {
  expect(texts(locate(earlier, later, input, { originalFile: earlier }))).toEqual([earlier, later]);
});

test.each([
  ['CRLF', (text) => Buffer.from(text.replaceAll('\n', '\r\n'))],
  [
    'mixed line ends and a byte order mark',
    (text) => Buffer.from(`\ufeff${text.replaceAll('5\n', '5\r\n')}`),
  ],
  ['UTF-16', (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ['Latin-1', (text) => Buffer.from(text.replace('line 5', 'é'), 'latin1')],
])('the file keeps its bytes: %s', (_, encode) => {
  expect(locate(START, BOTH, TWO, {}, encode)).toEqual([encode(HAND), encode(BOTH)]);
  expect(locate(START, BOTH, { ...TWO, replace_all: true }, {}, encode)).toEqual([
    encode(START),
    encode(AGENT),
  ]);
});

test('a description that fits nothing owns the file’s change only if that is in one place', () => {
  expect(texts(locate(START, AGENT, edit('absent', 'new')))).toEqual([START, AGENT]);
  expect(texts(locate(START, BOTH, edit('absent', 'new')))).toEqual([BOTH, BOTH]);
  expect(texts(locate('\0a', '\0b', edit('a', 'b')))).toEqual(['\0a', '\0b']);
});

test('a write that an editor’s save replaced at once is still only that write', () => {
  expect(texts(locate(START, HAND, { content: AGENT }))).toEqual([START, AGENT]);
});

test.each([{ content: AGENT }, TWO])(
  'a tool that failed owns only the start of what it meant to write',
  (input) => {
    const failed = { ...editOfCall(input, {}), failed: true };
    const after = (later) =>
      texts(locateEdit(Buffer.from(START), later === null ? null : Buffer.from(later), failed));
    for (const own of ['', AGENT.slice(0, 30), AGENT]) expect(after(own)).toEqual([START, own]);
    for (const theirs of [HAND, BOTH, null]) expect(after(theirs)).toEqual([theirs, theirs]);
  },
);
