/**
 * An agent that speaks the Agent Client Protocol and does as it is told: the last text of a prompt is a JSON
 * list of steps. Any other text is only answered. It appends what it hears to the file named by its argument.
 */
import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import * as acp from '@agentclientprotocol/sdk';

const [diary, ...flags] = process.argv.slice(2);
const note = (entry) => appendFileSync(diary, `${JSON.stringify({ pid: process.pid, ...entry })}\n`);
const OPTIONS = [
  { optionId: 'yes', name: 'Allow', kind: 'allow_once' },
  { optionId: 'no', name: 'Reject', kind: 'reject_once' },
];
let cancelled = false;

async function perform(steps, client, sessionId) {
  const update = (fields) => client.notify('session/update', { sessionId, update: fields });
  const say = (text) => update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } });
  async function tool(fields, { ask, early }, effect) {
    const toolCall = { toolCallId: randomUUID(), ...fields };
    if (early) effect();
    await update({ sessionUpdate: 'tool_call', status: ask ? 'pending' : 'in_progress', ...toolCall });
    const answer =
      ask && (await client.request('session/request_permission', { sessionId, toolCall, options: OPTIONS }));
    const allowed = !ask || answer.outcome.optionId === 'yes';
    if (allowed && !early) effect();
    const status = allowed ? 'completed' : 'failed';
    await update({ sessionUpdate: 'tool_call_update', toolCallId: toolCall.toolCallId, status });
  }

  for (const step of steps) {
    if (cancelled && !flags.includes('--stubborn')) break;
    for (const word of [step.say ?? []].flat()) {
      await say(word === '$now' ? `${Date.now()} ` : word);
      if (step.every) await sleep(step.every);
    }
    if (step.write) {
      const path = resolve(step.write);
      const oldText = existsSync(path) ? readFileSync(path, 'utf8') : null;
      const content = [{ type: 'diff', path, oldText, newText: step.text }];
      await tool({ kind: 'edit', title: `Write ${step.write}`, locations: [{ path }], content }, step, () => {
        mkdirSync(dirname(path), { recursive: true });
        writeFileSync(path, step.text);
      });
    }
    if (step.sh) {
      const fields = { kind: 'execute', title: 'Shell', rawInput: { command: step.sh } };
      await tool(fields, step, () => execFileSync('sh', ['-c', step.sh]));
    }
    if (step.spawn) {
      // A plain child, one that ignores SIGTERM and has no environment, and a daemon whose parent is gone.
      const children = [
        spawn('sleep', ['600'], { stdio: 'ignore' }).pid,
        spawn('/bin/sh', ['-c', `${step.deaf ? 'trap "" TERM; ' : ''}exec sleep 600`], {
          stdio: 'ignore',
          env: {},
        }).pid,
        Number(execFileSync('sh', ['-c', 'sleep 600 >/dev/null 2>&1 & echo $!'], { detached: true })),
      ];
      note({ children });
    }
    while (step.until && !existsSync(step.until) && (!cancelled || flags.includes('--stubborn')))
      await sleep(10);
    if (step.crash) {
      console.error(step.crash);
      process.exit(3);
    }
  }
}

acp
  .agent({ name: 'scripted' })
  .onRequest('initialize', () => ({
    protocolVersion: acp.PROTOCOL_VERSION,
    agentCapabilities: { loadSession: !flags.includes('--forgetful') },
  }))
  .onRequest('session/new', ({ params }) => {
    note({ opened: params, env: process.env });
    return { sessionId: randomUUID() };
  })
  .onRequest('session/load', async ({ params, client }) => {
    note({ loaded: params });
    await perform([{ say: 'An old reply.' }], client, params.sessionId);
    return {};
  })
  .onRequest('session/prompt', async ({ params: { prompt, sessionId }, client }) => {
    note({ prompt, sessionId });
    cancelled = false;
    const { text } = prompt.findLast(({ type }) => type === 'text');
    await perform(text.startsWith('[') ? JSON.parse(text) : [{ say: 'Done.' }], client, sessionId);
    return { stopReason: cancelled ? 'cancelled' : 'end_turn' };
  })
  .onNotification('session/cancel', () => {
    cancelled = true;
  })
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
