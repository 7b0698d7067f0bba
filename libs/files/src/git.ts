/** Git, which is used only for branches. */
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { devNull } from 'node:os';
import { dirname, join, resolve as absolute } from 'node:path';

/** Git can't do what was asked. The message is fit to show. */
export class GitError extends Error {
  readonly code = 'conflict';
}

// Hooks and monitors may be the repository's own files, and nothing of a repository's is ever run.
const SETTINGS = [`core.hooksPath=${devNull}`, 'core.fsmonitor=false', 'checkout.workers=0'];
const AUTHOR = ['-c', 'user.name=Turnback', '-c', 'user.email=turnback@localhost'];

const UNDER_WAY = {
  MERGE_HEAD: 'a merge',
  'rebase-merge': 'a rebase',
  'rebase-apply': 'a rebase',
  CHERRY_PICK_HEAD: 'a cherry-pick',
  REVERT_HEAD: 'a revert',
};

/** The environment for git, without the variables that would send it to another repository. */
export function gitEnv(): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('GIT_'));
  return { ...Object.fromEntries(inherited), LC_ALL: 'C' };
}

function git(cwd: string, ...args: string[]): Promise<string> {
  const env = gitEnv();
  const all = ['-C', cwd, ...SETTINGS.flatMap((setting) => ['-c', setting]), ...args];
  return new Promise((resolve, reject) => {
    execFile('git', all, { env, maxBuffer: Infinity }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout.replace(/\n$/, ''));
      const missing = error.code === 'ENOENT';
      reject(new GitError(missing ? 'Branches need git, which is not installed' : `git: ${stderr.trim()}`));
    });
  });
}

const resolveName = (cwd: string, name: string) =>
  git(cwd, 'rev-parse', '--quiet', '--verify', name).catch(() => undefined);

/** The commit that a folder is on, and where the folder lies in it. Throws unless it is fit to branch from or merge into. */
export async function inspectRepository(folder: string): Promise<{ commit: string; prefix: string }> {
  const [gitDir, prefix, commit, tree] = await Promise.all([
    git(folder, 'rev-parse', '--absolute-git-dir'),
    git(folder, 'rev-parse', '--show-prefix'),
    resolveName(folder, 'HEAD^{commit}'),
    resolveName(folder, 'HEAD:./'),
  ]).catch((error: GitError) => {
    if (!error.message.includes('not a git repository')) throw error;
    throw new GitError(`${folder} is not a git repository. Run \`git init\` and make a commit first`);
  });
  if (!commit) throw new GitError(`The repository at ${folder} has no commit yet. Make one first`);
  if (!tree) throw new GitError(`No commit holds any file of ${folder}. Commit them first`);
  for (const [file, what] of Object.entries(UNDER_WAY)) {
    if (existsSync(join(gitDir, file)))
      throw new GitError(`The repository is in the middle of ${what}. Finish or abort it first`);
  }
  return { commit, prefix };
}

/** The names of the branches that start with `prefix/`. */
export async function branchNames(repository: string, prefix: string): Promise<string[]> {
  return (
    await git(repository, 'for-each-ref', '--format=%(refname:lstrip=2)', `refs/heads/${prefix}/`)
  ).split('\n');
}

/** A worktree, and the branch that was made with it. */
export interface Worktree {
  dir: string;
  branch: string;
}

export async function addWorktree(
  repository: string,
  { dir, branch }: Worktree,
  commit: string,
): Promise<void> {
  await git(repository, 'worktree', 'add', '--quiet', '-b', branch, dir, commit);
}

/**
 * Keeps a worktree's history under `ref`: a commit of its index, whose parents are its `HEAD` and its branch.
 * A worktree that was deleted by hand has only the branch, and with neither there is nothing to keep.
 */
export async function keepHistory(repository: string, { dir, branch }: Worktree, ref: string): Promise<void> {
  const tip = await resolveName(repository, `refs/heads/${branch}`);
  const present = existsSync(join(dir, '.git'));
  const head = (present ? await resolveName(dir, 'HEAD') : undefined) ?? tip;
  if (!head) return;
  // An index with conflicts in it makes no tree. The files hold those.
  const index = present ? await git(dir, 'write-tree').catch(() => undefined) : undefined;
  const parents = [...new Set([head, tip ?? head])].flatMap((parent) => ['-p', parent]);
  const message = ['--no-gpg-sign', '-m', `Discarded ${branch}`];
  const kept = await git(
    repository,
    ...AUTHOR,
    'commit-tree',
    index ?? `${head}^{tree}`,
    ...parents,
    ...message,
  );
  await git(repository, 'update-ref', ref, kept);
  if (present) moveIfThere(await submodulesOf(dir), await keptSubmodules(repository, ref));
}

/** Where the repositories of a worktree's submodules are. Git deletes them with the worktree. */
const submodulesOf = async (dir: string) =>
  join(await git(dir, 'rev-parse', '--absolute-git-dir'), 'modules');

/** Where they are kept meanwhile, on the same disk. */
const keptSubmodules = async (repository: string, ref: string) =>
  absolute(repository, await git(repository, 'rev-parse', '--git-common-dir'), ref.replace(/^refs\//, ''));

function moveIfThere(from: string, to: string): void {
  if (!existsSync(from)) return;
  mkdirSync(dirname(to), { recursive: true });
  renameSync(from, to);
}

/** Has git forget a worktree whose folder is gone, and its branch. Either may be forgotten already. */
export async function forgetWorktree(repository: string, { dir, branch }: Worktree): Promise<void> {
  await git(repository, 'worktree', 'remove', '--force', '--force', dir).catch(() => {});
  await git(repository, 'branch', '--delete', '--force', branch).catch(() => {});
}

/** Makes a worktree again from what `keepHistory` kept, with its index and, unless `files`, an empty folder. */
export async function reviveWorktree(
  repository: string,
  { dir, branch }: Worktree,
  ref: string,
  { files }: { files: boolean },
): Promise<void> {
  await git(
    repository,
    'worktree',
    'add',
    '--quiet',
    '--force',
    '--no-checkout',
    '-b',
    branch,
    dir,
    `${ref}^`,
  );
  await git(dir, 'read-tree', ...(files ? ['--reset', '-u'] : []), ref);
  moveIfThere(await keptSubmodules(repository, ref), await submodulesOf(dir));
}

/** Deletes what `keepHistory` kept. */
export async function deleteHistory(repository: string, ref: string): Promise<void> {
  rmSync(await keptSubmodules(repository, ref), { recursive: true, force: true });
  await git(repository, 'update-ref', '-d', ref);
}
