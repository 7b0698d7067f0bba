import { Inject, Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Log } from '#log';
import { atMost } from '#log/cache-size';
import { TurnbackError } from '#protocol';
import { Dispatcher } from '../dispatch/dispatcher.js';
import type { Sender } from '../dispatch/queued-command.js';
import { problemFor } from '../http/problems.js';
import { OPTIONS, type Options } from '../options.js';
import { homeOf, isNamedAfter } from './homes.js';

/** Makes a user's home, and runs each plug-in's `onFirstSignIn` until it has once succeeded for a user. */
@Injectable()
export class FirstSignIns {
  /** Entries expire, because the database may be restored to a time before the sign-in. */
  private readonly done = new LRUCache<string, Promise<string | undefined>>({
    ...atMost(100_000),
    ttl: 60_000,
  });

  constructor(
    private readonly log: Log,
    private readonly dispatcher: Dispatcher,
    @Inject(OPTIONS) private readonly options: Options,
  ) {}

  /** Resolves to the user's home, if a plug-in gives them one. */
  complete(sender: Sender): Promise<string | undefined> {
    let done = this.done.get(sender.actor);
    if (!done) {
      const running = this.run(sender).catch((error: unknown) => {
        this.done.delete(sender.actor);
        throw TurnbackError.from(problemFor(error, this.options.logger));
      });
      this.done.set(sender.actor, (done = running));
    }
    return done;
  }

  /** Stops assuming that anyone has signed in before. */
  forget(): void {
    this.done.clear();
  }

  private async run(sender: Sender): Promise<string | undefined> {
    const { dispatcher, log } = this;
    const { plugins, logger } = this.options;
    const actor = await log.names.idFor(sender.actor);
    const home = await homeOf(log, plugins, sender.actor);
    const ensure = (stream: string) =>
      dispatcher.ensure(sender, stream).catch((error: unknown) => {
        // An outage is no fault of the plug-in's.
        throw TurnbackError.from(problemFor(error, logger));
      });
    for (const plugin of plugins.filter((each) => each.homeKind ?? 'onFirstSignIn' in each)) {
      const row = { actor, plugin: plugin.name };
      const stored = log.db
        .selectFrom('turnback.sign_ins')
        .selectAll()
        .where((eb) => eb.and(row));
      if (await stored.executeTakeFirst()) continue;
      if (plugin.homeKind) await ensure(home!);
      await plugin.onFirstSignIn?.({
        user: sender.actor,
        ensure,
        execute: (stream, command) => dispatcher.execute(sender, stream, command),
      });
      await log.db
        .insertInto('turnback.sign_ins')
        .values({ ...row, has_old_home: home !== undefined && isNamedAfter(home, sender.actor) })
        .onConflict((oc) => oc.doNothing())
        .execute();
    }
    return home;
  }
}
