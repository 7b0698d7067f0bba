import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { atEnd } from './scratch.js';

/** The path of a program on PATH, in the system's sbin, or in one of `elsewhere`. */
export function findProgram(name, elsewhere = []) {
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', ...elsewhere];
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

/** `describe` if `found` is truthy. Otherwise the suite says that it was skipped, or in CI fails. */
export function describeIf(found, needs) {
  if (found) return describe;
  return (title, _body) => {
    const reason = `${title}: ${needs} was not found`;
    if (process.env.CI) {
      test(title, () => {
        throw new Error(reason);
      });
    } else {
      process.stderr.write(`Skipped ${reason}\n`);
      test.skip(reason, () => {});
    }
  };
}

/**
 * Runs a server program that can't outlive this process, even if this one is killed: a shell beside it
 * waits for our end of a pipe to close, then sends it `signal`.
 */
export function runTethered(program, args, { signal = 'TERM', ...options } = {}) {
  const script = `exec 3<&0; (read _ <&3; kill -${signal} $$) >/dev/null 2>&1 & exec "$@" 3<&- </dev/null`;
  const child = spawn('sh', ['-c', script, 'sh', program, ...args], { ...options, stdio: 'pipe' });
  const exited = once(child, 'exit');
  const handle = {
    child,
    stdout: '',
    stderr: '',
    get running() {
      return child.exitCode === null && child.signalCode === null;
    },
    /** Signals the program and resolves to its exit code. */
    async stop(how = `SIG${signal}`) {
      if (handle.running) child.kill(how);
      return (await exited)[0];
    },
  };
  child.stdout.setEncoding('utf8').on('data', (text) => (handle.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (handle.stderr += text));
  atEnd(() => handle.stop());
  return handle;
}
