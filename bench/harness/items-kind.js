/** Plain items, and notes whose body is a text. `seed` writes what no revert takes back. */
import { z } from 'zod';

const write = {
  args: z.object({ changes: z.array(z.any()) }),
  run: (_, { changes }) => ({ label: 'Wrote', changes }),
};

export default {
  name: 'items',
  collections: { items: {}, notes: { fields: { body: 'text' } } },
  actions: { write, seed: { ...write, undoable: false } },
};
