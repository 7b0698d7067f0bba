/** What a client shows, whom it signs in, and what it stores. */
import { firstValueFrom } from 'rxjs';
import { memoryStorage } from '#client';
import { waitFor } from './support/scratch.js';
import { tasks } from './support/tasks-kind.js';
import {
  commandsSent,
  home,
  joined,
  loseAnswers,
  network,
  reloaded,
  rename,
  serve,
  start,
} from './support/client-tasks.js';

beforeAll(serve);

describe('the view', () => {
  test('shows a command at once, and keeps the identity of all that it left alone', async () => {
    const { stream } = await start();
    const before = stream.state;
    const pending = stream.run('task.archive', { ids: ['a'] });
    const shown = stream.state;
    expect(pending.predicted[0].label).toBe('Archived “a”');
    expect([before.tasks.a.archived, shown.tasks.a.archived]).toEqual([false, true]);
    expect(shown.tasks.b).toBe(before.tasks.b);
    expect(shown.items).toBe(before.items);
    expect(stream.history.nextUndo.entry).toBe(pending.id);
    await pending;
    expect(stream.state).toBe(shown);
  });

  test('tells its observers of a command before run returns, and of a long loop’s together', async () => {
    const { stream } = await start();
    const titles = [];
    stream.state$.subscribe(({ tasks }) => titles.push(tasks.a.title));
    void rename(stream, 'first');
    expect(titles).toEqual(['a', 'first']);
    await Promise.all(Array.from({ length: 200 }, (_, i) => rename(stream, `t${i}`)));
    expect([titles.length, titles.at(-1)]).toEqual([18, 't199']);
    void rename(stream, 'next');
    expect(titles.at(-1)).toBe('next');
  });

  test('rolls a refused command back and says why', async () => {
    const { stream, device } = await start();
    const pending = rename(stream, '  ');
    expect(stream.state.tasks.a.title).toBe('  ');
    await expect(pending).rejects.toMatchObject({ code: 'invalid', detail: expect.stringMatching(/title/) });
    expect([stream.state.tasks.a.title, stream.history.undo]).toEqual(['a', 0]);
    expect(device.refusals).toMatchObject([{ restored: false, command: { id: pending.id } }]);
  });

  test('never loses a restored item to the late answer for its removal', async () => {
    const { stream, device } = await start();
    const item = (op, value?) => ({ writes: [{ op, path: '/items/x', value }], label: op });
    await stream.run('items.write', item('add', { n: 1 }));
    device.set('deaf');
    const removal = stream.run('items.write', item('remove'));
    const undo = stream.undo();
    const seen = [];
    stream.state$.subscribe(({ items }) => seen.push(items.x));
    await waitFor('both answers', () => device.link.down.length === 2);
    device.link.deliverDown(1);
    await removal;
    device.set('online');
    expect((await undo).outcome).toBe('applied');
    expect(seen).toEqual([{ n: 1 }]);
  });

  test('is emptied, with its cache, when the member is removed', async () => {
    const [owner, guest] = [await start(), await start()];
    await owner.stream.run('member.set', { user: guest.user.name, role: 'viewer' });
    const shared = guest.client.open(owner.stream.name, tasks);
    await shared.synced();
    await expect(shared.run('task.pin', { ids: ['a'] })).rejects.toMatchObject({ code: 'forbidden' });
    await owner.stream.run('member.set', { user: guest.user.name, role: null });
    await waitFor('the removal', () => shared.status.error);
    await expect(shared.ready()).rejects.toMatchObject({ code: 'not_found' });
    await guest.client.saved();
    expect(JSON.stringify(await guest.device.storage.read(''))).not.toContain(owner.stream.name);
  });

  test('starts over when its cursor is of another log', async () => {
    const { stream, device } = await start();
    await device.client.saved();
    const cached = await device.storage.read('cache');
    const forged = cached.map(([key, text]) => [
      key,
      text.replace(/"(hash|after)":"\w{8}/g, '"$1":"ffffffff').replaceAll('"title":"a"', '"title":"lost"'),
    ]);
    const truth = stream.state;
    await device.storage.write(new Map(forged));
    device.set('offline');
    const again = await reloaded(device);
    expect(again.state.tasks.a.title).toBe('lost');
    device.set('online');
    expect(await again.synced()).toEqual(truth);
  });
});

describe('following', () => {
  test('goes on from the new head when the log turns out shorter, as after a restore', async () => {
    const { stream, device } = await start();
    const { link } = device;
    const snapshot = await device.client.rest.state(stream.name);
    const hear = async (event, data) => {
      link.listeners.message({ data: JSON.stringify({ event, data }) });
      await firstValueFrom(stream.changes$);
    };
    await hear('snapshot', { ...snapshot, seq: snapshot.seq + 5 });
    const seen = [];
    stream.follow(stream.seq).subscribe(({ label }) => seen.push(label));
    await hear('snapshot', snapshot);
    await rename(stream, 'after');
    expect(seen).toEqual(['Renamed “a” to “after”']);
  });
});

describe('signing in', () => {
  test('a revoked token keeps the outbox, for that user only', async () => {
    const { user, stream, device, client } = await start();
    device.set('offline');
    void rename(stream, 'kept');
    await network.revoke(user);
    device.set('online');
    await device.until('the refusal', ({ connection }) => connection === 'unauthorized');
    expect(client.status).toMatchObject({ pending: 1, error: { code: 'unauthorized' } });

    device.user = await network.user();
    client.wake();
    await device.until('the other user', ({ identity }) => identity.user === device.user.name);
    await expect(stream.synced()).rejects.toMatchObject({ code: 'not_found' });
    expect([stream.state, client.status.pending, commandsSent(device)]).toEqual([undefined, 0, []]);

    device.user = await network.user(user.name);
    await device.reload();
    await device.until('the first user', ({ identity }) => identity?.user === user.name);
    expect((await home(device).synced()).tasks.a.title).toBe('kept');
  });

  test('another user’s token takes over a live socket', async () => {
    const { stream, device, client } = await start();
    device.user = await network.user();
    client.wake();
    await device.until('the other user', ({ identity }) => identity.user === device.user.name);
    expect(stream.state).toBeUndefined();
  });

  test('signing out erases the cache and keeps unsent commands', async () => {
    const { stream, device, client } = await start();
    device.set('offline');
    const pending = rename(stream, 'kept');
    await client.signOut();
    await expect(pending).rejects.toMatchObject({ code: 'unauthorized' });
    expect((await device.storage.read('')).map(([key]) => key.split('\n')[0])).toEqual(['outbox']);
    expect(stream.state).toBeUndefined();
    device.set('online');
    expect((await stream.synced()).tasks.a.title).toBe('kept');
  });
});

describe('storage', () => {
  test('when full it is reported, commands are still kept, and it recovers', async () => {
    const inner = memoryStorage();
    let full = false;
    const tooBig = (changes) => [...changes.keys()].some((key) => key.startsWith('cache'));
    const write = async (changes) => {
      if (full && tooBig(changes)) throw new Error('Quota exceeded');
      return inner.write(changes);
    };
    const { stream, device, client } = await start({ storage: { ...inner, write } });
    full = true;
    await rename(stream, 'one');
    device.set('offline');
    void rename(stream, 'two');
    await client.saved();
    expect(client.status.storageError).toMatch(/full or blocked: Quota exceeded/);
    expect(await inner.read('outbox')).toHaveLength(1);
    full = false;
    device.set('online');
    await stream.synced();
    await client.saved();
    expect(client.status.storageError).toBeUndefined();
    device.set('offline');
    expect((await reloaded(device)).state.tasks.a.title).toBe('two');
  });

  test('when blocked it is reported, and the client works without it', async () => {
    const blocked = () => Promise.reject(new Error('Access denied'));
    const { stream, client } = await start({ storage: { read: blocked, write: blocked } });
    expect(Object.keys(stream.state.tasks)).toEqual(['a', 'b']);
    expect(client.status.storageError).toMatch(/Access denied/);
  });

  test('of two tabs, each sends its own commands, and one sends those of a closed tab', async () => {
    const held = new Set();
    const claim = async (name) => (held.has(name) ? undefined : held.add(name) && (() => held.delete(name)));
    const storage = { ...memoryStorage(), claim };
    const first = await start({ storage });
    first.device.set('offline');
    void rename(first.stream, 'from the first');
    await first.client.saved();

    const second = await joined(first.user, { storage });
    expect(commandsSent(second.device)).toEqual([]);
    second.device.set('deaf');
    void second.stream.run('task.archive', { ids: ['b'] });
    await loseAnswers(second.device);
    await first.client.close();

    // The second tab's later command committed. That says nothing of the first tab's, which must still go.
    const stream = await reloaded(second.device);
    second.device.set('online');
    const { a, b } = (await stream.synced()).tasks;
    expect([a.title, b.archived]).toEqual(['from the first', true]);
  });
});
