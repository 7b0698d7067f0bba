import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isObject, refuse, type ArgsSchema, type JsonObject, type Refusal } from '#engine';
import { COMMAND_LIMITS } from '#protocol';
import { dtoOf } from './dto.js';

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

function describe({ message, path = [] }: StandardSchemaV1.Issue): string {
  const keys = path.map((step) => String(typeof step === 'object' ? step.key : step));
  return keys.length ? `${keys.join('.')}: ${message}` : message;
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

/** Checks an object against a class-validator DTO or a Standard Schema. Without one, it must be empty. */
export function checkArgs<A>(
  schema: ArgsSchema<A> | undefined,
  args: unknown,
  what: string,
): { args: A } | Refusal {
  if (!isObject(args)) return refuse('invalid', `${what} needs a JSON object`);
  if (schema && '~standard' in schema) {
    const result = schema['~standard'].validate(args);
    if ('then' in result) {
      result.catch(() => {});
      return refuse('internal', `The schema of ${what} threw, or is asynchronous`);
    }
    if (result.issues)
      return refuse('invalid', `${what}: ${result.issues.slice(0, 5).map(describe).join('; ')}`);
    return ignoredField(schema, args, result.value, what) ?? { args: result.value };
  }
  const unknown = unknownField(args, schema ? dtoOf(schema).fields : [], what);
  if (unknown || !schema) return unknown ?? { args: args as A };
  const instance = Object.assign(new schema() as object, args);
  const causes = dtoOf(schema).causes(instance);
  return causes.length ? refuse('invalid', `${what}: ${causes.join('; ')}`) : { args: instance as A };
}
