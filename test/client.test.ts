import { firstValueFrom, take, toArray } from 'rxjs';
import { memoryStorage } from '#client';
import { collection, defineKind } from '#engine';
import { anyArgs, startNetwork } from './support/network.js';
import { waitFor } from './support/scratch.js';
import { tasks } from './support/tasks-kind.js';

const write = {
  args: anyArgs,
  run: (_, { text }) => ({ label: `Wrote ${text}`, changes: [{ put: 'pages', id: 'p', record: { text } }] }),
};
const book = defineKind({
  name: 'book',
  collections: { pages: collection() },
  history: { scope: 'stream', depth: Infinity },
  actions: { write, publish: { ...write, online: true } },
});

let network;
beforeAll(async () => {
  network = await startNetwork({ kinds: [book] });
});

const home = ({ client, user }) => client.open(user.stream, tasks);

async function joined(user, options?) {
  const device = network.device(user, options);
  const stream = home(device);
  await stream.synced();
  return { user, device, stream, client: device.client };
}

/** A new user's device, on a list with the tasks `a` and `b`. */
async function start(options?) {
  const made = await joined(await network.user(), options);
  await Promise.all(['a', 'b'].map((id) => made.stream.run('task.create', { id, title: id })));
  return made;
}

async function reloaded(device) {
  await device.reload();
  const stream = home(device);
  await stream.ready();
  return stream;
}

const rename = (stream, title, options?) => stream.run('task.rename', { id: 'a', title }, options);
const commandsSent = ({ link }) =>
  link.sent.filter(({ event }) => event === 'command').map(({ data }) => data);

async function loseAnswers(device) {
  device.link.deliverUp();
  await device.link.handled();
  device.set('offline');
}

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

describe('the outbox', () => {
  test('a new device undoes offline, across a reload, and it lands once', async () => {
    const laptop = await start();
    await rename(laptop.stream, 'one');
    await rename(laptop.stream, 'two');
    const { device, stream } = await joined(laptop.user);
    device.set('offline');
    void stream.undo();
    const again = await reloaded(device);
    expect([again.state.tasks.a.title, again.history.redo, again.status.pending]).toEqual(['one', 1, 1]);
    device.set('online');
    await again.synced();
    const log = await laptop.client.rest.events(stream.name);
    expect(log.filter(({ kind }) => kind === 'undo')).toHaveLength(1);
  });

  test('an undo names what the user saw, not what another device did meanwhile', async () => {
    const { user, stream, device } = await start();
    await stream.run('task.archive', { ids: ['b'] });
    device.set('offline');
    const undo = stream.undo();
    await rename((await joined(user)).stream, 'newer');
    device.set('online');
    expect(await undo).toMatchObject({ outcome: 'applied', event: { type: 'task.archive' } });
    expect(stream.state.tasks.a.title).toBe('newer');
  });

  test('a command is frozen, and a lost answer is recovered', async () => {
    const { stream, device } = await start();
    const args = { ids: ['a'] };
    device.set('deaf');
    const pending = stream.run('task.archive', args);
    args.ids.push('b');
    await loseAnswers(device);
    device.set('online');
    expect((await pending).events).toMatchObject([{ label: 'Archived “a”' }]);
    expect(commandsSent(device)).toEqual([]);
  });

  test('a no-op whose answer was lost does not come back to life', async () => {
    const { stream, device } = await start();
    device.set('deaf');
    void stream.run('task.unarchive', { ids: ['a'] });
    void stream.run('task.archive', { ids: ['a'] });
    await loseAnswers(device);
    const again = await reloaded(device);
    device.set('online');
    expect((await again.synced()).tasks.a.archived).toBe(true);
    expect(device.refusals).toEqual([]);
  });

  test('far behind, the snapshot does not apply a committed command twice', async () => {
    const { user, stream, device } = await start();
    device.set('deaf');
    const first = rename(stream, 'mine');
    await loseAnswers(device);
    const other = await joined(user);
    await Promise.all(Array.from({ length: 1001 }, (_, i) => rename(other.stream, `t${i}`)));
    const titles = [];
    stream.state$.subscribe(({ tasks }) => titles.push(tasks.a.title));
    const followed = firstValueFrom(stream.follow(stream.seq).pipe(take(1002), toArray()));
    device.set('online');
    expect((await first).events[0].label).toBe('Renamed “a” to “mine”');
    expect(titles).toEqual(['mine', 't1000']);
    expect((await followed).at(-1).seq).toBe(stream.seq);
  });

  test('a refusal after a reload is reported, even if the stream is not opened again', async () => {
    const { user, stream, device } = await start();
    device.set('offline');
    void rename(stream, 'stale', { expect: [{ path: '/tasks/a/title', value: 'a' }] });
    await rename((await joined(user)).stream, 'newer');
    await device.reload();
    device.set('online');
    await waitFor('the refusal', () => device.refusals.length);
    expect(device.refusals).toMatchObject([
      { restored: true, label: 'Renamed “a” to “stale”', error: { code: 'conflict' } },
    ]);
  });

  test.each([
    ['by events', 1],
    ['by a snapshot', 1001],
  ])('an undo that fails after a reload is reported, when it catches up %s', async (_, later) => {
    const { user, stream, device } = await start();
    const guest = await start();
    await stream.run('member.set', { user: guest.user.name, role: 'editor' });
    await rename(stream, 'mine');
    const theirs = guest.client.open(stream.name, tasks);
    await theirs.synced();
    device.set('manual');
    const undo = stream.undo();
    await rename(theirs, 'theirs');
    await loseAnswers(device);
    await Promise.all(Array.from({ length: later }, (_, i) => rename(theirs, `t${i}`)));
    await device.reload();
    device.set('online');
    expect(await firstValueFrom(device.client.moves$)).toMatchObject({
      actor: user.name,
      command: undo.id,
      outcome: 'failed',
      skipped: [{ path: '/tasks/a', reason: 'changed' }],
    });
  });

  test('the events of pending commands can be read, after a reload too', async () => {
    const { stream, device } = await start();
    device.set('offline');
    void stream.run('task.message', { id: 'a', text: 'Carry on' });
    const again = await reloaded(device);
    expect(again.predicted).toMatchObject([{ type: 'task.message', text: 'Carry on' }]);
    expect(again.predicted).toBe(again.predicted);
    device.set('online');
    await again.synced();
    expect(again.predicted).toEqual([]);
  });

  test('what could never be sent, or makes no sense offline, is refused at once', async () => {
    const { stream, device } = await start();
    device.set('offline');
    await expect(rename(stream, 'é'.repeat(600_000))).rejects.toMatchObject({ code: 'too_large' });
    await expect(rename(stream, 1n)).rejects.toMatchObject({ code: 'invalid' });
    await expect(stream.run('task.pin', { ids: ['x'] })).rejects.toMatchObject({ code: 'not_found' });
    expect(await stream.undo()).toMatchObject({ outcome: 'nothing' });
    expect(stream.status.pending).toBe(0);
  });

  test('a stream can be made offline', async () => {
    const { client, device, user } = await start();
    device.set('offline');
    const made = client.open(`tasks:${user.name}-2`, tasks);
    void made.run('stream.create');
    void made.run('task.create', { id: 'n', title: 'New' });
    expect((await made.ready()).tasks.n.title).toBe('New');
    device.set('online');
    expect((await made.synced()).tasks.n.title).toBe('New');
    expect(made.seq).toBe(2);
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

describe('beside the outbox', () => {
  async function startBook(kind) {
    const made = await start();
    const stream = made.client.open(`book:${made.user.name}`, kind);
    await stream.run('stream.create');
    return { ...made, other: made.stream, stream };
  }

  test.each([
    ['an unlimited history', book],
    ['a stream without its kind', undefined],
  ])('%s undoes one entry a press, as the server says', async (_, kind) => {
    const { stream, device } = await startBook(kind);
    for (let i = 1; i <= 20; i++) void stream.run('write', { text: `v${i}` });
    const presses = Array.from({ length: 18 }, () => stream.undo());
    expect(presses[0].predicted).toEqual([]);
    await Promise.all(presses);
    expect(stream.state.pages.p.text).toBe('v2');
    expect(stream.history).toMatchObject({ undo: 2, redo: 18 });
    device.set('offline');
    await expect(stream.undo()).rejects.toMatchObject({ code: 'unavailable' });
  });

  test('an online action follows the queue, is never queued, and holds up no stream', async () => {
    const { stream, device, client, other } = await startBook(book);
    void stream.run('write', { text: 'draft' });
    const { command } = client.rest;
    let release;
    client.rest.command = async (...args) => {
      await new Promise((resolve) => (release = resolve));
      return command.apply(client.rest, args);
    };
    const published = stream.run('publish', { text: 'final' });
    await waitFor('the request', () => release);
    await rename(other, 'meanwhile');
    expect([stream.state.pages.p.text, client.status.pending]).toEqual(['draft', 0]);
    release();
    await published;
    expect(stream.state.pages.p.text).toBe('final');
    device.set('offline');
    await expect(stream.run('publish', { text: 'never' })).rejects.toMatchObject({ code: 'unavailable' });
  });

  test('a preview changes nothing, and the past can be read', async () => {
    const { stream, client } = await start();
    const { preview } = await stream.preview('task.archive', { ids: ['a'] });
    expect([preview[0].label, stream.state.tasks.a.archived]).toEqual(['Archived “a”', false]);
    expect(Object.keys((await client.rest.state(stream.name, 2)).state.tasks)).toEqual(['a']);
    expect(await client.rest.streams()).toEqual([{ stream: stream.name, role: 'owner' }]);
  });

  test('blobs go up and come down, through their stream only', async () => {
    const [{ stream, client }, stranger] = [await start(), await start()];
    for (const bytes of [new Uint8Array(), Uint8Array.from({ length: 300_000 }, (_, i) => i * 7)]) {
      const hash = await client.rest.upload(stream.name, bytes);
      expect(Buffer.compare(await client.rest.download(stream.name, hash), bytes)).toBe(0);
      await expect(stranger.client.rest.download(stream.name, hash)).rejects.toMatchObject({
        code: 'not_found',
      });
    }
  });

  test('a closed stream sends what is pending, then lets go', async () => {
    const { stream, client, device } = await start();
    const pending = rename(stream, 'last');
    stream.close();
    await pending;
    await waitFor('the unsubscribe', () => device.link.sent.at(-1).event === 'unsubscribe');
    expect((await client.open(stream.name, tasks).synced()).tasks.a.title).toBe('last');
  });
});
