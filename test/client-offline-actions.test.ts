/** Which of an app's own actions overwrite a newer value after waiting offline, and which build on it. */
import { setTimeout as sleep } from 'node:timers/promises';
import { collection, defineKind } from '#engine';
import { anyArgs } from './support/network.js';
import { network, outcomes, serve, start } from './support/offline-phone.js';

const action = (change) => ({
  args: anyArgs,
  run: ({ tasks }, { id = 't', ...args }, context) => ({
    label: 'Changed a task',
    changes: [{ id, ...change(tasks[id], args, context, tasks) }],
  }),
});
const update = (fields) => action((...given) => ({ update: 'tasks', fields: fields(...given) }));

const todo = defineKind({
  name: 'todo',
  collections: { tasks: collection() },
  actions: {
    put: action((_, record) => ({ put: 'tasks', record })),
    create: action((_, { title }, { now }, tasks) => ({
      put: 'tasks',
      record: { title, createdAt: now, number: Object.keys(tasks).length },
    })),
    remove: action(() => ({ remove: 'tasks' })),
    set: update((_, fields) => fields),
    edit: update((_, fields, { now }) => ({ ...fields, updatedAt: now, ms: Date.parse(now) })),
    sign: update((task, _, { actor, now }) => ({ count: task.count + 1, by: actor, at: now })),
    assign: update((_task, _, { actor, now }) => ({ by: actor, at: now })),
    count: update((task) => ({ count: task.count + 1 })),
    append: update((task, { text }) => ({ title: task.title + text })),
    tag: update((task, { tag }) => ({ tags: [...new Set([...task.tags, tag])] })),
    check: update((task, { item }) => {
      const at = task.list.findIndex(({ name }) => name === item);
      return { list: task.list.with(at, { name: task.list[at].name, done: true }) };
    }),
    style: update((task, style) => ({ style: { ...task.style, ...style } })),
  },
});

beforeAll(() => serve({ kinds: [todo] }));

describe('an app’s own actions', () => {
  const long = 'x'.repeat(300_000);
  const list = Array.from({ length: 500 }, (_, i) => ({ name: `item ${i}`, done: false }));
  const first = { title: 'Shop', count: 0, tags: [], style: { color: 'red', size: 1 } };
  const tasks = (record = first) => start(todo, (laptop) => laptop.run('put', record));

  // prettier-ignore
  test.each([
    ['a count', ['count'], ['set', { count: 5 }], { count: 6 }],
    ['a count with its author', ['sign'], ['set', { count: 5, by: 'bob' }], { count: 6 }],
    ['a count that both raised', ['count'], ['count'], { count: 2 }],
    ['an addition to a list', ['tag', { tag: 'b' }], ['tag', { tag: 'a' }], { tags: ['a', 'b'] }],
    ['another key of an object', ['style', { size: 2 }], ['style', { color: 'blue' }], { style: { color: 'blue', size: 2 } }],
    ['another field, with timestamps', ['edit', { count: 1 }], ['edit', { title: 'L' }], { count: 1, title: 'L' }],
  ])('%s builds on the newer value', async (_, mine, theirs, expected) => {
    const { laptop, phone, back } = await tasks();
    const pending = phone.run(...mine);
    await laptop.run(...theirs);
    expect(await back(pending)).toEqual(['ran']);
    expect(phone.state.tasks.t).toMatchObject(expected);
  });

  // prettier-ignore
  test.each([
    ['the same key of an object', ['style', { color: 'green' }], ['style', { color: 'blue', size: 2 }]],
    ['the same field, with timestamps', ['edit', { title: 'P' }], ['edit', { title: 'L' }]],
    ['an assignment to oneself', ['assign'], ['set', { by: 'bob' }]],
    ['a removal of an edited record', ['remove'], ['set', { note: 'Keep' }]],
    ['a put over an edited record', ['put', { ...first, count: 1 }], ['set', { title: 'L' }]],
    ['a put over a removed record', ['put', { ...first, count: 1 }], ['remove']],
    ['a put that changed nothing when given', ['put', first], ['set', { title: 'L' }]],
    ['a record made under the same id', ['create', { id: 'n', title: 'P' }], ['create', { id: 'n', title: 'L' }]],
  ])('%s is a conflict', async (_, mine, theirs) => {
    const { laptop, phone, back } = await tasks();
    const pending = phone.run(...mine);
    await laptop.run(...theirs);
    expect(await back(pending)).toEqual(['conflict']);
    expect(phone.state).toEqual(laptop.state);
  });

  test.each([
    ['changed since', true, ['conflict', 'conflict', 'ran', 'ran', 'ran', 'ran']],
    ['unchanged', false, ['ran', 'ran', 'ran', 'ran', 'ran', 'ran']],
  ])('given offline on a stream that was never loaded, and is %s', async (_, changed, expected) => {
    const { user, laptop } = await tasks();
    await laptop.run('put', { id: 'old', title: 'Old' });
    const device = network.device(user, { mode: 'offline' });
    await device.until('the failure', ({ connection }) => connection === 'offline');
    await sleep(500);
    const phone = device.client.open(laptop.name, todo);
    const commands = [
      phone.run('set', { title: 'Phone' }),
      phone.run('remove', { id: 'old' }),
      phone.run('count'),
      phone.run('set', { note: 'New field' }),
      phone.run('create', { id: 'n', title: 'New' }),
      phone.run('edit', { id: 'n', title: 'Newer' }),
    ];
    if (changed) await laptop.run('set', { title: 'Laptop' });
    device.set('online');
    expect(await outcomes(commands)).toEqual(expected);
    expect(phone.state.tasks.t).toMatchObject({ title: changed ? 'Laptop' : 'Phone', count: 1 });
  });

  test('a command that only waited for its stream to load runs', async () => {
    const { user, laptop } = await tasks();
    const device = network.device(user, { mode: 'manual' });
    const pending = device.client.open(laptop.name, todo).run('set', { title: 'Phone' });
    await laptop.run('set', { count: 1 });
    device.set('online');
    expect(await outcomes([pending])).toEqual(['ran']);
  });

  test('a value that built on another device’s is not overwritten by the next command', async () => {
    const { laptop, phone, back } = await tasks();
    const commands = [phone.run('append', { text: '!' }), phone.run('set', { title: 'Phone' })];
    await laptop.run('set', { title: 'Laptop' });
    expect(await back(...commands)).toEqual(['ran', 'conflict']);
  });

  test.each([false, true])('what its own commands derived is no conflict (answer lost: %s)', async (lost) => {
    const { laptop, phone, device, back } = await tasks();
    if (lost) {
      device.set('online');
      await phone.synced();
      device.set('manual');
    }
    const commands = [phone.run('create', { id: 'n', title: 'New' })];
    await laptop.run('create', { id: 'other', title: 'Other' });
    if (lost) {
      device.link.deliverUp();
      await device.link.handled();
      device.set('offline');
    }
    commands.push(phone.run('edit', { id: 'n', title: 'Newer' }), phone.run('remove', { id: 'n' }));
    expect(await back(...commands)).toEqual(['ran', 'ran', 'ran']);
  });

  test('long values are judged alike, and neither stored nor sent again', async () => {
    const { laptop, phone, device, back } = await tasks({ title: long, body: long, list });
    const commands = [
      phone.run('append', { text: 'P' }),
      phone.run('check', { item: 'item 7' }),
      phone.run('set', { body: 'Short' }),
    ];
    await device.client.saved();
    expect(JSON.stringify(await device.storage.read('outbox')).length).toBeLessThan(5000);
    await laptop.run('set', { title: `${long}L`, body: `${long}L` });
    await laptop.run('check', { item: 'item 8' });
    expect(await back(...commands)).toEqual(['ran', 'ran', 'conflict']);
    expect(device.refusals[0].error.detail.length).toBeLessThan(400);
  });

  test('a command of the largest size still goes', async () => {
    const { phone, back } = await tasks({ ...first, note: 'x'.repeat(1000) });
    expect(await back(phone.run('set', { body: 'x'.repeat(1024 * 1024 - 620) }))).toEqual(['ran']);
  });

  test('a command that was stored without what it saw is sent', async () => {
    const { phone, device } = await tasks();
    void phone.run('set', { title: 'Stored' });
    await device.client.close();
    const [[key, text]] = await device.storage.read('outbox');
    await device.storage.write(new Map([[key, JSON.stringify({ ...JSON.parse(text), seen: undefined })]]));
    device.mode = 'online';
    device.boot();
    expect((await device.client.open(phone.name, todo).synced()).tasks.t.title).toBe('Stored');
  });

  test.each([[[]], [{ '/tasks/t': [] }], [{ '/tasks/t': [1] }], [{ '/tasks': [null] }], [{ t: [null] }]])(
    'a seen of %j is invalid',
    async (seen) => {
      const { phone, device } = await tasks();
      const refused = device.client.rest.command(phone.name, { type: 'count', seen });
      await expect(refused).rejects.toMatchObject({
        code: 'invalid',
        detail: expect.stringMatching(/^A command: seen must/),
      });
    },
  );
});
