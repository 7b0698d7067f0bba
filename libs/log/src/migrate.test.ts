import { hash } from 'node:crypto';
import { FORMATS } from './migrate.js';

// Users' databases were made by this very text. A change belongs in the next format.
test('storage format 1 is as it was released', () => {
  expect(hash('sha256', FORMATS[0].join(''))).toBe(
    '60a47afe2cb2d841f7452a45c5a50f849f20848a109d57c616a8a68f3c46b5fa',
  );
});
