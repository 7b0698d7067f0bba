/** A user whose phone is offline while their laptop goes on. */
import { startNetwork } from './network.js';
import { waitFor } from './scratch.js';

export let network;

/** Starts `network`, with these options of `createApp`. */
export async function serve(options) {
  network = await startNetwork(options);
}

export const outcomes = (commands) =>
  Promise.all(
    commands.map((pending) =>
      pending.then(
        () => 'ran',
        ({ code }) => code,
      ),
    ),
  );

/** A user's laptop, and their phone, which has just gone offline. */
export async function start(kind, prepare) {
  const user = await network.user();
  const name = `${kind.name}:${user.name}`;
  const laptop = network.device(user).client.open(name, kind);
  await laptop.run('stream.create');
  await laptop.synced();
  await prepare(laptop);
  const device = network.device(user);
  const phone = device.client.open(name, kind);
  await phone.synced();
  device.set('offline');
  /** Reconnects, and says what each command came to. */
  const back = (...commands) => {
    device.set('online');
    return outcomes(commands);
  };
  return { user, laptop, phone, device, back };
}

/** Reconnects a device, and holds back the commands that it then sends. */
export function catchUp(device, stream) {
  device.set('manual');
  return waitFor('the catch-up', async () => {
    device.link.deliverUp();
    await device.link.handled();
    device.link.deliverDown();
    await Promise.resolve();
    return stream.status.live;
  });
}
