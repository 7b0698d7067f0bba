/**
 * Live agents: how soon their words reach a second device, and what a branch costs beside git's own worktree.
 * `bench/conversation.ts` times the opening of a long conversation.
 */
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { git, liveWorkspace } from '../test/support/live.js';
import { alternate, median, percentile, ratio, report, scale, startServer } from './harness/index.js';
import { tempFolder, tempHome, timed } from './harness/index.js';
import { editTen, makeTree } from './harness/tree.js';

const WORDS = scale(1_000, 100);
const SMALL_TREE = 200;

/** The agent says the time every 10 ms, and a phone notes when each word arrives. */
async function output(user, home: string) {
  const ws = await liveWorkspace(user, home);
  const [chat, phone] = [await ws.chat(), await ws.user.device('phone')];
  await chat.turn('Warm up');
  const delays: number[] = [];
  let events = 0;
  phone.socket.on('message', (bytes: Buffer) => {
    for (const { card } of JSON.parse(bytes.toString()).data.events ?? []) {
      if (!card?.partOf) continue;
      events++;
      for (const word of card.text.trim().split(' ')) delays.push(Date.now() - Number(word));
    }
  });
  await chat.send([{ say: Array(WORDS).fill('$now'), every: 10 }]);
  await new Promise((done) => setTimeout(done, WORDS * 10));
  await chat.agentIs('idle');
  report(
    'From an agent’s stdout to a second device, in milliseconds',
    ['', 'p50', 'p99', 'Words an event'],
    [['Each word', median(delays), percentile(delays, 0.99), delays.length / events]],
  );
}

async function branches(user, home: string, files?: number) {
  const root = tempFolder();
  git(root, 'init');
  const paths = makeTree(root, files);
  git(root, 'add', '-A', '--force');
  git(root, '-c', 'gc.auto=0', 'commit', '--quiet', '-m', 'First');
  const ws = await liveWorkspace(user, home, { root });
  await ws.ask('settle', { trees: true });

  let made = 0;
  const settled = (work: () => unknown) => () => (execFileSync('sync'), timed(work));
  const add = (...settings: string[]) =>
    settled(() =>
      git(root, ...settings, 'worktree', 'add', '-q', '-b', `b${++made}`, join(tempFolder(), 'w')),
    );
  const samples = await alternate(
    {
      async turnback() {
        const took = await settled(() => ws.user.run('branch.create', { conversation: `c${++made}` }))();
        // The first capture follows the answer, and must not slow git's turn.
        await ws.ask('branches');
        return took;
      },
      bare: add(),
      parallel: add('-c', 'checkout.workers=0'),
    },
    { rounds: scale(3, 1), warmUps: 0 },
  );
  const [[branch, { path }]] = Object.entries((await ws.user.state()).branches) as [
    [string, { path: string }],
  ];
  const { apply } = await alternate({
    apply: () => (editTen(path, paths), timed(() => ws.user.run('branch.apply', { branch }))),
  });
  const [ours, bare, parallel] = [median(samples.turnback), median(samples.bare), median(samples.parallel)];
  return [
    paths.length.toLocaleString('en-US'),
    ours,
    bare,
    ratio(ours, bare),
    ratio(ours, parallel),
    median(apply),
  ];
}

export default async function agents() {
  const [server, home] = [await startServer(), tempHome()];
  await output(await server.user(), home);
  report(
    'Branches, in milliseconds',
    ['Files', 'Create', 'git worktree add', 'Of git’s', 'Of git’s in parallel', 'Apply ten files'],
    [await branches(await server.user(), home, SMALL_TREE), await branches(await server.user(), home)],
  );
}
