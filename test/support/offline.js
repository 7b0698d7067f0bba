/**
 * `node offline.js <socket> <program> [args…]` runs a program, with `{url}` in its arguments replaced by a loopback port
 * that leads to a Unix socket. A socket has a path, so it can be reached from a network namespace with only loopback.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';

const [socket, program, ...args] = process.argv.slice(2);
const relay = createServer((client) => pipeline(client, connect(socket), client, () => {}));
await once(relay.listen(0, '127.0.0.1'), 'listening');
const url = `http://127.0.0.1:${relay.address().port}`;
const filled = args.map((arg) => arg.replace('{url}', url));
const child = spawn(program, filled, { stdio: 'inherit' });
for (const signal of ['SIGTERM', 'SIGHUP', 'SIGINT']) process.on(signal, () => child.kill(signal));
process.exit((await once(child, 'exit'))[0] ?? 1);
