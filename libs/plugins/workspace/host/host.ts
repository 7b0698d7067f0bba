import { existsSync, rmSync } from 'node:fs';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { isDiskFull, type Capture, type Progress } from 'turnback/files';
import { connect } from 'turnback/local/connect';
import { errorCode, errorText, Failure } from 'turnback/local/failure';
import type { Card } from '../kind/index.js';
import { clone } from './clone.js';
import type { CommandPoller } from './commands/poller.js';
import type { TrackedFolder } from './folders/tracked-folder.js';
import { addCheckpoint } from './recording/checkpoint.js';
import {
  assertAttachable,
  dataFolder,
  folderId,
  liesIn,
  readConfigs,
  resolved,
  serverEnv,
  type WorkspaceConfig,
} from './storage/config.js';
import { logFault, newId } from './storage/common.js';
import type { ServerApi } from './storage/server-api.js';
import { closeWorkspace, openWorkspace, startWorkspace, type AttachedWorkspace } from './workspace.js';

/** How long a stopping host keeps flushing its outbox. The rest is sent at its next start. */
const FINAL_FLUSH_MS = 3_000;
const DEFAULT_QUOTA = 10 * 1024 ** 3;

/** A folder to attach, and how. With a `stream`, it is to be a clone of that workspace. */
export type AttachOptions = Pick<WorkspaceConfig, 'root' | 'url' | 'token'> & {
  quota?: number;
  stream?: string;
};

/** A tracked folder, and the workspace that it belongs to. */
export interface Located {
  workspace: AttachedWorkspace;
  tracked: TrackedFolder;
}

/** Every workspace on this machine. */
export class Host {
  readonly #pollers = new Map<AttachedWorkspace, CommandPoller>();
  /** Why a workspace could not be opened, by its root. */
  readonly #broken = new Map<string, string>();
  readonly #attaching = pLimit(1);
  #serverStarted: Promise<unknown> | undefined;

  constructor(readonly home: string) {}

  get workspaces(): AttachedWorkspace[] {
    return [...this.#pollers.keys()];
  }

  /** Opens what was attached before, and finishes any write that was cut short. `env` is for a local server. */
  async start(env: NodeJS.ProcessEnv): Promise<void> {
    const configs = readConfigs(this.home);
    const local = configs.find(({ url }) => !url);
    this.#serverStarted = local && connect({ env: serverEnv(this.home, local, env) }).catch(() => {});
    for (const config of configs) {
      try {
        await this.#serve(await openWorkspace(this.home, config, () => this.workspaces));
      } catch (error) {
        // Don't mark it as broken, or it would stay so after the disk has room again.
        if (isDiskFull(error)) throw error;
        logFault(`${config.root} could not be opened`, error);
        this.#broken.set(config.root, errorText(error));
      }
    }
  }

  /** The innermost folder that holds a path. Throws if that workspace could not be opened. */
  folderAt(path: string): Located | undefined {
    const real = resolved(path);
    for (const { folders } of this.workspaces) folders.root.follow(real);
    for (const [root, why] of this.#broken)
      if (liesIn(real, root)) throw new Error(`${root} could not be opened: ${why}`);
    return this.folders.find(({ tracked }) => liesIn(real, tracked.folder.root));
  }

  /** Like `folderAt`, but throws if no workspace holds the path. */
  locate(path: string): Located {
    const found = this.folderAt(path);
    if (found) return found;
    const hint = 'Attach it with `turnback workspace init`.';
    throw new Failure(`${path} is not in a workspace.`, { code: 'not_found', hint });
  }

  /** Every tracked folder, innermost first. */
  get folders(): Located[] {
    for (const { folders } of this.workspaces) folders.root.follow();
    return this.workspaces
      .flatMap((workspace) => Array.from(workspace.folders.values(), (tracked) => ({ workspace, tracked })))
      .sort((a, b) => b.tracked.folder.root.length - a.tracked.folder.root.length);
  }

  /** Resolves once the server has all that a workspace has recorded or done, and can reach its host. */
  async sync(workspace: AttachedWorkspace): Promise<void> {
    const poller = this.#pollers.get(workspace)!;
    poller.wake();
    await poller.idle();
    const sent = workspace.storage.outbox.check().then(() => workspace.storage.outbox.flush());
    await sent.catch((error: unknown) => {
      const code = errorCode(error);
      if (code !== 'unauthorized' && code !== 'forbidden' && code !== 'not_found') throw error;
      const hint = 'Run `turnback workspace init` again, with a valid credential. Nothing recorded is lost.';
      throw new Failure(`The server refuses this host. ${errorText(error)}`, { code, hint });
    });
  }

  /** Executes a command for the workspace's own user: see `CommandPoller.execute`. */
  execute(workspace: AttachedWorkspace, ...args: Parameters<CommandPoller['execute']>) {
    return this.#pollers.get(workspace)!.execute(...args);
  }

  /** Updates the server's address in each workspace that has this same token. */
  readdress({ url, token }: Pick<WorkspaceConfig, 'url' | 'token'>): void {
    for (const workspace of this.workspaces) {
      const old = workspace.storage.config;
      if (url && old.url && old.url !== url && old.token === token) workspace.storage.configure({ url });
    }
  }

  /** Attaches a folder and takes its first checkpoint. One that is attached gets the new credential. */
  attach(
    given: AttachOptions,
    onProgress?: (progress: Progress) => void,
  ): Promise<{ workspace: AttachedWorkspace; capture: Capture; card?: Card<'resume'> }> {
    return this.#attaching(async () => {
      const { root, url, token, quota } = given;
      const known = this.folderAt(root)?.workspace;
      assertAttachable(this.home, root, readConfigs(this.home));
      const workspace = known ?? (await this.#openNew(newConfig(given)));
      const { storage, recorder, folders } = workspace;
      const before = storage.config;
      try {
        storage.adopt({ url, token, quota: quota ?? before.quota });
        await storage.api.me();
        if (known) await storage.outbox.check();
        const card = given.stream ? await clone(workspace) : undefined;
        // Capture before creating the stream, so that a folder that can't be saved leaves no stream behind.
        const capture = await storage.withLock(async () => {
          const found = await recorder.observe(folders.main, { full: true, onProgress });
          const isNew = card !== undefined || (await createStream(storage.api, known !== undefined));
          await storage.resync.sendAttach();
          if (isNew) addCheckpoint(folders.main, found, { label: 'First checkpoint' });
          return found;
        });
        storage.configure({});
        if (card) folders.main.folder.settle();
        if (!known) await this.#serve(workspace);
        await this.sync(workspace);
        return { workspace, capture, card };
      } catch (error) {
        if (known) storage.adopt({ url: before.url, token: before.token, quota: before.quota });
        else if (!this.#pollers.has(workspace)) await this.#discard(workspace);
        throw error;
      }
    });
  }

  /** Stops recording a workspace and deletes this machine's saved files. The folder and the log stay. */
  detach(workspace: AttachedWorkspace): Promise<void> {
    return this.#attaching(async () => {
      if (workspace.branches.all.length)
        throw new Failure(
          'This workspace has branches. Discard each, and then delete it with `turnback branch discard --forever`.',
        );
      await this.#stopServing(workspace);
      rmSync(workspace.storage.dir, { recursive: true, force: true });
    });
  }

  async close(): Promise<void> {
    await this.#serverStarted;
    await Promise.all(this.workspaces.map((workspace) => this.#stopServing(workspace)));
  }

  async #stopServing(workspace: AttachedWorkspace): Promise<void> {
    const poller = this.#pollers.get(workspace);
    if (!poller) return;
    this.#pollers.delete(workspace);
    await Promise.all([workspace.agentManager.close(), workspace.background.close()]);
    const sent = poller.close().then(() => workspace.storage.outbox.flush());
    await Promise.race([sent.catch(() => {}), sleep(FINAL_FLUSH_MS, undefined, { ref: false })]);
    await closeWorkspace(workspace);
  }

  async #serve(workspace: AttachedWorkspace): Promise<void> {
    try {
      this.#pollers.set(workspace, await startWorkspace(workspace));
    } catch (error) {
      await closeWorkspace(workspace);
      throw error;
    }
  }

  #openNew(config: WorkspaceConfig): Promise<AttachedWorkspace> {
    const dir = dataFolder(this.home, config.stream);
    const isNew = !existsSync(dir);
    return openWorkspace(this.home, config, () => this.workspaces).catch((error: unknown) => {
      if (isNew) rmSync(dir, { recursive: true, force: true });
      throw error;
    });
  }

  /** Removes all that a failed attach made, with the files that a clone wrote. */
  async #discard(workspace: AttachedWorkspace): Promise<void> {
    const { folder } = workspace.folders.main;
    await folder.rollBack().catch((error: unknown) => logFault(`${folder.root} was not emptied`, error));
    await closeWorkspace(workspace);
    rmSync(workspace.storage.dir, { recursive: true, force: true });
  }
}

/** Resolves to false if the stream exists and `mayExist`. */
async function createStream(api: ServerApi, mayExist: boolean): Promise<boolean> {
  return api.command({ id: newId('create'), type: 'stream.create' }).then(
    () => true,
    (error: Error) => (mayExist && errorCode(error) === 'conflict' ? false : Promise.reject(error)),
  );
}

function newConfig(given: AttachOptions): WorkspaceConfig {
  const name = basename(given.root)
    .replace(/[^\w.-]+/g, '-')
    .replace(/^[.-]+|-+$/g, '')
    .slice(0, 64);
  const stream = given.stream ?? `workspace:${newId(name || 'folder')}`;
  return {
    ...given,
    folderId: folderId(given.root),
    stream,
    device: newId('host'),
    allowed: [],
    quota: given.quota ?? DEFAULT_QUOTA,
  };
}
