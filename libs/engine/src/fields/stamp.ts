import type { FieldType } from './field.js';

/** The time or the actor of a record's last change. The engine writes it, and no comparison sees it. */
export const stamp = (of: FieldType['stamp']): FieldType => ({
  holds: `the ${of} of the last change`,
  fits: () => true,
  same: () => true,
  merge: (_before, _after, now) => now,
  stamp: of,
});
