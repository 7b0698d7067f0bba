import { LoadedStream, sizeOf } from '#log';
import { SendBudget } from './send-budget.js';
import { SizeLimits } from './sizes.js';

const MIB = 1024 * 1024;

test('an event and an answer have limits, which one undo is exempt from', () => {
  const event = (kind, megabytes) => ({ kind, writes: [], inverse: ['x'.repeat(megabytes * MIB)] });
  const codeOf = (...facts) =>
    new SizeLimits().refusalFor({}, new LoadedStream('a:b'), facts, facts.map(sizeOf))?.code;
  expect([codeOf(event('do', 31)), codeOf(event('do', 33))]).toEqual([undefined, 'too_large']);
  expect([codeOf(event('undo', 70)), codeOf(event('undo', 33), event('undo', 33))]).toEqual([
    undefined,
    'too_large',
  ]);
});

describe('the budget for unread responses', () => {
  const part = (megabytes, key?) => ({ bytes: megabytes * MIB, key });

  test('stops a user at their share, and counts shared memory once', () => {
    const budget = new SendBudget({});
    const releases = [1, 2, 3].map(() => budget.reserve('ann', part(350, 'same'), () => {}));
    expect(budget.reserve('ann', part(100), () => {})).toBeUndefined();
    for (const release of releases) release();
    expect(budget.bytes).toBe(0);
  });

  test('when the node is full, makes room at the cost of whoever holds most', () => {
    const [budget, aborted] = [new SendBudget({}), []];
    const reserve = (user, megabytes) => budget.reserve(user, part(megabytes), () => aborted.push(user));
    reserve('ann', 390);
    reserve('bob', 380);
    expect(reserve('cy', 390)).toBeUndefined();
    expect(reserve('cy', 50)).toBeDefined();
    expect([aborted, budget.bytes]).toEqual([['ann'], 430 * MIB]);
  });
});
