import type { StandardSchemaV1 } from '@standard-schema/spec';
import { z } from 'zod';
import { isObject, isRefusal, refuse, type ArgsSchema, type JsonObject, type Refusal } from '#engine';
import { COMMAND_LIMITS, TurnbackError } from '#protocol';
import { dtoSchema } from './dto.js';

/** Refuses an object that has a field other than these. */
export function unknownField(value: JsonObject, known: readonly string[], what: string): Refusal | undefined {
  for (const field in value) {
    if (known.includes(field)) continue;
    const hint = known.length ? `it takes ${known.join(', ')}` : 'it takes none';
    return refuse('invalid', `${what} has no field “${field.slice(0, 128)}”; ${hint}`);
  }
  return undefined;
}

/** Refuses JSON that is nested too deep, or that could not be stored and read back exactly. */
export function unstorable(value: unknown, depth = 1): Refusal | undefined {
  if (typeof value === 'string') {
    if (value.includes('\0')) return refuse('invalid', 'Text can’t hold a NUL character (U+0000)');
    return value.isWellFormed() ? undefined : refuse('invalid', 'Text can’t hold a lone surrogate');
  }
  if (typeof value === 'number')
    return Number.isFinite(value) ? undefined : refuse('invalid', 'A number is too large');
  if (typeof value !== 'object' || value === null) return undefined;
  if (depth > COMMAND_LIMITS.depth)
    return refuse('too_large', `JSON may be nested at most ${COMMAND_LIMITS.depth} deep`);
  for (const key in value) {
    if (key === '__proto__') return refuse('invalid', 'A field can’t be named __proto__');
    const refusal = unstorable(key) ?? unstorable((value as JsonObject)[key], depth + 1);
    if (refusal) return refusal;
  }
  return undefined;
}

/** A message that starts with "must" continues the field's name. Any other follows a colon. */
function describe({ message, path = [] }: StandardSchemaV1.Issue): string {
  const field = path.map((step) => String(typeof step === 'object' ? step.key : step)).join('.');
  return field ? `${field}${message.startsWith('must ') ? '' : ':'} ${message}` : message;
}

/**
 * Some libraries drop unknown fields silently, and a misspelt one should not look like success. A schema may
 * also drop or rename a field that it knows, so one is unknown only if the schema never looks at it.
 */
function ignoredField(schema: StandardSchemaV1, args: JsonObject, output: unknown, what: string) {
  if (isObject(output) && Object.keys(args).every((field) => Object.hasOwn(output, field))) return undefined;
  const read = new Set<string>();
  const get = (target: JsonObject, field: string | symbol): unknown => {
    if (typeof field === 'string') read.add(field);
    return Reflect.get(target, field);
  };
  void schema['~standard'].validate(new Proxy(args, { get }));
  return unknownField(args, [...read], what);
}

interface Prepared {
  readonly standard: StandardSchemaV1;
  /** All the fields that it takes, if it lists them. */
  readonly fields?: readonly string[];
}

const prepared = new WeakMap<ArgsSchema, Prepared>();

function prepare(schema: ArgsSchema): Prepared {
  if (!('~standard' in schema)) return dtoSchema(schema);
  if (!(schema instanceof z.ZodObject) || schema.def.catchall) return { standard: schema };
  // Compiling makes a check faster. Only a schema of this copy of zod is surely fit for its compiler.
  const standard = schema.constructor === z.ZodObject ? z.compile(schema) : schema;
  return { standard, fields: Object.keys(schema.shape) };
}

const NO_ARGS = z.object({});

/** Checks an object against a Standard Schema or a class-validator DTO. Without one, it must be empty. */
export function checkArgs<A>(
  schema: ArgsSchema<A> | undefined,
  args: unknown,
  what: string,
): { args: A } | Refusal {
  if (!isObject(args)) return refuse('invalid', `${what} needs a JSON object`);
  const given = schema ?? NO_ARGS;
  let known = prepared.get(given);
  if (!known) prepared.set(given, (known = prepare(given)));
  const { standard, fields } = known;
  const unknown = fields && unknownField(args, fields, what);
  if (unknown) return unknown;

  const result = standard['~standard'].validate(args);
  if ('then' in result) {
    result.catch(() => {});
    return refuse('internal', `The schema of ${what} threw, or is asynchronous`);
  }
  if (result.issues)
    return refuse('invalid', `${what}: ${result.issues.slice(0, 5).map(describe).join('; ')}`);
  return (
    (fields ? undefined : ignoredField(standard, args, result.value, what)) ?? { args: result.value as A }
  );
}

/** A value as its schema reads it, by the rules of a command's args. Throws a `TurnbackError` that starts with `what`. */
export function parse<A>(schema: ArgsSchema<A>, value: unknown, what: string): A {
  const checked = unstorable(value) ?? checkArgs(schema, value, what);
  if (isRefusal(checked)) throw TurnbackError.from(checked);
  return checked.args;
}

/** Checks a definition or options that a program gave, since plain JavaScript has no compiler to do it. */
export function assertValid(schema: ArgsSchema, value: unknown, what: string): void {
  const checked = checkArgs(schema, value, what);
  if (isRefusal(checked)) throw new TypeError(checked.detail);
}
