import { randomUUID } from 'node:crypto';
import { Inject, Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { rebuildDerivedData } from '#audit';
import type { Fact, Kind } from '#engine';
import { Log } from '#log';
import { PAGE } from '#protocol';
import { SYSTEM_STREAM } from '../auth/system-kind.js';
import { Scheduler } from '../scheduler.js';
import { Dispatcher } from '../dispatch/dispatcher.js';
import type { Sender } from '../dispatch/queued-command.js';
import { OPTIONS, type Options } from '../options.js';
import { Projections } from '../projections/projections.js';
import { Actions } from './actions.js';

const POLL_MS = 1000;

/** Rebuilds a stream. Any node may have loaded its bad snapshot, so each watches the record of rebuilds. */
@Injectable()
export class Rebuilds implements OnApplicationBootstrap {
  /** How far this node has read the system stream. */
  private seen = 0;
  /** The ids of the rebuilds that this node made and has yet to read. */
  private readonly own = new Set<string>();

  constructor(
    private readonly log: Log,
    private readonly dispatcher: Dispatcher,
    private readonly actions: Actions,
    private readonly projections: Projections,
    private readonly scheduler: Scheduler,
    @Inject(OPTIONS) private readonly options: Options,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    if (this.options.database.embedded) return;
    this.seen = (await this.log.reader.head(SYSTEM_STREAM)).seq;
    this.scheduler.every('Looking for rebuilt streams', POLL_MS, () => this.follow());
  }

  async rebuild(who: Sender, stream: string, kind: Kind | undefined): Promise<void> {
    const id = randomUUID();
    if (!this.options.database.embedded) this.own.add(id);
    try {
      await rebuildDerivedData(this.log, stream, kind);
      await this.dispatcher.forget(stream);
      await this.projections.refill(stream);
    } catch (error) {
      this.own.delete(id);
      await this.actions.fail(who, 'admin.rebuild', `rebuild ${stream}`, { stream }, error);
      throw error;
    }
    await this.actions.record(who, 'admin.rebuild', `Rebuilt ${stream}`, { stream, outcome: 'applied' }, id);
  }

  private async follow(): Promise<void> {
    const { seq } = await this.log.reader.head(SYSTEM_STREAM);
    // A restored database is behind what was read.
    this.seen = Math.min(this.seen, seq);
    if (this.seen === seq) return;
    for (const { event } of await this.log.reader.page(SYSTEM_STREAM, this.seen, PAGE.most)) {
      const { type, command, details } = event as Fact & { details?: { stream: string } };
      if (type === 'admin.rebuild' && !this.own.delete(command)) {
        await this.dispatcher.forget(details!.stream);
        this.projections.wake(details!.stream);
      }
      this.seen = event.seq;
    }
  }
}
