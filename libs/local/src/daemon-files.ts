/** A daemon is a home's one `server`, or the one process of a plug-in's command, under that command's name. */
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { readPrivateFile } from './home.js';

/** Set for a daemon that a command started, rather than one that a person runs. */
export const BACKGROUND_VARIABLE = 'TURNBACK_BACKGROUND';

/** Set for all that a daemon supervises, so that it can find and end them. A daemon never inherits it. */
export const MARK_VARIABLE = 'TURNBACK_SUPERVISED';

/** What a running daemon says about itself. */
export interface DaemonStatus {
  pid: number;
  background: boolean;
}

/** A daemon's files in the home folder. */
export function daemonFiles(home: string, name: string) {
  const run = join(home, 'run', name);
  return {
    /** Held for as long as the daemon lives. */
    lock: `${run}.lock`,
    /** Held by the one command that is starting it. */
    startLock: `${run}.start`,
    /** Holds the path of its socket, which is elsewhere when the home's path is too long for one. */
    address: `${run}.address`,
    socket: `${run}.sock`,
    log: join(home, 'logs', `${name}.log`),
  };
}

/** The socket that the daemon last listened on, if it is there and is this user's. It may be dead. */
export function daemonSocket(home: string, name: string): string | undefined {
  const path = readPrivateFile(daemonFiles(home, name).address);
  if (!path) return undefined;
  // After a restart of the machine, anyone could have made a socket at an old temporary path.
  const owner = statSync(path, { throwIfNoEntry: false })?.uid;
  return owner === statSync(home).uid || owner === process.getuid?.() ? path : undefined;
}
