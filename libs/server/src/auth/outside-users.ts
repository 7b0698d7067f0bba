import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Log } from '#log';
import { atMost } from '#log/cache-size';
import { SYSTEM_STREAM } from './system-kind.js';

/** Their rows in the table of sign-ins are under a name that no plug-in can have. */
const NO_PLUGIN = '';

/**
 * The users who have signed in with a JWT or through the app. The system stream has no record of them.
 *
 * Nothing may be kept of an erased person's name, not even a hash, so their old token looks like a new user's. A
 * user's tokens must therefore be newer than the last erasure before their first sign-in. Later erasures don't
 * affect them.
 */
@Injectable()
export class OutsideUsers {
  /** Entries expire, because another node may have removed the user. */
  private readonly noted = new LRUCache<string, { not_before?: string | null }>({
    ...atMost(100_000),
    ttl: 60_000,
  });

  constructor(private readonly log: Log) {}

  /** Notes a user's sign-in, unless their token was issued too early. */
  async admit(user: string, issuedAt = Infinity): Promise<boolean> {
    const known =
      this.noted.get(user) ??
      (await this.all().select('not_before').where('name', '=', user).executeTakeFirst());
    const limit = known ?? { not_before: await this.limitFor(user) };
    if (limit.not_before && issuedAt < Date.parse(limit.not_before)) return false;
    if (!known) {
      await this.log.db
        .insertInto('turnback.sign_ins')
        .values({ actor: await this.log.names.idFor(user), plugin: NO_PLUGIN, ...limit })
        .onConflict((oc) => oc.doNothing())
        .execute();
    }
    if (!this.noted.has(user)) this.noted.set(user, limit);
    return true;
  }

  /** When a person was last erased, if ever. Nothing else erases the system stream. */
  async lastErasure(): Promise<string | undefined> {
    const { reader } = this.log;
    return (await reader.envelopeAt(SYSTEM_STREAM, (await reader.head(SYSTEM_STREAM)).baseline))?.at;
  }

  /** Drops what is cached, since a person has been erased. */
  forget(): void {
    this.noted.clear();
  }

  async has(user: string): Promise<boolean> {
    return (await this.all().where('name', '=', user).executeTakeFirst()) !== undefined;
  }

  async list(): Promise<string[]> {
    return (await this.all().execute()).map(({ name }) => name);
  }

  async remove(user: string): Promise<void> {
    const actor = (await this.log.names.find(user)) ?? '';
    await this.log.db
      .deleteFrom('turnback.sign_ins')
      .where((eb) => eb.and({ actor, plugin: NO_PLUGIN }))
      .execute();
    this.noted.delete(user);
  }

  /** Release 0.1.0 noted no sign-ins, so a member from its time counts as having signed in then. */
  private async limitFor(user: string): Promise<string | undefined> {
    const { names, reader } = this.log;
    const erasedAt = await this.lastErasure();
    const isExempt =
      erasedAt && (await names.predatesErasures(user)) && (await reader.streamsOf(user)).length;
    return isExempt ? undefined : erasedAt;
  }

  private all() {
    const signIns = this.log.db.selectFrom('turnback.sign_ins').where('plugin', '=', NO_PLUGIN);
    return signIns.innerJoin('turnback.names', 'id', 'actor').select('name');
  }
}
