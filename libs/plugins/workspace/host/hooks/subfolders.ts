/**
 * An agent that is started in a subfolder doesn't always read the project's settings. Hooks in the user's own settings
 * stand in for them. Those run in every folder, so they first look for a project above that has the hooks.
 */
import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { HOOK_PROTOCOLS, type AgentName, type HookProtocol } from './protocols.js';
import { SUBFOLDERS_FLAG } from './run.js';

/** Whether a settings file has a project's hooks for an agent. */
export function hasHooks(file: string, name: AgentName): boolean {
  try {
    return new RegExp(` hook ${name}(?![^"]* ${SUBFOLDERS_FLAG})`).test(readFileSync(file, 'utf8'));
  } catch {
    return false;
  }
}

/** Whether a folder is a linked git worktree, rather than a repository or a submodule. */
function isWorktree(folder: string): boolean {
  const link = join(folder, '.git');
  return statSync(link).isFile() && /\/worktrees\/[^/]+$/.test(readFileSync(link, 'utf8'));
}

/** Whether the agent that runs this hook was started below a project whose own hooks it has not read. */
export function missesProjectHooks(name: AgentName): boolean {
  const { file, inherited, startVariable }: HookProtocol['settings'] = HOOK_PROTOCOLS[name].settings;
  const folders = [process.env[startVariable ?? ''] ?? process.cwd()];
  for (let above; (above = dirname(folders.at(-1)!)) !== folders.at(-1);) folders.push(above);
  const has = (folder: string, settings: string) => hasHooks(join(folder, settings), name);
  const project = folders.findIndex((folder) => has(folder, file));
  if (project <= 0) return false;
  const tops = folders.filter((folder) => existsSync(join(folder, '.git')));
  if (!inherited || !tops[0]) return true;
  // Codex reads each folder's file up to the top of the repository.
  if (inherited === file) return folders.indexOf(tops[0]) < project;
  // Claude Code reads only the one at the top, and in a worktree that of its repository too.
  return !(isWorktree(tops[0]) ? tops : [tops[0]]).some((top) => has(top, inherited));
}
