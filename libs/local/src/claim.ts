/** The daemon's side: its lock, its private socket, and the ways it is told to stop. */
import { once } from 'node:events';
import { chmodSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import type { Duplex } from 'node:stream';
import { daemonStatus } from './daemon.js';
import { BACKGROUND_VARIABLE, daemonFiles, type DaemonStatus } from './daemon-files.js';
import { errorText, Failure } from './failure.js';
import { privateFolder, writePrivateFile } from './home.js';
import { waitForLock } from './lock.js';

/** A socket's path holds 104 bytes on macOS and 108 on Linux, and a longer one is silently cut. */
const MAX_SOCKET_PATH = 100;
/** Long enough to outlast a command that is only testing the lock, and a predecessor that was just killed. */
const LOCK_TIMEOUT_MS = 1_000;
const ORPHAN_CHECK_MS = 2_000;

/** What a daemon does with the requests on its socket. */
export interface DaemonHandlers {
  request(request: IncomingMessage, response: ServerResponse): void;
  upgrade?(request: IncomingMessage, socket: Duplex, head: Buffer): void;
}

/** The lock and the socket of a running daemon. */
export interface Claim {
  /** Whether a command started this process, rather than a person. */
  background: boolean;
  /** Resolves on `turnback stop`, and in the background also when the home folder is deleted. */
  stopAsked: Promise<void>;
  /** Starts answering. Requests that came earlier have been waiting. */
  serve(handlers: DaemonHandlers): void;
  /** Takes no more connections. Call it before draining. */
  stopListening(): void;
  /** Lets the next daemon start. Call it last. */
  release(): void;
}

/** Becomes the home's daemon of that name, or returns nothing if it has one already. */
export async function claimDaemon(home: string, name: string): Promise<Claim | undefined> {
  privateFolder(home);
  privateFolder(home, 'run');
  const files = daemonFiles(home, name);
  const status: DaemonStatus = { pid: process.pid, background: process.env[BACKGROUND_VARIABLE] === '1' };
  delete process.env[BACKGROUND_VARIABLE];
  if (await daemonStatus(home, name)) return undefined;
  const lock = await waitForLock(files.lock, LOCK_TIMEOUT_MS);
  if (!lock) return undefined;

  let askStop!: () => void;
  let serve!: Claim['serve'];
  const stopAsked = new Promise<void>((resolve) => (askStop = resolve));
  const serving = new Promise<DaemonHandlers>((resolve) => (serve = resolve));

  // Only this user can connect, so slow clients need no timeout.
  const server = createServer({ requestTimeout: 0, keepAliveTimeout: 0 }, (request, response) => {
    const sendStatus = () => response.setHeader('connection', 'close').end(JSON.stringify(status));
    if (request.url === '/daemon') sendStatus();
    else if (request.url === '/daemon/stop') sendStatus().once('close', askStop);
    else
      void serving.then((to) =>
        request.url === '/daemon/ready' ? sendStatus() : to.request(request, response),
      );
  });
  server.on('upgrade', (request, socket, head) => {
    socket.on('error', () => {});
    void serving.then((to) => (to.upgrade ? to.upgrade(request, socket, head) : socket.destroy()));
  });

  const socket = fits(files.socket) ? files.socket : temporarySocket();
  // A daemon that nobody can reach could never be stopped.
  const orphanCheck = setInterval(() => {
    if (status.background && !(existsSync(files.address) && existsSync(socket))) askStop();
  }, ORPHAN_CHECK_MS).unref();

  const stopListening = () => {
    clearInterval(orphanCheck);
    if (!server.listening) return;
    rmSync(files.address, { force: true });
    server.close();
    if (socket !== files.socket) rmSync(dirname(socket), { recursive: true, force: true });
  };
  const release = () => {
    stopListening();
    server.closeAllConnections();
    lock.release();
  };

  try {
    rmSync(socket, { force: true });
    await once(server.listen({ path: socket, backlog: 4096 }), 'listening');
    chmodSync(socket, 0o600);
    writePrivateFile(files.address, socket);
  } catch (error) {
    // The socket would keep this process alive, and without its address no command could stop it.
    release();
    throw new Failure(`The ${name} cannot start in ${home}: ${errorText(error)}.`);
  }
  // A daemon survives a full disk, though its log loses the lines that don't fit.
  process.stderr.on('error', () => {});
  return { background: status.background, stopAsked, serve, stopListening, release };
}

/** Resolves at the first SIGINT or SIGTERM. Later ones are ignored: npm passes a terminal's Ctrl+C on again. */
export function stopSignal(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => resolve());
  });
}

function fits(path: string): boolean {
  return Buffer.byteLength(path) <= MAX_SOCKET_PATH;
}

function temporarySocket(): string {
  const parent = fits(join(tmpdir(), 'turnback-123456', 'sock')) ? tmpdir() : '/tmp';
  return join(mkdtempSync(join(parent, 'turnback-')), 'sock');
}
