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

test('a private key is a secret in any wrapping, and a mention of its header is not', () => {
  const [begin, end] = ['-----BEGIN RSA PRIVATE KEY-----', '-----END RSA PRIVATE KEY-----'];
  const line = 'q83v'.repeat(16);
  const keys = [
    `${begin}\r\n${line}\r\n`,
    `${begin} ${line} ${end}`,
    `key: |\n  ${begin}\n  Proc-Type: 4,ENCRYPTED\n`,
    `"${begin}\\n" +\n  "${line}\\n"`,
    JSON.stringify(JSON.stringify(`${begin}\n${line}`)),
    `${begin}\nc2hvcnQ=\n${end}`,
  ];
  const mentions = [
    `// A key lies between ${begin} and ${end}.`,
    `# ${begin}\nimport os\n`,
    `const pem = ['${begin}', body, '${end}'];`,
    `\`${begin}\\n\${body}\\n${end}\``,
    `${begin}\n...\n${end}`,
    `${begin}\nPaste your key here\n${end}`,
    `${begin}${'\n'.repeat(60_000)}`,
  ];
  expect([...keys, ...mentions].filter((text) => holdsSecret('a.js', Buffer.from(text)))).toEqual(keys);
});
