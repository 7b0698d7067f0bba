/** The commands that make, apply, discard and recover a branch. */
import { existsSync } from 'node:fs';
import { isId, isRefusal, refuse, type Refusal } from 'turnback/engine';
import { planChanges } from 'turnback/files';
import { inspectRepository } from 'turnback/files/git';
import { errorCode } from 'turnback/local/failure';
import {
  count,
  listOf,
  type Branch,
  type BranchArgs,
  type BranchCreateArgs,
  type DiscardArgs,
} from '../../kind/index.js';
import type { BackgroundCommands } from '../background/background.js';
import { catchUp, exclusively, whyBusy, type CommandParts, type Handler } from '../commands/handler.js';
import { conflictOf, write, type Draft } from '../commands/write.js';
import type { RecordingParts } from '../recording/recorder.js';
import { newId } from '../storage/common.js';
import { headline } from '../storage/text.js';
import type { BranchParts, BranchWithId } from './branches.js';
import { stepsFor, unmerged } from './unmerged.js';

interface BranchCommandParts extends CommandParts, BranchParts {
  background: BackgroundCommands;
  agentManager: CommandParts['agentManager'] & {
    end(conversation: string | null): Promise<void>;
    sessions: { titleOf(id: string): string | undefined };
  };
}

/** A name that isn't a valid id is stored only as a title, which may be truncated. */
const titleMeant = (name: string) => (isId(name) ? name : headline(name));

/** The branch that a user means: by its id or name, or by its conversation's id or title. */
export function findBranch(
  parts: BranchParts,
  given: string,
  status: Branch['status'],
): BranchWithId | Refusal {
  const { conversations, branches } = parts;
  const tests: ((branch: BranchWithId) => boolean)[] = [
    ({ id, name }) => id === given || name === given,
    ({ helper, conversation }) => helper === undefined && conversation === given,
    ({ helper, conversation }) =>
      (helper ?? conversations.get(conversation ?? '')?.title) === titleMeant(given),
  ];
  const named = tests.map((test) => branches.all.filter(test)).find((found) => found.length) ?? [];
  const fit = named.filter((branch) => branch.status === status);
  const names = fit.map(({ name }) => name);
  if (fit.length > 1) return refuse('conflict', `“${given}” could be ${listOf(names, 10)}. Name the branch`);
  if (fit[0]) return fit[0];
  if (!named[0]) return refuse('not_found', `There is no branch “${given}”`);
  const { name } = named[0];
  if (status === 'discarded') return refuse('conflict', `${name} has not been discarded`);
  return refuse('conflict', `${name} was discarded. Bring it back with \`turnback branch recover ${name}\``);
}

/** Starts a conversation, whose id is its name unless a session has that id already. */
async function startConversation(parts: RecordingParts, name: string): Promise<string> {
  const { storage, conversations } = parts;
  const { api, config } = storage;
  const title = headline(name);
  const { home } = await api.me();
  const create = async (id: string) => {
    const args = { id, title, workspace: config.stream };
    // A server without the sessions plug-in has no session list.
    if (home) await api.command({ id: newId('session'), type: 'session.create', args }, home);
    return id;
  };
  const id = await create(isId(name) ? name : newId('chat')).catch((error: unknown) =>
    errorCode(error) === 'conflict' ? create(newId('chat')) : Promise.reject(error as Error),
  );
  conversations.create(id, name, config.agent?.name);
  return id;
}

/** The conversations that a name means. A session that has had no message yet becomes one. */
function conversationsNamed(parts: BranchCommandParts, name: string): string[] {
  const { storage, conversations, agentManager } = parts;
  const title = agentManager.sessions.titleOf(name);
  if (title !== undefined) conversations.create(name, title);
  if (conversations.get(name)) return [name];
  return [...storage.reportedAll('conversations')]
    .filter(([, each]) => each.title === titleMeant(name))
    .map(([id]) => id);
}

export const createBranch: Handler<BranchCreateArgs, BranchCommandParts> = async (parts, args, command) => {
  const name = args.conversation;
  const { folders, conversations, branches, agentManager } = parts;
  const { main } = folders;
  const [known, ...others] = conversationsNamed(parts, name);
  if (others.length) return refuse('conflict', `Several conversations are called “${name}”. Give its id`);
  const own = branches.of(known ?? '');
  if (own?.status === 'open')
    return refuse('conflict', `“${name}” has the branch ${own.name} already, at ${own.path}`);
  const record = conversations.get(known ?? '');
  if (record?.run && !record.observed) {
    return whyBusy(main, {}) ?? refuse('busy', `“${record.title}” is in the middle of a run`);
  }
  await inspectRepository(main.folder.root);
  if (command.dryRun) return {};

  const branch = await branches.create(record?.title ?? name, async () => {
    // Its agent is in the old folder. The next message starts it in the new one.
    await agentManager.end(known ?? null);
    return { conversation: known ?? (await startConversation(parts, name)) };
  });
  return { card: branches.cardOf(branch, 'created', `Started the branch ${branch.name}`) };
};

export const applyBranch: Handler<BranchArgs, BranchCommandParts> = async (parts, args, command) => {
  const { folders } = parts;
  const branch = findBranch(parts, args.branch, 'open');
  if (isRefusal(branch)) return branch;
  const { main } = folders;
  const tracked = folders.get(branch.id)!;
  const busy = whyBusy(tracked, args) ?? whyBusy(main, args);
  if (busy) return busy;
  // A branch in the middle of a merge would land its conflict markers.
  const roots = [main.folder.root, tracked.folder.root].filter((root, at) => !at || existsSync(root));
  await Promise.all([...roots.map(inspectRepository), catchUp(parts, main)]);
  const stopped = await exclusively(parts, tracked, args, command, async () => undefined);
  if (stopped) return stopped;
  const { changes, left } = await unmerged(parts, tracked);

  return exclusively(parts, main, args, command, async () => {
    const plan = await planChanges(main.folder, await stepsFor(parts, tracked, changes), { merge: false });
    const both = plan.conflicts.filter(({ reason }) => reason === 'changed').map(({ path }) => path);
    if (both.length && both.length === plan.conflicts.length) {
      const where = `files that changed both on the branch and in the main workspace: ${listOf(both, 200)}`;
      return refuse('conflict', `Nothing was changed, because of a conflict in ${where}`);
    }
    if (plan.conflicts.length) return conflictOf(plan.conflicts);
    if (!plan.writes.length) return {};
    const { conversation } = branch;
    const draft: Draft & { branch: string } = {
      kind: 'apply',
      label: `Applied ${branch.name} to the main workspace: ${count(plan.writes.length, 'file')} landed`,
      branch: branch.id,
      conversation,
      run: null,
      undid: [],
      redid: [],
      runs: [],
      told: conversation ? [conversation] : [],
      others: [],
    };
    return write(parts, main, { ...plan, uncaptured: left }, draft, { command, args });
  });
};

export const discardBranch: Handler<DiscardArgs, BranchCommandParts> = async (parts, args, command) => {
  const { storage, folders, notices, background, branches, agentManager } = parts;
  const { changeLists } = storage;
  const branch = findBranch(parts, args.branch, args.forever ? 'discarded' : 'open');
  if (isRefusal(branch)) return branch;
  const { id, name } = branch;
  if (args.forever) {
    if (!command.dryRun) await branches.purge(branch);
    return { card: branches.cardOf(branch, 'discarded', `Deleted ${name} for good`) };
  }

  const tracked = folders.get(id)!;
  const busy = await exclusively(parts, tracked, args, command, async () => undefined);
  if (busy) return busy;
  if (!command.dryRun) {
    if (branch.helper === undefined) await agentManager.end(branch.conversation);
    await background.stopAll(id);
  }
  const { changes } = await unmerged(parts, tracked);
  const label = `Discarded ${name}${changes.length ? `, with ${count(changes.length, 'file')} not merged` : ''}`;
  const card = {
    ...branches.cardOf(branch, 'discarded', label),
    ...changeLists.list(changes),
    id: command.id,
  };
  if (command.dryRun) return { card };
  return exclusively(parts, tracked, args, command, async () => {
    await changeLists.keep(card, changes);
    await branches.discard(branch, tracked);
    const notice = `The user discarded the branch ${name} and its changes.`;
    if (branch.conversation) notices.add(branch.conversation, id, notice);
    return { card };
  });
};

export const recoverBranch: Handler<BranchArgs, BranchCommandParts> = async (parts, args, command) => {
  const { notices, branches } = parts;
  const branch = findBranch(parts, args.branch, 'discarded');
  if (isRefusal(branch)) return branch;
  const { conversation, helper } = branch;
  const other = conversation && helper === undefined ? branches.of(conversation) : undefined;
  if (other?.status === 'open')
    return refuse('conflict', `Its conversation is on ${other.name} now. Discard that first`);
  const back = command.dryRun ? branch : await branches.recover(branch);
  if (conversation && !command.dryRun)
    notices.add(conversation, back.id, `The user brought back the branch ${back.name}, as it was.`);
  return { card: branches.cardOf(back, 'recovered', `Recovered the branch ${back.name}`) };
};
