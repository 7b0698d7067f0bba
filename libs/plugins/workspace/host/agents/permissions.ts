/** Agents' permission requests. Each is in the workspace's state while it waits, so any device can answer it. */
import type { RequestPermissionRequest, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { refuse } from 'turnback/engine';
import type { Folder } from 'turnback/files';
import { patchOf } from 'turnback/files/lines';
import { listOf, type AnswerArgs, type PermissionOption } from '../../kind/index.js';
import type { Handler } from '../commands/handler.js';
import type { RecordingParts } from '../recording/recorder.js';
import { newId, now } from '../storage/common.js';
import type { WorkspaceStorage } from '../storage/storage.js';
import { detailOf, diffsOf } from './tools.js';

/** Enough for any command that a person would read before allowing it. */
const MAX_CHARACTERS = 100_000;

export const allows = ({ kind }: PermissionOption): boolean => kind.startsWith('allow');

/** What a call would write, as a unified diff. It leaves out the lines of files that cards keep private too. */
function diffOf({ secrets }: WorkspaceStorage, folder: Folder, call: ToolCallUpdate): string {
  const patches = diffsOf(call).map(({ path: file, oldText, newText }, _at, all) => {
    const path = folder.pathOf(file);
    const name = JSON.stringify(path ?? file);
    const texts: Record<string, Buffer> = { old: Buffer.from(oldText ?? ''), new: Buffer.from(newText) };
    if (path === undefined)
      return `${name} is not among this folder’s files, so its lines stay on its machine.\n`;
    if (Object.values(texts).some((bytes) => folder.isPrivate(path, bytes)))
      return `${name} is ignored or a likely secret, so its lines stay on its machine.\n`;
    const side = (hash: string) => ({ type: 'file', hash, size: texts[hash]!.length, mode: 0o644 }) as const;
    const change = { path, before: typeof oldText === 'string' ? side('old') : null, after: side('new') };
    return (all.length > 1 ? `${name}\n` : '') + patchOf({ get: (hash) => texts[hash]! }, change);
  });
  const whole = patches.join('');
  const shown = secrets.storable(whole);
  return whole.length > MAX_CHARACTERS ? `${shown}\nThe rest is too long to show.\n` : shown;
}

export class Permissions {
  readonly #waiting = new Map<string, (option?: PermissionOption) => void>();

  constructor(private readonly storage: WorkspaceStorage) {}

  /** Resolves to the option that was chosen, or to nothing if `signal` ends the wait. */
  ask(
    conversation: string,
    folder: Folder,
    call: ToolCallUpdate,
    offered: RequestPermissionRequest['options'],
    signal: AbortSignal,
  ): Promise<PermissionOption | undefined> {
    const { storage } = this;
    if (signal.aborted) return Promise.resolve(undefined);
    const id = newId('ask');
    const title = storage.secrets.headline(call.title ?? 'A tool');
    const detail = storage.secrets.storable(detailOf(call).slice(0, MAX_CHARACTERS));
    const diff = diffOf(storage, folder, call) || undefined;
    const options = offered.map(({ optionId, name, kind }) => ({
      id: optionId,
      name: storage.secrets.headline(name),
      kind,
    }));
    const record = { conversation, title, detail, diff, options, at: now() };
    storage.report({ collection: 'permissions', id, record });
    storage.commit();
    return new Promise((resolve) => {
      const withdraw = () => this.settle(id);
      signal.addEventListener('abort', withdraw, { once: true });
      this.#waiting.set(id, (option) => {
        signal.removeEventListener('abort', withdraw);
        resolve(option);
      });
    });
  }

  /** Removes a request, and passes on the chosen option if there is one. */
  settle(id: string, option?: PermissionOption): void {
    this.storage.report({ collection: 'permissions', id, record: null });
    this.storage.commit();
    this.#waiting.get(id)?.(option);
    this.#waiting.delete(id);
  }
}

export const answerPermission: Handler<AnswerArgs, RecordingParts & { permissions: Permissions }> = async (
  parts,
  { id, option },
  command,
) => {
  const { storage, conversations, permissions } = parts;
  const asked = storage.reported('permissions', id);
  if (!asked)
    return refuse('not_found', `The agent is not waiting for “${id}”: it was answered or withdrawn`);
  const { conversation, title, options } = asked;
  const chosen = options.find((each) => each.id === option);
  const ids = options.map((each) => each.id);
  if (!chosen) return refuse('invalid', `“${option}” is not one of the options: ${listOf(ids, 10)}`);
  const allowed = allows(chosen);
  const label = `${allowed ? 'Allowed' : 'Denied'}: ${title}`;
  const cardHeader = conversations.cardHeader(conversation);
  if (!command.dryRun) permissions.settle(id, chosen);
  return {
    card: { ...cardHeader, id: command.id, kind: 'permission', label, title, allowed, by: command.actor },
    records: [{ collection: 'permissions', id, record: null }],
  };
};
