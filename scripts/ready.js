/**
 * Installs and builds whatever is missing or stale, so that each npm script works alone in a fresh clone.
 * Arguments name the folders whose development packages are needed too. It says nothing on stdout.
 */
import { spawnSync } from 'node:child_process';
import { existsSync, lstatSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { sourceDigest, STAMP } from './sources.js';

function run(program, ...args) {
  const { status } = spawnSync(program, args, { stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(1);
}

function install(folder, development) {
  const modules = join(folder, 'node_modules');
  // A link is someone else's to manage, and `npm ci` would empty what it points to.
  if (lstatSync(modules, { throwIfNoEntry: false })?.isSymbolicLink()) return;
  const { dependencies, devDependencies } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const wanted = Object.keys({ ...dependencies, ...(development && devDependencies) });
  if (wanted.every((name) => existsSync(join(modules, name, 'package.json')))) return;

  console.error(`Installing ${modules}…`);
  // An outer `npm install --global` or `npm pack --dry-run` passes its flags down; these cancel them.
  const here = [
    `--prefix=${resolve(folder)}`,
    '--global=false',
    '--dry-run=false',
    '--include=dev',
    '--include=peer',
  ];
  run('npm', 'ci', ...here, '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error');
}

const folders = process.argv.slice(2);
const stale = !existsSync(STAMP) || readFileSync(STAMP, 'utf8') !== sourceDigest();
install('.', stale);
for (const folder of folders) install(folder, true);
if (stale) {
  console.error('Building…');
  run(process.execPath, 'scripts/build.js');
}
