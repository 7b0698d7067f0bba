import {
  INLINE_FILES,
  isUnsavedRemoval,
  type CardFile,
  type CardKind,
  type ListedCard,
  type OtherEdit,
} from '../../kind/index.js';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import type { Conversations } from '../recording/conversations.js';
import type { RecordingParts } from '../recording/recorder.js';

/** A card with the paths of its files. */
export interface LaterCard {
  card: ListedCard;
  paths: string[];
  /** The uncaptured files that it deleted or moved, which are not among those. */
  unsaved: CardFile[];
}

/** The changes in a folder since an event. */
export interface LaterChanges {
  laterCards: LaterCard[];
  /** Paths changed while a tool was open. They become `outside` when that run is stopped, as it is before any write. */
  unattributed: string[];
}

/** `known` are the cards, if the caller has them already. */
export async function changesSince(
  { storage, recorder }: RecordingParts,
  tracked: TrackedFolder,
  after: number,
  kinds: readonly CardKind[],
  known?: readonly ListedCard[],
): Promise<LaterChanges> {
  const { api, changeLists } = storage;
  const unattributed = recorder.tools.unattributed(tracked.id);
  const laterCards: LaterCard[] = [];
  for (const card of known ?? (await api.cards({ folder: tracked.id, after, kinds }))) {
    const files = await changeLists.filesOf(card);
    const paths = files.flatMap((file) => (isUnsavedRemoval(file) ? [] : file.path));
    laterCards.push({ card, paths, unsaved: files.filter(isUnsavedRemoval) });
  }
  return { laterCards, unattributed };
}

/**
 * Lists the edits by people and other conversations that are still in effect, and what a write does to each. Those
 * in `written` paths come first and get `fate`; the rest are kept.
 */
export function othersAmong(
  conversations: Conversations,
  { laterCards, unattributed }: LaterChanges,
  own: string | null,
  written: ReadonlySet<string>,
  fate: OtherEdit['fate'],
): OtherEdit[] {
  const edits = new Map<string, OtherEdit>();
  const outside = { card: { kind: 'outside', conversation: null, undone: false }, paths: unattributed };
  for (const { card, paths } of [...laterCards, outside]) {
    const { kind, conversation, undone } = card;
    if (undone || !['edit', 'command', 'outside', 'apply'].includes(kind) || (own && conversation === own))
      continue;
    const title =
      conversation === null ? undefined : (conversations.get(conversation)?.title ?? conversation);
    for (const path of paths) {
      const edit = { path, conversation, title, fate: written.has(path) ? fate : 'kept' };
      edits.set(JSON.stringify([conversation, path]), edit);
    }
  }
  const rank = ({ path }: OtherEdit) => Number(!written.has(path));
  return [...edits.values()].sort((a, b) => rank(a) - rank(b)).slice(0, INLINE_FILES);
}
