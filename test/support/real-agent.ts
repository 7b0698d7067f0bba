/** What the real coding agents share in tests: a stand-in for their model, no other network, and a terminal. */
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { atEnd, ROOT, tempFolder, waitFor } from './scratch.js';

const LOOPBACK_ONLY = ['sh', '-c', 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"', 'sh'];
/** Runs a command in a network namespace of its own. Empty where the system allows none. */
export const ISOLATE =
  [
    ['unshare', '--net', ...LOOPBACK_ONLY],
    ['unshare', '--net', '--map-root-user', ...LOOPBACK_ONLY],
  ].find(([program, ...args]) => spawnSync(program, [...args, 'true']).status === 0) ?? [];

/**
 * Starts a stand-in for a model's API. Resolves to a function that gives the argv which runs a command with only
 * these variables and no other network. `{url}` in the command becomes the stand-in's address.
 */
export async function standIn(answer) {
  const socket = join(tempFolder(), 'api');
  const server = createServer((request, response) => {
    answer(request, response).catch((error) => response.destroy(error));
  });
  await once(server.listen(socket), 'listening');
  atEnd(() => server.close().closeAllConnections());
  const relay = [process.execPath, join(ROOT, 'test/support/offline.js'), socket];
  return (env, command) => {
    const variables = Object.entries(env).map((pair) => pair.join('='));
    return ['env', '-i', ...variables, ...ISOLATE, ...relay, ...command];
  };
}

/**
 * The model's next step. `messages` are `{answer: true}` for each of its steps so far, and otherwise `{text}`. The
 * latest text that names a script chooses it, and each answer since moves it on. A step may be an async function.
 */
export async function nextStep(scripts, messages) {
  let answers = 0;
  for (const { answer, text } of messages.toReversed()) {
    if (answer) answers++;
    else {
      const prompt = Object.keys(scripts).findLast((each) => text.includes(each));
      if (!prompt) continue;
      const step = scripts[prompt][answers] ?? 'Done.';
      return typeof step === 'function' ? step() : step;
    }
  }
  return 'Done.';
}

export const TERMINAL_ENV = { TERM: 'xterm-256color', LANG: 'C.UTF-8' };

/** Runs an agent's terminal view under tmux, and resolves once the screen shows `ready`. */
export async function openTerminal(cwd, argv, ready) {
  const socket = join(tempFolder(), 'tmux');
  const tmux = (...args) =>
    spawnSync('tmux', ['-u', '-f', '/dev/null', '-S', socket, ...args], { encoding: 'utf8' }).stdout;
  tmux('new-session', '-d', '-x', '120', '-y', '60', '-c', cwd, '--', ...argv);
  const terminal = {
    screen: () => tmux('capture-pane', '-p'),
    shows: (text) =>
      waitFor(text, () => terminal.screen().includes(text)).catch((error) => {
        throw new Error(`${error.message} on this screen:\n${terminal.screen()}`);
      }),
    press: (...keys) => tmux('send-keys', ...keys),
    async say(text) {
      tmux('send-keys', '-l', text);
      await terminal.shows(text);
      // Codex takes an Enter that follows at once for part of a paste.
      await sleep(200);
      terminal.press('Enter');
    },
    close: () => tmux('kill-server'),
  };
  atEnd(terminal.close);
  await terminal.shows(ready);
  return terminal;
}

/** Holds a command back until the test opens it. */
export function gate() {
  const file = join(tempFolder(), 'open');
  return { wait: `until [ -e ${file} ]; do sleep 0.05; done`, open: () => writeFileSync(file, '') };
}
