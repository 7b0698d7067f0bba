/** Devices on a list of tasks, for the tests of the client. */
import { collection, defineKind } from '#engine';
import { anyArgs, startNetwork } from './network.js';
import { tasks } from './tasks-kind.js';

const write = {
  args: anyArgs,
  run: (_, { text }) => ({ label: `Wrote ${text}`, changes: [{ put: 'pages', id: 'p', record: { text } }] }),
};
export const book = defineKind({
  name: 'book',
  collections: { pages: collection() },
  history: { scope: 'stream', depth: Infinity },
  actions: { write, publish: { ...write, online: true } },
});

export let network;
/** Starts `network`. Give it to `beforeAll`. */
export async function serve() {
  network = await startNetwork({ kinds: [book] });
}

export const home = ({ client, user }) => client.open(user.stream, tasks);

export async function joined(user, options?) {
  const device = network.device(user, options);
  const stream = home(device);
  await stream.synced();
  return { user, device, stream, client: device.client };
}

/** A new user's device, on a list with the tasks `a` and `b`. */
export async function start(options?) {
  const made = await joined(await network.user(), options);
  await Promise.all(['a', 'b'].map((id) => made.stream.run('task.create', { id, title: id })));
  return made;
}

export async function reloaded(device) {
  await device.reload();
  const stream = home(device);
  await stream.ready();
  return stream;
}

export const rename = (stream, title, options?) => stream.run('task.rename', { id: 'a', title }, options);
export const commandsSent = ({ link }) =>
  link.sent.filter(({ event }) => event === 'command').map(({ data }) => data);

export async function loseAnswers(device) {
  device.link.deliverUp();
  await device.link.handled();
  device.set('offline');
}
