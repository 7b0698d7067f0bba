import { randomUUID } from 'node:crypto';
import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';
import { sql } from 'kysely';
import { Log } from '#log';
import { Scheduler } from '../scheduler.js';
import { OPTIONS, type Options } from '../options.js';
import { SyncGateway } from '../sync/sync.gateway.js';
import type { Device } from './responses.js';

/** A node publishes a change within `checkMs`, and renews its row every `heartbeatMs`. Stale rows are ignored. */
const PRESENCE = { checkMs: 2000, heartbeatMs: 10_000, staleBefore: sql<Date>`now() - interval '30 s'` };

/** The devices that are connected, to this node or any other. */
@Injectable()
export class Devices implements OnModuleDestroy {
  private readonly node = randomUUID().slice(0, 8);
  private readonly ids = new WeakMap<object, string>();
  private counted = 0;
  private published = { devices: '[]', at: 0 };

  constructor(
    private readonly log: Log,
    private readonly gateway: SyncGateway,
    scheduler: Scheduler,
    @Inject(OPTIONS) { database }: Options,
  ) {
    if (!database.embedded)
      scheduler.every('Listing devices', PRESENCE.checkMs, () => this.publish(this.own()));
  }

  async onModuleDestroy(): Promise<void> {
    // If the database is unreachable, the row goes stale by itself.
    await this.publish([]).catch(() => {});
  }

  async list(): Promise<Device[]> {
    const others = await this.log.db
      .selectFrom('turnback.devices')
      .select('devices')
      .where('node', '!=', this.node)
      .where('seen', '>', PRESENCE.staleBefore)
      .execute();
    return [this.own(), ...others.map(({ devices }) => JSON.parse(devices) as Device[])].flat();
  }

  private own(): Device[] {
    return [...this.gateway.connections].flatMap((connection) => {
      const { principal, subscriptions } = connection;
      if (!principal) return [];
      if (!this.ids.has(connection)) this.ids.set(connection, `${this.node}-${++this.counted}`);
      const { actor: user, device, credential } = principal;
      return {
        id: this.ids.get(connection)!,
        node: this.node,
        user,
        device,
        credential,
        streams: subscriptions.streams,
      };
    });
  }

  private async publish(own: Device[]): Promise<void> {
    const devices = JSON.stringify(own);
    if (
      devices === this.published.devices &&
      (!own.length || Date.now() - this.published.at < PRESENCE.heartbeatMs)
    )
      return;
    await sql`
      with lost as (delete from turnback.devices where seen < ${PRESENCE.staleBefore} and node <> ${this.node})
      insert into turnback.devices values (${this.node}, now(), ${devices})
      on conflict (node) do update set seen = now(), devices = excluded.devices`.execute(this.log.db);
    this.published = { devices, at: Date.now() };
  }
}
