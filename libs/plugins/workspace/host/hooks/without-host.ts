import { setTimeout as sleep } from 'node:timers/promises';
import { ensureDaemon } from 'turnback/local/daemon';
import { errorCode, errorText } from 'turnback/local/failure';
import { mayBeAttached } from '../storage/config.js';
import {
  cursorRoots,
  HOOK_PROTOCOLS,
  notRecording,
  outputOf,
  parseInput,
  type AgentName,
} from './protocols.js';

const START_MS = 20_000;

/** What a hook does when the host didn't answer: starts it and asks again, or else says that nothing is recorded. */
export async function withoutHost(
  home: string,
  agent: string,
  bytes: Buffer,
  failure: unknown,
  askAgain: () => Promise<string>,
): Promise<string> {
  const input = parseInput(bytes) ?? {};
  const roots = cursorRoots(input);
  const [cwd, event] = [roots?.[0] ?? input.cwd, input.hook_event_name];
  if (typeof cwd !== 'string' || typeof event !== 'string') return '';
  try {
    if (!mayBeAttached(home, cwd)) return '';
    if (errorCode(failure) === 'ETIMEDOUT') throw failure;
    await Promise.race([ensureDaemon(home, 'host'), sleep(START_MS, undefined, { ref: false })]);
    return await askAgain();
  } catch (error) {
    return roots ? '' : outputOf(HOOK_PROTOCOLS[agent as AgentName], event, notRecording(errorText(error)));
  }
}
