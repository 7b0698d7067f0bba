import { INLINE_FILES, type ListedCard, type OtherEdit } from '#kinds/workspace/index';
import type { Workspace } from '../workspace.js';

/** A card with the paths of all its files. */
export interface Touch {
  card: ListedCard;
  paths: string[];
}

export async function touchesOf({ manifests }: Workspace, cards: readonly ListedCard[]): Promise<Touch[]> {
  const touches: Touch[] = [];
  for (const card of cards)
    touches.push({ card, paths: (await manifests.filesOf(card)).map(({ path }) => path) });
  return touches;
}

/**
 * The edits in effect that people and other conversations made, with what a write does to each. Those in
 * `written` paths come first, and meet the given fate; the rest stay.
 */
export function othersAmong(
  { conversations }: Workspace,
  touches: readonly Touch[],
  own: string | null,
  written: ReadonlySet<string>,
  fate: OtherEdit['fate'],
): OtherEdit[] {
  const edits = new Map<string, OtherEdit>();
  for (const { card, paths } of touches) {
    const { kind, conversation, undone } = card;
    if (undone || !['edit', 'command', 'outside'].includes(kind) || (own && conversation === own)) continue;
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
