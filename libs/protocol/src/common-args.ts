import { z } from 'zod';
import { isTextEdits } from '#engine';
import { flag, id, ids, matching, oneOf, pointer, text, whole } from './checks.js';

const move = z.object({ steps: whole(1).optional(), entry: id.optional() });

const edits = matching(isTextEdits, 'a list of [at, remove, insert], ascending and not overlapping').meta({
  type: 'array',
});

/** The args of the commands that a kind has without defining them. */
export const commonArgs = new Map<string, z.ZodObject>([
  [
    'member.set',
    z.object({ user: id, role: oneOf(['owner', 'editor', 'viewer', null]), groups: ids.optional() }),
  ],
  ['history.undo', move],
  ['history.redo', move],
  ['history.revert', z.object({ seq: whole(0), force: flag.optional() })],
  ['history.clearTag', z.object({ tag: text(128) })],
  ['text.edit', z.object({ path: pointer, base: whole(0), edits, label: text().optional() })],
]);
