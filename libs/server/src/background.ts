import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';

/** Logs a fault by its code and message alone: a database error's detail can quote users' data. */
export function logFault(logger: Logger, what: string, error: unknown): void {
  const { code, message } = error as { code?: string; message?: string };
  logger.error({ code, cause: message }, what);
}

/** Runs `work` every `ms`, never two at once, and logs only the first of a run of failures. Returns how to stop it. */
export function repeat(
  logger: Logger,
  what: string,
  ms: number,
  work: () => Promise<unknown>,
): () => Promise<void> {
  const stop = new AbortController();
  const loop = async () => {
    let failing = false;
    while (await sleep(ms, true, { signal: stop.signal, ref: false }).catch(() => false)) {
      try {
        await work();
        failing = false;
      } catch (error) {
        if (!failing) logFault(logger, `${what} failed`, error);
        failing = true;
      }
    }
  };
  const done = loop();
  return () => {
    stop.abort();
    return done;
  };
}
