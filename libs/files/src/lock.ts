/**
 * A lock between processes that a kill can't leave stuck. A contender leaves a ticket named for its
 * process, then looks: it holds the lock if no other living process has one, and otherwise takes its own
 * back and tries again. A ticket is only ever removed by its owner or after the owner's death, so there is
 * no takeover to race for.
 */
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { errorCode, readIfPresent } from './disk.js';
import { FilesError } from './model.js';

/** Tells a living process from a later one with the same pid, where the system says when it began. */
function identify(pid: number): string | undefined {
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (errorCode(error) !== 'EPERM') return undefined;
  }
  try {
    const fields = readIfPresent(`/proc/${pid}/stat`)?.toString().split(') ').at(-1)?.split(' ');
    return fields?.[0] === 'Z' ? undefined : `${pid}-${fields?.[19] ?? 0}`;
  } catch {
    return undefined; // It ended as we looked.
  }
}

/** Takes the lock kept in `dir`, waiting for it up to `waitMs`, and gives the function that frees it. */
export async function lock(dir: string, waitMs: number): Promise<() => void> {
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  const mine = `${identify(process.pid)}.${Math.random().toString(36).slice(2)}`;
  const remove = (ticket: string) => rmSync(`${dir}/${ticket}`, { force: true });
  const isHeld = (ticket: string) => identify(parseInt(ticket)) === ticket.split('.')[0];

  for (const deadline = Date.now() + waitMs; ;) {
    writeFileSync(`${dir}/${mine}`, '');
    const others = readdirSync(dir).filter((ticket) => ticket !== mine && /^\d/.test(ticket));
    const holder = others.find(isHeld);
    if (!holder) {
      others.forEach(remove);
      return () => remove(mine);
    }
    remove(mine);
    if (Date.now() >= deadline) {
      throw new FilesError(
        'locked',
        `Process ${parseInt(holder)} is using these files. Try again when it ends.`,
      );
    }
    await new Promise((resume) => setTimeout(resume, 5 + Math.random() * 25));
  }
}
