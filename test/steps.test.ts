/** A long event is decided and applied in steps, and comes to the same as in one. */
import { decideInSteps, defineKind, noneFetched, rewind } from '#engine';
import { STEP } from '#engine/large/index';
import { LoadedStream } from '#log';
import { anyArgs } from './support/tracker-kind.js';

const PAGES = 2500;

const kind = defineKind({
  name: 'pages',
  collections: { pages: { fields: { body: 'text', votes: 'counter' } } },
  rules: { pages: ({ after }) => (after?.votes < 0 ? 'Too few votes' : undefined) },
  actions: {
    write: { args: anyArgs, run: (_, { changes }) => ({ label: 'Wrote', changes }) },
    revertAll: { args: anyArgs, run: (_, { seqs }) => ({ revert: seqs }) },
  },
});

function counted(steps) {
  for (let count = 1; ; count++) {
    const { done, value } = steps.next();
    if (done) return { count, value };
  }
}

const saved = ({ model, stateBytes }) => {
  const { marks = [], texts, ...rest } = JSON.parse(JSON.stringify(model.save()));
  return { ...rest, stateBytes, marks: Object.fromEntries(marks), texts: Object.fromEntries(texts.byPath) };
};

test('a revert of many texts and counters, its undo and its redo', () => {
  const [whole, stepped] = [new LoadedStream('pages:a'), new LoadedStream('pages:a')];
  const fetched = noneFetched();
  const context = { stream: 'pages:a', actor: 'ada', device: null, now: '2030-01-01T00:00:00.000Z', fetched };
  function run(type, args = {}, rehearses = false) {
    const command = { id: `c${stepped.model.seq}`, type, args };
    const { count, value } = counted(decideInSteps(kind, stepped.model, command, context));
    const event = { ...value[0], hash: command.id };
    fetched.events.set(event.seq, event);
    if (rehearses) {
      const journal = [];
      counted(stepped.applyInSteps(event, 1, journal));
      rewind(journal);
      expect(saved(stepped)).toEqual(saved(whole));
    }
    whole.apply(event, 1);
    return Math.min(count, counted(stepped.applyInSteps(event, 1)).count);
  }
  const ids = Array.from({ length: PAGES }, (_, n) => `p${n}`);
  run('stream.create');
  run('write', { changes: ids.map((id) => ({ put: 'pages', id, record: { body: 'one', votes: 0 } })) });
  for (const fields of [
    { body: 'one two', votes: 1 },
    { body: 'two three', votes: 2 },
  ])
    for (const id of ids) expect(run('write', { changes: [{ update: 'pages', id, fields }] })).toBe(1);

  const seqs = Array.from({ length: 2 * PAGES }, (_, n) => n + 3);
  for (const [type, args, page] of [
    ['revertAll', { seqs }, { body: 'one', votes: 0 }],
    ['history.undo', {}, { body: 'two three', votes: 2 }],
    ['history.redo', {}, { body: 'one', votes: 0 }],
  ]) {
    expect(run(type, args, true)).toBeGreaterThan(PAGES / STEP);
    expect(Object.values(stepped.model.state.pages)).toEqual(ids.map(() => page));
    expect(saved(stepped)).toEqual(saved(whole));
  }
});
