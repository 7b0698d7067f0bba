/** `stream.text` across dropped sockets, snapshots and reloads. */
import { editorOf } from './support/editor.js';
import { waitFor } from './support/index.js';
import { put, serve, startEditing, SYNCS } from './support/text-editing.js';

beforeAll(serve);

describe.each(SYNCS)('in %s', (_, sync) => {
  const start = (body) => startEditing(body, sync);

  test('a long queue of offline entries lands in place, also if another edits while it is sent', async () => {
    const { adaEdits, device, editor, sent, settled } = await start('<|>');
    device.set('offline');
    const words = Array.from({ length: 150 }, (_, n) => `${n} `);
    for (const word of words) void editor.type([[editor.shown.length - 2, 0, word]], { group: word.trim() });
    void editor.type([[editor.shown.length, 0, '.']], { group: 'last' });
    await adaEdits([[0, 0, '[']]);
    device.set('online');
    await waitFor('some of them', () => sent().length > 10);
    await adaEdits([[0, 0, '{']]);
    await settled(`{[<${words.join('')}|>.`);
    expect(device.refusals).toEqual([]);
  });

  test('an edit that fills a command is answered after a reconnect', async () => {
    const { adaEdits, device, editor, settled } = await start('.'.repeat(10_000));
    device.set('offline');
    const word = 'x'.repeat(92);
    void editor.type(Array.from({ length: 10_000 }, (_, at) => [at, 0, word]));
    await adaEdits([[0, 0, '[']]);
    await settled(`[${`${word}.`.repeat(10_000)}`);
  });

  test('offline entries keep their places in a text that was deleted meanwhile', async () => {
    const { ada, adaEdits, device, editor, settled } = await start('One two.');
    device.set('offline');
    void editor.type([[4, 0, 'bi']], { group: 'a' });
    void editor.type([[6, 0, 'g ']], { group: 'b' });
    void editor.type([[3, 0, ',']], { group: 'c' });
    await adaEdits([[0, 8, '']]);
    await settled(',big ');
    await ada.run('history.undo');
    await settled('One, big two.');
  });

  test('offline entries are exact in a text that was deleted and restored meanwhile', async () => {
    const { ada, adaEdits, device, editor, settled } = await start('One two three.');
    device.set('offline');
    void editor.type([[0, 0, '> ']], { group: 'a' });
    void editor.type([[6, 3, '2']], { group: 'b' });
    await adaEdits([[0, 14, '']]);
    await ada.run('history.undo');
    await settled('> One 2 three.');
  });

  test('another’s edit counts once if the text comes back while a command asks what it missed', async () => {
    const { ada, adaEdits, device, stream, editor, settled } = await start('One two.');
    device.set('offline');
    void editor.type([[4, 0, 'bi']], { group: 'a' });
    void editor.type([[6, 0, 'g ']], { group: 'b' });
    await adaEdits([[0, 0, '?']]);
    device.set('manual');
    const { link } = await waitFor('a socket', () => !device.link.ended && device);
    await waitFor('the question', () => {
      if (link.up.some((frame) => frame.includes('textAt'))) return true;
      link.deliverUp();
      link.deliverDown();
    });
    const reach = ({ seq }) => waitFor('her event', () => (link.deliverDown(), stream.seq === seq));
    await reach(await ada.run('history.undo'));
    await reach(await adaEdits([[0, 0, '>>']]));
    await settled('>>One big two.');
  });

  test('unsent typing is rebased after a snapshot, and the editor hears only what changed', async () => {
    const { ada, adaEdits, device, editor, settled } = await start('One two three.');
    device.set('offline');
    void editor.type([[4, 0, 'big ']], { group: 'a' });
    void editor.type([[7, 0, 'ger']], { group: 'b' });
    await adaEdits([
      [0, 0, '['],
      [14, 0, ']'],
    ]);
    for (let n = 0; n < 9; n++) await ada.run('write', put({ body: String(n).repeat(1_000_000) }, 'large'));
    await settled('[One bigger two three.]');
    expect(editor.heard).toEqual([
      [
        [0, 0, '['],
        [21, 0, ']'],
      ],
    ]);
    expect(device.link.received.join()).toContain(sync ? 'stale' : 'snapshot');
  });

  test('undo and redo show at once offline, and typing goes on around them', async () => {
    const { adaEdits, device, stream, editor, settled } = await start('One two.');
    await editor.type([[4, 3, '']], { group: 'confirmed' });
    device.set('offline');
    void editor.type([[0, 0, 'abc ']], { group: 'a' });
    void editor.type([[1, 1, '']], { group: 'b' });
    const shown = ['undo', 'undo', 'undo', 'redo', 'undo'].map((move) => (void stream[move](), editor.shown));
    expect(shown).toEqual(['abc One .', 'One .', 'One two.', 'One .', 'One two.']);
    void editor.type([[5, 1, 'W']]);
    await adaEdits([
      [0, 0, '['],
      [5, 0, ']'],
    ]);
    await settled('[One tWo.]');
  });

  test('an undo that the device can’t compute waits for the server', async () => {
    const { device, editor, open, settled } = await start('One two.');
    await editor.type([[4, 0, 'big ']]);
    await device.reload();
    const again = await open();
    device.set('offline');
    void again.stream.undo();
    void again.editor.type([[12, 0, '!']]);
    expect(again.editor.shown).toBe('One big two.!');
    await settled('One two.!', again);
  });

  test('typing survives a reload, also when the stored state has moved past its base', async () => {
    const { adaEdits, device, stream, editor, open, settled } = await start('One two.');
    device.set('manual');
    void editor.type([[5, 0, 'a']], { group: 'a' });
    void editor.type([[0, 0, 'b']], { group: 'b' });
    const { seq } = await adaEdits([[4, 3, 'three']]);
    await waitFor('her edit', () => (device.link.deliverDown(), stream.seq === seq));
    device.set('offline');
    await device.reload();
    const again = await open();
    expect(again.editor.shown).toBe('bOne tawo.');
    void again.editor.type([[10, 0, 'c']]);
    await settled('bOne threea.c', again);
  });

  test('stored typing is sent even if nobody opens its stream again', async () => {
    const { adaEdits, device, editor, stored } = await start('One two.');
    device.set('offline');
    void editor.type([[4, 0, 'big ']], { group: 'a' });
    void editor.type([[7, 0, 'ger']], { group: 'b' });
    await adaEdits([[0, 3, 'Twenty']]);
    await device.reload();
    device.set('online');
    await waitFor('the typing', async () => (await stored()) === 'Twenty bigger two.');
  });

  test('a command whose answer was lost takes effect once', async () => {
    const { adaEdits, device, editor, stored, settled } = await start('.');
    device.set('deaf');
    void editor.type([[0, 0, 'a']]);
    void editor.type([[0, 1, 'bc']]);
    await waitFor('the commit', async () => (await stored()) === 'a.');
    await adaEdits([[0, 0, '[']]);
    device.set('offline');
    await settled('[bc.');
  });

  test('typing follows a record that was made offline, and an action that rewrote its text', async () => {
    const { device, stream, stored } = await start('');
    device.set('offline');
    void stream.run('write', put({ body: 'Draft' }, 'new'));
    const editor = editorOf(stream, 'new');
    void editor.type([[5, 0, ' one']]);
    void stream.run('write', { changes: [{ update: 'pages', id: 'new', fields: { body: 'Final one' } }] });
    void editor.type([[9, 0, '!']]);
    expect(editor.shown).toBe('Final one!');
    device.set('online');
    await stream.synced();
    expect([await stored('new'), editor.shown, device.refusals]).toEqual(['Final one!', 'Final one!', []]);
  });

  test('after a reload, an undo brings back a record with the typing that was queued before its removal', async () => {
    const { device, stream, editor, open, settled } = await start('One');
    device.set('offline');
    void editor.type([[3, 0, ' two']]);
    void stream.run('write', { changes: [{ remove: 'pages', id: 'p' }] });
    void stream.run('write', put({ body: 'New' }));
    void editor.type([[3, 0, '!']]);
    for (let n = 0; n < 3; n++) void stream.undo();
    const { shown } = editor;
    await device.reload();
    const again = await open();
    expect(again.editor.shown).toBe(shown);
    await settled('One two', again);
  });
});
