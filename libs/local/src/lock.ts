import { closeSync, openSync, type PathLike } from 'node:fs';
import { createRequire } from 'node:module';
import { poll } from '#protocol/retry';
import { errorCode } from './failure.js';

/** An exclusive lock that the kernel holds, so it is free the moment its process dies, however it dies. */
export interface Lock {
  release(): void;
}

/**
 * Takes the lock on an open file, unless another has it. The addon is loaded late, and by its path: its
 * package takes 15 ms to find it, which is a quarter of what an undo may take.
 */
function lockOpenFile(fd: number): boolean {
  const addon = `fs-native-extensions/prebuilds/${process.platform}-${process.arch}/fs-native-extensions.node`;
  const native = createRequire(import.meta.url)(addon) as {
    tryLock(fd: number, offset: number, length: number, exclusive: boolean): void;
  };
  try {
    native.tryLock(fd, 0, 0, true);
    return true;
  } catch (error) {
    if (errorCode(error) === 'EAGAIN') return false;
    throw error;
  }
}

/** Locks `file`, making it if need be. Returns nothing if someone else holds it. */
export function tryLock(file: string): Lock | undefined {
  const fd = openSync(file, 'a', 0o600);
  if (!lockOpenFile(fd)) {
    closeSync(fd);
    return undefined;
  }
  let held = true;
  return {
    release() {
      if (held) closeSync(fd);
      held = false;
    },
  };
}

/** Whether another program holds a lock on any part of a file. One that this user can't write counts as free. */
export function isLocked(file: PathLike): boolean {
  let fd: number | undefined;
  try {
    return !lockOpenFile((fd = openSync(file, 'r+')));
  } catch {
    return false;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

/** Locks `file`, waiting up to `timeoutMs` for its holder to release it. */
export function waitForLock(file: string, timeoutMs: number): Promise<Lock | undefined> {
  return poll(() => tryLock(file), timeoutMs);
}
