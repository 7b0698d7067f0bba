/**
 * Changes that were made during a run, but by none of its tools: by a formatter hook, an MCP server, an interrupted
 * command, or the user. An undo keeps them and offers them, with one exception: see `reformatsOf`.
 */
import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { BlobStore, Change } from 'turnback/files';
import { textOf } from 'turnback/files/lines';
import { isReversal, type DuringRun, type OtherEdit, type Selection } from '../../kind/index.js';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import type { LaterCard } from './other-edits.js';

/** One file of such a card. */
export interface UnclaimedChange extends DuringRun {
  change: Change;
}

/** How long after a run's end its stop hooks may still write. */
const STOP_HOOK_MS = 30_000;
const COMPARED_BYTES = 2 << 20;
const INDENTATION_MATTERS = /(\.(pyi?|ya?ml|mk|hs|nim|coffee|sass|pug)|(^|\/)Makefile)$/i;

export const isSaved = ({ before, after }: Change): boolean =>
  before?.type !== 'uncaptured' && after?.type !== 'uncaptured';

/** The files of these cards that no undo has taken yet. With `paths`, only those. */
export async function unclaimedChanges(
  { storage }: TrackedFolder,
  cards: readonly DuringRun[],
  later: readonly LaterCard[],
  paths?: ReadonlySet<string>,
): Promise<UnclaimedChange[]> {
  const found: UnclaimedChange[] = [];
  for (const { card, run } of cards) {
    const undos = later.flatMap((each) =>
      isReversal(each.card) && !each.card.undone && each.card.seq > card.seq ? each.card.others : [],
    );
    const taken = new Set(
      undos.flatMap((edit) => (edit.during === run && edit.fate === 'taken' ? edit.path : [])),
    );
    for (const change of await storage.changeLists.changesOf(card))
      if (isSaved(change) && !taken.has(change.path) && (paths?.has(change.path) ?? true))
        found.push({ card, run, change });
  }
  return found;
}

/** Whether a file was last written so soon after the run's end that a stop hook may have done it. */
export function isFromStopHook({ folder }: TrackedFolder, { following }: Selection, path: string): boolean {
  const written = statSync(join(folder.root, path), { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
  return following !== undefined && written < Date.parse(following.stoppedAt) + STOP_HOOK_MS;
}

/** A text's words and punctuation, without what formatters change: spacing, quote style, semicolons, last commas. */
function withoutLayout(path: string, text: string): string {
  const token = INDENTATION_MATTERS.test(path) ? /^[ \t]+(?=\S)|[\p{L}\p{N}_]+|\S/gmu : /[\p{L}\p{N}_]+|\S/gu;
  const tokens = text.replaceAll("'", '"').match(token) ?? [];
  const isLayout = (each: string, at: number) =>
    each === ';' || (each === ',' && /^[)\]}]$/.test(tokens[at + 1] ?? ''));
  return tokens.filter((each, at) => !isLayout(each, at)).join('\n');
}

/** A text's words, in no order. A formatter that sorts imports or adds brackets keeps those. */
export const wordsOf = (_path: string, text: string): string =>
  (text.match(/[\p{L}\p{N}_]+/gu) ?? []).sort().join('\n');

/**
 * Those changes that only reformat one of `paths`, so that its `essence` stays. An undo takes them if they are all that
 * stands in its way.
 */
export function reformatsOf(
  store: BlobStore,
  changes: readonly UnclaimedChange[],
  paths: ReadonlySet<string>,
  essence = withoutLayout,
): UnclaimedChange[] {
  return changes.filter(({ change: { path, before, after } }) => {
    if (!paths.has(path) || before?.type !== 'file' || after?.type !== 'file') return false;
    if ([before, after].some(({ size, hash }) => size > COMPARED_BYTES || !store.find(hash))) return false;
    const [old, current] = [before, after].map(({ hash }) => textOf(store.get(hash)));
    if (old === undefined || current === undefined || before.mode !== after.mode) return false;
    return essence(path, old) === essence(path, current);
  });
}

/** The rows of a preview for these changes. */
export function asOtherEdits(changes: readonly UnclaimedChange[], fate: OtherEdit['fate']): OtherEdit[] {
  const edits = changes.map(({ run, change: { path } }) => ({ path, conversation: null, fate, during: run }));
  return [...new Map(edits.map((edit) => [JSON.stringify(edit), edit])).values()];
}
