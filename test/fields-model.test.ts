/** Declared fields and groups: the engine and the verifier, each against a model that shares no code with them. */
import { join } from 'node:path';
import fc from 'fast-check';
import { withExport } from '#audit/export-file';
import { verify } from '#audit/verify';
import { Model, collection, summarize } from '#engine';
import { checkFieldLaws } from '../libs/testing/src/field-laws.js';
import { MemoryLog } from '../libs/testing/src/memory-log.js';
import { FORGE_PUBLIC_KEY, Forge } from './support/forge.js';
import { BLANK_NOTE, FIELDS, NaiveFields, recordOf } from './support/naive-fields.js';
import { without } from './support/naive-model.js';
import { notesKind } from './support/notes-kind.js';
import { tempFolder } from './support/scratch.js';
import { trackerKind } from './support/tracker-kind.js';

const { SEED = 17, RUNS = 15 } = process.env;
const path = join(tempFolder(), 'log.jsonl');
const verdictOn = (log) => withExport(log.save(path), (file) => verify(file, { key: FORGE_PUBLIC_KEY }));

const id = fc.constantFrom('a', 'b', 'c', 'd');
const edit = fc.record({
  id,
  other: id,
  field: fc.constantFrom(
    ...'x count count tags style parent owner link link links links note note note'.split(' '),
  ),
  value: fc.constantFrom(1, 2, undefined),
});
const step = fc.record({
  actor: fc.constantFrom('alice', 'bob', 'bob', 'carol'),
  verb: fc.constantFrom(...'set set set set set set undo undo undo redo revert reload'.split(' ')),
  edits: fc.array(edit, { minLength: 1, maxLength: 2 }),
  group: fc.constantFrom('g', 'g', 'g', 'g', 'h', undefined),
  back: fc.constantFrom(0, 0, 0, 0, 1, 2, 5),
  force: fc.boolean(),
});
const steps = fc.array(step, { minLength: 80, maxLength: 100 });

function edited(note, { field, other, value }) {
  if (!note || field === 'note') return note && !value ? undefined : (note ?? BLANK_NOTE);
  const toggled = (cell) => ({ [cell]: note[cell] ? undefined : true });
  const cells = {
    x: { x: value },
    count: { count: note.count + (value ?? -1) },
    tags: toggled(`tags/${value ?? 0}`),
    style: { [`style/${other < 'c' ? 'k' : 'l'}`]: value },
    parent: { parent: value === 1 ? other : undefined },
    owner: { owner: value && other },
    link: { link: value ? other : null },
    links: toggled(`links/${other}`),
  };
  return without({ ...note, ...cells[field] });
}

/** Version 1 has other names for a plain field, a counter, a set and a reference. */
const OLD_NAMES = { x: 'oldX', count: 'oldCount', tags: 'oldTags', link: 'oldLink' };
const NEW_NAMES = Object.fromEntries(Object.entries(OLD_NAMES).map(([name, old]) => [old, name]));
const renamed = (record, names) =>
  Object.fromEntries(Object.entries(record).map(([field, value]) => [names[field] ?? field, value]));
const shaped = (model, record) => (model.migrated ? record : renamed(record, OLD_NAMES));

const kindsOf = (policy) => [
  notesKind(policy, { collections: { notes: collection({ fields: renamed(FIELDS, OLD_NAMES) }) } }),
  notesKind(policy, {
    collections: { notes: collection({ fields: FIELDS }) },
    version: 2,
    migrations: { 2: { records: { notes: (note) => renamed(note, NEW_NAMES) } } },
  }),
];

/** One step as the model takes it, and as a command. */
function take(model, { actor, verb, edits, group, back, force }) {
  if (verb === 'set') {
    const changes = Object.fromEntries(edits.map((each) => [each.id, edited(model.notes[each.id], each)]));
    const notes = Object.fromEntries(
      Object.entries(changes).map(([id, note]) => [id, note ? shaped(model, recordOf(note)) : null]),
    );
    return [model.edit(actor, changes, group), 'set', { notes }];
  }
  if (verb === 'revert') {
    const target = model.log.at(-1 - back);
    return target
      ? [model.revertEvent(actor, target, force), 'history.revert', { seq: target.seq, force }]
      : [];
  }
  const args = back ? { entry: model.stacksOf(actor)[verb].at(-1 - back)?.first.entry ?? 'none' } : {};
  return [model.move(actor, verb, back), `history.${verb}`, args];
}

const mapped = (notes, each) =>
  Object.fromEntries(Object.entries(notes).map(([id, note]) => [id, each(note, id)]));
const byPath = (list) => list?.toSorted((a, b) => a.path.localeCompare(b.path));

const sorted = (value) => (Array.isArray(value) ? value.toSorted((a, b) => a.localeCompare(b)) : value);

function play(policy, script, migrationAt, seen) {
  const [v1, v2] = kindsOf(policy);
  const log = new Forge(v1);
  const model = new NaiveFields({ ...policy, roles: { alice: 'owner', bob: 'owner', carol: 'owner' } });
  for (const [at, each] of script.entries()) {
    if (at === migrationAt) {
      log.migrate(v2);
      model.migrate();
    }
    const { actor, verb, group } = each;
    if (verb === 'reload') log.model = new Model(without(log.model.save()));
    const [expected, type, args] = verb === 'reload' ? [] : take(model, each);
    if (!type) continue;
    const made = log.run(type, args, { actor, group });
    if (typeof expected === 'object') {
      const [{ seq, entry, outcome, skipped, joins }] = made;
      expect([outcome, byPath(skipped)]).toEqual([expected.outcome, byPath(expected.skipped)]);
      Object.assign(expected, { seq, entry });
      const words = [
        outcome,
        joins && 'joined',
        made[0].migratedTarget && `migrated ${verb}`,
        expected.repeated && 'repeated',
        expected.target?.members && 'group',
      ];
      for (const word of [...words, ...(skipped ?? []).map(({ reason }) => reason)]) seen.add(word);
      // The laws replay the log, which is slow, so they are checked only where they have most to say.
      if (made[0].marks) checkFieldLaws(new MemoryLog(log.events), made);
    } else {
      expect(made.code ?? made).toEqual(expected ?? []);
    }
    expect(mapped(log.model.state.notes, (note) => mapped(note, sorted))).toEqual(
      mapped(model.notes, (note, id) => shaped(model, { ...recordOf(note), by: model.stamps[id] })),
    );
    const { undo, redo } = model.stacksOf(actor);
    expect(summarize(log.model.history(`user:${actor}`))).toMatchObject({
      undo: undo.length,
      redo: redo.length,
      nextUndo: undo.length ? { entry: undo.at(-1).first.entry } : null,
    });
  }
  return log;
}

test.each([
  { conflict: 'fail', depth: 4 },
  { conflict: 'skip', depth: Infinity },
  { conflict: 'refuse', depth: 25 },
])(
  'random histories under %o, with a migration in the middle, are what the model makes of them, and verify',
  async (policy) => {
    const seen = new Set();
    const property = async (script, migrationAt) => {
      const { fault, trusted } = await verdictOn(play(policy, script, migrationAt, seen));
      expect([fault, trusted.invalidSkips]).toEqual([undefined, 0]);
    };
    await fc.assert(fc.asyncProperty(steps, fc.integer({ min: 20, max: 60 }), property), {
      seed: Number(SEED),
      numRuns: Number(RUNS),
      endOnFailure: true,
    });
    const skips = policy.conflict === 'refuse' ? [] : ['gone', 'invalid'];
    expect([...seen]).toEqual(
      expect.arrayContaining([
        'applied',
        'joined',
        'group',
        'repeated',
        'changed',
        'migrated undo',
        'migrated revert',
        ...skips,
      ]),
    );
  },
  600_000,
);

test('references to ids in any script verify', async () => {
  const log = new Forge(trackerKind());
  for (const id of ['Über', '日本語', '🙂', 'é'.repeat(128)]) {
    const changes = [
      { put: 'labels', id, record: {} },
      { put: 'issues', id, record: { parent: id, labels: [id] } },
    ];
    log.run('write', { changes });
    log.run('write', { changes: [{ remove: 'labels', id }] });
    expect(log.run('history.undo')).toMatchObject([{ outcome: 'applied' }]);
  }
  expect((await verdictOn(log)).fault).toBeUndefined();
});

describe('a forged event fails verification', () => {
  const bob = { actor: 'bob' };
  /** Changes what an event writes to a field, and so keeps its inverse exact. */
  const writing = (field, value) => (fact) => ({
    ...fact,
    writes: fact.writes.map((op) => (op.path.endsWith(`/${field}`) ? { ...op, value } : op)),
  });
  const only = (text) => (fact) => ({
    ...fact,
    writes: fact.writes.filter(({ path }) => path.startsWith(text)),
    inverse: fact.inverse.filter(({ path }) => path.startsWith(text)),
  });
  const set = (log, fields, options) => log.run('set', { id: 'a', fields }, options);
  const undo = (log, lie) => log.run('history.undo', {}, { lie });
  const merged = (field, own, theirs, forged) => (log) => {
    set(log, { [field]: own });
    set(log, { [field]: theirs }, bob);
    return undo(log, writing(field, forged));
  };
  const forgeries = {
    'a counter that loses another’s vote': merged('votes', 1, 2, 0),
    'a set that loses another’s item': merged('watchers', [1], [1, 2], []),
    'a map that loses another’s key': merged('style', { a: 1 }, { a: 1, b: 2 }, {}),
    'an undo with an old stamp': (log) =>
      set(log, { votes: 1 }) && undo(log, writing('updatedAt', log.events[1].at)),
    'an action with another’s stamp': (log) => set(log, { votes: 1 }, { lie: writing('updatedBy', 'eve') }),
    'a value that does not fit': (log) => set(log, { votes: 1 }, { lie: writing('votes', '1') }),
    'a removal without its cascade': (log) =>
      log.run('write', { changes: [{ remove: 'issues', id: 'a' }] }, { lie: only('/issues') }),
    'an undo that hides what it takes back': (log) =>
      set(log, { votes: 1 }) && undo(log, (fact) => ({ ...fact, marks: undefined })),
    'a vote taken back twice'(log) {
      const [{ seq }] = set(log, { votes: 1 });
      const marks = log.model.save().marks;
      log.run('history.revert', { seq }, bob);
      log.model = new Model({ ...log.model.save(), marks });
      return undo(log);
    },
    'an action that clears a mark'(log) {
      const [{ seq }] = set(log, { votes: 1 });
      const [revert] = log.run('history.revert', { seq }, bob);
      const marks = { [seq]: [revert.seq, 0] };
      return set(log, { title: 'A' }, { lie: (fact) => ({ ...fact, outcome: 'applied', marks }) });
    },
    'an action that drops the declarations': (log) =>
      set(log, { votes: 1 }, { lie: (fact) => ({ ...fact, declarations: { fields: {} } }) }),
    'a revert of a vote that was undone while it was plain'(log) {
      const [{ seq }] = set(log, { likes: 1 });
      undo(log);
      const { fields } = log.kind.declarations;
      log.kind = {
        ...log.kind,
        declarations: { fields: { ...fields, issues: { ...fields.issues, likes: 'counter' } } },
      };
      set(log, { likes: 5 }, bob);
      log.model = new Model({ ...log.model.save(), declaredAt: 1 });
      return log.run('history.revert', { seq });
    },
    'an undo of only the end of a group'(log) {
      for (const votes of [1, 2]) set(log, { votes }, { group: 'g' });
      return undo(log, writing('votes', 1));
    },
    'an event that joins another group'(log) {
      const [{ seq, entry }] = set(log, { votes: 1 }, { group: 'g' });
      return set(log, { votes: 2 }, { group: 'h', lie: (fact) => ({ ...fact, entry, joins: seq }) });
    },
  };

  test.each(Object.keys(forgeries))('%s', async (name) => {
    const log = new Forge(trackerKind());
    const changes = [
      { put: 'issues', id: 'a', record: { votes: 0, watchers: [], style: {} } },
      { put: 'comments', id: 'c', record: { issue: 'a' } },
    ];
    log.run('write', { changes }, bob);
    const [{ seq }] = forgeries[name](log);
    expect((await verdictOn(log)).fault?.seq).toBe(seq);
  });
});
