// Archives three sessions on a laptop, and undoes it on a phone.
//
//   npm start                       # in one terminal
//   node examples/two-devices.js    # in another
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { filter, firstValueFrom } from 'rxjs';
import { createClient, newId } from 'turnback/client';
import { space } from 'turnback/kinds';
import WebSocket from 'ws';

// In your own app, the token comes from your sign-in. Here `turnback token` makes one for a new user.
const cli = fileURLToPath(new URL('../../../apps/cli/src/main.js', import.meta.resolve('turnback/client')));
const args = [cli, 'token', `demo-${newId()}`, '--expires-in', '1h', '--json'];
const { url, token } = JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8' }));

async function openDevice(device) {
  // Browsers and Node 22 have a WebSocket of their own, and need no `socket`.
  const client = createClient({
    url,
    getToken: () => token,
    device,
    socket: (address) => new WebSocket(address),
  });
  const { home } = await client.me();
  return { device, client, list: client.open(home, space) };
}

const devices = [await openDevice('laptop'), await openDevice('phone')];
const [laptop, phone] = devices;

/** Waits until the server has pushed a command's event to each device, and prints what that shows. */
async function show(what, seq) {
  console.log(what);
  for (const { device, list } of devices) {
    if (list.seq < seq) await firstValueFrom(list.changes$.pipe(filter(() => list.seq >= seq)));
    const titles = Object.values(list.state.sessions)
      .filter(({ archived }) => !archived)
      .map(({ title }) => title);
    console.log(`  ${device.padEnd(6)}  ${titles.join(', ') || '(empty)'}`);
  }
}

const ids = ['login', 'docs', 'release'];
await laptop.list.run('session.create', { id: 'login', title: 'Fix login' });
await laptop.list.run('session.create', { id: 'docs', title: 'Write docs' });
const created = await laptop.list.run('session.create', { id: 'release', title: 'Cut release' });
await show('The laptop makes three sessions', created.seq);

const archived = await laptop.list.run('session.archive', { ids });
await show('The laptop archives them', archived.seq);

const { event } = await phone.list.undo();
await show(`The phone undoes “${event.label}”`, event.seq);

for (const { client } of devices) await client.close();
