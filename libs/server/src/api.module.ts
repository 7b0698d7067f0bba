import {
  Module,
  type DynamicModule,
  type OnApplicationBootstrap,
  type OnModuleDestroy,
} from '@nestjs/common';
import { APP_FILTER, APP_GUARD } from '@nestjs/core';
import { Log } from '#log';
import { AdminModule } from './admin/admin.module.js';
import { AccessGuard } from './auth/access.js';
import { AuthModule } from './auth/auth.module.js';
import { RechecksModule } from './auth/rechecks.module.js';
import { Scheduler } from './scheduler.js';
import { BlobsModule } from './blobs/blobs.module.js';
import { ProblemFilter } from './http/problems.js';
import { ShutdownTimeoutModule } from './http/shutdown-timeout.module.js';
import { LimitsModule } from './limits/limits.module.js';
import { RateGuard } from './limits/rate.guard.js';
import { McpModule } from './mcp/mcp.module.js';
import { MetricsModule } from './metrics/metrics.module.js';
import { OPTIONS, type Options } from './options.js';
import { RemoteModule } from './remote/remote.module.js';
import { QueriesModule } from './queries/queries.module.js';
import { StreamsModule } from './streams/streams.module.js';
import { SyncModule } from './sync/sync.module.js';
import { WebModule } from './web/web.module.js';

/** The options, the log and the background tasks. Only these are global: all else is imported where it is used. */
@Module({})
class ConfigModule {}

/** The whole server: the core's modules, and those of the plug-ins. */
@Module({
  // prettier-ignore
  imports: [
    LimitsModule, AuthModule, StreamsModule, QueriesModule, BlobsModule, SyncModule, MetricsModule, AdminModule, RechecksModule,
    ShutdownTimeoutModule, RemoteModule, McpModule, WebModule,
  ],
  providers: [
    { provide: APP_GUARD, useClass: AccessGuard },
    { provide: APP_GUARD, useClass: RateGuard },
    { provide: APP_FILTER, useClass: ProblemFilter },
  ],
})
export class ApiModule implements OnApplicationBootstrap, OnModuleDestroy {
  constructor(private readonly scheduler: Scheduler) {}

  // Nest starts the root module last, and destroys it first.
  onApplicationBootstrap(): void {
    this.scheduler.start();
  }

  onModuleDestroy(): Promise<void> {
    return this.scheduler.stop();
  }

  static with(options: Options, log: Log): DynamicModule {
    const providers = [
      { provide: OPTIONS, useValue: options },
      { provide: Log, useValue: log },
      { provide: Scheduler, useValue: new Scheduler(options.logger) },
    ];
    const config = { module: ConfigModule, global: true, providers, exports: [OPTIONS, Log, Scheduler] };
    return { module: ApiModule, imports: [config, ...options.plugins.flatMap(({ module }) => module ?? [])] };
  }
}
