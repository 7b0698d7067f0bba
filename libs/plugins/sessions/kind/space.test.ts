import fc from 'fast-check';
import { testStream } from 'turnback/testing';
import { withArgs } from 'turnback/protocol/checks';
import { spaceArgs } from './args.js';
import { space } from './index.js';

const bob = { actor: 'bob' };
const LATER = '2030-01-02T00:00:00.000Z';

function spaceWith(...ids) {
  const stream = testStream(withArgs(space, spaceArgs));
  stream.run('member.set', { user: 'bob', role: 'editor' });
  for (const id of ids) stream.run('session.create', { id, title: id.toUpperCase() });
  return stream;
}

function order(stream, projectId = null) {
  const rows = Object.entries(stream.state.sessions).filter(([, row]) => row.projectId === projectId);
  return rows.sort(([, a], [, b]) => (a.position < b.position ? -1 : 1)).map(([id]) => id);
}

const undo = (stream, options?) => stream.run('history.undo', {}, options)[0];

describe('rows', () => {
  test.each([
    ['archive', 'unarchive', 'archived', true],
    ['close', 'reopen', 'closed', true],
    ['bookmark', 'unbookmark', 'bookmarked', true],
    ['pin', 'unpin', 'pinned', false],
  ])('%s and %s set %s on a selection', (set, clear, flag, undoable) => {
    const stream = spaceWith('a', 'b');
    stream.run(`session.${set}`, { ids: ['a'] });
    const [event] = stream.run(`session.${set}`, { ids: ['a', 'b', 'b'] });
    expect(event.writes).toEqual([{ op: 'replace', path: `/sessions/b/${flag}`, value: true }]);
    expect(stream.run(`session.${set}`, { ids: ['a', 'b'] })).toEqual([]);
    expect(stream.refusal(`session.${clear}`, { ids: ['a', 'toString'] }).code).toBe('not_found');
    expect(stream.run(`session.${clear}`, { ids: ['a', 'b'] })[0].label).toMatch(/ 2 sessions$/);
    expect(stream.state.sessions.a[flag]).toBe(false);
    expect(stream.history().undo).toBe(undoable ? 3 : 0);
  });

  test.each(['pause', 'archive', 'close'])('undoing %s brings back the row, not the process', (verb) => {
    const stream = spaceWith('a');
    const before = stream.state;
    stream.run('session.restart', { id: 'a' });
    expect(stream.run(`session.${verb}`, { ids: ['a'] })[0].exact).toBe(false);
    undo(stream);
    expect(stream.state).toEqual(before);
  });

  test('pausing an ended session has an exact inverse, and unpausing ends it', () => {
    const stream = spaceWith('a', 'b');
    expect(stream.run('session.pause', { ids: ['a'] })[0]).not.toHaveProperty('exact');
    stream.run('session.restart', { id: 'b' });
    stream.run('session.unpause', { ids: ['a', 'b'] });
    expect(stream.state.sessions).toMatchObject({ a: { status: 'ended' }, b: { status: 'starting' } });
  });

  test('no compensation archives a live session, or stops one', () => {
    const stream = spaceWith('a');
    const [paused] = stream.run('session.pause', { ids: ['a'] });
    stream.run('session.archive', { ids: ['a'] });
    undo(stream);
    stream.run('session.restart', { id: 'a' });
    expect(stream.run('history.redo')[0].skipped).toEqual([{ path: '/sessions/a', reason: 'invalid' }]);
    expect(stream.refusal('history.revert', { seq: paused.seq, force: true }).code).toBe('conflict');
  });

  test('a title is 1 to 1,000 characters and not blank', () => {
    const stream = spaceWith('a');
    stream.run('session.rename', { id: 'a', title: '😀'.repeat(1000) });
    for (const title of ['', ' \n', 'x'.repeat(1001), 7, null, 'a\0', '\ud800']) {
      expect(stream.refusal('session.rename', { id: 'missing', title }).code).toBe('invalid');
    }
  });
});

describe('snoozing', () => {
  test('is stored in UTC, and wakes without touching a history', () => {
    const stream = spaceWith('a', 'b');
    stream.run('session.snooze', { ids: ['a'], until: '2030-01-02T01:00:00+01:00' });
    stream.run('session.snooze', { ids: ['b'], until: '2031-01-01T00:00Z' });
    stream.run('session.unsnooze', { ids: ['b'] });
    undo(stream);
    expect(stream.refusal('session.wake', {}, { now: LATER }).code).toBe('forbidden');
    expect(stream.run('session.wake', {}, { actor: 'system' })).toEqual([]);
    const [woke] = stream.run('session.wake', {}, { actor: 'system', now: LATER });
    expect(woke.writes).toEqual([{ op: 'replace', path: '/sessions/a/snoozedUntil', value: null }]);
    expect(stream.history()).toMatchObject({ undo: 2, redo: 1 });
  });

  test.each(['2029-01-01T00:00:00Z', '2031-01-01T00:00:00', '2031-01-01', '2031-02-30T00:00:00Z', 'soon', 5])(
    'refuses until %s',
    (until) => expect(spaceWith('a').refusal('session.snooze', { ids: ['a'], until }).code).toBe('invalid'),
  );
});

describe('moving', () => {
  test('goes to the end or before a row, and leaves rows that are in place', () => {
    const stream = spaceWith('a', 'b', 'c', 'd');
    stream.run('project.create', { id: 'p', name: 'P' });
    stream.run('session.move', { ids: ['c', 'a'], projectId: 'p' });
    expect(stream.run('session.move', { ids: ['c'], projectId: 'p' })).toEqual([]);
    expect(stream.run('session.move', { ids: ['c'], projectId: 'p', before: 'a' })).toEqual([]);
    stream.run('session.move', { ids: ['d'], projectId: 'p', before: 'a' });
    expect(order(stream, 'p')).toEqual(['c', 'd', 'a']);
    expect(stream.refusal('session.move', { ids: ['a'], projectId: 'q' }).code).toBe('not_found');
    expect(stream.refusal('session.move', { ids: ['a'], projectId: 'p', before: 'b' }).code).toBe('conflict');
    expect(stream.refusal('session.move', { ids: ['a'], projectId: 'p', before: 'a' }).code).toBe('invalid');
  });

  test('gives the order asked for, with positions that never repeat', () => {
    const ids = ['a', 'b', 'c', 'd', 'e'];
    const moves = fc.array(fc.tuple(fc.shuffledSubarray(ids, { minLength: 2 }), fc.boolean()), {
      maxLength: 15,
    });
    fc.assert(
      fc.property(moves, (list) => {
        const stream = spaceWith(...ids);
        for (const [[before, ...moved], thenUndo] of list) {
          const expected = order(stream).filter((id) => !moved.includes(id));
          expected.splice(expected.indexOf(before), 0, ...moved);
          const events = stream.run('session.move', { ids: moved, projectId: null, before });
          expect(order(stream)).toEqual(expected);
          if (thenUndo && events.length) undo(stream);
        }
        const made = stream.events.filter(({ kind }) => kind === 'do').flatMap(({ writes }) => writes);
        const positions = made.flatMap(({ path, value }) =>
          path.endsWith('position') ? value : (value?.position ?? []),
        );
        expect(new Set(positions).size).toBe(positions.length);
      }),
      { seed: 2, numRuns: 25 },
    );
  });

  test('rows go after an anchor, also the last one', () => {
    const stream = spaceWith('a', 'b', 'c');
    expect(stream.run('session.move', { ids: ['b'], projectId: null, after: 'a' })).toEqual([]);
    stream.run('session.move', { ids: ['a', 'b'], projectId: null, after: 'c' });
    expect(order(stream)).toEqual(['c', 'a', 'b']);
    for (const beside of [{ after: 'a' }, { before: 'b', after: 'c' }])
      expect(stream.refusal('session.move', { ids: ['a'], projectId: null, ...beside }).code).toBe('invalid');
  });

  test('pinned rows are reordered across projects, and keep their own', () => {
    const stream = spaceWith('a', 'b', 'c', 'd');
    stream.run('project.create', { id: 'p', name: 'P' });
    stream.run('session.move', { ids: ['b'], projectId: 'p' });
    stream.run('session.pin', { ids: ['a', 'b', 'c'] });
    const pinned = () =>
      ['a', 'b', 'c'].sort((x, y) =>
        stream.state.sessions[x].position < stream.state.sessions[y].position ? -1 : 1,
      );
    stream.run('session.reorderPinned', { ids: ['b'], after: 'c' });
    expect(pinned()).toEqual(['a', 'c', 'b']);
    stream.run('session.reorderPinned', { ids: ['a'], before: 'b' });
    expect(pinned()).toEqual(['c', 'a', 'b']);
    expect(order(stream, 'p')).toEqual(['b']);
    expect(stream.refusal('session.reorderPinned', { ids: ['d'], before: 'a' }).code).toBe('conflict');
    expect(stream.refusal('session.reorderPinned', { ids: ['a'] }).code).toBe('invalid');
  });

  test('a project is renamed undoably', () => {
    const stream = spaceWith();
    stream.run('project.create', { id: 'p', name: 'P' });
    stream.run('project.rename', { id: 'p', name: 'Q' });
    expect(stream.state.projects.p.name).toBe('Q');
    undo(stream);
    expect(stream.state.projects.p.name).toBe('P');
    expect(stream.refusal('project.rename', { id: 'x', name: 'Q' }).code).toBe('not_found');
  });

  test('a deleted project frees its sessions, and undo never goes back to it', () => {
    const stream = spaceWith('a', 'b');
    stream.run('project.create', { id: 'p', name: 'P' });
    stream.run('session.move', { ids: ['a', 'b'], projectId: 'p' });
    stream.run('session.move', { ids: ['a'], projectId: null });
    expect(stream.refusal('project.delete', { id: 'p' }).code).toBe('invalid');
    stream.run('project.delete', { id: 'p', confirm: true });
    expect(stream.state.sessions.b.projectId).toBeNull();
    expect(undo(stream)).toMatchObject({
      outcome: 'failed',
      skipped: [{ path: '/sessions/a', reason: 'invalid' }],
    });
  });
});

describe('a session’s life', () => {
  test('a message takes its attachments out of the draft, and goes without those that have left it', () => {
    const stream = spaceWith('a');
    const [kept, removed] = ['a', 'b'].map((item) => ({ blob: item.repeat(64), item }));
    stream.run('items.write', { label: 'Attached', writes: [{ op: 'add', path: '/items/a', value: {} }] });
    const [event] = stream.run('session.message', { id: 'a', text: '', attachments: [removed, kept] });
    expect(event.attachments).toEqual([{ blob: kept.blob }]);
    expect(stream.state.items).toEqual({});
    expect(stream.refusal('session.message', { id: 'a', text: '', attachments: [kept] }).code).toBe(
      'conflict',
    );
  });

  test('starts, reports and stops outside the history', () => {
    const stream = spaceWith('a');
    expect(stream.refusal('session.create', { id: 'a', title: 'again' }).code).toBe('conflict');
    expect(stream.refusal('session.report', { id: 'a', status: 'running' }).code).toBe('conflict');
    expect(stream.run('session.report', { id: 'a', status: 'ended' })).toEqual([]);
    stream.run('session.message', { id: 'a', text: 'Go' });
    stream.run('session.report', { id: 'a', status: 'running' });
    const attachments = ['a'.repeat(64)];
    const [event] = stream.run('session.message', { id: 'a', text: 'More', attachments });
    expect(event).toMatchObject({ text: 'More', attachments, blobs: attachments, writes: [] });
    stream.run('session.stop', { id: 'a' });
    expect([stream.state.sessions.a.status, stream.history().undo]).toEqual(['ended', 0]);
  });

  test.each(['archive', 'close'])('does not start after %s', (verb) => {
    const stream = spaceWith('a');
    stream.run(`session.${verb}`, { ids: ['a'] });
    expect(stream.refusal('session.restart', { id: 'a' }).code).toBe('conflict');
    expect(stream.refusal('session.message', { id: 'a', text: 'Go' }).code).toBe('conflict');
  });
});

test('preferences are the caller’s own: toasts merge and keys replace', () => {
  const stream = spaceWith();
  stream.run('preferences.set', { toasts: { sessionActions: true }, keys: { undo: ['U'] } }, bob);
  stream.run('preferences.set', { toasts: { deletions: false }, keys: { redo: ['R'] } }, bob);
  expect(stream.state.preferences).toEqual({
    bob: {
      toasts: { sessionActions: true, sessionArchived: false, deletions: false },
      keys: { redo: ['R'] },
    },
  });
  expect(stream.refusal('preferences.set', { toasts: { loud: true } }).code).toBe('invalid');
});

describe('items', () => {
  const write = (stream, writes, more = {}, options?) =>
    stream.run('items.write', { writes, label: 'Wrote', ...more }, options)[0];
  const add = (path, value) => ({ op: 'add', path, value });

  test('an event holds the net change', () => {
    const stream = spaceWith();
    const made = write(stream, [add('/items/a~1b', { x: 1, y: 1 }), add('/items/a~1b/x', 2)]);
    expect(made.writes).toEqual([add('/items/a~1b', { x: 2, y: 1 })]);
    expect(write(stream, [add('/items/a~1b', { x: 2, constructor: null })]).writes).toEqual([
      add('/items/a~1b/constructor', null),
      { op: 'remove', path: '/items/a~1b/y' },
    ]);
    expect(write(stream, [add('/items/t', {}), { op: 'remove', path: '/items/t' }])).toBeUndefined();
  });

  test('absent is not null', () => {
    const stream = spaceWith();
    write(stream, [add('/items/a', { x: 1 })]);
    write(stream, [{ op: 'remove', path: '/items/a/x' }]);
    write(stream, [add('/items/a/x', null)], {}, bob);
    expect(undo(stream).skipped).toEqual([{ path: '/items/a', reason: 'changed' }]);
    undo(stream, bob);
    expect(stream.state.items.a).toEqual({});
  });

  test('may be kept off the history, or off the redo stack', () => {
    const stream = spaceWith();
    expect(write(stream, [add('/items/a', {})], { undoable: false })).not.toHaveProperty('entry');
    write(stream, [add('/items/b', {})], { redoable: false, tag: 'composer' });
    expect(undo(stream)).toMatchObject({ redoable: false, tag: 'composer' });
    expect(stream.history()).toMatchObject({ undo: 0, redo: 0 });
  });

  test.each([
    ['conflict', { op: 'replace', path: '/items/none', value: {} }],
    ['conflict', add('/items/none/x', 1)],
    ['conflict', { op: 'remove', path: '/items/a/toString' }],
    ['invalid', add('/sessions/a', {})],
    ['invalid', add('/items/a/x/y', 1)],
    ['invalid', add('/items/__proto__', {})],
    ['invalid', add('/items/a/__proto__', {})],
    ['invalid', add('/items/b', [])],
    ['invalid', { op: 'move', path: '/items/a' }],
  ])('is refused as %s: %j', (code, op) => {
    const stream = spaceWith();
    write(stream, [add('/items/a', {})]);
    expect(stream.refusal('items.write', { writes: [op], label: 'Wrote' }).code).toBe(code);
  });
});
