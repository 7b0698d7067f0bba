/** The app's main journeys in Firefox and WebKit, all through nginx with TLS. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { By, Key } from 'selenium-webdriver';
import { until, WRITES_DONE } from '../support/browser.js';
import { NGINX, startNginx } from '../support/faults/nginx.js';
import { describeIf, freePort, startServer, tempFolder, tempHome, turnback } from '../support/index.js';
import { saved, withSessions } from '../support/session-list.js';
import { control, ENGINES, startBrowser, text } from '../support/webdriver.js';
import { TestWorkspace } from '../support/workspace.js';

const COMPOSER = '//textarea[@aria-label="Message"]';
const row = (title) => `//*[@data-session][.//*[text()="${title}"]]`;

let starting;
/** One server and one proxy for both browsers. */
const site = () =>
  (starting ??= (async () => {
    const port = await freePort();
    const url = `https://localhost:${port}`;
    const server = await startServer({ env: { TURNBACK_PUBLIC_URL: url } });
    return { url, port, server, proxy: await startNginx([server], { tls: true }), hostHome: tempHome() };
  })());

for (const engine of ENGINES) {
  describeIf(engine.found && NGINX, `nginx, ${engine.needs}`)(`the app in ${engine.name}`, () => {
    let url, server, hostHome, browser, driver, alice;
    beforeAll(async () => {
      const { port, proxy, ...rest } = await site();
      ({ url, server, hostHome } = rest);
      browser = await startBrowser(engine, port, proxy.port);
      driver = browser.driver;
    });
    afterAll(() => browser?.close());

    const titles = () =>
      browser.evaluate(() =>
        [...document.querySelectorAll('[data-session] .title')].map((it) => it.textContent),
      );
    const shows = (...wanted) => until(titles, wanted);
    const pressOn = (title, ...keys) => browser.type(`${row(title)}//a`, ...keys);
    const draft = () => browser.evaluate('return document.querySelector("textarea").value');
    const overflowOf = (selector) =>
      browser.evaluate(
        (css) => document.querySelector(css).scrollWidth - document.querySelector(css).clientWidth,
        selector,
      );
    async function pick(title, item) {
      await browser.find(row(title), (it) => driver.actions().move({ origin: it }).perform());
      await browser.click(row(title) + control('More actions'));
      await browser.click(
        `//*[@role="menu"]//*[@role="menuitem"][starts-with(normalize-space(), "${item}")]`,
      );
    }
    const writesDone = () => browser.evaluate(`return ${WRITES_DONE}`);

    /** Signs a new user in by a link, and starts to collect the page's uncaught errors. */
    async function signIn(linkFor = (user) => user.post('/v1/sign-in/links', {})) {
      alice = await withSessions(await server.user(), 'One', 'Two');
      const link = (await linkFor(alice)).url;
      await driver.get('about:blank');
      await driver.get(link);
      await browser.find(text(alice.name));
      await shows('One', 'Two');
      await browser.evaluate(() => {
        window.problems = [];
        for (const type of ['error', 'unhandledrejection', 'securitypolicyviolation'])
          addEventListener(type, (it) =>
            problems.push(`${type}: ${it.message ?? it.reason ?? it.blockedURI}`),
          );
      });
      return link;
    }
    afterEach(async () => {
      await browser.setOffline(false);
      expect(await browser.evaluate('return window.problems ?? []')).toEqual([]);
    });

    test('it pairs, and undo and redo follow the user between devices', async () => {
      const link = await signIn(async ({ env }) => (await turnback(['pair', '--json'], { env })).json);
      expect(link.startsWith(`${url}/#code=`)).toBe(true);
      await pressOn('One', 'e');
      await saved(alice, 'One', 'archived', true);
      await pressOn('Two', Key.CONTROL, 'z');
      await shows('One', 'Two');
      await pressOn('Two', Key.CONTROL, Key.SHIFT, 'z');
      await saved(alice, 'One', 'archived', true);
      await until(async () => (await alice.events()).at(-1).kind, 'redo');
      await alice.run('history.undo');
      await shows('One', 'Two');

      await pick('Two', 'Rename');
      await browser.type('//*[@role="dialog"]//input', 'Zwei', Key.ENTER);
      await saved(alice, 'Two', 'title', 'Zwei');
      await browser.screenshot('list');
      await browser.click(control('Pair a device'));
      await browser.find('//*[@role="dialog"]//input');
      await browser.screenshot('pair');
    });

    test('a new session takes a message with a file, and typing is undone first', async () => {
      await signIn();
      await browser.click(control('New session'));
      await browser.type('//*[@role="dialog"]//input', 'Three', Key.ENTER);
      await browser.type(COMPOSER, 'x');
      await browser.type(COMPOSER, Key.CONTROL, 'z');
      await until(draft, '');
      await shows('One', 'Two', 'Three');

      const file = join(tempFolder(), 'notes.txt');
      writeFileSync(file, 'notes');
      await driver.findElement(By.css('input[type=file]')).sendKeys(file);
      await browser.find(control('Remove notes.txt'));
      const height = () => browser.evaluate('return document.querySelector("textarea").offsetHeight');
      const oneLine = await height();
      await browser.type(COMPOSER, 'Read', Key.SHIFT, Key.ENTER);
      await browser.type(COMPOSER, 'this');
      expect(await height()).toBeGreaterThan(oneLine);
      await browser.click(control('Send'));
      await browser.find(`//*[@role="log"]${text('notes.txt')}`);
      const sent = async () => (await alice.events()).find(({ type }) => type === 'session.message')?.text;
      await until(sent, 'Read\nthis');
      await browser.screenshot('message');
    });

    test('offline, it undoes, reloads and takes over a closed tab’s change, and each lands once', async () => {
      await signIn();
      await pressOn('One', 'e');
      await saved(alice, 'One', 'archived', true);
      await until(() => browser.evaluate('return !!navigator.serviceWorker.controller'), true);
      await browser.setOffline(true);
      await browser.find(text('Offline.'));
      await pressOn('Two', Key.CONTROL, 'z');
      await browser.find(text('1 change waiting'));
      await writesDone();
      // WebDriver's own reload bypasses the service worker in Firefox.
      await browser.evaluate('setTimeout(() => location.reload())');
      await until(() => browser.evaluate('return !!window.problems').catch(() => true), false);
      await shows('One', 'Two');
      await browser.find(text('1 change waiting'));
      await browser.screenshot('offline');

      const first = await driver.getWindowHandle();
      await driver.switchTo().newWindow('tab');
      await driver.get(url);
      await pressOn('Two', 'b');
      await browser.find(text('1 change waiting'));
      await writesDone();
      await driver.close();
      await driver.switchTo().window(first);

      await browser.setOffline(false);
      await saved(alice, 'Two', 'bookmarked', true);
      await saved(alice, 'One', 'archived', false);
      const kinds = (await alice.events()).slice(3).map(({ kind, type }) => `${kind} ${type}`);
      expect(kinds.sort()).toEqual(['do session.archive', 'do session.bookmark', 'undo session.archive']);
    });

    test('an agent’s edit is undone from its card, in a narrow window', async () => {
      await signIn();
      const workspace = await TestWorkspace.attach(alice, hostHome, { 'a.txt': 'old\n' });
      const agent = workspace.agent();
      await agent.turn({ 'a.txt': 'new\n' }, 'Change it');
      await driver.manage().window().setRect({ width: 500, height: 850 });
      await browser.find(row('Change it'));
      await browser.screenshot('narrow');
      await browser.click(`${row('Change it')}//a`);
      await browser.click('//article[@aria-label="Edited a.txt"]//button');
      await browser.click(`//article${control('Undo')}`);
      await browser.find(`//*[@role="alertdialog"]${text('old')}`);
      await browser.screenshot('question');
      expect(await overflowOf('[role=alertdialog] > .stack')).toBe(0);
      await browser.click(`//*[@role="alertdialog"]${control('Undo')}`);
      await browser.find('//article[@aria-label="You undid the change to a.txt"]');
      expect(workspace.read('a.txt')).toBe('old\n');
      await browser.screenshot('card');
      expect(await overflowOf('html')).toBe(0);
    });
  });
}
