/** A workspace whose host runs the scripted agent, and the process table. */
import { execFileSync, spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, tempFolder, waitFor } from './scratch.js';
import { TestWorkspace, writeFiles } from './workspace.js';

export const SCRIPTED_AGENT = join(ROOT, 'test/support/acp-agent.js');

export function git(cwd, ...args) {
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: '/dev/null' };
  const author = ['-c', 'user.name=Test', '-c', 'user.email=test@localhost'];
  return execFileSync('git', [...author, ...args], { cwd, env, encoding: 'utf8', stdio: 'pipe' }).trim();
}

/** A new repository whose one commit holds `files`. */
export function repository(files) {
  const root = tempFolder();
  writeFiles(root, files);
  git(root, 'init', '-b', 'main');
  git(root, 'add', '-A');
  git(root, 'commit', '-m', 'First');
  return root;
}

/** `running`, `frozen` or `gone`, as `ps` has it. */
export function processState(pid) {
  const [state] = spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' }).stdout.trim();
  return !state || state === 'Z' ? 'gone' : state === 'T' ? 'frozen' : 'running';
}

export const allGone = (pids) =>
  waitFor('the processes to end', () => pids.every((pid) => processState(pid) === 'gone'));

/** One conversation, driven as a phone would drive it. */
class TestChat {
  constructor(ws, id) {
    Object.assign(this, { ws, id });
  }

  /** Sends a text, or steps for the scripted agent. */
  send(steps, sender = this.ws.list) {
    return sender.run('session.message', {
      id: this.id,
      text: typeof steps === 'string' ? steps : JSON.stringify(steps),
    });
  }

  /** Sends, and resolves to the cards of that run once it has ended. */
  async turn(steps) {
    const after = (await this.cards()).at(-1)?.seq ?? 0;
    await this.send(steps);
    await this.card('stop', after);
    return (await this.cards()).filter(({ seq, kind }) => seq > after && kind !== 'checkpoint');
  }

  async cards() {
    return (await this.ws.user.get(this.ws.user.route(`cards?conversation=${this.id}&limit=1000`))).cards;
  }

  card(kind, after = 0) {
    return waitFor(`a ${kind} card`, async () =>
      (await this.cards()).find((card) => card.kind === kind && card.seq > after),
    );
  }

  async status() {
    return (await this.ws.list.state()).sessions[this.id].status;
  }

  becomes(status) {
    return waitFor(`the session to be ${status}`, async () => (await this.status()) === status);
  }

  agentIs(status) {
    return waitFor(
      `the agent to be ${status}`,
      async () => (await this.ws.user.state()).agents[this.id]?.status === status,
    );
  }

  /** The question that its agent waits on. */
  question() {
    return waitFor('a permission request', async () =>
      Object.entries((await this.ws.user.state()).permissions)
        .map(([id, asked]) => ({ id, ...asked }))
        .find(({ conversation }) => conversation === this.id),
    );
  }
}

/** Attaches a folder and sets the scripted agent up in it. `ws.list` is the user on their session list. */
export async function liveWorkspace(user, home, { files = {}, root, flags = [], argv } = {}) {
  const ws = await TestWorkspace.attach(user, home, files, root);
  const diary = join(tempFolder(), 'diary');
  await ws.ask('agent', {
    setup: { name: 'scripted', argv: argv ?? [process.execPath, SCRIPTED_AGENT, diary, ...flags], env: {} },
  });
  return Object.assign(ws, {
    list: user,
    /** What the agents noted that has this field. */
    heard: (field) =>
      (existsSync(diary) ? readFileSync(diary, 'utf8').split('\n').slice(0, -1) : [])
        .map((line) => JSON.parse(line))
        .filter((entry) => field in entry),
    /** The pids of an agent that has run `{spawn: true}`, and of its descendants. */
    async family(index = 0) {
      const { pid, children } = await waitFor('the agent’s children', () => ws.heard('children')[index]);
      return [pid, ...children];
    },
    async chat(title = 'Fix the login bug', list = user) {
      const id = randomUUID();
      await list.run('session.create', { id, title, workspace: ws.stream });
      return new TestChat(ws, id);
    },
  });
}

/** Gives a conversation a branch, and returns the branch's record. */
export async function createBranch(ws, conversation) {
  const { branch } = await ws.run('branch.create', { conversation });
  return (await ws.user.state()).branches[branch];
}
