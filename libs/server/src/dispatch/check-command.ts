import { hash } from 'node:crypto';
import { z } from 'zod';
import {
  isEditSizes,
  isObject,
  isPath,
  isRefusal,
  keysOf,
  migratedCommand,
  migratedSeen,
  refuse,
  tooOld,
  scopeArgNames,
  UNSEEN,
  unknownType,
  type Caller,
  type JsonObject,
  type Kind,
  type Refusal,
} from '#engine';
import { errorText } from '#local/failure';
import { flag, id, jsonObject, matching, pointer, string, whole } from '#protocol/checks';
import { commonArgs } from '#protocol/common-args';
import { COMMAND_LIMITS, type CommandRequest } from '#protocol';
import { checkArgs, unknownField, unstorable } from './check-args.js';
import type { Checked } from './queued-command.js';

const isVersions = ([path, versions]: [string, unknown]) =>
  isPath(path) &&
  keysOf(path).length === 2 &&
  Array.isArray(versions) &&
  versions.length > 0 &&
  versions.every((version) => version === null || isObject(version));

const isSeen = (seen: unknown) =>
  seen === UNSEEN || (isObject(seen) && Object.entries(seen).every(isVersions));

const editSizes = matching(
  isEditSizes,
  'a list of [at, remove, inserted], ascending and not overlapping',
).meta({ type: 'array' });

const run = z
  .array(whole(1), 'must be [first, last]')
  .refine(([first, last, more]) => first! <= last! && more === undefined, 'must be [first, last]');

const expectation = z.strictObject({
  path: pointer,
  value: z.unknown().optional().describe('Left out to expect that nothing is there'),
});

/** A command, over REST and in a frame. */
export const CommandSchema = z
  .object({
    id: id.describe('Picked by the client, and unique in the stream'),
    type: string.meta({ example: 'history.undo' }),
    args: jsonObject.optional(),
    group: id.optional().describe('Consecutive undoable commands with the same group are one history entry'),
    version: whole(1)
      .optional()
      .describe('The version of the kind that it was made under. Default: the current one'),
    seenVersion: whole(1).optional().describe('The version whose shape seen has. Default: version'),
    expect: z.array(expectation, 'must be a list of {path, value?}').optional(),
    seen: matching(isSeen, 'an object that gives, by paths such as /items/a, a list of records or nulls')
      .optional()
      .describe('For a command that waited offline: the records as its device saw them'),
    seenAt: whole(0)
      .optional()
      .describe(
        'The last event that its device knew of. Records that seen leaves out are checked from there',
      ),
    follows: z
      .array(run, 'must be a list of [first, last]')
      .optional()
      .describe('The events after seenAt that its device made itself, as runs of seq'),
    dryRun: flag.optional(),
    attempt: z
      .number('must be a number')
      .optional()
      .describe('A new number has a refused command decided again'),
    textAt: z
      .strictObject(
        { path: pointer, seq: whole(0), change: editSizes, inserted: string },
        'must be {path, seq, change, inserted}',
      )
      .optional()
      .describe('Asks what has changed in a text since that event, besides this command'),
    stream: string.nullish().describe('If given, the stream that the command is sent to'),
  })
  .meta({ title: 'Command' });

/** The `history` commands that every kind has also take the args that its scope function reads. */
function checkCommandArgs(
  kind: Kind,
  caller: Caller,
  type: string,
  args: JsonObject,
): { args: unknown } | Refusal {
  const own = kind.actions.get(type)!.args;
  const common = commonArgs.get(type);
  const scoped = !own && common && type.startsWith('history.') ? scopeArgNames(kind, caller, args) : [];
  if (!scoped.length) return checkArgs(own ?? common, args, type);

  const fields = Object.keys(common!.shape);
  const ownArgs = Object.fromEntries(Object.entries(args).filter(([name]) => fields.includes(name)));
  const checked =
    unknownField(args, [...new Set([...fields, ...scoped])], type) ?? checkArgs(common, ownArgs, type);
  return isRefusal(checked) ? checked : { args };
}

function tooMany(name: string, list: unknown): Refusal | undefined {
  const count = Array.isArray(list) ? list.length : 0;
  const most = COMMAND_LIMITS.items;
  return count > most ? refuse('too_large', `${name} has ${count} items; the limit is ${most}`) : undefined;
}

/** A command as the kind's version takes it. No schema has checked its old args, so they may make a migration throw. */
function current(kind: Kind, command: CommandRequest): CommandRequest | Refusal {
  try {
    return kind.version > 1 ? migratedSeen(kind, migratedCommand(kind, command)) : command;
  } catch (error) {
    return refuse(
      'invalid',
      `${command.type} of version ${command.version} can't be migrated: ${errorText(error)}`,
    );
  }
}

/** Checks all of a command that can be checked without the state. */
export function checkCommand(kind: Kind, caller: Caller, stream: string, body: unknown): Checked | Refusal {
  if (!isObject(body)) return refuse('invalid', 'A command is a JSON object: {id, type, args}');
  // `seen` is only compared, and may repeat whatever an action has stored.
  const { seen } = body;
  const valid =
    unstorable(seen ? { ...body, seen: null } : body) ??
    tooMany('expect', body.expect) ??
    tooMany('follows', body.follows) ??
    checkArgs(CommandSchema, body, 'A command');
  if (isRefusal(valid)) return valid;

  const {
    id,
    type,
    args = {},
    group,
    version = kind.version,
    seenVersion,
    seenAt,
    follows,
    expect,
    dryRun,
    attempt,
    textAt,
  } = valid.args;
  if ((body.stream ?? stream) !== stream)
    return refuse('invalid', `The command names a stream other than ${stream}`);
  if (version > kind.version) return tooOld(kind, version);
  for (const name in args) {
    const excess = tooMany(name, args[name]);
    if (excess) return excess;
  }

  const request = JSON.stringify({ type, args });
  if ((seen || textAt) && Buffer.byteLength(JSON.stringify([type, args, expect])) > COMMAND_LIMITS.bytes)
    return refuse('too_large', `A command may be at most 1 MiB (${COMMAND_LIMITS.bytes} bytes)`);
  const sent = {
    id,
    type,
    args,
    group,
    version,
    seenVersion,
    expect,
    seen,
    seenAt,
    follows,
    dryRun,
    attempt,
    textAt,
  } as CommandRequest;
  const command = current(kind, sent);
  if (isRefusal(command)) return command;
  if (!kind.actions.has(command.type)) return unknownType(kind, command.type.slice(0, 128));
  try {
    const checked = checkCommandArgs(kind, caller, command.type, command.args as JsonObject);
    if (isRefusal(checked)) return checked;
    Object.assign(command, checked);
  } catch (error) {
    return refuse(
      'internal',
      `The args schema of ${command.type} of the kind ${kind.name} failed: ${errorText(error)}`,
    );
  }
  const key = dryRun ? undefined : digestOf([caller.actor, id, type, args, expect, attempt]);
  return { stream, kind, command, request, key };
}

/** The same for every copy of a command. The id is not stored with it, so it reveals nothing of the args. */
const digestOf = (parts: unknown[]) => hash('sha256', canonical(parts)).slice(0, 32);

/** JSON in which the order of an object's keys makes no difference. */
function canonical(value: unknown): string {
  let text = '';
  if (Array.isArray(value)) for (const item of value) text += `${canonical(item)},`;
  else if (!isObject(value)) return JSON.stringify(value) ?? '';
  else
    for (const key of Object.keys(value).sort()) text += `${JSON.stringify(key)}:${canonical(value[key])},`;
  return Array.isArray(value) ? `[${text}]` : `{${text}}`;
}
