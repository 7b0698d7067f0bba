import { readFileSync } from 'node:fs';
import { writeDurably } from './disk.js';

const OTHERS_MAY_READ = 0o005;

/**
 * The permissions last seen on each folder that other users can't read. Trees hold none, so without these such a
 * folder would come back open to all. They outlast their folders, and stay on this machine.
 */
export class PrivateFolders {
  readonly #modes: Map<string, number>;
  #unsaved = false;

  constructor(private readonly file: string) {
    try {
      this.#modes = new Map(JSON.parse(readFileSync(file, 'utf8')) as [string, number][]);
    } catch {
      // The next capture finds those that still exist.
      this.#modes = new Map();
    }
  }

  /** The mode to make a folder with, if it was private. Its owner must be able to fill it. */
  modeOf(path: string): number | undefined {
    return this.#modes.get(path);
  }

  note(path: string, found: number): void {
    const mode = (found & OTHERS_MAY_READ) === OTHERS_MAY_READ ? undefined : (found & 0o077) | 0o700;
    if (mode === this.#modes.get(path)) return;
    if (mode) this.#modes.set(path, mode);
    else this.#modes.delete(path);
    this.#unsaved = true;
  }

  save(): void {
    if (this.#unsaved) writeDurably(this.file, JSON.stringify([...this.#modes]));
    this.#unsaved = false;
  }
}
