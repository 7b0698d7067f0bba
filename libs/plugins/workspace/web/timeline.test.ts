import { spanOf, withEffect } from './timeline.js';

const card = (seq, kind, more = {}) => ({
  id: `c${seq}`,
  seq,
  kind,
  at: `2027-01-0${seq}T00:00:00.000Z`,
  folder: 'main',
  conversation: 'mine',
  run: 'r1',
  undone: false,
  ...more,
});
const effect = (more) => ({ seq: 9, undid: [], redid: [], ...more });
const MINE = { conversation: 'mine' };

test('a page takes a card that matches once, and is left alone by any other event', () => {
  const page = [card(1, 'edit')];
  const added = effect({ card: card(2, 'edit') });
  const next = withEffect(page, added, MINE);
  expect(next.map(({ id }) => id)).toEqual(['c1', 'c2']);
  expect(withEffect(next, added, MINE)).toBe(next);
  for (const query of [{ conversation: 'theirs' }, { folder: 'branch' }, { kinds: ['reply'] }])
    expect(withEffect(page, added, query)).toBe(page);
});

test('an undo from elsewhere strikes cards through, and the rest keep their identity', () => {
  const page = [card(1, 'edit'), card(2, 'edit', { undone: true }), card(3, 'edit')];
  const restore = card(4, 'restore', { conversation: null });
  const next = withEffect(page, effect({ card: restore, undid: ['c1'], redid: ['c2'] }), MINE);
  expect(next.map(({ undone }) => undone)).toEqual([true, false, false]);
  expect(next[2]).toBe(page[2]);
});

test('pruning drops old cards but for named checkpoints, and a whole reply drops its parts', () => {
  const page = [card(1, 'edit'), card(2, 'checkpoint', { name: 'Good' }), card(3, 'reply'), card(4, 'edit')];
  const after = (forget) => withEffect(page, effect({ forget }), {}).map(({ id }) => id);
  expect(after({ before: page[3].at })).toEqual(['c2', 'c4']);
  expect(after({ ids: ['c3'] })).toEqual(['c1', 'c2', 'c4']);
});

test('a span counts the edits and commands in effect', () => {
  const files = [{ path: 'a', added: 2, removed: 1 }];
  const span = spanOf([
    card(1, 'command', { checkpoint: 'idle', files: [] }),
    card(2, 'edit', { files }),
    card(3, 'command', { checkpoint: 'first', files }),
    card(4, 'edit', { files }),
    card(5, 'edit', { files: [{ path: 'b', added: 9 }], undone: true }),
    card(6, 'command', { checkpoint: 'second', unfinished: true }),
  ]);
  expect(span).toEqual({
    paths: new Set(['a']),
    added: 6,
    removed: 3,
  });
});
