import { execFile } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT, tempFolder } from './scratch.js';

/** Packs the built checkout, and installs the tarball and `others` in a new project outside it. Returns that folder. */
export async function installPacked(...others) {
  const project = tempFolder();
  const npm = (cwd, ...args) =>
    promisify(execFile)('npm', [...args, '--loglevel=error', `--prefix=${cwd}`], { cwd });
  await npm(ROOT, 'pack', '--ignore-scripts', `--pack-destination=${project}`);
  const [tarball] = readdirSync(project);
  writeFileSync(join(project, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  await npm(project, 'install', '--prefer-offline', '--no-audit', '--no-fund', `./${tarball}`, ...others);
  return project;
}
