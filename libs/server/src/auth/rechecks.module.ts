import { Inject, Module } from '@nestjs/common';
import pLimit from 'p-limit';
import { Scheduler } from '../scheduler.js';
import { OPTIONS, type Options } from '../options.js';
import { CLOSE } from '../sync/connection.js';
import { SyncGateway } from '../sync/sync.gateway.js';
import { SyncModule } from '../sync/sync.module.js';

const EVERY_MS = 60_000;
const AT_ONCE = 8;
/** After this many rechecks without an answer, the client must sign in again. It keeps its outbox. */
const MAX_UNANSWERED = 3;

/** Periodically rechecks each open socket's token with the host app, so that signing out there closes it. */
@Module({ imports: [SyncModule] })
export class RechecksModule {
  constructor(
    private readonly gateway: SyncGateway,
    scheduler: Scheduler,
    @Inject(OPTIONS) { authenticate, recheckMs = EVERY_MS }: Options,
  ) {
    if (authenticate) scheduler.every('Rechecking sign-ins', recheckMs, (signal) => this.recheck(signal));
  }

  private recheck(signal: AbortSignal): Promise<unknown> {
    return pLimit(AT_ONCE).map([...this.gateway.connections], async (connection) => {
      if (signal.aborted) return;
      const unanswered = (await connection.principal?.refresh?.()) ?? 0;
      connection.recheck();
      if (unanswered >= MAX_UNANSWERED) connection.end(CLOSE.tryLater, 'unavailable');
    });
  }
}
