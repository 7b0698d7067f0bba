import { chmodSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { anyEdits, openFolder, readFiles, writeFiles } from '../../../test/support/folders.js';
import { diffTrees, Folder, invert, planChanges, planRestore, planSwitch } from './index.js';

const text = (root, path) => readFileSync(join(root, path), 'latin1');

async function carryOut(folder, plan) {
  const result = await folder.checkout(plan);
  folder.settle();
  return result;
}

/** Makes edits, and gives them as changes. */
async function record({ root, store, folder }, edits) {
  const before = await folder.capture();
  writeFiles(root, edits);
  return diffTrees(store, before.tree, (await folder.capture()).tree);
}

test('any tree comes back exactly, by undo, redo and restore', async () => {
  let writes = 0;
  const property = async (versions) => {
    const { root, folder } = await openFolder();
    const saved = [];
    for (const edits of versions) {
      writeFiles(root, edits);
      saved.push({ tree: (await folder.capture()).tree, files: readFiles(root) });
    }
    let at = saved.at(-1);
    for (const version of [...saved.toReversed(), ...saved]) {
      const result = await carryOut(folder, await planSwitch(folder, at.tree, version.tree));
      writes += result.writes.length;
      expect(readFiles(root)).toEqual((at = version).files);
    }
    await carryOut(folder, await planRestore(folder, saved[0].tree));
    expect(readFiles(root)).toEqual(saved[0].files);
  };
  await fc.assert(fc.asyncProperty(fc.array(anyEdits, { minLength: 2, maxLength: 4 }), property), {
    seed: 6,
    numRuns: 30,
  });
  expect(writes).toBeGreaterThan(200);
});

test('undo takes out only its own change, byte for byte, and redo mirrors it', async () => {
  const opened = await openFolder({ a: Buffer.from('caf\xe9\r\n2\r\n3\r\n4\r\nend', 'latin1') });
  const { root, folder } = opened;
  const changes = await record(opened, {
    a: Buffer.from('th\xe9\r\n2\r\n3\r\n4\r\nend', 'latin1'),
    'new/b': '',
  });
  writeFiles(root, { a: { bytes: Buffer.from('th\xe9\r\n2\r\n3\r\n4\r\nmine ', 'latin1'), mode: 0o755 } });
  const edited = readFiles(root);

  const undo = await planChanges(folder, invert(changes));
  expect(undo.merged).toEqual(['a']);
  await carryOut(folder, undo);
  expect(readFiles(root)).toEqual({ a: '755 caf\xe9\r\n2\r\n3\r\n4\r\nmine ' });
  await carryOut(folder, await planChanges(folder, invert(undo.writes)));
  expect(readFiles(root)).toEqual(edited);
});

test('a conflict names its files and changes none', async () => {
  const opened = await openFolder({ a: '1\n', b: '1\n' });
  const changes = await record(opened, { a: '2\n', b: '2\n', c: '2\n' });
  writeFiles(opened.root, { b: 'mine\n', c: '2\nand mine\n' });
  const before = readFiles(opened.root);
  const result = await carryOut(opened.folder, await planChanges(opened.folder, invert(changes)));
  expect(result.conflicts.map(({ path }) => path).sort()).toEqual(['b', 'c']);
  expect(readFiles(opened.root)).toEqual(before);
});

test('a file edited between the preview and the write stops the checkout', async () => {
  const opened = await openFolder({ a: '1', b: '1' });
  const plan = await planChanges(opened.folder, invert(await record(opened, { a: '2', b: '2' })));
  writeFiles(opened.root, { a: 'late' });
  expect((await carryOut(opened.folder, plan)).conflicts).toEqual([{ path: 'a', reason: 'changed' }]);
  expect(readFiles(opened.root)).toEqual({ a: '644 late', b: '644 2' });
});

test('a restore never deletes or overwrites what either side did not capture', async () => {
  const { root, folder } = await openFolder(
    { '.gitignore': 'out/', 'out/kept': 'was ignored', shrinks: 'x'.repeat(200), grows: 'small' },
    { maxFileBytes: 100 },
  );
  const { tree } = await folder.capture();
  const survivors = { shrinks: 'now small', grows: 'y'.repeat(200), 'new/.env': 'A=1', 'new/.git/HEAD': 'x' };
  writeFiles(root, { ...survivors, '.gitignore': '', 'new/goes': '' });

  const plan = await planRestore(folder, tree);
  expect(plan.uncaptured.map(({ path }) => path).sort()).toEqual([
    'grows',
    'new/.env',
    'out/kept',
    'shrinks',
  ]);
  expect((await carryOut(folder, plan)).writes.map(({ path }) => path)).toEqual(['.gitignore', 'new/goes']);
  for (const [path, content] of Object.entries(survivors)) expect(text(root, path)).toBe(content);
  expect(text(root, 'out/kept')).toBe('was ignored');
});

test('a restore of some paths leaves the others', async () => {
  const { root, folder } = await openFolder({ 'src/a': '1', 'src2/a': '1' });
  const { tree } = await folder.capture();
  writeFiles(root, { 'src/a': '2', 'src/b': '2', 'src2/a': '2' });
  await carryOut(folder, await planRestore(folder, tree, ['src']));
  expect(readFiles(root)).toEqual({ src: 'folder', 'src/a': '644 1', src2: 'folder', 'src2/a': '644 2' });
});

test('a folder that holds something unsaved does not give way to a file', async () => {
  const { root, folder } = await openFolder({ a: 'file' });
  const { tree } = await folder.capture();
  writeFiles(root, { 'a/b': '', 'a/.env': 'A=1' });
  const result = await carryOut(folder, await planRestore(folder, tree));
  expect(result.conflicts).toEqual([{ path: 'a', reason: 'blocked' }]);
  expect(Object.keys(readFiles(root))).toEqual(['a', 'a/.env', 'a/b']);
});

test('an edit of a secret is undone from its private copy', async () => {
  const { root, folder } = await openFolder({ '.env': 'A=1' });
  const before = (await folder.snapshot(['.env'])).get('.env');
  writeFiles(root, { '.env': 'A=2' });
  const after = (await folder.snapshot(['.env'])).get('.env');
  const { writes } = await carryOut(
    folder,
    await planChanges(folder, invert([{ path: '.env', before, after }])),
  );
  expect(text(root, '.env')).toBe('A=1');
  expect(writes).toMatchObject([{ before: { private: true }, after: { private: true } }]);
});

test('missing content is an error, never a deletion', async () => {
  const { root, folder } = await openFolder({ a: 'here' });
  const before = (await folder.snapshot(['a'])).get('a');
  const plan = await planChanges(folder, [{ path: 'a', before, after: { ...before, hash: 'f'.repeat(64) } }]);
  expect((await carryOut(folder, plan)).conflicts).toEqual([{ path: 'a', reason: 'missing' }]);
  expect(text(root, 'a')).toBe('here');
});

test.each([
  [['../outside/x']],
  [['/x']],
  [['a/../../outside/x']],
  [['.git/config']],
  [['sub/.GIT/hooks/x']],
  [['door/x']],
  [['new', 'new/x']],
])('never writes to %j', async (paths) => {
  const { base, store, folder } = await openFolder({ door: { link: '../outside' }, '.git/HEAD': '' });
  writeFiles(base, { outside: { folder: true } });
  const link = { type: 'link', hash: store.put('../outside'), size: 10, mode: 0 };
  const writes = paths.map((path) => ({ path, before: null, after: link }));
  const plan = { writes, makeFolders: [], removeFolders: [], merged: [], conflicts: [], uncaptured: [] };
  const before = readFiles(join(base, 'root'));

  expect((await carryOut(folder, plan)).code).toBe('conflict');
  await carryOut(folder, {
    ...plan,
    writes: [],
    makeFolders: paths.slice(0, 2 - paths.length),
    removeFolders: ['../outside'],
  });
  expect(readFiles(join(base, 'outside'))).toEqual({});
  expect(readFiles(join(base, 'root'))).toEqual(before);
});

test('a checkout whose result could not be recorded is rolled back', async () => {
  const { root, folder } = await openFolder({ 'a/b': '1', empty: { folder: true } });
  const { tree } = await folder.capture();
  writeFiles(root, { a: 'file', 'c/d': '2', empty: null });
  const before = readFiles(root);
  await folder.checkout(await planRestore(folder, tree));
  await folder.rollBack();
  expect(readFiles(root)).toEqual(before);
  expect(await folder.recover()).toBeUndefined();
});

test('a long checkout lets other work run, shows its progress, and spares a file that is edited meanwhile', async () => {
  const files = (content) =>
    Object.fromEntries(Array.from({ length: 150 }, (_, n) => [`d/f${1000 + n}`, content]));
  const { root, folder } = await openFolder(files('old'));
  const { tree } = await folder.capture();
  writeFiles(root, files('new'));
  const plan = await planRestore(folder, tree);

  // A fast clock makes it pause after every file.
  const { now } = Date;
  let time = now();
  Date.now = () => (time += 20);
  const result = carryOut(folder, plan).finally(() => (Date.now = now));
  let ended = false;
  void result.then(() => (ended = true));
  while (!ended && !(folder.step?.label === 'Replacing files' && folder.step.done > 50))
    await new Promise((resolve) => setImmediate(resolve));
  expect(folder.step).toEqual({ label: 'Replacing files', done: 51, total: 150 });
  writeFiles(root, { 'd/f1149': 'mine' });
  expect(await result).toMatchObject({ ok: false, conflicts: [{ path: 'd/f1149', reason: 'changed' }] });
  expect(Object.keys(files('')).map((path) => text(root, path))).toEqual([...Array(149).fill('new'), 'mine']);
});

test.each([false, true])(
  'a private folder comes back private, after a restart too (watched: %s)',
  async (watch) => {
    const { base, root, store, folder } = await openFolder({}, { watch });
    const modeOf = (path) => statSync(join(root, path)).mode & 0o777;
    writeFiles(root, { 'open/mine/deep/a.txt': 'a', 'opened/b.txt': 'b' });
    chmodSync(join(root, 'opened'), 0o700);
    await folder.capture();
    chmodSync(join(root, 'open/mine'), 0o700);
    chmodSync(join(root, 'opened'), 0o755);
    const { tree } = await folder.capture();
    const usual = modeOf('open');
    for (const name of ['open', 'opened']) rmSync(join(root, name), { recursive: true });
    await folder.capture();
    await folder.close();

    const again = new Folder({ root, store, stateDir: join(base, 'state') });
    await carryOut(again, await planRestore(again, tree));
    expect(['open', 'open/mine', 'open/mine/deep', 'opened'].map(modeOf)).toEqual([
      usual,
      0o700,
      usual,
      usual,
    ]);
    await again.close();
  },
);
