/** Erasing each person in turn from seeded random histories. */
import { deskKind } from './support/desk-kind.js';
import { serveKinds } from './support/erasing.js';
import { seeded } from './support/faults/actor.js';
import { describeDatabases } from './support/index.js';
import { rowsOf, tracesOf } from './support/traces.js';

describeDatabases('erasing people from random histories', (backend) => {
  const SEEDS = process.env.SEEDS ? Number(process.env.SEEDS) : 4;

  /** Does random work, each text with a marker of its author's. */
  async function work(users, random, steps) {
    const pick = (list) => list[Math.floor(random() * list.length)];
    let seq = 1;
    for (let step = 0; step < steps; step++) {
      const user = pick(users);
      const text = `${user.name}x${Math.floor(random() * 1e9)}`;
      const [id, other] = [`i${Math.floor(random() * 8)}`, `i${Math.floor(random() * 8)}`];
      const [type, args] = pick([
        ['add', { id, text }],
        ['add', { id: `p${text.slice(-6)}`, text, private: true, extra: text }],
        ['rename', { id, text }],
        ['set', { id, body: text }],
        ['vote', { id }],
        ['vote', { id }],
        ['watch', { id }],
        ['copy', { id, to: other }],
        ['remove', { id }],
        ['note', { id: `n${other}`, issue: id, text }],
        ['history.undo', {}],
        ['history.undo', {}],
        ['history.redo', {}],
        ['history.revert', { seq: 1 + Math.floor(random() * seq) }],
      ]);
      const answer = await user.attempt(type, args, random() < 0.4 ? { group: 'gesture' } : {});
      expect(answer.status ?? 0).toBeLessThan(500);
      seq = answer.seq ?? seq;
    }
  }

  /** Erases one of them, and compares the result with what their markers say that it must be. */
  async function eraseAndCheck(server, person, others) {
    const theirs = new RegExp(person.name, 'i');
    const bodies = async () =>
      (await rowsOf(server)).filter(
        ({ table, stream }) => table === 'event_rows' && stream === person.stream,
      );
    const [state, events] = [await server.state(person), await bodies()];
    const historyOf = ({ stream, name }) =>
      server.admin.get(`/v1/admin/streams/${stream}/history?user=${name}`);
    const histories = await Promise.all(others.map(historyOf));
    const { pseudonym } = await server.erase(person.name);

    expect(await tracesOf(theirs, server)).toEqual([]);
    const after = await server.state(person);
    for (const [id, issue] of Object.entries(state.issues)) {
      const expected = JSON.stringify(issue).replace(new RegExp(`${person.name}x\\d+`, 'gi'), '[erased]');
      const isDropped = issue.private && issue.author === person.name;
      expect(after.issues[id]).toEqual(
        isDropped ? undefined : JSON.parse(expected.replaceAll(person.name, pseudonym)),
      );
    }
    const kept = new Set((await bodies()).filter(({ body }) => body).map(({ seq }) => seq));
    const [id] = (await rowsOf(server)).filter(({ name }) => name === pseudonym).map(({ id }) => id);
    const clean = events.filter(
      ({ body, request, actor }) => body && !theirs.test(body + request) && actor !== id,
    );
    expect(clean.filter(({ seq }) => !kept.has(seq))).toEqual([]);
    for (const [at, user] of others.entries()) {
      const now = await historyOf(user);
      for (const stack of ['undo', 'redo']) {
        const isAlone = ({ seq }) => !events.find((event) => event.seq === seq).body?.includes('"joins"');
        const surviving = histories[at][stack].filter(({ seq }) => kept.has(seq));
        expect(now[stack].filter(isAlone)).toEqual(surviving.filter(isAlone));
      }
    }
  }

  test('nothing of theirs is left, nothing else is lost, and the log goes on', async () => {
    const server = await serveKinds(await backend.open(), { kinds: [deskKind()] });
    for (let seed = 1; seed <= SEEDS; seed++) {
      const random = seeded(seed + (backend.embedded ? 0 : 1000));
      await server.start({ kinds: [deskKind(1)] });
      const users = await server.team(
        ...['zqann', 'zqbob', 'zqcat', 'zqdan'].map((name) => `${name}${seed}s`),
      );
      await work(users, random, 120);
      if (seed % 3 === 1) await server.start({ kinds: [deskKind(2)] });
      await work(users, random, 40);
      await eraseAndCheck(server, users.shift(), users);
      await work(users, random, 40);
      if (seed % 3 === 2) await server.start({ kinds: [deskKind(2)] });
      await work(users, random, 40);
      await eraseAndCheck(server, users.pop(), users);
      for (const user of users) while (!(await user.attempt('history.undo')).code);
      for (const user of users) expect((await user.history()).undo).toEqual([]);
      expect(await tracesOf(new RegExp(`zq(ann|dan)${seed}s`, 'i'), server)).toEqual([]);
      await server.isSound(users[0]);
    }
  }, 500_000);
});
