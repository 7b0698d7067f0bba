import { join } from 'node:path';
import { Logger } from '@nestjs/common';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import type pg from 'pg';
import { pino } from 'pino';
import { Log } from '#log';
import { borrow } from '#log/database/borrowed';
import type { Database } from '#log/database/database';
import { openDatabase } from '#log/database/open';
import { Dispatcher, createApp } from '#server';
import { Scheduler } from '#server/scheduler';
import { asKind } from '#server/dispatch/admit-kind';
import { Feed } from '#server/feed/feed';
import type { TurnbackOptions } from './options.js';
import { resolveOptions } from './resolve-options.js';

/** The whole server, as an inner Nest application that never listens. */
export class InnerApp {
  private closing?: Promise<void>;

  private constructor(
    readonly app: NestFastifyApplication,
    readonly feed: Feed,
    readonly prefix: string,
    private readonly database: Database,
  ) {}

  static async start(options: TurnbackOptions): Promise<InnerApp> {
    const { limits, databaseUrl, logLevel, prefix, ...settings } = resolveOptions(options, process.env);
    const { pool, plugins, authenticate, recheckMs } = options;
    const kinds = options.kinds?.map(asKind);
    const logger = nestLogger(logLevel);
    const database = pool
      ? { pool: await borrow(pool as pg.Pool), embedded: false, close: async () => {} }
      : await openDatabase({ url: databaseUrl, folder: join(settings.home ?? '', 'database') });
    try {
      const given = { ...settings, ...limits, database, kinds, plugins, authenticate, recheckMs, logger };
      const app = await createApp({ ...given, mountedAt: prefix });
      await app.getHttpAdapter().getInstance().ready();
      const feed = new Feed(app.get(Log), app.get(Dispatcher).commits, app.get(Scheduler), logger);
      return new InnerApp(app, feed, prefix, database);
    } catch (error) {
      await database.close();
      throw error;
    }
  }

  /** Shuts down gracefully. The subscriptions stop first, because their handlers may send commands. */
  close(): Promise<void> {
    return (this.closing ??= this.feed
      .close()
      .then(() => this.app.close())
      .finally(() => this.database.close()));
  }
}

/** Sends the server's log to the host app's logger. */
function nestLogger(level: string) {
  const nest = new Logger('Turnback');
  const methods = { debug: 'debug', info: 'log', warn: 'warn', error: 'error' } as const;
  const write = (line: string) => {
    const { level, msg, ...facts } = JSON.parse(line) as { level: keyof typeof methods; msg: string };
    nest[methods[level] ?? 'error'](Object.keys(facts).length ? `${msg} ${JSON.stringify(facts)}` : msg);
  };
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, base: null, timestamp: false, formatters }, { write });
}
