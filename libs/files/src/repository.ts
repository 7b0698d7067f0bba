/** What git says about a folder. Each answer is kept until a file that it depends on changes. */
import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { errorCode } from './disk.js';
import { FilesError } from './model.js';
import { pathBytes } from './names.js';
import { readRules, type OuterRules } from './rules.js';

const SETTINGS = ['core.fsmonitor=false', 'safe.directory=*'].flatMap((setting) => ['-c', setting]);
const CONFIG_VARIABLE = /^GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)$/;
const TIMEOUT_MS = 30_000;
const NUL = Buffer.of(0);

/** Git's output, or undefined if git is not installed or has no answer. Throws if its configuration is broken. */
function ask(cwd: string, ...args: string[]): Buffer | undefined {
  const kept = Object.entries(process.env).filter(
    ([name]) => !name.startsWith('GIT_') || CONFIG_VARIABLE.test(name),
  );
  const env = { ...Object.fromEntries(kept), LC_ALL: 'C' };
  const { status, stdout, stderr, error } = process
    .getBuiltinModule('node:child_process')
    .spawnSync('git', [...SETTINGS, ...args], { cwd, env, maxBuffer: Infinity, timeout: TIMEOUT_MS });
  if (status === 0) return stdout;
  const why = error
    ? errorCode(error) !== 'ENOENT' && error.message
    : /^fatal: (bad .*)/m.exec(stderr.toString())?.[1];
  if (why) throw new FilesError('unreadable', `Can't tell what git ignores in ${cwd}: ${why}`);
  return undefined;
}

function stampOf(file: string): string {
  try {
    const { ino, size, ctimeNs } = statSync(file, { bigint: true });
    return `${ino} ${size} ${ctimeNs}`;
  } catch {
    return '';
  }
}

/** Like git, skip settings outside the folder that this user may not read. */
function readOuter(path: string): string {
  try {
    return readRules(path);
  } catch (error) {
    if (errorCode(error) === 'EACCES') return '';
    throw error;
  }
}

interface Settings {
  excludesFile: string;
  ignoreCase: boolean;
  /** The files that git read, or would if they were there, each with its stamp. */
  sources: [file: string, stamp: string][];
}

function askSettings(top: string, gitDir: string, commonDir: string): Settings {
  const { XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_CONFIG_SYSTEM } = process.env;
  const userDir = join(XDG_CONFIG_HOME || join(homedir(), '.config'), 'git');
  const files = new Set([
    GIT_CONFIG_SYSTEM ?? '/etc/gitconfig',
    GIT_CONFIG_GLOBAL ?? join(homedir(), '.gitconfig'),
    join(userDir, 'config'),
    join(commonDir, 'config'),
    join(gitDir, 'config.worktree'),
    // An include can depend on the branch.
    join(gitDir, 'HEAD'),
  ]);
  const list = ['config', '--list', '--show-origin', '-z'];
  // Git refuses to run in a worktree whose repository is gone, but the user's own settings still hold.
  const listed = (ask(top, ...list) ?? ask(sep, ...list) ?? '').toString();
  const values = new Map<string, string | undefined>();
  const pathFrom = (folder: string, path: string) => resolve(folder, path.replace(/^~(?=\/)/, homedir()));
  for (const [, origin = '', key = '', value] of listed.matchAll(/([^\0]*)\0([^\n\0]*)(?:\n([^\0]*))?\0/g)) {
    values.set(key, value);
    if (!origin.startsWith('file:')) continue;
    const file = resolve(top, origin.slice('file:'.length));
    files.add(file);
    if (value && /^include(if\..*)?\.path$/.test(key)) files.add(pathFrom(dirname(file), value));
  }
  const typed = (key: string, type: string) =>
    values.has(key) ? ask(top, 'config', `--type=${type}`, '-z', key)?.toString().slice(0, -1) : undefined;
  const named = typed('core.excludesfile', 'path') ?? values.get('core.excludesfile');
  return {
    excludesFile: pathFrom(top, named ?? join(userDir, 'ignore')),
    ignoreCase: typed('core.ignorecase', 'bool') === 'true',
    sources: Array.from(files, (file) => [file, stampOf(file)]),
  };
}

/** The git repository around a folder, if it has one. */
export class Repository {
  #gitDir: string | undefined;
  #settings: Settings | undefined;
  #index = '';
  /** The tracked paths, each between two NULs. */
  #tracked: Buffer | undefined;

  constructor(private readonly root: string) {}

  /** Differs whenever the set of tracked files may have changed, as of the last `refresh`. */
  get index(): string {
    return this.#index;
  }

  /** Catches up with the repository, and gives the ignore rules that come from outside the folder. */
  refresh(): OuterRules {
    const { root } = this;
    const above = [root];
    while (!existsSync(join(above[0]!, '.git')) && dirname(above[0]!) !== above[0])
      above.unshift(dirname(above[0]!));
    const top = above[0]!;
    // A worktree's `.git` is a file that leads to its repository.
    const gitDir = resolve(top, /^gitdir: (.+)/.exec(readRules(join(top, '.git')))?.[1] ?? '.git');
    const index = stampOf(join(gitDir, 'index'));
    if (index !== this.#index) [this.#index, this.#tracked] = [index, undefined];
    if (!existsSync(join(top, '.git'))) return { files: [], ignoreCase: false };

    const commonDir = resolve(gitDir, readRules(join(gitDir, 'commondir')).trim());
    if (gitDir !== this.#gitDir || this.#settings!.sources.some(([file, stamp]) => stampOf(file) !== stamp))
      [this.#settings, this.#gitDir] = [askSettings(top, gitDir, commonDir), gitDir];
    const { excludesFile, ignoreCase } = this.#settings!;
    const from = (folder: string, file: string) => ({
      text: readOuter(file),
      prefix: folder === root ? '' : `${relative(folder, root).replaceAll(sep, '/')}/`,
    });
    const parents = above.slice(0, -1).map((folder) => from(folder, join(folder, '.gitignore')));
    return {
      files: [from(top, excludesFile), from(top, join(commonDir, 'info/exclude')), ...parents],
      ignoreCase,
    };
  }

  /** Whether git's index has a path. */
  tracks(path: string): boolean {
    if (!this.#index) return false;
    this.#tracked ??= Buffer.concat([NUL, ask(this.root, 'ls-files', '-z') ?? NUL]);
    return this.#tracked.includes(pathBytes(`\0${path}\0`));
  }
}

/** The repositories inside a folder, such as submodules. Each has ignore rules of its own. */
export class NestedRepositories {
  readonly #found = new Map<string, Repository>();

  constructor(private readonly root: string) {}

  /** Where those that were met so far are. */
  get paths(): Iterable<string> {
    return this.#found.keys();
  }

  /** What git excludes in the repository at `path`, to go before the text of its `.gitignore`. '' if none is there. */
  excludesAt(path: string): string {
    const top = join(this.root, path);
    if (!path || !existsSync(join(top, '.git'))) {
      this.#found.delete(path);
      return '';
    }
    const repository = this.#found.get(path) ?? new Repository(top);
    this.#found.set(path, repository);
    return repository.refresh().files.reduce((all, { text }) => `${all}${text}\n`, '');
  }
}
