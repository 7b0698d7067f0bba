/** Every undo and redo: the server selects the cards, and the host reverses them. */
import { isRefusal, refuse, type Refusal } from 'turnback/engine';
import { MAIN, type Selected, type SelectedType, type UndoArgs } from '../../kind/index.js';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import type { RecordingParts } from '../recording/recorder.js';
import { catchUp, folderOf, whyBusy, type Handler } from './handler.js';
import { reverse } from './reverse.js';

/** Asks the server which cards a command means, once it has all the changes of their folder up to now. */
export async function select(
  parts: RecordingParts,
  type: SelectedType,
  args: UndoArgs,
): Promise<[Selected, TrackedFolder] | [Refusal]> {
  const ask = async (folder: string): ReturnType<typeof select> => {
    const tracked = folderOf(parts, folder);
    if (isRefusal(tracked)) return [tracked];
    await catchUp(parts, tracked, { trustWatcher: true });
    return [await parts.storage.api.request<Selected>('POST', 'selection', { type, args }), tracked];
  };
  const first = await ask(args.folder ?? MAIN);
  const [selected, tracked] = first;
  const folder = 'folder' in selected ? selected.folder : undefined;
  return folder === undefined || folder === tracked?.id ? first : ask(folder);
}

/** `busy` takes precedence over any refusal but `not_found`. */
export const undoOrRedo: Handler<UndoArgs> = async (parts, args, command) => {
  const [selected, tracked] = await select(parts, command.type as SelectedType, args);
  if (!isRefusal(selected)) return reverse(parts, tracked!, selected, args, command);
  const { code, detail } = selected;
  return (tracked && code !== 'not_found' ? whyBusy(tracked, args) : undefined) ?? refuse(code, detail);
};
