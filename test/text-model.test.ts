/** Text in the engine and the verifier, against a model with one identity for each character. */
import { join } from 'node:path';
import fc from 'fast-check';
import { withExport } from '#audit/export-file';
import { verify } from '#audit/verify';
import { modelWithTexts } from '#engine/text/model';
import { LoadedStream } from '#log';
import { FORGE_PUBLIC_KEY, Forge } from './support/forge.js';
import { NaiveText } from './support/naive-text.js';
import { pagesKind } from './support/pages-kind.js';
import { tempFolder } from './support/scratch.js';

const { SEED = 19, RUNS = 6 } = process.env;
const file = join(tempFolder(), 'log.jsonl');
const verdictOn = (log) => withExport(log.save(file), (opened) => verify(opened, { key: FORGE_PUBLIC_KEY }));
const path = '/pages/p/body';
const FIRST = 'One 😀 two.';

function start() {
  const log = new Forge(pagesKind({ history: { depth: Infinity } }));
  const [{ seq }] = log.run('write', { changes: [{ put: 'pages', id: 'p', record: { body: FIRST } }] });
  return { log, naive: new NaiveText(FIRST, seq), first: seq, text: () => log.model.get('pages', 'p').body };
}

const USERS = ['ada', 'bob', 'cy'];
const stepOf = (verbs) =>
  fc.record({
    actor: fc.constantFrom(...USERS),
    verb: fc.constantFrom(...verbs.split(' ')),
    behind: fc.constantFrom(0, 0, 0, 1, 2, 7, 40, 1000),
    group: fc.constantFrom('g', 'g', 'h', undefined),
    edits: fc.array(
      fc.tuple(fc.nat(999), fc.constantFrom(0, 0, 0, 1, 1, 4), fc.constantFrom('', 'a', 'b', 'é😀', '👍🏽 x')),
      { minLength: 1, maxLength: 3 },
    ),
  });

/** Random edits, made to fit a text of this many characters. */
function fitted(edits, length) {
  let end = 0;
  return edits
    .map(([place, ...rest]) => [place % (length + 1), ...rest])
    .sort((a, b) => a[0] - b[0])
    .map(([place, most, insert]) => {
      const at = Math.max(place, end);
      end = Math.min(length, at + most);
      return [at, end - at, insert];
    });
}

function take({ log, naive, first, text }, { actor, verb, behind, group, edits }) {
  if (verb === 'restart') {
    log.model = modelWithTexts(JSON.parse(JSON.stringify(log.model.save())));
  } else if (verb === 'remove') {
    log.run('write', { changes: [{ remove: 'pages', id: 'p' }] });
    log.run('history.undo');
  } else if (verb === 'edit') {
    const base = [...naive.versions.keys()].findLast((seq) => seq <= Math.max(first, log.model.seq - behind));
    const fitting = fitted(edits, naive.versions.get(base).length);
    const made = log.run('text.edit', { path, base, edits: naive.inUnits(base, fitting) }, { actor, group });
    expect(made).toHaveLength(naive.edit(actor, base, fitting, group) ? 1 : 0);
  } else {
    const made = log.run(`history.${verb}`, {}, { actor });
    expect(made[0]?.outcome ?? made.code).toBe(naive.move(actor, verb) ? 'applied' : `nothing_to_${verb}`);
  }
  naive.keep(log.model.seq);
  expect(text()).toBe(naive.value);
}

/** A load leaves texts' values until its end, and must come to the same as a fold of each event. */
function expectSameReplay(events) {
  const [folded, replayed] = [new LoadedStream('pages:a'), new LoadedStream('pages:a')];
  for (const event of events) {
    folded.apply(event, 0);
    replayed.replay(event, 0);
  }
  Array.from(replayed.endReplay());
  expect(JSON.stringify(replayed.model.save())).toBe(JSON.stringify(folded.model.save()));
}

test('a text with thousands of scattered edits keeps them all, and loses them all to undo', () => {
  const { log, text } = start();
  let expected = FIRST;
  for (let n = 1; n <= 4000; n++) {
    // Offsets from 7 on are past the emoji.
    const at = n % 5 ? 7 + ((n * 7919) % (expected.length - 7)) : expected.length;
    const [remove, insert] = [n % 3 || at === expected.length ? 0 : 1, `${n % 97}`];
    log.run(
      'text.edit',
      { path, base: log.model.seq, edits: [[at, remove, insert]] },
      { group: `g${n >> 9}` },
    );
    expected = expected.slice(0, at) + insert + expected.slice(at + remove);
  }
  expect([text(), log.model.texts.valueAt(path)]).toEqual([expected, expected]);
  log.run('history.undo', { steps: 8 });
  expect(text()).toBe(FIRST);
});

test('thousands of scattered edits can be reverted in any order, singly and in bulk', () => {
  const { log, text } = start();
  const letters = new Map();
  for (let n = 0; n < 3000; n++) {
    const letter = String.fromCharCode(0x4e00 + n);
    const edits = [[7 + ((n * 7919) % (n + 3)), 0, letter]];
    letters.set(log.run('text.edit', { path, base: log.model.seq, edits })[0].seq, letter);
  }
  const seqs = [...letters.keys()];
  let expected = text();
  for (let n = 0; n < 300; n++) {
    const seq = seqs[(n * 1237) % seqs.length];
    log.run('history.revert', { seq });
    expect(text()).toBe((expected = expected.replace(letters.get(seq), '')));
    letters.delete(seq);
  }
  log.run('revertAll', { seqs: [...letters.keys()] });
  expect(text()).toBe(FIRST);
});

test('three users’ edits, on stale bases and across restarts, agree with the model and verify', async () => {
  const steps = fc.array(stepOf(`${'edit '.repeat(12)}undo undo undo redo redo restart remove`), {
    minLength: 300,
    maxLength: 300,
  });
  await fc.assert(
    fc.asyncProperty(steps, async (all) => {
      const page = start();
      for (const step of all) take(page, step);
      expect((await verdictOn(page.log)).fault).toBeUndefined();

      const seqs = page.log.events
        .filter(({ seq, entry }) => entry && seq > page.first)
        .map(({ seq }) => seq);
      page.log.run('revertAll', { seqs });
      expect(page.text()).toBe(FIRST);
      expect((await verdictOn(page.log)).fault).toBeUndefined();
      for (let end = 2; end <= page.log.events.length; end += 37)
        expectSameReplay(page.log.events.slice(0, end));
    }),
    { seed: Number(SEED), numRuns: Number(RUNS), endOnFailure: true },
  );
});

test('undoing everything, in any interleaving, gives the first text', () => {
  const steps = fc.array(stepOf('edit'), { minLength: 40, maxLength: 40 });
  fc.assert(
    fc.property(steps, fc.infiniteStream(fc.constantFrom(...USERS)), (all, turns) => {
      const page = start();
      const { naive } = page;
      const authors = new Map(naive.all.map((each) => [each, undefined]));
      for (const step of all) {
        // Nobody deletes another's insertion.
        const now = naive.versions.get(page.log.model.seq);
        const mayRemove = fitted(step.edits, now.length).every(([at, remove]) =>
          now.slice(at, at + remove).every((each) => (authors.get(each) ?? step.actor) === step.actor),
        );
        if (mayRemove) take(page, { ...step, behind: 0 });
        for (const each of naive.all) if (!authors.has(each)) authors.set(each, step.actor);
      }
      while (USERS.some((user) => naive.stacksOf(user).undo.length))
        take(page, { actor: turns.next().value, verb: 'undo' });
      expect(page.text()).toBe(FIRST);
    }),
    { seed: Number(SEED), numRuns: Number(RUNS), endOnFailure: true },
  );
});

test('a string that became a text verifies, with what was undone before and after', async () => {
  const log = new Forge(pagesKind({ collections: { pages: {} } }));
  const put = (id) =>
    log.run('write', { changes: [{ put: 'pages', id, record: { body: FIRST } }] }, { actor: 'zoë' });
  for (const id of ['p', 'é']) put(id);
  log.migrate(pagesKind({ version: 2 }));
  log.run('text.edit', { path, base: log.model.seq, edits: [[4, 2, 'ü']] });
  log.run('history.undo', {}, { actor: 'zoë' });
  expect(log.model.state.pages).toEqual({ p: { body: 'One ü two.', editedBy: 'alice' } });
  expect((await verdictOn(log)).fault).toBeUndefined();
});

describe('the verifier refuses', () => {
  const edit = (log, edits, options, base = log.model.seq) =>
    log.run('text.edit', { path, base, edits }, options);
  const withEdits = (patch, edits) => (fact) => ({
    ...fact,
    [patch]: fact[patch].map((op) => (op.op === 'edit' ? { ...op, edits } : op)),
  });
  const forgeries = {
    'an edit that is not where its base puts it'(log) {
      edit(log, [[0, 0, 'abc']]);
      return edit(log, [[3, 0, '!']], { lie: withEdits('writes', [[3, 0, '!']]) }, log.model.seq - 1);
    },
    'an inverse that restores other words': (log) =>
      edit(log, [[0, 3, '']], { lie: withEdits('inverse', [[0, 0, 'Ten']]) }),
    'an undo that takes another’s typing'(log) {
      edit(log, [[0, 0, 'ac']]);
      edit(log, [[1, 0, 'b']], { actor: 'bob' });
      return log.run('history.undo', {}, { lie: withEdits('writes', [[0, 3, '']]) });
    },
    'an undo that hides which characters it restores'(log) {
      edit(log, [[0, 3, '']]);
      return log.run('history.undo', {}, { lie: (fact) => ({ ...fact, textCauses: undefined }) });
    },
    'an action that takes an event back'(log) {
      const [{ seq }] = edit(log, [[0, 3, '']]);
      const textCauses = { [path]: { takesBack: [seq] } };
      return edit(log, [[0, 0, 'One']], { lie: (fact) => ({ ...fact, textCauses }) });
    },
    'an edit of a field that is no text': (log) =>
      edit(log, [[0, 0, 'x']], {
        lie: (fact) => ({ ...fact, writes: [{ ...fact.writes[0], path: '/pages/p/title' }] }),
      }),
  };

  test.each(Object.keys(forgeries))('%s', async (name) => {
    const { log } = start();
    const [{ seq }] = forgeries[name](log);
    expect((await verdictOn(log)).fault?.seq).toBe(seq);
  });
});
