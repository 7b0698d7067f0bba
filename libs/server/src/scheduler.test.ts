import { setTimeout as sleep } from 'node:timers/promises';
import { Scheduler } from './scheduler.js';

function setUp() {
  const logged = [];
  return { logged, scheduler: new Scheduler({ error: (_, what) => logged.push(what) }) };
}

test('a task waits for the start, and a stop waits for its current run', async () => {
  const { scheduler } = setUp();
  const steps = [];
  const work = async (signal) => {
    steps.push('began');
    await new Promise((resolve) => signal.addEventListener('abort', resolve));
    await sleep(1);
    steps.push('ended');
  };
  scheduler.every('Working', 1, work, { atStart: true });
  await sleep(5);
  expect(steps).toEqual([]);
  scheduler.start();
  await scheduler.stop();
  expect(steps).toEqual(['began', 'ended']);
});

test('`during` goes on after a stop and after failures, until its task settles', async () => {
  const { scheduler, logged } = setUp();
  await scheduler.stop();
  let [runs, finish] = [0, undefined];
  const renew = () => {
    if (++runs === 3) finish('done');
    throw new Error(`failure ${runs}`);
  };
  const keepAlive = setInterval(() => {}, 1000);
  const result = await scheduler.during('Renewing', 1, renew, () => new Promise((done) => (finish = done)));
  await sleep(10);
  clearInterval(keepAlive);
  expect([result, runs, logged]).toEqual(['done', 3, ['Renewing failed']]);
});
