/** Where a conversation's agent works, and with what. */
import { fileURLToPath } from 'node:url';
import type { McpServer } from '@agentclientprotocol/sdk';
import { Failure } from 'turnback/local/failure';
import { MAIN, type Settings } from '../../kind/index.js';
import type { BackgroundCommands } from '../background/background.js';
import type { BranchParts } from '../branches/branches.js';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import type { AgentSetup } from '../storage/config.js';
import type { WorkspaceStorage } from '../storage/storage.js';
import type { Permissions } from './permissions.js';
import type { SessionRef } from './session-watcher.js';

export type AgentParts = BranchParts & { background: BackgroundCommands; permissions: Permissions };

/** By conversation, what an agent needs in order to resume its session. */
export const savedSessions = ({ stateFile }: WorkspaceStorage) =>
  stateFile.table<{ session: string; cwd: string; agent: string }>('memories');

export interface AgentLaunch {
  tracked: TrackedFolder;
  setup: AgentSetup;
  settings: Settings;
  mcpServers: McpServer[];
}

/** Creates the conversation, and its branch if it should have one. Throws a `Failure` to show to the user. */
export async function prepare(parts: AgentParts, { id, title }: SessionRef): Promise<AgentLaunch> {
  const { storage, folders, conversations, branches } = parts;
  const { config, home } = storage;
  const setup = config.agent;
  conversations.create(id, title, setup?.name);
  if (!setup) {
    const how = '`turnback workspace agent gemini` or `turnback workspace agent claude-code`';
    throw new Failure(`No agent is set up for this workspace. Run ${how} in ${config.root}.`);
  }

  const settings = await storage.api.settings();
  const own = branches.of(id);
  // A conversation that has worked in the main folder stays there. A discarded branch is replaced by a new one.
  const wanted =
    own !== undefined || (settings.worktrees && settings.worktreePerChat && !savedSessions(storage).has(id));
  const folder = own?.status === 'open' ? own.id : wanted ? await branches.createFor(id) : MAIN;

  const helpers: McpServer = {
    name: 'turnback',
    command: process.execPath,
    args: [fileURLToPath(import.meta.resolve('#bin')), 'mcp', `--helpers-of=${id}`],
    env: [{ name: 'TURNBACK_HOME', value: home }],
  };
  const mcpServers = settings.worktrees && settings.helpers ? [helpers] : [];
  return { tracked: folders.get(folder)!, setup, settings, mcpServers };
}
