/** A command that waited offline doesn't overwrite what another device set meanwhile. */
import { sessions as sessionsPlugin } from '#plugins/index';
import { space } from '#plugins/sessions/kind/index';
import { waitFor } from './support/scratch.js';
import { catchUp, network, outcomes, serve, start } from './support/offline-phone.js';

beforeAll(() => serve({ plugins: [sessionsPlugin] }));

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
