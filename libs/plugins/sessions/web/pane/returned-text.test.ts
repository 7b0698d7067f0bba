import { withReturned } from './returned-text.js';

test('refused messages come back in the order sent, above what was typed since', () => {
  let last = { draft: 'typed', returned: undefined };
  for (const text of ['one', '', 'two\nlines', 'three']) last = withReturned(text, last.draft, last.returned);
  expect(last.draft).toBe('one\ntwo\nlines\nthree\ntyped');
});

test('a draft that was edited since is not cut into', () => {
  expect(withReturned('two', 'oneself', 'one').draft).toBe('two\noneself');
});
