/** Background commands that the host supervises, such as a development server. */
import { once } from 'node:events';
import { appendFileSync, mkdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { Failure } from 'turnback/local/failure';
import { isRunning, type Background as Command } from '../../kind/index.js';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import { addCheckpoint } from '../recording/checkpoint.js';
import type { Recorder } from '../recording/recorder.js';
import { logFault, newId, NO_RUN, now } from '../storage/common.js';
import { liesIn } from '../storage/config.js';
import type { Table } from '../storage/state-file.js';
import type { WorkspaceStorage } from '../storage/storage.js';
import { headline } from '../storage/text.js';
import { inheritedEnv, ProcessTree, withoutTurnbackEnv, type Launch } from './process-tree.js';

/** `secrets` names variables of `env`. */
export interface Request extends Launch {
  app: boolean;
  secrets: string[];
}

/** What happened to the commands that were running when their processes were lost. */
export interface RestartResult {
  restarted: string[];
  stopped: string[];
  secrets: string[];
}

const LOG_BYTES = 4 << 20;
const KEPT_FINISHED = 50;
/** A variable of such a name is never written to disk, even if it was not declared secret. */
const LOOKS_SECRET = /KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH/i;

const shellQuoted = (argv: readonly string[]) =>
  argv.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)).join(' ');

export class BackgroundCommands {
  readonly #trees = new Map<string, ProcessTree>();
  /** How to start each app again. It is only ever read from this machine, never from the log. */
  readonly #apps: Table<Launch>;

  constructor(
    private readonly storage: WorkspaceStorage,
    private readonly recorder: Recorder,
  ) {
    this.#apps = storage.stateFile.table('apps');
  }

  get paused(): boolean {
    return this.storage.reported('machine', 'current')?.paused ?? false;
  }

  /** Reports this machine's agent, and whether it is paused. */
  reportMachine(paused = this.paused): void {
    const agent = this.storage.config.agent?.name ?? null;
    this.storage.report({ collection: 'machine', id: 'current', record: { agent, paused } });
  }

  /** The commands that should have a process, by id. */
  get running(): [id: string, record: Command][] {
    return [...this.storage.reportedAll('background')].filter(([, record]) => isRunning(record));
  }

  logOf(id: string): string {
    return join(this.storage.dir, 'output', `${id}.log`);
  }

  /** Takes a checkpoint and starts a command. */
  async run(
    tracked: TrackedFolder,
    { app, secrets: names, argv, cwd, env }: Request,
  ): Promise<{ id: string; pid: number }> {
    const { storage, recorder } = this;
    const { secrets } = storage;
    if (this.paused)
      throw new Failure('This workspace is paused.', {
        code: 'conflict',
        hint: 'Run `turnback workspace resume` first.',
      });
    for (const name of names) secrets.add(env[name] ?? '');
    const id = newId('command');
    const command = secrets.storable(shellQuoted(argv));
    return storage.withLock(async () => {
      const capture = await recorder.tryToObserve(tracked);
      const pid = await this.#start(id, { argv, cwd, env: withoutTurnbackEnv(env) });
      const checkpoint = capture && addCheckpoint(tracked, capture, { label: `Before ${headline(command)}` });
      const common = { command, at: now(), folder: tracked.id };
      const card = { ...common, ...NO_RUN, id, label: `Started ${headline(command)}`, files: [] };
      storage.addCard({ ...card, kind: 'command', checkpoint, background: true });
      this.#set(id, { ...common, app, secrets: [...new Set(names)], status: 'running' });
      const isPlain = (text = '') => !secrets.areIn(Buffer.from(text));
      const plain = Object.entries(withoutTurnbackEnv(env)).filter(
        ([name, value]) => !names.includes(name) && !LOOKS_SECRET.test(name) && isPlain(value),
      );
      // A command with a secret in its arguments can't be started again without it.
      if (app && argv.every(isPlain)) this.#apps.set(id, { argv, cwd, env: Object.fromEntries(plain) });
      this.#forgetOldest();
      return { id, pid };
    });
  }

  /** Has apps restart in the folder's new place. */
  moved(from: string, to: string): void {
    for (const [id, launch] of this.#apps) {
      const move = (path: string) => (liesIn(path, from) ? to + path.slice(from.length) : path);
      // Such as a PATH with the folder's `node_modules/.bin`, or its VIRTUAL_ENV.
      const moveAll = (value?: string) => value?.split(delimiter).map(move).join(delimiter);
      const variables = Object.entries(launch.env).map(([name, value]) => [name, moveAll(value)] as const);
      const env = { ...Object.fromEntries(variables), PWD: move(launch.cwd) };
      this.#apps.set(id, { argv: launch.argv.map(move), cwd: move(launch.cwd), env });
    }
  }

  /** Ends a command's whole process tree. */
  async stop(id: string): Promise<void> {
    const tree = this.#trees.get(id);
    this.#trees.delete(id);
    await tree?.end();
    this.#mark(id, { status: 'stopped' });
    this.storage.commit();
  }

  /** Ends every command, or those of one folder. */
  async stopAll(folder?: string): Promise<void> {
    const chosen = this.running.filter(([, record]) => (folder ?? record.folder) === record.folder);
    await Promise.all(chosen.map(([id]) => this.stop(id)));
  }

  /** Suspends every command, or continues those that are still alive. */
  setPaused(paused: boolean): void {
    for (const [id, tree] of this.#trees) {
      if (paused) tree.freeze();
      else tree.thaw();
      this.#mark(id, { status: paused ? 'paused' : 'running' });
    }
    this.reportMachine(paused);
  }

  /** Ends each suspended command that lost a process, or with `all` every one. True if all can continue. */
  async endBroken(all: boolean): Promise<boolean> {
    const broken = [...this.#trees].filter(([, tree]) => all || !tree.isIntact);
    for (const [id] of broken) this.#trees.delete(id);
    await Promise.all(broken.map(([, tree]) => tree.end()));
    return !all && this.running.every(([id]) => this.#trees.has(id));
  }

  /** Starts again each app whose process is gone, without its secrets, and marks the other commands stopped. */
  async restartApps(): Promise<RestartResult> {
    const outcome: RestartResult = { restarted: [], stopped: [], secrets: [] };
    const lost = this.running.filter(([id]) => !this.#trees.has(id));
    outcome.secrets = [...new Set(lost.flatMap(([, { secrets }]) => secrets))];
    for (const [id, { command }] of lost) {
      const launch = this.#apps.get(id);
      const env = { ...inheritedEnv(this.storage), ...launch?.env };
      for (const name of outcome.secrets) delete env[name];
      const started = launch && (await this.#start(id, { ...launch, env }).catch(() => undefined));
      this.#mark(id, started ? { status: 'running', secrets: [] } : { status: 'stopped on resume' });
      outcome[started ? 'restarted' : 'stopped'].push(command);
    }
    return outcome;
  }

  /** Ends every process and leaves the records, so that the next start knows what was running. */
  async close(): Promise<void> {
    const trees = [...this.#trees.values()];
    this.#trees.clear();
    await Promise.all(trees.map((tree) => tree.end()));
  }

  async #start(id: string, launch: Launch): Promise<number> {
    const { tree, child } = await ProcessTree.start(this.storage, launch);
    this.#trees.set(id, tree);
    child.stdin.end();
    for (const output of [child.stdout, child.stderr]) this.#log(id, output);
    void once(child, 'exit')
      .then(async () => {
        if (this.#trees.get(id) !== tree) return;
        this.#trees.delete(id);
        // `restartApps` handles a command that died while paused.
        const frozen = this.paused;
        await tree.end();
        const exitCode = child.exitCode ?? undefined;
        if (!frozen) await this.storage.withLock(() => this.#mark(id, { status: 'exited', exitCode }));
      })
      .catch((error: unknown) => logFault('A command’s end was not recorded', error));
    return child.pid!;
  }

  #log(id: string, output: Readable): void {
    const { secrets } = this.storage;
    const file = this.logOf(id);
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    const write = (text: string) => {
      try {
        appendFileSync(file, text, { mode: 0o600 });
        if (statSync(file).size > LOG_BYTES) renameSync(file, `${file}.old`);
      } catch {
        // A full disk must not end the command.
      }
    };
    let held = '';
    output.setEncoding('utf8').on('data', (text: string) => {
      const all = secrets.hide(held + text);
      const safe = secrets.hideSoFar(all);
      held = all.slice(safe.length);
      write(safe);
    });
    output.on('close', () => write(held));
  }

  #set(id: string, record: Command | null): void {
    this.storage.report({ collection: 'background', id, record });
    if (!record || !isRunning(record)) this.#apps.delete(id);
  }

  #mark(id: string, fields: Partial<Command>): void {
    const record = this.storage.reported('background', id);
    if (record && isRunning(record)) this.#set(id, { ...record, ...fields });
  }

  #forgetOldest(): void {
    const finished = [...this.storage.reportedAll('background')].filter(([, record]) => !isRunning(record));
    for (const [id] of finished.slice(0, -KEPT_FINISHED)) {
      this.#set(id, null);
      for (const suffix of ['', '.old']) rmSync(this.logOf(id) + suffix, { force: true });
    }
  }
}
