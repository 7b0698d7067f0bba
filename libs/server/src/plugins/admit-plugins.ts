import type { Logger } from 'pino';
import { z } from 'zod';
import { isRefusal, refuse, type Refusal } from '#engine';
import { TurnbackError } from '#protocol';
import { list, method } from '#protocol/checks';
import { logFault } from '../scheduler.js';
import { assertValid } from '../dispatch/check-args.js';
import type { Plugin } from './plugin.js';

const object = z.looseObject({}, 'must be an object');

const REMOTE = z.looseObject({
  kind: object,
  actions: list,
  offline: object,
  record: method,
  checkWorker: method,
});

const PluginSchema = z
  .object({
    name: z.string(),
    kinds: list,
    module: z.union([method, object], 'must be a Nest module'),
    migrations: z.array(z.string(), 'must be a list of SQL scripts'),
    projections: object,
    remote: REMOTE,
    tools: z.union([list, method], 'must be a list or a function'),
    homeKind: z.string(),
    identity: method,
    onFirstSignIn: method,
    guard: method,
    beyondErasure: z.string(),
    namesBlobsByHash: z.boolean(),
  } satisfies Record<keyof Plugin, z.ZodType>)
  .partial();

/** Checks plug-ins, and makes a fault in a hook fail only its request, with the cause. Throws if one is wrongly defined. */
export function admitPlugins(plugins: readonly Plugin[], logger: Logger): Plugin[] {
  return plugins.map((plugin, at) => {
    const { name } = Object(plugin) as Partial<Plugin>;
    if (typeof name !== 'string' || !name) throw new TypeError('A plug-in must be an object with a name');
    if (plugins.findIndex((other) => other.name === name) < at)
      throw new TypeError(`There are two plug-ins named “${name}”`);
    assertValid(PluginSchema, plugin, `The plug-in “${name}”`);

    const fault = (hook: string, error: unknown): Refusal => {
      logFault(logger, `${hook} of the plug-in ${name} failed`, Object(error));
      return refuse('internal', `${hook} of the plug-in ${name} failed; the server's log has the cause`);
    };
    const callSync = <T>(hook: string, call: () => T): T | Refusal => {
      try {
        const result = call();
        if (!(result instanceof Promise)) return result;
        result.catch(() => {});
        throw new TypeError('it must not be async');
      } catch (error) {
        return fault(hook, error);
      }
    };
    return {
      ...plugin,
      guard: (...args) => callSync('guard', () => plugin.guard?.(...args)),
      identity(user) {
        const fields = callSync('identity', () => plugin.identity?.(user) ?? {});
        if (isRefusal(fields)) throw TurnbackError.from(fields);
        return fields;
      },
      ...(plugin.onFirstSignIn && {
        async onFirstSignIn(signingIn) {
          try {
            await plugin.onFirstSignIn!(signingIn);
          } catch (error) {
            throw error instanceof TurnbackError ? error : TurnbackError.from(fault('onFirstSignIn', error));
          }
        },
      }),
    };
  });
}
