/** A conversation in Chromium, at a phone's size: how soon a short one and a long one show their last card. */
import { PHONE, closePages, openApp } from '../test/support/browser.js';
import { alternate, median, ratio, report, scale, startServer } from './harness/index.js';
import { Wire } from './harness/wire.js';

/** Runs in the page: goes to an address, and resolves to the milliseconds until a change card is painted. */
const open = (hash: string) => `new Promise((resolve) => {
  const start = performance.now();
  location.hash = ${JSON.stringify(hash)};
  const done = () => setTimeout(() => resolve(performance.now() - start));
  const look = () => (document.querySelector('.card.edit') ? done() : requestAnimationFrame(look));
  look();
})`;

/** The cards of one turn, again and again: a message, two edits, a reply and the end. */
function cardAt(conversation: string, at: number) {
  const run = `${conversation}-${Math.floor(at / 5)}`;
  const files = [{ path: `src/file-${at}.ts`, before: null, after: null, added: 3, removed: 1 }];
  const edit = { kind: 'edit', tool: 'Edit', files };
  const own = [
    { kind: 'message', text: `Make change ${at}` },
    edit,
    edit,
    { kind: 'reply', text: `I changed **two** files, as \`step ${at}\` needs.` },
    { kind: 'stop' },
  ][at % 5];
  return { at: new Date().toISOString(), folder: 'main', conversation, run, label: 'The run ended', ...own };
}

export default async function conversation() {
  const user = await (await startServer()).user();
  const sizes = { ten: 10, page: 100, long: scale(10_000, 300) };
  for (const [id, size] of Object.entries(sizes)) {
    // The socket stands in for a host, since only the cards matter here.
    const workspace = await user.create('workspace');
    const host = await Wire.open(workspace);
    await host.run('workspace.attach', { machine: 'bench', path: '/bench' });
    await host.pipeline(size, (at) => ['card.record', { card: cardAt(id, at) }]);
    host.socket.close();
    await user.run('session.create', { id, title: id, workspace: workspace.stream });
  }

  const page = await openApp(user, PHONE);
  const time = (id: string) => async (): Promise<number> => {
    await page.evaluate(`location.hash = '#/'`);
    await page.locator('.workspace').waitFor({ state: 'detached' });
    return page.evaluate(open(`#/sessions/${user.stream}/all/${id}`));
  };
  const samples = await alternate({ ten: time('ten'), page: time('page'), long: time('long') });
  await closePages();
  report(
    'Milliseconds from opening a conversation to its painted cards',
    ['Cards', 'Median', 'Against ten'],
    Object.entries(sizes).map(([id, size]) => {
      const took = median(samples[id]);
      return [size.toLocaleString('en'), took, ratio(took, median(samples.ten))];
    }),
  );
}
