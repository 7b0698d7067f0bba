/** Which tools a hook's event is about, and the keys that match a tool's end to its start. */
import { hash } from 'node:crypto';
import { resolve } from 'node:path';
import { placesOf } from './hook-folder.js';
import { filesOfPatch, type PatchedFile } from './hooks/patch.js';
import type { HookProtocol } from './hooks/protocols.js';
import type { Host, Located } from './host.js';
import type { Tool } from './recording/open-tool.js';
import { fieldsOf } from './recording/tool-edits.js';
import { resolved } from './storage/config.js';

export type Input = Record<string, unknown>;

export type Call = Located & { tool: Tool; apply?: PatchedFile['apply'] };

export const textOf = (value: unknown): string => (typeof value === 'string' ? value : '');
export const digest = (text: string): string => hash('sha256', text).slice(0, 32);

/** A key is `call/input/part`. The input is given only for a call that has no id. */
export const keyOf = (call: string, part = 0, input?: Input): string =>
  `${digest(call)}/${input ? digest(JSON.stringify(input)) : ''}/${part}`;

/**
 * The open tools that an end belongs to. The user may have amended the input before allowing the call,
 * and a file that was a link at the start, and so had two parts, may no longer be one.
 */
export function startsOf(key: string, open: readonly string[]): string[] {
  const [call, given] = key.split('/');
  const alike = open.filter((each) => each.startsWith(`${call}/`));
  const inputs = alike.map((each) => each.split('/')[1]);
  const input = inputs.includes(given) ? given : inputs.at(-1);
  return alike.filter((_, at) => inputs[at] === input);
}

/** The tool that an event is about, with each folder that it can change files in. */
export async function callsOf(
  host: Host,
  protocol: HookProtocol,
  input: Input,
  shellFolders: Located[],
): Promise<Call[]> {
  const name = textOf(input.tool_name);
  const given = fieldsOf(input.tool_input);
  // Gemini's calls have no id, so two on one file differ only in their input.
  const id = textOf(input.tool_use_id);
  const keyFor = (target: string, part?: number) =>
    id ? keyOf(id, part) : keyOf(JSON.stringify([name, target]), part, given);
  if (protocol.shells.includes(name)) {
    const command = textOf(given.command);
    const tool = { key: keyFor(command), name, command, cwd: resolved(textOf(input.cwd)) };
    return shellFolders.map((found) => ({ ...found, tool }));
  }
  const field = Object.hasOwn(protocol.editors, name) ? protocol.editors[name]! : '';
  const named: PatchedFile[] =
    name === protocol.patcher ? filesOfPatch(textOf(given.command)) : [{ path: textOf(given[field]) }];
  const calls = [];
  for (const [at, { path: each, apply }] of named.entries()) {
    if (!each || each.includes('\0')) continue;
    const file = resolve(textOf(input.cwd), each.toWellFormed());
    for (const { path, part, ...found } of await placesOf(host, file))
      calls.push({ ...found, apply, tool: { key: keyFor(file, 2 * at + part), name, path } });
  }
  return calls;
}
