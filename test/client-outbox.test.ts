/** The commands that a client queues, and those that it never does. */
import { firstValueFrom, take, toArray } from 'rxjs';
import { waitFor } from './support/scratch.js';
import { tasks } from './support/tasks-kind.js';
import {
  book,
  commandsSent,
  joined,
  loseAnswers,
  reloaded,
  rename,
  serve,
  start,
} from './support/client-tasks.js';

beforeAll(serve);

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
