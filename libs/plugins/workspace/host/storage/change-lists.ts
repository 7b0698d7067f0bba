/** Converts between the file store's changes and the file lists on cards, which the server sees. */
import { download, isContent, type BlobStore, type Change, type PathState } from 'turnback/files';
import { lineStats } from 'turnback/files/lines';
import { INLINE_FILES, type Card, type CardFile } from '../../kind/index.js';
import type { ServerApi } from './server-api.js';
import type { StateFile, Table } from './state-file.js';

/** Lines are counted in files up to this size, since an agent may be waiting. */
const COUNTED_BYTES = 2 << 20;

export const isPrivate = (state: PathState): boolean => isContent(state) && state.private === true;
export const hashesIn = (changes: readonly Change[]): string[] =>
  changes.flatMap(({ before, after }) => [before, after].filter(isContent).map(({ hash }) => hash));
const isHidden = ({ before, after }: Change) => isPrivate(before) || isPrivate(after);

export class ChangeLists {
  /** By card, the changes of ignored and secret files. Not even their hashes leave this machine. */
  readonly hidden: Table<Change[]>;

  constructor(
    stateFile: StateFile,
    private readonly store: BlobStore,
    private readonly api: ServerApi,
  ) {
    this.hidden = stateFile.table('hidden');
  }

  /** The fields that list changes on a card, without keeping anything: enough for a preview. */
  list(changes: readonly Change[], merged: readonly string[] = []): Pick<Card, 'files' | 'more'> {
    const files = changes.slice(0, INLINE_FILES).map((change) => ({
      ...shown(change),
      ...this.#lines(change),
      ...(merged.includes(change.path) && { merged: true as const }),
    }));
    if (changes.length <= INLINE_FILES) return { files };
    const blob = this.#putPastQuota(JSON.stringify(changes.map(shown)));
    return { files, more: { count: changes.length, blob } };
  }

  /** Keeps what `changesOf` will need for a card that lists these changes. */
  async keep(card: Card, changes: readonly Change[]): Promise<void> {
    if (changes.some(isHidden)) this.hidden.set(card.id, changes.filter(isHidden));
    if (card.more) await this.store.flush();
  }

  /** All of a card's files. */
  async filesOf({ files = [], more }: Card): Promise<CardFile[]> {
    if (!more) return files;
    await download(this.store, await this.api.blobs(), { blobs: [more.blob] });
    return JSON.parse(this.store.get(more.blob).toString()) as CardFile[];
  }

  /** All that a card changed. A private file that another machine recorded stays uncaptured. */
  async changesOf(card: Card): Promise<Change[]> {
    const hidden = new Map(this.hidden.get(card.id)?.map((change) => [change.path, change]));
    const files = await this.filesOf(card);
    return files.map(
      ({ path, before, after, movedTo }) =>
        hidden.get(path) ?? { path, before, after, ...(movedTo && { movedTo }) },
    );
  }

  #lines(change: Change): Pick<CardFile, 'added' | 'removed'> {
    const countable = (side: PathState) =>
      !isContent(side) || (side.size <= COUNTED_BYTES && this.store.find(side.hash));
    if (!countable(change.before) || !countable(change.after)) return {};
    const { added, removed, binary } = lineStats(this.store, change);
    return binary ? {} : { added, removed };
  }

  /** The list records what has already happened, so it is stored even if the quota is full. */
  #putPastQuota(text: string): string {
    const { quota } = this.store;
    this.store.quota = Infinity;
    try {
      return this.store.put(text);
    } finally {
      this.store.quota = quota;
    }
  }
}

function shown(change: Change): CardFile {
  if (!isHidden(change)) return change;
  const hide = (side: PathState) => side && ({ type: 'uncaptured', reason: 'secret' } as const);
  return { path: change.path, before: hide(change.before), after: hide(change.after), private: true };
}
