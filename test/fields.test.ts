import { collection, defineKind } from '#engine';
import { testStream } from '#testing';
import { trackerKind } from './support/tracker-kind.js';
import { bob, put, remove, start } from './support/tracker-stream.js';

describe('fields that merge', () => {
  test('a counter loses what the action added, and redo adds it again', () => {
    const { edit, undo, redo, issue } = start();
    edit('vote');
    edit('vote', { by: 10 }, bob);
    expect([undo().outcome, issue().votes]).toEqual(['applied', 10]);
    edit('vote', { by: 100 }, bob);
    expect([redo().outcome, issue().votes]).toEqual(['applied', 111]);
  });

  test('a field that nobody else changed gets exactly its old value', () => {
    const { edit, undo, issue } = start({}, { votes: 0.1, watchers: ['x', 'y', 'z'], style: undefined });
    const before = issue();
    edit('set', { fields: { votes: 0.1 + 0.2, watchers: ['z', 'w'], style: { k: 1 } } });
    undo();
    expect(issue()).toEqual({ ...before, updatedBy: 'alice' });
  });

  test.each([
    [{ permanent: true }, 8],
    [{ undoTo: { votes: 2 } }, 3],
  ])('a counter that is written with %j loses only what the inverse says', (how, votes) => {
    const { write, edit, undo, issue } = start();
    write([{ update: 'issues', id: 'a', fields: { votes: 7 }, ...how }]);
    edit('vote', {}, bob);
    undo();
    expect(issue().votes).toBe(votes);
  });

  test('a set keeps other people’s items', () => {
    const { edit, undo, issue } = start({}, { watchers: ['old', 1] });
    edit('set', { fields: { watchers: ['ada', 1] } });
    edit('toggle', { field: 'watchers', item: '1' }, bob);
    undo();
    expect(new Set(issue().watchers)).toEqual(new Set(['old', 1, '1']));
  });

  test('a map is undone key by key, and force overwrites only the action’s keys', () => {
    const { edit, undo, run, issue } = start();
    edit('style', { key: 'constructor', value: 1 });
    edit('style', { key: 'size', value: 2 }, bob);
    expect([undo().outcome, issue().style]).toEqual(['applied', { size: 2 }]);
    const { seq } = edit('style', { key: 'color', value: 'red' });
    edit('set', { fields: { style: { color: 'blue', size: 3 } } }, bob);
    expect(undo().skipped).toEqual([{ path: '/issues/a', reason: 'changed' }]);
    run('history.revert', { seq, force: true });
    expect(issue().style).toEqual({ size: 3 });
  });

  test('stamps follow every change, block no undo, and are not a change themselves', () => {
    const { edit, undo, issue } = start();
    edit('set', { fields: { title: 'B' } });
    edit('vote', {}, { ...bob, now: '2031-01-01T00:00:00.000Z' });
    expect(issue()).toMatchObject({ updatedBy: 'bob', updatedAt: '2031-01-01T00:00:00.000Z' });
    expect(edit('set', { fields: { updatedBy: 'eve' } })).toBeUndefined();
    undo({ now: '2032-01-01T00:00:00.000Z' });
    expect(issue()).toMatchObject({ title: 'A', updatedBy: 'alice', updatedAt: '2032-01-01T00:00:00.000Z' });
  });

  test('a creation is undone only while the record is as it was made, stamps and order aside', () => {
    const { write, run, undo, redo } = start();
    write([put('issues', 'n', { votes: 0, watchers: [1, 2] })]);
    for (const _ of [1, 2]) run('toggle', { id: 'n', field: 'watchers', item: 1 }, bob);
    expect(undo().outcome).toBe('applied');
    redo();
    run('vote', { id: 'n' }, bob);
    expect(undo().skipped).toEqual([{ path: '/issues/n', reason: 'changed' }]);
  });

  test('rules judge the merged result', () => {
    const { edit, undo } = start({
      rules: { issues: ({ after }) => (after?.votes < 0 ? 'Overdrawn' : undefined) },
    });
    edit('vote', { by: 5 });
    edit('vote', { by: -3 }, bob);
    expect(undo().skipped).toEqual([{ path: '/issues/a', reason: 'invalid' }]);
  });

  test.each([
    { votes: '1' },
    { votes: null },
    { watchers: [1, 1] },
    { watchers: [{}] },
    { style: [] },
    { team: 1 },
    { labels: [1] },
  ])('writing %j fails the command', (fields) => {
    const { detail } = start().stream.refusal('set', { id: 'a', fields });
    expect(detail).toContain(`the field ${Object.keys(fields)[0]} of “a” in issues must be`);
  });
});

describe('a merged change is taken back once', () => {
  test.each(['fail', 'skip', 'refuse'])('under %s, a revert uses up its undo', (conflict) => {
    const { stream, edit, run, undo, issue } = start({ history: { conflict } });
    const { seq } = edit('vote');
    run('history.revert', { seq }, bob);
    expect(stream.refusal('history.revert', { seq, force: true }).code).toBe('conflict');
    expect([undo().outcome, issue().votes, stream.history().undo]).toEqual(['failed', 0, 0]);
    undo(bob);
    expect([run('history.revert', { seq }).outcome, issue().votes]).toEqual(['applied', 0]);
  });

  test('an undo, its redo and their reverts all share one change', () => {
    const { stream, edit, run, undo, redo, issue } = start();
    const { seq } = edit('vote');
    const undone = undo();
    expect(stream.refusal('history.revert', { seq }, bob).code).toBe('conflict');
    redo();
    expect(stream.refusal('history.revert', { seq: undone.seq }, bob).code).toBe('conflict');
    run('history.revert', { seq }, bob);
    expect([undo().outcome, issue().votes]).toEqual(['failed', 0]);
  });

  test('what a partial redo left out is not taken away again', () => {
    const { stream, run, write, undo, redo } = start();
    const changes = ['a', 'p'].map((id) => ({ update: 'issues', id, fields: { votes: 1, title: 'Voted' } }));
    const { seq } = run('lenient.write', { changes });
    undo();
    write([{ update: 'issues', id: 'p', fields: { title: 'Voted' } }], bob);
    expect(redo().outcome).toBe('partial');
    expect(stream.refusal('history.revert', { seq }, bob).code).toBe('conflict');
    expect(undo().outcome).toBe('applied');
  });

  test('a bulk revert skips what is taken back, and can be undone', () => {
    const { edit, run, undo, issue } = start();
    const seqs = [edit('vote'), edit('vote', { by: 10 }), edit('vote', { by: 100 }), undo()].map(
      ({ seq }) => seq,
    );
    run('history.revert', { seq: seqs[0] }, { actor: 'carol' });
    expect([run('revertAll', { seqs }, bob).outcome, issue().votes]).toEqual(['partial', 0]);
    expect([undo(bob).outcome, issue().votes]).toEqual(['applied', 10]);
    expect([undo().outcome, issue().votes]).toEqual(['applied', 0]);
  });
});

describe('references', () => {
  test('pointing at a missing record is a conflict, and so is a removal that is refused', () => {
    const { stream, edit, write } = start();
    for (const fields of [{ team: 'no' }, { parent: 'no' }, { labels: ['x', 'no'] }])
      expect(stream.refusal('set', { id: 'a', fields })).toMatchObject({
        code: 'conflict',
        detail: expect.stringContaining('/no'),
      });
    edit('set', { fields: { team: 't' } });
    expect(stream.refusal('write', { changes: [remove('teams', 't')] }).detail).toBe(
      'The team of /issues/a still points at /teams/t',
    );
    write([remove('teams', 't'), remove('issues', 'a')]);
    expect(stream.state.teams).toEqual({});
  });

  test('a removal cascades and clears in one event, through cycles too', () => {
    const { stream, write, undo, issue } = start({}, { parent: 'p', labels: ['x', 'y'] });
    write([put('comments', '1', { issue: 'p', replyTo: '2' }), put('comments', '2', { replyTo: '1' })], bob);
    write([remove('issues', 'p'), remove('labels', 'x')]);
    expect([stream.state.comments, issue().parent, issue().labels]).toEqual([{}, null, ['y']]);
    undo();
    expect([Object.keys(stream.state.comments), issue().parent, issue().labels]).toEqual([
      ['1', '2'],
      'p',
      ['x', 'y'],
    ]);
  });

  test.each([
    [put('comments', '1', { issue: 'n' })],
    [{ update: 'issues', id: 'a', fields: { parent: 'n' } }],
  ])('undo never cascades or clears: %j', (change) => {
    const { write, undo } = start();
    write([put('issues', 'n')]);
    write([change], bob);
    expect(undo().skipped).toEqual([{ path: '/issues/n', reason: 'invalid' }]);
  });

  test.each([
    ['has gone', remove('issues', 'a'), undefined],
    ['points elsewhere', { update: 'issues', id: 'a', fields: { parent: 'q' } }, 'q'],
  ])('a link whose holder %s fails no undo or redo', (_, change, parent) => {
    const { write, undo, redo, issue } = start({}, { parent: 'p', labels: ['x'] });
    write([remove('issues', 'p'), remove('labels', 'x')]);
    write([change], bob);
    expect([undo().outcome, issue()?.parent]).toEqual(['applied', parent]);
    undo(bob);
    redo();
    undo();
    write([change], bob);
    expect(redo().outcome).toBe('applied');
  });

  test('a link whose target has gone is left out, unless the record needs it', () => {
    const { write, undo, issue } = start({}, { parent: 'p', labels: ['x', 'y'] });
    write([put('comments', '1', { issue: 'p' })], bob);
    write([remove('comments', '1')]);
    write([remove('issues', 'a')]);
    write([remove('issues', 'p'), remove('labels', 'x')], bob);
    expect([undo().outcome, issue().parent, issue().labels]).toEqual(['applied', null, ['y']]);
    expect(undo().skipped).toEqual([{ path: '/comments/1', reason: 'invalid' }]);
  });

  test('a skipping undo leaves out a whole chain that needs a skipped record, and no more', () => {
    const thread = ['c0', 'c1', 'c2', 'c3'].map((id, at) =>
      put('comments', id, at ? { replyTo: `c${at - 1}` } : { issue: 'a' }),
    );
    const pathsOf = ({ skipped }) => skipped.map(({ path }) => path).sort();
    const { stream, run, write, undo } = start();
    run('lenient.write', { changes: thread });
    write([put('comments', 'late', { replyTo: 'c2' })], bob);
    expect(pathsOf(undo())).toEqual(['/comments/c0', '/comments/c1', '/comments/c2']);

    run('lenient.write', { changes: [remove('comments', 'c0'), remove('labels', 'x')] });
    write([remove('issues', 'a')], bob);
    expect(pathsOf(undo())).toEqual(['/comments/c0', '/comments/c1', '/comments/c2', '/comments/late']);
    expect(stream.state.labels.x).toEqual({});
  });

  test('a link that was cleared since gives way to the one before it', () => {
    const { edit, write, undo, issue } = start({}, { parent: 'p' });
    edit('set', { fields: { parent: 'q' } });
    write([remove('issues', 'q')], bob);
    expect([undo().outcome, issue().parent]).toEqual(['applied', 'p']);
  });
});

describe('declarations', () => {
  test('reach an older stream with its next event, whose entries then merge', () => {
    const collections = { teams: {}, labels: {}, issues: {}, comments: {} };
    const old = start({ collections }, { team: 'lost', watchers: 'everyone' });
    const { seq } = old.edit('vote');
    const stream = testStream(trackerKind(), old.stream.events);
    expect(stream.run('vote', { id: 'a', by: 10 }, bob)).toMatchObject([
      { type: 'vote', declarations: trackerKind().declarations },
    ]);
    expect(stream.refusal('history.revert', { seq }).detail).toContain('before the current declarations');
    expect(stream.run('history.undo')[0].declarations).toBeUndefined();
    expect(stream.state.issues.a.votes).toBe(10);
  });

  test('leave a link that dangled before them, which can be removed and never comes back', () => {
    const old = start(
      { collections: { teams: {}, labels: {}, issues: {}, comments: {} } },
      { labels: ['gone'] },
    );
    const stream = testStream(trackerKind(), old.stream.events);
    stream.run('vote', { id: 'a' });
    testStream(trackerKind(), stream.events).run('write', { changes: [put('labels', 'gone')] });
    stream.run('write', { changes: [remove('issues', 'a')] });
    stream.run('history.undo');
    expect(stream.state.issues.a).toMatchObject({ votes: 1, labels: [] });
  });

  describe.each([1, 2])('made at version %i take nothing back twice', (version) => {
    /** Runs `past` while every field is plain, and then Bob votes and watches under the declarations. */
    function declaredAfter(past) {
      const old = start({ collections: { teams: {}, labels: {}, issues: {}, comments: {} } });
      past(old, (seq) => old.run('history.revert', { seq }, { actor: 'carol' }));
      const stream = testStream(trackerKind({ version }), old.stream.events);
      stream.run('vote', { id: 'a' }, bob);
      stream.run('toggle', { id: 'a', field: 'watchers', item: 'w' }, bob);
      return stream;
    }
    const drag = { group: 'drag' };

    test.each([
      ['a vote', 'undo', ({ edit }, revert) => revert(edit('vote').seq)],
      ['an item', 'undo', ({ edit }, revert) => revert(edit('toggle', { field: 'watchers', item: 'w' }).seq)],
      ['a bulk revert', 'undo', ({ edit, run }) => run('revertAll', { seqs: [edit('vote').seq] }, bob)],
      [
        'a group',
        'undo',
        ({ edit }, revert) =>
          [edit('vote', {}, drag), edit('vote', {}, drag)].reverse().map(({ seq }) => revert(seq)),
      ],
      [
        'a redone vote',
        'undo',
        ({ edit, undo, redo }, revert) => revert([edit('vote'), undo(), redo()][0].seq),
      ],
      ['an undo', 'redo', ({ edit, undo }, revert) => revert([edit('vote'), undo()][1].seq)],
    ])('%s', (_, direction, past) => {
      const stream = declaredAfter(past);
      expect(stream.run(`history.${direction}`)).toMatchObject([{ outcome: 'failed', writes: [] }]);
    });

    test('but an entry merges if the revert was of another event', () => {
      const stream = declaredAfter(({ edit }, revert) =>
        revert([edit('vote'), edit('vote', {}, bob)][1].seq),
      );
      stream.run('history.undo');
      expect(stream.state.issues.a.votes).toBe(1);
    });
  });

  test.each([
    [{ fields: { n: 'count' } }, 'the field n of a is declared as "count"'],
    [{ fields: { n: { stamp: 'date' } } }, 'must be “time” or “actor”'],
    [{ fields: { n: { ref: 'b' } } }, 'points at "b"'],
    [{ fields: { n: { refs: 'members' } } }, 'points at "members"'],
    [{ fields: { n: { ref: 'a', onRemove: 'drop' } } }, 'onRemove of the field n'],
    [{ fields: { n: { refs: 'a', onRemove: 'cascade' } } }, 'has no field “onRemove”'],
    [{ fields: ['n'] }, 'the fields of a must be an object'],
    [{ n: 'counter' }, 'the collection a has no field “n”'],
  ])('%j is refused with the cause', (options, cause) => {
    for (const a of [options, collection(options)])
      expect(() => defineKind({ name: 'k', collections: { a }, actions: {} })).toThrow(cause);
  });
});
