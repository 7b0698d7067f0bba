/** A host that goes away while a command from the terminal is with it. */
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { daemonFiles, daemonSocket } from '#local/daemon-files';
import { startServer, tempFolder, tempHome } from './support/index.js';
import { TestWorkspace } from './support/workspace.js';

let server, home, ws;
beforeAll(async () => {
  server = await startServer();
  home = tempHome();
});

beforeEach(async () => {
  ws = await TestWorkspace.attach(await server.user(), home, { 'a.txt': 'one' });
});

/** Has the next connection to the host go to `take`, which is given the host's own socket too. */
async function divertOnce(take) {
  const [real, path] = [daemonSocket(home, 'host'), join(tempFolder(), 'sock')];
  const { address } = daemonFiles(home, 'host');
  const relay = createServer({ pauseOnConnect: true }, (socket) => {
    writeFileSync(address, real);
    relay.close();
    take(socket, real);
  });
  await once(relay.listen(path), 'listening');
  writeFileSync(address, path);
}

const loseAnswer = () =>
  divertOnce((socket, real) => socket.pipe(connect(real)).once('data', () => socket.destroy()));

// Without a token of its own, the command goes straight to the host.
const checkpoint = () => ws.turnback(['workspace', 'checkpoint', 'mine'], { env: {} });
const taken = async () => (await ws.cards('kinds=checkpoint')).filter(({ name }) => name === 'mine').length;

test('a command whose answer is lost is not sent again', async () => {
  await loseAnswer();
  const { code, stderr } = await checkpoint();
  expect(await taken()).toBe(1);
  expect([code, stderr]).toEqual([1, expect.stringContaining('may have carried out the command')]);
});

// Only Linux tells the sender that its bytes were never read.
(process.platform === 'linux' ? test : test.skip)('a command that no host read is sent again', async () => {
  await divertOnce((socket) => socket.destroy());
  expect((await checkpoint()).code).toBe(0);
  expect(await taken()).toBe(1);
});

test('a question whose answer is lost is asked again', async () => {
  await loseAnswer();
  expect(await ws.log()).toEqual([]);
});
