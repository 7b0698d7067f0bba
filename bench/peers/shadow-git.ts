/** Checkpoints as most coding agents take them: commits to a git repository kept apart from the folder. */
import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { tempFolder } from '../harness/index.js';

// Compression off is git's fastest first commit; the rest speed up finding and recording small changes.
const TUNED = {
  'core.compression': '0',
  'core.untrackedCache': 'true',
  'core.preloadIndex': 'true',
  'feature.manyFiles': 'true',
  'index.skipHash': 'true',
  'gc.auto': '0',
  'maintenance.auto': 'false',
  'user.name': 'bench',
  'user.email': 'bench@example.com',
};

/** What both sides can do to the tree. */
export interface Side {
  checkpoint(): Promise<string> | string;
  restore(checkpoint: string): unknown;
  close(): unknown;
}

export function openGit(root: string): Side {
  const home = tempFolder();
  const env = { PATH: process.env.PATH, HOME: home, GIT_DIR: join(home, 'git'), GIT_WORK_TREE: root };
  const git = (...args: string[]) => execFileSync('git', args, { cwd: root, env, stdio: 'pipe' });
  git('init');
  for (const [name, value] of Object.entries(TUNED)) git('config', name, value);
  return {
    checkpoint() {
      git('add', '-A');
      git('commit', '-q', '--allow-empty', '--no-verify', '-m', 'checkpoint');
      const head = readFileSync(join(env.GIT_DIR, 'HEAD'), 'utf8').slice('ref: '.length).trim();
      return readFileSync(join(env.GIT_DIR, head), 'utf8').trim();
    },
    restore: (commit) => git('reset', '-q', '--hard', commit),
    close: () => rmSync(home, { recursive: true }),
  };
}
