/**
 * What a user waits for in a workspace, through the built host and its server, beside a tuned shadow git
 * repository. `BENCH_FILES=200000` repeats it on a tree ten times the size.
 */
import { execFileSync, spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { appendFileSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { restore as restoreInHost } from '../dist/libs/plugins/workspace/host/commands/restore.js';
import { undoOrRedo } from '../dist/libs/plugins/workspace/host/commands/undo.js';
import { Host } from '../dist/libs/plugins/workspace/host/host.js';
import { daemonStatus, stopDaemon } from '../dist/libs/local/src/daemon.js';
import { TestWorkspace } from '../test/support/workspace.js';
import { alternate, BIN, cleanEnv, median, ratio, report, scale } from './harness/index.js';
import { startServer, tempFolder, tempHome, timed } from './harness/index.js';
import { editTen, makeTree, nextTen } from './harness/tree.js';
import { openGit } from './peers/shadow-git.js';

const ROUNDS = { rounds: scale(7, 2) };

export default async function workspace() {
  const root = tempFolder();
  const paths = makeTree(root);
  const [user, home] = [await (await startServer()).user(), tempHome()];
  // A host that is already running, as a user's is.
  const small = await TestWorkspace.attach(user, home, { 'a.txt': 'a' });

  const rows: (string | number)[][] = [];
  const addRow = (title: string, samples: Record<'turnback' | 'git', number[]>) => {
    const [ours, theirs] = [median(samples.turnback), median(samples.git)];
    rows.push([title, ours, theirs, ratio(theirs, ours)]);
  };

  let [ws, git] = [undefined as TestWorkspace | undefined, openGit(root)];
  const first = {
    async git() {
      await git.close();
      git = openGit(root);
      execFileSync('sync');
      return timed(() => git.checkpoint());
    },
    async turnback() {
      execFileSync('sync');
      const took = await timed(async () => (ws = await TestWorkspace.attach(user, home, {}, root)));
      await ws.ask('detach');
      return took;
    },
  };
  addRow('First checkpoint', await alternate(first, { rounds: scale(3, 1), warmUps: 0 }));

  ws = await TestWorkspace.attach(user, home, {}, root);
  const settle = () => ws.ask('settle', { trees: true });
  const upload = await timed(settle);
  const agent = ws.agent();

  const capture = {
    git: () => (editTen(root, paths), timed(() => git.checkpoint())),
    async turnback() {
      const tool = agent.running('make');
      await agent.use(agent.running('catch up'), () => {});
      await settle();
      editTen(root, paths);
      const took = await timed(() => agent.hook('PreToolUse', tool));
      await agent.hook('PostToolUse', tool);
      await settle();
      await git.checkpoint();
      return took;
    },
  };
  addRow('Checkpoint before a command, ten files changed', await alternate(capture, ROUNDS));
  await agent.stop();

  const restoring =
    (
      checkpoint: () => Promise<string> | string,
      restore: (id: string) => unknown,
      rest: () => Promise<unknown>,
    ) =>
    async () => {
      const id = await checkpoint();
      const areBack = editTen(root, paths);
      await checkpoint();
      await rest();
      const took = await timed(() => restore(id));
      if (!areBack()) throw new Error('The restore left a file changed');
      await rest();
      return took;
    };
  const compareRestores = (restore: (id: string) => unknown, rest: () => Promise<unknown>) => {
    const turnback = restoring(() => ws.checkpoint(), restore, rest);
    return alternate(
      {
        turnback,
        git: restoring(
          () => git.checkpoint(),
          (id) => git.restore(id),
          rest,
        ),
      },
      ROUNDS,
    );
  };
  const fromDevice = (checkpoint: string) => ws.run('workspace.restore', { checkpoint });
  addRow('Restore ten files, asked from another device', await compareRestores(fromDevice, settle));

  await hooks({ 'One file': [small, 'a.txt'], 'The tree': [ws, paths[0]] });
  const status = readFileSync(`/proc/${(await daemonStatus(home, 'host')).pid}/status`, 'utf8');
  const peak = Number(/VmHWM:\s*(\d+)/.exec(status)?.[1]) / 1024;

  // The host moves into this process, to be timed from taking the command until its answer is durable.
  await stopDaemon(home, 'host');
  const host = new Host(home);
  await host.start(cleanEnv());
  try {
    const { workspace: held } = host.locate(root);
    const asked = <A extends object>(type: string, args: A) => {
      const id = randomUUID();
      return [args, { ticket: id, id, type, args, actor: user.name, dryRun: false }] as const;
    };
    const inside = (checkpoint: string) => restoreInHost(held, ...asked('workspace.restore', { checkpoint }));
    const rest = () => host.sync(held).then(() => held.storage.uploads.flush());
    await rest();
    addRow('Restore ten files, inside the host', await compareRestores(inside, rest));

    /** A turn that changes ten files: by a shell command, or by an edit of each. */
    const undoing =
      (byEdits: boolean, pauseMs = 0) =>
      async () => {
        const { recorder, folders, conversations } = held;
        const source = { conversation: agent.id, agent: 'claude-code', observed: true };
        const files = nextTen(paths);
        const tools = byEdits
          ? files.map((path) => ({ key: path, name: 'Edit', path }))
          : [{ key: 'sed', name: 'Bash', command: 'sed' }];
        await recorder.prompt(folders.main, source, 'Change ten files');
        const run = conversations.get(agent.id)!.run!;
        for (const tool of tools) await recorder.beforeTool(folders.main, source, tool);
        const areBack = editTen(root, paths, files);
        for (const { key } of tools) await recorder.calls.end(folders.main, agent.id, key);
        await recorder.stop(source);
        await rest();
        if (pauseMs) await sleep(pauseMs);
        const took = await timed(() => undoOrRedo(held, ...asked('workspace.undo', { run })));
        if (!areBack()) throw new Error('The undo left a file changed');
        await rest();
        return took;
      };
    const byGit = restoring(
      () => git.checkpoint(),
      (id) => git.restore(id),
      rest,
    );
    for (const [title, byEdits] of [
      ['ten edits', true],
      ['one command on ten files', false],
    ] as const) {
      const samples = await alternate({ turnback: undoing(byEdits), git: byGit }, ROUNDS);
      addRow(`Undo a turn of ${title}, inside the host`, samples);
    }
    // A person reads the agent's answer first, and by then the periodic walk is due.
    const paused = { turnback: undoing(false, scale(11_000, 0)), git: byGit };
    addRow(
      'Undo a turn of one command after a pause, inside the host',
      await alternate(paused, { rounds: scale(3, 1), warmUps: 0 }),
    );
  } finally {
    await host.close();
  }

  const title = `Milliseconds, on ${paths.length.toLocaleString('en-US')} files`;
  report(title, ['', 'Turnback', 'Shadow git, tuned', 'Lead'], rows);
  report('The first upload, and memory', ['Milliseconds', 'Peak MiB of the host'], [[upload, peak]]);
}

/** A file-edit hook as the agent runs it, a process each time, against Node doing nothing. */
async function hooks(workspaces: Record<string, [TestWorkspace, string]>) {
  const rows: (string | number)[][] = [];
  for (const [title, [ws, path]] of Object.entries(workspaces)) {
    const agent = ws.agent();
    const env = cleanEnv({ TURNBACK_HOME: ws.home });
    const node = async (args: string[], input?: object) => {
      await ws.ask('settle', { trees: true });
      return timed(() => spawnSync(process.execPath, args, { env, input: JSON.stringify(input ?? {}) }));
    };
    const hook = (event: string, tool: object) =>
      node([BIN, 'hook', 'claude-code'], agent.input(event, tool));
    const samples = await alternate(
      {
        bare: async () => [await node(['-e', '0'])],
        async edit() {
          const tool = agent.editing(path);
          const before = await hook('PreToolUse', tool);
          appendFileSync(ws.path(path), '\nedit');
          return [before, await hook('PostToolUse', tool)];
        },
      },
      { rounds: scale(15, 3) },
    );
    await agent.stop();
    const edits = (await ws.log()).filter(({ conversation }) => conversation === agent.id);
    if (edits.length < samples.edit.length) throw new Error('An edit was not recorded');
    const bare = median(samples.bare.flat());
    rows.push([title, bare, ...[0, 1].map((at) => median(samples.edit.map((pair) => pair[at])) - bare)]);
  }
  report('Milliseconds of a file-edit hook', ['', 'node -e 0', 'More, before', 'More, after'], rows);
}
