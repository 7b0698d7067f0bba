/** Retrying and polling. It has no imports, so it runs anywhere and costs nothing to load. */

export interface Backoff {
  /** The delay after the first failure. It doubles with each further one. */
  readonly firstMs: number;
  /** The longest delay. Default: `firstMs`, which makes the delay constant. */
  readonly maxMs?: number;
  /** Shortens each delay by up to half, at random, so that many clients don't retry at the same moment. */
  readonly jitter?: boolean;
}

export interface RetryOptions extends Backoff {
  /** How many attempts to make, counting the first. Default: no limit. */
  readonly tries?: number;
  /** Once it aborts, no attempt follows the current one. */
  readonly signal?: AbortSignal;
  /** Whether to try again after this error. Default: always. */
  readonly retryIf?: (error: unknown) => boolean;
  /** Called with each error that will be retried, before the delay. */
  readonly onRetry?: (error: unknown) => void;
}

/** The delay before the next attempt, given how many failures came before the latest one. */
export function backoffMs({ firstMs, maxMs = firstMs, jitter }: Backoff, earlierFailures: number): number {
  const ms = Math.min(firstMs * 2 ** earlierFailures, maxMs);
  return jitter ? (ms * (1 + Math.random())) / 2 : ms;
}

/** Waits for `ms`, or until `signal` aborts. It never rejects. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, ms);
    signal?.addEventListener('abort', end);
  });
}

/** Calls `attempt` until it succeeds. If it gives up or is aborted, it rejects with the last attempt's error. */
export async function retry<T>(attempt: () => T | Promise<T>, options: RetryOptions): Promise<T> {
  const { tries = Infinity, signal, retryIf = () => true } = options;
  for (let failures = 0; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      if (failures + 1 >= tries || signal?.aborted || !retryIf(error)) throw error;
      options.onRetry?.(error);
      await pause(backoffMs(options, failures), signal);
      if (signal?.aborted) throw error;
    }
  }
}

/** Calls `check` until it gives a truthy value. Gives nothing if `timeoutMs` passes first. */
export async function poll<T>(
  check: () => T | Promise<T>,
  timeoutMs: number,
  everyMs = 10,
): Promise<T | undefined> {
  for (const deadline = performance.now() + timeoutMs; ; await pause(everyMs)) {
    const value = await check();
    if (value || performance.now() >= deadline) return value || undefined;
  }
}
