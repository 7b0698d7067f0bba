/**
 * An agent's folder on this machine, and the version that it is based on.
 *
 * A command changes the log first and the folder second, and the process may be killed in between. So the
 * command's id is written to disk before it is sent. The next command looks that id up in the log, and
 * updates the folder if it committed.
 */
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import {
  compareTrees,
  download,
  FilesError,
  Folder,
  isContent,
  planSwitch,
  publicBlobs,
  readIfPresent,
  BlobStore,
  walkTree,
  writeDurably,
  type Conflict,
  type LeftOut,
  type Plan,
} from 'turnback/files';
import type { AgentState, Head } from '../kind/records.js';
import type { ServerLink } from 'turnback/local/link';
import { errorCode, Failure } from 'turnback/local/failure';
import { privateFolder } from 'turnback/local/home';
import type { CommandRequest, CommandResult, Snapshot } from 'turnback/protocol';
import { AgentStream } from './stream.js';

/** What every operation on an agent's folder needs. */
export interface FolderContext {
  server: ServerLink;
  home: string;
  /** Recorded on each event. */
  device: string;
  /** Receives messages for the user that are not part of the result. */
  notify: (message: string) => void;
}

interface PendingCommand {
  id: string;
  /** The log's position before the command. */
  after: number;
  /** For a save, the tree that the folder holds already. */
  saved?: string;
}

interface FolderState {
  base?: Head;
  /** The folder's previous base versions, oldest first. */
  earlier?: Head[];
  pending?: PendingCommand;
}

/** How many earlier versions are remembered, to save them again if a restore takes them from the server. */
const EARLIER_VERSIONS = 1000;

// Above either limit, the local store drops old versions, so that it opens quickly. The server has them all.
const SWEEP_AT = { bytes: 256 << 20, blobs: 5000 };

const CONFLICT_NOTES: Record<Conflict['reason'], string> = {
  changed: '',
  uncaptured: " (can't be saved)",
  blocked: ' (something is in the way)',
  missing: ' (its saved content is missing)',
  unsafe: ' (lies outside the folder)',
  in_use: ' (a program has this database open)',
  journal: " (a database that wouldn't match its journal)",
};

/** Runs `work` on an agent's folder, under its lock, after finishing whatever an earlier command left half done. */
export async function withTree<T>(
  context: FolderContext,
  name: string,
  work: (tree: WorkingTree) => Promise<T>,
): Promise<T> {
  const agent = new AgentStream(context.server, name, context.device);
  const stateDir = join(context.home, 'agent-state', name);
  // A mistyped name leaves nothing behind.
  if (!existsSync(stateDir)) await agent.state();
  try {
    const store = await BlobStore.open(join(privateFolder(context.home, 'agent-state', name), 'store'));
    const root = join(context.home, 'agents', name);
    const folder = new Folder({ root, store, stateDir, outerRules: false });
    try {
      const tree = new WorkingTree(context, agent, folder, join(stateDir, 'base.json'));
      await tree.finishInterrupted();
      return await work(tree);
    } finally {
      await folder.close();
      await store.close();
    }
  } catch (error) {
    throw error instanceof FilesError ? new Failure(error.message, { code: error.code }) : error;
  }
}

/** See the top of this file. `withTree` makes one. */
export class WorkingTree {
  #state: FolderState;

  constructor(
    readonly context: FolderContext,
    readonly agent: AgentStream,
    readonly folder: Folder,
    private readonly stateFile: string,
  ) {
    this.#state = JSON.parse(readIfPresent(stateFile)?.toString() ?? '{}') as FolderState;
  }

  /** The version that the folder was last made to match. Undefined if there is no folder, or it is new. */
  get base(): Head | undefined {
    return existsSync(this.folder.root) ? this.#state.base : undefined;
  }

  /** Records the folder's base version, and that no command is pending. */
  setBase(base: Head | undefined): void {
    const { base: old, earlier = [] } = this.#state;
    const others = earlier.filter(({ version }) => version !== old?.version);
    this.#save({ base, earlier: [...others, ...(old ? [old] : [])].slice(-EARLIER_VERSIONS) });
  }

  /**
   * The versions that this folder has had and the server has lost to a restore, ending with the folder's own.
   * None if another machine has saved since, as they would then hide its work.
   */
  lostVersions({ head: { current }, counters }: AgentState): Head[] {
    const { base } = this;
    const { earlier = [] } = this.#state;
    const isLost = ({ version }: Head) => version > (counters.versions?.last ?? 0);
    const hasHad = earlier.some(({ version, tree }) => version === current?.version && tree === current.tree);
    if (!base || !isLost(base) || !hasHad) return [];
    const before = earlier.filter((each) => isLost(each) && each.version < base.version);
    return [...before.sort((a, b) => a.version - b.version), base];
  }

  #save(state: FolderState): void {
    writeDurably(this.stateFile, JSON.stringify(state));
    this.#state = state;
  }

  /** The stream's state, and the version in effect. */
  async current(): Promise<Snapshot<AgentState> & { head: Head }> {
    const snapshot = await this.agent.state();
    const head = snapshot.state.head.current;
    if (!head) throw this.agent.unknown();
    return { ...snapshot, head };
  }

  /** Refuses to move a folder that holds the only copy of its version. */
  assertNothingLost(state: AgentState): void {
    const lost = this.lostVersions(state).at(-1);
    if (!lost) return;
    const { name } = this.agent;
    throw new Failure(`The server was restored to a point before v${lost.version} of agent '${name}'.`, {
      code: 'conflict',
      hint: `Save this machine's versions again with \`turnback update ${name}\`.`,
    });
  }

  /** Sends a command that moves the head, as a compare-and-swap against `seen`. */
  async commit(
    seen: Snapshot<AgentState>,
    type: string,
    args: object,
    saved?: string,
  ): Promise<CommandResult> {
    const { head, counters } = seen.state;
    const expect: CommandRequest['expect'] = [
      { path: '/head/current', value: head.current },
      { path: '/counters/versions', value: counters.versions },
    ];
    const pending = { id: randomUUID(), after: seen.seq, saved };
    this.#save({ ...this.#state, base: this.base, pending });
    try {
      return await this.agent.run({ type, args, expect }, pending.id);
    } catch (error) {
      if (errorCode(error) !== 'conflict') throw error;
      throw new Failure(
        `Agent '${this.agent.name}' was changed from elsewhere just now, so nothing was done.`,
        {
          code: 'conflict',
          hint: `See \`turnback log ${this.agent.name}\`.`,
        },
      );
    }
  }

  /** Fetches the folders of these trees, and then any of `blobs` that this machine lacks or has damaged. */
  fetch(trees: (string | undefined)[], blobs: string[] = []): Promise<void> {
    const roots = { trees: trees.filter((tree) => tree !== undefined), blobs };
    return download(this.folder.store, this.agent.remote, roots, { contents: false });
  }

  /** Plans to take the folder from its base to `target`, given that the log is at `head`. */
  async planMove(head: Head, target: Head, merge = false): Promise<Plan> {
    let from = this.base?.tree;
    // A base that the server lacks is from another log, so no file here can be assumed to be saved.
    if (from && from !== head.tree && (await this.agent.remote.missing([from])).length > 0) from = undefined;
    await this.fetch([from, target.tree]);
    const { changes } = compareTrees(this.folder.store, from ?? null, target.tree);
    await this.fetch(
      [],
      publicBlobs(merge ? changes : changes.map((change) => ({ ...change, before: null }))),
    );
    // A folder that was deleted comes back whole, not as an old base with every file removed.
    if (!this.base && this.#state.base) this.setBase(undefined);
    mkdirSync(this.folder.root, { recursive: true });
    return planSwitch(this.folder, from ?? null, target.tree, merge);
  }

  /** Carries out a plan that leads to `target`, which the log has reached already. */
  async moveTo(target: Head, plan: Plan): Promise<void> {
    const result = await this.folder.checkout(plan, target);
    if (!result.ok) {
      throw new Failure(
        `The agent is at v${target.version}, but its folder was left as it was. ${result.detail}`,
        {
          code: result.code,
          hint: `Put that right, then run \`turnback pull ${this.agent.name}\`.`,
        },
      );
    }
    this.setBase(target);
    this.folder.settle();
    this.reportLeftOut('Left as it is', plan.uncaptured);
  }

  /** The refusal for a plan that would overwrite something. */
  refusal(action: string, conflicts: Conflict[], hint: string): Failure {
    const lines = conflicts.map(({ path, reason }) => `  ${shown(path)}${CONFLICT_NOTES[reason]}`);
    return new Failure(
      [`${action} would overwrite unsaved edits in ${this.folder.root}:`, ...lines].join('\n'),
      {
        code: 'conflict',
        hint,
        details: { files: conflicts.map(({ path }) => path) },
      },
    );
  }

  /** Says which paths no version holds. */
  reportLeftOut(what: string, paths: LeftOut[]): void {
    if (paths.length === 0) return;
    const named = paths
      .slice(0, 20)
      .map(({ path, reason }) => `${shown(path)} (${reason.replace('_', ' ')})`);
    const more = paths.length > named.length ? `, and ${paths.length - named.length} more` : '';
    this.context.notify(`${what}: ${named.join(', ')}${more}`);
  }

  /** Keeps the local store small. */
  async compactStore(): Promise<void> {
    const { store } = this.folder;
    const held = this.base ? [...walkTree(store, this.base.tree)] : [];
    const heldBytes = held.reduce((sum, [, entry]) => sum + (isContent(entry) ? entry.size : 0), 0);
    if (store.size - heldBytes > SWEEP_AT.bytes || store.count - held.length > SWEEP_AT.blobs)
      await store.sweep(() => ({ trees: this.base ? [this.base.tree] : [] }));
    await store.compact();
  }

  /** Finishes what a killed command began. */
  async finishInterrupted(): Promise<void> {
    const recovered = existsSync(this.folder.root) ? await this.folder.recover() : undefined;
    if (recovered) {
      const target = recovered.intent as Head;
      this.setBase(target);
      const kept =
        recovered.kept.length > 0 ? ` Your edits stay in ${recovered.kept.map(shown).join(', ')}.` : '';
      this.context.notify(`Finished an interrupted command: the folder is now at v${target.version}.${kept}`);
    }
    this.folder.settle();
    if (this.#state.pending) await this.#finishPending(this.#state.pending);
  }

  async #finishPending({ id, after, saved }: PendingCommand): Promise<void> {
    const last = (await this.agent.events(after)).findLast(({ command }) => command === id);
    const target = last && (await this.agent.state(last.seq)).state.head.current;
    if (!target) return this.setBase(this.base);
    if (saved === target.tree) return this.setBase(target);

    const plan = await this.planMove(target, target);
    if (plan.conflicts.length > 0) return this.setBase(this.base);
    await this.moveTo(target, plan);
    this.context.notify(`Finished an interrupted command: the folder is now at v${target.version}.`);
  }
}

/** A path for a message, quoted if it holds a line break. */
const shown = (path: string) => (/[\r\n]/.test(path) ? JSON.stringify(path) : path);
