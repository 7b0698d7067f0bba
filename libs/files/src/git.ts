/** Git, which is used only for branches. */
import { execFile, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { devNull } from 'node:os';
import { dirname, join, resolve as absolute } from 'node:path';
import { onDisk } from './names.js';

/** A git operation failed. The message can be shown to the user. */
export class GitError extends Error {
  readonly code = 'conflict';
}

// Disable hooks and fsmonitor: they could run code from the repository.
const SETTINGS = [`core.hooksPath=${devNull}`, 'core.fsmonitor=false', 'checkout.workers=0'];
const AUTHOR = ['-c', 'user.name=Turnback', '-c', 'user.email=turnback@localhost'];

const PATHS_A_CALL = 200;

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

/** Runs git, and gives its output as bytes. */
function run(cwd: string, args: string[], more: { env?: object; input?: Buffer } = {}): Promise<Buffer> {
  const options = { env: { ...gitEnv(), ...more.env }, maxBuffer: Infinity, encoding: 'buffer' } as const;
  const all = ['-C', cwd, ...SETTINGS.flatMap((setting) => ['-c', setting]), ...args];
  return new Promise((resolve, reject) => {
    const { stdin } = execFile('git', all, options, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      const missing = error.code === 'ENOENT';
      const said = `git: ${stderr.toString().trim()}`;
      reject(new GitError(missing ? 'Branches need git, which is not installed' : said));
    });
    stdin?.on('error', () => {}).end(more.input);
  });
}

const git = async (cwd: string, ...args: string[]) => (await run(cwd, args)).toString().replace(/\n$/, '');

const resolveName = (cwd: string, name: string) =>
  git(cwd, 'rev-parse', '--quiet', '--verify', name).catch(() => undefined);

/** The commit that a folder is on, and where the folder lies in it. Throws unless it is fit to branch from or merge into. */
export async function inspectRepository(folder: string): Promise<{ commit: string; prefix: string }> {
  const asked = ['--absolute-git-dir', '--show-prefix', '--revs-only', 'HEAD^{commit}', 'HEAD:./'];
  const answer = await git(folder, 'rev-parse', ...asked).catch((error: GitError) => {
    if (!error.message.includes('not a git repository')) throw error;
    throw new GitError(`${folder} is not a git repository. Run \`git init\` and make a commit first`);
  });
  const [, gitDir = '', prefix = '', commit, tree] =
    /^(.*)\n(|.*\/)(?:\n([0-9a-f]{40,}))?(?:\n([0-9a-f]{40,}))?$/s.exec(answer) ?? [];
  if (!commit) throw new GitError(`The repository at ${folder} has no commit yet. Make one first`);
  if (!tree) throw new GitError(`No commit holds any file of ${folder}. Commit them first`);
  for (const [file, what] of Object.entries(UNDER_WAY)) {
    if (existsSync(join(gitDir, file)))
      throw new GitError(`The repository at ${folder} is in the middle of ${what}. Finish or abort it first`);
  }
  return { commit, prefix };
}

/** The names of the branches that start with `prefix`. */
export async function branchNames(repository: string, prefix: string): Promise<string[]> {
  const patterns = [`refs/heads/${prefix}*`, `refs/heads/${prefix}/`];
  return (await git(repository, 'for-each-ref', '--format=%(refname:lstrip=2)', ...patterns)).split('\n');
}

/** A path in the form that the functions below use: one character per byte, since a name need not be UTF-8. */
export const gitPath = (path: string): string => Buffer.from(onDisk('.', path)).toString('latin1', 2);

const listed = async (dir: string, ...args: string[]) =>
  new Set((await run(dir, args)).toString('latin1').split('\0').slice(0, -1));

/** The paths of a commit's files. */
export const pathsIn = (dir: string, commit: string): Promise<Set<string>> =>
  listed(dir, 'ls-tree', '-r', '-z', '--name-only', commit);

/** The tracked paths of a worktree that may differ from a commit. It takes none of git's locks. */
export const pathsTouchedSince = (dir: string, commit: string): Promise<Set<string>> =>
  listed(dir, 'diff-index', '-z', '--name-only', '--ignore-submodules', commit, '--');

/** Checks some of a commit's files out into `target`, where the worktree's ignore rules then hold too. */
export async function copyFromCommit(
  dir: string,
  commit: string,
  paths: readonly string[],
  target: string,
): Promise<void> {
  writeFileSync(join(target, '.git'), `gitdir: ${await git(dir, 'rev-parse', '--absolute-git-dir')}\n`);
  const env = { GIT_INDEX_FILE: `${target}.index`, GIT_WORK_TREE: target };
  const input = Buffer.from(paths.map((path) => `${path}\0`).join(''), 'latin1');
  await run(target, ['read-tree', '--no-sparse-checkout', commit], { env });
  await run(target, ['checkout-index', '--force', '-z', '--stdin'], { env, input });
}

/**
 * The files of a folder whose content a worktree already has in its history: each matches `start`, ignoring line
 * endings, or the merge base, which a merge or a rebase advances.
 */
export async function knownTo(worktree: string, start: string, folder: string, paths: readonly string[]) {
  const theirs = await resolveName(worktree, 'HEAD');
  const shared = theirs && (await git(folder, 'merge-base', 'HEAD', theirs).catch(() => undefined));
  const rows = new Set<string>();
  for (const commit of new Set([start, shared ?? start]))
    for (const row of await listed(folder, 'ls-tree', '-r', '-z', commit)) rows.add(row.replace(/^\d+ /, ''));
  const known = new Set<string>();
  for (let at = 0; at < paths.length; at += PATHS_A_CALL) {
    const some = paths.slice(at, at + PATHS_A_CALL);
    const hashes = (await git(folder, 'hash-object', '--', ...some).catch(() => '')).split('\n');
    for (const [n, path] of some.entries())
      if (rows.has(`blob ${hashes[n]}\t${gitPath(path)}`)) known.add(path);
  }
  return known;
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
  await git(repository, 'branch', '--no-track', branch, commit);
  await orRemove(repository, { dir, branch }, () =>
    git(repository, 'worktree', 'add', '--quiet', dir, branch),
  );
}

/** Runs `work` on a worktree that was just made. If that fails, nothing of the worktree or its branch is left. */
export async function orRemove<T>(
  repository: string,
  worktree: Worktree,
  work: () => Promise<T>,
): Promise<T> {
  try {
    return await work();
  } catch (error) {
    await forgetWorktree(repository, worktree);
    throw error;
  }
}

/** Tells worktrees where their repository is, after it was moved. It blocks, so that nothing uses them sooner. */
export function repairWorktrees(repository: string, dirs: readonly string[]): void {
  spawnSync('git', ['-C', repository, 'worktree', 'repair', ...dirs], { env: gitEnv() });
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
  // An index with conflicts can't be written as a tree. The working files still have them.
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

/** Where those repositories are moved while the worktree is discarded, on the same disk. */
const keptSubmodules = async (repository: string, ref: string) =>
  absolute(repository, await git(repository, 'rev-parse', '--git-common-dir'), ref.replace(/^refs\//, ''));

function moveIfThere(from: string, to: string): void {
  if (!existsSync(from)) return;
  mkdirSync(dirname(to), { recursive: true });
  renameSync(from, to);
}

/** Removes a worktree and its branch. Either may be gone already. */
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
  await git(repository, 'branch', '--no-track', branch, `${ref}^`);
  await orRemove(repository, { dir, branch }, async () => {
    await git(repository, 'worktree', 'add', '--quiet', '--force', '--no-checkout', dir, branch);
    await git(dir, 'read-tree', ...(files ? ['--reset', '-u'] : []), ref);
  });
  moveIfThere(await keptSubmodules(repository, ref), await submodulesOf(dir));
}

/** Deletes what `keepHistory` kept. */
export async function deleteHistory(repository: string, ref: string): Promise<void> {
  rmSync(await keptSubmodules(repository, ref), { recursive: true, force: true });
  await git(repository, 'update-ref', '-d', ref);
}
