/** A kind whose rule tells the server to shut down when an undo or a revert removes a note. */
import { z } from 'zod';

export default {
  name: 'stopping',
  collections: { notes: {} },
  rules: {
    notes({ after }) {
      if (!after) process.emit('SIGTERM');
    },
  },
  actions: {
    add: {
      args: z.object({ id: z.string() }),
      run: (_, { id }) => ({ label: 'Added', changes: [{ put: 'notes', id, record: {} }] }),
    },
  },
};
