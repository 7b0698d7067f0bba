/**
 * Four devices of two users work on one stream through a network that delays, loses and drops. The tracker's
 * server gets version 2 in the middle, and each device gets it at a later reload.
 * `SEED=n` runs one seed, and `SEEDS=n` that many.
 */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as tick } from 'node:timers/promises';
import { withExport } from '#audit/export-file';
import { verify } from '#audit/verify';
import { openDatabase } from '#log/database/open';
import { checkFieldLaws } from '../libs/testing/src/field-laws.js';
import { MemoryLog } from '../libs/testing/src/memory-log.js';
import { anyArgs, startNetwork } from './support/network.js';
import { tempFolder } from './support/scratch.js';
import { tasks } from './support/tasks-kind.js';
import { trackerKind } from './support/tracker-kind.js';

const STEPS = 300;
const ROWS = ['a', 'b', 'c'];
const { SEED, SEEDS = 4 } = process.env;
const seeds = SEED ? [Number(SEED)] : Array.from({ length: Number(SEEDS) }, (_, i) => i + 1);

/** Adds one to a device's tally. Unlike most actions, it shows if it runs twice, or is taken back for a moment. */
const tally = {
  args: anyArgs,
  undoable: false,
  run: ({ items }, { of }) => ({
    label: `Counted ${of}`,
    changes: [{ put: 'items', id: of, record: { n: (items[of]?.n ?? 0) + 1 } }],
  }),
};

const { issues, comments } = trackerKind().declarations.fields;
const { votes, ...otherFields } = issues;
const collections = {
  issues: { fields: issues },
  comments: { fields: comments },
  teams: {},
  labels: {},
  items: {},
};
const like = {
  args: anyArgs,
  run: ({ issues }, { id, by = 1 }) => ({
    label: `Liked ${id}`,
    changes: [{ update: 'issues', id, fields: { likes: (issues[id]?.likes ?? 0) + by } }],
  }),
};
const tracker = trackerKind({ collections, actions: { tally } });
/** It renames `votes` to `likes`. */
const tracker2 = trackerKind({
  version: 2,
  migrations: {
    2: {
      records: { issues: ({ votes, ...issue }) => ({ ...issue, likes: votes }) },
      commands: { vote: (args) => ({ type: 'like', args }) },
    },
  },
  collections: { ...collections, issues: { fields: { ...otherFields, likes: votes } } },
  actions: { tally, like },
});

/** By kind: how a row is made, and a random command. */
const WORKLOADS = {
  sim: {
    kind: { ...tasks, name: 'sim', actions: new Map([...tasks.actions, ['tally', tally]]) },
    create: (id) => ({ type: 'task.create', args: { id, title: id } }),
    act(stream, id, roll, { below, pick }) {
      if (roll < 30) {
        const type = pick(['archive', 'unarchive', 'bookmark', 'start', 'stop', 'pin']);
        return stream.run(`task.${type}`, { ids: [id, pick(ROWS)] });
      }
      const expect = below(2) ? [{ path: `/tasks/${id}/title`, value: stream.state.tasks[id].title }] : [];
      return stream.run('task.rename', { id, title: `T${below(1000)}` }, { expect });
    },
  },
  tracker: {
    kind: tracker,
    next: tracker2,
    create: (id) => ({ type: 'write', args: { changes: [{ put: 'issues', id, record: { votes: 0 } }] } }),
    act(stream, id, _roll, { below, pick }, { version }) {
      const vote = version > 1 ? 'like' : 'vote';
      const write = (change) => ['write', { changes: [change] }];
      const [type, args] = pick([
        [vote, { id, by: 1 + below(5) }],
        [vote, { id }],
        ['toggle', { id, field: 'watchers', item: below(3) }],
        ['style', { id, key: pick(ROWS), value: below(3) }],
        ['set', { id, fields: { parent: pick(ROWS) } }],
        write({ put: 'comments', id: `c${below(4)}`, record: { issue: id } }),
        write(
          stream.state.issues[id] && below(2) ? { remove: 'issues', id } : { put: 'issues', id, record: {} },
        ),
      ]);
      return stream.run(type, args, { group: pick(['drag', 'drag', 'drag', undefined]) });
    },
  },
};

function randomOf(seed) {
  let state = seed * 2_654_435_761;
  const below = (n) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * n);
  };
  return { below, pick: (list) => list[below(list.length)] };
}

/** One device, with a record of all that its user did and saw. */
class Player {
  issued = [];
  answered = new Map();
  tallies = 0;
  mayDial = true;
  faults = [];
  highest = {};

  constructor(network, user, name, streamName, workload) {
    // Only the seed decides when a device reconnects: a try made by the client's own timer never gets a token.
    const getToken = () => (this.mayDial ? user.token : new Promise(() => {}));
    Object.assign(this, {
      name,
      streamName,
      workload,
      kind: workload.kind,
      device: network.device(user, { device: name, getToken }),
    });
  }

  async open() {
    const stream = (this.stream = this.device.client.open(this.streamName, this.kind));
    await stream.ready();
    stream.changes$.subscribe(() => stream.state && this.look(stream.state.items));
    this.look(stream.state.items);
  }

  /** Starts the app again, with this version of its kind. */
  async reload(kind = this.kind) {
    this.kind = kind;
    await this.device.reload();
    await this.open();
  }

  look(items) {
    const own = items[this.name]?.n ?? 0;
    // An outdated client predicts nothing, so it may show fewer.
    const { outdated } = this.stream.status;
    if (outdated) delete this.highest[this.name];
    if (outdated ? own > this.tallies : own !== this.tallies)
      this.faults.push(`${this.name} showed ${own} of its ${this.tallies} tallies`);
    for (const [of, { n }] of Object.entries(items)) {
      if (n < this.highest[of]) this.faults.push(`${this.name} saw ${of} go back to ${n}`);
      this.highest[of] = n;
    }
  }

  track(pending) {
    this.issued.push(pending.id);
    pending.then(
      ({ events, event }) => this.answered.set(pending.id, events ? events.length > 0 : !!event),
      () => {},
    );
    return pending.predicted.length > 0;
  }
}

const exercised = {
  lostAnswers: 0,
  lostCommands: 0,
  reloadsWithPending: 0,
  offlineMoves: 0,
  refusals: 0,
  refusalsAfterReload: 0,
  noOps: 0,
  skips: 0,
  groupsUndone: 0,
  merges: 0,
  outdated: 0,
  updatesWithPending: 0,
  migratedUndos: 0,
};

async function step(player, { below, pick }) {
  const { device, stream, name } = player;
  const { link } = device;
  const [roll, id] = [below(100), pick(ROWS)];
  if (roll < 12) {
    player.tallies++;
    player.track(stream.run('tally', { of: name }));
  } else if (roll < 38) {
    player.track(player.workload.act(stream, id, roll, { below, pick }, player.kind));
  } else if (roll < 50) {
    const moved = player.track(below(3) ? stream.undo() : stream.redo());
    if (moved && !stream.status.live) exercised.offlineMoves++;
  } else if (roll < 54) {
    if (!link.ended && link.down.some((text) => text?.startsWith('{"event":"result"')))
      exercised.lostAnswers++;
    if (!link.ended && link.up.some((text) => text.startsWith('{"event":"command"')))
      exercised.lostCommands++;
    link.cut();
  } else if (roll < 57) {
    if (stream.status.pending) exercised.reloadsWithPending++;
    if (stream.status.outdated) exercised.outdated++;
    if (player.update && player.update !== player.kind && stream.status.pending)
      exercised.updatesWithPending++;
    await player.reload(player.update);
  } else if (link.ended) {
    player.mayDial = true;
    device.client.wake();
    player.mayDial = false;
  } else if (link.opened && link.down.length && below(2)) {
    link.deliverDown(1 + below(4));
  } else {
    // Some rounds go through whole, or a handshake would seldom outlive the next cut.
    for (let rounds = below(3); rounds > 0; rounds--) {
      link.deliverUp();
      await link.handled();
      link.deliverDown();
      await tick();
    }
    link.deliverUp(1 + below(6));
    await link.handled();
  }
  await tick();
}

let network, updated;
beforeAll(async () => {
  const database = await openDatabase({ folder: tempFolder() });
  network = await startNetwork({ database, kinds: Object.values(WORKLOADS).map(({ kind }) => kind) });
  updated = await startNetwork({ database: { __proto__: database, close() {} }, kinds: [tracker2] });
});

/** Moves every device to the server that has the next version. Its app is still the old one. */
async function deploy(players, next) {
  for (const player of players) {
    [player.device.network, player.update] = [updated, next];
    await player.reload();
  }
}

test.each(Object.keys(WORKLOADS).flatMap((kind) => seeds.map((seed) => [kind, seed])))(
  '%s, seed %i: all converge, with each command once and in order, and no flicker',
  async (kind, seed) => {
    const [name, workload] = [`${kind}:${seed}`, WORKLOADS[kind]];
    const users = [await network.user(), await network.user()];
    const { rest } = network.device(users[0]).client;
    await rest.command(name, { type: 'stream.create' });
    await rest.command(name, { type: 'member.set', args: { user: users[1].name, role: 'editor' } });
    for (const id of ROWS) await rest.command(name, workload.create(id));
    const players = [0, 1, 2, 3].map((i) => new Player(network, users[i % 2], `device-${i}`, name, workload));
    for (const player of players) await player.open();

    const random = randomOf(seed);
    const setAll = (mode) => {
      for (const player of players) {
        player.mayDial = mode === 'online';
        player.device.set(mode);
      }
    };
    setAll('manual');
    for (let i = 0; i < STEPS; i++) {
      if (workload.next && i === STEPS / 2) await deploy(players, workload.next);
      await step(random.pick(players), random);
    }
    if (workload.next) for (const player of players) await player.reload(workload.next);
    setAll('online');
    await Promise.all(players.map(({ stream }) => stream.synced()));

    const log = await players[0].device.client.rest.events(name, { limit: 1000 });
    const migrated = log.filter(({ kindVersion, type }) => kindVersion && type !== 'stream.migrate');
    expect(JSON.stringify(migrated.map(({ writes }) => writes))).not.toContain('votes');
    exercised.migratedUndos += migrated.filter(({ migratedTarget }) => migratedTarget).length;
    exercised.skips += log.filter(({ skipped }) => skipped?.length).length;
    exercised.groupsUndone += log.filter(({ target }) => log[target - 1]?.joins).length;
    for (const event of log.filter(({ marks }) => marks)) {
      checkFieldLaws(new MemoryLog(log.slice(0, event.seq)), [event]);
      exercised.merges++;
    }
    for (const player of players) {
      const { device, stream, issued, answered } = player;
      const truth = await device.client.rest.state(name);
      await device.until('the last event', () => stream.seq === truth.seq);
      expect(player.faults).toEqual([]);
      expect(stream.state).toEqual(truth.state);
      expect(stream.history).toMatchObject({
        ...truth.history,
        entries: await device.client.rest.history(name),
      });

      const committed = log.filter((event) => event.device === player.name).map(({ command }) => command);
      expect(committed).toEqual(issued.filter((id) => committed.includes(id)));
      for (const [id, madeEvents] of answered) expect([id, committed.includes(id)]).toEqual([id, madeEvents]);
      expect(device.refusals.filter(({ command }) => committed.includes(command.id))).toEqual([]);
      expect(await device.storage.read('outbox')).toEqual([]);
      exercised.refusals += device.refusals.length;
      exercised.refusalsAfterReload += device.refusals.filter(({ restored }) => restored).length;
      exercised.noOps += [...answered.values()].filter((madeEvents) => !madeEvents).length;
    }
    for (const { device } of players) await device.client.close();
  },
);

test('the export of all the runs verifies', async () => {
  const path = join(tempFolder(), 'log.jsonl');
  writeFileSync(path, await network.admin.post('/v1/admin/export', {}));
  const { fault, events } = await withExport(path, (file) => verify(file, {}));
  expect(fault).toBeUndefined();
  expect(events).toBeGreaterThan(STEPS / 10);
});

test('the runs met every case', () => {
  expect(Object.keys(exercised).filter((name) => !exercised[name])).toEqual([]);
});
