/** Real Chromium, on the built app. Kept out of `index.ts`, since only browser tests need Playwright. */
import { mkdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { describeIf, findProgram } from './programs.js';
import { atEnd, waitFor } from './scratch.js';

const require = createRequire(import.meta.url);
const executablePath = findProgram('chromium');

/** `describe`, where Chromium is on PATH. */
export const describeBrowser = (title, body) => describeIf(executablePath, 'Chromium')(title, body);

export const DESKTOP = { viewport: { width: 1440, height: 900 } };
export const PHONE = { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true };

const PATIENCE_MS = 45_000;

let launching;
const contexts = new Set();

function browser() {
  if (!launching) {
    launching = require('playwright-core').chromium.launch({ executablePath, args: ['--no-proxy-server'] });
    atEnd(async () => (await launching).close());
  }
  return launching;
}

/**
 * A page in a browser profile of its own. `page.problems` collects uncaught errors, breaches of the
 * content security policy and requests to origins other than its own and `otherOrigins`.
 */
export async function openPage(url, options = DESKTOP, otherOrigins = []) {
  const defaults = { locale: 'en-US', timezoneId: 'UTC', reducedMotion: 'reduce' };
  const context = await (await browser()).newContext({ ...defaults, ...options });
  contexts.add(context);
  context.setDefaultTimeout(PATIENCE_MS);
  const page = Object.assign(await context.newPage(), { problems: [] });
  page.on('pageerror', (error) => page.problems.push(error.stack));
  page.on(
    'console',
    (line) => /Content.Security.Policy/i.test(line.text()) && page.problems.push(line.text()),
  );
  page.on('request', (request) => {
    if (![new URL(url).origin, ...otherOrigins].includes(new URL(request.url()).origin))
      page.problems.push(`Asked for ${request.url()}`);
  });
  await page.goto(url);
  return page;
}

/** The app, signed in as a `TestUser` by a new link. `at` is an address within it, such as `#/studio`. */
export async function openApp(user, options = DESKTOP, at?) {
  const { url } = await user.post('/v1/sign-in/links', {});
  const page = await openPage(url, options);
  await page.getByRole('main').getByRole('searchbox').waitFor();
  if (at) await page.evaluate((hash) => (location.hash = hash), at);
  return page;
}

/** For `afterEach`: closes the pages that are open, and throws if any had a problem. */
export async function closePages() {
  const open = [...contexts];
  contexts.clear();
  const problems = open.flatMap((context) => context.pages().flatMap((page) => page.problems ?? []));
  await Promise.all(open.map((context) => context.close()));
  if (problems.length) throw new Error(problems.join('\n'));
}

/** Waits until `read` gives `wanted`, and otherwise fails showing what it gave last. */
export async function until(read, wanted) {
  let last;
  const same = async () => JSON.stringify((last = await read())) === JSON.stringify(wanted);
  await waitFor('a value', same, PATIENCE_MS).catch(() => {});
  expect(last).toEqual(wanted);
}

/** What axe finds wrong with the page as it is now, one line a rule. */
export async function accessibilityFaults(page) {
  await page.evaluate(
    `window.axe || (() => { ${readFileSync(require.resolve('axe-core/axe.min.js'), 'utf8')} })(), 0`,
  );
  const { violations } = await page.evaluate('axe.run({ resultTypes: ["violations"] })');
  return Array.from(violations, ({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html).join(' ')}`);
}

/** Saves the page, light and dark, in the folder that `SCREENSHOTS` names. Without it, does nothing. */
export async function screenshot(page, name) {
  const folder = process.env.SCREENSHOTS;
  if (!folder) return;
  mkdirSync(folder, { recursive: true });
  for (const colorScheme of ['dark', 'light']) {
    await page.emulateMedia({ colorScheme });
    const path = join(folder, `${name}-${page.viewportSize().width}-${colorScheme}.png`);
    await page.screenshot({ path, animations: 'disabled' });
  }
}

/** Drags a finger `dx` pixels sideways across an element. */
export async function swipe(locator, dx) {
  const { x, y, width, height } = await locator.boundingBox();
  const touch = await locator.page().context().newCDPSession(locator.page());
  const at = (part) => [{ x: x + width / 2 + dx * (part - 0.5), y: y + height / 2 }];
  await touch.send('Input.dispatchTouchEvent', { type: 'touchStart', touchPoints: at(0) });
  for (const part of [0.25, 0.5, 0.75, 1]) {
    await touch.send('Input.dispatchTouchEvent', { type: 'touchMove', touchPoints: at(part) });
  }
  await touch.send('Input.dispatchTouchEvent', { type: 'touchEnd', touchPoints: [] });
  await touch.detach();
}

/** Resolves once the page's earlier writes to IndexedDB are done, by queueing a read behind them. */
export const WRITES_DONE = `indexedDB.databases().then(([{ name }]) => new Promise((resolve) => {
  indexedDB.open(name).onsuccess = ({ target: { result } }) => {
    result.transaction(result.objectStoreNames).oncomplete = () => resolve(result.close());
  };
}))`;
