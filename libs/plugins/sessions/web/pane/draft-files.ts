/**
 * The files attached to a message that is not yet sent. Each is an item of the space, so it follows
 * the user across devices, and its removal is on the same history as archiving a row.
 */
import { newId } from 'turnback/client';
import { useStream } from 'turnback/react';
import { me } from 'turnback/ui';
import { DRAFT_FILE_PREFIX, type Attachment } from '../../kind/records.js';
import { showActionToast } from '../history/action-toast.js';
import type { SpaceStream } from '../space.js';
import type { Described } from './attachment.js';

export type DraftFile = Required<Described> & { id: string; session: string; user: string };

/** Shortened to what a tag and a label may hold. */
const cut = (text: string, length: number) => Array.from(text).slice(0, length).join('');

const tagOf = (session: string) => cut(`composer:${session}`, 128);
const add = (file: DraftFile) => ({ op: 'add', path: `/items/${file.id}`, value: file }) as const;
const remove = ({ id }: DraftFile) => ({ op: 'remove', path: `/items/${id}` }) as const;

export function useDraftFiles(space: SpaceStream, session: string): readonly DraftFile[] {
  const items = useStream(space, (state) => state.items, Object.is) ?? {};
  // Other programs write items too.
  const isMine = ([id, item]: [string, Record<string, unknown>]) =>
    id.startsWith(DRAFT_FILE_PREFIX) && item.id === id && item.session === session && item.user === me().user;
  return Object.entries(items)
    .filter(isMine)
    .map(([, item]) => item as DraftFile)
    .sort((a, b) => (a.id < b.id ? -1 : 1));
}

/** Puts files whose bytes are stored into the draft. */
export function addToDraft(space: SpaceStream, session: string, attachments: readonly Attachment[]): void {
  if (!attachments.length) return;
  const files = attachments.map((attachment, place): DraftFile => {
    const described = typeof attachment === 'string' ? { blob: attachment } : attachment;
    // The id orders the draft's files.
    const id = `${DRAFT_FILE_PREFIX}${(Date.now() + place).toString(36)}${newId()}`;
    return { name: 'Attachment', type: '', size: 0, ...described, id, session, user: me().user };
  });
  const blobs = files.map(({ blob }) => blob);
  void space.run('items.write', { writes: files.map(add), label: 'Attached a file', undoable: false, blobs });
}

/** Undoably. */
export function removeFile(space: SpaceStream, file: DraftFile): void {
  const label = `Removed the attachment “${cut(file.name, 255)}”`;
  showActionToast(
    space,
    space.run('items.write', { writes: [remove(file)], label, tag: tagOf(file.session) }),
    'deletions',
  );
}

/** Sends a message, which takes its files out of the draft. Removals leave the history: they have nowhere to go back to. */
export function sendDraft(space: SpaceStream, id: string, text: string, files: readonly DraftFile[]): void {
  const attachments = files.map(({ id: item, blob, name, type, size }) => ({ item, blob, name, type, size }));
  void space.run('session.message', { id, text, attachments });
  void space.run('history.clearTag', { tag: tagOf(id) });
}
