import { z } from 'zod';
import { checkArgs } from './check-args.js';

const card = z.object({ name: z.string(), note: z.string().optional() });
const renaming = card.transform(({ name }) => ({ title: name }));

test('a schema may rename or drop the fields that it knows', () => {
  expect(checkArgs(renaming, { name: 'A', note: 'B' }, 'add')).toEqual({ args: { title: 'A' } });
});

test.each([card, renaming, card.transform(({ name }) => name)])(
  'a field that schema %# never looks at is refused',
  (schema) => {
    expect(checkArgs(schema, { name: 'A', nite: 'B' }, 'add')).toMatchObject({
      code: 'invalid',
      detail: 'add has no field “nite”; it takes name, note',
    });
  },
);
