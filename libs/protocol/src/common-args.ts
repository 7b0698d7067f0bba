import { z } from 'zod';
import { flag, id, ids, oneOf, text, whole } from './checks.js';

const move = z.object({ steps: whole(1).optional(), entry: id.optional() });

/** The args of the commands that every kind has. */
export const commonArgs = new Map<string, z.ZodObject>([
  [
    'member.set',
    z.object({ user: id, role: oneOf(['owner', 'editor', 'viewer', null]), groups: ids.optional() }),
  ],
  ['history.undo', move],
  ['history.redo', move],
  ['history.revert', z.object({ seq: whole(0), force: flag.optional() })],
  ['history.clearTag', z.object({ tag: text(128) })],
]);
