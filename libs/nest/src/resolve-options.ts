import { readdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import pg from 'pg';
import { z } from 'zod';
import { homePath, privateFolder } from '#local/home';
import { list, matching, method, stringThat } from '#protocol/checks';
import { assertValid } from '#server/dispatch/check-args';
import { readSettings, type Settings } from '#server/settings';
import type { TurnbackOptions } from './options.js';

/** The default home of an app. `~/.turnback` belongs to its developer. */
const DEFAULT_HOME = '.turnback-data';

/** What `readSettings` checks is left to it. */
const OptionsSchema = z
  .object({
    kinds: list,
    plugins: list,
    prefix: stringThat((prefix) => /^[\w.~/-]*$/.test(prefix), 'a plain path such as /api/undo'),
    pool: matching(
      (pool) => typeof (pool as pg.Pool).totalCount === 'number',
      'a Pool of the pg package',
    ).nullable(),
    authenticate: method.nullable(),
    recheckMs: matching((ms) => Number(ms) > 0, 'a positive number'),
    jwt: z.unknown(),
    origins: list.nullable(),
    adminToken: z.unknown(),
    home: z.unknown(),
  } satisfies Record<keyof TurnbackOptions, z.ZodType>)
  .partial();

/** The server's settings, with the module's options in place of the variables that they stand for. */
export type ResolvedOptions = Omit<Settings, 'home'> & { home?: string; prefix: string };

/** Checks the options, and fills in the rest from the environment. */
export function resolveOptions(options: TurnbackOptions, env: NodeJS.ProcessEnv): ResolvedOptions {
  assertValid(OptionsSchema, options, 'TurnbackModule');
  const { prefix = '/turnback', pool, jwt, origins, adminToken } = options;
  const given = {
    ...env,
    TURNBACK_HOME: options.home ?? env.TURNBACK_HOME,
    TURNBACK_ADMIN_TOKEN: adminToken ?? env.TURNBACK_ADMIN_TOKEN,
    TURNBACK_ORIGINS: origins?.join() ?? env.TURNBACK_ORIGINS,
    ...(jwt && {
      TURNBACK_JWKS_URL: jwt.jwksUrl,
      TURNBACK_JWT_ISSUER: jwt.issuer,
      TURNBACK_JWT_AUDIENCE: jwt.audience,
    }),
  };
  const settings = readSettings(given);
  return {
    ...settings,
    home: given.TURNBACK_HOME
      ? preparedHome(homePath(given))
      : defaultHome(settings, pool as pg.Pool | undefined),
    prefix: `/${prefix}/`.replace(/\/+/g, '/').slice(0, -1),
  };
}

/**
 * On PostgreSQL a home holds only the signing key and the manifests, so an app that nobody can audit needs
 * none. Each database has its own, or one database's manifests would fail to verify another's log.
 */
function defaultHome({ databaseUrl, adminToken, signingKey }: Settings, pool?: pg.Pool): string | undefined {
  const isEmbedded = !pool && !databaseUrl;
  if (!isEmbedded && !adminToken && !signingKey) return undefined;
  const home = preparedHome(resolve(DEFAULT_HOME));
  if (isEmbedded) return home;
  // It never connects: it only reads the address as the driver does.
  const { database, host, port } = new pg.Client(pool ? pool.options : databaseUrl);
  return privateFolder(home, `${database}@${host}-${port}`.replace(/[^\w@.-]/g, '_'));
}

/** Makes a home private. One that holds nothing else is also hidden from the repository that it may be in. */
function preparedHome(home: string): string {
  if (!readdirSync(privateFolder(home)).length) writeFileSync(join(home, '.gitignore'), '*\n');
  return home;
}
