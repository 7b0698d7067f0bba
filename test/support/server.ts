import { randomUUID } from 'node:crypto';
import { BIN, cleanEnv, tempHome } from './cli.js';
import { runTethered } from './programs.js';
import { waitFor } from './scratch.js';
import { TestUser } from './user.js';

export const ADMIN_TOKEN = 'an-admin-token-for-tests-and-nothing-else';

/** The built server, as a process of its own. One per file is enough: give each test new users. */
export class TestServer {
  port = 0;

  constructor(home, env, bin, args = []) {
    Object.assign(this, { home, env, bin, args });
  }

  /** Starts it; after `stop`, on the same port and data. */
  async start() {
    const env = cleanEnv({ TURNBACK_HOME: this.home, TURNBACK_ADMIN_TOKEN: ADMIN_TOKEN, ...this.env });
    const args = [this.bin, 'serve', '--json', '--port', `${this.port}`, ...this.args];
    const started = (this.process = runTethered(process.execPath, args, { env, signal: 'KILL' }));
    await waitFor('the server to listen', () => started.stdout.includes('\n') || !started.running);
    // While it was down, the system may have lent its port to some outgoing connection.
    if (!started.running && /already in use/.test(started.stderr)) return this.start();
    if (!started.running) throw new Error(`The server did not start: ${started.stderr}`);
    this.url = JSON.parse(started.stdout).url;
    this.port = Number(new URL(this.url).port);
    return this;
  }

  /** Resolves to the exit code. */
  stop(signal = 'SIGTERM') {
    return this.process.stop(signal);
  }

  /** What it has logged since it last started. */
  get log() {
    return this.process.stderr;
  }

  get admin() {
    return new TestUser({ server: this, name: 'admin', token: ADMIN_TOKEN });
  }

  /** A user with a new token, acting on their home space. */
  async user(name = `user-${randomUUID().slice(0, 8)}`) {
    const { id, token } = await this.admin.post('/v1/admin/tokens', { user: name });
    const user = new TestUser({ server: this, name, token, tokenId: id });
    return user.on((await user.get('/v1/me')).home);
  }
}

/** Starts the built server on a free port: on the embedded database, unless `env` names another. */
export function startServer({ home = tempHome(), env = {}, bin = BIN, args = [] } = {}) {
  return new TestServer(home, env, bin, args).start();
}
