/**
 * Copies that stay on this machine, of two kinds of file that are never uploaded: a secret that git tracks, whose
 * uncommitted edits git can destroy, and the ignored journal of a saved database, which is incomplete without it.
 *
 * A tree lists such a file as uncaptured, with the hash of a pointer: a small blob that names the content. Pointers
 * are never uploaded, and are salted, so the tree tells the server nothing but that the file changed.
 */
import { randomBytes } from 'node:crypto';
import { basename } from 'node:path';
import { databaseOf, isJournal } from './databases.js';
import { readIfPresent, writeDurably } from './disk.js';
import type { Content, Reason } from './model.js';
import { contentOf, type Reading } from './read.js';
import type { Repository } from './repository.js';
import { isSecretName } from './secrets.js';
import type { BlobStore } from './store.js';

export class LocalCopies {
  #salt: string | undefined;

  constructor(
    private readonly store: BlobStore,
    private readonly repository: () => Repository,
    private readonly saltFile: string,
  ) {}

  /** Whether a file that is left out for this reason may get a copy, going by its path. */
  wants(path: string, reason: Reason): boolean {
    if (reason === 'secret' || isSecretName(basename(path))) return this.repository().tracks(path);
    return reason === 'ignored' && databaseOf(path) !== undefined && !path.endsWith('-shm');
  }

  /** Stores the copy of a file that is left out, if it gets one. */
  keep(path: string, reason: Reason, reading: Reading): Content | undefined {
    const { store } = this;
    const { bytes } = reading;
    if (!this.wants(path, reason) || store.withholds(bytes)) return undefined;
    if (reason === 'ignored' && databaseOf(path) && bytes.length > 0 && !isJournal(bytes)) return undefined;
    const content = contentOf(reading, store.put(bytes));
    const pointer = store.put(JSON.stringify({ salt: (this.#salt ??= this.#loadSalt()), content }));
    return { ...content, private: true, localCopy: { reason, pointer } };
  }

  #loadSalt(): string {
    const saved = readIfPresent(this.saltFile)?.toString();
    if (saved) return saved;
    const salt = randomBytes(16).toString('hex');
    writeDurably(this.saltFile, salt);
    return salt;
  }
}
