/** The context and attachments that are added to a prompt. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { ContentBlock, PromptCapabilities } from '@agentclientprotocol/sdk';
import { readFolder, type Blobs } from 'turnback/files/tree';
import { readBytes } from 'turnback/local/http';
import type { Attachment } from '../../../sessions/kind/index.js';
import type { WorkspaceStorage } from '../storage/storage.js';

const MAP_ENTRIES = 300;
const MAP_ENTRIES_A_FOLDER = 40;
const RECAP_CARDS = 40;
const RECAP_CHARACTERS = 2_000;

/** An outline of a tree, a line a folder, shallow folders first. It leaves out what is ignored or secret. */
export function repositoryMap(blobs: Blobs, tree: string): string {
  const lines: string[] = [];
  const folders = [{ path: '', hash: tree }];
  let room = MAP_ENTRIES;
  for (const { path, hash } of folders) {
    if (room <= 0) break;
    const entries = [...readFolder(blobs, hash)].filter(
      ([, entry]) => entry.type !== 'uncaptured' && !('private' in entry),
    );
    entries.sort(([, a], [, b]) => Number(b.type === 'folder') - Number(a.type === 'folder'));
    const names = entries.slice(0, MAP_ENTRIES_A_FOLDER).map(([name, entry]) => {
      if (entry.type === 'folder') folders.push({ path: `${path}${name}/`, hash: entry.hash });
      return quoted(entry.type === 'folder' ? `${name}/` : name);
    });
    room -= names.length + 1;
    const more = entries.length - names.length;
    lines.push(`${quoted(path || './')}: ${names.join(' ')}${more ? ` (and ${more} more)` : ''}`);
  }
  return `A map of the repository, which lists each folder's entries and may leave out deep folders:\n${lines.join('\n')}`;
}

/** An odd name is quoted, so that it can't pass for an instruction. */
const quoted = (name: string) => (/^[\p{L}\p{N}_.@/+-]+$/u.test(name) ? name : JSON.stringify(name));

/** The end of a conversation, for an agent that no longer has it. */
export async function recap({ api }: WorkspaceStorage, conversation: string, run: string): Promise<string[]> {
  const { cards } = await api.page({ conversation, kinds: ['message', 'reply'], limit: RECAP_CARDS });
  const said = cards.flatMap((card) =>
    (card.kind === 'message' || card.kind === 'reply') && card.run !== run
      ? `${card.kind === 'message' ? 'User' : 'You'}: ${card.text.slice(0, RECAP_CHARACTERS)}`
      : [],
  );
  if (!said.length) return [];
  return [`This conversation continues an earlier one, which ended like this:\n${said.join('\n')}`];
}

/** An attachment as an image, if the agent takes those, or else as a link to a copy outside the folder. */
export async function attachmentBlock(
  { api, dir }: WorkspaceStorage,
  space: string,
  attachment: Attachment,
  takes: PromptCapabilities = {},
): Promise<ContentBlock> {
  const { blob, name = '', type = '' } = typeof attachment === 'string' ? { blob: attachment } : attachment;
  const response = await (await api.server()).open('GET', `/streams/${space}/blobs/${blob}`);
  const bytes = await readBytes(response);
  if (takes.image && type.startsWith('image/'))
    return { type: 'image', mimeType: type, data: bytes.toString('base64') };
  const folder = join(dir, 'attachments', basename(blob));
  const file = join(folder, name.replace(/[^\p{L}\p{N}._-]+|^\.+/gu, '_').slice(-60) || 'attachment');
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(file, bytes);
  const uri = pathToFileURL(file).href;
  return { type: 'resource_link', uri, name: basename(file), mimeType: type || undefined };
}
