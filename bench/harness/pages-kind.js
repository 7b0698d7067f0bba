/** Pages whose body is a text. */
import { z } from 'zod';

export default {
  name: 'pages',
  collections: { pages: { fields: { body: 'text' } } },
  actions: {
    add: {
      args: z.object({ body: z.string() }),
      run: (_, record) => ({ label: 'Added a page', changes: [{ put: 'pages', id: 'p', record }] }),
    },
  },
};
