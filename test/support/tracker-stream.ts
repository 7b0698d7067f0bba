import { testStream } from '#testing';
import { trackerKind } from './tracker-kind.js';

export const bob = { actor: 'bob' };
export const put = (name, id, record = {}) => ({ put: name, id, record });
export const remove = (name, id) => ({ remove: name, id });

/** A tracker with the issue `a`, which is in nobody's history but Carol's. */
export function start(more, record = {}) {
  const stream = testStream(trackerKind(more));
  for (const user of ['bob', 'carol']) stream.run('member.set', { user, role: 'owner' });
  const run = (type, args, options) => stream.run(type, args, options)[0];
  const write = (changes, options) => run('write', { changes }, options);
  const a = { title: 'A', votes: 0, watchers: [], style: {}, labels: [], parent: null, ...record };
  write(
    [
      put('issues', 'a', a),
      put('issues', 'p'),
      put('issues', 'q'),
      put('teams', 't'),
      put('labels', 'x'),
      put('labels', 'y'),
    ],
    { actor: 'carol' },
  );
  return {
    stream,
    write,
    run,
    edit: (type, args, options) => run(type, { id: 'a', ...args }, options),
    undo: (options) => run('history.undo', {}, options),
    redo: (options) => run('history.redo', {}, options),
    issue: () => stream.state.issues.a,
  };
}
