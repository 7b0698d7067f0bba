import { RecordIndex, compareRows } from './record-index.js';

test('an index agrees with sorting, after changes of any size, whichever groups are read in between', () => {
  let seed = 1;
  const below = (count) => Math.floor(((seed = (seed * 48271) % 2147483647) / 2147483647) * count);
  const records = {};
  const index = new RecordIndex({ of: 'items', group: (it) => it.group, order: (it) => it.order }, records);
  for (let round = 0; round < 200; round++) {
    for (let left = [1, 5, 300][below(3)]; left > 0; left--) {
      const id = `r${below(400)}`;
      if (below(4)) records[id] = { group: ['a', 'b', null, undefined][below(4)], order: `${below(50)}` };
      else delete records[id];
      index.touched.add(id);
    }
    const group = ['a', 'b', null][below(3)];
    const rows = Object.entries(records).map(([id, record]) => ({ id, ...record }));
    expect(index.rows(group)).toEqual(rows.filter((row) => row.group === group).sort(compareRows));
  }
});
