import { cachedDataVersionTag } from 'node:v8';
import { tuneHeap, withSmallHeap } from './heap.js';

test('V8’s flags are put back when the last of several jobs ends, even if they fail', async () => {
  tuneHeap();
  // The tag is a hash of the flags.
  const usual = cachedDataVersionTag();
  let fail;
  const long = withSmallHeap(() => new Promise((_, reject) => (fail = reject)));
  await expect(withSmallHeap(() => Promise.reject(new Error('short')))).rejects.toThrow('short');
  expect(cachedDataVersionTag()).not.toBe(usual);
  fail(new Error('long'));
  await expect(long).rejects.toThrow('long');
  expect(cachedDataVersionTag()).toBe(usual);
});
