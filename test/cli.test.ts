import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { COMMANDS } from '../apps/cli/src/commands.js';
import { oneLine } from './support/cli.js';
import { tempFolder, tempHome, turnback } from './support/index.js';

describe('usage', () => {
  test('help lists every command, and a command shows an example', async () => {
    const [all, one] = await Promise.all([turnback(['--help']), turnback(['help', 'token'])]);
    for (const { name } of COMMANDS) expect(all.stdout).toContain(`\n  ${name} `);
    expect(one).toMatchObject({ code: 0, stdout: expect.stringContaining('turnback token alice') });
  });

  test.each([
    [['tokn'], /Did you mean token/],
    [['token'], /missing required argument 'user'/],
    [['token', 'a', 'b'], /too many arguments/],
    [['token', 'a', '--expires-in', 'soon'], /--expires-in must be a length of time/],
    [['serve', '--port', '65536'], /--port must be a whole number from 0 to 65535/],
    [['serve', '--host', ''], /--host must be an address/],
    [['stop', '--\x1b[2J'], /unknown option '--\\u001b\[2J'/],
  ])('%j is wrong usage, and makes no home', async (args, message) => {
    const home = tempHome();
    expect(await turnback(args, { home })).toEqual({
      code: 2,
      stdout: '',
      stderr: expect.stringMatching(message),
    });
    expect(existsSync(home)).toBe(false);
  });
});

describe('a server that cannot start says why in one line', () => {
  test.each([
    ['TURNBACK_ADMIN_TOKEN', 'short'],
    ['TURNBACK_ADMIN_TOKEN', 'long enough, but with spaces and an é in it'],
    ['TURNBACK_PUBLIC_URL', 'undo.example.com'],
    ['TURNBACK_ORIGINS', '*'],
    ['TURNBACK_ORIGINS', 'https://app.example.com/page'],
    ['TURNBACK_LOG_LEVEL', 'loud'],
    ['TURNBACK_DATABASE_URL', 'sqlite:undo.db'],
  ])('%s=%s', async (name, value) => {
    const outcome = await turnback(['serve', '--port', '0'], { env: { [name]: value } });
    expect(outcome).toEqual({ code: 2, stdout: '', stderr: oneLine(name) });
  });

  test('a home that is a file', async () => {
    const home = join(tempFolder(), 'file');
    writeFileSync(home, '');
    expect(await turnback(['serve'], { home })).toMatchObject({
      code: 1,
      stderr: oneLine('as the home folder'),
    });
  });
});
