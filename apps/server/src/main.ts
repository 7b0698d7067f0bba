/** The server as a process: settings in, the Nest app started, and an orderly end. */
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { claimDaemon, stopSignal } from '#local/claim';
import { errorText, Failure, usageFailure } from '#local/failure';
import { localUser } from '#local/home';
import { openDatabase } from '#log/database/open';
import { tuneHeap, withSmallHeap } from './heap.js';
import { listen } from './listen.js';
import { localSocketHandlers } from './local-socket.js';
import { keptAdminToken, readSettings } from '#server/settings';

const DEFAULT_PORT = 4747;

/** How long a shutdown may take. Commands that are unanswered by then are resent by their clients. */
const DRAIN_MS = 20_000;

/** Serves until a signal or `turnback stop`, then drains. Throws a `Failure` if it can't start. */
export async function serve(
  {
    host,
    port = DEFAULT_PORT,
    ...files
  }: { host: string; port?: number; kinds?: string[]; plugins?: string[] },
  onListening: (url: string, signInUrl?: string) => void,
): Promise<void> {
  // An empty host would mean every interface.
  if (!host.trim()) throw usageFailure('--host must be an address, such as 127.0.0.1.');
  const { limits, databaseUrl, logLevel, ...settings } = readSettings(process.env);
  const { home, publicUrl } = settings;
  const kinds = files.kinds && (await (await import('./load-modules.js')).loadKinds(files.kinds));
  const plugins = files.plugins ? await (await import('./load-modules.js')).loadPlugins(files.plugins) : [];

  // Nodes on one PostgreSQL may share a home. The first is then the one that local commands use.
  const claim = await claimDaemon(home, 'server');
  if (!claim && !databaseUrl) {
    throw new Failure(`The home folder ${home} is locked: a server is already running on it.`, {
      code: 'busy',
      hint: 'End it with `turnback stop --all`, or use another TURNBACK_HOME.',
    });
  }

  const undo: (() => unknown)[] = [() => claim?.release()];
  try {
    const adminToken = settings.adminToken ?? keptAdminToken(home);
    // The embedded database starts on its own thread while this one loads the rest.
    const [database, { createApp, SignIn, PLUGINS, pino }] = await Promise.all([
      openDatabase({
        url: databaseUrl,
        folder: join(home, 'database'),
        ownsProcess: !kinds && !plugins.length,
      }),
      setImmediate().then(() => import('./modules.js')),
    ]);
    undo.unshift(() => database.close());

    const logger = pino({ level: logLevel }, process.stderr);
    const options = {
      ...settings,
      ...limits,
      database,
      adminToken,
      kinds,
      plugins: [...PLUGINS, ...plugins],
      logger,
      runLargeJob: withSmallHeap,
    };
    const app = await createApp(options).catch((error: unknown) => {
      // Such as a role that may not make the schema, or data from a later release.
      throw error instanceof Failure ? error : new Failure(`The server cannot start: ${errorText(error)}`);
    });
    undo.unshift(() => app.close());
    await app.getHttpAdapter().getInstance().ready();

    tuneHeap();

    const url = await listen(app.getHttpServer(), { host, port }, claim?.background ?? false);
    const stopped = Promise.race([stopSignal(), ...(claim ? [claim.stopAsked] : [])]);
    claim?.serve(localSocketHandlers({ app, home, url, adminToken }));
    logger.info({ url, database: database.embedded ? 'embedded' : 'postgresql' }, 'listening');
    const admin = { actor: 'admin', credential: 'admin' };
    // In the background nobody is there to read a link.
    const link = claim?.background
      ? undefined
      : await app.get(SignIn).link(publicUrl ?? url, admin, { user: localUser(), scope: 'user' });
    onListening(url, link?.url);

    await stopped;
    logger.info('draining');
    claim?.stopListening();
    setTimeout(() => {
      logger.error('gave up draining');
      process.exit(1);
    }, DRAIN_MS).unref();
  } finally {
    for (const step of undo) await step();
  }
}
