import { basename } from 'node:path';
import type { LocalCopies } from './local-copies.js';
import { ancestors, childPath, type PathState, type Reason } from './model.js';
import { onDisk } from './names.js';
import { contentOf, readPath } from './read.js';
import type { NestedRepositories } from './repository.js';
import { IgnoreRules, readRules, type OuterRules } from './rules.js';
import { whyDatabaseIsLeftOut, type ScanContext } from './scan.js';
import { holdsSecret, isSecretName } from './secrets.js';

/** One pass that saves single paths, and judges each as a scan of the whole folder would. */
export class Snapshot {
  /** The ignore rules in force in each folder seen so far. Undefined for one that is ignored itself. */
  readonly #rules = new Map<string, IgnoreRules | undefined>();

  constructor(
    private readonly folder: Pick<ScanContext, 'root' | 'store' | 'maxFileBytes'>,
    outer: OuterRules,
    private readonly copies: LocalCopies | undefined,
    private readonly nested: NestedRepositories | undefined,
  ) {
    this.#rules.set('', IgnoreRules.outer(outer).with(this.#ignoreText(''), ''));
  }

  /** Stores what is at a path, and gives its state. */
  save(path: string): PathState {
    const { root, store, maxFileBytes } = this.folder;
    const reading = readPath(root, path, maxFileBytes);
    if (reading?.type !== 'read') return reading;
    const content = contentOf(reading, store.put(reading.bytes));
    const hidden = this.whyPrivate(path, reading.bytes);
    if (!hidden) return content;
    // Trees have no local copy of what is in an ignored folder, or is left out with its database.
    const inForce = this.#rules.get(ancestors(path).at(-1) ?? '');
    const inTrees = inForce && !whyDatabaseIsLeftOut(this.folder, path, inForce);
    return (inTrees && this.copies?.keep(path, hidden, reading)) || { ...content, private: true };
  }

  /** Why a file with these bytes must stay on this machine, if it must. */
  whyPrivate(path: string, bytes: Buffer): Reason | undefined {
    const isSecret = () => holdsSecret(basename(path), bytes) || this.folder.store.withholds(bytes);
    return this.#whyHidden(path) ?? (isSecret() ? 'secret' : undefined);
  }

  /** Why a file is left out by its path alone. */
  #whyHidden(path: string): Reason | undefined {
    let inForce = this.#rules.get('');
    try {
      for (const folder of ancestors(path)) {
        if (!this.#rules.has(folder)) {
          const outer = inForce?.ignores(`${folder}/`) ? undefined : inForce;
          this.#rules.set(folder, outer?.inside(folder).with(this.#ignoreText(folder), folder));
        }
        inForce = this.#rules.get(folder);
      }
    } catch {
      return 'unreadable';
    }
    if (!inForce || inForce.ignores(path)) return 'ignored';
    return isSecretName(basename(path)) ? 'secret' : whyDatabaseIsLeftOut(this.folder, path, inForce);
  }

  #ignoreText(folder: string): string {
    const own = readRules(onDisk(this.folder.root, childPath(folder, '.gitignore')));
    return (this.nested?.excludesAt(folder) ?? '') + own;
  }
}
