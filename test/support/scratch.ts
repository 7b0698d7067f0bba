import { once } from 'node:events';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

/** The checkout. */
export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

const steps = [];

/** Runs `step` when the test file ends, latest first. */
export function atEnd(step) {
  steps.push(step);
}

/** Ends everything started so far. Jest's environment calls it; a script calls it itself. */
export async function cleanUp() {
  while (steps.length > 0) {
    try {
      await steps.pop()();
    } catch (error) {
      process.stderr.write(`A clean-up step failed: ${String(error)}\n`);
    }
  }
}
globalThis.turnbackCleanUp = cleanUp;

/** A new empty folder, removed at the end. */
export function tempFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'tb-')));
  atEnd(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** A loopback port that is free now. Prefer port 0 where the program can say which one it got. */
export async function freePort() {
  const holder = createServer();
  await once(holder.listen(0, '127.0.0.1'), 'listening');
  const { port } = holder.address();
  await once(holder.close(), 'close');
  return port;
}

/** Polls until `check` gives something truthy, and returns that. The deadline allows for a loaded machine. */
export async function waitFor(what, check, patienceMs = 60_000) {
  for (const deadline = Date.now() + patienceMs; Date.now() < deadline; await sleep(15)) {
    const found = await check();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${what}`);
}
