import { type ChildProcess, spawn } from 'node:child_process';
import { appendFileSync, closeSync, fstatSync, openSync, readFileSync, renameSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { poll } from '#protocol/retry';
import { BACKGROUND_VARIABLE, daemonFiles, MARK_VARIABLE } from './daemon-files.js';
import { errorText, Failure } from './failure.js';
import { privateFolder } from './home.js';
import { tryLock, waitForLock } from './lock.js';

const START_TIMEOUT_MS = 120_000;
const MAX_LOG_BYTES = 8 * 1024 * 1024;

/**
 * Starts a daemon in the background and waits until `ready` says so. Concurrent commands share a
 * lock, so one starts it and the rest find it running. If it fails, the error in its log is thrown.
 */
export async function startDaemon(
  home: string,
  name: string,
  env: NodeJS.ProcessEnv,
  ready: () => Promise<boolean>,
): Promise<void> {
  privateFolder(home);
  privateFolder(home, 'run');
  privateFolder(home, 'logs');
  const files = daemonFiles(home, name);
  const deadline = Date.now() + START_TIMEOUT_MS;
  let started: ReturnType<typeof launch> | undefined;
  const readyOrLaunch = async () => {
    if (await ready()) return true;
    if (started && started.child.exitCode === null && started.child.signalCode === null) return false;
    // If the lock is held, a daemon is starting or stopping: wait and see which.
    const lock = tryLock(files.lock);
    if (!lock) return false;
    lock.release();
    if (started && started.child.exitCode !== 0) throw startFailure(name, files.log, started.logOffset);
    started = launch(home, name, env);
    return false;
  };
  const startLock = await waitForLock(files.startLock, START_TIMEOUT_MS);
  if (await poll(readyOrLaunch, deadline - Date.now()).finally(() => startLock?.release())) return;
  throw new Failure(`The local ${name} is still not ready after two minutes.`, { hint: `See ${files.log}.` });
}

function launch(
  home: string,
  name: string,
  env: NodeJS.ProcessEnv,
): { child: ChildProcess; logOffset: number } {
  const { log } = daemonFiles(home, name);
  if ((statSync(log, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES) renameSync(log, `${log}.old`);
  const output = openSync(log, 'a', 0o600);
  const logOffset = fstatSync(output).size;
  const command = name === 'server' ? 'serve' : name;
  const child = spawn(process.execPath, [fileURLToPath(import.meta.resolve('#bin')), command], {
    // Not the user's folder, which it would keep from being unmounted.
    cwd: home,
    env: { ...env, TURNBACK_HOME: home, [BACKGROUND_VARIABLE]: '1', [MARK_VARIABLE]: undefined },
    detached: true,
    stdio: ['ignore', output, output],
  });
  child.unref();
  closeSync(output);
  return { child, logOffset };
}

function startFailure(name: string, log: string, offset: number): Failure {
  const logged = readFileSync(log).subarray(offset).toString();
  const reason = /^turnback: (.*)$/m.exec(logged)?.[1] ?? explainEmptyLog(log);
  return new Failure(`The local ${name} did not start. ${reason}`, { code: 'unavailable' });
}

/** On a full disk a daemon can't write down why it ended. Writing to its log from here meets the same error. */
function explainEmptyLog(log: string): string {
  try {
    appendFileSync(log, 'It ended before it was ready, and gave no reason.\n');
    return `See ${log}.`;
  } catch (error) {
    return `Cannot write to ${log}: ${errorText(error)}.`;
  }
}
