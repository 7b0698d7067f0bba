/** A folder with a host beside it, and agents that act in it through the hooks. */
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { askHost } from '#plugins/workspace/host/ask';
import { askDaemon, daemonStatus } from '#local/daemon';
import { readBytes } from '#local/http';
import { turnback } from './cli.js';
import { tempFolder, waitFor } from './scratch.js';

/** Numbered lines, with some replaced: `lines({ 3: 'new' })`. */
export const lines = (changed = {}, count = 20) =>
  Array.from({ length: count }, (_, at) => `${changed[at + 1] ?? `line ${at + 1}`}\n`).join('');

/** A log, a short line for each change. */
export const summary = (log) =>
  log.map(({ kind, paths, undone }) => `${kind} ${paths}${undone ? ' undone' : ''}`);

/** Writes `{path: content}` under a folder. `null` deletes. */
export function writeFiles(root, files) {
  for (const [path, content] of Object.entries(files)) {
    const file = join(root, path);
    if (content === null) fs.rmSync(file, { recursive: true });
    else {
      fs.mkdirSync(dirname(file), { recursive: true });
      fs.writeFileSync(file, content);
    }
  }
}

/** All that is under a folder, by path: each file's mode and bytes, each link's target, each directory. */
export function diskOf(root, at = '', found = {}) {
  for (const entry of fs.readdirSync(join(root, at), { withFileTypes: true })) {
    const path = join(at, entry.name);
    const file = join(root, path);
    if (entry.isSymbolicLink()) found[path] = `-> ${fs.readlinkSync(file)}`;
    else if (entry.isDirectory()) found[`${path}/`] = diskOf(root, path, found) && '';
    else found[path] = `${(fs.statSync(file).mode & 0o777).toString(8)} ${fs.readFileSync(file, 'latin1')}`;
  }
  return found;
}

/** Claude Code in a terminal. Its hooks' input goes straight to the host, which spares a process for each. */
export class TestAgent {
  constructor(workspace, id = randomUUID()) {
    Object.assign(this, { workspace, id });
  }

  input(event, fields = {}) {
    return { session_id: this.id, cwd: this.workspace.root, hook_event_name: event, ...fields };
  }

  /** What the hook prints, parsed. */
  async hook(event, fields = {}, wait = 45) {
    const json = this.input(event, fields);
    const response = await askDaemon(this.workspace.home, 'host', 'POST', `/hook/claude-code?wait=${wait}`, {
      json,
    });
    return JSON.parse((await readBytes(response)).toString().trim() || '{}');
  }

  /** Resolves to the context that the agent is given. */
  async prompt(prompt = 'Go on') {
    return (await this.hook('UserPromptSubmit', { prompt })).hookSpecificOutput?.additionalContext;
  }

  editing(path) {
    return {
      tool_name: 'Write',
      tool_use_id: randomUUID(),
      tool_input: { file_path: this.workspace.path(path) },
    };
  }

  running(command) {
    return { tool_name: 'Bash', tool_use_id: randomUUID(), tool_input: { command } };
  }

  async use(tool, effect) {
    await this.hook('PreToolUse', tool);
    await effect();
    return this.hook('PostToolUse', tool);
  }

  edit(path, content) {
    return this.use(this.editing(path), () => this.workspace.write({ [path]: content }));
  }

  /** A command that writes these files. */
  command(files, text = 'make') {
    return this.use(this.running(text), () => this.workspace.write(files));
  }

  stop() {
    return this.hook('Stop');
  }

  /** A whole run that edits these files. Resolves to its last card. */
  async turn(files, prompt?) {
    await this.prompt(prompt);
    for (const [path, content] of Object.entries(files)) await this.edit(path, content);
    await this.stop();
    return (await this.workspace.log()).findLast(({ conversation }) => conversation === this.id);
  }
}

/** Has an agent really run a script, in its folder. */
export const shell = (agent, script) =>
  agent.use(agent.running(script), () => execFileSync('sh', ['-ec', script], { cwd: agent.workspace.root }));

export class TestWorkspace {
  /** Attaches a new folder that holds `files`. The home's host must be running, or startable from `dist`. */
  static async attach(user, home, files = {}, root = tempFolder()) {
    writeFiles(root, files);
    const workspace = Object.assign(new TestWorkspace(), { root, home, env: user.env });
    const { stream } = (await daemonStatus(home, 'host'))
      ? await askHost(home, 'init', { cwd: root, url: user.server.url, token: user.token })
      : (await workspace.cli('init', '--json')).json;
    return Object.assign(workspace, { stream, user: user.on(stream) });
  }

  /** `turnback workspace …`, run in the folder. */
  cli(...args) {
    return this.turnback(['workspace', ...args]);
  }

  turnback(args, options = {}) {
    return turnback(args, { home: this.home, cwd: this.root, env: this.env, ...options });
  }

  ask(route, json = {}) {
    return askHost(this.home, route, { cwd: this.root, ...json });
  }

  agent(id?) {
    return new TestAgent(this, id);
  }

  path(path) {
    return join(this.root, path);
  }

  write(files) {
    writeFiles(this.root, files);
  }

  /** A file's text, or `null` if there is none. */
  read(path) {
    return fs.existsSync(this.path(path)) ? fs.readFileSync(this.path(path), 'utf8') : null;
  }

  disk() {
    return diskOf(this.root);
  }

  async log() {
    return (await this.ask('log')).changes;
  }

  async cards(query = '') {
    await this.ask('settle');
    return (await this.user.get(this.user.route(`cards?${query}`))).cards;
  }

  /** A command from another device. Resolves to its card, or to its problem. */
  async run(type, args = {}, more = {}) {
    const answer = await this.user.attempt(type, args, more);
    return answer.code ? answer : (answer.preview ?? answer.events)[0]?.card;
  }

  undo(args) {
    return this.run('workspace.undo', args);
  }

  async checkpoint(name?) {
    return (await this.run('checkpoint.create', { name })).id;
  }

  /** Ends the host as a crash would. */
  async killHost() {
    process.kill((await daemonStatus(this.home, 'host')).pid, 'SIGKILL');
    await waitFor('the host to die', async () => !(await daemonStatus(this.home, 'host')));
  }
}
