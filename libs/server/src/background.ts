import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';

const recent = new LRUCache<string, true>({ max: 100, ttl: 5000 });

/**
 * Logs a fault by its code and message alone: a database error's detail can quote users' data.
 * An outage fails every request alike, so the same fault is logged once in a few seconds.
 */
export function logFault(logger: Logger, what: string, error: unknown): void {
  const { code, message } = error as { code?: string; message?: string };
  const fault = `${what}: ${message}`;
  if (recent.has(fault)) return;
  recent.set(fault, true);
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
