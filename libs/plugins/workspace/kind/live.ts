/** What a host runs for a workspace: agents, their branches and background commands. */

/** What the machine is set up to do. Its id is always `current`. */
export type Machine = {
  /** The name of the agent that a message starts. The command itself never leaves the machine. */
  agent: string | null;
  /** Background commands are frozen. */
  paused: boolean;
};

/** An agent's process. Its id is its conversation's, and it is gone when the process is. */
export type LiveAgent = {
  /** `waiting` means that another run holds the lease. */
  status: 'starting' | 'waiting' | 'working' | 'idle';
  /** The first words of the messages that wait for this conversation's run to end. */
  queued: readonly string[];
};

export type PermissionOption = {
  id: string;
  name: string;
  kind: 'allow_once' | 'allow_always' | 'reject_once' | 'reject_always';
};

/** A permission request that an agent is waiting on. */
export type Permission = {
  conversation: string;
  title: string;
  /** The whole command, or the files, that the answer is about. */
  detail: string;
  /** The unified diff of a write, as the agent gave it. A file whose lines stay on the host has a note instead. */
  diff?: string;
  options: readonly PermissionOption[];
  at: string;
};

/** A git branch with a worktree. Its id is also its folder's and its lease's. */
export type Branch = {
  /** The name in git. */
  name: string;
  path: string;
  conversation: string | null;
  /** The name of the helper that asked for it. Absent on a conversation's own branch. */
  helper?: string;
  status: 'open' | 'discarded';
};

/** A supervised command. Its id is also its `command` card's. */
export type Background = {
  command: string;
  /** It is started again when the host is. */
  app: boolean;
  folder: string;
  /** The names of its secret variables. */
  secrets: readonly string[];
  status: 'running' | 'paused' | 'exited' | 'stopped' | 'stopped on resume';
  exitCode?: number;
  at: string;
};

export type Live = {
  machine: Machine;
  agents: LiveAgent;
  permissions: Permission;
  branches: Branch;
  background: Background;
};

/** What was and wasn't restored when a workspace resumed. */
export interface ResumeReport {
  /**
   * `thawed`: the paused processes continued. `kept`: the files were still on this disk. `restored`: they were
   * written from a checkpoint. `lost`: the folder is gone.
   */
  how: 'thawed' | 'kept' | 'restored' | 'lost';
  /** Files that no checkpoint holds, and ignored folders, whose files are never counted. */
  unsaved: number;
  unsavedFolders: number;
  /** The first of those. */
  unsavedPaths: string[];
  /** The names of the secret variables that were dropped. */
  secrets: string[];
  /** Apps, and background commands, as they were typed. */
  restarted: string[];
  stopped: string[];
  /** How many agents were running, and are not now. */
  agents: number;
  /** How many open branches stayed on the machine that the workspace was cloned from. */
  branches: number;
}

export const isRunning = ({ status }: Background): boolean => status === 'running' || status === 'paused';

/** The report on a `resume` card, without the fields that every card has. */
export function resumeReportOf(card: ResumeReport): ResumeReport {
  const { how, unsaved, unsavedFolders, unsavedPaths, secrets, restarted, stopped, agents, branches } = card;
  return { how, unsaved, unsavedFolders, unsavedPaths, secrets, restarted, stopped, agents, branches };
}
