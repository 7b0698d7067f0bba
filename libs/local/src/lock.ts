import { closeSync, openSync } from 'node:fs';
import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';

/** An exclusive lock that the kernel holds, so it is free the moment its process dies, however it dies. */
export interface Lock {
  release(): void;
}

/** Locks `file`, making it if need be. Returns nothing if someone else holds it. */
export function tryLock(file: string): Lock | undefined {
  // Loaded here so that commands which take no lock don't pay for the addon.
  const native = createRequire(import.meta.url)('fs-native-extensions') as { tryLock(fd: number): boolean };
  const fd = openSync(file, 'a', 0o600);
  if (!native.tryLock(fd)) {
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

/** Locks `file`, waiting up to `patienceMs` for its holder to let go. */
export async function waitForLock(file: string, patienceMs: number): Promise<Lock | undefined> {
  const deadline = Date.now() + patienceMs;
  for (;;) {
    const lock = tryLock(file);
    if (lock || Date.now() >= deadline) return lock;
    await sleep(15);
  }
}
