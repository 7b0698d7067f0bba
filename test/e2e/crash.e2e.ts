import { once } from 'node:events';
import { connect } from 'node:net';
import {
  describeDatabases,
  describePostgres,
  startPostgres,
  startServer,
  waitFor,
} from '../support/index.js';

/** A user whose commands each make one session, and who resends whatever was not answered, in order. */
async function writer(server) {
  const user = await server.user();
  const acknowledged = new Map();
  let made = 0;
  const unanswered = new Set();
  const send = async (device, id) => {
    unanswered.add(id);
    const { events, code } = await device.attempt('session.create', { id, title: id }, { id });
    if (code) return expect(['closed', 'unavailable']).toContain(code);
    unanswered.delete(id);
    acknowledged.set(id, events[0]);
  };
  return {
    user,
    acknowledged,
    /** Keeps eight commands in flight until the socket closes. */
    flood: async () => {
      const device = await user.device();
      const resent = [...unanswered].map((id) => send(device, id));
      const lane = async () => {
        while (!device.closeCode) await send(device, `c${++made}`);
      };
      await Promise.all([...resent, ...Array.from({ length: 8 }, lane)]);
    },
    /** The log holds what was acknowledged, exactly as acknowledged; and after a resend, all that was sent, once. */
    check: async () => {
      const kept = new Map((await user.events()).map((event) => [event.command, event]));
      for (const [id, event] of acknowledged) expect(kept.get(id)).toEqual(event);
      const device = await user.device();
      await Promise.all([...unanswered].map((id) => send(device, id)));
      const [, ...log] = await user.events();
      expect(log.map(({ command }) => command)).toEqual(Array.from({ length: made }, (_, n) => `c${n + 1}`));
      expect(log).toEqual(log.map(({ command }) => acknowledged.get(command)));
    },
  };
}

/** Floods the server from every writer, and does `harm` once each has had 100 more answers. */
async function underLoad(writers, harm) {
  const goals = writers.map(({ acknowledged }) => acknowledged.size + 100);
  const floods = Promise.all(writers.map(({ flood }) => flood()));
  await waitFor('load', () => writers.every(({ acknowledged }, at) => acknowledged.size >= goals[at]));
  const outcome = await harm();
  await floods;
  return outcome;
}

const writersOn = (server) => Promise.all([1, 2, 3, 4].map(() => writer(server)));

describeDatabases('a server under load', ({ env }) => {
  let server;
  beforeAll(async () => (server = await startServer({ env: await env() })));

  test('loses nothing and repeats nothing when it is killed', async () => {
    const writers = await writersOn(server);
    for (let round = 0; round < 3; round++) {
      await underLoad(writers, () => server.stop('SIGKILL'));
      await server.start();
    }
    for (const { check } of writers) await check();
  });

  test('closes a client that stops reading, which then resumes', async () => {
    const user = await server.user();
    const [slow, fast] = [await user.device('slow'), await user.device('fast')];
    slow.socket.pause();
    let last;
    for (let n = 0; n < 30; n++) {
      const value = { text: `${n}`.padEnd(900_000, 'x') };
      last = await fast.run('items.write', {
        label: 'Wrote',
        writes: [{ op: 'add', path: '/items/big', value }],
      });
    }
    slow.socket.resume();
    await slow.closed();
    expect(slow.seq).toBeLessThan(last.seq);
    const back = await user.device('slow', { after: { seq: slow.seq, hash: slow.hash } });
    await back.caughtUp(last.seq);
  });

  test('answers all that it committed when it is stopped, and waits for no silent client', async () => {
    const writers = await writersOn(server);
    (await writers[0].user.device('asleep')).socket.pause();
    const stalled = connect(server.port, '127.0.0.1').on('error', () => {});
    await once(stalled, 'connect');
    stalled.write('POST /v1/admin/tokens HTTP/1.1\r\n');

    expect(await underLoad(writers, () => server.stop('SIGTERM'))).toBe(0);
    stalled.destroy();
    await server.start();
    for (const { user, acknowledged, check } of writers) {
      expect((await user.events()).length).toBe(acknowledged.size + 1);
      await check();
    }
  });
});

describePostgres('when PostgreSQL crashes under load', () => {
  test('the server says that it is unavailable, recovers by itself, and has lost nothing', async () => {
    const postgres = await startPostgres();
    const server = await startServer({ env: { TURNBACK_DATABASE_URL: postgres.url } });
    const writers = await writersOn(server);
    const ready = async () => (await server.admin.request('GET', '/readyz')).status;

    await underLoad(writers, () => postgres.stop());
    expect(await ready()).toBe(503);
    expect((await writers[0].user.attempt('history.undo')).code).toBe('unavailable');

    await postgres.start();
    await waitFor('the server to recover', async () => (await ready()) === 200);
    for (const { check } of writers) await check();
  });
});
