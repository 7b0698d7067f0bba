/**
 * What a read rule costs: commands a second on one stream that 100 members follow, beside the same kind with no rule.
 *
 * Ten of them, who are staff, keep one command in flight each. A round ends once every subscriber has every event.
 */
import { join } from 'node:path';
import {
  alternate,
  durablePostgres,
  median,
  ratio,
  report,
  scale,
  startServer,
  timed,
} from './harness/index.js';
import { Wire } from './harness/wire.js';

const MEMBERS = scale(100, 12);
const WRITERS = 10;
const ISSUES = scale(10_000, 100);
const TURNS = scale(40, 3);

type Server = Awaited<ReturnType<typeof startServer>>;
type User = Awaited<ReturnType<Server['user']>>;

/** Every other member is staff, and every other issue is private. */
async function teamOf(users: User[], kind: string) {
  const owner = await users[0]!.create(kind);
  for (const [n, { name }] of users.entries())
    await owner.run('member.set', {
      user: name,
      role: n ? 'editor' : 'owner',
      groups: n % 2 ? [] : ['staff'],
    });
  const wires = await Promise.all(users.map((user) => Wire.open(user.on(owner.stream))));
  const { seq, events } = await wires[0]!.pipeline(ISSUES, (n) => [
    'add',
    { id: `i${n}`, private: n % 2 === 1 },
  ]);
  const cursor = { seq, hash: events[0].hash };
  const { seq: next } = await owner.run('rename', { of: 'issues', id: 'i0', title: 'Ready' });
  for (const wire of wires) await wire.subscribe(cursor, next);
  const writers = wires.filter((_, n) => n % 2 === 0).slice(0, WRITERS);
  let edits = 0;

  /** One issue in `every` that is edited is private. */
  return async (every: number) => {
    let last = 0;
    const work = async (wire: Wire) => {
      for (let turn = 0; turn < TURNS; turn++) {
        const n = ++edits;
        const id = `i${((n * 2) % ISSUES) + Number(n % every === 0)}`;
        await wire.run('rename', { of: 'issues', id, title: `Title ${n}` });
        await wire.run('rename', { of: 'comments', id, title: `Comment ${n}` });
        await wire.run('history.undo');
        last = Math.max((await wire.run('history.redo')).seq, last);
      }
    };
    const ms = await timed(async () => {
      await Promise.all(writers.map(work));
      await Promise.all(wires.map((wire) => wire.reach(last)));
    });
    return (writers.length * TURNS * 4 * 1000) / ms;
  };
}

export default async function access() {
  const server = await startServer({
    env: { TURNBACK_DATABASE_URL: await (await durablePostgres()).createDatabase() },
    args: ['--kinds', join(import.meta.dirname, 'harness/access-kinds.js')],
  });
  const users: User[] = [];
  while (users.length < MEMBERS) users.push(await server.user());
  const [ruled, open] = [await teamOf(users, 'ruled'), await teamOf(users, 'open')];
  const rows = [];
  for (const [name, every] of [
    ['None', Infinity],
    ['One in five', 5],
    ['All', 1],
  ] as const) {
    const rounds = await alternate({ ruled: () => ruled(every), open: () => open(every) });
    const rates = [median(rounds.ruled), median(rounds.open)] as const;
    rows.push([name, ...rates, ratio(...rates)]);
  }
  report(
    `Commands a second with ${MEMBERS} subscribers`,
    ['Private records edited', 'Read rule', 'No rule', 'Ratio'],
    rows,
  );
}
