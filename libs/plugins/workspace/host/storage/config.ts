/** Which folders this machine has attached. CLI commands and hooks read this too, so keep its imports light. */
import { readdirSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, sep } from 'node:path';
import { errorCode, Failure } from 'turnback/local/failure';
import { readPrivateFile } from 'turnback/local/home';

/** One workspace's settings on this machine. Nothing in it comes from the server or the repository. */
export interface WorkspaceConfig {
  stream: string;
  root: string;
  /** The root's `folderId`. Absent in format 1. */
  folderId?: string;
  /** The server and the credential. Each is the local one's if it is absent. */
  url?: string;
  token?: string;
  /** What the host calls itself in this workspace. */
  device: string;
  /** Who besides this machine's user may prompt, approve or restore. */
  allowed: string[];
  /** The most bytes that its saved files may take here. */
  quota: number;
  /** The agent that a message starts. */
  agent?: AgentSetup;
}

/** A program that speaks the Agent Client Protocol on its stdin and stdout. */
export interface AgentSetup {
  name: string;
  argv: string[];
  /** Added to the host's own environment. */
  env: Record<string, string>;
}

/** The folder with a workspace's settings, blob store and state file. */
export const dataFolder = (home: string, stream: string): string =>
  join(home, 'workspaces', stream.slice(stream.indexOf(':') + 1));

export const CONFIG_FILE = 'attachment.json';

export function readConfigs(home: string): WorkspaceConfig[] {
  const folder = join(home, 'workspaces');
  try {
    const texts = readdirSync(folder).map((name) => readPrivateFile(join(folder, name, CONFIG_FILE)));
    return texts.flatMap((text) => (text ? (JSON.parse(text) as WorkspaceConfig) : []));
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return [];
    throw error;
  }
}

/** Whether an absolute path is a folder or lies in it. */
export const liesIn = (path: string, folder: string): boolean =>
  path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);

/** A path with its links resolved, or as it is if nothing is there. */
export function resolved(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return path;
  }
}

/** A path and each folder above it, innermost first. */
export const lineage = (path: string): string[] =>
  dirname(path) === path ? [path] : [path, ...lineage(dirname(path))];

/**
 * What a folder keeps through a rename, and no copy has: its inode and time of creation. Undefined if it is gone, or
 * its disk keeps no such time, since inodes alone are reused.
 */
export function folderId(path: string): string | undefined {
  try {
    const { ino, birthtimeNs } = statSync(path, { bigint: true });
    return birthtimeNs > 0 ? `${ino}:${birthtimeNs}` : undefined;
  } catch {
    return undefined;
  }
}

/** The root of the workspace that holds a folder, even if it has moved and the host hasn't noticed yet. */
export function rootAround(configs: readonly WorkspaceConfig[], folder: string): string | undefined {
  return lineage(resolved(folder)).find((path) => {
    const id = folderId(path);
    return configs.some((config) => config.root === path || (id && config.folderId === id));
  });
}

/** Whether it is worth starting the host to ask about a folder. Branches' worktrees are in the home folder. */
export function mayBeAttached(home: string, folder: string): boolean {
  const configs = readConfigs(home);
  return (
    configs.length > 0 &&
    (liesIn(resolved(folder), resolved(home)) || rootAround(configs, folder) !== undefined)
  );
}

/** False if a workspace's folder may have moved, which only the host can find out. */
const isInPlace = ({ root, folderId: id }: WorkspaceConfig) => !id || folderId(root) === id;

/** Throws unless a folder, with its links resolved, may be a workspace beside the `others`. */
export function assertAttachable(
  home: string,
  root: string,
  others = readConfigs(home).filter(isInPlace),
): void {
  const refuse = (why: string) => {
    throw new Failure(`${root} can't be a workspace: ${why}.`, {
      code: 'invalid',
      hint: 'Run `turnback workspace init` in a project’s folder.',
    });
  };
  if (root === sep) refuse('it is the root of the file system');
  if (root === resolved(homedir())) refuse('it is your home folder');
  if (liesIn(resolved(homedir()), root)) refuse('it holds your home folder');
  if (liesIn(root, resolved(home))) refuse('it is Turnback’s own data');
  if (root.split(sep).includes('.git')) refuse('it is git’s own data');
  for (const other of others) {
    if (other.root === root) continue;
    if (liesIn(root, other.root)) refuse(`it is inside the workspace ${other.root}`);
    if (liesIn(other.root, root)) refuse(`it holds the workspace ${other.root}`);
  }
}

/** The variables under which `connect` finds a workspace's server. */
export function serverEnv(
  home: string,
  { url, token }: Pick<WorkspaceConfig, 'url' | 'token'>,
  env = process.env,
): NodeJS.ProcessEnv {
  return { ...env, TURNBACK_HOME: home, TURNBACK_URL: url, TURNBACK_TOKEN: token };
}
