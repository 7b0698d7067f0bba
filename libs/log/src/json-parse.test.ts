import { listOf, listedCount } from '#engine/large/index';
import { parseInSlices } from './json-parse.js';
import { evenPieces, objectParts } from './json-pieces.js';

function* chunksOf(text, size) {
  const bytes = Buffer.from(text);
  for (let from = 0; from < bytes.length; from += size) yield bytes.subarray(from, from + size);
}

const many = (length, item) => Array.from({ length }, (_, n) => item(n));
const TRICKY = ['a"b', '\\', '\\"]},', '{[,', 'é😀', '\ud800', ''];
const records = Object.fromEntries(
  many(9000, (n) => [`${TRICKY[n % 7]}${n}`, { text: TRICKY[n % 5], list: [n, null, { deep: [] }] }]),
);
const documents = {
  'a small value': { a: [1, 2], b: null },
  'a number': 5,
  'many records': { before: 1, state: { records, few: { a: {} }, none: {} }, after: [] },
  'lists in lists': [[many(40_000, (n) => [n, `${n}`])], many(30_000, () => []), 'end'],
  'long strings': { ['k'.repeat(200_000)]: ['😀",'.repeat(90_000), 'x'.repeat(70_000)], z: 1 },
  'a field named __proto__': JSON.parse(`{"__proto__":${JSON.stringify(records)},"b":{"__proto__":1}}`),
};

test.each(Object.entries(documents))('%s is written and read in parts as it is whole', async (_, value) => {
  const json = JSON.stringify({ value, last: 0 });
  expect([...evenPieces(objectParts({ value }, 'last', ['0']))].join('')).toBe(json);
  for (const [text, size] of [
    [json, 4099],
    [json, 1e9],
    [JSON.stringify({ value, last: 0 }, null, 1), 50_001],
  ])
    expect(JSON.stringify(await parseInSlices(chunksOf(text, size)))).toBe(json);
});

test('only the large collections of the state are listed', async () => {
  const { state, other } = await parseInSlices(
    chunksOf(JSON.stringify({ state: { records }, other: records }), 9999),
    ['state'],
  );
  expect(listOf(state.records).ids.toSorted()).toEqual(Object.keys(records).toSorted());
  expect([listedCount(state.records), listedCount(other)]).toEqual([9000, undefined]);
});

test('a collection of very many records is whole, and in its place', async () => {
  const rows = Object.fromEntries(many(140_000, (n) => [n % 1000 ? `r${n}` : n, { n }]));
  const json = JSON.stringify({ state: { before: {}, rows, after: {} } });
  const parsed = await parseInSlices(chunksOf(json, 99_999), ['state']);
  expect([JSON.stringify(parsed) === json, listedCount(parsed.state.rows)]).toEqual([true, 140_000]);
});

test('damaged JSON is refused', async () => {
  const list = JSON.stringify(many(30_000, (n) => n));
  const damaged = [
    '',
    '1,2',
    '1]',
    `[${list}`,
    `[${list}}`,
    `[${list} 1]`,
    `[${list},]`,
    `[,${list}]`,
    `{${list}}`,
    `${list}]`,
    `["${list}]`,
  ];
  for (const text of damaged)
    await expect(parseInSlices(chunksOf(text, 9999))).rejects.toMatchObject({ name: 'SyntaxError' });
});
