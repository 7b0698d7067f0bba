/** How sockets end, and what one user may take. The server is in this process, so a share can be filled by hand. */
import { SYSTEM } from '#server';
import { PER_USER } from '../libs/server/src/limits/user-limits.js';
import { TestDevice, waitFor } from './support/index.js';
import { startNetwork } from './support/network.js';

let network;
beforeAll(async () => (network = await startNetwork()));

const newUser = () => network.user();
const usageOf = ({ name }) => network.services.userLimits.usageOf({ actor: name });
const create = (client, id) => client.attempt('task.create', { id, title: id }, { id });
const idsUpTo = (count) => Array.from({ length: count }, (_, n) => `s${n}`);
const commandsOf = async (user) => (await user.events()).slice(1).map(({ command }) => command);
const idle = (user) =>
  waitFor('the user’s share to empty', () => Object.values(usageOf(user)).every((count) => count === 0));

/** Keeps a stream's commands waiting until the function that it resolves to is called. */
const hold = ({ stream }) =>
  new Promise((held) => void network.services.dispatcher.read(SYSTEM, stream, () => new Promise(held)));

describe('a client that pipelines and closes without waiting', () => {
  /** Resolves once the client has seen the socket close. */
  async function sendAndClose(user, send) {
    const device = await TestDevice.open(network.url, user.stream);
    device.send('hello', { token: user.token });
    await send(device);
    device.socket.close();
    await device.closed();
  }

  test.each([1, 1500])('has all of its %i commands run, in order', async (count) => {
    const user = await newUser();
    const ids = idsUpTo(count);
    await sendAndClose(user, (device) => ids.forEach((id) => void create(device, id)));
    await waitFor(
      'the commands',
      async () => (await user.get(user.route(`events?after=${count}`))).events[0],
    );
    expect(await commandsOf(user)).toEqual(ids);
    await idle(user);
  });

  /** The second command waits in the inbox behind the first, which is for another stream. */
  async function leaveBehind(user, ...command) {
    const other = await user.create('tasks');
    const release = await hold(other);
    await sendAndClose(user, async (device) => {
      await device.next('welcome');
      device.send('command', { stream: other.stream, id: 'first', type: 'history.undo' });
      void device.attempt(...command);
    });
    return release;
  }

  test('has none come to life after what it went on to do elsewhere', async () => {
    const user = await newUser();
    await create(user, 'a');
    const unarchive = ['task.unarchive', { ids: ['a'] }, { id: 'no-op' }];
    const release = await leaveBehind(user, ...unarchive);
    expect((await user.run(...unarchive)).events).toEqual([]);
    await user.run('task.archive', { ids: ['a'] });
    release();
    await idle(user);
    expect((await user.state()).tasks.a.archived).toBe(true);
  });

  test('has none run once its token is revoked', async () => {
    const user = await newUser();
    const release = await leaveBehind(user, 'task.create', { id: 'a', title: 'a' });
    await network.revoke(user);
    release();
    await idle(user);
    expect((await network.services.log.reader.head(user.stream)).seq).toBe(1);
  });

  test('is told for good, on its return, which of them committed', async () => {
    const user = await newUser();
    const ids = idsUpTo(900);
    const release = await hold(user);
    await sendAndClose(user, (device) => ids.forEach((id) => void create(device, id)));
    const returning = user.device('back', { pending: ids });
    release();
    const device = await returning;
    await waitFor('the first socket to be done', () => usageOf(user).sockets === 1 && !usageOf(user).frames);
    expect(await commandsOf(user)).toEqual(device.frames[1].data.committed);
  });
});

describe('at the cap on', () => {
  test('a user’s sockets, the next is refused, and nobody else’s', async () => {
    const [user, other] = [await newUser(), await newUser()];
    usageOf(user).sockets = PER_USER.sockets - 1;
    const last = await user.device();
    await expect(user.device()).rejects.toThrow(`${PER_USER.sockets} sockets`);
    await other.device();
    last.close();
    await waitFor('its place to be free', () => usageOf(user).sockets < PER_USER.sockets);
    await user.device();
  });

  test('a user’s subscriptions, the next is refused until one ends', async () => {
    const user = await newUser();
    const { stream } = await user.create('tasks');
    usageOf(user).subscriptions = PER_USER.subscriptions - 1;
    const device = await user.device();
    device.send('subscribe', { stream });
    expect(await device.next('error')).toMatchObject({ stream, code: 'too_large' });
    device.send('unsubscribe', { stream: user.stream });
    device.send('subscribe', { stream });
    expect(await device.next('snapshot')).toMatchObject({ stream });
  });

  test('a user’s open requests, the next is refused until one is answered', async () => {
    const [user, other] = [await newUser(), await newUser()];
    await idle(user);
    usageOf(user).requests = PER_USER.requests - 1;
    const release = await hold(user);
    const last = create(user, 'a');
    await waitFor('the request to arrive', () => usageOf(user).requests === PER_USER.requests);
    expect((await user.request('GET', '/v1/me')).body).toMatchObject({ status: 429, code: 'rate_limited' });
    await other.get('/v1/me');
    release();
    expect((await last).seq).toBe(2);
    await waitFor('its place to be free', () => usageOf(user).requests < PER_USER.requests);
  });

  test('a user’s commands in flight, the rest wait, and others are served', async () => {
    const [user, other] = [await newUser(), await newUser()];
    const [device, ids] = [await user.device(), idsUpTo(PER_USER.frames + 50)];
    const release = await hold(user);
    const answers = Promise.all(ids.map((id) => create(device, id)));
    await waitFor('the share to fill', () => usageOf(user).frames >= PER_USER.frames);
    expect((await create(await other.device(), 'a')).seq).toBe(2);
    expect(usageOf(user).frames).toBe(PER_USER.frames);
    release();
    expect((await answers).map(({ seq }) => seq)).toEqual(ids.map((_, n) => n + 2));
  });

  test('a stream’s waiting commands, the next is unavailable', async () => {
    const user = await newUser();
    const { dispatcher } = network.services;
    const release = await hold(user);
    const checked = dispatcher.check(SYSTEM, user.stream, { id: 'filler', type: 'history.undo' });
    // As from a socket that has closed, so that they are dropped and not run.
    const origin = { gone: true, isBehind: () => true };
    const filler = { checked, sender: SYSTEM, reply() {}, origin, late: true };
    for (let n = 0; n < 50_000; n++) dispatcher.submit(filler);
    expect(await create(user, 'a')).toMatchObject({
      status: 503,
      detail: expect.stringContaining('too many'),
    });
    release();
    await user.state();
    expect((await create(user, 'a')).seq).toBe(2);
  });
});
