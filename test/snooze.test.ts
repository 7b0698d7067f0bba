import { describeDatabases, startServer, waitFor } from './support/index.js';

describeDatabases('snoozing', ({ env }) => {
  test('a snooze wakes once, and leaves redo alone', async () => {
    const user = await (await startServer({ env: await env() })).user();
    await user.run('session.create', { id: 'a', title: 'First' });
    const snooze = () =>
      user.attempt('session.snooze', { ids: ['a'], until: new Date(Date.now() + 400).toISOString() });
    await waitFor('a snooze that is still ahead when it arrives', async () => (await snooze()).seq);
    await user.run('session.bookmark', { ids: ['a'] });
    await user.run('history.undo');
    await waitFor('the wake', async () => (await user.state()).sessions.a.snoozedUntil === null);
    expect((await user.events()).filter(({ type }) => type === 'session.wake')).toMatchObject([
      { actor: 'system' },
    ]);
    expect((await user.history()).redo).toHaveLength(1);
  });
});
