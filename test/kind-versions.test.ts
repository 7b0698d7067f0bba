/** Changing a record's shape, in the engine and the verifier. */
import { join } from 'node:path';
import fc from 'fast-check';
import { verify } from '#audit/verify';
import { withExport } from '#audit/export-file';
import { Model } from '#engine';
import { testStream } from '#testing';
import { Forge } from './support/forge.js';
import { tempFolder } from './support/index.js';
import { toVersion2, trackerKind } from './support/versioned-kind.js';

const [v1, v2] = [trackerKind(1), trackerKind(2)];
const bob = { actor: 'bob' };
const migrating = (issues) => trackerKind(2, { migrations: { 2: { records: { issues } } } });

function atVersion1(...commands) {
  const stream = testStream(v1);
  stream.run('member.set', { user: 'bob', role: 'editor' });
  for (const command of commands) stream.run(...command);
  return stream;
}
const upgraded = (...commands) => testStream(v2, atVersion1(...commands).events);
const verdictOn = (log) => withExport(log.save(join(tempFolder(), 'log.jsonl')), (file) => verify(file, {}));

test('a stream is migrated by appended events, and its earlier ones stay as they were', () => {
  const old = atVersion1(['issue.add', { id: 'a', estimate: 3 }]);
  const { state, events } = testStream(v2, old.events);
  expect(state.issues).toEqual({ a: { points: 3, likes: 0, updatedBy: 'alice' } });
  expect(events.slice(0, 3)).toEqual(old.events);
  expect(new Set(events.slice(3).map(({ type }) => type))).toEqual(new Set(['stream.migrate']));
  expect(testStream(v2, events).events).toEqual(events);
});

test('old entries undo and redo in the new shape, each as whole records at its own time', () => {
  const stream = upgraded(
    ['issue.add', { id: 'a', first: 'Ada', last: 'Byron' }],
    ['issue.set', { id: 'a', first: 'Augusta' }],
    ['issue.set', { id: 'a', last: 'King' }],
    ['issue.remove', { id: 'a' }],
  );
  const names = (type) => Array.from({ length: 4 }, () => (stream.run(type), stream.state.issues.a?.name));
  expect(names('history.undo')).toEqual(['Augusta King', 'Augusta Byron', 'Ada Byron', undefined]);
  expect(names('history.redo')).toEqual(['Ada Byron', 'Augusta Byron', 'Augusta King', undefined]);
});

test('an old entry merges under its field’s new name, and still never overwrites', () => {
  const stream = upgraded(
    ['issue.add', { id: 'a' }],
    ['issue.estimate', { id: 'a', estimate: 5 }],
    ['issue.vote', { id: 'a' }],
  );
  stream.run('issue.vote', { id: 'a' }, bob);
  stream.run('issue.score', { id: 'a', points: 8 }, bob);
  expect(stream.run('history.undo')).toMatchObject([{ outcome: 'applied' }]);
  expect(stream.run('history.undo')).toMatchObject([{ outcome: 'failed', skipped: [{ reason: 'changed' }] }]);
  expect(stream.state.issues.a).toMatchObject({ likes: 1, points: 8 });
});

test('a revert of an old event gives the new shape, and takes a merged change back once', () => {
  const stream = upgraded(
    ['issue.add', { id: 'a' }],
    ['issue.estimate', { id: 'a', estimate: 5 }],
    ['issue.vote', { id: 'a' }],
  );
  stream.run('history.revert', { seq: 4 });
  expect(stream.state.issues.a).toEqual({ points: 0, likes: 1, updatedBy: 'alice' });
  stream.run('issue.vote', { id: 'a' }, bob);
  stream.run('history.revert', { seq: 5 }, bob);
  expect(stream.state.issues.a.likes).toBe(1);
  expect(stream.refusal('history.revert', { seq: 5 }).detail).toContain('already been taken back');
});

test.each([
  [['counter', 'counter', 'counter'], 'has already been taken back'],
  [[undefined, 'counter', 'counter'], 'was made under version 1'],
  [[undefined, undefined, 'counter'], 'was made under version 1'],
  [['counter', undefined, 'counter'], 'was made under version 1'],
])('where the versions declare %j, a vote undone under the second %s', ([first, ...later], detail) => {
  const declaring = (version, fields) => trackerKind(version, { collections: { issues: { fields } } });
  const log = new Forge(declaring(1, { votes: first }));
  log.run('issue.add', { id: 'a' });
  const [{ seq }] = log.run('issue.vote', { id: 'a' });
  log.migrate(declaring(2, { likes: later[0] }));
  log.run('history.undo');
  log.migrate(declaring(3, { likes: later[1] }));
  log.model = new Model(JSON.parse(JSON.stringify(log.model.save())));
  log.run('issue.vote', { id: 'a' });
  expect(log.run('history.revert', { seq }).detail).toContain(detail);
});

test('a command goes through the migrations after its version, and a later version is unavailable', () => {
  const stream = upgraded(['issue.add', { id: 'a' }]);
  stream.run('issue.estimate', { id: 'a', estimate: 2 }, { version: 1 });
  expect(stream.state.issues.a.points).toBe(2);
  expect(stream.refusal('issue.estimate', { id: 'a', estimate: 2 }).code).toBe('invalid');
  expect(stream.refusal('issue.estimate', { id: 'a' }, { version: 1 }).detail).toMatch(/points/);
  expect(stream.refusal('issue.new', {}, { version: 3 }).code).toBe('unavailable');
  expect(testStream(v1, stream.events).refusal('issue.vote', { id: 'a' }).code).toBe('unavailable');
});

test('several versions are crossed at once, and a group ends at a migration', () => {
  const double = { records: { issues: (issue) => ({ ...issue, points: issue.points * 2 }) } };
  const v4 = trackerKind(4, { migrations: { ...v2.migrations, 4: double } });
  const drag = { group: 'drag' };
  const old = atVersion1(
    ['issue.add', { id: 'a' }],
    ...[1, 2].map((estimate) => ['issue.estimate', { id: 'a', estimate }, drag]),
  );
  const stream = testStream(v4, old.events);
  stream.run('issue.score', { id: 'a', points: 9 }, drag);
  expect([1, 2].map(() => (stream.run('history.undo'), stream.state.issues.a.points))).toEqual([4, 0]);
});

test.each([
  ['throws', ({ title }) => title.trim(), /\/issues\/a: .*trim/],
  ['returns nothing', () => {}, /\/issues\/a: it must return the record/],
  ['changes its input', (issue) => Object.assign(issue, { points: 1 }), /\/issues\/a: .*points/],
  ['makes what JSON would lose', ({ size }) => ({ points: size * 2 }), /\/issues\/a: .*NaN/],
  ['breaks a declaration', () => ({ likes: 'many' }), /likes of “a” in issues must be a number/],
])('a migration that %s names the record', (_, issues, cause) => {
  expect(() => testStream(migrating(issues), atVersion1(['issue.add', { id: 'a' }]).events)).toThrow(cause);
});

test('an entry whose record can’t be migrated fails, so that undo goes on', () => {
  const log = new Forge(v1);
  for (const id of ['a', 'odd']) log.run('issue.add', { id, title: id === 'a' ? 'A' : null });
  log.run('issue.remove', { id: 'odd' });
  log.migrate(migrating((issue) => ({ ...toVersion2(issue), title: issue.title.trim() })));
  expect([1, 2, 3].map(() => log.run('history.undo')[0].outcome)).toEqual(['failed', 'failed', 'applied']);
  return expect(verdictOn(log)).resolves.toMatchObject({ status: 'consistent' });
});

test('within a version, a declaration may be added but not changed or dropped', () => {
  const declaring = (fields) => testStream(trackerKind(1, { collections: { issues: { fields } } }), events);
  const { events } = testStream(trackerKind(1, { collections: { issues: { fields: { tags: 'set' } } } }));
  const add = ['issue.add', { id: 'a' }];
  expect(declaring({ tags: 'set', votes: 'counter' }).run(...add)).toHaveLength(1);
  expect(declaring({ tags: 'map' }).refusal(...add)).toMatchObject({
    code: 'internal',
    detail: expect.stringMatching(/tags.*new version/),
  });
  expect(declaring({}).refusal(...add).code).toBe('unavailable');
});

test.each([
  [{ version: 1.5 }, /version must be a whole number/],
  [{ migrations: { 3: {} } }, /migration 3 must be named by a version from 2/],
  [{ migrations: { 2: { record: {} } } }, /no field “record”/],
  [{ migrations: { 2: { records: { isues: toVersion2 } } } }, /names no collection: isues/],
  [{ migrations: { 2: { commands: { a: 'b' } } } }, /commands of the migration 2 must be functions/],
])('the definition %j is refused', (more, cause) => expect(() => trackerKind(2, more)).toThrow(cause));

test('a history with a migration anywhere in it ends as one that was at version 2 all along, and verifies', () => {
  const id = fc.constantFrom('a', 'b');
  const command = fc.oneof(
    fc.tuple(fc.constantFrom('issue.add', 'issue.vote', 'issue.vote', 'issue.remove'), fc.record({ id })),
    fc.tuple(fc.constant('issue.estimate'), fc.record({ id, estimate: fc.nat(3) })),
    fc.tuple(fc.constant('comment.add'), fc.record({ id, issue: id })),
    {
      weight: 2,
      arbitrary: fc.tuple(fc.constantFrom('history.undo', 'history.undo', 'history.redo'), fc.constant({})),
    },
  );
  const step = fc.tuple(
    command,
    fc.record({ actor: fc.constantFrom('alice', 'bob'), group: fc.constantFrom(undefined, 'g') }),
  );
  const steps = fc.array(step, { minLength: 10, maxLength: 30 });
  const property = fc.asyncProperty(
    steps,
    steps,
    fc.constantFrom(25, Infinity),
    async (before, after, depth) => {
      const [old, next] = [1, 2].map((version) => trackerKind(version, { history: { depth } }));
      const [migrated, always] = [new Forge(old), new Forge(next)];
      const play = ([[type, args], { actor, group }], phase) => {
        const [got, wanted] = [migrated, always].map((log) => {
          const scores = type === 'issue.estimate' && log.kind === next;
          const made = log.run(
            scores ? 'issue.score' : type,
            scores ? { id: args.id, points: args.estimate } : args,
            { actor, group: group && group + phase },
          );
          return made.code ?? made.map(({ outcome, skipped }) => ({ outcome, skipped }));
        });
        expect(got).toEqual(wanted);
      };
      for (const each of before) play(each, 1);
      migrated.migrate(next);
      for (const each of after) play(each, 2);
      expect(migrated.model.state).toEqual(always.model.state);
      expect((await verdictOn(migrated)).fault).toBeUndefined();
    },
  );
  return fc.assert(property, { seed: 17, numRuns: 60 });
});

describe('the verifier', () => {
  function migrated(lie?) {
    const log = new Forge(v1);
    log.run('issue.add', { id: 'a' });
    log.run('issue.estimate', { id: 'a', estimate: 5 });
    log.migrate(v2, lie);
    return log;
  }

  test('counts what a migration computed as taken on trust', async () => {
    const log = migrated();
    log.run('history.undo');
    expect(await verdictOn(log)).toMatchObject({
      status: 'consistent',
      trusted: { migrations: 2, inexactInverses: 0 },
    });
  });

  const promote = [{ op: 'replace', path: '/members/alice/role', value: 'viewer' }];
  const more = [{ op: 'replace', path: '/issues/a/points', value: 9 }];
  const after = (type, args, lie) => () => {
    const log = migrated();
    log.run(type, args, { lie: (fact) => ({ ...fact, ...lie }) });
    return log;
  };
  test.each([
    [
      'a migration that changes a member',
      () => migrated((fact) => ({ ...fact, writes: promote })),
      /may only/,
    ],
    [
      'an event of the old version',
      after('issue.vote', { id: 'a' }, { kindVersion: undefined }),
      /not of version 2/,
    ],
    [
      'an action that lowers the version',
      after('issue.vote', { id: 'a' }, { kindVersion: undefined, declarations: v1.declarations }),
      /no migration/,
    ],
    [
      'an undo that is not what it says its target was',
      after('history.undo', {}, { writes: more }),
      /not the inverse/,
    ],
    [
      'a migrated target with other records',
      after('history.undo', {}, { migratedTarget: { writes: promote, inverse: promote } }),
      /adds records/,
    ],
  ])('catches %s', async (_, forged, cause) =>
    expect((await verdictOn(forged())).fault.cause).toMatch(cause),
  );
});
