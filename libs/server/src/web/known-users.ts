import { Inject, Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Log } from '#log';
import { TurnbackError } from '#protocol';
import { Tokens } from '../auth/tokens.js';
import { OPTIONS, type Options } from '../options.js';

/** Sharing meets few names that are nobody's, and guessing who has an account meets many. */
const MISSES = { most: 50, withinMs: 3600_000 };

/** Tells a user whether a name is anyone's, to catch a misspelling before they share with it. */
@Injectable()
export class KnownUsers {
  /** By asker: the unknown names that they have asked this node for. */
  private readonly misses = new LRUCache<string, Set<string>>({ max: 10_000, ttl: MISSES.withinMs });

  constructor(
    private readonly log: Log,
    private readonly tokens: Tokens,
    @Inject(OPTIONS) private readonly options: Options,
  ) {}

  async ask(asker: string, user: string): Promise<boolean> {
    const known = await this.has(user);
    const missed = this.misses.get(asker) ?? new Set<string>();
    if (missed.size >= MISSES.most && !missed.has(user))
      throw new TurnbackError('rate_limited', `A user may ask for ${MISSES.most} unknown names an hour`);
    if (!known && !missed.has(user)) this.misses.set(asker, missed.add(user));
    return known;
  }

  /** Whether a user was made here, or has signed in through an identity provider. */
  private async has(user: string): Promise<boolean> {
    if (await this.tokens.hasUser(user)) return true;
    // With no provider, a user who has signed in and is not listed was removed.
    if (!this.options.jwt && !this.options.authenticate) return false;
    const { db, names } = this.log;
    const id = (await names.find(user)) ?? '';
    const signIns = db.selectFrom('turnback.sign_ins').select('actor').where('actor', '=', id);
    return (await signIns.executeTakeFirst()) !== undefined;
  }
}
