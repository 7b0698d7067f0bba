/** Who may spend the operator's money on images, and how much. The counts are in the database, for all nodes. */
import { Injectable } from '@nestjs/common';
import { sql } from 'kysely';
import { Log, type Sender } from 'turnback/plugin';
import { TurnbackError } from 'turnback/protocol';
import type { ImageServiceOptions } from './image-service.js';
import type { StudioTables } from './migrations.js';

/** One call to an image service, named by the command that will record it. */
export type Call = { readonly stream: string; readonly command: string };

const AT_ONCE = 5;
const PER_DAY = 100;

/** The first key of the advisory lock on a user's count. The second is a hash of the user. */
const LOCK = 0x696d6167;

/** The refusal, if this user may not use the service. */
export function refusalFor(
  { actor, credential }: Sender,
  { users = [], localUser }: ImageServiceOptions,
): TurnbackError | undefined {
  // Anyone might sign up at an identity provider under the name of this machine's account.
  const isLocal = actor === localUser && credential !== 'external';
  if (isLocal || users.includes(actor) || users.includes('*')) return undefined;
  return new TurnbackError(
    'forbidden',
    `You may not use this server’s image service. Ask its admin to add “${actor}” to TURNBACK_IMAGE_USERS ` +
      'and restart it.',
  );
}

@Injectable()
export class ImageCaps {
  constructor(private readonly log: Log) {}

  /** Counts a call whose lease is held, or rejects if the user is at a cap. A call is running until its lease ends. */
  async spend(user: string, call: Call, { atOnce = AT_ONCE, perDay = PER_DAY }: ImageServiceOptions) {
    const actor = await this.log.names.idFor(user);
    // At a stricter level, the count would not see what committed while the lock was awaited.
    const transaction = this.log.db.transaction().setIsolationLevel('read committed');
    await transaction.execute(async (tx) => {
      await sql`select pg_advisory_xact_lock(${LOCK}, hashtext(${actor}))`.execute(tx);
      // A call that a wrong clock dated far ahead must not count for ever.
      await sql`
        delete from turnback.image_calls where actor = ${actor}
        and started not between now() - interval '24 hours' and now() + interval '1 hour'`.execute(tx);
      const { rows } = await sql<{ today: number; running: number; minutes: number }>`
        select count(*)::integer as today,
          count(*) filter (where alive_until > clock_timestamp())::integer as running,
          ceil(extract(epoch from (array_agg(started order by started desc))[${perDay}::integer]
            + interval '24 hours' - now()) / 60)::integer as minutes
        from turnback.image_calls left join turnback.generations using (stream, command)
        where actor = ${actor}`.execute(tx);
      const { today, running, minutes } = rows[0]!;
      if (today >= perDay) {
        const wait = minutes > 90 ? `${Math.ceil(minutes / 60)} hours` : `${minutes} min`;
        throw overCap(`${images(perDay)} in 24 hours. Try again in ${wait}`, 'TURNBACK_IMAGE_PER_DAY');
      }
      if (running >= atOnce)
        throw overCap(`${images(atOnce)} at once. Try again when one is done`, 'TURNBACK_IMAGE_AT_ONCE');
      await sql`
        insert into turnback.image_calls values (${call.stream}, ${call.command}, ${actor}, now())
        on conflict (stream, command) do update set actor = excluded.actor, started = excluded.started`.execute(
        tx,
      );
    });
  }

  /** For a call that surely cost nothing. */
  refund(call: Call): Promise<unknown> {
    return this.log.db
      .withTables<StudioTables>()
      .deleteFrom('turnback.image_calls')
      .where((row) => row.and(call))
      .execute();
  }
}

const images = (count: number) => `${count} image${count === 1 ? '' : 's'}`;

const overCap = (cap: string, setting: string) =>
  new TurnbackError(
    'rate_limited',
    `You may generate ${cap}, or ask the server’s admin to raise ${setting}.`,
  );
