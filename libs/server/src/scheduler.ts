import { setMaxListeners } from 'node:events';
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

/** A periodic task. Its signal aborts when the task should stop. */
type Work = (signal: AbortSignal) => unknown;

/** Runs `work` every `ms` until `signal` aborts, never two at once. Of consecutive failures, only the first is logged. */
async function repeat(
  logger: Logger,
  what: string,
  ms: number,
  work: Work,
  signal: AbortSignal,
  atOnce = false,
) {
  const wait = () => sleep(ms, true, { signal, ref: false }).catch(() => false);
  let failing = false;
  for (let due = atOnce || (await wait()); due; due = await wait()) {
    try {
      await work(signal);
      failing = false;
    } catch (error) {
      if (!failing) logFault(logger, `${what} failed`, error);
      failing = true;
    }
  }
}

/**
 * Runs the app's periodic tasks. They start once every module has started. At shutdown they stop, and their
 * current runs are awaited, before any module is destroyed, so a task can always use what it was given.
 */
export class Scheduler {
  private readonly stopping = new AbortController();
  /** Aborts when the app begins to shut down. */
  readonly signal: AbortSignal = this.stopping.signal;
  private readonly loops: Promise<void>[] = [];
  /** The tasks that wait for the app to start. Absent once it has. */
  private pending?: (() => void)[] = [];

  constructor(private readonly logger: Logger) {
    setMaxListeners(0, this.signal);
  }

  /** Runs `work` every `ms` while the app is up. `what` names it in the log. `atStart` skips the first wait. */
  every(what: string, ms: number, work: Work, { atStart = false } = {}): void {
    const begin = () => this.loops.push(repeat(this.logger, what, ms, work, this.signal, atStart));
    if (this.pending) this.pending.push(begin);
    else begin();
  }

  /** Runs `work` every `ms` until `task` settles, even during shutdown: to renew a lease, for example. */
  async during<T>(what: string, ms: number, work: Work, task: () => Promise<T>): Promise<T> {
    const settled = new AbortController();
    const loop = repeat(this.logger, what, ms, work, settled.signal);
    try {
      return await task();
    } finally {
      settled.abort();
      await loop;
    }
  }

  /** Called by the root module, as is `stop`. */
  start(): void {
    for (const begin of this.pending ?? []) begin();
    this.pending = undefined;
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all(this.loops);
  }
}
