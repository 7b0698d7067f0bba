import { existsSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { homePath, privateFolder } from '#local/home';
import { readSettings, type Settings } from '#serve/settings';
import type { TurnbackOptions } from './options.js';

/** Where an app without a database keeps its data. `~/.turnback` is its developer's own. */
const DEFAULT_HOME = '.turnback-data';

const OPTION_NAMES: Record<keyof TurnbackOptions, true> = {
  kinds: true,
  prefix: true,
  pool: true,
  authenticate: true,
  recheckMs: true,
  jwt: true,
  origins: true,
  adminToken: true,
  home: true,
};

/** The server's settings, with the module's options in place of the variables that they stand for. */
export type Settled = Omit<Settings, 'home'> & { home?: string; prefix: string };

/** Checks the options, and fills in the rest from the environment. */
export function settle(options: TurnbackOptions, env: NodeJS.ProcessEnv): Settled {
  const {
    kinds = [],
    prefix = '/turnback',
    pool,
    authenticate,
    recheckMs,
    jwt,
    origins,
    adminToken,
  } = options;
  const check = (holds: boolean, cause: string) => {
    if (!holds) throw new TypeError(`TurnbackModule: ${cause}`);
  };
  for (const name of Object.keys(options)) {
    check(
      name in OPTION_NAMES,
      `there is no option “${name}”; it takes ${Object.keys(OPTION_NAMES).join(', ')}`,
    );
  }
  check(Array.isArray(kinds), 'kinds must be a list');
  check(/^[\w.~/-]*$/.test(prefix), `prefix must be a plain path such as /api/undo, not “${prefix}”`);
  check(!pool || typeof pool.totalCount === 'number', 'pool must be a Pool of the pg package');
  check(!authenticate || typeof authenticate === 'function', 'authenticate must be a function');
  check(recheckMs === undefined || recheckMs > 0, 'recheckMs must be a positive number');
  check(!origins || Array.isArray(origins), 'origins must be a list');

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
  const needsHome = !pool && !settings.databaseUrl;
  return {
    ...settings,
    home: given.TURNBACK_HOME ? privateFolder(homePath(given)) : needsHome ? defaultHome() : undefined,
    prefix: `/${prefix}/`.replace(/\/+/g, '/').slice(0, -1),
  };
}

function defaultHome(): string {
  const home = privateFolder(resolve(DEFAULT_HOME));
  const ignore = join(home, '.gitignore');
  if (!existsSync(ignore)) writeFileSync(ignore, '*\n');
  return home;
}
