const SECRET_NAME = new RegExp(
  [
    /^\.env(rc)?([._-].*)?$/,
    /\.env$/,
    /^\.dev\.vars$/,
    /^id_(rsa|dsa|ecdsa|ed25519)(_sk)?$/,
    /\.(key|p12|pfx|ppk|jks|keystore|kdbx)$/,
    /\.tfstate((\.\d+)?\.backup)?$/,
    /^[._](netrc|pgpass|pypirc|htpasswd|git-credentials)$/,
    /^\.?(credentials|secrets?)(\.(json|ya?ml|toml))?$/,
  ]
    .map((pattern) => pattern.source)
    .join('|'),
  'i',
);
const TEMPLATE = /(^|[._-])(example|sample|template|dist)(\.|$)/i;

/** Whether a file of this name likely holds a secret. `.env.example` and its like don't. */
export const isSecretName = (name: string): boolean => SECRET_NAME.test(name) && !TEMPLATE.test(name);

const KEY_MARK = Buffer.from('PRIVATE KEY');
const HEADER = '-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----';
const BREAK = String.raw`[ \t]*(\r|\n|\\+[rn])(\s|\\+[rn])*`;
/** A header alone is only a mention. A key follows it with a long line, a known start, or lines up to its footer. */
const KEY_BLOCK = new RegExp(
  [
    String.raw`${HEADER}(\s|\\+[rn]|["'\x60+,#>*]){0,200}([A-Za-z0-9+/]{40}|MII[A-Za-z]|b3BlbnNz|Proc-Type: )`,
    String.raw`${HEADER}${BREAK}(Version|Comment): `,
    String.raw`${HEADER}${BREAK}([A-Za-z0-9+/=]+${BREAK})+-----END`,
  ].join('|'),
);
const SEARCHED_BYTES = 64 << 10;

/** What `turnback backup` writes holds the admin's token and the signing key, under any name. */
function isBackup(bytes: Buffer): boolean {
  if (bytes[0] !== 0x1f || bytes[1] !== 0x8b) return false;
  const { constants, gunzipSync } = process.getBuiltinModule('node:zlib');
  try {
    const start = gunzipSync(bytes.subarray(0, 1024), { finishFlush: constants.Z_SYNC_FLUSH });
    return start.toString('latin1', 0, 64).startsWith('{"turnback":"backup"');
  } catch {
    // It only began like gzip.
    return false;
  }
}

/**
 * Whether a file has a private key near its start, is an `.npmrc` with a token, is a `.pem` that isn't
 * public, or is one of Turnback's backups.
 */
export function holdsSecret(name: string, bytes: Buffer): boolean {
  if (name === '.npmrc') return /_(authToken|auth|password)\s*=\s*[^$\s]/.test(bytes.toString());
  if (name.endsWith('.pem') && !/BEGIN (CERTIFICATE|PUBLIC KEY)/.test(bytes.toString())) return true;
  if (isBackup(bytes)) return true;
  const start = bytes.length > SEARCHED_BYTES ? bytes.subarray(0, SEARCHED_BYTES) : bytes;
  return start.includes(KEY_MARK) && KEY_BLOCK.test(start.toString('latin1'));
}
