/** The commands and the storage of a client that holds only the records of its queries. */
import { changedIds, memoryStorage } from '#client';
import { waitFor } from './support/index.js';
import { idsOf, kind, MINE, network, perIssue, serve, start, unlimited } from './support/queried-tracker.js';

beforeAll(serve);

describe('commands', () => {
  test('show at once, and so does the undo of one that moved its record out of the window', async () => {
    const { org, mine } = await start();
    const moved = org.run('set', { id: 'i0', fields: { assignee: 'cy' } });
    expect(idsOf(mine)).toEqual(['i2', 'i4']);
    await moved;
    expect([idsOf(mine), org.state.issues.i0]).toEqual([['i2', 'i4', 'i6'], undefined]);
    const undone = org.undo();
    expect([idsOf(mine), mine.rows[0].record.title]).toEqual([['i0', 'i2', 'i4'], 'Title 00000']);
    await undone;
    // Its team isn't loaded.
    void org.run('write', {
      changes: [{ put: 'issues', id: 'new', record: { assignee: 'ada', rank: '', team: 'core' } }],
    });
    expect(idsOf(mine)[0]).toBe('new');
  });

  test('that seemed to create a record that exists don’t bring that guess back in an undo', async () => {
    const { org, mine } = await start();
    const claimed = org.run('claim', { id: 'i13' });
    expect(idsOf(mine)[0]).toBe('i13');
    await claimed;
    const undone = org.undo();
    expect(idsOf(mine)).toEqual(['i0', 'i2', 'i4']);
    expect((await undone).outcome).toBe('applied');
  });

  test('on records that aren’t loaded are queued offline, undone and redone, and survive a reload', async () => {
    const { owner, device, open, org } = await start();
    await org.run('set', { id: 'i9', fields: { title: 'Online' } });
    device.set('offline');
    void org.run('set', { id: 'i0', fields: { title: 'Loaded' } });
    void org.run('set', { id: 'i11', fields: { title: 'Taken back' } });
    void org.undo();
    void org.run('set', { id: 'i13', fields: { title: 'Not loaded' } });
    for (const move of ['undo', 'undo', 'undo', 'redo', 'redo', 'redo']) void org[move]();
    await device.reload();
    const again = open();
    expect(await again.query({ collection: 'issues', ids: ['i2'] }).ready()).toHaveLength(1);
    expect((await again.query(MINE).ready())[0].record.title).toBe('Loaded');
    device.set('online');
    await again.synced();
    const { i0, i9, i11, i13 } = (await owner.state()).issues;
    expect([i0, i9, i11, i13].map(({ title }) => title)).toEqual([
      'Loaded',
      'Online',
      'Title 00011',
      'Not loaded',
    ]);
    expect(device.refusals).toEqual([]);
  });

  test('that waited don’t overwrite a loaded value, and are sent without loading a stream that isn’t opened again', async () => {
    const { owner, device, org, open, wire } = await start();
    device.set('offline');
    for (const id of ['i0', 'i2']) void org.run('set', { id, fields: { title: 'Mine' } });
    await owner.run('set', { id: 'i0', fields: { title: 'Theirs' } });
    await device.reload();
    device.set('online');
    await waitFor('the edit', async () => (await owner.state()).issues.i2.title === 'Mine');
    await device.until('the answers', ({ pending }) => !pending);
    expect(device.refusals.map(({ error }) => error.overwrites[0].path)).toEqual(['/issues/i0/title']);
    expect(wire()).not.toContain('Title 00009');
    device.set('offline');
    expect((await open().query(MINE).ready())[1].record.title).toBe('Mine');
  });

  test('that waited may change a record of their own, which the server made otherwise than predicted', async () => {
    const { owner, device, org } = await start();
    device.set('offline');
    for (const as of ['renamed', 'removed']) void org.run('copy', { id: 'i0', as });
    void org.run('set', { id: 'renamed', fields: { title: 'Mine' } });
    void org.run('write', { changes: [{ remove: 'issues', id: 'removed' }] });
    await owner.run('set', { id: 'i0', fields: { title: 'Theirs' } });
    device.set('online');
    await org.synced();
    expect(device.refusals).toEqual([]);
    const { renamed, removed } = (await owner.state()).issues;
    expect([renamed.title, removed]).toEqual(['Mine', undefined]);
  });

  test('go on when the stream is closed and opened whole', async () => {
    const { device, org } = await start();
    const pending = org.run('set', { id: 'i9', fields: { title: 'Edited' } });
    org.close();
    const whole = device.client.open(org.name, kind);
    await pending;
    expect(Object.keys((await whole.synced()).issues)).toHaveLength(20);
  });

  test.each([perIssue, unlimited])('undo in the histories of $name', async (of) => {
    const { owner, org, mine, wire } = await start({ of });
    await owner.run('set', { id: 'i9', fields: { title: 'Elsewhere' } });
    await org.preview('vote', { id: 'i0' });
    await org.run('set', { id: 'i0', fields: { title: 'Edited' } });
    expect(wire()).not.toContain('Elsewhere');
    expect((await org.undo(of === perIssue ? { id: 'i0' } : undefined)).outcome).toBe('applied');
    expect(mine.rows[0].record.title).toBe('Title 00000');
    if (of === perIssue) expect((await org.undo({ id: 'i9' })).outcome).toBe('applied');
  });
});

describe('storage', () => {
  test('a reconnect brings only what changed in the windows, however long the log has grown', async () => {
    const { owner, device, org, mine, wire } = await start({ count: 400 });
    mine.setLimit(150);
    await mine.ready();
    await org.run('set', { id: 'i4', fields: { title: 'In the history' } });
    device.set('offline');
    await owner.run('fill', { from: 400, count: 2000 });
    await owner.run('set', { id: 'i2', fields: { title: 'Changed' } });
    device.set('online');
    await waitFor('the change', () => mine.rows[1].record.title === 'Changed');
    expect(wire()).not.toMatch(/Title|In the history/);
    expect(wire().length).toBeLessThan(1500);
  });

  test('two tabs with different queries both find theirs after a reload', async () => {
    const locks = new Set();
    const claim = async (name) =>
      locks.has(name) ? undefined : locks.add(name) && (() => locks.delete(name));
    const storage = { ...memoryStorage(), claim };
    const { user, device, open } = await start({ storage });
    const [other, THEIRS] = [network.device(user, { storage }), { ...MINE, group: 'bob' }];
    await other.client.open(user.stream, kind, { sync: 'queries' }).query(THEIRS).ready();
    await other.client.close();
    device.set('offline');
    await device.reload();
    const rows = await Promise.all([MINE, THEIRS].map((query) => open().query(query).ready()));
    expect(rows.map((rows) => idsOf({ rows }).join())).toEqual(['i0,i2,i4', 'i1,i3,i5']);
  });

  test.each([
    ['it is hidden', (owner) => owner.run('set', { id: 'i0', fields: { private: true } })],
    ['their groups change', (owner, user) => owner.run('member.set', { user, role: 'editor', groups: [] })],
  ])('a closed tab’s copy of a record goes when %s', async (what, hide) => {
    const locks = new Set();
    const claim = async (name) =>
      locks.has(name) ? undefined : locks.add(name) && (() => locks.delete(name));
    const entries = new Map();
    const storage = { ...memoryStorage(entries), claim };
    const { owner, user, device, mine } = await start({ storage });
    const holds = (text) => [...entries.values()].join().includes(text);
    if (what.includes('groups')) {
      for (const { name } of [owner, user])
        await owner.run('member.set', { user: name, role: 'owner', groups: ['staff'] });
      await owner.run('set', { id: 'i0', fields: { private: true } });
    }
    const other = network.device(user, { storage });
    const theirs = other.client.open(user.stream, kind, { sync: 'queries' });
    await Promise.all([MINE, { ...MINE, group: 'bob' }].map((query) => theirs.query(query).ready()));
    await other.client.close();

    // A row that only leaves a window costs the closed tab nothing.
    await owner.run('set', { id: 'i2', fields: { assignee: 'eve' } });
    await waitFor('the next row', () => idsOf(mine).includes('i6'));
    await device.client.saved();
    expect([holds('Title 00000'), holds('Title 00001')]).toEqual([true, true]);
    await hide(owner, user.name);
    await waitFor('the record to leave storage', () => !holds('Title 00000'));
    expect(holds('Title 00004')).toBe(true);
  });

  test('an edit of a large stream that is loaded whole keeps earlier states, and stores only itself', async () => {
    const { user } = await start({ count: 6000 });
    const [memory, written] = [memoryStorage(), []];
    const write = (changes) => (written.push([...changes.values()].join().length), memory.write(changes));
    const device = network.device(user, { storage: { ...memory, write } });
    let whole = device.client.open(user.stream, kind);
    const { issues: before } = await whole.synced();
    const changes = [
      { remove: 'issues', id: 'i1' },
      ...['z', 'a'].map((id) => ({ put: 'issues', id, record: {} })),
    ];
    await whole.run('write', { changes });
    const { issues } = whole.state;
    expect(changedIds(before, issues)).toEqual(['i1', 'z', 'a']);
    expect([Object.keys(issues).slice(-2), 'i1' in issues, 'i1' in before]).toEqual([
      ['z', 'a'],
      false,
      true,
    ]);
    expect(JSON.stringify(Object.freeze(issues))).toBe(JSON.stringify((await user.state()).issues));

    await Promise.all(Array.from({ length: 120 }, () => whole.run('vote', { id: 'i0' })));
    await device.reload();
    written.length = 0;
    whole = device.client.open(user.stream, kind);
    await whole.run('vote', { id: 'i0' });
    await device.client.saved();
    expect([issues.i0.votes, whole.state.issues.i0.votes]).toEqual([undefined, 121]);
    expect(Math.max(...written)).toBeLessThan(5000);
  });
});
