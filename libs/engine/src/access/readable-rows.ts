import type { IndexRow } from '../record-index.js';

/**
 * The rows that pass a test, as a read-only list that tests no more of them than its user looks at. So the
 * first and the last few are cheap in a group of any size, while `length` costs the group.
 */
export function readableRows(
  rows: readonly IndexRow[],
  test: (row: IndexRow) => boolean,
): readonly IndexRow[] {
  const found: IndexRow[] = [];
  let next = 0;
  const first = (count: number) => {
    for (; found.length < count && next < rows.length; next++) if (test(rows[next]!)) found.push(rows[next]!);
    return found;
  };
  const last = (count: number) => {
    const tail: IndexRow[] = [];
    for (let at = rows.length - 1; at >= 0 && tail.length < count; at--)
      if (test(rows[at]!)) tail.push(rows[at]!);
    return tail.reverse();
  };
  const shortcuts: Record<string | symbol, unknown> = {
    __proto__: null,
    at: (place: number) => (place < 0 ? last(-place) : first(place + 1)).at(place),
    slice: (start = 0, end = Infinity) =>
      start < 0 && end === Infinity
        ? last(-start)
        : first(start < 0 || end < 0 ? Infinity : end).slice(start, end),
    *[Symbol.iterator]() {
      for (let place = 0; place < first(place + 1).length; place++) yield found[place];
    },
  };
  const upTo = (key: string | symbol) =>
    first(typeof key === 'string' && /^\d+$/.test(key) ? Number(key) + 1 : Infinity);
  return new Proxy(found, {
    get: (_, key) => shortcuts[key] ?? (Reflect.get(upTo(key), key) as unknown),
    has: (_, key) => key in upTo(key),
    ownKeys: () => Reflect.ownKeys(first(Infinity)),
    getOwnPropertyDescriptor: (_, key) => Reflect.getOwnPropertyDescriptor(upTo(key), key),
    set: () => false,
    deleteProperty: () => false,
    defineProperty: () => false,
  });
}
