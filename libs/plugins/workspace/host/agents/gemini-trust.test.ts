import { readFileSync } from 'node:fs';
import { tempFolder } from '../../../../../test/support/index.js';
import { writeFiles } from '../../../../../test/support/workspace.js';
import { geminiTrust } from './gemini-trust.js';

test.each([
  [{ '/code/app': 'TRUST_FOLDER' }, { '/branch': 'TRUST_FOLDER' }],
  [{ '/code/other': 'TRUST_PARENT' }, { '/branch': 'TRUST_FOLDER' }],
  [{ '/code/other': 'TRUST_FOLDER', '/code/ap': 'TRUST_FOLDER' }, {}],
  [{ '/code/app': 'DO_NOT_TRUST', '/': 'TRUST_FOLDER' }, { '/branch': 'DO_NOT_TRUST' }],
  [{ '/code/app/vendor': 'DO_NOT_TRUST' }, { '/branch/vendor': 'DO_NOT_TRUST' }],
  [{ '/code/app': 'TRUST_FOLDER', '/branch': 'DO_NOT_TRUST' }, {}],
])('a branch has its workspace’s trust and no more: %j', (rules, added) => {
  const HOME = tempFolder();
  writeFiles(HOME, { '.gemini/trustedFolders.json': `// Mine.\n${JSON.stringify(rules)}` });
  const storage = { dir: tempFolder(), config: { root: '/code/app' } };
  const env = geminiTrust({ id: 'branch-1', folder: { root: '/branch' }, storage }, { env: { HOME } });
  expect(JSON.parse(readFileSync(env.GEMINI_CLI_TRUSTED_FOLDERS_PATH, 'utf8'))).toEqual({
    ...rules,
    ...added,
  });
});
