import type { CommandEntry } from 'turnback/cli-kit/command';

/** The lines of the command table. Every command loads this file, so keep its imports light. */
// prettier-ignore
export const workspaceCommands: CommandEntry[] = [
  { name: 'workspace', summary: 'Record and undo a coding agent’s changes to this folder', examples: ['workspace init', 'workspace log', 'workspace undo', 'workspace undo edit-3f9c', 'workspace undo --run run-81c0 --all', 'workspace rewind', 'workspace diff --run run-81c0', 'workspace redo', 'workspace checkpoint "before the refactor"', 'workspace restore checkpoint-5be1f0a9c377 src', 'workspace prune --before 90d', 'workspace agent gemini --env GEMINI_API_KEY', 'workspace chat "Fix the login bug"', 'workspace settings --worktrees on --worktree-per-chat on', 'workspace run --app --secret STRIPE_KEY -- npm start', 'workspace clone workspace:shop-3f9c2a71b0de shop'], load: () => import('./command.js'), suggest: async (name) => (await import('./suggest.js')).suggest(name) },
  { name: 'branch', summary: 'Give a conversation its own git branch; apply or discard it', examples: ['branch create "Fix login"', 'branch list', 'branch apply "Fix login"', 'branch discard "Fix login"', 'branch recover "Fix login"'], load: () => import('./branch.js') },
  { name: 'hook', summary: 'Connect Claude Code, Codex CLI or Gemini CLI to a workspace', examples: ['hook install claude-code', 'hook install codex', 'hook uninstall gemini'], load: () => import('./hook.js') },
  { name: 'host', summary: 'Serve this machine’s workspaces (started for you)', examples: ['host'], load: () => import('./host.js') },
];
