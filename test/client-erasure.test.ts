import { WebSocket } from 'ws';
import { createClient, memoryStorage } from '#client';
import { startServer, waitFor } from './support/index.js';

test('a client’s storage drops what was erased, in streams that it has open and in those that it has not', async () => {
  const server = await startServer();
  const user = await server.user();
  const [shut, entries] = [await user.create('space'), new Map()];
  const connect = () =>
    createClient({
      url: server.url,
      getToken: () => user.token,
      socket: (url) => new WebSocket(url),
      storage: memoryStorage(entries),
    });
  const holders = () => [...entries].filter(([, text]) => text.includes('Zebedee')).map(([key]) => key);
  const erase = ({ stream }) =>
    server.admin.post(`/v1/admin/streams/${stream}/erase`, { texts: ['zebedee'] });

  const earlier = connect();
  for (const { stream } of [user, shut]) {
    await earlier.open(stream).synced();
    await earlier.open(stream).run('session.create', { id: 'a', title: 'Zebedee' });
  }
  await earlier.close();
  expect(holders()).toHaveLength(2);
  await erase(shut);

  const client = connect();
  await client.open(user.stream).synced();
  await waitFor('the closed stream to go', () => holders().length === 1, 10_000);
  // As another tab would, which is closed before the erasure.
  entries.set(holders()[0].replace(/\d+$/, '1'), entries.get(holders()[0]));
  await erase(user);
  await waitFor('the open stream to go', () => !holders().length, 10_000);
  await client.close();
});

test('it drops a stream that is not open once its user has been removed, but not when the list can’t be read', async () => {
  const server = await startServer();
  const [owner, user, entries] = [await server.user(), await server.user(), new Map()];
  const team = await owner.create('space');
  await team.run('member.set', { user: user.name, role: 'viewer' });
  await team.run('session.create', { id: 'a', title: 'Zebedee' });
  const connect = (options = {}) =>
    createClient({
      url: server.url,
      getToken: () => user.token,
      socket: (url) => new WebSocket(url),
      storage: memoryStorage(entries),
      ...options,
    });
  const isHeld = () => [...entries.values()].some((text) => text.includes('Zebedee'));
  const earlier = connect();
  await earlier.open(team.stream).synced();
  await earlier.close();
  await team.run('member.set', { user: user.name, role: null });

  let asked = false;
  const cutOff = connect({ fetch: () => ((asked = true), Promise.reject(new Error('No network'))) });
  await cutOff.open(user.stream).synced();
  await waitFor('the request', () => asked);
  await cutOff.close();
  expect(isHeld()).toBe(true);

  const client = connect();
  await client.open(user.stream).synced();
  await waitFor('the stream to go', () => !isHeld(), 10_000);
  await client.close();
});
