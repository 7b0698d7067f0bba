/**
 * Decides which tab sends each stored command when several tabs share one storage.
 *
 * Each client appends to one queue, stored as `lane`, and holds its lock. A free lock means that the
 * lane's client has closed, and the next client to acquire it sends its commands. A new client appends
 * to the newest lane that it adopted, so commands from before and after a reload stay in order.
 */
import { newId } from './ids.js';
import type { Queued } from './outbox.js';
import { keyOf, OUTBOX, type JsonStore } from './storage.js';

export class OutboxLocks {
  private readonly held = new Map<string, () => void>();
  /** The lane that this client appends to. Set by `adopt`. */
  own?: string;
  private order = 0;
  private released = false;

  constructor(
    private readonly store: JsonStore,
    readonly user: string,
  ) {}

  /** Takes over the user's commands that no client is sending, oldest first. It must run before `next`. */
  async adopt(): Promise<Queued[]> {
    const shared = this.store.storage?.claim !== undefined;
    if (this.own && !shared) return [];
    const read = async () => [...(await this.store.read<Queued>(keyOf(OUTBOX, this.user))).values()];
    let stored = await read();
    const taken = new Set<string>();
    const lanes = [...new Set(stored.map(({ lane }) => lane))];
    await Promise.all(lanes.map(async (lane) => (await this.take(lane)) && taken.add(lane)));
    // Read again: the previous holder may have sent more commands before it released the lock.
    if (taken.size && shared) stored = await read();

    const adopted = stored.filter(({ lane }) => taken.has(lane)).sort((a, b) => a.order - b.order);
    const newest = adopted.at(-1);
    this.order = Math.max(this.order, newest?.order ?? 0);
    await this.take((this.own ??= newest?.lane ?? newId()));
    return adopted;
  }

  /** The lane and sort order for a new command. */
  next(): Pick<Queued, 'lane' | 'order'> {
    return { lane: this.own!, order: (this.order = Math.max(this.order + 1, Date.now())) };
  }

  /** Whether no other client is using a lane. */
  async isClosed(lane: string): Promise<boolean> {
    const release = this.held.has(lane) ? () => {} : await this.claim(lane);
    release?.();
    return !!release;
  }

  release(): void {
    this.released = true;
    for (const release of this.held.values()) release();
  }

  private async take(lane: string): Promise<boolean> {
    if (this.held.has(lane)) return false;
    const release = await this.claim(lane);
    if (this.released) release?.();
    else if (release) this.held.set(lane, release);
    return this.held.has(lane);
  }

  private async claim(lane: string): Promise<(() => void) | undefined> {
    const { storage } = this.store;
    return storage?.claim ? storage.claim(keyOf(this.user, lane)) : () => {};
  }
}
