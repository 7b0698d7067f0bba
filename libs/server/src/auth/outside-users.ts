import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Log } from '#log';

/** Their rows in the table of sign-ins are under a name that no plug-in can have. */
const NO_PLUGIN = '';

/** The users who have signed in with a JWT or through the app. The system stream has no record of them. */
@Injectable()
export class OutsideUsers {
  /** Entries expire, because another node may have removed the user. */
  private readonly noted = new LRUCache<string, true>({ max: 100_000, ttl: 60_000 });

  constructor(private readonly log: Log) {}

  async note(user: string): Promise<void> {
    if (this.noted.has(user)) return;
    const row = { actor: await this.log.names.idFor(user), plugin: NO_PLUGIN };
    await this.log.db
      .insertInto('turnback.sign_ins')
      .values(row)
      .onConflict((oc) => oc.doNothing())
      .execute();
    this.noted.set(user, true);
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

  private all() {
    const signIns = this.log.db.selectFrom('turnback.sign_ins').where('plugin', '=', NO_PLUGIN);
    return signIns.innerJoin('turnback.names', 'id', 'actor').select('name');
  }
}
