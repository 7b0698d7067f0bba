/** Firefox and WebKit, driven over WebDriver. Each can reach one site and, where the system allows, nothing else. */
import { once } from 'node:events';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { Agent } from 'node:http';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { Builder } from 'selenium-webdriver';
import { ISOLATE } from './real-agent.js';
import { findProgram, runTethered } from './programs.js';
import { atEnd, freePort, ROOT, tempFolder, waitFor } from './scratch.js';

const firefox = findProgram('firefox-esr') ?? findProgram('firefox');
const geckodriver = findProgram('geckodriver', [join(ROOT, '.ci/tools/bin')]);
const miniBrowser = findProgram(
  'MiniBrowser',
  readdirSync('/usr/lib').map((arch) => `/usr/lib/${arch}/webkit2gtk-4.1`),
);

/** The driver turns off updates and telemetry. These turn off the rest, and send any stray request to the site's port. */
const quietFirefox = (sitePort) => ({
  'browser.region.network.url': '',
  'dom.push.connection.enabled': false,
  'media.gmp-manager.updateEnabled': false,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'network.dns.disablePrefetch': true,
  'network.trr.mode': 5,
  'network.proxy.type': 1,
  'network.proxy.failover_direct': false,
  'network.proxy.allow_bypass': false,
  'network.proxy.http': '127.0.0.1',
  'network.proxy.http_port': sitePort,
  'network.proxy.ssl': '127.0.0.1',
  'network.proxy.ssl_port': sitePort,
});

export const ENGINES = [
  {
    name: 'Firefox',
    needs: 'Firefox or geckodriver',
    found: firefox && geckodriver,
    command: (port) => [geckodriver, `--port=${port}`, '--websocket-port=0'],
    capabilities: (sitePort) => ({
      browserName: 'firefox',
      'moz:firefoxOptions': { binary: firefox, args: ['-headless'], prefs: quietFirefox(sitePort) },
    }),
  },
  {
    name: 'WebKit',
    needs: 'WebKitWebDriver, its MiniBrowser or xvfb-run',
    found: miniBrowser && findProgram('WebKitWebDriver') && findProgram('xvfb-run'),
    command: (port) => [
      'xvfb-run',
      '-a',
      '-s',
      '-screen 0 1440x1000x24',
      'WebKitWebDriver',
      `--port=${port}`,
    ],
    capabilities: () => ({
      browserName: 'MiniBrowser',
      'webkitgtk:browserOptions': { binary: miniBrowser, args: ['--automation'] },
    }),
  },
];

/** The browser's line to a port outside. While it is cut, every connection fails. */
async function startLine(path, port) {
  const open = new Set();
  let isCut = false;
  const server = createServer((socket) => {
    if (isCut) return socket.destroy();
    open.add(socket);
    pipeline(socket, connect(port, '127.0.0.1'), socket, () => open.delete(socket));
  });
  await once(server.listen(path), 'listening');
  atEnd(() => void server.close());
  return (cut) => {
    isCut = cut;
    if (cut) for (const socket of open) socket.destroy();
  };
}

/** Starts a browser with a new profile, in which `localhost:<sitePort>` leads to `targetPort`. It trusts any certificate. */
export async function startBrowser(engine, sitePort, targetPort) {
  const [folder, port] = [tempFolder(), await freePort()];
  const cut = await startLine(join(folder, 'site'), targetPort);
  const relay = [
    process.execPath,
    join(ROOT, 'test/support/driver-relay.js'),
    folder,
    `${port}`,
    `${sitePort}`,
  ];
  const [program, ...args] = [...ISOLATE, ...relay, ...engine.command(port)];
  const env = { PATH: process.env.PATH, HOME: folder, TMPDIR: folder, LANG: 'C.UTF-8', NO_AT_BRIDGE: '1' };
  const server = runTethered(program, args, { env });

  const builder = new Builder()
    .disableEnvironmentOverrides()
    .usingServer(`http://127.0.0.1:${port}`)
    .usingHttpAgent(new Agent({ socketPath: join(folder, 'driver') }))
    .withCapabilities({ acceptInsecureCerts: true, ...engine.capabilities(sitePort) });
  const driver = await waitFor(`${engine.name} to start`, () => {
    if (!server.running) throw new Error(`The driver of ${engine.name} ended: ${server.stderr}`);
    return builder.build().catch((error) => {
      if (!/ENOENT|ECONNRE|EPIPE/.test(error.message)) throw error;
    });
  });
  await driver.manage().window().setRect({ width: 1400, height: 900 });
  return new Browser(engine.name, driver, cut, server);
}

/** An XPath for the buttons, links and menu items that have this name. */
export const control = (name) =>
  `//*[self::button or self::a or @role="menuitem"][@aria-label="${name}" or normalize-space()="${name}"]`;

/** An XPath for the elements whose own text has these words. */
export const text = (words) => `//*[text()[contains(., "${words}")]]`;

function firstVisible(path) {
  const found = document.evaluate(path, document);
  for (let element; (element = found.iterateNext());) if (element.getClientRects().length) return element;
}

class Browser {
  constructor(name, driver, cut, server) {
    Object.assign(this, { name, driver, cut, server });
  }

  /** Runs a function in the page. */
  evaluate(code, ...args) {
    return this.driver.executeScript(code, ...args);
  }

  /** Waits for the first visible element at an XPath, and does `act` with it; again if the page was not ready for that. */
  async find(path, act = async (_element) => {}) {
    let problem = 'there is none';
    const attempt = async () => {
      const element = await this.evaluate(firstVisible, path);
      return element && (await act(element), true);
    };
    await waitFor(path, () => attempt().catch((error) => void (problem = error.message))).catch(async () => {
      await this.screenshot('failure');
      throw new Error(
        `${path}: ${problem}. The page says:\n${await this.evaluate('return document.body.innerText')}`,
      );
    });
  }

  click(path) {
    return this.find(path, (element) => element.click());
  }

  /** Focuses an element and types. A modifier stays down to the end. */
  type(path, ...keys) {
    return this.find(path, (element) => element.sendKeys(...keys));
  }

  async setOffline(isOffline) {
    this.cut(isOffline);
    // The browser can't see that the line is back, and the client's next retry may be seconds away.
    if (!isOffline) await this.evaluate('dispatchEvent(new Event("online"))');
  }

  /** Saves the window in the folder that `SCREENSHOTS` names. Without it, does nothing. */
  async screenshot(name) {
    const folder = process.env.SCREENSHOTS;
    if (!folder) return;
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${this.name}-${name}.png`), await this.driver.takeScreenshot(), 'base64');
  }

  async close() {
    await this.driver.quit();
    await this.server.stop();
  }
}
