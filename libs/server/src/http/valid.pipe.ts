import type { ArgumentMetadata, PipeTransform } from '@nestjs/common';
import { isRefusal } from '#engine';
import { TurnbackError } from '#protocol';
import { checkArgs, unstorable } from '../dispatch/check-args.js';

/** Checks a body or query against its parameter's DTO, with the rules and messages of a command's args. */
export const Valid: PipeTransform = {
  transform(value: unknown, { metatype, type }: ArgumentMetadata): unknown {
    const checked = unstorable(value) ?? checkArgs(metatype, value, `The ${type}`);
    if (isRefusal(checked)) throw TurnbackError.from(checked);
    return checked.args;
  },
};
