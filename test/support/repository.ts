import { execFileSync } from 'node:child_process';
import { tempFolder } from './index.js';
import { writeFiles } from './workspace.js';

export const git = (cwd, ...args) =>
  execFileSync('git', ['-c', 'user.name=A', '-c', 'user.email=a@example.com', ...args], {
    cwd,
    env: { PATH: process.env.PATH, HOME: cwd },
    stdio: 'pipe',
  }).toString();

/** A git repository with these files in its first commit. */
export function repository(files, root = tempFolder()) {
  writeFiles(root, files);
  git(root, 'init');
  git(root, 'add', '--force', '.');
  git(root, 'commit', '-m', 'First');
  return root;
}
