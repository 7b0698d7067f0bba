import { Model } from '../model.js';
import { stateViewOf } from '../read-only.js';
import { referrersOf } from '../referrers.js';
import { LargeState, listOf } from './index.js';
import { MOST_IN_A_TABLE, RecordMap } from './record-map.js';

const many = (count) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`r${n}`, { n }]));

test('a collection in several tables reads, writes and lists as a plain object does', () => {
  const plain = Object.assign(Object.create(null), many(MOST_IN_A_TABLE - 1));
  const map = new RecordMap(plain);
  const object = map.asObject();
  const ids = ['a', 'b', 'r0', 'r9', '__proto__', 'toString', '7', '10', '07', '4294967295'];
  for (let n = 0; n < 500; n++) {
    const id = ids[(n * n + (n >> 3)) % ids.length];
    for (const each of [plain, object]) {
      if (n % 7 < 2) delete each[id];
      else each[id] = { n };
    }
    for (const each of ids) expect([object[each], each in object]).toEqual([plain[each], each in plain]);
  }
  expect(JSON.stringify(object) === JSON.stringify(plain)).toBe(true);
  expect(map.size).toBe(Object.keys(plain).length);

  const before = map.list();
  for (const id of before.ids) if (id !== 'r5') delete object[id];
  object.z = { n: 0 };
  expect(map.list()).toEqual({ ids: ['r5', 'z'], records: [{ n: 5 }, { n: 0 }] });
  expect(before.records.length).toBe(Object.keys(plain).length);
});

test('a model’s collection that grows very large keeps its records, its indexes and its journal', () => {
  const model = new Model({ seq: 0, state: { rows: many(MOST_IN_A_TABLE) }, histories: [] });
  const large = new LargeState(model);
  const [journal, plain] = [[], model.state.rows];
  const add = (id) => model.suppose([{ collection: 'rows', id, after: { to: 'r1' } }], journal);
  const referrers = () => referrersOf(model, { collection: 'rows', field: 'to' }, 'r1');
  add('a');
  referrers();
  large.makeGrowable();
  expect(model.state.rows === plain).toBe(true);

  model.dropIndexes();
  large.makeGrowable();
  expect(model.state.rows === plain).toBe(false);
  add('b');
  expect([referrers(), stateViewOf(model).rows.b]).toEqual([['a', 'b'], { to: 'r1' }]);
  for (const undo of journal.toReversed()) undo();
  expect([referrers(), listOf(model.state.rows).ids.at(-1)]).toEqual([[], `r${MOST_IN_A_TABLE - 1}`]);
});
