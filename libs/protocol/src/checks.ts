/**
 * The zod schemas that args, bodies and queries are built from. Only the server loads them.
 * Each message continues its field's name, as in "title must be text".
 */
import { z } from 'zod';
import { ID_RULE, isId, isObject, isPath, type ArgsSchema, type JsonObject, type Kind } from '#engine';
import { STREAM_RULE, isStreamName } from './stream-name.js';
import { TIME_RULE, utcOf } from './time.js';

/** Any value that passes a test. It is not copied. Unlike `z.custom`, it converts to JSON Schema. */
export const matching = <T>(test: (value: unknown) => boolean, rule: string) =>
  z.unknown().refine(test, `must be ${rule}`) as z.ZodType<T, T>;

export const stringThat = (test: (value: string) => boolean, rule: string) =>
  z.string(`must be ${rule}`).refine(test, `must be ${rule}`);

export const numberThat = (test: (value: number) => boolean, rule: string) =>
  z.number(`must be ${rule}`).refine(test, `must be ${rule}`);

/** A list of strings. Unlike `z.array`, it stops at the first bad item of a long list. */
export const stringsThat = <T extends string = string>(test: (item: unknown) => boolean, rule: string) =>
  matching<readonly T[]>((list) => Array.isArray(list) && list.every(test), `a list of ${rule}`).meta({
    type: 'array',
    items: { type: 'string' },
  });

export const oneOf = <const T extends readonly (string | null)[]>(values: T) =>
  z.literal(values, `must be one of ${values.map(String).join(', ')}`);

/** Text that is not blank, of at most `most` Unicode characters. */
export const text = (most = 1000) =>
  stringThat(
    (value) => value.trim() !== '' && (value.length <= most || Array.from(value).length <= most),
    `text of 1 to ${most.toLocaleString('en')} characters that is not blank`,
  );

export const whole = (least: number) =>
  numberThat((value) => Number.isSafeInteger(value) && value >= least, `a whole number, ${least} or more`);

export const isSha256 = (value: unknown): value is string =>
  typeof value === 'string' && /^[0-9a-f]{64}$/.test(value);

export const string = z.string('must be a string');
export const flag = z.boolean('must be true or false');
export const list = z.array(z.unknown(), 'must be a list');
export const method = matching((value) => typeof value === 'function', 'a function');
export const jsonObject = matching<JsonObject>(isObject, 'a JSON object').meta({ type: 'object' });
export const id = stringThat(isId, ID_RULE);
export const idOrNull = stringThat(isId, `null, or ${ID_RULE}`).nullable();
export const ids = stringsThat(isId, `ids, each ${ID_RULE}`);
export const sha256 = stringThat(isSha256, 'a SHA-256 hash in lower-case hex');
export const hashes = stringsThat(isSha256, 'SHA-256 hashes in lower-case hex');
export const time = stringThat((value) => utcOf(value) !== undefined, TIME_RULE);
export const pointer = stringThat(isPath, 'a JSON Pointer, such as /items/a');
export const streamName = stringThat(isStreamName, STREAM_RULE);

/** The same kind with its args' schemas attached. Clients use the kind without them. */
export function withArgs<K extends Kind>(kind: K, schemas: Record<string, ArgsSchema>): K {
  const actions = [...kind.actions].map(
    ([type, action]) => [type, { ...action, args: schemas[type] ?? action.args }] as const,
  );
  return { ...kind, actions: new Map(actions) };
}
