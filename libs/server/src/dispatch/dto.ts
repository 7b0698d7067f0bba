import { getMetadataStorage, validateSync, ValidationTypes } from 'class-validator';

type Checks = ReturnType<ReturnType<typeof getMetadataStorage>['getTargetValidationMetadatas']>;
type Instance = Record<string, unknown>;

/** What a class-validator DTO asks of an object. */
export interface Dto {
  readonly fields: readonly string[];
  /** What is wrong with an instance; nothing if it is valid. */
  causes(instance: object): string[];
}

const known = new WeakMap<object, Dto>();

/**
 * Reads a DTO's decorators, once. `validateSync` searches every DTO in the process on each call, so it
 * is asked only when the validators found here don't plainly pass.
 */
export function dtoOf(type: new () => unknown): Dto {
  let dto = known.get(type);
  if (!dto) {
    const checks = getMetadataStorage().getTargetValidationMetadatas(type, '', false, false);
    const fields = [...new Set(checks.map(({ propertyName }) => propertyName))];
    const tests = fields.map((field) => testOf(type.name, field, checks));
    const causes = (instance: object) =>
      tests.every((passes) => passes(instance as Instance))
        ? []
        : validateSync(instance, { forbidUnknownValues: false }).flatMap((error) =>
            Object.values(error.constraints ?? { nested: `${error.property} is not valid` }),
          );
    known.set(type, (dto = { fields, causes }));
  }
  return dto;
}

/** True only for a property that is surely valid. One with nested, per-item or other special checks never is. */
function testOf(targetName: string, property: string, checks: Checks): (object: Instance) => boolean {
  const own = checks.filter(({ propertyName }) => propertyName === property);
  const conditions = own.filter(({ type }) => type === ValidationTypes.CONDITIONAL_VALIDATION);
  const plain = own.filter(({ type, each }) => type === ValidationTypes.CUSTOM_VALIDATION && !each);
  const validators = plain.flatMap(({ constraintCls, constraints, validateIf }) =>
    getMetadataStorage()
      .getTargetValidatorConstraints(constraintCls)
      .map(({ instance, async }) => ({ instance, constraints, special: async || validateIf !== undefined })),
  );
  if (conditions.length + plain.length < own.length || validators.some(({ special }) => special))
    return () => false;

  const applies = conditions.map(
    ({ constraints }) => constraints[0] as (object: object, value: unknown) => boolean,
  );
  return (object) => {
    const value = object[property];
    if (!applies.every((holds) => holds(object, value))) return true;
    return validators.every(
      ({ instance, constraints }) =>
        instance.validate(value, { targetName, property, object, value, constraints }) === true,
    );
  };
}
