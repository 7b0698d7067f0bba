/** `stream.text`, against the real server: typing, hearing others, and refusals. */
import { editorOf } from './support/editor.js';
import { waitFor } from './support/index.js';
import { network, put, serve, startEditing, SYNCS, update } from './support/text-editing.js';

const { jest } = import.meta;
afterEach(() => jest.restoreAllMocks());
beforeAll(serve);

describe.each(SYNCS)('in %s', (_, sync) => {
  const start = (body) => startEditing(body, sync);

  test('typing shows at once, and what is typed while one command is in flight is composed', async () => {
    const { stream, editor, sent, settled } = await start('<>');
    const values = [];
    editor.text.value$.subscribe((value) => values.push(value));
    const answers = ['a', 'b', '😀'].map((key, at) => editor.type([[1 + at, 0, key]]));
    expect(values).toEqual(['<>', '<a>', '<ab>', '<ab😀>']);
    expect(stream.state.pages.p.body).toBe('<ab😀>');
    expect(sent()).toHaveLength(1);
    await Promise.all(answers);
    expect(sent().map(({ data }) => data.args.edits)).toEqual([[[1, 0, 'a']], [[2, 0, 'b😀']]]);
    await settled('<ab😀>');
    expect([editor.heard, stream.history.undo]).toEqual([[], 1]);
  });

  test('a pause, a group and another command each start a new entry', async () => {
    const { device, stream, editor, settled } = await start('');
    device.set('offline');
    void editor.type([[0, 0, 'a']]);
    jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 5000);
    void editor.type([[1, 0, 'b']]);
    void stream.run('write', update({ title: 'T' }));
    void editor.type([[2, 0, 'c']]);
    void editor.type([[3, 0, 'd']], { group: 'paste' });
    jest.restoreAllMocks();
    await settled('abcd');
    for (const text of ['abc', 'ab', 'ab', 'a', '']) {
      const undone = stream.undo();
      expect(editor.shown).toBe(text);
      await undone;
    }
    await settled('');
  });

  test('another’s edit shows while a command is in flight, in the offsets of the value', async () => {
    const { adaEdits, device, editor, settled } = await start('one two');
    device.set('manual');
    void editor.type([[0, 0, 'A ']]);
    void editor.type([[9, 0, '!']]);
    await adaEdits([[4, 0, 'big ']]);
    await waitFor('her edit', () => (device.link.deliverDown(), editor.heard.length));
    expect([editor.heard, editor.shown]).toEqual([[[[6, 0, 'big ']]], 'A one big two!']);
    await settled('A one big two!');
    expect(editor.heard).toHaveLength(1);
  });

  test('a keystroke reaches another device as an edit, not as the whole text', async () => {
    const { adaEdits, device, editor } = await start('word '.repeat(2000));
    const before = device.link.received.length;
    await adaEdits([[5, 0, 'x']]);
    await waitFor('her edit', () => editor.heard.length);
    expect(device.link.received.slice(before).join('').length).toBeLessThan(2000);
  });

  test('keystrokes are stored as edits, and a reload offline shows them all', async () => {
    const { device, editor, open } = await start('word '.repeat(20_000));
    await editor.type([[0, 0, '>']]);
    await device.client.saved();
    const write = jest.spyOn(device.storage, 'write');
    for (let at = 1; at <= 40; at++) await editor.type([[at, 0, 'x']]);
    await device.client.saved();
    const values = write.mock.calls.flatMap(([changes]) => [...changes.values()]);
    expect(values.filter((value) => value?.length > 100_000).length).toBeLessThan(3);
    const { shown } = editor;
    device.set('offline');
    await device.reload();
    expect((await open()).editor.shown === shown).toBe(true);
  });

  test('deleted characters leave storage when the stream’s past is erased', async () => {
    const { ada, adaEdits, device, editor } = await start('Call Eve today');
    await adaEdits([[5, 4, '']]);
    await waitFor('the edit', () => editor.shown === 'Call today');
    const isStored = async () => (await device.storage.read('')).join().includes('Eve today');
    await device.client.saved();
    expect(await isStored()).toBe(true);
    await network.admin.post(`/v1/admin/streams/${ada.stream}/erase`, {});
    await waitFor('storage to drop them', async () => !(await isStored()));
  });

  test('each of two handles hears the other', async () => {
    const { stream, editor, settled } = await start('');
    const second = editorOf(stream);
    void editor.type([[0, 0, 'a']]);
    void second.type([[1, 0, 'b']]);
    expect([editor.heard, second.heard]).toEqual([[[[1, 0, 'b']]], [[[0, 0, 'a']]]]);
    await settled('ab');
  });

  test('when a subscriber edits or subscribes, everyone still hears each change once and in order', async () => {
    const { adaEdits, stream, editor, settled } = await start('one');
    const [closer, later] = [stream.text('pages', 'p', 'body'), []];
    closer.edits$.subscribe(([[at, , insert]]) => {
      if (insert !== '(') return;
      void closer.edit([[at + 1, 0, ')']]);
      later.push(editorOf(stream));
    });
    later.push(editorOf(stream));
    await adaEdits([[3, 0, '(']]);
    await waitFor('her edit', () => editor.heard.length);
    void editor.type([[0, 0, '(']]);
    await settled('()one()');
    expect(later.map(({ shown }) => shown)).toEqual(Array(3).fill('()one()'));
  });

  test('a subscriber may edit another text that the same event changed', async () => {
    const { ada, stream, editor } = await start('one');
    await stream.run('write', put({ body: 'a' }, 'new'));
    const [second, script] = [editorOf(stream, 'new'), stream.text('pages', 'new', 'body')];
    editor.text.edits$.subscribe(() => void script.edit([[script.value.length, 0, '!']]));
    const changes = ['p', 'new'].map((id) => ({ update: 'pages', id, fields: { body: 'a longer one' } }));
    await ada.run('write', { changes });
    await waitFor('her edit', () => editor.heard.length);
    expect([second.shown, second.text.value]).toEqual(['a longer one!', 'a longer one!']);
  });

  test('a text that started afresh gives all the typing back', async () => {
    const { ada, device, editor, settled } = await start('Old');
    device.set('offline');
    void editor.type([[3, 0, ' first']], { group: 'a' });
    void editor.type([[9, 0, ' second']], { group: 'b' });
    await ada.run('write', { changes: [{ remove: 'pages', id: 'p' }] });
    await ada.run('write', put({ body: 'New' }));
    await settled('New');
    expect(device.refusals.map(({ error }) => [error.code, /“(.*)”/.exec(error.detail)[1]])).toEqual([
      ['conflict', ' first'],
      ['conflict', ' second'],
    ]);
  });

  test('typing in a record that became hidden is refused, and tells nothing of it', async () => {
    const { ada, adaEdits, device, stream, editor, stored } = await start('Open');
    device.set('deaf');
    void editor.type([[4, 0, 'a']]);
    void editor.type([[5, 0, 'b']]);
    await waitFor('the commit', async () => (await stored()) === 'Opena');
    device.set('offline');
    await ada.run('write', update({ only: ada.name }));
    await adaEdits([[0, 0, 'SECRET']]);
    device.set('online');
    await stream.synced();
    expect([editor.shown, device.refusals.map(({ error }) => error.code)]).toEqual(['', ['not_found']]);
    expect(device.links.flatMap((link) => link.received).join()).not.toContain('SECRET');
  });

  test.each([
    ['past the end', [[9, 0, 'x']], 'invalid'],
    ['inside a surrogate pair', [[2, 0, 'x']], 'invalid'],
    [
      'out of order',
      [
        [1, 0, 'x'],
        [0, 0, 'y'],
      ],
      'invalid',
    ],
    ['with a lone surrogate', [[0, 0, '\ud83d']], 'invalid'],
    ['with a NUL', [[0, 0, '\0']], 'invalid'],
    ['too large', [[0, 0, 'x'.repeat(1_100_000)]], 'too_large'],
    ['too many', Array(10_001).fill([0, 0, 'x']), 'too_large'],
  ])('edits %s are refused alone', async (_, edits, code) => {
    const { editor, settled } = await start('😀');
    void editor.type([[0, 0, 'a']]);
    void editor.type([[3, 0, 'b']]);
    await expect(editor.text.edit(edits)).rejects.toMatchObject({ code });
    await editor.type([[4, 0, 'c']]);
    await settled('a😀bc');
  });

  test('a refused edit doesn’t take the place of the answer to the typing around it', async () => {
    const { editor } = await start('');
    void editor.type([[0, 0, 'a']]);
    const answer = editor.type([[1, 0, 'b']]);
    void editor.text.edit([[0, 0, 'x'.repeat(1_100_000)]]);
    expect(await editor.type([[2, 0, 'c']])).toBe(await answer);
  });

  test('a field that is not a text is refused at once', async () => {
    const { stream } = await start('');
    const [title, heard] = [stream.text('pages', 'p', 'title'), []];
    stream.text('pages', 'p', 'title').edits$.subscribe((edits) => heard.push(edits));
    await expect(title.edit([[0, 0, 'a']])).rejects.toThrow('/pages/p/title is not a text field');
    expect(heard).toEqual([]);
  });

  test.each([
    ['one two three', 7],
    ['The first line.\nA middle line.\nThe last line.', 18],
  ])('typing on an action’s unconfirmed text keeps its place among others’ edits: %j', async (body, at) => {
    const { adaEdits, device, stream, editor, settled } = await start(body);
    device.set('offline');
    void stream.run('append', { text: '?' }, { overwrite: true });
    void editor.type([[at, 0, '!']]);
    await adaEdits([
      [0, 0, '<<'],
      [body.length, 0, '>>'],
    ]);
    await settled(`<<${body.slice(0, at)}!${body.slice(at)}>>?`);
  });

  test('in a repetitive text too, while the others’ edits arrive as edits', async () => {
    const { adaEdits, device, stream, editor, settled } = await start('a\na\na\n');
    device.set('manual');
    void stream.run('append', { text: 'b' });
    void editor.type([[3, 0, '!']]);
    await adaEdits([[0, 0, 'a\n']]);
    await adaEdits([[0, 0, 'a\n']]);
    await settled('a\na\na\na!\na\nb');

    device.set('manual');
    void stream.run('write', update({ body: 'a a' }));
    void editor.type([[2, 1, 'c']]);
    await adaEdits([[0, 1, 'x']]);
    await settled('a c');
  });

  test('a missing record is empty, and can’t be edited', async () => {
    const { stream } = await start('');
    const text = stream.text('pages', 'new', 'body');
    expect(text.value).toBe('');
    await expect(text.edit([[0, 0, 'a']])).rejects.toMatchObject({ code: 'not_found' });
  });
});
