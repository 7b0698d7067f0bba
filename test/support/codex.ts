/** The real Codex CLI, with no network, against a scripted stand-in for the Responses API. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { ISOLATE } from './claude-code.js';
import { atEnd, ROOT, tempFolder } from './scratch.js';
import { writeFiles } from './workspace.js';

const CODEX = join(ROOT, 'test/e2e/agents/node_modules/.bin/codex');

const CONFIG = `model = "gpt-5.5"
model_provider = "scripted"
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

/** A step that runs a command. */
export const shell = (cmd, options = {}) => ({
  type: 'function_call',
  name: 'exec_command',
  arguments: JSON.stringify({ cmd, login: false, ...options }),
});

const DONE = { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Done.' }] };

export class Codex {
  /** The user's home folder, as Codex sees it. */
  home = tempFolder();

  constructor(turnbackHome) {
    this.env = { PATH: process.env.PATH, HOME: this.home, TURNBACK_HOME: turnbackHome, SCRIPTED_KEY: 'none' };
    writeFiles(this.home, { '.codex/config.toml': CONFIG });
  }

  /** Trusts a project and then its hooks, as a user does at Codex's prompts. Resolves to its warnings about them. */
  async trust(root) {
    const configure = (table, setting) =>
      appendFileSync(join(this.home, '.codex/config.toml'), `[${table}]\n${setting}\n`);
    configure(`projects."${root}"`, 'trust_level = "trusted"');
    const child = this.#start(root, [], ['app-server']);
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

  /** Runs `codex exec` to its end, with a model that takes these steps. Resolves to all that the model was sent. */
  async exec(cwd, prompt, steps, ...flags) {
    const args = ['exec', '--skip-git-repo-check', '-s', 'danger-full-access', ...flags, prompt];
    const child = this.#start(cwd, [...steps, DONE], args);
    child.stdin.end();
    const [[code], stderr] = await Promise.all([once(child, 'exit'), text(child.stderr), text(child.stdout)]);
    if (code !== 0) throw new Error(`Codex exited with ${code}: ${stderr}`);
    return readFileSync(join(this.home, 'requests'), 'utf8');
  }

  #start(cwd, items, args) {
    writeFiles(this.home, { items: JSON.stringify(items), requests: '' });
    const model = [
      join(ROOT, 'test/support/codex-model.js'),
      join(this.home, 'items'),
      join(this.home, 'requests'),
    ];
    const [program, ...rest] = [...ISOLATE, process.execPath, ...model, CODEX, ...args];
    const child = spawn(program, rest, { cwd, env: this.env });
    atEnd(() => child.kill());
    return child;
  }
}
