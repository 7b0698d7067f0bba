import { planForce, snapshot } from './force-plan.js';

const set = (value) => ['a', 'b'].map((id) => ({ op: 'replace', path: `/rows/${id}/n`, value }));
const target = { writes: set('mine'), inverse: set('old') };
const stateOf = (a, b, other = 0) => ({ rows: { a: { n: a, other }, b: { n: b } } });
const shown = snapshot(stateOf('theirs', 'old'), ['/rows/a']);

test.each([
  ['nothing has changed', stateOf('theirs', 'old'), true, true],
  ['only a field that it doesn’t write has changed', stateOf('theirs', 'old', 1), true, true],
  ['the named record has changed again', stateOf('newer', 'old'), true, false],
  ['a restored record has changed', stateOf('theirs', 'newer'), true, false],
  ['a restored record was set as before', stateOf('theirs', 'mine'), true, false],
  ['nothing was restored', stateOf('theirs', 'mine'), false, true],
  ['the named record is gone', { rows: { b: { n: 'old' } } }, true, false],
])('when %s', (_, state, partial, isAsShown) => {
  expect(planForce(target, state, { shown, partial }).isAsShown).toBe(isAsShown);
});

test('the command expects each value that it will write over', () => {
  expect(planForce(target, stateOf('theirs', 'old'), { shown, partial: true }).expect).toEqual([
    { path: '/rows/a/n', value: 'theirs' },
    { path: '/rows/b/n', value: 'old' },
  ]);
});
