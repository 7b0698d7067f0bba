import { z } from 'zod';
import { collection, defineKind } from '#engine';

const conversation = z.string().optional();
const move = (direction) => ({
  args: z.object({ conversation, steps: z.number().optional(), entry: z.string().optional() }),
  run: (_, { steps, entry }) => ({ move: direction, steps, entry }),
});

/** A small kind for trying out history policies. `more` adds to its definition. */
export function notesKind(history = {}, more = {}) {
  return defineKind({
    name: 'notes',
    history,
    ...more,
    collections: { notes: collection(), ...more.collections },
    actions: {
      set: {
        args: z.object({ conversation, tag: z.string().optional(), notes: z.record(z.string(), z.any()) }),
        run: (_, { notes, tag }) => ({
          label: `Set ${Object.keys(notes).join()}`,
          tag,
          changes: Object.entries(notes).map(([id, record]) =>
            record ? { put: 'notes', id, record } : { remove: 'notes', id },
          ),
        }),
      },
      ...(typeof history.scope === 'function' && {
        'history.undo': move('undo'),
        'history.redo': move('redo'),
      }),
      ...more.actions,
    },
  });
}
