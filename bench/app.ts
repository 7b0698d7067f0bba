/** The session list in Chromium: how soon it is usable, and what one action costs, on a short list and a long one. */
import { DESKTOP, closePages, openApp } from '../test/support/browser.js';
import { median, percentile, report, scale, startServer, waitFor } from './harness/index.js';
import { Wire, createSessions } from './harness/wire.js';

/** Runs in the page: notes when the first row is painted, and while `rendered` is set, the rows that React renders. */
const PROBES = `
  window.painted = () => new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => resolve(performance.now());
    port2.postMessage(0);
  });
  window.usable = new Promise((resolve) => {
    const look = () => (document.querySelector('[data-session]') ? resolve(painted()) : requestAnimationFrame(look));
    look();
  });
  const PERFORMED_WORK = 1;
  const walk = (fiber) => {
    for (; fiber; fiber = fiber.sibling) {
      const isRow = fiber.memoizedProps?.isTabStop !== undefined;
      if (isRow && fiber.flags & PERFORMED_WORK) rendered.add(fiber.memoizedProps.id);
      if (fiber.child !== fiber.alternate?.child) walk(fiber.child);
    }
  };
  window.__REACT_DEVTOOLS_GLOBAL_HOOK__ = {
    supportsFiber: true,
    inject: () => 1,
    onCommitFiberRoot: (_, root) => window.rendered && walk(root.current),
  };
  // The work starts with a frame, so that no wait for the screen's refresh is counted.
  window.inFrame = (work) => new Promise((resolve) => requestAnimationFrame(() => {
    const start = performance.now();
    work();
    resolve(painted().then((end) => end - start));
  }));
`;

const press = (key: object) =>
  `document.activeElement.dispatchEvent(new KeyboardEvent('keydown', ${JSON.stringify({ ...key, bubbles: true, cancelable: true })}))`;

const UNDO = press({ key: 'z', ctrlKey: true });
const SCROLL = `const list = document.querySelector('.session-list'); list.scrollTop += 120; list.dispatchEvent(new Event('scroll'))`;

/** In this order, each round leaves the list as it found it. */
const STEPS = [
  ['Bookmark', press({ key: 'b' })],
  ['Undo it', UNDO],
  ['Archive', press({ key: 'e' })],
  ['Undo it', UNDO],
  ['Move down', press({ key: 'ArrowDown', altKey: true })],
  ['Undo it', UNDO],
  ['Scroll a frame', SCROLL],
];

async function timeToUsable(page, { cached }: { cached: boolean }): Promise<number> {
  const times: number[] = [];
  for (let round = 0; round < scale(3, 1); round++) {
    const { origin } = new URL(page.url());
    if (!cached) {
      await page.goto(`${origin}/icon.svg`);
      const browser = await page.context().newCDPSession(page);
      await browser.send('Storage.clearDataForOrigin', {
        origin,
        storageTypes: 'indexeddb,service_workers,cache_storage',
      });
      await browser.send('Network.clearBrowserCache');
    }
    await page.goto(origin);
    times.push(await page.evaluate('usable'));
    await waitFor('the service worker', () => page.evaluate('navigator.serviceWorker.controller !== null'));
  }
  return median(times);
}

/** Each step's times, and how many rows it rendered in a first round that is not timed. */
async function timeSteps(page) {
  const results = STEPS.map(() => ({ times: [] as number[], rows: 0 }));
  for (let round = 0; round <= scale(20, 2); round++) {
    await page.evaluate(`document.querySelector('.session-list').scrollTop = 0`);
    await page.getByRole('list', { name: 'Sessions' }).locator('[data-session=s3] a').focus();
    for (const [at, [, work]] of STEPS.entries()) {
      await page.evaluate(`window.rendered = ${round ? 'undefined' : 'new Set()'}`);
      const time = await page.evaluate(`inFrame(() => { ${work} })`);
      // The server's answer arrives meanwhile, and whatever that renders is counted.
      await page.waitForTimeout(round ? 30 : 300);
      if (round) results[at]!.times.push(time);
      else results[at]!.rows = await page.evaluate('rendered.size');
    }
  }
  return results;
}

export default async function app() {
  const server = await startServer();
  const opening: (string | number)[][] = [];
  for (const size of [100, scale(10_000, 500)]) {
    const user = await server.user();
    const wire = await Wire.open(user);
    await createSessions(wire, size);
    wire.socket.close();

    const page = await openApp(user, DESKTOP);
    await page.addInitScript(PROBES);
    opening.push([
      `${size}`,
      await timeToUsable(page, { cached: false }),
      await timeToUsable(page, { cached: true }),
    ]);
    const results = await timeSteps(page);
    report(
      `${size.toLocaleString('en')} rows: milliseconds from input to painted frame`,
      ['', 'Median', 'p95', 'Rows rendered'],
      results.map(({ times, rows }, at) => [
        STEPS[at]![0]!,
        median(times),
        percentile(times, 0.95),
        `${rows}`,
      ]),
    );
    await closePages();
  }
  report(
    'Milliseconds from opening the app to its first painted row',
    ['Rows', 'First visit', 'Later visit'],
    opening,
  );
}
