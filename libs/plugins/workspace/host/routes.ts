/**
 * The routes that CLI commands call on the host's private socket. A response is JSON lines: any number of
 * `{progress}`, then one `{result}` or `{failure}`.
 */
import type { IncomingMessage, ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { isRefusal } from 'turnback/engine';
import type { Progress } from 'turnback/files';
import { errorCode, errorText, Failure } from 'turnback/local/failure';
import { readJson } from 'turnback/local/http';
import { workspaceArgs } from '../kind/args.js';
import {
  CHANGE_KINDS,
  isReversal,
  labelFor,
  resumeReportOf,
  type CheckpointArgs,
  type UndoArgs,
} from '../kind/index.js';
import type { Request } from './background/background.js';
import { finishHelper, startHelper } from './branches/helpers.js';
import { unmerged } from './branches/unmerged.js';
import { beginCheckpoint } from './commands/checkpoints.js';
import { diff } from './commands/diff.js';
import { catchUp } from './commands/handler.js';
import { share } from './commands/share.js';
import { turnsOf } from './commands/turns.js';
import type { TrackedFolder } from './folders/tracked-folder.js';
import { answerHook } from './hook-route.js';
import type { AttachOptions, Host } from './host.js';
import { newId } from './storage/common.js';
import type { AgentSetup, WorkspaceConfig } from './storage/config.js';

/** How long a status waits for the server. */
const CONFIRM_MS = 3_000;
/** How long `workspace run` waits for its checkpoint to reach the server. The rest follows by itself. */
const UPLOAD_MS = 2_000;

/** The characters of arguments that are sure to be within the server's limit for a command. */
const SMALL_ARGS = 4_000;

/** A command that may skip the server's mailbox. Its id is to start with `noun`. */
export interface LocalCommand {
  noun: string;
  type: 'checkpoint.create' | 'workspace.restore';
  args: object;
  dryRun?: true;
}

/** Every request names the folder that its CLI command was run in. */
export interface RouteArgs {
  cwd: string;
}

/** Resolves to null if the server still has what it was sent, or else to why that couldn't be confirmed. */
function confirm({ storage: { outbox } }: TrackedFolder): Promise<string | null> {
  const late = sleep(CONFIRM_MS, 'It has not answered.', { ref: false });
  return Promise.race([outbox.check().then(() => null, errorText), late]);
}

function statusOf(tracked: TrackedFolder, unconfirmed: string | null = null) {
  const { config, store, outbox, uploads, quotaWarning, saveError } = tracked.storage;
  const { stream, allowed, quota } = config;
  return {
    stream,
    folder: tracked.id,
    root: tracked.folder.root,
    allowed,
    bytes: store.size,
    quota,
    lease: tracked.lease.holder ?? null,
    unsent: outbox.items.length + uploads.trees.size,
    unconfirmed,
    trouble: tracked.trouble ?? saveError ?? null,
    warning: quotaWarning ?? null,
  };
}

export const ROUTES = {
  async init(host: Host, args: RouteArgs & Omit<AttachOptions, 'root'>, progress: (made: Progress) => void) {
    const { cwd, ...how } = args;
    const { workspace, capture } = await host.attach({ ...how, root: cwd }, progress);
    const { files, bytes, uncaptured } = capture;
    return { stream: workspace.storage.config.stream, root: cwd, files, bytes, uncaptured };
  },

  async detach(host: Host, args: RouteArgs) {
    const { workspace } = host.locate(args.cwd);
    await host.detach(workspace);
    return { stream: workspace.storage.config.stream };
  },

  /** With `local`, the server is not asked whether it still has what it was sent. */
  async status(host: Host, args: RouteArgs & { local?: true }) {
    const { tracked } = host.locate(args.cwd);
    return statusOf(tracked, args.local ? 'It was not asked.' : await confirm(tracked));
  },

  /** Flushes the outbox. With `trees`, uploads the checkpoints' files too. */
  async settle(host: Host, args: RouteArgs & Pick<WorkspaceConfig, 'url' | 'token'> & { trees?: boolean }) {
    host.readdress(args);
    const { workspace, tracked } = host.locate(args.cwd);
    await host.sync(workspace);
    if (args.trees) await tracked.storage.uploads.flush();
    return statusOf(tracked);
  },

  /** Executes a command. Gives null, having done nothing, if it has to be sent through the server. */
  async command(host: Host, { cwd, noun, type, dryRun, ...given }: RouteArgs & LocalCommand) {
    const { workspace, tracked } = host.locate(cwd);
    const args = type === 'checkpoint.create' ? { ...given.args, folder: tracked.id } : given.args;
    // The server says what is wrong with a command, and must not refuse the result of one that was executed.
    if (JSON.stringify(args).length > SMALL_ARGS || !workspaceArgs[type].safeParse(args).success) return null;
    const id = newId(noun);
    const { name } = args as CheckpointArgs;
    const begin = type === 'checkpoint.create' ? () => beginCheckpoint(workspace, tracked, name) : undefined;
    const card = await host.execute(workspace, { ticket: id, id, type, args, dryRun: !!dryRun }, begin);
    if (isRefusal(card)) throw new Failure(card.detail, { code: card.code });
    return card === null ? null : { card, status: statusOf(tracked) };
  },

  async log(host: Host, args: RouteArgs) {
    const { workspace, tracked } = host.locate(args.cwd);
    const { api, changeLists } = tracked.storage;
    await host.sync(workspace);
    await catchUp(workspace, tracked);
    const { user } = await api.me();
    const changes = [];
    for (const card of await api.cards({ folder: tracked.id, kinds: CHANGE_KINDS })) {
      const { id, kind, run, conversation, undone, at, by } = card;
      const label = by === undefined || by === user ? card.label : labelFor(user, card);
      const files = await changeLists.filesOf(card);
      const unsaved = files.filter(
        (file) => !file.private && [file.before, file.after].some((side) => side?.type === 'uncaptured'),
      );
      const uncaptured = [...unsaved, ...(isReversal(card) ? card.uncaptured : [])].map(({ path }) => path);
      const checkpoint = card.kind === 'command' ? card.checkpoint : undefined;
      const paths = files.map(({ path }) => path);
      const status = tracked.storage.reported('background', id)?.status;
      const change = { id, kind, paths, run, conversation, undone, checkpoint, at, label, status };
      changes.push({
        ...change,
        ...(card.kind === 'resume' && { resume: resumeReportOf(card) }),
        ...(uncaptured.length > 0 && { uncaptured }),
      });
    }
    return { changes };
  },

  /** The step that the host is at in a long undo or restore. */
  progress: (host: Host, args: RouteArgs) => ({
    step: [...host.locate(args.cwd).workspace.folders.values()]
      .map(({ folder }) => folder.step)
      .find(Boolean),
  }),

  /** The newest changes by turn, with the statuses of background commands. */
  async turns(host: Host, args: RouteArgs & { limit: number }) {
    const { workspace, tracked } = host.locate(args.cwd);
    const { storage } = workspace;
    await catchUp(workspace, tracked);
    const statuses = Array.from(
      storage.reportedAll('background'),
      ([id, { status }]) => [id, status] as const,
    );
    const { user } = await storage.api.me();
    return { ...(await turnsOf(tracked, args.limit)), user, statuses: Object.fromEntries(statuses) };
  },

  diff: (host: Host, { cwd, args, toRead }: RouteArgs & { args: UndoArgs; toRead: boolean }) =>
    diff(host.locate(cwd).workspace, args, toRead),

  async quota(host: Host, args: RouteArgs & { quota: number }) {
    const { workspace, tracked } = host.locate(args.cwd);
    workspace.storage.configure({ quota: args.quota });
    await workspace.storage.withLock(() => workspace.recorder.tryToObserve(tracked));
    return statusOf(tracked, await confirm(tracked));
  },

  async allow(host: Host, args: RouteArgs & { user: string; allow: boolean }) {
    const { tracked } = host.locate(args.cwd);
    const others = tracked.storage.config.allowed.filter((user) => user !== args.user);
    // Taking the right away must not wait for the server, and giving it must.
    if (!args.allow) tracked.storage.configure({ allowed: others });
    await tracked.storage.outbox.check();
    await share(tracked.storage, args.user, args.allow);
    if (args.allow) tracked.storage.configure({ allowed: [...others, args.user] });
    await tracked.storage.resync.sendAttach();
    return statusOf(tracked);
  },

  /** Sets the agent, removes it with `null`, or only shows it. The values of its variables are never shown. */
  async agent(host: Host, args: RouteArgs & { setup?: AgentSetup | null; secrets?: string[] }) {
    const { workspace } = host.locate(args.cwd);
    if (args.setup !== undefined) {
      for (const value of args.secrets ?? []) workspace.storage.secrets.add(value);
      workspace.storage.configure({ agent: args.setup ?? undefined });
      await workspace.storage.withLock(() => workspace.background.reportMachine());
      await workspace.storage.outbox.flush().catch(() => {});
    }
    const { name, argv, env = {} } = workspace.storage.config.agent ?? {};
    return { agent: name === undefined ? null : { name, command: argv!, variables: Object.keys(env) } };
  },

  async branches(host: Host, args: RouteArgs) {
    const { workspace } = host.locate(args.cwd);
    const branches = [];
    for (const { id, name, path, conversation, helper, status } of workspace.branches.all) {
      const tracked = workspace.folders.get(id);
      const files = tracked && (await unmerged(workspace, tracked)).changes.map((change) => change.path);
      const title = workspace.conversations.get(conversation ?? '')?.title;
      branches.push({ id, branch: name, path, conversation, title, helper, status, files });
    }
    return { branches };
  },

  async startHelper(host: Host, args: RouteArgs & { name: string; conversation?: string }) {
    const { workspace, tracked } = host.locate(args.cwd);
    const { path, name } = await startHelper(workspace, tracked, args.name, args.conversation);
    return { path, branch: name };
  },

  finishHelper: async (host: Host, args: RouteArgs & { branch: string; summary: string }) => ({
    files: await finishHelper(host.locate(args.cwd).workspace, args.branch, args.summary),
  }),

  async run(host: Host, args: RouteArgs & Request) {
    const { workspace, tracked } = host.locate(args.cwd);
    const { uploads, outbox } = workspace.storage;
    const started = await workspace.background.run(tracked, args);
    const sent = outbox.flush().then(() => uploads.flush());
    await Promise.race([sent.catch(() => {}), sleep(UPLOAD_MS, undefined, { ref: false })]);
    return started;
  },

  async background(host: Host, args: RouteArgs) {
    const { workspace } = host.locate(args.cwd);
    const { background } = workspace;
    const records = [...workspace.storage.reportedAll('background')];
    return {
      paused: background.paused,
      commands: records.map(([id, record]) => ({ id, ...record, log: background.logOf(id) })),
    };
  },

  async clone(host: Host, { cwd, ...given }: RouteArgs & Pick<WorkspaceConfig, 'stream' | 'url' | 'token'>) {
    const here = host.workspaces.find(({ storage }) => storage.config.stream === given.stream);
    if (here) {
      throw new Failure(`${given.stream} is on this machine already, at ${here.storage.config.root}.`, {
        code: 'conflict',
        hint: 'Run `turnback workspace detach` there first.',
      });
    }
    const { card } = await host.attach({ root: cwd, ...given });
    return { stream: given.stream, root: cwd, label: card!.label, ...resumeReportOf(card!) };
  },
};

export type Routes = typeof ROUTES;

/** Answers one request on the host's socket. */
export async function answer(host: Host, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { pathname, searchParams } = new URL(request.url!, 'http://host');
  const [, name = '', agent = ''] = pathname.split('/');
  if (name === 'hook') return answerHook(host, agent, searchParams, request, response);

  const line = (value: object) => response.write(`${JSON.stringify(value)}\n`);
  try {
    if (!Object.hasOwn(ROUTES, name))
      throw new Failure('The host that is running is older than this command.', {
        hint: 'End it with `turnback stop`.',
      });
    const args = await readJson<never>(request);
    line({ result: await ROUTES[name as keyof Routes](host, args, (progress) => line({ progress })) });
  } catch (error) {
    line({ failure: { message: errorText(error), code: errorCode(error), hint: (error as Failure).hint } });
  }
  response.end();
}
