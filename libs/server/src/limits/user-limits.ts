import { Inject, Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import pLimit, { type LimitFunction } from 'p-limit';
import { atMost } from '#log/cache-size';
import type { Sender } from '../dispatch/queued-command.js';
import { OPTIONS, type Options } from '../options.js';

const RATE_LIMIT = 5000;
const BURST_SECONDS = 10;
const HEAVY_AT_ONCE = 4;
const MAX_TRACKED = 100_000;

/** What one user may have at once on one node, over all their connections. */
export const PER_USER = {
  sockets: 20_000,
  subscriptions: 100_000,
  /** Those that their live queries hold. */
  records: 2_000_000,
  /** The presence values that they share. */
  presences: 20_000,
  requests: 5000,
  /** Above either of these, each of the user's sockets has one command in flight at a time. */
  frames: 1000,
  bytes: 4 * 1024 * 1024,
} as const;

/** One user's current usage. */
export type UserUsage = Record<keyof typeof PER_USER, number>;

/** A credential's rate limit, as a token bucket. */
export class TokenBucket {
  private tokens: number;
  private refilledAt = performance.now();

  constructor(readonly perSecond: number) {
    this.tokens = perSecond * BURST_SECONDS;
  }

  /** Spends `requests` and returns 0, or else the milliseconds until enough tokens are available. */
  spend(requests: number): number {
    const { perSecond } = this;
    const now = performance.now();
    this.tokens = Math.min(
      this.tokens + ((now - this.refilledAt) * perSecond) / 1000,
      perSecond * BURST_SECONDS,
    );
    this.refilledAt = now;
    if (this.tokens < requests) return ((requests - this.tokens) * 1000) / perSecond;
    this.tokens -= requests;
    return 0;
  }
}

/** Keeps any one caller from taking the whole node. */
@Injectable()
export class UserLimits {
  private readonly usages = new LRUCache<string, UserUsage>({
    ...atMost(MAX_TRACKED),
    memoMethod: () => ({
      sockets: 0,
      subscriptions: 0,
      records: 0,
      presences: 0,
      requests: 0,
      frames: 0,
      bytes: 0,
    }),
  });
  private readonly buckets = new LRUCache<string, TokenBucket>({
    ...atMost(MAX_TRACKED),
    memoMethod: () => new TokenBucket(this.options.rateLimit ?? RATE_LIMIT),
  });
  private readonly queues = new LRUCache<string, LimitFunction>({
    max: 10_000,
    memoMethod: () => pLimit(HEAVY_AT_ONCE),
  });

  constructor(@Inject(OPTIONS) private readonly options: Options) {}

  usageOf({ actor }: Sender): UserUsage {
    return this.usages.memo(actor);
  }

  /** Runs work that takes much memory, a few at a time for each user. */
  limitConcurrency<T>({ actor }: Sender, work: () => Promise<T>): Promise<T> {
    return this.queues.memo(actor)(work);
  }

  bucketOf({ credential, actor }: Sender): TokenBucket {
    // An identity provider's tokens have no ids of their own here, so each user's count as one.
    return this.buckets.memo(`${credential} ${actor}`);
  }
}
