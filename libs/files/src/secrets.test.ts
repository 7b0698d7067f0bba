import { randomBytes } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { holdsSecret, isSecretName } from './secrets.js';

test('the copies that Terraform keeps of its state are secrets too', () => {
  const names = ['terraform.tfstate', 'terraform.tfstate.backup', 'terraform.tfstate.1700000000.backup'];
  expect([...names, 'main.tf', 'notes.backup'].filter(isSecretName)).toEqual(names);
});

test('a backup is a secret under any name, and other gzipped files are not', () => {
  const rows = randomBytes(100_000).toString('hex');
  expect(holdsSecret('monday', gzipSync(`{"turnback":"backup","format":1}\n${rows}`))).toBe(true);
  expect(holdsSecret('rows.gz', gzipSync(rows))).toBe(false);
  expect(holdsSecret('odd.bin', Buffer.from([0x1f, 0x8b, 0, 1, 2, 3]))).toBe(false);
});
