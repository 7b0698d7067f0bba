/**
 * `node driver-relay.js <folder> <driver's port> <site's port> <program> [args…]` runs a WebDriver server, perhaps in a
 * network namespace that has nothing but loopback. Two Unix sockets in the folder lead in and out: `driver` to the
 * program's port, and `site` from the port at which its browser finds the app.
 */
import { spawn } from 'node:child_process';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';

const [folder, driverPort, sitePort, program, ...args] = process.argv.slice(2);
const relay = (...to) => createServer((from) => pipeline(from, connect(...to), from, () => {}));
relay(Number(driverPort), '127.0.0.1').listen(join(folder, 'driver'));
relay(join(folder, 'site')).listen(Number(sitePort), '127.0.0.1');

// The browser and its display end with the driver's process group.
const child = spawn(program, args, { stdio: 'inherit', detached: true });
process.on('SIGTERM', () => process.kill(-Number(child.pid)));
child.on('exit', (code) => process.exit(code ?? 1));
