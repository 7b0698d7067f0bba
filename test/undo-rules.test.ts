import { Model, collection, decide, defineKind } from '#engine';
import { testStream } from '#testing';
import { notesKind } from './support/notes-kind.js';

const bob = { actor: 'bob' };

function open(history?, more?) {
  const stream = testStream(notesKind(history, more));
  stream.run('member.set', { user: 'bob', role: 'editor' });
  return Object.assign(stream, {
    set: (notes, options?, args?) => stream.run('set', { notes, ...args }, options)[0],
  });
}

describe('histories', () => {
  test('each user, and each agent acting for one, has their own', () => {
    const stream = open();
    stream.set({ mine: { n: 1 } }, { device: 'laptop' });
    stream.set({ agents: { n: 1 } }, { device: 'agent:mcp' });
    stream.set({ bobs: { n: 1 } }, bob);
    stream.run('history.undo', {}, { device: 'phone' });
    expect(Object.keys(stream.state.notes)).toEqual(['agents', 'bobs']);
    stream.set({ bobs: { n: 2 } }, bob);
    expect(stream.history()).toMatchObject({ undo: 0, redo: 1, nextRedo: { label: 'Set mine' } });
  });

  test('a stream’s is shared, and a conversation’s is not', () => {
    const shared = open({ scope: 'stream' });
    shared.set({ a: {} });
    expect(shared.run('history.undo', {}, bob)[0].outcome).toBe('applied');

    const split = open({ scope: (_, { conversation }) => `talk:${conversation}` });
    split.set({ a: {} }, {}, { conversation: 'one' });
    split.set({ b: {} }, {}, { conversation: 'two' });
    split.run('history.undo', { conversation: 'one' }, bob);
    expect(split.state.notes).toEqual({ b: {} });
  });

  test('too many steps, or an entry that is not there, changes nothing', () => {
    const stream = open({ depth: 2 });
    const [first] = [1, 2, 3].map((n) => stream.set({ a: { n } }));
    expect(stream.refusal('history.undo', { steps: 3 }).code).toBe('nothing_to_undo');
    expect(stream.refusal('history.undo', { entry: first.entry }).code).toBe('nothing_to_undo');
    expect(stream.refusal('history.redo').code).toBe('nothing_to_redo');
    expect(stream.refusal('history.undo', { steps: 0 }).code).toBe('invalid');
    expect(stream.run('history.undo', { steps: 2 })).toHaveLength(2);
  });

  test('an unlimited one holds little, and still reaches any entry', () => {
    const stream = open({ scope: 'stream', depth: Infinity });
    const made = Array.from({ length: 70 }, (_, n) =>
      stream.set({ [n]: {} }, {}, n === 9 ? { tag: 'x' } : {}),
    );
    const model = new Model();
    stream.events.forEach((event) => model.apply(event));
    expect(model.history('stream').undo.recent.length).toBeLessThan(20);
    expect(new Model(JSON.parse(JSON.stringify(model.save()))).history('stream').undo.size).toBe(70);

    stream.run('history.undo', { entry: made[4].entry });
    stream.run('history.clearTag', { tag: 'x' });
    expect(stream.refusal('history.undo', { entry: made[4].entry }).code).toBe('nothing_to_undo');
    stream.run('history.undo', { steps: 67 });
    expect(Object.keys(stream.state.notes)).toEqual(['0', '9']);
    expect(stream.history().nextUndo.entry).toBe(made[0].entry);
    stream.run('history.redo', { steps: 68 });
    expect(Object.keys(stream.state.notes)).toHaveLength(70);
  });

  test('clearing a tag drops only the caller’s entries, from both stacks', () => {
    const stream = open();
    for (const id of ['a', 'b']) stream.set({ [id]: {} }, {}, { tag: 'draft' });
    stream.set({ c: {} }, bob, { tag: 'draft' });
    stream.run('history.undo');
    expect(stream.run('history.clearTag', { tag: 'draft' })).toMatchObject([{ tag: 'draft', writes: [] }]);
    expect(stream.run('history.clearTag', { tag: 'draft' })).toEqual([]);
    expect([stream.history().undo, stream.history().redo, stream.history(bob).undo]).toEqual([0, 0, 1]);
  });
});

describe('the guard', () => {
  test('one press uses one entry, and says what it skipped', () => {
    const stream = open({ conflict: 'skip' });
    stream.set({ a: { n: 0 }, b: { n: 0 }, c: { n: 0 } });
    stream.set({ a: { n: 1 }, b: { n: 1 }, c: { n: 1 } });
    stream.set({ a: { n: 1, extra: true }, b: { n: 2 }, c: null }, bob);
    expect(stream.run('history.undo')[0]).toMatchObject({
      outcome: 'partial',
      skipped: [
        { path: '/notes/b', reason: 'changed' },
        { path: '/notes/c', reason: 'gone' },
      ],
    });
    expect(stream.state.notes).toEqual({ a: { n: 0, extra: true }, b: { n: 2 } });
    expect(stream.run('history.redo')[0].writes).toEqual([{ op: 'replace', path: '/notes/a/n', value: 1 }]);
  });

  test('a failed undo uses up the top entry, but not one below it', () => {
    const stream = open();
    const [lower] = [stream.set({ a: { n: 1 } }), stream.set({ b: { n: 1 } })];
    stream.set({ a: { n: 2 }, b: { n: 2 } }, bob);
    expect(stream.refusal('history.undo', { entry: lower.entry }).code).toBe('conflict');
    expect(stream.run('history.undo')).toMatchObject([{ outcome: 'failed', writes: [] }]);
    expect(stream.history()).toMatchObject({ undo: 1, redo: 0 });
  });

  test('a kind that refuses conflicts keeps every entry', () => {
    const stream = open({ conflict: 'refuse' });
    stream.set({ a: { n: 1 }, b: { n: 1 } });
    stream.set({ c: {} });
    stream.set({ a: { n: 2 } }, bob);
    expect(stream.refusal('history.undo', { steps: 2 })).toMatchObject({
      code: 'conflict',
      detail: expect.stringContaining('/notes/a'),
    });
    expect(stream.history().undo).toBe(2);
  });

  test('a rule can veto removing a record that another refers to', () => {
    const stream = open(
      { conflict: 'skip' },
      {
        indexes: { children: { of: 'notes', group: (note) => note.parent } },
        rules: {
          notes: ({ id, after, index }) =>
            !after && index('children', id).length ? 'It has children' : undefined,
        },
      },
    );
    stream.set({ top: {}, middle: { parent: 'top' }, loose: {} });
    stream.set({ leaf: { parent: 'middle' } }, bob);
    expect(stream.refusal('set', { notes: { top: null } }).detail).toBe('It has children');
    expect(stream.run('history.undo')[0].skipped.map(({ path }) => path)).toEqual([
      '/notes/middle',
      '/notes/top',
    ]);
  });

  test('an event stays the same size over 1,000 cycles', () => {
    const kind = notesKind();
    const stream = testStream(kind);
    stream.run('set', { notes: { a: { text: 'x' } } });
    const model = new Model();
    stream.events.forEach((event) => model.apply(event));
    const sizes = new Set();
    for (let n = 0; n < 2000; n++) {
      const command = { id: 'c', type: n % 2 ? 'history.redo' : 'history.undo', args: {} };
      const [event] = decide(kind, model, command, { stream: 's', actor: 'alice', device: null, now: 't' });
      model.apply(event);
      sizes.add(JSON.stringify({ ...event, seq: 0, target: 0 }).length);
    }
    expect(sizes.size).toBe(1);
  });
});

test('decide checks what a command that waited has seen, whoever calls it', () => {
  const kind = notesKind();
  const stream = testStream(kind);
  stream.run('set', { notes: { a: { text: 'theirs' } } });
  const model = new Model();
  stream.events.forEach((event) => model.apply(event));
  const seen = { '/notes/a': [{ text: 'old' }] };
  const command = { id: 'c', type: 'set', args: { notes: { a: { text: 'mine' } } }, seen };
  const decided = decide(kind, model, command, { stream: 's', actor: 'alice', device: null, now: 't' });
  expect(decided).toMatchObject({ code: 'conflict', overwrites: [{ path: '/notes/a/text' }] });
});

describe('revert', () => {
  test('takes back anyone’s event as a new entry, and is guarded unless forced', () => {
    const stream = open({ revert: 'editor' });
    stream.set({ a: { n: 0 } });
    const { seq } = stream.set({ a: { n: 1 } });
    stream.set({ a: { n: 2 } });
    expect(stream.refusal('history.revert', { seq }, bob).code).toBe('conflict');
    const [forced] = stream.run('history.revert', { seq, force: true }, bob);
    expect(forced).toMatchObject({ kind: 'do', target: seq, outcome: 'applied', entry: forced.command });
    expect(stream.state.notes.a.n).toBe(0);
    expect(stream.refusal('history.revert', { seq: 99 }).code).toBe('not_found');
    expect(stream.refusal('history.revert', { seq: 2 }).code).toBe('conflict');
  });
});

describe('commands', () => {
  test('expect holds a command to the values that it saw', () => {
    const stream = open();
    stream.set({ a: { n: null } });
    const holds = [{ path: '/notes/a/n', value: null }, { path: '/notes/a/toString' }];
    expect(stream.set({ b: {} }, { expect: holds })).toBeDefined();
    expect(stream.refusal('set', { notes: {} }, { expect: [{ path: '/notes/a/n' }] }).code).toBe('conflict');
  });

  test('roles are enforced, and a stream keeps an owner', () => {
    const stream = open();
    stream.run('member.set', { user: 'vera', role: 'viewer' });
    expect(stream.refusal('set', { notes: {} }, { actor: 'vera' }).code).toBe('forbidden');
    expect(stream.refusal('set', { notes: {} }, { actor: 'eve' }).code).toBe('not_found');
    expect(stream.refusal('member.set', { user: 'eve', role: 'owner' }, bob).code).toBe('forbidden');
    expect(stream.refusal('member.set', { user: 'alice', role: 'editor' }).code).toBe('conflict');
  });

  test('any member may leave, but not promote themselves or remove another', () => {
    const stream = open();
    const vera = { actor: 'vera' };
    stream.run('member.set', { user: 'vera', role: 'viewer' });
    expect(stream.refusal('member.set', { user: 'vera', role: 'editor' }, vera).code).toBe('forbidden');
    expect(stream.refusal('member.set', { user: 'vera', role: null }, bob).code).toBe('forbidden');
    stream.run('member.set', { user: 'vera', role: null }, vera);
    stream.run('member.set', { user: 'bob', role: null }, bob);
    expect(Object.keys(stream.state.members)).toEqual(['alice']);
    expect(stream.refusal('member.set', { user: 'alice', role: null }).code).toBe('conflict');
  });

  test('a collection added later arrives by an upgrade, which undo leaves alone', () => {
    const old = open();
    old.set({ a: {} });
    const label = {
      run: ({ labels }) => ({
        label: 'Labelled',
        changes: labels.x ? [] : [{ put: 'labels', id: 'x', record: {} }],
      }),
    };
    const stream = testStream(
      notesKind({}, { collections: { labels: collection() }, actions: { label } }),
      old.events,
    );
    expect(stream.run('set', { notes: {} })).toEqual([]);
    expect(stream.run('label').map(({ type }) => type)).toEqual(['stream.upgrade', 'label']);
    stream.run('history.undo', { steps: 2 });
    expect(stream.state).toMatchObject({ notes: {}, labels: {} });
  });

  test.each([
    ['throws', () => JSON.parse('{')],
    ['changes a record', ({ notes }) => notes.a.list.push(1)],
    ['changes a collection', ({ notes }) => delete notes.a],
    [
      'writes elsewhere',
      () => ({ label: '', changes: [{ put: 'members', id: 'eve', record: { role: 'owner' } }] }),
    ],
    ['returns nothing', () => {}],
  ])('an action that %s fails alone', (_, run) => {
    const stream = open({}, { actions: { bad: { run } } });
    stream.set({ a: { list: [] } });
    expect(stream.refusal('bad')).toMatchObject({ code: 'internal', detail: expect.stringContaining('bad') });
  });

  test('a wrongly defined kind says what is wrong', () => {
    expect(() => defineKind({ name: 'x', collections: {}, actions: { go: {} } })).toThrow(
      /“x”.*go has no run/,
    );
  });
});
