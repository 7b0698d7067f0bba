import { isHeld, LEASE_MS, leaseEnd, type Lease } from '../../kind/index.js';
import type { Table } from '../storage/state-file.js';

/** A command whose end is never reported, as when its agent is killed, counts as running for this long. */
const MAX_COMMAND_MS = 60 * 60_000;

/** A renewal is reported only once it moves the expiry this far. */
const REPORT_DRIFT_MS = 20_000;

export type LeaseRequest = Omit<Lease, 'expiresAt' | 'limit'>;

/** Manages one folder's lease: the run that holds it, and a FIFO queue of the runs that wait. */
export class LeaseManager {
  readonly #waiting = new Set<{ request: LeaseRequest; admit: () => void }>();
  #timer: NodeJS.Timeout | undefined;
  #reported: Lease | undefined;

  constructor(
    private readonly folder: string,
    private readonly table: Table<Lease>,
    private readonly report: (record: Lease | null) => void,
    /** Called when the lease has run out. It should `release`. */
    private readonly expired: (run: string) => void,
  ) {
    this.#watch();
  }

  /** The holder, unless its time is up. */
  get holder(): Lease | undefined {
    const held = this.table.get(this.folder);
    return isHeld(held, Date.now()) ? held : undefined;
  }

  /** Resolves to true once the run has the lease, or to false if `signal` ends the wait. */
  acquire(request: LeaseRequest, signal?: AbortSignal): Promise<boolean> {
    const held = this.table.get(this.folder);
    if (!held) this.#hold(request, false);
    if (!held || held.run === request.run) return Promise.resolve(true);
    return new Promise((resolve) => {
      const leave = () => {
        this.#waiting.delete(waiter);
        resolve(false);
      };
      const waiter = { request, admit: () => resolve(true) };
      this.#waiting.add(waiter);
      if (signal?.aborted) leave();
      signal?.addEventListener('abort', leave, { once: true });
    });
  }

  /** Restarts the run's five-minute timeout, or suspends it while the run has a command running. */
  renew(run: string, commandRunning: boolean): void {
    const held = this.table.get(this.folder);
    if (held?.run === run) this.#hold(held, commandRunning);
  }

  /** Gives the lease to the next run of its conversation, ahead of those that wait. */
  transfer(run: string, next: LeaseRequest): void {
    const held = this.table.get(this.folder);
    if (held?.run === run) this.#hold(next, held.expiresAt === null);
  }

  /** Passes the lease on, if this run has it. */
  release(run: string): void {
    if (this.table.get(this.folder)?.run !== run) return;
    const next = [...this.#waiting][0]?.request;
    if (next) this.#hold(next, false);
    else {
      this.table.delete(this.folder);
      this.#reported = undefined;
      this.report(null);
      this.#watch();
    }
    for (const waiter of this.#waiting) {
      if (waiter.request.run === next?.run && this.#waiting.delete(waiter)) waiter.admit();
    }
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  #hold({ conversation, run, title }: LeaseRequest, commandRunning: boolean): void {
    const inMs = (ms: number) => new Date(Date.now() + ms).toISOString();
    const ends = commandRunning
      ? { expiresAt: null, limit: inMs(MAX_COMMAND_MS) }
      : { expiresAt: inMs(LEASE_MS) };
    const record = { conversation, run, title, ...ends };
    this.table.set(this.folder, record);
    this.#watch();

    const reported = this.#reported;
    if (reported?.run === run && Math.abs(leaseEnd(record) - leaseEnd(reported)) < REPORT_DRIFT_MS) return;
    this.report((this.#reported = record));
  }

  #watch(): void {
    clearTimeout(this.#timer);
    const held = this.table.get(this.folder);
    if (!held) return;
    const left = leaseEnd(held) - Date.now();
    // Timers stop while a laptop sleeps, so check the clock often.
    const check = () => (this.holder ? this.#watch() : this.expired(held.run));
    this.#timer = setTimeout(check, Math.max(0, Math.min(left + 1, 5_000)));
  }
}
