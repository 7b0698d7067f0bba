import {
  ID_RULE,
  isId,
  isObject,
  isPath,
  isRefusal,
  refuse,
  unknownType,
  type Kind,
  type Refusal,
} from '#engine';
import { commonArgs } from '#kinds/common-args';
import { COMMAND_LIMITS, type CommandRequest } from '#protocol';
import { checkArgs, unknownField, unstorable } from './check-args.js';
import type { Checked } from './job.js';

const FIELDS = ['id', 'type', 'args', 'expect', 'dryRun', 'stream'];

const isExpectation = (item: unknown) =>
  isObject(item) && isPath(item.path) && !unknownField(item, ['path', 'value'], '');

function tooMany(name: string, list: unknown): Refusal | undefined {
  const count = Array.isArray(list) ? list.length : 0;
  const most = COMMAND_LIMITS.items;
  return count > most ? refuse('too_large', `${name} has ${count} items; the limit is ${most}`) : undefined;
}

/** Checks all of a command that can be checked without the state. */
export function checkCommand(kind: Kind, stream: string, body: unknown): Checked | Refusal {
  if (!isObject(body)) return refuse('invalid', 'A command is a JSON object: {id, type, args}');
  const refusal = unknownField(body, FIELDS, 'A command') ?? unstorable(body);
  if (refusal) return refusal;

  const { id, type, args = {}, expect, dryRun } = body;
  if (!isId(id)) return refuse('invalid', `A command's id must be ${ID_RULE}`);
  if (typeof type !== 'string') return refuse('invalid', 'A command needs a type');
  if ((body.stream ?? stream) !== stream)
    return refuse('invalid', `The command names a stream other than ${stream}`);
  const action = kind.actions.get(type);
  if (!action) return unknownType(kind, type.slice(0, 128));
  if (!isObject(args)) return refuse('invalid', `The args of ${type} must be a JSON object`);
  if (dryRun !== undefined && typeof dryRun !== 'boolean')
    return refuse('invalid', 'dryRun must be true or false');
  if (expect !== undefined && !(Array.isArray(expect) && expect.every(isExpectation))) {
    return refuse(
      'invalid',
      'expect must be a list of {path, value?}, each path a JSON Pointer such as /items/a',
    );
  }
  let excess = tooMany('expect', expect);
  for (const name in args) excess ??= tooMany(name, args[name]);
  if (excess) return excess;

  const request = JSON.stringify({ type, args });
  let checked;
  try {
    checked = checkArgs(
      action.args ?? (Object.hasOwn(commonArgs, type) ? commonArgs[type] : undefined),
      args,
      type,
    );
  } catch (error) {
    const cause = error instanceof Error ? error.message : String(error);
    return refuse('internal', `The args schema of ${type} of the kind ${kind.name} failed: ${cause}`);
  }
  if (isRefusal(checked)) return checked;
  const command = { id, type, args: checked.args, expect: expect as CommandRequest['expect'], dryRun };
  return { stream, kind, command, request };
}
