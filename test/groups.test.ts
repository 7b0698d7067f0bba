import { Model } from '#engine';
import { MemoryLog } from '../libs/testing/src/memory-log.js';
import { trackerKind } from './support/tracker-kind.js';
import { bob, put, remove, start } from './support/tracker-stream.js';

describe('a group', () => {
  const drag = { group: 'drag' };

  test('is one entry, with the first id, the last label and the net change', () => {
    const { stream, write, run, undo, redo, issue } = start();
    write([remove('issues', 'q')]);
    const events = Array.from({ length: 30 }, (_, x) =>
      run('write', { label: `To ${x}`, changes: [{ update: 'issues', id: 'a', fields: { x } }] }, drag),
    );
    expect(stream.history()).toMatchObject({
      undo: 2,
      nextUndo: { entry: events[0].command, label: 'To 29' },
    });
    expect(undo().writes).toEqual([{ op: 'remove', path: '/issues/a/x' }]);
    redo();
    expect(issue().x).toBe(29);
  });

  test.each([
    ['another entry', ({ edit }) => edit('vote'), 'write', 3],
    ['an undo and a redo', ({ undo, redo }) => [undo(), redo()], 'write', 2],
    [
      'a failed undo of the next entry',
      ({ edit, undo }) => [
        edit('set', { fields: { n: 1 } }),
        edit('set', { fields: { n: 2 } }, { actor: 'system' }),
        undo(),
      ],
      'write',
      2,
    ],
    ['another by', () => {}, 'owner.write', 2],
    ['another conflict', () => {}, 'lenient.write', 2],
    ['nothing that is not in its history', ({ edit }) => edit('vote', {}, bob), 'write', 1],
  ])('is ended by %s', (_, between, type, entries) => {
    const tracker = start();
    tracker.edit('vote', {}, drag);
    between(tracker);
    tracker.run(type, { changes: [put('teams', 'u')] }, drag);
    expect(tracker.stream.history().undo).toBe(entries);
  });

  test('is ended by another actor in a shared history', () => {
    const { stream, edit } = start({ history: { scope: 'stream' } });
    edit('vote', {}, drag);
    edit('vote', {}, { ...drag, ...bob });
    expect(stream.history().undo).toBe(3);
  });

  test('is ended by growing too large', () => {
    const [kind, log] = [trackerKind(), new MemoryLog()];
    const context = { stream: 'tracker:a', actor: 'ada', device: null, now: '2030-01-01T00:00:00.000Z' };
    const run = (type, args) =>
      log.append(log.decide(kind, { id: `c${log.model.seq}`, type, args, ...drag }, context));
    run('stream.create', {});
    const mega = (n) => ({ text: String(n).padEnd(1e6) });
    for (let n = 0; n < 20; n++) run('write', { changes: [put('teams', 'one', mega(n))] });
    expect(log.model.history('user:ada').undo.size).toBe(1);
    for (let n = 0; n < 20; n++) run('write', { changes: [put('teams', `t${n}`, mega(n))] });
    expect(log.model.history('user:ada').undo.size).toBe(2);
  });

  test('returns to what someone wrote in the middle, and loses its whole count', () => {
    const { edit, undo, issue } = start();
    edit('set', { fields: { title: '1', votes: 1, watchers: ['a'], style: { k: 1, own: 1 } } }, drag);
    edit(
      'set',
      { fields: { title: 'Bob', votes: 11, watchers: ['a', 'b'], style: { k: 'Bob', own: 1 } } },
      bob,
    );
    edit(
      'set',
      { fields: { title: '2', votes: 12, watchers: ['a', 'b', 'c'], style: { k: 2, own: 1 } } },
      drag,
    );
    undo();
    expect([issue().title, issue().votes, issue().watchers, issue().style]).toEqual([
      'Bob',
      10,
      ['b'],
      { k: 'Bob' },
    ]);
  });

  test('does not remove a record that it made and someone else changed', () => {
    const { write, run, undo } = start();
    write([put('issues', 'n', { votes: 0 })], drag);
    run('vote', { id: 'n' }, bob);
    run('vote', { id: 'n' }, drag);
    expect(undo().skipped).toEqual([{ path: '/issues/n', reason: 'changed' }]);
  });

  test('is reverted an event at a time, and never both ways', () => {
    const { stream, edit, run, undo, redo, issue } = start();
    const seqs = [1, 10, 100].map((by) => edit('vote', { by }, drag).seq);
    undo();
    for (const seq of seqs) expect(stream.refusal('history.revert', { seq }, bob).code).toBe('conflict');
    redo();
    for (const seq of [seqs[0], seqs[2]]) run('history.revert', { seq }, bob);
    expect([undo().outcome, issue().votes]).toEqual(['failed', 10]);
  });

  test('stays whole deep in an unlimited history, and in a snapshot', () => {
    const { stream, edit, run, issue } = start({ history: { depth: Infinity } });
    const [first] = ['one', 'one', 'two', 'two'].map((group, n) => edit('vote', { by: 10 ** n }, { group }));
    for (let n = 0; n < 18; n++) edit('set', { fields: { n } });
    const { model } = new MemoryLog(stream.events);
    expect(new Model(JSON.parse(JSON.stringify(model.save()))).history('user:alice')).toEqual(
      model.history('user:alice'),
    );
    run('history.undo', { entry: first.entry });
    expect(issue().votes).toBe(1100);
    run('history.undo', { steps: 19 });
    expect(issue().votes).toBe(0);
  });
});
