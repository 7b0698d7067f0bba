import type { Action } from 'turnback/engine';
import type { Live } from './live.js';

/** The id of the folder that was attached. Other folders are branches' worktrees. */
export const MAIN = 'main';

/** The undo history for changes outside any conversation, such as a restore from the terminal. */
export const SHARED_HISTORY = 'workspace';

/** How long a lease outlasts its run's last tool. */
export const LEASE_MS = 5 * 60_000;

/** The machine that has the files. Its id is always `current`. */
export type Host = {
  user: string;
  /** The credential and the device that attached the folder. Nothing else reports for it. */
  credential: string | null;
  device: string | null;
  /** The machine's name. */
  machine: string;
  /** Others whom the user allowed on that machine. The host's own list decides; this copy is for screens. */
  allowed: readonly string[];
};

/** A folder that the host records: `main`, or a branch's worktree. */
export type FolderRecord = {
  path: string;
  /** The newest complete tree that the server has. An erasure may clear it. */
  tree?: string | null;
  /** How many of the paths that it leaves out are folders. */
  unsavedFolders?: number;
  /** Why changes are not being recorded, while they aren't. */
  trouble?: string;
};

export type Conversation = {
  title: string;
  agent: string;
  folder: string;
  /** It was started in the user's own terminal, so Turnback never spawns or kills its process. */
  observed: boolean;
  /** The run that is under way. */
  run: string | null;
  /** When its last run began. */
  at: string;
};

/** The run that has exclusive use of a folder. Its id is the folder's. */
export type Lease = {
  conversation: string;
  run: string;
  title: string;
  /** `null` while a command runs. A lease past this time is free, though its record may linger. */
  expiresAt: string | null;
  /** While a command runs, when the lease expires if its end is never reported. Absent in format 1. */
  limit?: string;
};

/** The host's saved files against its quota. Its id is always `current`. */
export type Usage = { bytes: number; quota: number };

/** Its id is always `current`. */
export type Settings = {
  worktrees: boolean;
  worktreePerChat: boolean;
  helpers: boolean;
  repositoryMap: boolean;
};

export const DEFAULT_SETTINGS: Settings = {
  worktrees: false,
  worktreePerChat: false,
  helpers: false,
  repositoryMap: false,
};

/** What the host reports, by collection. */
export type Reported = Live & {
  folders: FolderRecord;
  conversations: Conversation;
  leases: Lease;
  usage: Usage;
};

export const REPORTED = Object.keys({
  folders: true,
  conversations: true,
  leases: true,
  usage: true,
  machine: true,
  agents: true,
  permissions: true,
  branches: true,
  background: true,
} satisfies Record<keyof Reported, true>) as (keyof Reported)[];

export type Workspace = Reported & { host: Host; settings: Settings };

export type WorkspaceAction<A> = Action<Workspace, A>;

/** The history that a conversation's changes join. */
export function historyOf(conversation: string | null | undefined): string {
  return conversation ? `conversation:${conversation}` : SHARED_HISTORY;
}

/** When a lease expires unless it is renewed, in milliseconds. */
export function leaseEnd({ expiresAt, limit }: Lease): number {
  const end = expiresAt ?? limit;
  return end ? Date.parse(end) : Infinity;
}

/** Whether a lease still holds at `now`, in milliseconds. */
export function isHeld(lease: Lease | undefined, now: number): lease is Lease {
  return lease !== undefined && leaseEnd(lease) > now;
}

/** The lease banner, and the reason for every `busy`. */
export function describeLease(lease: Lease, now: number): string {
  const minutes = Math.max(1, Math.floor((leaseEnd(lease) - now) / 60_000));
  return `Computer in use by “${lease.title}” · ${minutes < Infinity ? `expires in ${minutes} m` : 'a command is running'}`;
}

/** Whether someone may prompt, approve or restore on a machine. */
export function isTrusted(host: Pick<Host, 'user' | 'allowed'>, user: string): boolean {
  return host.user === user || host.allowed.includes(user);
}

/** From this share of the quota on, the user is warned. */
export const QUOTA_WARNING = 0.8;

/** One record as the host has it now. `null` means that it is gone. */
export type Report = {
  [C in keyof Reported]: { collection: C; id: string; record: Reported[C] | null };
}[keyof Reported];
