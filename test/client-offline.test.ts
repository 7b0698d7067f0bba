/** A command that waited offline doesn't overwrite what another device set meanwhile. */
import { setTimeout as sleep } from 'node:timers/promises';
import { collection, defineKind } from '#engine';
import { sessions as sessionsPlugin } from '#plugins/index';
import { space } from '#plugins/sessions/kind/index';
import { anyArgs, startNetwork } from './support/network.js';
import { waitFor } from './support/scratch.js';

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

let network;
beforeAll(async () => (network = await startNetwork({ plugins: [sessionsPlugin], kinds: [todo] })));

const outcomes = (commands) =>
  Promise.all(
    commands.map((pending) =>
      pending.then(
        () => 'ran',
        ({ code }) => code,
      ),
    ),
  );

/** A user's laptop, and their phone, which has just gone offline. */
async function start(kind, prepare) {
  const user = await network.user();
  const name = `${kind.name}:${user.name}`;
  const laptop = network.device(user).client.open(name, kind);
  await laptop.run('stream.create');
  await laptop.synced();
  await prepare(laptop);
  const device = network.device(user);
  const phone = device.client.open(name, kind);
  await phone.synced();
  device.set('offline');
  /** Reconnects, and says what each command came to. */
  const back = (...commands) => {
    device.set('online');
    return outcomes(commands);
  };
  return { user, laptop, phone, device, back };
}

/** Reconnects a device, and holds back the commands that it then sends. */
function catchUp(device, stream) {
  device.set('manual');
  return waitFor('the catch-up', async () => {
    device.link.deliverUp();
    await device.link.handled();
    device.link.deliverDown();
    await Promise.resolve();
    return stream.status.live;
  });
}

describe('the session list', () => {
  const sessions = () =>
    start(space, (laptop) =>
      Promise.all(['a', 'b', 'c'].map((id) => laptop.run('session.create', { id, title: id }))),
    );
  const rename = (stream, title, options?) => stream.run('session.rename', { id: 'a', title }, options);
  const title = (stream) => stream.state.sessions.a.title;

  test('a rename is a conflict that names both titles, and can be applied anyway', async () => {
    const { laptop, phone, device } = await sessions();
    const pending = rename(phone, 'Phone');
    await rename(laptop, 'Laptop');
    device.set('online');
    await expect(pending).rejects.toMatchObject({
      code: 'conflict',
      detail: '/sessions/a/title was changed to "Laptop" while this command waited; it would write "Phone"',
      overwrites: [{ path: '/sessions/a/title', theirs: '"Laptop"', yours: '"Phone"' }],
    });
    expect(title(phone)).toBe('Laptop');

    device.set('offline');
    const forced = rename(phone, 'Phone', { overwrite: true });
    await rename(laptop, 'Laptop again');
    device.set('online');
    await forced;
    expect(title(phone)).toBe('Phone');
  });

  test.each([
    ['events', 1],
    ['a snapshot', 1001],
  ])('after a reload and a catch-up by %s', async (_, renames) => {
    const { laptop, phone, device } = await sessions();
    void rename(phone, 'Phone');
    await Promise.all(Array.from({ length: renames }, (_, i) => rename(laptop, `Laptop ${i}`)));
    await device.reload();
    device.set('online');
    await waitFor('the refusal', () => device.refusals.length);
    expect(device.refusals).toMatchObject([
      { restored: true, error: { overwrites: [{ yours: '"Phone"' }] } },
    ]);
  });

  test('sent into a dead socket', async () => {
    const { laptop, phone, device, back } = await sessions();
    device.set('online');
    await phone.synced();
    device.set('manual');
    const pending = rename(phone, 'Phone');
    expect(device.link.sent.at(-1).data).not.toHaveProperty('seen');
    await rename(laptop, 'Laptop');
    device.set('offline');
    expect(await back(pending)).toEqual(['conflict']);
  });

  test('a conflict whose answer was lost still names both titles', async () => {
    const { laptop, phone, device, back } = await sessions();
    const commands = [rename(phone, 'Phone'), phone.run('session.pin', { ids: ['b'] })];
    await rename(laptop, 'Laptop');
    await catchUp(device, phone);
    device.link.deliverUp();
    await device.link.handled();
    device.set('offline');
    expect(await back(...commands)).toEqual(['conflict', 'ran']);
    expect(device.refusals[0].error.overwrites).toMatchObject([{ theirs: '"Laptop"', yours: '"Phone"' }]);
  });

  test('opened without its kind', async () => {
    const { user, laptop } = await sessions();
    const device = network.device(user);
    const phone = device.client.open(laptop.name);
    await phone.synced();
    device.set('offline');
    const pending = rename(phone, 'Phone');
    await rename(laptop, 'Laptop');
    device.set('online');
    await expect(pending).rejects.toMatchObject({ code: 'conflict' });
  });

  test('opened without its kind, it doesn’t replace a record that was added meanwhile', async () => {
    const { user, laptop } = await sessions();
    const device = network.device(user);
    const phone = device.client.open(laptop.name);
    await phone.synced();
    device.set('offline');
    const add = (stream, id, v) =>
      stream.run('items.write', {
        label: 'Add',
        writes: [{ op: 'add', path: `/items/${id}`, value: { v } }],
      });
    const commands = [add(phone, 'a', 1), add(phone, 'b', 1), add(phone, 'b', 2)];
    await add(laptop, 'a', 9);
    device.set('online');
    expect(await outcomes(commands)).toEqual(['conflict', 'ran', 'ran']);
    expect(phone.state.items).toEqual({ a: { v: 9 }, b: { v: 2 } });
  });

  test.each([
    ['that the snapshot carries', 90_000, 1, true],
    ['past the snapshot’s budget', 900_000, 6, false],
  ])('a new device undoes large entries %s, one per press', async (_, size, count, shown) => {
    const { user, laptop } = await start(space, async (stream) => {
      const write = (op, path, value) =>
        stream.run('items.write', { label: op, writes: [{ op, path, value }] });
      await write('add', '/items/a', { text: 'first' });
      await write('replace', '/items/a/text', 'second');
      for (let i = 0; i < count; i++) await write('replace', '/items/a/text', `${i}`.repeat(size));
    });
    const device = network.device(user);
    const phone = device.client.open(laptop.name, space);
    await phone.synced();
    device.set('offline');
    const presses = Array.from({ length: count + 1 }, () => phone.undo());
    expect(presses[0].predicted[0].writes).toHaveLength(1);
    expect(phone.history).toMatchObject({ undo: 1, redo: count + 1 });
    expect(phone.state.items.a.text === 'first').toBe(shown);
    device.set('online');
    for (const press of presses) expect((await press).outcome).toBe('applied');
    expect(phone.state.items.a.text).toBe('first');
  });

  test('of two phones that come back together, one wins and the other is told', async () => {
    const { user, laptop, phone, device, back } = await sessions();
    const second = network.device(user);
    const other = second.client.open(laptop.name, space);
    await other.synced();
    second.set('offline');
    const commands = [phone, other].flatMap((stream, i) => [rename(stream, `${i}`), rename(stream, `${i}!`)]);
    // Both have caught up before either's commands arrive.
    await catchUp(device, phone);
    await catchUp(second, other);
    expect(await back(...commands.slice(0, 2))).toEqual(['ran', 'ran']);
    second.set('online');
    expect(await back(...commands.slice(2))).toEqual(['conflict', 'conflict']);
  });

  const chain = (phone) => [
    rename(phone, 'One'),
    rename(phone, ' '),
    rename(phone, 'Two'),
    rename(phone, 'Three'),
    phone.undo(),
    rename(phone, 'Four'),
  ];

  test('a chain on one field runs, past an undo and a refused link, while other fields change', async () => {
    const { laptop, phone, back } = await sessions();
    const commands = chain(phone);
    await laptop.run('session.bookmark', { ids: ['a'] });
    expect(await back(...commands)).toEqual(['ran', 'invalid', 'ran', 'ran', 'ran', 'ran']);
    expect(phone.state.sessions.a).toMatchObject({ title: 'Four', bookmarked: true });
  });

  test('no link of a chain overwrites', async () => {
    const { laptop, phone, back } = await sessions();
    const commands = chain(phone);
    await rename(laptop, 'Laptop');
    expect(await back(...commands)).not.toContain('ran');
    expect(title(phone)).toBe('Laptop');
  });

  test('the same value on both sides is no conflict, nor one that was taken back', async () => {
    const { laptop, phone, back } = await sessions();
    const commands = [
      rename(phone, 'Same'),
      rename(phone, 'Next'),
      phone.run('session.rename', { id: 'b', title: 'B' }),
    ];
    await rename(laptop, 'Same');
    await laptop.run('session.rename', { id: 'b', title: 'Oops' });
    await laptop.undo();
    expect(await back(...commands)).toEqual(['ran', 'ran', 'ran']);
  });

  test('a command that changed nothing when given doesn’t take back a later change', async () => {
    const { laptop, phone, back } = await sessions();
    const commands = [rename(phone, 'a'), phone.run('session.unarchive', { ids: ['b'] })];
    await rename(laptop, 'Laptop');
    await laptop.run('session.archive', { ids: ['b'] });
    expect(await back(...commands)).toEqual(['conflict', 'conflict']);
  });

  test('a move conflicts only with a move of the same row', async () => {
    const { laptop, phone, back } = await sessions();
    const move = (stream, id, before) => stream.run('session.move', { ids: [id], projectId: null, before });
    const commands = [
      phone.run('session.create', { id: 'new', title: 'New' }),
      move(phone, 'new', 'a'),
      move(phone, 'new', 'b'),
      move(phone, 'c', 'a'),
    ];
    await laptop.run('session.create', { id: 'other', title: 'Other' });
    await move(laptop, 'c', 'b');
    expect(await back(...commands)).toEqual(['ran', 'ran', 'ran', 'conflict']);
  });

  test('a message is delivered although the agent ended, and preferences merge', async () => {
    const { laptop, phone, device, back } = await sessions();
    device.set('online');
    await phone.run('preferences.set', { toasts: { sessionArchived: true } });
    await phone.run('session.restart', { id: 'a' });
    await phone.run('session.report', { id: 'a', status: 'running' });
    device.set('offline');
    const commands = [
      phone.run('session.message', { id: 'a', text: 'Carry on' }),
      phone.run('preferences.set', { toasts: { deletions: false } }),
    ];
    await laptop.run('session.report', { id: 'a', status: 'ended' });
    await laptop.run('preferences.set', { toasts: { sessionActions: true } });
    expect(await back(...commands)).toEqual(['ran', 'ran']);
    expect(Object.values(phone.state.preferences)[0].toasts).toMatchObject({
      deletions: false,
      sessionActions: true,
    });
  });

  test('a command on more rows than it can describe is checked all the same', async () => {
    const ids = Array.from({ length: 3000 }, (_, i) => `i${i}`);
    const write = (stream, op, some, field, value) =>
      stream.run('items.write', {
        label: op,
        writes: some.map((id) => ({ op, path: `/items/${id}${field}`, value })),
      });
    const { laptop, phone, device, back } = await start(space, (stream) =>
      write(stream, 'add', ids, '', { n: 0, note: 'x'.repeat(200) }),
    );
    const after = async (value, meanwhile) => {
      device.set('offline');
      const pending = write(phone, 'replace', ids, '/n', value);
      await meanwhile();
      return (await back(pending))[0];
    };
    expect(await after(1, () => write(laptop, 'replace', ids.slice(-1), '/note', 'y'))).toBe('ran');
    expect(await after(2, () => write(laptop, 'replace', ids.slice(-1), '/n', 9))).toBe('conflict');
    const everyNote = async () => {
      await write(laptop, 'replace', ids, '/note', 'z');
      await write(laptop, 'replace', ids.slice(-1), '/n', 8);
    };
    expect(await after(3, everyNote)).toBe('conflict');
  });
});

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
