import { z } from 'zod';
import { ID_RULE, isId, isObject, isPath, keysOf, type Patch } from 'turnback/engine';
import {
  flag,
  hashes,
  id,
  idOrNull,
  ids,
  isSha256,
  jsonObject,
  matching,
  oneOf,
  string,
  stringThat,
  text,
  time,
} from 'turnback/protocol/checks';
import type { Attachment } from './records.js';

function isAttachment(value: unknown): boolean {
  if (!isObject(value)) return isSha256(value);
  const { blob, name = '', type = '', size = 0, item, ...rest } = value;
  const described = typeof name === 'string' && typeof type === 'string' && Number.isSafeInteger(size);
  return isSha256(blob) && described && (item === undefined || isId(item)) && !Object.keys(rest).length;
}

function problemIn(write: unknown): string | undefined {
  if (!isObject(write)) return 'must be an object';
  const { op, path, value } = write;
  if (op !== 'add' && op !== 'replace' && op !== 'remove') return 'must have the op add, replace or remove';
  const [collection, id, field, ...deeper] = isPath(path) ? keysOf(path) : [];
  if (collection !== 'items' || id === undefined || deeper.length) {
    return 'must have the path /items/<id> or /items/<id>/<field>';
  }
  if (!isId(id)) return `must name an id of ${ID_RULE}`;
  if (field === '__proto__') return 'must not name a field __proto__';
  if (op === 'remove') return undefined;
  if (value === undefined) return 'must have a value';
  return field === undefined && !isObject(value) ? 'must have an object as the value of a record' : undefined;
}

const writes = matching<Patch>(Array.isArray, 'a list of patch operations').check(({ value, issues }) => {
  const at = issues.length ? -1 : value.findIndex(problemIn);
  if (at >= 0) issues.push({ code: 'custom', input: value, path: [at], message: problemIn(value[at]) });
});

const one = z.object({ id });
const many = z.object({ ids });
const beside = { before: id.optional(), after: id.optional() };

const ON_MANY = 'pause unpause unsnooze archive unarchive close reopen bookmark unbookmark pin unpin';

export const spaceArgs = {
  ...Object.fromEntries(ON_MANY.split(' ').map((verb) => [`session.${verb}`, many])),
  'session.snooze': z.object({ ids, until: time }),
  'session.move': z.object({ ids, projectId: idOrNull, ...beside }),
  'session.reorderPinned': z.object({ ids, ...beside }),
  'session.rename': z.object({ id, title: text() }),
  'session.create': z.object({
    id,
    title: text(),
    projectId: idOrNull.optional(),
    workspace: stringThat(
      (name) => /^workspace:[\w.-]{1,128}$/.test(name),
      'the name of a workspace stream',
    ).optional(),
  }),
  'session.stop': one,
  'session.restart': one,
  'session.message': z.object({
    id,
    text: string,
    attachments: matching<readonly Attachment[]>(
      (list) => Array.isArray(list) && list.every(isAttachment),
      'a list of blobs, each its SHA-256 in lower-case hex, or { blob, name?, type?, size?, item? }',
    ).optional(),
  }),
  'session.report': z.object({ id, status: oneOf(['running', 'ended']) }),
  'items.write': z.object({
    writes,
    label: text(),
    tag: text(128).optional(),
    redoable: flag.optional(),
    undoable: flag.optional(),
    /** Blobs that the records refer to, so that they are kept. */
    blobs: hashes.optional(),
  }),
  'preferences.set': z.object({
    toasts: z
      .strictObject(
        { sessionActions: flag, sessionArchived: flag, deletions: flag },
        'must be an object with any of sessionActions, sessionArchived and deletions',
      )
      .partial()
      .optional(),
    keys: jsonObject.optional(),
  }),
  'project.create': z.object({ id, name: text() }),
  'project.rename': z.object({ id, name: text() }),
  'project.delete': z.object({
    id,
    confirm: z.literal(true, 'must be true: deleting a project is permanent'),
  }),
};

export type Args<T extends keyof typeof spaceArgs> = z.infer<(typeof spaceArgs)[T]>;
export type IdsArgs = z.infer<typeof many>;
export type IdArgs = z.infer<typeof one>;
export type MessageArgs = Args<'session.message'>;
