/** Builds the parts of one attached workspace, lowest layer first, and starts and stops them. */
import { join } from 'node:path';
import { refuse } from 'turnback/engine';
import { BlobStore } from 'turnback/files';
import { MAIN, type HostedType } from '../kind/index.js';
import { AgentManager } from './agents/agent-manager.js';
import { answerPermission, Permissions } from './agents/permissions.js';
import { BackgroundCommands } from './background/background.js';
import { ProcessTree } from './background/process-tree.js';
import { afterRestart, pause, resume, stopBackground } from './background/resume.js';
import { Branches } from './branches/branches.js';
import { applyBranch, createBranch, discardBranch, recoverBranch } from './branches/commands.js';
import { createCheckpoint, deleteCheckpoint, prune, sweepIfDue } from './commands/checkpoints.js';
import type { Handler } from './commands/handler.js';
import { CommandPoller } from './commands/poller.js';
import { restore } from './commands/restore.js';
import { stopRun } from './commands/stop.js';
import { undoOrRedo } from './commands/undo.js';
import { recover } from './commands/write.js';
import { TrackedFolders } from './folders/tracked-folder.js';
import { Conversations } from './recording/conversations.js';
import { Notices } from './recording/notices.js';
import { Recorder, type RecordingParts } from './recording/recorder.js';
import { dataFolder, type WorkspaceConfig } from './storage/config.js';
import { WorkspaceStorage } from './storage/storage.js';

export type AttachedWorkspace = Awaited<ReturnType<typeof openWorkspace>>;

const HANDLERS: Record<HostedType, Handler<never, AttachedWorkspace>> = {
  'workspace.undo': undoOrRedo,
  'workspace.redo': undoOrRedo,
  'workspace.restore': restore,
  'workspace.prune': prune,
  'checkpoint.create': createCheckpoint,
  'checkpoint.delete': deleteCheckpoint,
  'run.stop': stopRun,
  'history.undo': undoOrRedo,
  'history.redo': undoOrRedo,
  'history.revert': undoOrRedo,
  'permission.answer': answerPermission,
  'branch.create': createBranch,
  'branch.apply': applyBranch,
  'branch.discard': discardBranch,
  'branch.recover': recoverBranch,
  'workspace.pause': pause,
  'workspace.resume': resume,
  'background.stop': stopBackground,
};

export async function openWorkspace(
  home: string,
  config: WorkspaceConfig,
  workspacesOnHost: () => RecordingParts[],
) {
  const dir = dataFolder(home, config.stream);
  const store = await BlobStore.open(join(dir, 'store'), { quota: config.quota });
  try {
    const storage = new WorkspaceStorage(home, dir, config, store);
    const folders = new TrackedFolders(storage);
    const conversations = new Conversations(storage);
    const notices = new Notices(storage.stateFile);
    const recorder = new Recorder(storage, folders, conversations, notices);
    const recording = { storage, folders, conversations, notices, recorder };
    const background = new BackgroundCommands(storage, recorder);
    const branches = new Branches(recording);
    const permissions = new Permissions(storage);
    const agentManager = new AgentManager({ ...recording, background, branches, permissions });
    folders.root.listeners.push((from, to) => {
      background.moved(from, to);
      branches.repair();
      // An agent knows its folder by path. The next message starts it in the new one.
      for (const id of storage.reportedAll('agents').keys())
        if (conversations.get(id)?.folder === MAIN) agentManager.end(id).catch(() => {});
      storage.commit();
    });
    folders.root.follow();
    return { ...recording, background, branches, permissions, agentManager, workspacesOnHost };
  } catch (error) {
    await store.close();
    throw error;
  }
}

/** Recovers from the last host's exit or crash, and then starts taking commands and agents' messages. */
export async function startWorkspace(workspace: AttachedWorkspace): Promise<CommandPoller> {
  const { storage, folders, agentManager } = workspace;
  await storage.withLock(async () => {
    for (const tracked of folders.values()) await recover(workspace, tracked);
  });
  await ProcessTree.endLeftovers(storage);
  await storage.withLock(async () => afterRestart(workspace, await agentManager.recover()));
  void agentManager.sessions.listen();
  return new CommandPoller(
    storage,
    () => sweepIfDue(workspace),
    (command) => {
      folders.root.follow();
      return Object.hasOwn(HANDLERS, command.type)
        ? HANDLERS[command.type as HostedType](workspace, command.args as never, command)
        : refuse('invalid', 'Turnback on the machine with the files is too old for this. Upgrade it there');
    },
  );
}

export const closeWorkspace = ({ storage, folders }: AttachedWorkspace): Promise<void> =>
  storage.close(async () => {
    folders.root.close();
    for (const tracked of folders.values()) await tracked.close();
  });
