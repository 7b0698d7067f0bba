/** Two people and one text, behind sockets that the tests hold up and cut. */
import { editorOf } from './editor.js';
import { waitFor } from './index.js';
import { startNetwork } from './network.js';
import { pagesKind } from './pages-kind.js';

const kind = pagesKind({
  access: { pages: { read: ({ record, who }) => (record.only ?? who.user) === who.user } },
});
const path = '/pages/p/body';

export let network;
/** Starts `network`. Give it to `beforeAll`. */
export async function serve() {
  network = await startNetwork({ kinds: [kind] });
}

export const put = (record, id = 'p') => ({ changes: [{ put: 'pages', id, record }] });
export const update = (fields) => ({ changes: [{ update: 'pages', id: 'p', fields }] });

export const SYNCS = [
  ['a whole stream', undefined],
  ['a stream of queries', 'queries'],
];

/** Bob has a device and an editor. Ada works over REST. */
export async function startEditing(body, sync) {
  const ada = await (await network.user()).create('pages');
  const bob = await network.user();
  await ada.run('member.set', { user: bob.name, role: 'editor' });
  await ada.run('write', put({ body }));
  const device = network.device(bob);
  const open = async () => {
    const stream = device.client.open(ada.stream, kind, { sync });
    stream.query({ collection: 'pages', ids: ['p', 'new'] });
    await stream.ready();
    return { stream, editor: editorOf(stream) };
  };
  const { stream, editor } = await open();
  await stream.synced();
  const stored = async (id = 'p') => (await ada.state()).pages[id]?.body;
  const adaEdits = async (edits) => {
    const { seq } = await ada.get(ada.route('state'));
    return ada.run('text.edit', { path, base: seq, edits });
  };
  const sent = () =>
    device.links.flatMap((link) => link.sent).filter(({ data }) => data.type === 'text.edit');
  const settled = async (text, { stream: open, editor: shown } = { stream, editor }) => {
    device.set('online');
    await open.synced();
    expect(await stored()).toBe(text);
    await waitFor('the text', () => shown.text.value === text);
    expect(shown.shown).toBe(text);
  };
  return { ada, adaEdits, device, stream, editor, open, stored, sent, settled };
}
