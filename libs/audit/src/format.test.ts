/** Holds docs/format.md to the code, and checks its vectors as an outsider would: by the page alone. */
import { createHash, createPublicKey, verify as verifySignature } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hashFields } from '#log/chain';
import { ROOT, tempFolder } from '../../../test/support/scratch.js';
import { withExport } from './export-file.js';
import { verify } from './verify.js';

const page = readFileSync(join(ROOT, 'docs/format.md'), 'utf8');
const vector = /^{"turnback":"manifest"[^`]*/m.exec(page)[0];

function H(...fields) {
  const texts = fields.map((field) => `${field ?? ''}`);
  return createHash('sha256')
    .update(texts.map((text) => `${Buffer.byteLength(text)}:${text}`).join(''))
    .digest('hex');
}

/** Checks an export's signature and chain, and returns its commitments. */
function checkByThePage(text) {
  const [first, ...lines] = text.trim().split('\n');
  const { key, signature, names, heads } = JSON.parse(first);
  const signed = Buffer.from(`turnback/1/manifest\n${first.replace(`,"signature":"${signature}"`, '')}`);
  const publicKey = createPublicKey({ key: Buffer.from(key, 'base64'), format: 'der', type: 'spki' });
  expect(verifySignature(null, signed, publicKey, Buffer.from(signature, 'hex'))).toBe(true);

  const id = (name) => Object.keys(names).find((each) => names[each] === name);
  const reached = {};
  const commitments = lines.map((line) => {
    const e = JSON.parse(line);
    const body = `{${line.split(`"salt":"${e.salt}",`)[1]}`;
    const commitment = e.commitment ?? H('turnback/1/body', e.salt, body, e.request);
    // prettier-ignore
    const hash = H(
      'turnback/1/event', reached[e.stream]?.[1] ?? '0'.repeat(64), 1, e.stream, e.seq, e.command, e.part, e.kind,
      e.type, e.at, id(e.actor), id(e.device), id(e.credential), id(e.scope), e.depth, e.strict ?? false, e.entry,
      e.target, e.outcome, e.exact ?? true, e.redoable ?? true, e.blobs?.join(), commitment,
    );
    expect(hash).toBe(e.hash);
    reached[e.stream] = [e.seq, hash];
    return commitment;
  });
  expect(reached).toEqual(heads);
  return commitments;
}

test('the test vectors follow from the page, and the product agrees', async () => {
  for (const commitment of checkByThePage(vector)) expect(page).toContain(commitment);
  expect(page).toContain(H('a', null, 12, true, 'é'));
  expect(hashFields(['a', null, 12, true, 'é'])).toBe(H('a', null, 12, true, 'é'));

  const path = join(tempFolder(), 'vector.jsonl');
  writeFileSync(path, vector);
  const { key } = JSON.parse(vector.split('\n')[0]);
  expect(await withExport(path, (file) => verify(file, { key }))).toMatchObject({
    status: 'verified',
    events: 3,
  });
});

test('an export that the server wrote follows from the page', () => {
  expect(
    checkByThePage(readFileSync(join(ROOT, 'test/fixtures/format-1/all.jsonl'), 'utf8')).length,
  ).toBeGreaterThan(20);
});
