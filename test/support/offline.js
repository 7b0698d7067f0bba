/**
 * `node offline.js <socket> <program> [args…]` runs a program whose `ANTHROPIC_BASE_URL` is a loopback port that leads
 * to a Unix socket. A socket has a path, so it can be reached from a network namespace that has nothing but loopback.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';

const [socket, program, ...args] = process.argv.slice(2);
const relay = createServer((client) => pipeline(client, connect(socket), client, () => {}));
await once(relay.listen(0, '127.0.0.1'), 'listening');
const env = { ...process.env, ANTHROPIC_BASE_URL: `http://127.0.0.1:${relay.address().port}` };
const child = spawn(program, args, { env, stdio: 'inherit' });
for (const signal of ['SIGTERM', 'SIGHUP', 'SIGINT']) process.on(signal, () => child.kill(signal));
process.exit((await once(child, 'exit'))[0] ?? 1);
