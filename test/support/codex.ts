/** The real Codex CLI, with no network, against a scripted stand-in for the Responses API. */
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { json, text } from 'node:stream/consumers';
import { nextStep, openTerminal, standIn, TERMINAL_ENV } from './real-agent.js';
import { atEnd, ROOT, tempFolder } from './scratch.js';
import { writeFiles } from './workspace.js';

const CODEX = join(ROOT, 'test/e2e/agents/node_modules/.bin/codex');

const UNCONFINED = ['-s', 'danger-full-access'];

const CONFIG = `model = "gpt-5.5"
model_provider = "scripted"
notice.model_migrations = { "gpt-5.5" = "gpt-6-sol" }
check_for_update_on_startup = false
analytics.enabled = false
features = { plugins = false, apps = false, daemon_auto_start = false, daemon_updates = false }
model_providers.scripted = { name = "scripted", env_key = "SCRIPTED_KEY", wire_api = "responses" }
`;

export const patchText = (...lines) => ['*** Begin Patch', ...lines, '*** End Patch'].join('\n');

/** A step that calls `apply_patch`. */
export const patch = (...lines) => ({
  type: 'custom_tool_call',
  name: 'apply_patch',
  input: patchText(...lines),
});

/** A step that calls any other tool. */
export const tool = (name, input, namespace?) => ({
  type: 'function_call',
  name,
  namespace,
  arguments: JSON.stringify(input),
});

/** A step that runs a command. */
export const shell = (cmd, options = {}) => tool('exec_command', { cmd, login: false, ...options });

const heard = ({ role, type, content }) => ({
  answer: role === 'assistant' || type.endsWith('_call'),
  text: JSON.stringify(content ?? ''),
});

export class Codex {
  /** The user's home folder, as Codex sees it. */
  home = tempFolder();
  /** The model's steps for each prompt, as for Claude Code: a text, a tool's call, or a function that gives one. */
  scripts = {};
  /** The bodies of the requests, oldest first. */
  requests = [];
  #offline;

  static async start(turnbackHome) {
    const codex = new Codex();
    codex.env = {
      PATH: process.env.PATH,
      HOME: codex.home,
      TURNBACK_HOME: turnbackHome,
      SCRIPTED_KEY: 'none',
    };
    codex.#offline = await standIn((request, response) => codex.#answer(request, response));
    return codex;
  }

  /** Trusts a project and then its hooks, as a user does at Codex's prompts. Resolves to its warnings about them. */
  async trust(root) {
    const configure = (table, setting) =>
      appendFileSync(join(this.home, '.codex/config.toml'), `[${table}]\n${setting}\n`);
    writeFiles(this.home, { '.codex/config.toml': CONFIG });
    configure(`projects."${root}"`, 'trust_level = "trusted"');
    const child = this.#start(root, ['app-server']);
    const requests = [
      { id: 1, method: 'initialize', params: { clientInfo: { name: 'test', version: '1' } } },
      { id: 2, method: 'hooks/list', params: { cwds: [root] } },
    ];
    for (const request of requests) child.stdin.write(`${JSON.stringify(request)}\n`);
    for await (const line of createInterface(child.stdout)) {
      const { id, result } = JSON.parse(line);
      if (id !== 2) continue;
      child.stdin.end();
      await once(child, 'exit');
      const [{ hooks, warnings }] = result.data;
      for (const { key, currentHash } of hooks)
        configure(`hooks.state."${key}"`, `trusted_hash = "${currentHash}"`);
      return warnings;
    }
    throw new Error(`Codex did not list its hooks: ${await text(child.stderr)}`);
  }

  /** Runs `codex exec` to its end, with a model that takes these steps. Resolves to the last that the model was sent. */
  async exec(cwd, prompt, steps, ...flags) {
    this.scripts[prompt] = steps;
    const child = this.#start(cwd, ['exec', '--skip-git-repo-check', ...UNCONFINED, ...flags, prompt]);
    child.stdin.end();
    const [[code], stderr] = await Promise.all([once(child, 'exit'), text(child.stderr), text(child.stdout)]);
    if (code !== 0) throw new Error(`Codex exited with ${code}: ${stderr}`);
    return JSON.stringify(this.requests.at(-1));
  }

  /** Opens its terminal view, and resolves once it takes a prompt. */
  terminal(cwd) {
    return openTerminal(cwd, this.#argv([...UNCONFINED, '-a', 'never'], TERMINAL_ENV), ' · /');
  }

  #argv(args, env = {}) {
    const url = 'model_providers.scripted.base_url="{url}/v1"';
    return this.#offline({ ...this.env, ...env }, [CODEX, '-c', url, ...args]);
  }

  #start(cwd, args) {
    const [program, ...rest] = this.#argv(args);
    const child = spawn(program, rest, { cwd });
    atEnd(() => child.kill());
    return child;
  }

  async #answer(request, response) {
    if (!request.url.endsWith('/responses')) return response.writeHead(404).end();
    const body = await json(request);
    this.requests.push(body);
    // A request without tools is housekeeping, such as finding a title.
    const step = body.tools?.length ? await nextStep(this.scripts, body.input.map(heard)) : 'Done.';
    const id = randomUUID();
    const said = { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: step }] };
    const events = [
      { type: 'response.created', response: { id } },
      { type: 'response.output_item.done', item: step.name ? { ...step, call_id: id } : said },
      { type: 'response.completed', response: { id } },
    ];
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(''));
  }
}
