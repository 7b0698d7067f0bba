import * as fs from 'node:fs';
import { join } from 'node:path';
import { BIN, tempFolder } from '../../../../../test/support/index.js';
import { writeFiles } from '../../../../../test/support/workspace.js';
import { install, uninstall } from './install.js';

const [CLAUDE, GEMINI] = ['.claude/settings.json', '.gemini/settings.json'];
const theirs = { matcher: 'Bash', hooks: [{ type: 'command', command: 'lint' }] };

function project(files = {}) {
  const root = tempFolder();
  writeFiles(root, files);
  return { root, read: (file) => fs.readFileSync(join(root, file), 'utf8') };
}

test('installing twice adds each hook once, with its agent’s own unit of time', () => {
  const { root, read } = project();
  expect([
    install(root, 'claude-code', BIN)[0].changed,
    install(root, 'claude-code', BIN)[0].changed,
  ]).toEqual([true, false]);
  install(root, 'gemini', BIN);
  expect(JSON.parse(read(CLAUDE)).hooks.PreToolUse).toEqual([
    {
      matcher: expect.stringMatching(/^Write\|Edit\|.*Bash/),
      hooks: [{ type: 'command', command: expect.stringMatching(/ hook claude-code$/), timeout: 60 }],
    },
  ]);
  expect(JSON.parse(read(GEMINI)).hooks.AfterAgent[0].hooks[0].timeout).toBe(60_000);
  uninstall(root, 'claude-code');
  expect(JSON.parse(read(CLAUDE))).toEqual({});
});

test.each([
  ['two spaces', (text) => text],
  ['tabs', (text) => text.replaceAll('  ', '\t')],
  ['CRLF and a byte order mark', (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
])('a file with %s keeps all else, and is the same again after uninstalling', (_, saved) => {
  const text = saved(
    `${JSON.stringify({ model: 'é', hooks: { PreToolUse: [theirs] }, last: 1 }, null, 2)}\n`,
  );
  const { root, read } = project({ [CLAUDE]: text });
  install(root, 'claude-code', BIN);
  const settings = JSON.parse(read(CLAUDE).trim());
  expect(settings).toMatchObject({ model: 'é', last: 1, hooks: { PreToolUse: [theirs, {}] } });
  uninstall(root, 'claude-code');
  expect(read(CLAUDE)).toBe(text);
});

test('installing again brings a matcher up to date, unless the user has changed it', () => {
  const group = (matcher) => [
    { matcher, hooks: [{ type: 'command', command: 'turnback hook claude-code' }] },
  ];
  const earlier = 'Write|Edit|MultiEdit|NotebookEdit|Bash|PowerShell';
  const hooks = { PostToolUse: group(earlier), PostToolUseFailure: group('Write') };
  const { root, read } = project({ [CLAUDE]: JSON.stringify({ hooks }) });
  install(root, 'claude-code', BIN);
  expect(JSON.parse(read(CLAUDE)).hooks).toMatchObject({
    PostToolUse: [{ matcher: `${earlier}|Agent` }],
    PostToolUseFailure: [{ matcher: 'Write' }],
  });
});

test('Gemini’s comments stay, and so does a link to settings elsewhere', () => {
  const { root, read } = project({ 'shared.json': '{\n  // Ours.\n  "theme": "dark"\n}\n', '.gemini/x': '' });
  fs.symlinkSync('../shared.json', join(root, GEMINI));
  install(root, 'gemini', BIN);
  expect(read('shared.json')).toMatch(/\/\/ Ours\.[^]*hook gemini/);
});

test('an empty file and a link to no file yet get the hooks, and Codex’s loses the byte order mark that it can’t read', () => {
  const { root, read } = project({ [CLAUDE]: '', '.codex/hooks.json': '\ufeff{}\r\n', '.gemini/x': '' });
  fs.symlinkSync('../shared.json', join(root, GEMINI));
  for (const agent of ['claude-code', 'codex', 'gemini']) install(root, agent, BIN);
  for (const file of [CLAUDE, '.codex/hooks.json', 'shared.json'])
    expect(JSON.parse(read(file)).hooks.SessionEnd).toHaveLength(1);
});

test('settings that are not a regular file are left untouched', () => {
  const { root } = project({ [`${CLAUDE}/inside`]: '' });
  expect(() => install(root, 'claude-code', BIN)).toThrow('it is not a regular file');
});

test('Claude Code’s two files in a repository have the same commands, and a bad one leaves both untouched', () => {
  const LOCAL = '.claude/settings.local.json';
  const { root, read } = project({ '.git/HEAD': '', [LOCAL]: '{' });
  expect(() => install(root, 'claude-code', BIN)).toThrow('settings.local.json was left as it is');
  expect(fs.existsSync(join(root, CLAUDE))).toBe(false);
  writeFiles(root, { [LOCAL]: null });
  install(root, 'claude-code', BIN);
  writeFiles(root, { [CLAUDE]: read(CLAUDE).replace('hook claude-code', '$& --wait 90') });
  install(root, 'claude-code', BIN);
  expect(read(LOCAL)).toContain('--wait 90');
  expect(JSON.parse(read(LOCAL))).toEqual(JSON.parse(read(CLAUDE)));
  uninstall(root, 'claude-code');
  expect(JSON.parse(read(LOCAL))).toEqual({});
});

test.each([
  '{"a": 1,',
  '[]',
  '{"hooks": []}',
  '{"hooks": {"Stop": 1}}',
  '{"a": "\xe9"}',
  '{"hooks": {}, "hooks": {}}',
  '{"hooks": {"Stop": [], "Stop": []}}',
])('%s is left untouched', (text) => {
  const { root } = project({ [CLAUDE]: Buffer.from(text, 'latin1') });
  expect(() => install(root, 'claude-code', BIN)).toThrow(/settings\.json was left as it is, because/);
  expect(fs.readFileSync(join(root, CLAUDE), 'latin1')).toBe(text);
});
